"""The three-way merge of sets of C files, which needs to know nothing of releases or rules.

The result is the target's text with edits. Each kernel change is judged, sent to its sites and
merged there; conflicts are put to the user's answers; then the edits are made, file by file.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from freeze_tool.csource.statements import join, statements
from freeze_tool.merge.arbiter import Arbiter
from freeze_tool.merge.changes import TARGET, LocalChange, Why
from freeze_tool.merge.emit import Edit, emit, tree_pieces
from freeze_tool.merge.evidence import Evidence
from freeze_tool.merge.file import FileMerge
from freeze_tool.merge.inside import Outcome
from freeze_tool.merge.judge import differences
from freeze_tool.merge.origins import Piece
from freeze_tool.merge.outline import outline
from freeze_tool.merge.replay import whole_file_conflicts
from freeze_tool.merge.successors import Lineage
from freeze_tool.merge.verdicts import Reporter, Settled
from freeze_tool.merge.weave import Part
from freeze_tool.support.linediff import Hunk
from freeze_tool.support.text import Tree

_WRITES = (Why.APPLIES, Why.MERGED_BY_TOKENS, Why.UNSETTLED)


@dataclass(frozen=True)
class Sides:
    base: Tree
    kernel: Tree
    """A file that is missing here counts as unchanged."""
    target: Tree
    between: Callable[[str], Iterable[tuple[str, str]]] = lambda path: ()
    """The name of each ref on the way to the target, with its text of a file."""
    tree_line: Callable[[str, int], int] = lambda path, line: line
    """Turns a line of one of `kernel` into the line of the tree's own file."""
    seeks_moves: bool = True
    """Code that moved keeps a change from being superseded. Searching for it is slow, and of no
    use to a caller that accepts no such verdict."""


@dataclass
class Result:
    pieces: dict[str, list[Piece]] = field(default_factory=dict)
    """The merged files. One that is missing is the target's as it stands."""
    tree_pieces: dict[str, list[Piece]] = field(default_factory=dict)
    """The kernel's files that differ from the base's."""


@dataclass(eq=False)
class _Entry:
    """One outcome on its way into the result."""

    reporter: Reporter
    settled: Settled
    parts: Sequence[Part] | None = None
    """None if the target's text stays."""


def _versions(sides: Sides, path: str) -> Iterator[tuple[str, str]]:
    yield TARGET, sides.target.get(path, "")
    yield from sides.between(path)


def _outcomes(reporter: Reporter, hunks: Sequence[Hunk], arbiter: Arbiter) -> list[Outcome]:
    merge = FileMerge(reporter.evidence)
    found = list(merge.outcomes(hunks))
    conflicts = [(each, reporter.conflict(each)) for each in found if each.why == Why.UNSETTLED]
    unsettled = {
        hunk for each, it in conflicts if not arbiter.has_answer(it) for hunk in each.hunks
    }
    if not unsettled or not arbiter.resolutions:
        return found
    current = {conflict.key for _, conflict in conflicts}
    upstreams = {hunk for each in found if each.ref for hunk in each.hunks}
    replayed = [
        replace(old, hunks=[hunk for hunk in old.hunks if hunk not in upstreams])
        for old in whole_file_conflicts(reporter.evidence, hunks, unsettled)
        if arbiter.has_answer(reporter.conflict(old)) and reporter.conflict(old).key not in current
    ]
    answered = {hunk for old in replayed for hunk in old.hunks}
    return [*replayed, *merge.outcomes([hunk for hunk in hunks if hunk not in answered])]


def _settle(reporter: Reporter, outcome: Outcome, arbiter: Arbiter) -> _Entry:
    if arbiter.discard and outcome.why in _WRITES:
        return _Entry(reporter, Settled(outcome, Why.DISCARD_LOCAL))
    if outcome.why != Why.UNSETTLED:
        parts = outcome.parts if outcome.why in _WRITES else None
        return _Entry(reporter, Settled(outcome, outcome.why), parts)
    conflict = reporter.conflict(outcome)
    text, why, reason = arbiter.settle(conflict)
    parts = None if text == conflict.upstream else [Part(s.text) for s in statements(text)]
    return _Entry(reporter, Settled(outcome, why, reason, conflict.key), parts)


def _collide(one: tuple[int, int], other: tuple[int, int]) -> bool:
    return one == other or (one[0] < other[1] and other[0] < one[1])


def _settle_collisions(entries: Sequence[_Entry], text: str, arbiter: Arbiter) -> None:
    """Where upstream made one function of two, changes to both may want the same statements."""
    target = outline(text)
    writing = [entry for entry in entries if entry.parts is not None]
    writing.sort(key=lambda entry: entry.settled.outcome.span)
    group: list[_Entry] = []
    for entry in writing:
        first = group[0] if group else None
        if first is None or not _collide(first.settled.outcome.span, entry.settled.outcome.span):
            group = [entry]
            continue
        spans = first.settled.outcome.span, entry.settled.outcome.span
        start, end = spans[0][0], max(spans[0][1], spans[1][1])
        one, other = (
            join(
                [
                    target.text_of(start, a),
                    *(p.text for p in each.parts or ()),
                    target.text_of(z, end),
                ]
            )
            for each, (a, z) in zip((first, entry), spans, strict=True)
        )
        group.append(entry)
        entry.parts = None
        if one.split() == other.split() and spans[0] == spans[1]:
            continue
        problem = "two of the kernel's changes now meet here, and the second stands as upstream's"
        sides = target.text_of(start, end), one, other
        outcome = replace(first.settled.outcome, span=(start, end), sides=sides, problem=problem)
        conflict = first.reporter.conflict(outcome)
        chosen, why, reason = arbiter.settle(conflict)
        first.parts = [Part(statement.text) for statement in statements(chosen)]
        first.settled = Settled(outcome, why, reason, conflict.key)
        for each in group[1:]:
            each.settled = Settled(each.settled.outcome, why, reason, conflict.key)


def _edit(entry: _Entry, verdicts: Mapping[Hunk, LocalChange]) -> Edit:
    outcome = entry.settled.outcome
    return Edit(*outcome.span, entry.parts, {hunk: verdicts[hunk] for hunk in outcome.hunks})


def merge_trees(sides: Sides, arbiter: Arbiter) -> Result:
    """What became of each change is recorded in `arbiter`."""
    lineage = Lineage(sides.base, sides.target)
    entries: list[_Entry] = []
    differing = [path for path, text in sides.kernel.items() if text != sides.base.get(path, "")]
    for path in sorted(differing):
        base, kernel = sides.base.get(path, ""), sides.kernel[path]
        if hunks := differences(base, kernel):
            versions = partial(_versions, sides, path)
            outlines = outline(base), outline(kernel)
            evidence = Evidence(path, *outlines, lineage, versions, sides.seeks_moves)
            reporter = Reporter(evidence, partial(sides.tree_line, path))
            outcomes = sorted(_outcomes(reporter, hunks, arbiter), key=lambda each: each.hunks[0])
            entries += [_settle(reporter, outcome, arbiter) for outcome in outcomes]

    arriving: dict[str, list[_Entry]] = defaultdict(list)
    for entry in entries:
        if destination := entry.settled.outcome.destination:
            arriving[destination.path].append(entry)
    for path, some in arriving.items():
        _settle_collisions(some, sides.target.get(path, ""), arbiter)

    verdicts: dict[str, dict[Hunk, LocalChange]] = defaultdict(dict)
    for entry in entries:
        reporter = entry.reporter
        for hunk in entry.settled.outcome.hunks:
            results = [
                e.settled
                for e in entries
                if e.reporter is reporter and hunk in e.settled.outcome.hunks
            ]
            verdicts[reporter.evidence.path][hunk] = reporter.verdict(hunk, results)
    arbiter.changes += [each[hunk] for each in verdicts.values() for hunk in sorted(each)]

    result = Result()
    for path in sorted({*differing, *arriving}):
        base = sides.base.get(path, "")
        kernel = sides.kernel.get(path, base)
        edits = [_edit(entry, verdicts[entry.reporter.evidence.path]) for entry in arriving[path]]
        result.pieces[path] = emit(base, kernel, sides.target.get(path, ""), edits)
        result.tree_pieces[path] = tree_pieces(base, kernel, verdicts[path])
    return result
