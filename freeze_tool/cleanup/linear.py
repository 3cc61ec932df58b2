"""Linear inequalities over unbounded integers, decided by Fourier-Motzkin elimination.

To prove a goal, assume its opposite and add inequalities up until one is plainly false:

    facts       4096 - off - len >= 0,  off >= 0
    opposite    len - 4097 >= 0                     (the goal is len <= 4096)
    their sum   -1 >= 0

A "yes" is a proof. A "no" may only mean that none was found.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import gcd
from typing import NamedTuple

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
