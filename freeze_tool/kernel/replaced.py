"""What is lost when a copy that has no base is replaced whole."""

from collections.abc import Iterable, Iterator, Sequence

from freeze_tool.kernel import imports
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.support.errors import Finding
from freeze_tool.support.text import tidy


def own_commits(tree: KernelTree, header: str, paths: Sequence[str]) -> tuple[str, ...]:
    """One line for each commit to `paths` but the one that brought `header`, newest first."""
    if not tree.has_history:
        return ()
    repo = imports.repository(tree)
    origin = repo.log("--no-merges", "--diff-filter=A", paths=[header])[-1:]
    return tuple(str(each) for each in repo.log("--no-merges", paths=paths) if each not in origin)


def uncommitted(tree: KernelTree, paths: Iterable[str]) -> Iterator[Finding]:
    """No commit lists these changes, and they are lost with the rest."""
    if not tree.has_history:
        return
    for path, committed in imports.files_at(tree, "HEAD", paths).items():
        if committed != tidy(tree.read(path) or ""):
            message = "this file has changes that are not committed, and they are not carried over"
            yield Finding("removed", message, path, severity="warning")
