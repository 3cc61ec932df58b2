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

from freeze_tool.csource.statements import keys, statements
from freeze_tool.merge import verdicts
from freeze_tool.merge.outline import code
from freeze_tool.merge.three_way import merge, merge_whole_file
from freeze_tool.merge.verdicts import Answer, Clash, Destination, Took, Verdict, Why
from freeze_tool.pick.commits import CommitChange
from freeze_tool.support.text import Changes, Tree, is_c
from freeze_tool.update.options import Options
from freeze_tool.vendored.meetings import how_they_meet
from freeze_tool.vendored.resolutions import Choices, Conflict, Resolution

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
    if meetings := clash.problem.meetings:
        why = how_they_meet(meetings, left="the commit", right="the tree")
    path, line = clash.on_the_right if clash.on_the_right[0] else (clash.path, 0)
    return Conflict(
        path, line, clash.where, clash.base, clash.right, clash.left, why, meetings=meetings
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


def place(change: CommitChange, copy: Tree, options: Options, *, alone: bool = False) -> Placed:
    """With `alone`, an edit is made even if it depends on a difference of the tree's."""
    choices = Choices(options.resolutions, options.prefer)

    def answers(clash: Clash) -> Answer:
        return choices.answer(_conflict_of(clash))

    edited = [path for path in change.paths if path in change.old and path in change.new]
    commit = {path: change.new[path] for path in edited}
    tree = change.counterpart(copy)
    merged = merge(change.old, commit, tree, answers, seeks_moves=False, tests_dependence=not alone)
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


def with_older_comments(change: CommitChange, placed: Placed, base: Tree) -> CommitChange:
    """Give the parent the tree's comments, where nothing else stands in the way of an edit.

    Upstream reworded those after the base, so the commit may replace them as it would its own.
    A comment that `base` lacks is the kernel's, and stays a conflict.
    """
    old = dict(change.old)
    for conflict in placed.conflicts:
        path, theirs, ours = conflict.path, conflict.base, conflict.kernel
        if conflict.meetings or not is_c(path) or old.get(path, "").count(theirs) != 1:
            continue
        is_inherited = set(keys(ours)) - set(keys(theirs)) <= set(keys(base.get(path, "")))
        if is_inherited and code(statements(theirs)) == code(statements(ours)) != []:
            old[path] = old[path].replace(theirs, ours)
    return change if old == change.old else replace(change, old=old)


def applied(copy: Tree, files: Changes) -> Tree:
    return {path: text for path, text in {**copy, **files}.items() if text is not None}
