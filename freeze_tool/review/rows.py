"""The patch's diff, with an origin on each changed line.

The update knows the origins of the regenerated files. The patch may differ from those, so each of
its lines is first found in them. One that is not there is unexplained.
"""

from bisect import bisect_left
from collections.abc import Collection, Sequence
from itertools import groupby

from freeze_tool.patch import unified
from freeze_tool.patch.diff import make_diff
from freeze_tool.pipeline.origins.align import align
from freeze_tool.pipeline.update import Update
from freeze_tool.review.history import History
from freeze_tool.review.labels import FORMATTING, UNEXPLAINED, Labels
from freeze_tool.review.model import FileDiff, Origin, Row
from freeze_tool.support import linediff
from freeze_tool.support.text import Changes, split_lines, tidy


def rows_of(hunk: unified.PatchHunk) -> list[Row]:
    old, new = hunk.old_start, hunk.new_start
    rows = []
    for line in hunk.lines:
        sign, text = line[0], line[1:].removesuffix("\n")
        rows.append(Row(sign, 0 if sign == "+" else old, 0 if sign == "-" else new, text))
        if sign != "+":
            old += 1
        if sign != "-":
            new += 1
    return rows


def _with_neighbours(run: list[Row], fallback: Origin) -> list[Row]:
    """In one run of changed lines, give each line that has no origin that of the nearest.

    A blank line goes with any neighbour. Code takes only a closer name for the file's `fallback`,
    or one line that a rule touched would take all of upstream's around it.
    """
    named = [at for at, row in enumerate(run) if row.origin not in (None, UNEXPLAINED, FORMATTING)]
    alike = [at for at, row in enumerate(run) if row.origin and row.origin.kind == fallback.kind]

    def nearest(at: int) -> Origin | None:
        is_blank = not run[at].text.strip()
        known = named if is_blank else alike
        place = bisect_left(known, at)
        near = known[max(0, place - 1) : place + 1]
        if not near:
            return FORMATTING if is_blank else fallback
        best = min(near, key=lambda other: (run[other].sign != run[at].sign, abs(other - at)))
        return run[best].origin

    return [row if row.origin else row._replace(origin=nearest(at)) for at, row in enumerate(run)]


def _relaid(before: str, after: str, hunk: Sequence[Row]) -> set[Row]:
    """The lines whose statement this hunk both removes and adds, in another layout."""
    minus = {row.old: row for row in hunk if row.sign == "-"}
    plus = {row.new: row for row in hunk if row.sign == "+"}
    sides = (plus, align(before, after), minus), (minus, align(after, before), plus)
    found = set()
    for rows, aligned, others in sides:
        for line, row in rows.items():
            if line in aligned.relaid and aligned.source[line] in others:
                found.add(row)
    return found


def _file(
    path: str, text: str | None, hunks: Sequence[unified.PatchHunk], update: Update, labels: Labels
) -> FileDiff:
    old, expected = update.tree.read(path), update.tree.overlaid(update.changes).read(path)
    before, after, wanted = (split_lines(each or "") for each in (old, text, expected))
    regenerated = {line + 1: at + 1 for line, at in linediff.matches(wanted, after).items()}
    lost = set(range(1, len(wanted) + 1)) - set(regenerated.values())
    # The tree's lines that regeneration leaves in place, and the patch does not.
    kept = linediff.matches(before, wanted) if lost else {}
    wrongly_removed = {at + 1 for line, at in kept.items() if line + 1 in lost}

    def origin(row: Row, relaid: Collection[Row]) -> Origin | None:
        if row.old in wrongly_removed or (row.new and row.new not in regenerated):
            return UNEXPLAINED
        if row in relaid:
            return FORMATTING
        if not row.text.strip():
            return None
        return labels.added(regenerated[row.new]) if row.new else labels.removed(row.old)

    texts = tidy(old or ""), tidy(text or "")
    traced = []
    for hunk in map(rows_of, hunks):
        rows: list[Row] = []
        relaid = _relaid(*texts, hunk) if path.endswith((".c", ".h")) else set()
        for changed, run in groupby(hunk, lambda row: row.sign != " "):
            if changed:
                labelled = [row._replace(origin=origin(row, relaid)) for row in run]
                rows += _with_neighbours(labelled, labels.fallback)
            else:
                rows += run
        traced.append(rows)
    own = labels.kernels_own
    kernels_own = {line: own[at] for line, at in regenerated.items() if at in own}
    return FileDiff(path, old, text, traced, kernels_own)


def trace(changes: Changes, update: Update, history: History) -> list[FileDiff]:
    """`changes` are the patch's. A file that they leave as it is has no hunk."""
    documents = update.transformed.documents
    diff = make_diff(update.tree.read, changes).text
    hunks = {file.path: file.hunks for file in unified.parse(diff)}
    history.load(documents[path].source for path in hunks if path in documents)
    return [
        _file(path, text, hunks.get(path, ()), update, Labels(path, update, history))
        for path, text in sorted(changes.items())
    ]
