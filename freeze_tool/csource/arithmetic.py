"""The value of an `#if` expression in `intmax_t` and `uintmax_t`, or None if it is unknown."""

import operator
import re
from collections.abc import Callable
from typing import NamedTuple

from freeze_tool.csource.expression import Node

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


class Value(NamedTuple):
    number: int
    unsigned: bool = False


def _wrap(number: int, unsigned: bool) -> Value:
    number %= _RANGE
    return Value(number if unsigned or number < _RANGE // 2 else number - _RANGE, unsigned)


def _literal(text: str) -> Value | None:
    if match := _INTEGER.fullmatch(text):
        digits = match[1]
        number = int(digits, 8 if digits.isdigit() and digits[0] == "0" else 0)
        unsigned = "u" in (match[2] or "").lower() or number >= _RANGE // 2
        return Value(number, unsigned) if number < _RANGE else None
    if re.fullmatch(r"'[ -&(-\[\]-~]'", text):
        return Value(ord(text[1]))
    if len(text) == 4 and text[:2] == "'\\" and text[2] in _ESCAPES and text[3] == "'":
        return Value(ord(_ESCAPES[text[2]]))
    return None


def _binary(op: str, left: Value, right: Value) -> Value | None:
    if op in ("<<", ">>"):
        if not 0 <= right.number < 64:
            return None
        shift = operator.lshift if op == "<<" else operator.rshift
        return _wrap(shift(left.number, right.number), left.unsigned)
    unsigned = left.unsigned or right.unsigned
    a, b = _wrap(left.number, unsigned).number, _wrap(right.number, unsigned).number
    if op in COMPARISONS:
        return Value(int(COMPARISONS[op](a, b)))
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


def value(node: Node) -> Value | None:
    if node.kind in ("atom", "defined"):
        return _literal(node.op) if len(node.words) == 1 else None
    if node.op in ("&&", "||", "!"):
        sides = [truth(operand) for operand in node.operands]
        if node.op == "!":
            return None if sides[0] is None else Value(int(not sides[0]))
        deciding = node.op == "||"
        if deciding in sides:
            return Value(int(deciding))
        return None if None in sides else Value(int(not deciding))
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
