"""Do C's integer arithmetic on symbolic values, for one machine.

Each operation gives every way that it can go. One that may wrap splits the path in two, so a
later guard can rule the wrapped one out, and a guard that itself wraps proves nothing.

    u32 off, len;
    if (off + len > 4096)       the sum is off + len, where that is below 2^32,
            return;             or off + len - 2^32, where `len` may still be huge

What is known on a path is a set of linear inequalities over unbounded integers. They are decided
by Fourier-Motzkin elimination: assume the opposite of the goal, and add inequalities up until one
is plainly false.

    facts       4096 - off - len >= 0,  off >= 0
    opposite    len - 4097 >= 0                     (the goal is len <= 4096)
    their sum   -1 >= 0

A "yes" is a proof. A "no" may only mean that none was found.
"""

import operator
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import count
from math import gcd
from typing import NamedTuple

from freeze_tool.cleanup.typeinfo import BOOL, CHAR, INT, Integer

_MOST_INEQUALITIES = 400


class Unknown(NamedTuple):
    serial: int
    low: int
    high: int


@dataclass(frozen=True)
class Sum:
    """A constant plus multiples of unknowns. As a fact, it says that the sum is not negative."""

    constant: int = 0
    terms: tuple[tuple[Unknown, int], ...] = ()

    def __add__(self, other: "Sum | int") -> "Sum":
        if isinstance(other, int):
            return Sum(self.constant + other, self.terms)
        merged = dict(self.terms)
        for unknown, factor in other.terms:
            merged[unknown] = merged.get(unknown, 0) + factor
        terms = sorted(term for term in merged.items() if term[1])
        return Sum(self.constant + other.constant, tuple(terms))

    def __mul__(self, factor: int) -> "Sum":
        terms = tuple([(unknown, own * factor) for unknown, own in self.terms if factor])
        return Sum(self.constant * factor, terms)

    def __neg__(self) -> "Sum":
        return self * -1

    def __sub__(self, other: "Sum | int") -> "Sum":
        return self + -other

    @property
    def low(self) -> int:
        return self.constant + sum(f * (u.low if f > 0 else u.high) for u, f in self.terms)

    @property
    def high(self) -> int:
        return self.constant + sum(f * (u.high if f > 0 else u.low) for u, f in self.terms)


def _reduced(facts: Iterable[Sum]) -> list[Sum]:
    """The strongest fact of each shape, rounded as integers allow."""
    strongest: dict[tuple[tuple[Unknown, int], ...], int] = {}
    for fact in facts:
        divisor = gcd(*(factor for _, factor in fact.terms)) or 1
        terms = tuple([(unknown, factor // divisor) for unknown, factor in fact.terms])
        constant = fact.constant // divisor
        strongest[terms] = min(constant, strongest.get(terms, constant))
    return [Sum(constant, terms) for terms, constant in strongest.items()]


def _related(facts: Sequence[Sum], goal: Sum) -> list[Sum]:
    """The goal, the facts that shared unknowns link to it, and those unknowns' ranges."""
    unknowns = {unknown for unknown, _ in goal.terms}
    found, rest = [goal], list(facts)
    while near := [f for f in rest if any(unknown in unknowns for unknown, _ in f.terms)]:
        found += near
        rest = [fact for fact in rest if fact not in near]
        unknowns.update(unknown for fact in near for unknown, _ in fact.terms)
    for unknown in sorted(unknowns):
        found += [Sum(-unknown.low, ((unknown, 1),)), Sum(unknown.high, ((unknown, -1),))]
    return found


def proves(facts: Sequence[Sum], goal: Sum) -> bool:
    """Whether `goal` cannot be negative, given that no fact is."""
    if goal.low >= 0 or not goal.terms:
        return goal.low >= 0
    return _is_impossible(tuple(_related(facts, -goal - 1)))


# Most questions are the same for every page size and on every path.
@lru_cache(maxsize=1 << 12)
def _is_impossible(facts: tuple[Sum, ...]) -> bool:
    system = _reduced(facts)
    while len(system) <= _MOST_INEQUALITIES:
        if any(fact.high < 0 for fact in system):
            return True
        uses: dict[Unknown, tuple[list[tuple[Sum, int]], list[tuple[Sum, int]]]] = {}
        for fact in system:
            for unknown, factor in fact.terms:
                lower, upper = uses.setdefault(unknown, ([], []))
                (lower if factor > 0 else upper).append((fact, abs(factor)))
        if not uses:
            break
        # Eliminate the unknown that makes the fewest new inequalities.
        chosen = min(uses, key=lambda u: (len(uses[u][0]) * len(uses[u][1]), u))
        lower, upper = uses[chosen]
        others = [fact for fact in system if all(u != chosen for u, _ in fact.terms)]
        system = _reduced([*others, *(a * n + b * m for a, m in lower for b, n in upper)])
    return False


# C's arithmetic, on top of the inequalities.

_BITWISE = {"&": operator.and_, "|": operator.or_, "^": operator.xor}
_ANY_WIDTH = [Integer.of(bits, signed=signed) for bits in (32, 64) for signed in (True, False)]
_MOST_STEPS = 6000


class TooInvolved(Exception):
    """There are more paths than are worth following."""


class Machine(NamedTuple):
    page_shift: int
    word_bits: int

    @property
    def page_size(self) -> int:
        return 1 << self.page_shift

    @property
    def word(self) -> Integer:
        return Integer.of(self.word_bits, signed=False)


class Value(NamedTuple):
    sum: Sum
    type: Integer | None
    """None for a pointer or an unknown type; then `sum` only tells values apart."""


@dataclass(frozen=True, eq=False)
class Path:
    """What holds on one way through a function."""

    values: Mapping[Hashable, Value] = field(default_factory=dict)
    facts: tuple[Sum, ...] = ()

    def proves(self, *goals: Sum) -> bool:
        return all(proves(self.facts, goal) for goal in goals)

    def with_value(self, key: Hashable, value: Value) -> "Path":
        return replace(self, values={**self.values, key: value})


Results = Iterator[tuple[Path, Value]]


class Arithmetic:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self._serials = count()
        self._steps = count()
        self._named: dict[Hashable, Sum] = {}

    def unknown(self, low: int, high: int, *key: Hashable) -> Sum:
        """A new unknown. With a key, the same one each time: equal inputs give equal results."""
        if not key or (key, low, high) not in self._named:
            made = Sum(0, ((Unknown(next(self._serials), low, high), 1),))
            self._named[key, low, high] = made
        return self._named[key, low, high]

    def anything(self, of: Integer | None, *key: Hashable) -> Value:
        low, high = (of.low, of.high) if of else (-(1 << 128), 1 << 128)
        return Value(self.unknown(low, high, *key), of)

    def given(self, path: Path, *facts: Sum) -> Iterator[Path]:
        """The path on which the facts hold too, unless there is none."""
        if next(self._steps) > _MOST_STEPS:
            raise TooInvolved
        for fact in facts:
            # A fact that the ranges alone imply need not be kept.
            if fact.low < 0:
                if fact.high < 0 or path.proves(-fact - 1):
                    return
                path = replace(path, facts=(*path.facts, fact))
        yield path

    def convert(self, path: Path, value: Value, to: Integer | None) -> Results:
        if to is None or value.type is None:
            yield path, self.anything(to, *(("convert", value.sum) if to else ()))
            return
        number = value.sum
        # A plain char keeps only the values that it has whether it is signed or not.
        low, high = (0, 127) if to == CHAR else (to.low, to.high)
        if path.proves(number - low, Sum(high) - number):
            yield path, Value(number, to)
            return
        for inside in self.given(path, number - low, Sum(high) - number):
            yield inside, Value(number, to)
        # Below the range, then above it. The value stays exact if it wraps just once.
        period = 1 << to.bits
        for beyond, wrapped in (
            (Sum(low - 1) - number, number + period),
            (number - (high + 1), number - period),
        ):
            for outside in self.given(path, beyond):
                if to in (BOOL, CHAR):
                    yield outside, self.anything(to)
                elif not number.terms:
                    yield outside, Value(Sum((number.constant - low) % period + low), to)
                elif outside.proves(wrapped - low, Sum(high) - wrapped):
                    yield outside, Value(wrapped, to)
                else:
                    yield outside, self.anything(to, "convert", number)

    def in_common_type(self, path: Path, a: Value, b: Value) -> Iterator[tuple[Path, Value, Value]]:
        """Both operands in their common type."""
        common = a.type.common(b.type) if a.type and b.type else None
        for first, left in self.convert(path, a, common):
            for second, right in self.convert(first, b, common):
                yield second, left, right

    def compare(self, path: Path, sign: str, a: Value, b: Value) -> Iterator[Path]:
        """The paths on which the comparison is true."""
        if not (a.type and b.type):
            yield path
            return
        for both, left, right in self.in_common_type(path, a, b):
            excess = left.sum - right.sum
            if sign in ("<", "!="):
                yield from self.given(both, -excess - 1)
            if sign in (">", "!="):
                yield from self.given(both, excess - 1)
            if sign in ("<=", ">=", "=="):
                facts = {"<=": [-excess], ">=": [excess], "==": [excess, -excess]}
                yield from self.given(both, *facts[sign])

    def binary(self, path: Path, sign: str, a: Value, b: Value) -> Results:
        if a.type and b.type and sign in ("<<", ">>"):
            of = a.type.promoted
            if b.sum.terms or not 0 <= b.sum.constant < of.bits:
                yield path, self.anything(of)
            else:
                factor = Sum(1 << b.sum.constant)
                yield from self._operate(
                    path, "*" if sign == "<<" else "/", a.sum, factor, of, sign
                )
        elif a.type and b.type:
            for both, left, right in self.in_common_type(path, a, b):
                yield from self._operate(both, sign, left.sum, right.sum, a.type.common(b.type))
        elif sign == "&" and (of_mask := a.type or b.type):
            # Whatever integer type the other side has, a mask bounds it.
            mask, other = (a, b) if a.type else (b, a)
            for of in dict.fromkeys(map(of_mask.common, _ANY_WIDTH)):
                yield from self.binary(path, sign, self.anything(of, "convert", other.sum), mask)
        else:
            yield path, self.anything(None, sign, a, b)

    def _operate(
        self, path: Path, sign: str, a: Sum, b: Sum, of: Integer, shift: str = ""
    ) -> Results:
        key = (shift or sign, a, b, of)
        if sign in ("+", "-"):
            exact = a + b if sign == "+" else a - b
        elif sign == "*" and not (a.terms and b.terms):
            exact = a * b.constant if a.terms else b * a.constant
        elif sign == "*":
            # Not linear, so only the range of the product is kept.
            corners = [x * y for x in (a.low, a.high) for y in (b.low, b.high)]
            exact = self.unknown(min(corners), max(corners), key)
        elif sign in _BITWISE and not (a.terms or b.terms):
            exact = Sum(_BITWISE[sign](a.constant, b.constant))
        elif sign in _BITWISE:
            yield from self._bitwise(path, sign, a, b, of)
            return
        else:
            yield from self._divide(path, sign, a, b, of, key)
            return
        yield from self.convert(path, Value(exact, INT), of)

    def _bitwise(self, path: Path, sign: str, a: Sum, b: Sum, of: Integer) -> Results:
        non_negative = [side for side in (a, b) if path.proves(side)]
        if not non_negative or (sign != "&" and len(non_negative) < 2):
            yield path, self.anything(of, sign, a, b)
            return
        # No bit is set above those of a side, nor outside a constant mask.
        bits = [(1 << side.high.bit_length()) - 1 for side in non_negative]
        most = min(bits) if sign == "&" else max(bits)
        for side in (a, b):
            if sign == "&" and not side.terms:
                most &= side.constant
        result = self.unknown(0, min(most, of.high), sign, a, b)
        facts = [side - result for side in non_negative] if sign == "&" else [a + b - result]
        for bounded in self.given(path, *facts):
            yield bounded, Value(result, of)

    def _divide(self, path: Path, sign: str, a: Sum, b: Sum, of: Integer, key: Hashable) -> Results:
        # Nothing is claimed for a negative dividend, or for a divisor below 1.
        for odd in (*self.given(path, -a - 1), *self.given(path, a, -b)):
            yield odd, self.anything(of, key)
        for plain in self.given(path, a, b - 1):
            if not (a.terms or b.terms):
                quotient, remainder = divmod(a.constant, b.constant)
                result, facts = Sum(remainder if sign == "%" else quotient), []
            elif sign == "%":
                result = self.unknown(0, min(b.high - 1, of.high), key)
                facts = [a - result, b - 1 - result]
            else:
                result = self.unknown(0, min(a.high // max(b.low, 1), of.high), key)
                facts = [a - result * max(b.low, 1)]
            for bounded in self.given(plain, *facts):
                yield bounded, Value(result, of)
