"""Parse the expression of an `#if`, and work out its value where that can be known."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from freeze_tool.support import limits

_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %")
_PRECEDENCE = {op: level for level, ops in enumerate(_LEVELS) for op in ops.split()}


class Word(NamedTuple):
    """A token and the white space, comments and continued lines before it."""

    kind: str
    text: str
    lead: str = " "


@dataclass(frozen=True)
class Node:
    kind: str
    """One of atom, defined, group, unary, binary and choice."""
    words: tuple[Word, ...]
    """The node's own tokens: operators, parentheses, or the whole of an atom."""
    operands: tuple["Node", ...] = ()

    @property
    def op(self) -> str:
        return self.words[0].text

    def flatten(self) -> list[Word]:
        own, parts = self.words, [operand.flatten() for operand in self.operands]
        if self.kind == "group":
            return [own[0], *parts[0], own[1]]
        if self.kind == "binary":
            return [*parts[0], own[0], *parts[1]]
        if self.kind == "choice":
            return [*parts[0], own[0], *parts[1], own[1], *parts[2]]
        return [*own, *(parts[0] if parts else ())]


class NotAnExpression(Exception):
    """The tokens are no expression as they stand; an unknown macro may still make them one."""


class TooDeep(Exception):
    pass


def closing(words: Sequence[Word], at: int) -> int:
    """Find the index of the parenthesis that closes the one at `at`."""
    depth = 0
    for index in range(at, len(words)):
        depth += {"(": 1, ")": -1}.get(words[index].text, 0)
        if not depth:
            return index
    raise NotAnExpression


def defined_length(words: Sequence[Word], at: int) -> int:
    """Count the tokens of the `defined X` or `defined(X)` that starts at `at`."""
    shape = ["name" if word.kind == "name" else word.text for word in words[at + 1 : at + 4]]
    if shape[:1] == ["name"]:
        return 2
    if shape == ["(", "name", ")"]:
        return 4
    raise NotAnExpression


class _Parser:
    def __init__(self, words: Sequence[Word]) -> None:
        self.words = words
        self.at = 0

    def peek(self, ahead: int = 0) -> str:
        at = self.at + ahead
        return self.words[at].text if at < len(self.words) else ""

    def take(self, number: int = 1) -> tuple[Word, ...]:
        self.at += number
        return tuple(self.words[self.at - number : self.at])

    def expect(self, text: str) -> tuple[Word, ...]:
        if self.peek() != text:
            raise NotAnExpression
        return self.take()

    def choice(self, depth: int) -> Node:
        test = self.binary(0, depth)
        if self.peek() != "?":
            return test
        question, yes = self.take(), self.choice(depth + 1)
        colon, no = self.expect(":"), self.choice(depth + 1)
        return Node("choice", question + colon, (test, yes, no))

    def binary(self, lowest: int, depth: int) -> Node:
        left = self.operand(depth)
        while (level := _PRECEDENCE.get(self.peek(), -1)) >= lowest:
            depth += 1
            left = Node("binary", self.take(), (left, self.binary(level + 1, depth)))
        return left

    def operand(self, depth: int) -> Node:
        if depth > limits.NESTING:
            raise TooDeep
        text = self.peek()
        if text in ("!", "~", "+", "-"):
            return Node("unary", self.take(), (self.operand(depth + 1),))
        if text == "(":
            opening, inner = self.take(), self.choice(depth + 1)
            return Node("group", opening + self.expect(")"), (inner,))
        if text == "defined":
            return Node("defined", self.take(defined_length(self.words, self.at)))
        if not text or self.words[self.at].kind == "punct":
            raise NotAnExpression
        if self.words[self.at].kind == "name" and self.peek(1) == "(":
            return Node("atom", self.take(closing(self.words, self.at + 1) + 1 - self.at))
        return Node("atom", self.take())


def parse(words: Sequence[Word]) -> Node:
    parser = _Parser(words)
    node = parser.choice(0)
    if parser.peek():
        raise NotAnExpression
    return node
