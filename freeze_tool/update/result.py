"""An update holds what an import would change in a tree, and what to tell people about it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from freeze_tool.cleanup.outcome import Cleanup
from freeze_tool.from_kernel.report import Borrowing
from freeze_tool.glue.adapt import Wired
from freeze_tool.glue.editing import Adaptation
from freeze_tool.judge.judge import Judgement
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.passes.run import Transformed
from freeze_tool.patch.mail import Step
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support.errors import Finding
from freeze_tool.support.text import Changes, Tree
from freeze_tool.update.abi import Abi
from freeze_tool.update.options import Options
from freeze_tool.update.origins import Origins
from freeze_tool.upstream.snapshot import Snapshot
from freeze_tool.vendored.base import Base
from freeze_tool.vendored.changes import LocalChange
from freeze_tool.vendored.library import Vendored
from freeze_tool.vendored.merging import Merged
from freeze_tool.vendored.resolutions import Resolution


@dataclass(frozen=True)
class Update:
    vendored: Vendored
    """The library as it is before the update."""
    release: Snapshot
    base: Base | None
    """None if the tree's copy was made by hand, and is replaced."""
    options: Options
    # The stages, each in the kernel's paths.
    transformed: Transformed
    merged: Merged
    wired: Wired
    formatted: Tree
    # What the patch does, in this order.
    preparation: tuple[Step, ...]
    library: Changes
    cleanup: Cleanup
    # What to tell people.
    local: tuple[LocalChange, ...]
    resolutions: tuple[Resolution, ...]
    adaptations: tuple[Adaptation, ...]
    history: tuple[str, ...]
    """With no base, the tree's own commits to the files that are replaced."""
    warnings: tuple[Finding, ...]
    judgement: Judgement
    borrowing: Borrowing | None = None
    """With --from-kernel. `transformed` then holds the other kernel's changes too."""
    abi: Abi | None = None
    """With --keep-exports, what changes for modules that were built before."""

    @property
    def tree(self) -> KernelTree:
        return self.vendored.tree

    @property
    def recipe(self) -> Recipe:
        return self.vendored.recipe

    @property
    def interface(self) -> Sequence[Finding]:
        return self.abi.described if self.abi else ()

    @property
    def changes(self) -> Changes:
        steps = (*(step.changes for step in self.preparation), self.library, self.cleanup.changes)
        return {path: text for changes in steps for path, text in changes.items()}

    @cached_property
    def origins(self) -> Origins:
        return Origins(
            tree=self.tree,
            recipe=self.recipe,
            release=self.release.files,
            preparation=self.preparation,
            merged=self.merged,
            wired=self.wired.files,
            library=self.library,
            formatted=self.formatted,
            cleanup=self.cleanup,
            local=self.local,
            adaptations=self.adaptations,
        )

    @cached_property
    def is_reimport(self) -> bool:
        """Whether the tree has this release already, in the form that other rules gave it."""
        if self.base is None or self.base.doubtful:
            return False
        return self.base.snapshot.digest(self.recipe) == self.release.digest(self.recipe)
