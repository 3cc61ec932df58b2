"""Simplify the condition of one `#if`, given what is known of some macros."""

import operator
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from freeze_tool.csource import lexer
from freeze_tool.support import limits

# Parse the expression of an `#if`, and work out its value where that can be known.
#
# The precedence is C's, and the arithmetic is in `intmax_t` and `uintmax_t`, as in the
# preprocessor. A value is None where it rests on an unknown macro: `0 && UNKNOWN` is 0, and `1 &&
# UNKNOWN` is None.


_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %")
_PRECEDENCE = {op: level for level, ops in enumerate(_LEVELS) for op in ops.split()}
_RANGE = 1 << 64
_INTEGER = re.compile(
    r"(0[xX][0-9a-fA-F]{1,32}|0[bB][01]{1,64}|0[0-7]{0,32}|[1-9][0-9]{0,31})"
    r"([uU](?:ll|LL|[lL])?|(?:ll|LL|[lL])[uU]?)?"
)
_ESCAPES = dict(zip("abfnrtv0\\'\"", "\a\b\f\n\r\t\v\0\\'\"", strict=True))
COMPARISONS: dict[str, Callable[[int, int], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
}
_OPERATORS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
}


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


class IfValue(NamedTuple):
    number: int
    unsigned: bool = False


def _wrap(number: int, unsigned: bool) -> IfValue:
    number %= _RANGE
    return IfValue(number if unsigned or number < _RANGE // 2 else number - _RANGE, unsigned)


def _literal(text: str) -> IfValue | None:
    if match := _INTEGER.fullmatch(text):
        digits = match[1]
        number = int(digits, 8 if digits.isdigit() and digits[0] == "0" else 0)
        unsigned = "u" in (match[2] or "").lower() or number >= _RANGE // 2
        return IfValue(number, unsigned) if number < _RANGE else None
    if re.fullmatch(r"'[ -&(-\[\]-~]'", text):
        return IfValue(ord(text[1]))
    if len(text) == 4 and text[:2] == "'\\" and text[2] in _ESCAPES and text[3] == "'":
        return IfValue(ord(_ESCAPES[text[2]]))
    return None


def _binary(op: str, left: IfValue, right: IfValue) -> IfValue | None:
    if op in ("<<", ">>"):
        if not 0 <= right.number < 64:
            return None
        shift = operator.lshift if op == "<<" else operator.rshift
        return _wrap(shift(left.number, right.number), left.unsigned)
    unsigned = left.unsigned or right.unsigned
    a, b = _wrap(left.number, unsigned).number, _wrap(right.number, unsigned).number
    if op in COMPARISONS:
        return IfValue(int(COMPARISONS[op](a, b)))
    if op in _OPERATORS:
        return _wrap(_OPERATORS[op](a, b), unsigned)
    if not b:
        return None
    quotient = abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
    return _wrap(quotient if op == "/" else a - quotient * b, unsigned)


def truth(node: Node) -> bool | None:
    """Say whether the expression is not zero. This can be known where its value is not."""
    if node.kind == "group":
        return truth(node.operands[0])
    if node.kind == "choice":
        test, yes, no = map(truth, node.operands)
        return yes if test or yes == no else no if test is False else None
    result = value(node)
    return None if result is None else result.number != 0


def value(node: Node) -> IfValue | None:
    if node.kind in ("atom", "defined"):
        return _literal(node.op) if len(node.words) == 1 else None
    if node.op in ("&&", "||", "!"):
        sides = [truth(operand) for operand in node.operands]
        if node.op == "!":
            return None if sides[0] is None else IfValue(int(not sides[0]))
        deciding = node.op == "||"
        if deciding in sides:
            return IfValue(int(deciding))
        return None if None in sides else IfValue(int(not deciding))
    # Even the branch of a ?: that is not taken decides the result's type.
    known = [result for result in map(value, node.operands) if result is not None]
    if len(known) < len(node.operands):
        return None
    first = known[0]
    if node.kind == "choice":
        chosen = known[1] if first.number else known[2]
        return _wrap(chosen.number, known[1].unsigned or known[2].unsigned)
    if node.kind == "binary":
        return _binary(node.op, first, known[1])
    return _wrap(
        {"-": -first.number, "~": ~first.number}.get(node.op, first.number), first.unsigned
    )


_MOST_WORDS = 10_000


@dataclass(frozen=True)
class Macro:
    defined: bool
    body: str | None = None
    """What it expands to. None if that is not known."""


UNDEFINED = Macro(defined=False)
Macros = Mapping[str, Macro]


@dataclass(frozen=True)
class Simplified:
    truth: bool | None
    text: str
    """What is left of the condition, while `truth` is None."""
    used: frozenset[str] = frozenset()
    """The known macros that it depended on. With none, it is left alone."""


def _split(text: str) -> tuple[list[Word], str]:
    words, lead = [], ""
    for token in lexer.lex(text):
        if token.kind in ("space", "comment"):
            lead += token.text
        else:
            words.append(Word(token.kind, token.text, lead))
            lead = ""
    return words, lead


def _join(words: Sequence[Word]) -> str:
    text, last = "", ""
    for word in words:
        glued = last and not word.lead and lexer.words(last + word.text) != [last, word.text]
        text += (" " if glued else word.lead) + word.text
        last = word.text
    return text


def _led(words: Sequence[Word], lead: str) -> list[Word]:
    return [words[0]._replace(lead=lead), *words[1:]] if words else []


def _substitute(
    words: Sequence[Word], macros: Macros, used: set[str], open_macros: tuple[str, ...] = ()
) -> list[Word]:
    """Put in each known macro's tokens, as the preprocessor does before it parses."""
    if len(open_macros) > limits.NESTING:
        raise TooDeep
    result: list[Word] = []
    at = 0
    while at < len(words):
        word, length = words[at], 1
        name, new = word.text, None
        macro = macros.get(name) if word.kind == "name" else None
        if name == "defined":
            length = defined_length(words, at)
            name = words[at + length // 2].text
            if name in macros:
                new = [Word("number", str(int(macros[name].defined)))]
        elif macro and macro.body is not None and name not in open_macros:
            new = _substitute(_split(macro.body)[0], macros, used, (*open_macros, name))
        elif word.kind == "name" and at + 1 < len(words) and words[at + 1].text == "(":
            # The macro may paste or quote its arguments, so they stay as they are.
            length = closing(words, at + 1) + 1 - at
        elif macro and (not macro.defined or name in open_macros):
            new = [Word("number", "0")]
        if new is not None:
            used.add(name)
        result += words[at : at + length] if new is None else _led(new, word.lead)
        if len(result) > _MOST_WORDS:
            raise TooDeep
        at += length
    return result


def _is_boolean(node: Node) -> bool:
    if node.kind == "group":
        return _is_boolean(node.operands[0])
    return node.kind == "defined" or node.op in ("!", "&&", "||", *COMPARISONS)


def _in_place_of(old: Node, new: Node) -> Node:
    return parse(_led(new.flatten(), old.flatten()[0].lead))


def _prune(node: Node, *, as_truth: bool) -> Node:
    """Drop the known parts. Unless `as_truth`, the value is used and must stay the same."""
    logical = node.kind == "binary" and node.op in ("&&", "||")
    if logical and (known := truth(node)) is not None:
        return _in_place_of(node, Node("atom", (Word("number", str(int(known))),)))
    if logical:
        unknown = [side for side in node.operands if truth(side) is None]
        if len(unknown) == 1:
            rest = _prune(unknown[0], as_truth=True)
            if as_truth or _is_boolean(rest):
                return _in_place_of(node, rest)
    if node.kind == "choice" and as_truth:
        test, yes, no = node.operands
        if (known := truth(test)) is not None:
            return _in_place_of(node, _prune(yes if known else no, as_truth=True))
    tested = logical or node.op == "!" or (node.kind == "group" and as_truth)
    operands = tuple(
        _prune(operand, as_truth=tested or (node.kind == "choice" and index == 0))
        for index, operand in enumerate(node.operands)
    )
    shrank = node.kind == "group" and operands != node.operands
    if shrank and operands[0].kind in ("group", "defined"):
        return _in_place_of(node, operands[0])
    return replace(node, operands=operands)


def simplify(text: str, macros: Macros, loose: Collection[str] = ()) -> Simplified:
    """Simplify what follows `#if`, keeping the layout and comments of what remains.

    An unknown macro is taken to be one operand, unless it is in `loose`.
    """
    words, tail = _split(text)
    if len(words) != len(lexer.words(lexer.logical(text))):  # a token is split over two lines
        words, tail = _split(lexer.logical(text))
    used: set[str] = set()
    try:
        words = _substitute(words, macros, used)
    except NotAnExpression:
        return Simplified(None, text)
    if not used:
        return Simplified(None, text)
    try:
        node = parse(words)
    except NotAnExpression:
        node = None
    if node and not any(word.text in loose for word in words):
        if (known := truth(node)) is not None:
            return Simplified(known, "", frozenset(used))
        words = _prune(node, as_truth=True).flatten()
    if words and not words[0].lead and words[0].text != "(":
        words = _led(words, " ")
    return Simplified(None, _join(words) + tail, frozenset(used))
