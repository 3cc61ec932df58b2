"""Read what a tree's git history says about its copy of a library."""

from collections.abc import Iterable
from dataclasses import dataclass

from freeze_tool.git.repository import Repository
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.patch.provenance import MARK, Provenance, read_provenance
from freeze_tool.support.text import Tree, tidy


@dataclass(frozen=True)
class RecordedImport:
    """This is an import by freeze. Only the files can say whether it was reverted since."""

    commit: str
    parent: str
    """Empty for the first commit, and for the one at which a shallow clone ends."""
    provenance: Provenance


def repository(tree: KernelTree) -> Repository:
    return tree.repository


def recorded_imports(tree: KernelTree, paths: Iterable[str], after: str) -> list[RecordedImport]:
    """List the imports that changed any of `paths`, newest first, back to the commit `after`."""
    span = f"{after}..HEAD" if after else "HEAD"
    found = []
    for commit in repository(tree).log("--topo-order", span, paths=paths):
        if MARK in commit.message and (provenance := read_provenance(commit.message)):
            parent = commit.parents[0] if commit.parents else ""
            found.append(RecordedImport(commit.hash, parent, provenance))
    return found


def files_at(tree: KernelTree, commit: str, paths: Iterable[str]) -> Tree:
    """Read those of `paths` that a commit has, with Unix line ends."""
    repo, wanted = repository(tree), list(paths)
    present = {file.path: file for file in repo.entries(commit, wanted)}
    return {path: tidy(repo.read(present[path])) for path in wanted if path in present}
