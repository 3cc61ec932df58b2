"""The stretches of a base in which two sides' changes meet."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from freeze_tool.support.linediff import Hunk

T = TypeVar("T")


@dataclass
class Region:
    start: int
    end: int
    ours: list[Hunk] = field(default_factory=list)
    theirs: list[Hunk] = field(default_factory=list)


def regions(ours: Sequence[Hunk], theirs: Sequence[Hunk]) -> list[Region]:
    """Hunks that overlap or touch, gathered."""
    found: list[Region] = []
    for hunk, is_ours in sorted([*((h, True) for h in ours), *((h, False) for h in theirs)]):
        if not found or hunk.start > found[-1].end:
            found.append(Region(hunk.start, hunk.end))
        found[-1].end = max(found[-1].end, hunk.end)
        (found[-1].ours if is_ours else found[-1].theirs).append(hunk)
    return found


def patched(
    base: Sequence[T], side: Sequence[T], hunks: Sequence[Hunk], start: int, end: int
) -> list[T]:
    """`base[start:end]` with these hunks of `side` made in it."""
    result: list[T] = []
    for hunk in hunks:
        result += [*base[start : hunk.start], *side[hunk.new_start : hunk.new_end]]
        start = hunk.end
    return [*result, *base[start:end]]
