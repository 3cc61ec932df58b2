"""Upstream's commits, and what each one changes in the kernel's form of the library."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from freeze_tool.git.commit import Commit
from freeze_tool.merge.outline import Outline, code, differences, outline
from freeze_tool.passes.run import Transformed, transform
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.linediff import Hunk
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


def _unknown(source: GitSource, name: str) -> FreezeError:
    if ".." in name:
        return FreezeError(
            f"{name} is a range",
            "Name each commit. `git rev-list --reverse --no-merges` lists those of a range.",
        )
    if re.fullmatch(r"[0-9a-f]{4,64}", name):
        objects = source.git("rev-parse", f"--disambiguate={name}")
        kinds = source.git("cat-file", "--batch-check=%(objecttype) %(objectname)", stdin=objects)
        if len(commits := re.findall(r"(?m)^commit (\w+)", kinds)) > 1:
            listed = " or ".join(map(str, source.log(among=commits[:5])))
            return FreezeError(f"{name} is ambiguous: it may be {listed}", "Give more digits.")
    return FreezeError(f"{source.label} has no commit {name}", source.fetch_hint())


def find(source: GitSource, name: str) -> Commit:
    """The commit that a user names, if it is one that can be picked."""
    found = source.resolve(name) if name else None
    if found is None:
        raise _unknown(source, name)
    commit = source.commit(found[0])
    if len(commit.parents) > 1:
        short = commit.hash[:12]
        raise FreezeError(
            f"{commit} is a merge, which has no one parent to compare with",
            f"Pick the commits that it brought: git log --no-merges {short}^..{short}",
        )
    if source.is_cut([commit.hash]):
        raise FreezeError(f"{source.label} lacks the parent of {commit}", source.fetch_hint())
    if not commit.parents:
        raise FreezeError(f"{commit} is upstream's first commit", "Use `freeze import` for it.")
    return commit


@dataclass(frozen=True, eq=False)
class Change:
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

    @classmethod
    def of(cls, commit: Commit, source: GitSource, rules: Recipe) -> "Change":
        parent, release = source.files_at(commit.parents[0]), source.files_at(commit.hash)
        before, after = transform(parent, rules), transform(release, rules)
        old, new = dict(before.files), dict(after.files)
        for rule in rules.owned:
            if not rule.replaces and rule.shipped in parent and rule.shipped in release:
                old[rule.path] = tidy(parent[rule.shipped])
                new[rule.path] = tidy(release[rule.shipped])
        own = frozenset(rule.path for rule in rules.owned) - old.keys()
        return cls(commit, release, before, after, old, new, own)

    def counterpart(self, copy: Tree) -> Tree:
        """The part of a tree's copy in which upstream's code may stand."""
        return {path: text for path, text in copy.items() if path not in self.kernels_own}

    @cached_property
    def paths(self) -> list[str]:
        every = self.old.keys() | self.new.keys()
        return sorted(path for path in every if self.old.get(path) != self.new.get(path))

    def in_code(self) -> Iterator[tuple[Outline, Outline, Hunk]]:
        """Each change that a compiler would see, with both sides of its file."""
        for path in self.paths:
            old, new = outline(self.old.get(path, "")), outline(self.new.get(path, ""))
            for hunk in differences(old.text, new.text):
                removed = old.statements[hunk.start : hunk.end]
                if code(removed) != code(new.statements[hunk.new_start : hunk.new_end]):
                    yield old, new, hunk

    @cached_property
    def size(self) -> int:
        """How many statements it removes and adds, in its changes to code."""
        return sum(h.end - h.start + h.new_end - h.new_start for _, _, h in self.in_code())

    @cached_property
    def definitions(self) -> list[str]:
        """The functions, types and macros whose code it changes."""
        names = []
        for old, new, hunk in self.in_code():
            owners = *old.owners[hunk.start : hunk.end], *new.owners[hunk.new_start : hunk.new_end]
            names += [owner.name for owner in owners if owner]
        return list(dict.fromkeys(names))
