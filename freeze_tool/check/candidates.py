"""Name the states of upstream to check, each with a key of the files that the stages read.

A key comes from git's own hashes, so the outcome of a commit is found in the cache without reading
any of its files.
"""

import hashlib
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache as memoised
from functools import partial

from freeze_tool.git.command import GitError
from freeze_tool.git.repository import Entry
from freeze_tool.recipe.schema import Recipe, matches
from freeze_tool.support import cache, tools
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.text import encode
from freeze_tool.upstream.repository import GitSource
from freeze_tool.upstream.snapshot import Snapshot

UNREADABLE = "unreadable"
"""In place of the hash of a link, or of a file that is too large."""


def matters(path: str, recipe: Recipe) -> bool:
    """Whether any stage reads this file of upstream's. The proof reads dropped headers too."""
    if not recipe.selection(path):
        return any(path == rule.shipped for rule in recipe.owned)
    return path.endswith(".h") or not any(matches(path, rule.paths) for rule in recipe.drop)


def key_entry(path: str, blob: str, recipe: Recipe) -> str:
    """One file's part in the key. A dropped source counts by name, as it keeps a rule alive."""
    if matters(path, recipe):
        return f"{path} {blob}"
    return path if recipe.selection(path) else ""


def files_key(entries: Iterable[str]) -> str:
    return cache.digest("\0".join(sorted(filter(None, entries))))


def snapshot_key(snapshot: Snapshot, recipe: Recipe) -> str:
    """The same key that a commit with these files gets from git's own hashes."""

    def blob(path: str) -> str:
        try:
            data = encode(snapshot.files[path]) if matters(path, recipe) else b""
        except GitError:
            raise
        except FreezeError:
            return UNREADABLE
        stored = b"blob %d\0%s" % (len(data), data)
        return hashlib.new(snapshot.object_format, stored, usedforsecurity=False).hexdigest()

    return files_key(key_entry(path, blob(path), recipe) for path in snapshot.files)


@memoised
def tool_key(name: str) -> str:
    """A key that changes when a program does. Asking its version would take longer than a check."""
    path = os.path.realpath(tools.require(name))
    if name.rpartition("-")[2] not in os.path.basename(path):  # a wrapper, such as ccache
        return tools.run([name, "--version"]).out
    status = os.stat(path)
    return f"{path} {status.st_size} {status.st_mtime_ns}"


@dataclass(frozen=True)
class Candidate:
    name: str
    key: str
    """Of the files that the stages read."""
    load: Callable[[], Snapshot]
    commit: str = ""
    title: str = ""

    @classmethod
    def of(cls, snapshot: Snapshot, recipe: Recipe, name: str = "") -> "Candidate":
        key = snapshot_key(snapshot, recipe)
        return cls(name or snapshot.name, key, lambda: snapshot, snapshot.commit)


# The commits of a range.


def _commit(source: GitSource, ref: str) -> str:
    if found := source.resolve(ref or "HEAD"):
        return found[0]
    return source.snapshot(ref or "HEAD").commit  # which says what is wrong with the name


def commits_in(source: GitSource, span: str, *, first_parent: bool) -> list[tuple[str, str]]:
    """The hash and title of each commit in A..B, parents first."""
    start, dots, end = span.partition("..")
    if not dots or not start or ".." in end or end.startswith("."):
        raise FreezeError(f"{span!r} is not a range", "Give two refs as A..B, such as v1.5.6..dev.")
    old, new = _commit(source, start), _commit(source, end)
    words = ["--reverse", "--topo-order"]
    if first_parent:
        words.append("--first-parent")
    titles = {commit.hash: commit.subject for commit in source.log(*words, new, f"^{old}")}
    if not titles and old != new:
        raise FreezeError(
            f"{span} holds no commit, as {start} already contains {end or 'HEAD'}",
            "Put the older ref first.",
        )
    if source.is_cut(titles):
        raise FreezeError(
            f"{source.label} is a shallow clone that lacks part of {span}",
            "Run `git fetch --unshallow` there. With actions/checkout, set `fetch-depth: 0`.",
        )
    return list(titles.items())


def shard(items: Sequence[tuple[str, str]], index: int, total: int) -> Sequence[tuple[str, str]]:
    """One shard of a range. It is one stretch, as neighbours share most of their objects."""
    return items[len(items) * (index - 1) // total : len(items) * index // total]


def candidates(
    source: GitSource, chosen: Sequence[tuple[str, str]], recipe: Recipe
) -> list[Candidate]:
    entry = memoised(partial(key_entry, recipe=recipe))  # most files are in many commits
    keys: dict[str, str] = {}
    read: set[Entry] = set()
    for same, files in source.states([commit for commit, _ in chosen], recipe.lib.roots):
        read.update(files)
        parts = (entry(f.path, f.blob if f.is_file else UNREADABLE) for f in files)
        keys |= dict.fromkeys(same, files_key(parts))
    source.require(file for file in read if matters(file.path, recipe))
    return [
        Candidate(commit[:12], keys[commit], partial(source.at_commit, commit), commit, title)
        for commit, title in chosen
    ]
