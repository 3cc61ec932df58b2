"""Which line of one C file each line of another came from, whatever their layout."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate

from freeze_tool.csource.statements import statements
from freeze_tool.merge.judge import differences
from freeze_tool.support import linediff
from freeze_tool.support.linediff import Hunk

Piece = tuple[int, str]
"""A line's number, and one statement's part of it without white space."""


@dataclass(frozen=True)
class Alignment:
    """Lines count from 1. A blank line is in none of these."""

    source: Mapping[int, int]
    changed: frozenset[int]
    relaid: frozenset[int]
    """Lines of statements that differ in layout alone."""


@lru_cache(maxsize=256)
def _pieces(text: str) -> list[list[Piece]]:
    found, line = [], 1
    for statement in statements(text):
        rows = ("".join(row.split()) for row in statement.text.split("\n"))
        found.append([(line + at, row) for at, row in enumerate(rows) if row])
        line += statement.text.count("\n")
    return found


def _paired(old: list[Piece], new: list[Piece]) -> Iterator[tuple[int, int]]:
    """Within one statement, by how many characters come before."""
    if not old or [text for _, text in old] == [text for _, text in new]:
        yield from ((n[0], o[0]) for o, n in zip(old, new, strict=False))
        return
    starts = list(accumulate((len(text) for _, text in old[:-1]), initial=0))
    for (line, _), before in zip(
        new, accumulate((len(t) for _, t in new), initial=0), strict=False
    ):
        yield line, old[bisect_right(starts, before) - 1][0]


@lru_cache(maxsize=512)
def align(old: str, new: str) -> Alignment:
    a, b = _pieces(old), _pieces(new)
    was, now = statements(old), statements(new)
    source: dict[int, int] = {}
    changed: set[int] = set()
    relaid: set[int] = set()
    i = j = 0
    for hunk in (*differences(old, new), Hunk(len(a), len(a), len(b), len(b))):
        for x, y in zip(range(i, hunk.start), range(j, hunk.new_start), strict=True):
            source.update(_paired(a[x], b[y]))
            one, other = was[x].text, now[y].text
            if one.rstrip("\n") != other.rstrip("\n") and "".join(one.split()) == "".join(
                other.split()
            ):
                relaid.update(line for line, _ in b[y])
        before = [piece for pieces in a[hunk.start : hunk.end] for piece in pieces]
        after = [piece for pieces in b[hunk.new_start : hunk.new_end] for piece in pieces]
        same = linediff.matches([text for _, text in before], [text for _, text in after])
        source.update((after[y][0], before[x][0]) for y, x in same.items())
        changed.update(line for y, (line, _) in enumerate(after) if y not in same)
        i, j = hunk.end, hunk.new_end
    kept = {line: origin for line, origin in source.items() if line not in changed}
    return Alignment(kept, frozenset(changed), frozenset(relaid - changed))
