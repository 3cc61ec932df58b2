"""Read what one of upstream's commits changes, in the kernel's form of the library."""

from dataclasses import dataclass
from functools import cached_property

from freeze_tool.git.commit import Commit
from freeze_tool.passes.run import Transformed, transform
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.text import Tree, tidy
from freeze_tool.upstream.repository import GitSource
from freeze_tool.upstream.snapshot import Source


def with_history(source: Source) -> GitSource:
    if not isinstance(source, GitSource):
        raise FreezeError(
            f"{source.label} has no history, so it has no commits",
            "Give --upstream a git checkout or URL.",
        )
    return source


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
