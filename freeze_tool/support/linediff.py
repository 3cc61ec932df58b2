"""Align two sequences of lines or tokens in memory.

`difflib` alone is quadratic on long files, so items that occur once on each side are matched
first, as in patience diff, and `difflib` fills the gaps.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

Items = Sequence[Hashable]


class Hunk(NamedTuple):
    """`old[start:end]` becomes `new[new_start:new_end]`."""

    start: int
    end: int
    new_start: int
    new_end: int


class Pair(Hunk):
    """A pair is one item and its edited form."""


def _anchors(old: Items, new: Items) -> list[tuple[int, int]]:
    """Find the longest run, in order on both sides, of items that each side has once."""
    in_old, in_new = Counter(old), Counter(new)
    place = {item: j for j, item in enumerate(new) if in_new[item] == 1 == in_old[item]}
    pairs = [(i, place[item]) for i, item in enumerate(old) if item in place]
    tops: list[int] = []
    chains: list[int] = []
    previous = []
    for index, (_, j) in enumerate(pairs):
        pile = bisect_left(tops, j)
        previous.append(chains[pile - 1] if pile else -1)
        tops[pile : pile + 1] = [j]
        chains[pile : pile + 1] = [index]
    run = []
    index = chains[-1] if chains else -1
    while index >= 0:
        run.append(pairs[index])
        index = previous[index]
    return run[::-1]


def _lowered(found: Sequence[Hunk], old: Items, new: Items) -> list[Hunk]:
    """Slide each pure insertion or deletion as far down as it goes, joining any that it meets.

    Where items repeat, such as closing braces, two diffs then put one change in one place.
    """
    result: list[Hunk] = []
    for hunk in reversed(found):
        a, b, c, d = hunk
        while a == b or c == d:
            if result and b == result[-1].start:
                below = result.pop()
                b, d = below.end, below.new_end
            elif (
                b < len(old) and d < len(new) and (new[c] == new[d] if a == b else old[a] == old[b])
            ):
                a, b, c, d = a + 1, b + 1, c + 1, d + 1
            else:
                break
        result.append(Hunk(a, b, c, d))
    return result[::-1]


def hunks(old: Items, new: Items) -> list[Hunk]:
    """Find the differences, in order, with at least one equal item between any two."""
    found: list[Hunk] = []
    pending = [(0, len(old), 0, len(new))]
    while pending:
        a, b, c, d = pending.pop()
        while a < b and c < d and old[a] == new[c]:
            a, c = a + 1, c + 1
        while a < b and c < d and old[b - 1] == new[d - 1]:
            b, d = b - 1, d - 1
        if a == b or c == d:
            if a < b or c < d:
                found.append(Hunk(a, b, c, d))
        elif anchors := _anchors(old[a:b], new[c:d]):
            i, j = a, c
            for x, y in anchors:
                if i < a + x or j < c + y:
                    pending.append((i, a + x, j, c + y))
                i, j = a + x + 1, c + y + 1
            pending.append((i, b, j, d))
        else:
            matcher = SequenceMatcher(None, old[a:b], new[c:d], autojunk=(b - a) * (d - c) > 10**6)
            found += [
                Hunk(a + i, a + k, c + j, c + m)
                for tag, i, k, j, m in matcher.get_opcodes()
                if tag != "equal"
            ]
    return _lowered(sorted(found), old, new)


def matches(old: Items, new: Items) -> dict[int, int]:
    """Map each index of `new` that is unchanged to its index in `old`."""
    same: dict[int, int] = {}
    i = j = 0
    for hunk in [*hunks(old, new), Hunk(len(old), len(old), len(new), len(new))]:
        same.update(zip(range(j, hunk.new_start), range(i, hunk.start), strict=True))
        i, j = hunk.end, hunk.new_end
    return same


def paired(hunk: Hunk, score: Callable[[int, int], float], least: float) -> list[Hunk]:
    """Cut a hunk into pairs of items that score at least `least`, and the runs between them.

    The best pair is taken first, so a poor one never keeps it apart.
    """
    old, new = range(hunk.start, hunk.end), range(hunk.new_start, hunk.new_end)
    candidates = [(-found, i, j) for i in old for j in new if (found := score(i, j)) >= least]
    chosen: list[tuple[int, int]] = []
    for _, i, j in sorted(candidates):
        if all((i - x) * (j - y) > 0 for x, y in chosen):
            chosen.append((i, j))
    parts: list[Hunk] = []
    a, c = hunk.start, hunk.new_start
    for i, j in sorted(chosen):
        parts += [Hunk(a, i, c, j), Pair(i, i + 1, j, j + 1)]
        a, c = i + 1, j + 1
    parts.append(Hunk(a, hunk.end, c, hunk.new_end))
    return [part for part in parts if part.start < part.end or part.new_start < part.new_end]
