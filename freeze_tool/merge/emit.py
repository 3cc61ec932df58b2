"""Writing one merged file: the right side's statements, with the edits that came of changes."""

from collections.abc import Mapping, Sequence
from typing import Generic, NamedTuple, TypeVar

from freeze_tool.csource.statements import Statement
from freeze_tool.merge.outline import Outline, outline
from freeze_tool.merge.verdicts import Change, Verdict
from freeze_tool.merge.weave import Part
from freeze_tool.support import linediff
from freeze_tool.support.linediff import Hunk

C = TypeVar("C", bound=Change)


class Piece(NamedTuple, Generic[C]):
    """One statement of a file, and where it came from."""

    text: str
    source: Statement | None = None
    """The statement that it is, or that it was made from."""
    change: C | None = None


class Edit(NamedTuple):
    start: int
    end: int
    parts: Sequence[Part] | None
    """What replaces those statements of the right side. None if they stay, in place of the changes."""
    changes: Mapping[Hunk, Change]

    def change_of(self, part: Part) -> Change | None:
        if part.left is None and part.right is not None:
            return None
        at = -1 if part.left is None else part.left
        own = (c for hunk, c in self.changes.items() if hunk.new_start <= at < hunk.new_end)
        return next(own, next(iter(self.changes.values())))


def _laid_out(base: Outline, left: Outline, right: Outline) -> list[Piece[Change]]:
    """The right side's statements. The tree's bytes stay unless the right side moved them."""
    pieces: list[Piece[Change]] = [
        Piece(statement.text, statement) for statement in right.statements
    ]
    if left.text != base.text:
        on_the_left = {old: new for new, old in linediff.matches(base.keys, left.keys).items()}
        for new, old in linediff.matches(base.keys, right.keys).items():
            if old in on_the_left and base.statements[old].text == pieces[new].text:
                pieces[new] = pieces[new]._replace(text=left.statements[on_the_left[old]].text)
    return pieces


def emit(base: str, left: str, right: str, edits: Sequence[Edit]) -> list[Piece[Change]]:
    """The edits that have parts must not overlap."""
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


def left_pieces(base: str, left: str, verdicts: Mapping[Hunk, Change]) -> list[Piece[Change]]:
    """The left side's file, as the base's statements and its own changes."""
    old, ours = outline(base).statements, outline(left).statements
    pieces: list[Piece[Change]] = []
    done = 0
    for hunk in [*sorted(verdicts), Hunk(len(old), len(old), len(ours), len(ours))]:
        same = zip(ours[len(pieces) : hunk.new_start], old[done : hunk.start], strict=True)
        pieces += [Piece(mine.text, source) for mine, source in same]
        pieces += [Piece(s.text, None, verdicts[hunk]) for s in ours[hunk.new_start : hunk.new_end]]
        done = hunk.end
    return pieces
