"""One caller as tokens, with macros and inactive branches in plain sight."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Literal

from freeze_tool.csource import groups, items, lexer
from freeze_tool.csource.lexer import Directive, Token
from freeze_tool.support.errors import Finding
from freeze_tool.support.text import line_at

BOM = "\ufeff"
MEMBER_OF = (".", "->")
COMPARISONS = ("==", "!=", "<", ">", "<=", ">=")


def in_the_manner_of(old: str, new: str) -> str:
    """`new` with the line ends and the byte-order mark that `old` has."""
    crlf = old.count("\r\n") * 2 > old.count("\n")
    text = BOM * old.startswith(BOM) + new.removeprefix(BOM)
    return re.sub(r"\r?\n", "\r\n", text) if crlf else text


class Source:
    def __init__(self, path: str, text: str) -> None:
        self.path, self.text = path, text.removeprefix(BOM)

    @cached_property
    def tokens(self) -> list[Token]:
        """Without comments, white space and `#include` lines."""
        every = (t for t in lexer.lex(self.text) if t.kind not in ("space", "comment"))
        return [t for t in every if not (d := self.directive(t.start)) or d.keyword != "include"]

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(lexer.IDENTIFIER.findall(lexer.mask(self.text)))

    def word(self, index: int) -> str:
        return self.tokens[index].text if 0 <= index < len(self.tokens) else ""

    def words(self, start: int, end: int) -> list[str]:
        return [self.word(index) for index in range(start, end)]

    def find(self, names: Collection[str]) -> Iterator[tuple[int, Token]]:
        if not self.names.isdisjoint(names):
            yield from ((i, token) for i, token in enumerate(self.tokens) if token.text in names)

    def directive(self, offset: int) -> Directive | None:
        every = lexer.directives(self.text)
        at = bisect_right(every, offset, key=lambda directive: directive.start) - 1
        return every[at] if at >= 0 and offset < every[at].end else None

    def macro(self, index: int) -> groups.Definition | None:
        """The `#define` that a token is part of."""
        directive = self.directive(self.tokens[index].start) if self.word(index) else None
        return groups.definition(directive) if directive else None

    def item(self, index: int) -> items.Item | None:
        return items.enclosing(self.text, self.tokens[index].start)

    def closer(self, index: int) -> int | None:
        """The bracket that closes this one, if no directive begins or ends between them."""
        depth, home = 0, self.directive(self.tokens[index].start)
        for at in range(index, len(self.tokens)):
            if self.directive(self.tokens[at].start) != home:
                break
            depth += (self.word(at) in ("(", "[", "{")) - (self.word(at) in (")", "]", "}"))
            if not depth:
                return at
        return None

    def opener(self, index: int) -> int | None:
        """The innermost bracket that is open at a token."""
        depth = 0
        for at in range(index - 1, -1, -1):
            depth += (self.word(at) in (")", "]", "}")) - (self.word(at) in ("(", "[", "{"))
            if depth < 0:
                return at
        return None

    def opens_structure(self, index: int | None) -> bool:
        """Whether a token is the opening brace of a struct or a union."""
        if index is None or self.word(index) != "{":
            return False
        return not {"struct", "union"}.isdisjoint(self.words(index - 2, index))

    def is_cut_off(self, index: int) -> bool:
        """Whether a directive begins or ends between a token and the one before it."""
        before, own = (self.directive(self.tokens[at].start) for at in (max(index - 1, 0), index))
        return before != own

    def callee(self, index: int) -> str:
        """The function or macro of which a token is, directly, part of an argument."""
        at = self.opener(index)
        return self.word(at - 1) if at and self.word(at) == "(" else ""

    def separators(self, index: int) -> list[int] | None:
        """For an opening bracket: itself, the commas directly inside, and the closing one."""
        end = self.closer(index)
        if end is None:
            return None
        commas = [
            at for at in range(index, end) if self.word(at) == "," and self.opener(at) == index
        ]
        return [index, *commas, end]

    def finding(
        self,
        index: int,
        kind: str,
        message: str,
        hint: str,
        severity: Literal["error", "warning"] = "error",
    ) -> Finding:
        line = line_at(self.text, self.tokens[index].start)
        return Finding(kind, message, self.path, line, hint, severity)
