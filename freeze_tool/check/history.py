"""The commits of a range, each with the key of its imported files and without reading them."""

from collections.abc import Sequence
from functools import cache, partial

from freeze_tool.check import identity
from freeze_tool.check.run import Candidate
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support.errors import FreezeError
from freeze_tool.upstream.repository import Entry, GitSource


def _commit(source: GitSource, ref: str) -> str:
    if found := source.resolve(ref or "HEAD"):
        return found[0]
    return source.snapshot(ref or "HEAD").commit  # which says what is wrong with the name


def commits(source: GitSource, span: str, *, first_parent: bool) -> list[tuple[str, str]]:
    """The hash and title of each commit in A..B, parents first."""
    start, dots, end = span.partition("..")
    if not dots or not start or ".." in end or end.startswith("."):
        raise FreezeError(f"{span!r} is not a range", "Give two refs as A..B, such as v1.5.6..dev.")
    old, new = _commit(source, start), _commit(source, end)
    words = ["rev-list", "--reverse", "--topo-order", "--pretty=oneline", "--encoding=UTF-8"]
    if first_parent:
        words.append("--first-parent")
    listing = source.git(*words, new, f"^{old}", "--")
    if not listing and old != new:
        raise FreezeError(
            f"{span} holds no commit, as {start} already contains {end or 'HEAD'}",
            "Put the older ref first.",
        )
    rows = (line.partition(" ") for line in listing.split("\n") if line)
    titles = {commit: title for commit, _, title in rows}
    # Git ends the list where a shallow clone ends, and says nothing of it.
    if source.is_cut(titles):
        raise FreezeError(
            f"{source.label} is a shallow clone that lacks part of {span}",
            "Run `git fetch --unshallow` there. With actions/checkout, set `fetch-depth: 0`.",
        )
    return list(titles.items())


def shard(items: Sequence[tuple[str, str]], index: int, total: int) -> Sequence[tuple[str, str]]:
    """Neighbours share most of their objects, so a shard is one stretch of the range."""
    return items[len(items) * (index - 1) // total : len(items) * index // total]


def candidates(
    source: GitSource, chosen: Sequence[tuple[str, str]], rules: Recipe
) -> list[Candidate]:
    entry = cache(partial(identity.entry, rules=rules))  # most files are in many commits
    keys: dict[str, str] = {}
    read: set[Entry] = set()
    for same, files in source.listings([commit for commit, _ in chosen]):
        read.update(files)
        parts = (entry(f.path, f.blob if f.is_file else identity.UNREADABLE) for f in files)
        keys |= dict.fromkeys(same, identity.of_entries(parts))
    source.require(file for file in read if identity.matters(file.path, rules))
    return [
        Candidate(commit[:12], keys[commit], partial(source.at_commit, commit), commit, title)
        for commit, title in chosen
    ]
