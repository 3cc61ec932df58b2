"""Read a file's directives as a tree. A group runs from an `#if` to its `#endif`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from freeze_tool.csource import lexer
from freeze_tool.csource.lexer import Directive
from freeze_tool.support import limits
from freeze_tool.support.errors import SourceError

OPENERS = ("if", "ifdef", "ifndef")
TESTS = (*OPENERS, "elif", "elifdef", "elifndef")
_DEFINITION = re.compile(r"([A-Za-z_$][\w$]*)(\([^)]*\))?\s*(.*)", re.DOTALL)
_BALANCE = "Balance the conditionals of this file."


@dataclass(frozen=True)
class Branch:
    head: Directive
    inside: Sequence["Group | Directive"]
    end: int
    """Where the next branch or the `#endif` starts."""


@dataclass(frozen=True)
class Group:
    branches: Sequence[Branch]
    endif: Directive

    @property
    def head(self) -> Directive:
        return self.branches[0].head


Part = Group | Directive


@dataclass(frozen=True)
class MacroDefinition:
    name: str
    parameters: str | None
    body: str


def definition(directive: Directive) -> MacroDefinition | None:
    match = _DEFINITION.match(directive.argument) if directive.keyword == "define" else None
    return MacroDefinition(match[1], match[2], match[3]) if match else None


@lru_cache(maxsize=2048)
def definitions(text: str) -> tuple[MacroDefinition, ...]:
    return tuple(filter(None, map(definition, lexer.directives(text))))


def tested(directive: Directive) -> list[str]:
    """Name the macros that a conditional tests. The arguments of a call are not among them."""
    if directive.keyword not in TESTS:
        return []
    code = re.sub(r"\bdefined\s*\(?", " ", lexer.mask(directive.argument))
    return lexer.IDENTIFIER.findall(re.sub(r"(?<=\w)\s*\([^()]*\)", " ", code))


def _parts(stream: Iterator[Directive], depth: int) -> tuple[list[Part], Directive | None]:
    """Read up to the directive that ends this branch, and give that too."""
    parts: list[Part] = []
    for directive in stream:
        if directive.keyword in OPENERS:
            parts.append(_group(directive, stream, depth + 1))
        elif directive.keyword in (*TESTS, "else", "endif"):
            return parts, directive
        else:
            parts.append(directive)
    return parts, None


def _group(first: Directive, stream: Iterator[Directive], depth: int) -> Group:
    if depth > limits.NESTING:
        problem = f"conditionals nest deeper than the limit of {limits.NESTING}"
        raise SourceError(problem, first.line, hint="Flatten them.")
    branches, head = [], first
    while head.keyword != "endif":
        inside, following = _parts(stream, depth)
        if following is None:
            raise SourceError(f"this #{first.keyword} has no #endif", first.line, hint=_BALANCE)
        if head.keyword == "else" and following.keyword != "endif":
            raise SourceError(f"#{following.keyword} after #else", following.line, hint=_BALANCE)
        branches.append(Branch(head, inside, following.start))
        head = following
    return Group(branches, head)


@lru_cache(maxsize=2048)
def parse(text: str) -> Sequence[Part]:
    parts, stray = _parts(iter(lexer.directives(text)), 0)
    if stray:
        raise SourceError(f"this #{stray.keyword} has no #if", stray.line, hint=_BALANCE)
    return parts


def require_balanced(path: str, text: str) -> None:
    """Raise an error that names the file, if its conditionals do not parse."""
    try:
        parse(text)
    except SourceError as error:
        raise error.in_file(path) from error


def walk(parts: Sequence[Part]) -> Iterator[Group]:
    """Go through every group, each before those inside it."""
    for part in parts:
        if isinstance(part, Group):
            yield part
            for branch in part.branches:
                yield from walk(branch.inside)
