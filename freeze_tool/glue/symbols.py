"""Find what each module defines and needs, with libclang and stand-in kernel headers.

The stand-ins are the same on every machine, so the exports that come of this are too.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache as memoised
from pathlib import Path
from typing import NamedTuple

from freeze_tool.csource import groups, includes, lexer
from freeze_tool.csource.items import items
from freeze_tool.csource.libclang import Diagnostic, Target, Unit
from freeze_tool.glue.uses import LiveCode
from freeze_tool.kernel.probe import kernel_macros
from freeze_tool.support import cache, files, limits, tools
from freeze_tool.support.files import shipped
from freeze_tool.support.text import Tree, line_at

# Reading on past the kernel's names that the stand-in headers lack.
#
#     static __always_inline int f(int x) { return min(g(x), U32_MAX); }
#
# Without `__always_inline` clang sees no function here, and without `U32_MAX` no call of g(). So
# names that turn out to be annotations are ignored, and where a function still has an error, all
# that it spells counts as used, unless no configuration would compile it.


_UNDECLARED = re.compile(r"(?:undeclared[\w ]*|unknown type name) '(\w+)'")
_COMPILERS = re.compile(r"__\w+__|__builtin\w*|__(?:inline|restrict|asm|attribute|typeof)|inline")
_MOST_TRIALS = 8


class Annotation(NamedTuple):
    name: str
    takes_arguments: bool
    diagnostic: Diagnostic
    """Says that it is undeclared, where it first caused an error."""

    @property
    def flag(self) -> str:
        return f"-D{self.name}(...)=" if self.takes_arguments else f"-D{self.name}="


def undeclared(diagnostic: Diagnostic) -> str:
    """The name that a diagnostic says is missing, if it does."""
    match = _UNDECLARED.search(diagnostic.message)
    return match[1] if match else ""


def _macro_bodies(tree: Tree) -> Mapping[str, set[str]]:
    bodies: dict[str, set[str]] = defaultdict(set)
    for text in tree.values():
        for macro in groups.definitions(text):
            bodies[macro.name] |= lexer.names(macro.body)
    return dict(bodies)


def _expanded(names: Iterable[str], macros: Mapping[str, Collection[str]]) -> set[str]:
    """What these names could stand for once the macros among them are replaced."""
    found = list(names)
    for name in found:
        found += [inner for inner in macros.get(name, ()) if inner not in found]
    return set(found) - macros.keys()


def _candidates(tree: Tree, errors: Sequence[Diagnostic]) -> list[Annotation]:
    macros = _macro_bodies(tree)
    found: dict[str, Annotation] = {}
    for error in (error for error in errors if error.path in tree):
        # An annotation often has a line of its own, above the one that clang names.
        lines = tree[error.path].split("\n")[max(error.line - 2, 0) : error.line]
        lines = [line for line in lines if not line.lstrip().startswith(("#if", "#el"))]
        for name in sorted(_expanded(lexer.names("\n".join(lines)), macros) - found.keys()):
            is_kernels = name.startswith("__") or name in kernel_macros()
            as_type = error.message == f"unknown type name '{name}'"
            if (is_kernels or as_type) and not _COMPILERS.fullmatch(name):
                call = re.compile(rf"\b{name}\s*\(")
                called = any(call.search(text) for text in tree.values() if name in text)
                said = error._replace(message=f"undeclared annotation '{name}'")
                found[name] = Annotation(name, called, said)
    # A call such as WARN_ON(x) is a statement, and its function is read by the lexer instead.
    return [each for each in found.values() if each.name[0] == "_" or not each.takes_arguments]


def annotations(
    tree: Tree,
    diagnostics: Sequence[Diagnostic],
    parse_without: Callable[[Sequence[Annotation]], Sequence[Diagnostic]],
) -> list[Annotation]:
    """The unknown names that the code has fewer errors without."""

    def errors_without(some: Sequence[Annotation]) -> int:
        return sum(each.is_error for each in (parse_without(some) if some else diagnostics))

    ignored = _candidates(tree, [each for each in diagnostics if each.is_error])[:_MOST_TRIALS]
    # Two in one declaration help only together, so start with all, and put back what can be.
    fewest = errors_without(ignored)
    for annotation in list(ignored):
        others = [each for each in ignored if each != annotation]
        if (errors := errors_without(others)) <= fewest:
            ignored, fewest = others, errors
    return ignored


def spelt_in_broken(
    tree: Tree, diagnostics: Sequence[Diagnostic], ignored: Sequence[Annotation]
) -> dict[str, set[str]]:
    """The names in each definition of which clang may have dropped a part."""
    errors = {(each.path, each.line) for each in diagnostics if each.is_error}
    swallowing = {each.name for each in ignored if each.takes_arguments}
    if not errors and not swallowing:
        return {}
    live = LiveCode(tree)
    found = {}
    for path, text in tree.items():
        lines = [line for where, line in errors if where == path]
        for item in items(text) if lines or swallowing & lexer.names(text) else ():
            first, last = line_at(text, item.code_start), line_at(text, item.end - 1)
            code = text[item.code_start : item.end]
            if any(first <= line <= last for line in lines) or lexer.names(code) & swallowing:
                found[item.name] = live.expanded(code)
    return found


Place = tuple[str, int]
_WARNINGS = ("-Wno-everything", "-Wdeprecated-declarations", "-Wmacro-redefined", "-W#warnings")
_ERRORS = (
    "implicit-function-declaration",
    "implicit-int",
    "incompatible-pointer-types",
    "int-conversion",
    "return-type",
)
# In place of an include that has no stand-in, to learn whether the preprocessor reaches it.
_UNREAD = "no stand-in for "
_STRING = re.compile(r'"(?:[^"\\\n]|\\.)*"')
_NAME = re.compile(r"(?:\.|->)?\w+")  # a member keeps its dot, and so matches no symbol
_LOCAL_EXTERN = re.compile(r"\n\s+extern [^(;]*?(\w+)\s*[(\[;]")


@dataclass(frozen=True)
class Symbols:
    defined: Mapping[str, Place]
    """External symbols, each with the place where it is first declared."""
    needed: Mapping[str, Place]
    """Symbols from outside that reachable code uses, each with the function that does."""
    diagnostics: Sequence[Diagnostic]
    unread: Mapping[str, str]
    """Undeclared names that may be in a kernel header with no stand-in, each with that header."""
    elsewhere: Sequence[Diagnostic] = ()
    """The diagnostics that only another target than the first gives."""
    uses: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """For each function and variable that was compiled, the others that its code names."""


@memoised
def standins() -> Tree:
    root = shipped("templates", "linux", "standin")
    return {f"standin/{p.relative_to(root)}": p.read_text() for p in sorted(root.rglob("*.h"))}


@memoised
def libc_names() -> frozenset[str]:
    """List the names that mean the same to the kernel as to any C program."""
    texts = (standins()[f"standin/linux/{name}.h"] for name in ("limits", "stddef", "string"))
    return frozenset({"inline", "bool", *(item.name for text in texts for item in items(text))})


def _read(unit: Unit, tree: Tree, ignored: Sequence[Annotation] = ()) -> Symbols:
    diagnostics = [*unit.diagnostics()]
    headers = [d.message.removeprefix(_UNREAD) for d in diagnostics if _UNREAD in d.message]
    diagnostics = [d for d in diagnostics if _UNREAD not in d.message]
    # clang drops what it cannot compile, such as a vendor's call of the real kernel.
    dropped = spelt_in_broken(tree, diagnostics, ignored)
    diagnostics += [annotation.diagnostic for annotation in ignored]
    missing = filter(None, map(undeclared, diagnostics))
    unread = dict.fromkeys(missing, headers[0]) if headers else {}

    first: dict[str, Place] = {}
    bodies = {}
    for declaration in unit.declarations():
        if declaration.external and declaration.name not in first:
            first[declaration.name] = unit.place(declaration.cursor.location)
        if declaration.text:
            bodies[declaration.name] = declaration
    external = first.keys()
    outside = {
        name for name in external - bodies.keys() if not first[name][0].startswith("standin")
    }
    codes = {name: _STRING.sub("", body.text) for name, body in bodies.items()}
    spelt = {name: {*_NAME.findall(codes[name]), *dropped.get(name, ())} for name in bodies}
    known = bodies.keys() | outside
    uses = {name: frozenset(spelt[name] & known) for name in bodies}
    # Walk from what other files can call. A static function that nothing reaches is not emitted.
    reached = sorted(external & bodies.keys())
    defined = {name: first[name] for name in reached}
    needed: dict[str, Place] = {}
    seen = set(reached)
    for name in reached:
        body = bodies[name]
        local = set(_LOCAL_EXTERN.findall(codes[name])) if "extern " in codes[name] else ()
        for used in sorted(spelt[name] - seen):
            if used in bodies:
                reached.append(used)
            elif used in outside or used in local or used.startswith("__builtin_"):
                needed[used] = unit.place(body.cursor.location)
            else:
                continue
            seen.add(used)
    return Symbols(defined, needed, diagnostics, unread, uses=uses)


def _combine(parts: Sequence[Symbols]) -> Symbols:
    defined = {name: place for part in parts for name, place in part.defined.items()}
    needed = {n: place for part in parts for n, place in part.needed.items() if n not in defined}
    diagnostics = list(dict.fromkeys(item for part in parts for item in part.diagnostics))
    unread = {name: header for part in parts for name, header in part.unread.items()}
    uses: dict[str, frozenset[str]] = {}
    for name, used in (each for part in parts for each in part.uses.items()):
        uses[name] = uses.get(name, frozenset()) | used
    return Symbols(defined, needed, diagnostics, unread, uses=uses)


def _parse(root: Path, tree: Tree, sources: Sequence[str], target: Target) -> Symbols:
    flags = [*target.flags, "-ffreestanding", "-D__KERNEL__", *_WARNINGS]
    flags += [f"-Werror={name}" for name in _ERRORS]
    flags += [f"-I{root}/{folder}" for folder in ("include", "standin")]
    files.write_tree(root, {"unit.c": "".join(f'#include "{path}"\n' for path in sources)})
    whole = _read(Unit(root, "unit.c", flags), tree)
    if not whole.diagnostics:
        return whole

    def parse(path: str, ignored: Sequence[Annotation]) -> Unit:
        return Unit(root, path, [*flags, *(annotation.flag for annotation in ignored)])

    def read(path: str) -> Symbols:
        visible = includes.closure(tree, [path])
        names = frozenset().union(*(lexer.names(tree[each]) for each in visible))
        used = [annotation for annotation in ignored if annotation.name in names]
        return _read(parse(path, used), tree, used)

    ignored = annotations(
        {**standins(), **tree}, whole.diagnostics, lambda some: parse("unit.c", some).diagnostics()
    )
    # One unit is several times quicker, but two files may each have a static of one name.
    return _combine(tools.in_parallel(read, sources))


def contained(path: str, text: str, tree: Tree) -> str:
    """Take out the includes of files that are not in the tree, which could be anywhere."""
    for directive in reversed(includes.directives(text)):
        header = directive.argument
        target = includes.target(path, header)
        standin = f"standin/{header[1:-1]}"
        if not limits.is_safe_path(target) or not (target in tree or standin in standins()):
            line = f"#warning {_UNREAD}{header}" if includes.is_kernel_header(header) else ""
            line += "\n" * text.count("\n", directive.start, directive.end)
            text = text[: directive.start] + line + text[directive.end :]
    return text


def analyse(tree: Tree, sources: Sequence[str], target: Target) -> Symbols:
    """Find the symbols of the module that is linked from `sources`."""
    inputs = {path: tree[path] for path in sorted(includes.closure(tree, sources))}

    def parse() -> Symbols:
        with files.scratch() as root:
            safe = {path: contained(path, text, tree) for path, text in inputs.items()}
            files.write_tree(root, {**standins(), **safe})
            return _parse(root, inputs, sources, target)

    key = cache.digest(*target.flags, *sources, *inputs, *inputs.values())
    return cache.remember("symbols", key, parse)


def analyse_for(tree: Tree, sources: Sequence[str], targets: Sequence[Target]) -> Symbols:
    """Find the symbols that a module has for any of several targets."""
    # A main file with no code has only includes, which would get in the others' way.
    sources = sorted(sources, key=lambda path: "{" not in lexer.mask(tree[path]))
    parts = [analyse(tree, sources, target) for target in targets]
    every = _combine(parts)
    return replace(every, elsewhere=[d for d in every.diagnostics if d not in parts[0].diagnostics])


def line_of_use(text: str, name: str, line: int) -> int:
    """Find the first line from `line` on that spells `name`, or `line` if a macro hides it."""
    start = len(text) - len(text.split("\n", line - 1)[-1])
    match = re.compile(rf"\b{re.escape(name)}\b").search(lexer.mask(text), start)
    return line + text.count("\n", start, match.start()) if match else line
