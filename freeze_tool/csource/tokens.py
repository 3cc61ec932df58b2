"""Move about among a file's tokens: neighbours, brackets and arguments.

This is for code that no parser can be trusted with, such as the bodies of macros and the arms of
an `#if` that each open the same brace. A place is an index into the tokens:

    f ( a , g ( b ) )       closer(1) is 8, and opener(6) is 5
    0 1 2 3 4 5 6 7 8       separators(1) is [1, 3, 8], and callee(6) is "g"
"""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from itertools import takewhile

from freeze_tool.csource import groups, items, lexer
from freeze_tool.csource.lexer import Directive, Token

OPENING = ("(", "[", "{")
CLOSING = (")", "]", "}")
MEMBER_OF = (".", "->")
COMPARISONS = ("==", "!=", "<", ">", "<=", ">=")


def code_tokens(text: str, start: int = 0, end: int | None = None) -> list[Token]:
    """Give the tokens of part of a file, without white space and comments."""
    return [
        Token(token.kind, token.text, token.start + start)
        for token in lexer.lex(text[start:end])
        if token.kind not in ("space", "comment")
    ]


def parser_tokens(text: str, start: int = 0, end: int | None = None) -> list[Token]:
    """Give the code's tokens, with each whole directive as one token such as `#ifdef`."""
    end = len(text) if end is None else end
    found, done = [], start
    for directive in lexer.directives(text):
        if start <= directive.start < end:
            found += code_tokens(text, done, directive.start)
            found.append(Token("directive", f"#{directive.keyword}", directive.start))
            done = directive.end
    return found + code_tokens(text, done, end)


def closing(words: Iterable[str]) -> int | None:
    """Find the index of the bracket that closes the one which the words begin with."""
    depth = 0
    for index, word in enumerate(words):
        if word in OPENING:
            depth += 1
        elif word in CLOSING:
            depth -= 1
        if not depth:
            return index
    return None


def directive_at(text: str, offset: int) -> Directive | None:
    """Find the directive that holds the character at an offset."""
    every = lexer.directives(text)
    at = bisect_right(every, offset, key=lambda directive: directive.start) - 1
    return every[at] if at >= 0 and offset < every[at].end else None


class TokenizedFile:
    """The tokens of a file, those of macros and inactive branches included."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def tokens(self) -> list[Token]:
        """The tokens outside `#include` lines, whose paths would be read as names."""
        found = []
        for token in code_tokens(self.text):
            directive = directive_at(self.text, token.start)
            if not directive or directive.keyword != "include":
                found.append(token)
        return found

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(lexer.IDENTIFIER.findall(lexer.mask(self.text)))

    def word(self, index: int) -> str:
        """Give a token's text, or "" beyond either end, so that looking around needs no check."""
        return self.tokens[index].text if 0 <= index < len(self.tokens) else ""

    def words(self, start: int, end: int) -> list[str]:
        return [self.word(index) for index in range(start, end)]

    def neighbours(self, index: int) -> tuple[str, str]:
        return self.word(index - 1), self.word(index + 1)

    def find(self, names: Collection[str]) -> Iterator[tuple[int, Token]]:
        if not self.names.isdisjoint(names):
            yield from ((i, token) for i, token in enumerate(self.tokens) if token.text in names)

    def directive(self, index: int) -> Directive | None:
        return directive_at(self.text, self.tokens[index].start)

    def macro(self, index: int) -> groups.MacroDefinition | None:
        """Find the `#define` that a token is part of."""
        directive = self.directive(index) if self.word(index) else None
        return groups.definition(directive) if directive else None

    def item(self, index: int) -> items.Item | None:
        """Find the function, declaration or macro that a token is part of."""
        return items.enclosing(self.text, self.tokens[index].start)

    def follows_directive_edge(self, index: int) -> bool:
        """Say whether a directive begins or ends between a token and the one before it."""
        return self.directive(max(index - 1, 0)) != self.directive(index)

    def closer(self, index: int) -> int | None:
        """Find the bracket that closes this one, if no directive begins or ends between them."""
        own = self.directive(index)
        run = takewhile(lambda at: self.directive(at) == own, range(index, len(self.tokens)))
        distance = closing(map(self.word, run))
        return None if distance is None else index + distance

    def opener(self, index: int) -> int | None:
        """Find the innermost bracket that is open at a token."""
        depth = 0
        for at in range(index - 1, -1, -1):
            word = self.word(at)
            if word in CLOSING:
                depth += 1
            elif word in OPENING:
                depth -= 1
            if depth < 0:
                return at
        return None

    def opens_structure(self, index: int | None) -> bool:
        """Say whether a token is the opening brace of a struct or a union."""
        if index is None or self.word(index) != "{":
            return False
        return not {"struct", "union"}.isdisjoint(self.words(index - 2, index))

    def callee(self, index: int) -> str:
        """Name the function or macro that has this token directly in one of its arguments."""
        at = self.opener(index)
        return self.word(at - 1) if at and self.word(at) == "(" else ""

    def separators(self, index: int) -> list[int] | None:
        """Find an opening bracket itself, the commas directly inside, and the closing one."""
        end = self.closer(index)
        if end is None:
            return None
        commas = [
            at for at in range(index, end) if self.word(at) == "," and self.opener(at) == index
        ]
        return [index, *commas, end]
