"""The patch's diff, with an origin on each changed line."""

from bisect import bisect_left
from dataclasses import replace
from itertools import groupby

from freeze_tool import linediff
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.passes.run import Transformed
from freeze_tool.patch import unified
from freeze_tool.patch.diff import make_diff
from freeze_tool.pipeline.update import Update
from freeze_tool.review.history import History
from freeze_tool.review.model import FileDiff, Kind, Origin, Row
from freeze_tool.review.origins.library import LibraryTracer
from freeze_tool.review.origins.owned import OwnedTracer
from freeze_tool.review.origins.steps import StepTracer
from freeze_tool.review.origins.tracer import FORMATTING, Tracer
from freeze_tool.text import Changes, split_lines, tidy

UNEXPLAINED = Origin(Kind.UNEXPLAINED, "unexplained", "Regenerating the import does not give this")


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
    """In one run of changed lines, give each line that has no origin that of the nearest."""
    known = [at for at, row in enumerate(run) if row.origin and row.origin != UNEXPLAINED]
    telling = [at for at in known if run[at].origin != FORMATTING] or known
    if not any(row.text.strip() for row in run):
        fallback = FORMATTING

    def nearest(at: int) -> Origin | None:
        place = bisect_left(telling, at)
        near = telling[max(0, place - 1) : place + 1]
        best = min(
            near, key=lambda other: (run[other].sign != run[at].sign, abs(other - at)), default=None
        )
        return fallback if best is None else run[best].origin

    return [row if row.origin else row._replace(origin=nearest(at)) for at, row in enumerate(run)]


def _traced(file: FileDiff, expected: str | None, tracer: Tracer) -> FileDiff:
    before, after, wanted = (split_lines(t or "") for t in (file.before, file.after, expected))
    generated = linediff.matches(wanted, after)
    lost = set(range(len(wanted))) - set(generated.values())
    # The lines that regeneration leaves in place and the patch does not.
    staying = (
        {at for new, at in linediff.matches(before, wanted).items() if new in lost} if lost else ()
    )

    def origin(row: Row) -> Origin | None:
        if row.sign == "+":
            return (
                tracer.added(generated[row.new - 1] + 1)
                if row.new - 1 in generated
                else UNEXPLAINED
            )
        return UNEXPLAINED if row.old - 1 in staying else tracer.removed(row.old)

    hunks = []
    for hunk in file.hunks:
        rows: list[Row] = []
        for changed, group in groupby(hunk, lambda row: row.sign != " "):
            run = [row._replace(origin=origin(row)) if changed else row for row in group]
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
