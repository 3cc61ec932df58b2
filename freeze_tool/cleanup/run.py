"""The cleanup of a set of files, from start to end."""

from collections.abc import Sequence

from freeze_tool import tools
from freeze_tool.cleanup.outcome import Cleanup
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.progress import Progress, silent


def clean(
    tree: KernelTree, paths: Sequence[str] | None = None, progress: Progress = silent
) -> Cleanup:
    tools.require("spatch")
    return Cleanup()
