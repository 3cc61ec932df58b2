"""Where --from-kernel and --keep-exports step into an import. Without them, it changes nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from freeze_tool.borrow.record import Record
from freeze_tool.borrow.report import Borrowing
from freeze_tool.borrow.take import OwnedFiles, onto_release
from freeze_tool.kernel.probe import Facts
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.merge.changes import LocalChange
from freeze_tool.merge.library import Merged, WrapperMerges
from freeze_tool.merge.normalise import read_copy
from freeze_tool.merge.resolutions import Conflict
from freeze_tool.passes.run import Transformed, transform
from freeze_tool.pipeline.options import Options
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support.errors import Finding
from freeze_tool.support.text import Tree
from freeze_tool.upstream.snapshot import Snapshot, Source
from freeze_tool.wiring import frozen
from freeze_tool.wiring.adapt import Existing, Wired


@dataclass
class Extras:
    tree: KernelTree
    rules: Recipe
    facts: Facts
    options: Options
    wrappers: WrapperMerges
    borrowing: Borrowing | None = None

    @cached_property
    def _before(self) -> Tree:
        """Read here, since a copy that is replaced whole has exports too."""
        return read_copy(self.tree, self.rules)

    def target(self, release: Snapshot, sources: Sequence[Source]) -> Transformed:
        if not self.options.from_kernel:
            return transform(release.files, self.facts.tailor(self.rules))
        record = Record.unpacked(self.options.from_kernel)
        inputs = record, release, sources, self.rules, self.facts, self.wrappers.choices
        target, self.borrowing = onto_release(*inputs)
        return target

    def amending(self, existing: Existing) -> Existing:
        steps = list(existing.amendments)
        if self.borrowing:
            steps.append(OwnedFiles(self.borrowing, self.rules, self.facts, self.wrappers).amend)
        if not self.options.keep_exports:
            return replace(existing, amendments=steps)
        steps.append(partial(frozen.out_of_line, self._before, self.rules))
        exported = frozen.exported(self._before)

        def is_used(name: str) -> bool:
            # A module that is not in the tree may call any export.
            return name in exported or existing.used_by_callers(name)

        return replace(existing, amendments=steps, used_by_callers=is_used, adds_wrappers=False)

    def findings(
        self, found: Sequence[Finding], target: Transformed, after: Tree, wired: Wired
    ) -> list[Finding]:
        """`found`, and what the options add to them."""
        result = list(found)
        if self.borrowing:
            result = [*self.borrowing.blamed(found, target), *self.borrowing.warnings()]
        if self.options.keep_exports:
            result += frozen.lost(self._before, after, wired.symbols)
        return result

    @property
    def borrowed_text(self) -> str:
        return "".join(item.new for item in self.borrowing.record.items) if self.borrowing else ""

    def local(self, merged: Merged) -> Sequence[LocalChange]:
        """List this tree's own changes."""
        changes = [*merged.changes, *self.wrappers.changes]
        return list(map(self.borrowing.credited, changes)) if self.borrowing else changes

    def conflicts(self, merged: Merged) -> Sequence[Conflict]:
        """List the conflicts of all the import's merges, in the order in which they came up."""
        theirs = self.borrowing.merged.conflicts if self.borrowing else ()
        return [*theirs, *merged.conflicts, *self.wrappers.conflicts]
