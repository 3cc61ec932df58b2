"""Resolutions whose key was made from a diff of the whole file.

The first release of freeze found its conflicts that way, so its keys may cover more or less than
a conflict does now, or stand in the file that the code has left. Patches record only the key, and
so the old conflict is worked out again, and its answer is put where it was put then.
"""

from collections.abc import Collection, Iterator, Sequence

from freeze_tool.csource.statements import join
from freeze_tool.merge.changes import Destination, Why
from freeze_tool.merge.evidence import Evidence
from freeze_tool.merge.inside import Outcome
from freeze_tool.merge.outline import Outline, outline
from freeze_tool.merge.regions import Region, patched, regions
from freeze_tool.support import linediff
from freeze_tool.support.linediff import Hunk


def _extent(region: Region, hunks: Sequence[Hunk]) -> tuple[int, int]:
    """Where a region lies in one side, given all of that side's hunks."""

    def growth(limit: int) -> int:
        return sum(h.new_end - h.new_start - (h.end - h.start) for h in hunks if h.start <= limit)

    return region.start + growth(region.start - 1), region.end + growth(region.end)


def _meets(start: int, end: int, span: tuple[int, int]) -> bool:
    return start < end and start < span[1] and span[0] < end


def _text(base: Outline, side: Outline, hunks: Sequence[Hunk], region: Region) -> str:
    some = patched(base.statements, side.statements, hunks, region.start, region.end)
    return join(statement.text for statement in some)


def whole_file_conflicts(
    evidence: Evidence, hunks: Sequence[Hunk], unsettled: Collection[Hunk]
) -> Iterator[Outcome]:
    """The conflicts of a whole-file diff that hold one of `unsettled`, each with all its hunks."""
    base, kernel = evidence.base, evidence.kernel
    target = outline(evidence.lineage.target.get(evidence.path, ""))
    ours, theirs = linediff.hunks(base.keys, kernel.keys), linediff.hunks(base.keys, target.keys)
    for region in regions(ours, theirs):
        if not region.ours:
            continue
        start, end = _extent(region, ours)
        inside = [
            hunk
            for hunk in hunks
            if _meets(*hunk[:2], (region.start, region.end)) or _meets(*hunk[2:], (start, end))
        ]
        # The answer does not speak for lines of the kernel's own that its conflict did not show.
        unseen = {
            kernel.keys[at]
            for hunk in inside
            for at in range(hunk.new_start, hunk.new_end)
            if not start <= at < end
        }
        if any(hunk in unsettled for hunk in inside) and unseen <= set(target.keys):
            sides = (
                base.text_of(region.start, region.end),
                _text(base, kernel, region.ours, region),
                _text(base, target, region.theirs, region),
            )
            to = Destination(evidence.path, "")
            yield Outcome(inside, Why.UNSETTLED, to, _extent(region, theirs), (), sides)
