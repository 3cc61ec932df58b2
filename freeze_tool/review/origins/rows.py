"""The patch's diff, with an origin on each changed line."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from freeze_tool.kernel.tree import KernelTree
from freeze_tool.passes.run import Transformed
from freeze_tool.patch import unified
from freeze_tool.patch.diff import make_diff
from freeze_tool.pipeline.update import Update
from freeze_tool.review.align import align
from freeze_tool.review.history import History
from freeze_tool.review.model import FileDiff, Kind, Origin, Row
from freeze_tool.review.origins.library import LibraryTracer
from freeze_tool.review.origins.owned import OwnedTracer
from freeze_tool.review.origins.steps import StepTracer
from freeze_tool.review.origins.tracer import UNEXPLAINED, Tracer
from freeze_tool.support import linediff
from freeze_tool.support.text import Changes, split_lines, tidy

FORMATTING = Origin(Kind.FORMATTING, "layout")


def _tracer(
    path: str, tree: KernelTree, update: Update, base: Transformed | None, history: History
) -> Tracer:
    old, new = (tidy(side.read(path) or "") for side in (tree, tree.overlaid(update.changes)))
    if rule := next((rule for rule in update.rules.owned if rule.path == path), None):
        return OwnedTracer(rule, old, new, update, history)
    if path in update.transformed.documents or (base and path in base.documents):
        return LibraryTracer(path, old, new, update, base, history)
    return StepTracer(path, old, update)


def _rows(hunk: unified.PatchHunk) -> list[Row]:
    old, new = hunk.old_start, hunk.new_start
    rows = []
    for line in hunk.lines:
        sign = line[0]
        rows.append(
            Row(sign, old * (sign != "+"), new * (sign != "-"), line[1:].removesuffix("\n"))
        )
        old, new = old + (sign != "+"), new + (sign != "-")
    return rows


def _with_neighbours(run: list[Row], fallback: Origin) -> list[Row]:
    """In one run of changed lines, give each line that has no origin that of the nearest.

    A blank line goes with any neighbour. Code takes only a closer name for the file's `fallback`,
    or one line that a rule touched would claim all of upstream's around it.
    """
    named = [at for at, row in enumerate(run) if row.origin not in (None, UNEXPLAINED, FORMATTING)]
    alike = [at for at, row in enumerate(run) if row.origin and row.origin.kind == fallback.kind]

    def nearest(at: int) -> Origin | None:
        known = alike if run[at].text.strip() else named
        place = bisect_left(known, at)
        if not (near := known[max(0, place - 1) : place + 1]):
            return fallback if run[at].text.strip() else FORMATTING
        best = min(near, key=lambda other: (run[other].sign != run[at].sign, abs(other - at)))
        return run[best].origin

    return [row if row.origin else row._replace(origin=nearest(at)) for at, row in enumerate(run)]


def _relaid(file: FileDiff, hunk: Sequence[Row]) -> set[Row]:
    """The lines whose statement this hunk both removes and adds, in another layout."""
    if not file.path.endswith((".c", ".h")):
        return set()
    old, new = tidy(file.before or ""), tidy(file.after or "")
    minus = {row.old: row for row in hunk if row.sign == "-"}
    plus = {row.new: row for row in hunk if row.sign == "+"}
    sides = (plus, align(old, new), minus), (minus, align(new, old), plus)
    return {
        row
        for rows, aligned, others in sides
        for line, row in rows.items()
        if line in aligned.relaid and aligned.source[line] in others
    }


def _traced(file: FileDiff, expected: str | None, tracer: Tracer) -> FileDiff:
    before, after, wanted = (split_lines(t or "") for t in (file.before, file.after, expected))
    generated = linediff.matches(wanted, after)
    lost = set(range(len(wanted))) - set(generated.values())
    # The lines that regeneration leaves in place and the patch does not.
    staying = (
        {at for new, at in linediff.matches(before, wanted).items() if new in lost} if lost else ()
    )

    def origin(row: Row, relaid: set[Row]) -> Origin | None:
        if row.new - 1 not in generated if row.sign == "+" else row.old - 1 in staying:
            return UNEXPLAINED
        if row in relaid:
            return FORMATTING
        return tracer.added(generated[row.new - 1] + 1) if row.new else tracer.removed(row.old)

    hunks = []
    for hunk in file.hunks:
        rows: list[Row] = []
        relaid = _relaid(file, hunk)
        for changed, group in groupby(hunk, lambda row: row.sign != " "):
            run = [row._replace(origin=origin(row, relaid)) if changed else row for row in group]
            rows += _with_neighbours(run, tracer.fallback) if changed else run
        hunks.append(rows)
    return replace(file, hunks=hunks)


def trace(
    tree: KernelTree, changes: Changes, update: Update, base: Transformed | None, history: History
) -> list[FileDiff]:
    """`changes` are the patch's, and `base` is the base release after the passes."""
    documents = update.transformed.documents
    history.load(documents[path].source for path in changes if path in documents)
    hunks = {file.path: file.hunks for file in unified.parse(make_diff(tree.read, changes).text)}
    expected = tree.overlaid(update.changes)
    return [
        _traced(
            FileDiff(path, tree.read(path), text, [_rows(hunk) for hunk in hunks.get(path, ())]),
            expected.read(path),
            _tracer(path, tree, update, base, history),
        )
        for path, text in sorted(changes.items())
    ]
