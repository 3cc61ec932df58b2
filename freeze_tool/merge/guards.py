"""Whether the right side makes, in other words, a test that the left side added.

    left     if (!p) return NULL;
    right    if (p == NULL || init(p)) { release(p); return NULL; }

Whenever the left side's test holds, the right side's must hold before it evaluates anything else, and
leave in the same way. Here that needs `release` to begin with `if (!p) return`. Whatever cannot
be shown from the tokens counts as different.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

from freeze_tool.csource.tokens import OPENING, closing
from freeze_tool.merge.outline import Tokens

Functions = Callable[[str], Sequence[Tokens]]
"""Gives the tokens of each definition of a name in the right side."""

_JUMPS = ("return", "goto", "break", "continue")
_WRITES = {"++", "--", "=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>="}


class Guard(NamedTuple):
    """`if (tests[0] || tests[1] ...) { steps }`"""

    tests: list[Tokens]
    steps: list[Tokens]
    rest: Tokens


def closer(tokens: Tokens, opening: int) -> int:
    """The index of the matching bracket, or the length if there is none."""
    if tokens[opening : opening + 1] and tokens[opening] not in OPENING:
        return opening
    distance = closing(tokens[opening:])
    return len(tokens) if distance is None else opening + distance


def split(tokens: Tokens, mark: str) -> list[Tokens]:
    """The parts between the marks that stand outside all brackets."""
    parts, start, at = [], 0, 0
    while at < len(tokens):
        if tokens[at] == mark:
            parts.append(tokens[start:at])
            start = at + 1
        at = closer(tokens, at) + 1
    return [*parts, tokens[start:]]


def _is_operand(tokens: Tokens) -> bool:
    return bool(tokens) and all(token.isidentifier() or token in (".", "->") for token in tokens)


def tests_of(condition: Tokens) -> list[Tokens]:
    """The operands of `||`, with one spelling for a test against null."""
    if condition[:1] == ("(",) and closer(condition, 0) == len(condition) - 1:
        return tests_of(condition[1:-1])
    # These bind less tightly than `||`, so its operands would not decide the whole.
    if any(len(split(condition, mark)) > 1 for mark in ("?", ",", *_WRITES - {"++", "--"})):
        return [condition]
    if len(parts := split(condition, "||")) > 1:
        return [test for part in parts for test in tests_of(part)]
    sides = [side for side in split(condition, "==") if side not in (("NULL",), ("0",))]
    if "==" in condition and len(sides) == 1 and _is_operand(sides[0]):
        return [("!", *sides[0])]
    return [condition]


def guard_at(tokens: Tokens) -> Guard | None:
    """The `if` that `tokens` start with, provided that it ends by jumping."""
    if tokens[:2] != ("if", "("):
        return None
    close = closer(tokens, 1)
    after = tokens[close + 1 :]
    if after[:1] == ("{",):
        end = closer(after, 0)
        steps = split(after[1:end], ";")[:-1]
    else:
        steps = split(after, ";")[:1]
        end = len(steps[0])
    if not steps or not steps[-1] or steps[-1][0] not in _JUMPS:
        return None
    return Guard(tests_of(tokens[2:close]), steps, after[end + 1 :])


def is_pure(tokens: Tokens) -> bool:
    """Whether it neither writes nor calls anything."""
    before_brackets = (word for word, after in pairwise(tokens) if after == "(")
    has_call = any(word.isidentifier() or word in (")", "]") for word in before_brackets)
    return _WRITES.isdisjoint(tokens) and not has_call


def _does_nothing(step: Tokens, test: Tokens, functions: Functions) -> bool:
    """Whether `step` is `f(p)`, where `test` says that `p` is null and `f` then just returns."""
    if test[:1] != ("!",) or not _is_operand(test[1:]) or step[1:] != ("(", *test[1:], ")"):
        return False
    bodies = functions(step[0])
    for tokens in bodies:
        if "{" not in tokens or tokens[0] == "#":
            return False
        opening = tokens.index("{")
        parameter = tokens[closer(tokens, tokens.index(step[0]) + 1) - 1]
        first = guard_at(tokens[opening + 1 :])
        if not first or first.tests[0] != ("!", parameter) or len(first.steps) > 1:
            return False
        if first.steps[0][0] != "return" or not is_pure(first.steps[0][1:]):
            return False
    return bool(bodies)


def makes_same_test(added: Tokens, following: Tokens, functions: Functions) -> bool:
    """`added` is all that the left side put in, and `following` the right side's code from there on."""
    ours = guard_at(added)
    theirs = guard_at(following)
    if not ours or not theirs or ours.rest or not all(map(is_pure, ours.tests)):
        return False
    # A later operand would run after others, which the left side's test was there to prevent.
    if theirs.tests[: len(ours.tests)] != ours.tests:
        return False
    extra = len(theirs.steps) - len(ours.steps)
    if extra < 0 or theirs.steps[extra:] != ours.steps:
        return False
    return all(
        _does_nothing(step, test, functions) for step in theirs.steps[:extra] for test in ours.tests
    )
