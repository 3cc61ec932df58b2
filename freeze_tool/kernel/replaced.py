"""What is lost when a copy that has no base is replaced whole."""

from collections.abc import Iterable, Iterator, Sequence

from freeze_tool.kernel import imports
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.support.errors import Finding
from freeze_tool.support.text import tidy


def own_commits(tree: KernelTree, header: str, paths: Sequence[str]) -> tuple[str, ...]:
    """List the commits to `paths` that replacing the copy would lose, newest first.

    The commit that added `header` brought the copy, so it is left out.
    """
    if not tree.has_history:
        return ()
    repo = imports.repository(tree)
    origin = repo.log("--no-merges", "--diff-filter=A", paths=[header])[-1:]
    return tuple(str(each) for each in repo.log("--no-merges", paths=paths) if each not in origin)


def uncommitted(tree: KernelTree, paths: Iterable[str]) -> Iterator[Finding]:
    """Warn of the changes that replacing the copy would lose, and that no commit lists."""
    if not tree.has_history:
        return
    for path, committed in imports.files_at(tree, "HEAD", paths).items():
        if committed != tidy(tree.read(path) or ""):
            message = "this file has changes that are not committed, and they are not carried over"
            yield Finding("removed", message, path, severity="warning")
