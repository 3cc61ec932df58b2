"""Find the tree as it was when a patch was made, if it has changed since.

    Monday     the patch is made; its message lists one kernel change as kept
    Tuesday    the tree gains another change, in a place that the patch does not touch
    Friday     the review regenerates the import, whose message now lists two

A mail tells which tree it was made on by its `base-commit:`, or else by its date and the blobs in
its `index` lines. That is only the sender's word, so it picks a tree to try, and proves nothing.
"""

import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile

from freeze_tool.git.commit import Commit
from freeze_tool.git.repository import Repository
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.patch.reader import Patch
from freeze_tool.support.text import encode

_MOST_COMMITS = 50
_BASE_COMMIT = re.compile(r"(?m)^base-commit: ([0-9a-f]{40,64})$")


@dataclass(frozen=True)
class EarlierTree:
    tree: KernelTree
    since: Sequence[Commit]
    """The commits that came after it, newest first. There are none if only the work tree moved."""


def changed_under(patches: Sequence[Patch], tree: KernelTree) -> list[str]:
    """List the files that are not the ones which the diff was made from."""
    first_seen: dict[str, str] = {}
    for patch in patches:
        for file in patch.files:
            first_seen.setdefault(file.old_path or file.path, file.old_blob)
    changed = []
    for path, blob in first_seen.items():
        if blob.strip("0") and (text := tree.read(path)) is not None:
            data = b"blob %d\0%s" % (len(encode(text)), encode(text))
            names = (hashlib.new(kind, data).hexdigest() for kind in ("sha1", "sha256"))
            if not any(name.startswith(blob) for name in names):
                changed.append(path)
    return sorted(changed)


def _as_of(commit: str, tree: KernelTree, repo: Repository, paths: Sequence[str]) -> KernelTree:
    """Lay the commit's version of `paths` over the tree."""
    differing = repo.files_unlike(commit, paths)
    if not differing:
        return tree
    then = {file.path: repo.read(file) for file in repo.entries(commit, differing)}
    return tree.overlaid({path: then.get(path) for path in differing})


def _commits_since(repo: Repository, patches: Sequence[Patch], paths: Sequence[str]) -> set[str]:
    """Find the commits that the sender cannot have had."""
    named = _BASE_COMMIT.search("".join(patch.rest for patch in patches))
    if named and repo.hash_of(named[1]):
        selection = f"^{named[1]}"
    elif patches[0].date:
        selection = f"--max-age={max(0, int(patches[0].date.timestamp())) + 1}"
    else:
        return set()
    return set(repo.hashes("--first-parent", f"-{_MOST_COMMITS}", selection, "HEAD", paths=paths))


def earlier_tree(
    tree: KernelTree, patches: Sequence[Patch], paths: Iterable[str]
) -> EarlierTree | None:
    """Go back to where `paths` were as the mail says. None if that is now, or cannot be found."""
    if not tree.has_history:
        return None
    repo, paths = tree.repository, sorted(paths)
    later = _commits_since(repo, patches, paths)
    if not (later or changed_under(patches, tree)):
        return None
    log = repo.log("--first-parent", f"-{_MOST_COMMITS}", "HEAD", paths=paths)
    log = [commit for commit in log if commit.parents]
    states = ["HEAD", *(commit.parents[0] for commit in log)]
    at_least = len(list(takewhile(lambda commit: commit.hash in later, log)))
    for undone in range(at_least, len(states)):
        then = _as_of(states[undone], tree, repo, paths)
        if not changed_under(patches, then):
            return EarlierTree(then, log[:undone]) if then is not tree else None
    return None
