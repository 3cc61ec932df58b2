"""Read what a tree's git history says about its copy of a library."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from freeze_tool.git.commit import Commit
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.patch.provenance import MARK, Provenance, Ref, base_of_pick, read_provenance
from freeze_tool.support.errors import Finding
from freeze_tool.support.text import Tree, tidy


@dataclass(frozen=True)
class RecordedImport:
    """This is an import by freeze. Only the files can say whether it was reverted since."""

    commit: str
    parent: str
    """Empty for the first commit, and for the one at which a shallow clone ends."""
    provenance: Provenance


def commits_to(tree: KernelTree, paths: Iterable[str], after: str) -> list[Commit]:
    """List the commits that changed any of `paths`, newest first, back to the commit `after`."""
    span = f"{after}..HEAD" if after else "HEAD"
    return tree.repository.log("--topo-order", span, paths=paths)


def recorded_imports(commits: Iterable[Commit]) -> list[RecordedImport]:
    found = []
    for commit in commits:
        if MARK in commit.message and (provenance := read_provenance(commit.message)):
            parent = commit.parents[0] if commit.parents else ""
            found.append(RecordedImport(commit.hash, parent, provenance))
    return found


def last_pick(commits: Iterable[Commit]) -> tuple[str, Ref] | None:
    """Give the newest pick since the last import, with the base that it records."""
    for commit in commits:
        if MARK in commit.message:
            break
        if base := base_of_pick(commit.message):
            return commit.hash, base
    return None


def files_at(tree: KernelTree, commit: str, paths: Iterable[str]) -> Tree:
    """Read those of `paths` that a commit has, with Unix line ends."""
    repo, wanted = tree.repository, list(paths)
    present = {file.path: file for file in repo.entries(commit, wanted)}
    return {path: tidy(repo.read(present[path])) for path in wanted if path in present}


def own_commits(tree: KernelTree, header: str, paths: Sequence[str]) -> tuple[str, ...]:
    """List the commits to `paths` that replacing the copy would lose, newest first.

    The commit that added `header` brought the copy, so it is left out.
    """
    if not tree.has_history:
        return ()
    repo = tree.repository
    origin = repo.log("--no-merges", "--diff-filter=A", paths=[header])[-1:]
    return tuple(str(each) for each in repo.log("--no-merges", paths=paths) if each not in origin)


def uncommitted(tree: KernelTree, paths: Iterable[str]) -> Iterator[Finding]:
    """Warn of the changes that replacing the copy would lose, and that no commit lists."""
    if not tree.has_history:
        return
    for path, committed in files_at(tree, "HEAD", paths).items():
        if committed != tidy(tree.read(path) or ""):
            message = "this file has changes that are not committed, and they are not carried over"
            yield Finding("removed", message, path, severity="warning")
