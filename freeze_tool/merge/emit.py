"""Writing one merged file: the target's statements, with the edits that came of kernel changes."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from freeze_tool.merge.changes import LocalChange, Status
from freeze_tool.merge.origins import Piece
from freeze_tool.merge.outline import Outline, outline
from freeze_tool.merge.weave import Part
from freeze_tool.support import linediff
from freeze_tool.support.linediff import Hunk


class Edit(NamedTuple):
    start: int
    end: int
    parts: Sequence[Part] | None
    """What replaces those statements of the target. None if they stay, in place of the changes."""
    changes: Mapping[Hunk, LocalChange]

    def change_of(self, part: Part) -> LocalChange | None:
        if part.kernel is None and part.target is not None:
            return None
        at = -1 if part.kernel is None else part.kernel
        own = (c for hunk, c in self.changes.items() if hunk.new_start <= at < hunk.new_end)
        return next(own, next(iter(self.changes.values())))


def _laid_out(base: Outline, kernel: Outline, target: Outline) -> list[Piece]:
    """The target's statements. The tree's bytes stay unless upstream moved them."""
    pieces = [Piece(statement.text, statement) for statement in target.statements]
    if kernel.text != base.text:
        in_kernel = {old: new for new, old in linediff.matches(base.keys, kernel.keys).items()}
        for new, old in linediff.matches(base.keys, target.keys).items():
            if old in in_kernel and base.statements[old].text == pieces[new].text:
                pieces[new] = pieces[new]._replace(text=kernel.statements[in_kernel[old]].text)
    return pieces


def emit(base: str, kernel: str, target: str, edits: Sequence[Edit]) -> list[Piece]:
    """The edits that have parts must not overlap."""
    theirs = outline(target).statements
    pieces = _laid_out(outline(base), outline(kernel), outline(target))
    for edit in edits:
        change = next(iter(edit.changes.values()))
        if edit.parts is None and change.status != Status.KEPT:
            for at in range(edit.start, edit.end):
                pieces[at] = Piece(theirs[at].text, theirs[at], change)
    for edit in sorted(edits, key=lambda edit: edit[:2], reverse=True):
        if edit.parts is not None:
            pieces[edit.start : edit.end] = [
                Piece(
                    part.text,
                    None if part.target is None else theirs[part.target],
                    edit.change_of(part),
                )
                for part in edit.parts
            ]
    return pieces


def tree_pieces(base: str, kernel: str, verdicts: Mapping[Hunk, LocalChange]) -> list[Piece]:
    """The kernel's file, as the base's statements and its own changes."""
    old, ours = outline(base).statements, outline(kernel).statements
    pieces: list[Piece] = []
    done = 0
    for hunk in [*sorted(verdicts), Hunk(len(old), len(old), len(ours), len(ours))]:
        same = zip(ours[len(pieces) : hunk.new_start], old[done : hunk.start], strict=True)
        pieces += [Piece(mine.text, source) for mine, source in same]
        pieces += [Piece(s.text, None, verdicts[hunk]) for s in ours[hunk.new_start : hunk.new_end]]
        done = hunk.end
    return pieces
