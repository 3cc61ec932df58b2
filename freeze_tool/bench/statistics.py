"""Telling a change from noise, with no assumption about the noise's shape."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

RISK = 0.002
"""The chance that the true median lies outside its interval. Ten rounds are the fewest for it."""
FEWEST_ROUNDS = 10


@dataclass(frozen=True)
class Change:
    """In percent of the speed before; below zero is slower."""

    percent: float
    low: float
    high: float
    real: bool
    rounds: int


def median_interval(values: Sequence[float]) -> tuple[float, float]:
    """The sign test's interval: drop as many from each end as chance could have put there."""
    ordered, size = sorted(values), len(values)
    dropped = 0
    while 2 * sum(math.comb(size, k) for k in range(dropped + 2)) <= RISK * 2**size:
        dropped += 1
    return ordered[dropped], ordered[-1 - dropped]


def change(before: Sequence[float], after: Sequence[float]) -> Change:
    """From the times of the same rounds. Both sides of a round saw the same load."""
    percents = [100 * (old / new - 1) for old, new in zip(before, after, strict=True)]
    low, high = median_interval(percents)
    real = len(percents) >= FEWEST_ROUNDS and not low <= 0 <= high
    middle = statistics.median(percents)
    return Change(round(middle, 2), round(low, 2), round(high, 2), real, len(percents))


def spread(values: Sequence[float]) -> float:
    """Half the distance between the quartiles, in percent of the median."""
    lower, middle, upper = statistics.quantiles(values, n=4)
    return round(50 * (upper - lower) / middle, 2)
