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

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from freeze_tool.csource.statements import keys, statements
from freeze_tool.git.commit import Commit
from freeze_tool.merge import verdicts
from freeze_tool.merge.outline import code
from freeze_tool.merge.three_way import merge, merge_whole_file
from freeze_tool.merge.verdicts import Answer, Clash, Destination, Took, Verdict, Why
from freeze_tool.passes.run import Transformed, transform
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.text import Changes, Tree, is_c, tidy
from freeze_tool.update.options import Options
from freeze_tool.upstream.repository import GitSource
from freeze_tool.upstream.snapshot import Source
from freeze_tool.vendored.meetings import how_they_meet
from freeze_tool.vendored.resolutions import Choices, Conflict, Resolution

# Upstream's commits, and what each one changes in the kernel's form of the library.


def with_history(source: Source) -> GitSource:
    if not isinstance(source, GitSource):
        raise FreezeError(
            f"{source.label} has no history, so it has no commits",
            "Give --upstream a git checkout or URL.",
        )
    return source


def _unknown(source: GitSource, name: str) -> FreezeError:
    if re.fullmatch(r"[0-9a-f]{4,64}", name):
        objects = source.git("rev-parse", f"--disambiguate={name}")
        kinds = source.git("cat-file", "--batch-check=%(objecttype) %(objectname)", stdin=objects)
        if len(commits := re.findall(r"(?m)^commit (\w+)", kinds)) > 1:
            listed = " or ".join(map(str, source.log(among=commits[:5])))
            return FreezeError(f"{name} is ambiguous: it may be {listed}", "Give more digits.")
    return FreezeError(f"{source.label} has no commit {name}", source.fetch_hint())


def resolve(source: GitSource, name: str) -> Commit:
    found = source.resolve(name) if name else None
    if found is None:
        raise _unknown(source, name)
    return source.commit(found[0])


def find(source: GitSource, name: str) -> Commit:
    """The commit that a user names, if it is one that can be picked."""
    commit = resolve(source, name)
    if len(commit.parents) > 1:
        raise FreezeError(f"{commit} is a merge, which has no one parent to compare with")
    if source.is_cut([commit.hash]):
        raise FreezeError(f"{source.label} lacks the parent of {commit}", source.fetch_hint())
    if not commit.parents:
        raise FreezeError(f"{commit} is upstream's first commit", "Use `freeze import` for it.")
    return commit


@dataclass(frozen=True, eq=False)
class CommitChange:
    """A commit and its parent after the same passes."""

    commit: Commit
    release: Tree
    """The commit's files as upstream has them."""
    before: Transformed
    after: Transformed
    old: Tree
    new: Tree
    """The files of `before` and `after`, and the wrappers that both ship."""
    kernels_own: frozenset[str]
    """The paths of the other wrappers, the shims and the lists."""

    def counterpart(self, copy: Tree) -> Tree:
        """The part of a tree's copy in which upstream's code may stand."""
        return {path: text for path, text in copy.items() if path not in self.kernels_own}

    @cached_property
    def paths(self) -> list[str]:
        every = self.old.keys() | self.new.keys()
        return sorted(path for path in every if self.old.get(path) != self.new.get(path))


class CommitReader:
    """Puts upstream's commits through the passes, each only once."""

    def __init__(self, source: GitSource, recipe: Recipe) -> None:
        self.source, self.recipe = source, recipe
        self._changes: dict[Commit, CommitChange] = {}
        self._states: dict[str, tuple[Tree, Transformed]] = {}

    def _state(self, commit: str) -> tuple[Tree, Transformed]:
        if commit not in self._states:
            files = self.source.files_at(commit)
            self._states[commit] = files, transform(files, self.recipe)
        return self._states[commit]

    def _read(self, commit: Commit) -> CommitChange:
        (parent, before), (release, after) = map(self._state, (commit.parents[0], commit.hash))
        old, new = dict(before.files), dict(after.files)
        for rule in self.recipe.owned:
            if not rule.replaces and rule.shipped in parent and rule.shipped in release:
                old[rule.path] = tidy(parent[rule.shipped])
                new[rule.path] = tidy(release[rule.shipped])
        own = frozenset(rule.path for rule in self.recipe.owned) - old.keys()
        return CommitChange(commit, release, before, after, old, new, own)

    def change(self, commit: Commit) -> CommitChange:
        if commit not in self._changes:
            self._changes[commit] = self._read(commit)
        return self._changes[commit]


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
