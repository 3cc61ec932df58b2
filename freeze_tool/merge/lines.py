"""Merge a file that is not C, such as Kconfig, a Makefile, a script or a grammar, by its lines.

    base      obj-y += a.o      obj-y += b.o      obj-y += c.o
    left      obj-m += a.o      obj-y += b.o      obj-y += c.o
    right     obj-y += a.o      obj-y += b.o      obj-y += d.o
    result    obj-m += a.o      obj-y += b.o      obj-y += d.o

Nothing is known of such a file's language. So every byte counts, no change is followed to another
place, and changes of the two sides that touch are a conflict.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from freeze_tool.merge.outline import Region, patched, regions
from freeze_tool.merge.verdicts import RIGHT, Cause, Problem, Why
from freeze_tool.support import linediff
from freeze_tool.support.linediff import Hunk
from freeze_tool.support.text import split_lines

Lines = Sequence[str]


class HunkGroup(NamedTuple):
    """Some of the left side's hunks that stand or fall together, and what becomes of them."""

    hunks: Sequence[Hunk]
    span: tuple[int, int]
    """The right side's lines that stand in the stretch's place."""
    sides: tuple[str, str, str]
    """The stretch as the base, the left and the right side have it."""
    why: Why
    ref: str = ""
    """What else has the change."""
    problem: Problem = Problem()


def _text(base: Lines, side: Lines, hunks: Sequence[Hunk], region: Region) -> str:
    return "".join(patched(base, side, hunks, region.start, region.end))


def _shared(base: Lines, left: Lines, other: Lines) -> set[Hunk]:
    """Find the left side's hunks that another version makes too, with nothing more beside them."""
    found = set()
    for region in regions(linediff.hunks(base, left), linediff.hunks(base, other)):
        if _text(base, left, region.ours, region) == _text(base, other, region.theirs, region):
            found.update(region.ours)
    return found


def _is_added_elsewhere(hunk: Hunk, base: Lines, left: Lines, right: Lines) -> bool:
    """Say whether the result would have some new lines twice, once from each side."""

    def solid(lines: Lines) -> str:
        return "\n" + "".join(line for line in lines if line.strip())

    added = solid(left[hunk.new_start : hunk.new_end])
    is_insertion = hunk.start == hunk.end and bool(added.strip())
    return is_insertion and solid(right).count(added) > solid(base).count(added)


def stretches(base: str, left: str, right: str, history: Mapping[str, str]) -> Iterator[HunkGroup]:
    """Judge the left side's changes. `history` holds versions on the way to the right side."""
    old, ours, theirs = map(split_lines, (base, left, right))
    versions = {RIGHT: right, **history}
    shared = {
        name: _shared(old, ours, split_lines(text)) for name, text in versions.items() if text
    }
    gained = 0
    for region in regions(linediff.hunks(old, ours), linediff.hunks(old, theirs)):
        start = region.start + gained
        gained += sum((h.new_end - h.new_start) - (h.end - h.start) for h in region.theirs)
        if not region.ours:
            continue
        sides = (
            _text(old, old, [], region),
            _text(old, ours, region.ours, region),
            _text(old, theirs, region.theirs, region),
        )
        place = region.ours, (start, region.end + gained), sides
        if ref := next((name for name in shared if shared[name].issuperset(region.ours)), ""):
            yield HunkGroup(*place, Why.SAME_EDIT, ref)
        elif region.theirs:
            yield HunkGroup(*place, Why.UNSETTLED)
        elif _is_added_elsewhere(region.ours[0], old, ours, theirs):
            yield HunkGroup(*place, Why.UNSETTLED, problem=Problem(Cause.ADDED_IN_FILE))
        else:
            yield HunkGroup(*place, Why.APPLIES)
