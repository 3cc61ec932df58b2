"""Find the commits that a user means, as fixes are cited: by hash, range, merge or advisory."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from freeze_tool.git.commit import Commit
from freeze_tool.pick.advised import advisory_named, commits_of
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.progress import Progress
from freeze_tool.upstream.advisories import Advisory
from freeze_tool.upstream.repository import GitSource


class Named(NamedTuple):
    commits: list[Commit]
    """In the order to apply them."""
    are_several: bool
    """This also counts the commits of a range that are left out, as they are not to the library."""


def _unknown(source: GitSource, name: str) -> FreezeError:
    if re.fullmatch(r"[0-9a-f]{4,64}", name):
        objects = source.git("rev-parse", f"--disambiguate={name}")
        kinds = source.git("cat-file", "--batch-check=%(objecttype) %(objectname)", stdin=objects)
        if len(commits := re.findall(r"(?m)^commit (\w+)", kinds)) > 1:
            listed = " or ".join(map(str, source.log(among=commits[:5])))
            return FreezeError(f"{name} is ambiguous: it may be {listed}", "Give more digits.")
    return FreezeError(f"{source.label} has no commit {name}", source.fetch_hint())


def _resolve(source: GitSource, name: str) -> Commit:
    found = source.resolve(name) if name else None
    if found is None:
        raise _unknown(source, name)
    return source.commit(found[0])


def find(source: GitSource, name: str) -> Commit:
    """The commit that a user names, if it is one that can be picked."""
    commit = _resolve(source, name)
    if len(commit.parents) > 1:
        raise FreezeError(f"{commit} is a merge, which has no one parent to compare with")
    if source.is_cut([commit.hash]):
        raise FreezeError(f"{source.label} lacks the parent of {commit}", source.fetch_hint())
    if not commit.parents:
        raise FreezeError(f"{commit} is upstream's first commit", "Use `freeze import` for it.")
    return commit


def _span(source: GitSource, name: str, warn: Progress) -> str | None:
    """Give git's words for the commits of a range or a merge, or None for a single commit."""
    if "..." in name:
        raise FreezeError(f"{name} has three dots", "Give a range as A..B: what B has and A lacks.")
    if ".." in name:
        start, _, end = name.partition("..")
        return f"{_resolve(source, start or 'HEAD').hash}..{_resolve(source, end or 'HEAD').hash}"
    merge = _resolve(source, name)
    if len(merge.parents) < 2:
        return None
    if source.has_edits_of_its_own(merge.hash, source.library.roots):
        warn(f"the merge {merge} makes edits of its own, which are not picked: see `git show`")
    return f"{merge.parents[0]}..{merge.hash}"


def _within(source: GitSource, name: str, span: str) -> Named:
    if source.is_cut(source.hashes(span)):
        raise FreezeError(f"{source.label} lacks part of {name}", source.fetch_hint())
    every = source.hashes("--no-merges", span)
    if not every:
        hint = "In a range A..B, the older commit is A." if ".." in name else "Name the fix itself."
        raise FreezeError(f"{name} brings no commit", hint)
    selection = ("--no-merges", "--full-history", "--topo-order", "--reverse", span)
    found = source.hashes(*selection, paths=source.library.roots)
    return Named([find(source, commit) for commit in found], len(every) > 1)


def commits_named(
    source: GitSource, names: Sequence[str], warn: Progress, advisories: Sequence[Advisory] = ()
) -> Named:
    commits: list[Commit] = []
    singles: set[Commit] = set()
    are_several = len(names) > 1
    for name in names:
        if advisory := advisory_named(name, advisories):
            commits += commits_of(source, advisory)
            continue
        if span := _span(source, name, warn):
            some = _within(source, name, span)
            commits += some.commits
            are_several |= some.are_several
            continue
        commit = find(source, name)
        if commit in singles:
            raise FreezeError(f"{commit} is named twice", "Name each commit once.")
        singles.add(commit)
        commits.append(commit)
    return Named(list(dict.fromkeys(commits)), are_several)
