"""The patches under test, as the states that a tree goes through."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from freeze_tool.kernel.tree import KernelTree
from freeze_tool.patch import unified
from freeze_tool.patch.diff import effective
from freeze_tool.patch.reader import read_patches
from freeze_tool.support import cache
from freeze_tool.support.text import Changes


@dataclass(frozen=True)
class Step:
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
) -> list[Step]:
    """`patches` holds what each patch changes, on top of those before it."""
    steps: list[Step] = []
    total: dict[str, str | None] = {}
    for number, changes in enumerate(patches):
        total = effective(tree.read, {**total, **changes})
        subject = subjects[number] if subjects else ""
        steps.append(Step(subject or f"patch {number + 1}", total, changes_digest(tree, total)))
    return steps


def read_steps(tree: KernelTree, path: Path) -> list[Step]:
    patches, state, changes = read_patches(path), tree, []
    for patch in patches:
        changes.append(unified.apply(state.read, patch.files))
        state = state.overlaid(changes[-1])
    return steps_of(tree, changes, [patch.subject for patch in patches])
