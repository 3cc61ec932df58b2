"""Merging one upstream commit into a tree's copy, which may be releases behind its parent.

    parent   size_t get(T *t, int mode) { n = head(t, mode); return body(t, n); }
    commit   size_t get(T *t, int mode) { n = head(t, mode); CHECK(n); return body(t, n); }
    tree     size_t get(T *t) { n = head(t); return body(t, n); }
    result   size_t get(T *t) { n = head(t); CHECK(n); return body(t, n); }

An import's merge sends each of the kernel's changes after its code, into upstream's text. Here the
roles are turned round: the commit is the change, and the tree is the text. So the tree's bytes
stay wherever the commit has no business. People still see the tree as "kernel", and the commit as
"upstream". One verdict does not carry over: an edit to code that the other side lacks is not
superseded, as the tree may have the same fault in older words. It is a conflict.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from freeze_tool.csource.statements import join, keys
from freeze_tool.merge.arbiter import Arbiter
from freeze_tool.merge.changes import STATUS_OF, Destination, LocalChange, Status, Why
from freeze_tool.merge.resolutions import Conflict, Resolution
from freeze_tool.merge.trees import Sides, merge_trees
from freeze_tool.pick.commit import Change
from freeze_tool.pipeline.options import Options
from freeze_tool.support.text import Changes, Tree

Part = LocalChange
"""One edit of the commit's. `ALREADY_UPSTREAM` means that the tree has it."""

_DIFFERS = "the tree does not have this as the commit's parent does"
_UNSURE = "the tree has this code in another setting, so the change may not belong here"
_ABSENT = 'the tree has no place for this. take = "kernel" leaves it out'


@dataclass(frozen=True)
class Placed:
    files: Changes
    """Those that change, with Unix line ends. Any open conflict is marked in them."""
    parts: Sequence[Part]
    conflicts: Sequence[Conflict]
    resolutions: Sequence[Resolution]
    taken: dict[str, str]
    """For each settled part's `conflict`, whose text stands: "tree", "commit" or "other"."""

    @property
    def tree_has_it(self) -> bool:
        """A backport often has the code without the comments."""
        deciding = [part for part in self.parts if not part.comment_only] or self.parts
        return bool(deciding) and all(part.status == Status.ALREADY_UPSTREAM for part in deciding)


@dataclass
class _TurnedArbiter(Arbiter):
    """Takes the merge's conflicts, and puts them to the user with the sides changed over."""

    user: Arbiter = field(default_factory=Arbiter)
    taken: dict[str, str] = field(default_factory=dict)

    def _turned(self, conflict: Conflict) -> Conflict:
        why = _UNSURE if keys(conflict.base) == keys(conflict.upstream) else _DIFFERS
        path, line = conflict.in_target if conflict.in_target[0] else (conflict.path, 0)
        sides = conflict.base, conflict.upstream, conflict.kernel
        return Conflict(path, line, conflict.where, *sides, why)

    def has_answer(self, conflict: Conflict) -> bool:
        return self.user.has_answer(self._turned(conflict))

    def settle(self, conflict: Conflict) -> tuple[str, Why, str]:
        text, why, reason = self.user.settle(self._turned(conflict))
        sides = {conflict.kernel: "commit", conflict.upstream: "tree"}
        self.taken[conflict.key] = sides.get(text, "other")
        return text, why, reason

    def left_out(self, part: Part) -> bool:
        return self.taken.get(part.conflict) == "tree"

    def without_a_place(self, part: Part) -> Part:
        """The one answer to such a conflict is to leave the part out."""
        conflict = Conflict(part.path, 0, part.where, part.old, "", part.new, _ABSENT)
        text, why, reason = self.user.settle(conflict)
        if text and why != Why.UNSETTLED:
            self.user.conflicts.append(conflict)
            why = Why.UNSETTLED
        self.taken[conflict.key] = "tree"
        status = STATUS_OF[why]
        return replace(
            part, status=status, why=why, reason=reason, conflict=conflict.key, went_to=()
        )


def _whole_file(
    path: str, ours: str, change: Change, arbiter: _TurnedArbiter
) -> tuple[str | None, Part]:
    """For a file that the commit adds or removes: its text afterwards, and the verdict."""
    old, new = change.old.get(path, ""), change.new.get(path, "")
    reason = key = ""
    if keys(ours) == keys(new):
        text, why = ours, Why.SAME_EDIT
    elif keys(ours) == keys(old):
        text, why = new, Why.APPLIES
    else:
        conflict = Conflict(path, 0, "", old, new, ours)
        text, why, reason = arbiter.settle(conflict)
        key = conflict.key
    to = (Destination(path, ""),)
    part = Part(path, 0, "", old, new, STATUS_OF[why], reason, why=why, went_to=to, conflict=key)
    return text or None, part


def place(change: Change, copy: Tree, options: Options) -> Placed:
    user = Arbiter(options.resolutions, options.prefer, marking=True)
    arbiter = _TurnedArbiter(user=user)
    edited = [path for path in change.paths if path in change.old and path in change.new]
    commit = {path: change.new[path] for path in edited}
    sides = Sides(change.old, commit, change.counterpart(copy), seeks_moves=False)
    merged = merge_trees(sides, arbiter)
    files: dict[str, str | None] = {
        path: join(piece.text for piece in pieces)
        for path, pieces in merged.pieces.items()
        if path in copy
    }
    parts = []
    for part in arbiter.changes:
        is_lost = part.status == Status.SUPERSEDED or any(t.path not in copy for t in part.went_to)
        if is_lost and part.comment_only and part.status != Status.CONFLICT:
            why = Why.COMMENT_REWRITTEN
            part = replace(part, status=Status.SUPERSEDED, why=why, went_to=())
        elif is_lost and part.status != Status.CONFLICT and not arbiter.left_out(part):
            part = arbiter.without_a_place(part)
        parts.append(part)
    for path in (path for path in change.paths if path not in edited):
        # Code that the tree keeps in this file may just have taken one of the edits.
        ours = files.get(path) or copy.get(path, "")
        files[path], part = _whole_file(path, ours, change, arbiter)
        parts.append(part)
    return Placed(
        {path: text for path, text in files.items() if text != copy.get(path)},
        parts,
        list({conflict.key: conflict for conflict in user.conflicts}.values()),
        list(dict.fromkeys(user.used)),
        arbiter.taken,
    )


def applied(copy: Tree, files: Changes) -> Tree:
    return {path: text for path, text in {**copy, **files}.items() if text is not None}
