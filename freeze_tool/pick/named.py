"""Find the commits that a user means, as fixes are cited: by hash, range, merge or advisory."""

from collections.abc import Sequence
from typing import NamedTuple

from freeze_tool.git.commit import Commit
from freeze_tool.pick.advised import advisory_named, commits_of
from freeze_tool.pick.place import find, resolve
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.progress import Progress
from freeze_tool.upstream.advisories import Advisory
from freeze_tool.upstream.repository import GitSource


class Named(NamedTuple):
    commits: list[Commit]
    """In the order to apply them."""
    are_several: bool
    """This also counts the commits of a range that are left out, as they are not to the library."""


def _span(source: GitSource, name: str, warn: Progress) -> str | None:
    """Give git's words for the commits of a range or a merge, or None for a single commit."""
    if "..." in name:
        raise FreezeError(f"{name} has three dots", "Give a range as A..B: what B has and A lacks.")
    if ".." in name:
        start, _, end = name.partition("..")
        return f"{resolve(source, start or 'HEAD').hash}..{resolve(source, end or 'HEAD').hash}"
    merge = resolve(source, name)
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
