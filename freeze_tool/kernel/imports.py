"""The imports that a tree's history records. Whether one still stands is for its content to say."""

from collections.abc import Iterable
from dataclasses import dataclass

from freeze_tool.kernel.tree import KernelTree
from freeze_tool.patch.provenance import MARK, Provenance, read_provenance
from freeze_tool.support import gitenv
from freeze_tool.support.text import Tree, tidy


@dataclass(frozen=True)
class RecordedImport:
    commit: str
    parent: str
    """Empty for the first commit, and for the one at which a shallow clone ends."""
    provenance: Provenance


def log(tree: KernelTree, *words: str) -> str:
    plain = ("--no-patch", "--no-notes", "--no-follow", "--no-textconv", "--encoding=UTF-8")
    return gitenv.in_repository(tree.root, "--literal-pathspecs", "log", *plain, *words).out


def recorded_imports(tree: KernelTree, paths: Iterable[str], after: str) -> list[RecordedImport]:
    """Those that changed any of `paths`, newest first. `after` is a commit to stop at, or empty."""
    span = f"{after}..HEAD" if after else "HEAD"
    found = []
    entries = log(tree, "-z", "--topo-order", "--format=%H %P%n%B", span, "--", *paths)
    for entry in entries.split("\0"):
        hashes, _, message = entry.partition("\n")
        if MARK in message and (provenance := read_provenance(message)):
            commit, *parents = hashes.split()
            found.append(RecordedImport(commit, parents[0] if parents else "", provenance))
    return found


def files_at(tree: KernelTree, commit: str, paths: Iterable[str]) -> Tree:
    """Those of `paths` that a commit has, with Unix line ends."""

    def git(*words: str) -> str:
        return gitenv.in_repository(tree.root, "--literal-pathspecs", *words).out

    wanted = list(paths)
    listed = git("ls-tree", "-z", "--name-only", commit, "--", *wanted).split("\0")
    present = [path for path in wanted if path in listed]
    return {path: tidy(git("cat-file", "blob", f"{commit}:{path}")) for path in present}
