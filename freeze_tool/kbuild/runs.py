"""Hold what `verify` and `bench` share: the patches under test, the logs, and text tables."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from freeze_tool.kernel.tree import KernelTree
from freeze_tool.patch import diff
from freeze_tool.patch.diff import effective
from freeze_tool.patch.reader import read_patches
from freeze_tool.support import cache, files
from freeze_tool.support.text import Changes

# The patches under test, as the states that a tree goes through.


@dataclass(frozen=True)
class PatchedState:
    subject: str
    changes: Changes
    """This patch and all before it."""
    digest: str


def changes_digest(tree: KernelTree, changes: Changes) -> str:
    """Names a diff by the files before and after it, whatever its message or its context lines."""
    parts = []
    for path, new in effective(tree.read, changes).items():
        parts += [path, *("-" if text is None else f"+{text}" for text in (tree.read(path), new))]
    return cache.digest(*parts)


def steps_of(
    tree: KernelTree, patches: Sequence[Changes], subjects: Sequence[str] = ()
) -> list[PatchedState]:
    """`patches` holds what each patch changes, on top of those before it."""
    steps: list[PatchedState] = []
    total: dict[str, str | None] = {}
    for number, changes in enumerate(patches):
        total = effective(tree.read, {**total, **changes})
        subject = subjects[number] if subjects else ""
        steps.append(
            PatchedState(subject or f"patch {number + 1}", total, changes_digest(tree, total))
        )
    return steps


def read_steps(tree: KernelTree, path: Path) -> list[PatchedState]:
    patches, state, changes = read_patches(path), tree, []
    for patch in patches:
        changes.append(diff.apply(state.read, patch.files))
        state = state.overlaid(changes[-1])
    return steps_of(tree, changes, [patch.subject for patch in patches])


# The folder in which a run keeps its logs and the command that repeats it.


RESULT = "result.json"


class Logs:
    def __init__(self, kind: str, digest: str, command: str, folder: Path | None = None) -> None:
        name = f"{kind}-{digest[:12]}-{cache.digest(command)[:6]}"
        self.folder = folder.absolute() if folder else cache.claim(cache.root() / "logs" / name)
        self.command = command
        # If this run is cut short, an earlier one's result must not pass for its own.
        (self.folder / RESULT).unlink(missing_ok=True)
        self.keep("command", f"{command}\n", ".txt")

    def keep(self, name: str, text: str, suffix: str = ".log") -> str:
        """Returns the file's path."""
        path = self.folder / (re.sub(r"[^\w.-]+", "-", name) + suffix)
        files.write_whole(path, text, durable=False)
        return str(path)


def table(rows: Sequence[Sequence[str]], left: int) -> str:
    """Aligned columns, the first `left` of them to the left."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = (
        "  ".join(
            cell.ljust(width) if index < left else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    )
    return "\n".join(lines)
