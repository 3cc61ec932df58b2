"""The three-way merge of sets of files. This is for C, and lines.py judges any other file.

    base     copy(dst, src, n);
    left     copy(dst, src, min(n, cap));
    right    copy(out, src, n);
    result   copy(out, src, min(n, cap));

The merge lists what the left side changed, and carries each change into the right side's text. It
does not know who the sides are: an import has the kernel on the left and the new release on the
right, and a pick has the commit on the left and the kernel on the right. It runs no git, reads and
writes no file, and changes none of its arguments.

It takes four steps. It finds where each change goes and merges it there, asks the caller about
each clash, gives each change one verdict, and writes the files.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Generic, NamedTuple, TypeVar

from freeze_tool.csource import items
from freeze_tool.csource.statements import Statement, cut, join, statements
from freeze_tool.merge import lines
from freeze_tool.merge.evidence import Evidence
from freeze_tool.merge.outline import Outline, differences, outline
from freeze_tool.merge.placement import FileMerge, SiteOutcome, at_new_uses
from freeze_tool.merge.statements import MergedStatement
from freeze_tool.merge.successors import Lineage
from freeze_tool.merge.verdicts import (
    RIGHT,
    VERDICT_OF,
    Answer,
    Cause,
    Change,
    Clash,
    Destination,
    Problem,
    Took,
    Verdict,
    Why,
)
from freeze_tool.support import linediff
from freeze_tool.support.linediff import Hunk
from freeze_tool.support.text import Tree, is_c, line_at, only_c

C = TypeVar("C", bound=Change)
Answers = Callable[[Clash], Answer]
"""Gives the caller's answer to a clash. It must only look the answer up, and record nothing."""

_WRITES = (Why.APPLIES, Why.MERGED_BY_TOKENS, Why.UNSETTLED)
# What most needs a person's attention speaks for a change that went to several places.
_URGENCY = (
    Why.UNSETTLED,
    Why.RESOLUTION,
    Why.PREFERRED,
    Why.DISCARDED,
    Why.MERGED_BY_TOKENS,
    Why.APPLIES,
    Why.SAME_TEST,
    Why.SAME_EDIT,
    Why.STATEMENT_GONE,
    Why.DEFINITION_GONE,
    Why.COMMENT_REWRITTEN,
)


class Piece(NamedTuple, Generic[C]):
    """One statement of a file, and where it came from."""

    text: str
    source: Statement | None = None
    """The statement that it is, or that it was made from."""
    change: C | None = None


class _Edit(NamedTuple):
    """What some changes make of a run of the right side's statements."""

    start: int
    end: int
    parts: Sequence[MergedStatement] | None
    """What replaces those statements. It is None if they stay, in place of the changes."""
    changes: Mapping[Hunk, Change]

    def change_of(self, part: MergedStatement) -> Change | None:
        if part.left is None and part.right is not None:
            return None
        at = -1 if part.left is None else part.left
        own = (c for hunk, c in self.changes.items() if hunk.new_start <= at < hunk.new_end)
        return next(own, next(iter(self.changes.values())))


def _laid_out(base: Outline, left: Outline, right: Outline) -> list[Piece[Change]]:
    """List the right side's statements, in the left side's layout where only that changed it."""
    pieces: list[Piece[Change]] = [
        Piece(statement.text, statement) for statement in right.statements
    ]
    same = linediff.matches(base.keys, left.keys) if left.text != base.text else {}
    relaid = {
        old: left.statements[new].text
        for new, old in same.items()
        if left.statements[new].text != base.statements[old].text
    }
    for new, old in linediff.matches(base.keys, right.keys).items() if relaid else ():
        if old in relaid and base.statements[old].text == pieces[new].text:
            pieces[new] = pieces[new]._replace(text=relaid[old])
    return pieces


def emit(base: str, left: str, right: str, edits: Sequence[_Edit]) -> list[Piece[Change]]:
    """Write one file: the right side's statements, with edits that must not overlap."""
    theirs = outline(right).statements
    pieces = _laid_out(outline(base), outline(left), outline(right))
    for edit in edits:
        change = next(iter(edit.changes.values()))
        if edit.parts is None and change.verdict != Verdict.MERGES:
            for at in range(edit.start, edit.end):
                pieces[at] = Piece(theirs[at].text, theirs[at], change)
    for edit in sorted(edits, key=lambda edit: edit[:2], reverse=True):
        if edit.parts is not None:
            pieces[edit.start : edit.end] = [
                Piece(
                    part.text,
                    None if part.right is None else theirs[part.right],
                    edit.change_of(part),
                )
                for part in edit.parts
            ]
    return pieces


def left_pieces(
    old: Sequence[Statement], ours: Sequence[Statement], verdicts: Mapping[Hunk, Change]
) -> list[Piece[Change]]:
    """Cut the left side's file into the base's statements and its own changes."""
    pieces: list[Piece[Change]] = []
    done = 0
    for hunk in [*sorted(verdicts), Hunk(len(old), len(old), len(ours), len(ours))]:
        same = zip(ours[len(pieces) : hunk.new_start], old[done : hunk.start], strict=True)
        pieces += [Piece(mine.text, source) for mine, source in same]
        pieces += [Piece(s.text, None, verdicts[hunk]) for s in ours[hunk.new_start : hunk.new_end]]
        done = hunk.end
    return pieces


@dataclass(frozen=True)
class Merge:
    changes: Sequence[Change]
    clashes: Sequence[Clash]
    """All that were put to the caller, whether it had an answer or not."""
    pieces: Mapping[str, Sequence[Piece[Change]]] = field(default_factory=dict)
    """The merged files. One that is missing here is the right side's as it stands."""
    left_pieces: Mapping[str, Sequence[Piece[Change]]] = field(default_factory=dict)
    """The left side's files, cut into the base's statements and the changes."""

    @property
    def files(self) -> Tree:
        return {path: join(piece.text for piece in some) for path, some in self.pieces.items()}


def unanswered(clash: Clash) -> Answer:
    """Leave a clash open, with the right side's text in the result."""
    return Answer(clash.right)


def _took(clash: Clash, answer: Answer) -> Took:
    if answer.text == clash.right:
        return Took.RIGHT
    return Took.LEFT if answer.text == clash.left else Took.OTHER


def answered(change: Change, clash: Clash, answer: Answer) -> Change:
    """Record in a change how its clash was answered."""
    took = _took(clash, answer)
    return replace(change, why=answer.why, conflict=answer.key, choice=answer.choice, took=took)


@dataclass(eq=False)
class _Entry:
    """One outcome on its way into the result."""

    evidence: Evidence
    outcome: SiteOutcome
    why: Why
    parts: Sequence[MergedStatement] | None = None
    """What it writes, or None if the right side's text stays."""
    asked: tuple[Clash, Answer] | None = None


def _parts(text: str) -> list[MergedStatement]:
    return [MergedStatement(statement.text) for statement in statements(text)]


def _locate(evidence: Evidence, hunk: Hunk) -> tuple[int, str]:
    """Find a change's line on the left, and the name of its definition."""
    line = evidence.left.line(hunk.new_start)
    if home := evidence.home(hunk):
        return line, home.name
    side, some = evidence.left, evidence.new(hunk)
    if not some:
        side, some = evidence.base, evidence.old(hunk)
    first = next((statement for statement in some if statement.kind != "comment"), some[0])
    return line, items.name_at(side.text, first.start)


def _clash(evidence: Evidence, outcome: SiteOutcome) -> Clash:
    of_code = (hunk for hunk in outcome.hunks if not evidence.is_comment_only(hunk))
    line, where = _locate(evidence, next(of_code, outcome.hunks[0]))
    clash = Clash(evidence.path, line, where, *outcome.sides, outcome.problem or Problem())
    to, right = outcome.destination, evidence.lineage.right
    if to is None or to.path not in right:
        return clash
    return replace(clash, on_the_right=(to.path, outline(right[to.path]).line(outcome.span[0])))


def _entry(evidence: Evidence, outcome: SiteOutcome, answers: Answers, discard: bool) -> _Entry:
    if outcome.why not in _WRITES:
        return _Entry(evidence, outcome, outcome.why)
    if discard:
        return _Entry(evidence, outcome, Why.DISCARDED)
    if outcome.why != Why.UNSETTLED:
        return _Entry(evidence, outcome, outcome.why, outcome.parts)
    clash = _clash(evidence, outcome)
    answer = answers(clash)
    parts = None if answer.text == clash.right else _parts(answer.text)
    return _Entry(evidence, outcome, answer.why, parts, (clash, answer))


def _collide(one: tuple[int, int], other: tuple[int, int]) -> bool:
    return one == other or (one[0] < other[1] and other[0] < one[1])


def _at_new_uses(entries: Sequence[_Entry], answers: Answers) -> list[_Entry]:
    """Ask about each use that a changed signature leaves behind, unless a change is there too."""
    places = [(entry.outcome.destination, entry.outcome.span) for entry in entries]
    taken = [(to.path, span) for to, span in places if to]
    found = []
    for entry in (entry for entry in entries if entry.asked):
        for outcome in at_new_uses(entry.outcome, entry.evidence.lineage):
            path = outcome.destination.path if outcome.destination else ""
            if not any(where == path and _collide(span, outcome.span) for where, span in taken):
                taken.append((path, outcome.span))
                found.append(_entry(entry.evidence, outcome, answers, discard=False))
    return found


def _settle_collisions(entries: Sequence[_Entry], text: str, answers: Answers) -> list[Clash]:
    """Make a clash of two entries that write the same statements of one file.

    That happens where the right side made one function of two, and the left side changed both.
    """
    right = outline(text)

    def written(entry: _Entry, start: int, end: int) -> str:
        above, below = entry.outcome.span
        own = (part.text for part in entry.parts or ())
        return join([right.text_of(start, above), *own, right.text_of(below, end)])

    writing = [entry for entry in entries if entry.parts is not None]
    clashes = []
    group: list[_Entry] = []
    for entry in sorted(writing, key=lambda entry: entry.outcome.span):
        if not group or not _collide(group[0].outcome.span, entry.outcome.span):
            group = [entry]
            continue
        first = group[0]
        start, end = first.outcome.span[0], max(first.outcome.span[1], entry.outcome.span[1])
        one, other = written(first, start, end), written(entry, start, end)
        group.append(entry)
        entry.parts = None
        if one.split() == other.split() and first.outcome.span == entry.outcome.span:
            continue
        sides = right.text_of(start, end), one, other
        problem = Problem(Cause.COLLISION)
        first.outcome = replace(first.outcome, span=(start, end), sides=sides, problem=problem)
        clash = _clash(first.evidence, first.outcome)
        clashes.append(clash)
        answer = answers(clash)
        first.parts = _parts(answer.text)
        for each in group:
            each.why, each.asked = answer.why, (clash, answer)
    return clashes


def _change(hunk: Hunk, entries: Sequence[_Entry]) -> Change:
    """Give one verdict on a change, from what became of it in each place that it went to."""
    chief = min(entries, key=lambda entry: _URGENCY.index(entry.why))
    evidence = chief.evidence
    base, left = evidence.base, evidence.left
    line, where = _locate(evidence, hunk)
    new = left.text_of(hunk.new_start, hunk.new_end)
    last_line = line - 1
    if new:
        last_line = line_at(left.text, left.statements[hunk.new_start].start + len(new.rstrip()))
    landed = (e for e in entries if VERDICT_OF[e.why] in (Verdict.MERGES, Verdict.RESOLVED))
    places = filter(None, (entry.outcome.destination for entry in landed))
    change = Change(
        evidence.path,
        line,
        where,
        base.text_of(hunk.start, hunk.end),
        new,
        chief.why,
        comment_only=evidence.is_comment_only(hunk),
        last_line=last_line,
        base_line=base.line(hunk.start),
        hunk=hunk,
        went_to=tuple(dict.fromkeys(replace(to, name=to.name or where) for to in places)),
        ref=(chief.outcome.ref or RIGHT) if VERDICT_OF[chief.why] == Verdict.SAME else "",
        vanished=chief.outcome.vanished,
        alongside=tuple(edit for entry in entries for edit in entry.outcome.alongside),
    )
    return answered(change, *chief.asked) if chief.asked else change


def _changes(entries: Sequence[_Entry]) -> dict[str, dict[Hunk, Change]]:
    """Gather the changes of each file, in the order in which they stand."""
    by_hunk: dict[tuple[str, Hunk], list[_Entry]] = defaultdict(list)
    for entry in entries:
        for hunk in entry.outcome.hunks:
            by_hunk[entry.evidence.path, hunk].append(entry)
    found: dict[str, dict[Hunk, Change]] = defaultdict(dict)
    for path, hunk in sorted(by_hunk):
        found[path][hunk] = _change(hunk, by_hunk[path, hunk])
    return found


def _edit(entry: _Entry, changes: Mapping[Hunk, Change]) -> _Edit:
    outcome = entry.outcome
    return _Edit(*outcome.span, entry.parts, {hunk: changes[hunk] for hunk in outcome.hunks})


def _change_of_lines(
    path: str, old: Sequence[Statement], new: Sequence[Statement], hunk: Hunk, why: Why
) -> Change:
    lands = VERDICT_OF[why] in (Verdict.MERGES, Verdict.RESOLVED)
    return Change(
        path,
        hunk.new_start + 1,
        "",
        join(line.text for line in old[hunk.start : hunk.end]),
        join(line.text for line in new[hunk.new_start : hunk.new_end]),
        why,
        last_line=hunk.new_end,
        base_line=hunk.start + 1,
        hunk=hunk,
        went_to=(Destination(path, ""),) if lands else (),
    )


def _merge_lines(
    path: str, texts: tuple[str, str, str], history: Mapping[str, str], ask: Answers, discard: bool
) -> Merge:
    """Merge a file that is not C, given as the base, the left and the right side have it."""
    old, ours, theirs = (cut(path, text) for text in texts)
    changes: dict[Hunk, Change] = {}
    clashes: list[Clash] = []
    pieces: list[Piece[Change]] = []
    done = 0
    for stretch in lines.stretches(*texts, history):
        (start, end), (_, left, right) = stretch.span, stretch.sides
        clash = None
        if stretch.why == Why.SAME_EDIT:
            answer = Answer(right, stretch.why)
        elif discard:
            answer = Answer(right, Why.DISCARDED)
        elif stretch.why == Why.APPLIES:
            answer = Answer(left, stretch.why)
        else:
            line = stretch.hunks[0].new_start + 1
            there = (path, start + 1) if theirs else ("", 0)
            clash = Clash(path, line, "", *stretch.sides, stretch.problem, there)
            clashes.append(clash)
            answer = ask(clash)
        for hunk in stretch.hunks:
            change = replace(_change_of_lines(path, old, ours, hunk, answer.why), ref=stretch.ref)
            changes[hunk] = answered(change, clash, answer) if clash else change
        first = changes[stretch.hunks[0]]
        pieces += [Piece(line.text, line) for line in theirs[done:start]]
        if answer.text == right:
            pieces += [Piece(line.text, line, first) for line in theirs[start:end]]
        else:
            pieces += [Piece(line.text, None, first) for line in cut(path, answer.text)]
        done = end
    pieces += [Piece(line.text, line) for line in theirs[done:]]
    on_the_left = left_pieces(old, ours, changes)
    return Merge(list(changes.values()), clashes, {path: pieces}, {path: on_the_left})


def merge(
    base: Tree,
    left: Tree,
    right: Tree,
    answers: Answers = unanswered,
    *,
    history: Mapping[str, Tree] | None = None,
    discard: bool = False,
    seeks_moves: bool = True,
    tests_dependence: bool = True,
) -> Merge:
    """Carry the left side's changes into the right side. A file that `left` lacks is unchanged.

    `history` holds versions on the way from the base to the right side, by name. A change that one
    of them has is the same on both sides, even if the right side has since reworked it.

    With `discard`, each change is judged and none is made. Without `seeks_moves`, a change has no
    place even if its code turns up elsewhere. That saves a slow search for a caller which takes
    "no place" for a conflict anyway. Without `tests_dependence`, edits that merge as text are made
    even if they depend on each other.
    """
    edited = sorted(path for path, text in left.items() if text != base.get(path, ""))
    differing = list(filter(is_c, edited))
    lineage = Lineage(only_c(base), {path: left[path] for path in differing}, only_c(right))
    entries: list[_Entry] = []
    for path in differing:
        old, new = base.get(path, ""), left[path]
        if hunks := differences(old, new):
            sides = outline(old), outline(new)
            evidence = Evidence(path, *sides, lineage, history or {}, seeks_moves, tests_dependence)
            outcomes = sorted(FileMerge(evidence).outcomes(hunks), key=lambda each: each.hunks[0])
            entries += [_entry(evidence, outcome, answers, discard) for outcome in outcomes]
    entries += _at_new_uses(entries, answers)
    clashes = [entry.asked[0] for entry in entries if entry.asked]

    arriving: dict[str, list[_Entry]] = defaultdict(list)
    for entry in entries:
        if entry.outcome.destination:
            arriving[entry.outcome.destination.path].append(entry)
    for path, some in arriving.items():
        clashes += _settle_collisions(some, right.get(path, ""), answers)

    changes = _changes(entries)
    listed = [change for some in changes.values() for change in some.values()]
    merged, cut_up = {}, {}
    for path in sorted({*differing, *arriving}):
        old = base.get(path, "")
        new = left.get(path, old)
        edits = [_edit(entry, changes[entry.evidence.path]) for entry in arriving[path]]
        merged[path] = emit(old, new, right.get(path, ""), edits)
        cut_up[path] = left_pieces(statements(old), statements(new), changes[path])

    for path in (path for path in edited if not is_c(path)):
        texts = base.get(path, ""), left[path], right.get(path, "")
        versions = {name: files.get(path, "") for name, files in (history or {}).items()}
        one = _merge_lines(path, texts, versions, answers, discard)
        listed += one.changes
        clashes += one.clashes
        merged[path], cut_up[path] = list(one.pieces[path]), list(one.left_pieces[path])
    return Merge(listed, clashes, merged, cut_up)


def merge_whole_file(
    path: str, base: str, left: str, right: str, answers: Answers, *, discard: bool = False
) -> tuple[str, Merge]:
    """Merge a file that the left side adds or removes, and give its text. No text is no file."""

    def keys(text: str) -> list[str]:
        return [statement.key for statement in cut(path, text)]

    change = Change(path, 0, "", base, left, Why.APPLIES if left else Why.FILE_REMOVED)
    if keys(right) == keys(left):
        why = Why.SAME_EDIT if left else Why.FILE_REMOVED_BY_BOTH
        return right, Merge([replace(change, why=why)], [])
    if discard:
        return right, Merge([replace(change, why=Why.DISCARDED)], [])
    if keys(right) == keys(base):
        return left, Merge([change], [])
    clash = Clash(path, 0, "", base, left, right, Problem(Cause.WHOLE_FILE))
    answer = answers(clash)
    return answer.text, Merge([answered(change, clash, answer)], [clash])
