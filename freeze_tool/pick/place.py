"""Merge one upstream commit into a tree's copy, which may be releases behind the commit's parent.

    parent   size_t get(T *t, int mode) { n = head(t, mode); return body(t, n); }
    commit   size_t get(T *t, int mode) { n = head(t, mode); CHECK(n); return body(t, n); }
    tree     size_t get(T *t) { n = head(t); return body(t, n); }
    result   size_t get(T *t) { n = head(t); CHECK(n); return body(t, n); }

The parent is the merge's base, the commit is on the left and the tree is on the right. So each of
the commit's edits gets a verdict, and the tree's bytes stay wherever the commit has no business.

An edit that has no place in the tree is put to the user as a conflict, since the tree may have the
same fault in older words.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from freeze_tool.csource.statements import keys
from freeze_tool.merge import verdicts
from freeze_tool.merge.resolutions import Choices, Conflict, Resolution
from freeze_tool.merge.three_way import merge, merge_whole_file
from freeze_tool.merge.verdicts import Answer, Clash, Destination, Took, Verdict, Why
from freeze_tool.pick.commit import Change
from freeze_tool.pipeline.options import Options
from freeze_tool.support.text import Changes, Tree

Part = verdicts.Change
"""One edit of the commit's."""

_DIFFERS = "the tree does not have this as the commit's parent does"
_UNSURE = "the tree has this code in another setting, so the change may not belong here"
_ABSENT = 'the tree has no place for this. take = "kernel" leaves it out'


@dataclass(frozen=True)
class Placed:
    files: Changes
    """Those that change, with Unix line ends. Any open conflict is marked in them."""
    parts: Sequence[Part]
    conflicts: Sequence[Conflict]
    """Those that are still open."""
    resolutions: Sequence[Resolution]

    @property
    def tree_has_it(self) -> bool:
        """Say whether the tree has all of the commit's code. A backport often lacks comments."""
        deciding = [part for part in self.parts if not part.comment_only] or self.parts
        return bool(deciding) and all(part.verdict == Verdict.SAME for part in deciding)


def _conflict_of(clash: Clash) -> Conflict:
    """Show a clash as a conflict at the tree's code."""
    why = _UNSURE if keys(clash.base) == keys(clash.right) else _DIFFERS
    path, line = clash.on_the_right if clash.on_the_right[0] else (clash.path, 0)
    return Conflict(
        path, line, clash.where, clash.base, kernel=clash.right, upstream=clash.left, why=why
    )


def _has_no_place(part: Part, copy: Tree) -> bool:
    if part.verdict == Verdict.CONFLICT:
        return False
    return part.verdict == Verdict.NO_PLACE or any(to.path not in copy for to in part.went_to)


def _left_out(part: Part, answer: Answer) -> Part:
    """Apply the answer for a part that has no place. Only leaving it out settles that."""
    why = Why.UNSETTLED if answer.text else answer.why
    return replace(
        part, why=why, conflict=answer.key, choice=answer.choice, took=Took.RIGHT, went_to=()
    )


def place(change: Change, copy: Tree, options: Options) -> Placed:
    choices = Choices(options.resolutions, options.prefer)

    def answers(clash: Clash) -> Answer:
        return choices.answer(_conflict_of(clash))

    edited = [path for path in change.paths if path in change.old and path in change.new]
    commit = {path: change.new[path] for path in edited}
    merged = merge(change.old, commit, change.counterpart(copy), answers, seeks_moves=False)
    files: dict[str, str | None] = {p: text for p, text in merged.files.items() if p in copy}
    asked = [_conflict_of(clash) for clash in merged.clashes]
    unsettled = choices.still_open(asked)

    parts = []
    for part in merged.changes:
        if _has_no_place(part, copy) and part.comment_only:
            part = replace(part, why=Why.COMMENT_REWRITTEN, went_to=())
        elif _has_no_place(part, copy) and part.took != Took.RIGHT:
            conflict = Conflict(part.path, 0, part.where, part.old, "", part.new, _ABSENT)
            part = _left_out(part, choices.answer(conflict))
            asked.append(conflict)
            if part.verdict == Verdict.CONFLICT:
                unsettled.append(conflict)
        parts.append(part)

    for path in (path for path in change.paths if path not in edited):
        # Code that the tree keeps in this file may just have taken one of the edits.
        ours = files.get(path) or copy.get(path, "")
        old, new = change.old.get(path, ""), change.new.get(path, "")
        text, whole = merge_whole_file(path, old, new, ours, answers)
        files[path] = text or None
        parts += [replace(part, went_to=(Destination(path, ""),)) for part in whole.changes]
        conflicts = [_conflict_of(clash) for clash in whole.clashes]
        asked += conflicts
        unsettled += choices.still_open(conflicts)

    return Placed(
        {path: text for path, text in files.items() if text != copy.get(path)},
        parts,
        list({conflict.key: conflict for conflict in unsettled}.values()),
        choices.used(asked),
    )


def applied(copy: Tree, files: Changes) -> Tree:
    return {path: text for path, text in {**copy, **files}.items() if text is not None}
