"""Reading on past the kernel's names that the stand-in headers lack.

    static __always_inline int f(int x) { return min(g(x), U32_MAX); }

Without `__always_inline` clang sees no function here, and without `U32_MAX` no call of g(). So
names that turn out to be annotations are ignored, and where a function still has an error, all
that it spells counts as used, unless no configuration would compile it.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from freeze_tool.csource import groups, lexer
from freeze_tool.csource.items import items
from freeze_tool.csource.libclang import Diagnostic
from freeze_tool.kernel.macros import kernel_macros
from freeze_tool.support.text import Tree, line_at
from freeze_tool.wiring.uses import LiveCode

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
