"""Pair the lines of two versions of a C file, whatever their layout.

    old   1  int f(int a,          new   1  int              from 1, relaid
          2        int b);               2  f(int a, int b); from 1, relaid
          3  int x;                      3  int y;           changed

Statements are paired first, since no formatter can move one. Lines are then paired within them.
"""

from bisect import bisect_right
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate

from freeze_tool.csource.statements import keys, statements
from freeze_tool.support import linediff
from freeze_tool.support.linediff import Hunk
from freeze_tool.support.text import split_lines

Part = tuple[int, str]
"""A line's number, and one statement's part of it without white space."""


@dataclass(frozen=True)
class LinePairing:
    """Lines count from 1. A blank line is in none of these."""

    source: Mapping[int, int]
    changed: frozenset[int]
    relaid: frozenset[int]
    """Lines of statements that differ in layout alone."""


@lru_cache(maxsize=256)
def _parts(text: str) -> list[list[Part]]:
    """Cut each statement into its lines."""
    found, line = [], 1
    for statement in statements(text):
        rows = ("".join(row.split()) for row in statement.text.split("\n"))
        found.append([(line + at, row) for at, row in enumerate(rows) if row])
        line += statement.text.count("\n")
    return found


def _paired(old: list[Part], new: list[Part]) -> Iterator[tuple[int, int]]:
    """Pair the lines of one statement, by how many characters come before each."""
    starts = list(accumulate((len(text) for _, text in old[:-1]), initial=0))
    before = 0
    for line, text in new if old else ():
        yield line, old[bisect_right(starts, before) - 1][0]
        before += len(text)


def _is_relaid(old: str, new: str) -> bool:
    return old.rstrip("\n") != new.rstrip("\n") and "".join(old.split()) == "".join(new.split())


@lru_cache(maxsize=512)
def align(old: str, new: str) -> LinePairing:
    a, b = _parts(old), _parts(new)
    was, now = statements(old), statements(new)
    source: dict[int, int] = {}
    changed: set[int] = set()
    relaid: set[int] = set()
    i = j = 0
    for hunk in (*linediff.hunks(keys(old), keys(new)), Hunk(len(a), len(a), len(b), len(b))):
        for x, y in zip(range(i, hunk.start), range(j, hunk.new_start), strict=True):
            source.update(_paired(a[x], b[y]))
            if _is_relaid(was[x].text, now[y].text):
                relaid.update(line for line, _ in b[y])
        # Statements that differ may still share lines, as a long condition does.
        before = [part for parts in a[hunk.start : hunk.end] for part in parts]
        after = [part for parts in b[hunk.new_start : hunk.new_end] for part in parts]
        same = linediff.matches([text for _, text in before], [text for _, text in after])
        source.update((after[y][0], before[x][0]) for y, x in same.items())
        changed.update(line for y, (line, _) in enumerate(after) if y not in same)
        i, j = hunk.end, hunk.new_end
    kept = {line: origin for line, origin in source.items() if line not in changed}
    return LinePairing(kept, frozenset(changed), frozenset(relaid - changed))


def identical_lines(old: str, new: str) -> dict[int, int]:
    """Map each line of `new` that `old` has too, byte for byte, to its line there."""
    same = linediff.matches(split_lines(old), split_lines(new))
    return {line + 1: source + 1 for line, source in same.items()}


def same_lines(path: str, old: str, new: str) -> dict[int, int]:
    """Map lines as `identical_lines` does, and in a C file also those in another layout."""
    found = identical_lines(old, new)
    if old != new and path.endswith((".c", ".h")):
        found |= align(old, new).source
    return found
