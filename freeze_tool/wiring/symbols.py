"""What each module defines and needs, as libclang sees it against stand-in kernel headers."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cache as memoised
from pathlib import Path

from freeze_tool.csource import includes, lexer
from freeze_tool.csource.libclang import Diagnostic, Target, Unit
from freeze_tool.support import cache, files, limits, tools
from freeze_tool.support.resources import shipped
from freeze_tool.support.text import Tree

Place = tuple[str, int]
_WARNINGS = ("-Wno-everything", "-Wdeprecated-declarations", "-Wmacro-redefined")
_ERRORS = ("implicit-function-declaration", "implicit-int", "incompatible-pointer-types")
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


@memoised
def standins() -> Tree:
    root = shipped("templates", "linux", "standin")
    return {f"standin/{p.relative_to(root)}": p.read_text() for p in sorted(root.rglob("*.h"))}


def _read(unit: Unit, sources: set[str]) -> Symbols:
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
    reached = sorted(external & bodies.keys())
    defined = {name: first[name] for name in reached}
    needed: dict[str, Place] = {}
    seen = set(reached)
    for name in reached:
        body = bodies[name]
        code = _STRING.sub("", body.text)
        local = set(_LOCAL_EXTERN.findall(code)) if "extern " in code else ()
        for used in sorted(set(_NAME.findall(code)) - seen):
            if used in bodies:
                reached.append(used)
            elif used in outside or used in local or used.startswith("__builtin_"):
                needed[used] = unit.place(body.cursor.location)
            else:
                continue
            seen.add(used)
    diagnostics = unit.diagnostics()
    # clang drops what it cannot compile, such as a vendor's call of the real kernel.
    for path in sorted({d.path for d in diagnostics if d.is_error} & sources):
        spelt = lexer.IDENTIFIER.findall(lexer.mask(files.read_text(unit.root / path)))
        needed = dict.fromkeys(sorted(outside.intersection(spelt)), (path, 1)) | needed
    return Symbols(defined, needed, diagnostics)


def _combine(parts: Sequence[Symbols]) -> Symbols:
    defined = {name: place for part in parts for name, place in part.defined.items()}
    needed = {n: place for part in parts for n, place in part.needed.items() if n not in defined}
    diagnostics = list(dict.fromkeys(item for part in parts for item in part.diagnostics))
    return Symbols(defined, needed, diagnostics)


def _parse(root: Path, sources: Sequence[str], target: Target) -> Symbols:
    flags = [*target.flags, "-ffreestanding", "-D__KERNEL__", *_WARNINGS]
    flags += [f"-Werror={name}" for name in _ERRORS]
    flags += [f"-I{root}/{folder}" for folder in ("include", "standin")]
    files.write_tree(root, {"unit.c": "".join(f'#include "{path}"\n' for path in sources)})
    whole = _read(Unit(root, "unit.c", flags), set(sources))
    if not whole.diagnostics or len(sources) == 1:
        return whole
    # One unit is several times quicker, but two files may each have a static of one name.
    return _combine(tools.in_parallel(lambda path: _read(Unit(root, path, flags), {path}), sources))


def contained(path: str, text: str, tree: Tree) -> str:
    """Blank the includes of files that are not in the tree, which could be anywhere."""
    for directive in reversed(includes.directives(text)):
        target = includes.target(path, directive.argument)
        standin = f"standin/{directive.argument[1:-1]}"
        if not limits.is_safe_path(target) or not (target in tree or standin in standins()):
            blank = "\n" * text.count("\n", directive.start, directive.end)
            text = text[: directive.start] + blank + text[directive.end :]
    return text


def analyse(tree: Tree, sources: Sequence[str], target: Target) -> Symbols:
    """The symbols of the module that is linked from `sources`."""
    inputs = {path: tree[path] for path in sorted(includes.closure(tree, sources))}
    parts = [part for item in (*inputs.items(), *standins().items()) for part in item]
    key = cache.digest(cache.code_digest("csource", "wiring"), *target.flags, *sources, *parts)
    if (known := cache.load("symbols", key)) is not None:
        data = json.loads(known)
        defined, needed = ({n: tuple(p) for n, p in data[k].items()} for k in ("defined", "needed"))
        return Symbols(defined, needed, [Diagnostic(*item) for item in data["diagnostics"]])
    with files.scratch() as root:
        safe = {path: contained(path, text, tree) for path, text in inputs.items()}
        files.write_tree(root, {**standins(), **safe})
        result = _parse(root, sources, target)
    cache.store("symbols", key, json.dumps(asdict(result)).encode())
    return result


def analyse_for(tree: Tree, sources: Sequence[str], targets: Sequence[Target]) -> Symbols:
    """The union over several targets."""
    # A main file with no code has only includes, which would get in the others' way.
    sources = sorted(sources, key=lambda path: "{" not in lexer.mask(tree[path]))
    return _combine([analyse(tree, sources, target) for target in targets])


def line_of_use(text: str, name: str, line: int) -> int:
    """The first line from `line` on that spells `name`; a macro may hide it."""
    start = len(text) - len(text.split("\n", line - 1)[-1])
    match = re.compile(rf"\b{re.escape(name)}\b").search(lexer.mask(text), start)
    return line + text.count("\n", start, match.start()) if match else line
