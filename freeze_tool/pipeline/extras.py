"""Where --from-kernel and --keep-exports step into an import. Without them, it changes nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from freeze_tool.borrow.record import Record
from freeze_tool.borrow.report import Borrowing
from freeze_tool.borrow.take import OwnedFiles, onto_release
from freeze_tool.merge.changes import LocalChange
from freeze_tool.merge.library import Merged, WrapperMerges
from freeze_tool.merge.resolutions import Conflict
from freeze_tool.passes.run import Transformed, transform
from freeze_tool.pipeline.options import Options
from freeze_tool.support.errors import Finding
from freeze_tool.upstream.snapshot import Snapshot
from freeze_tool.vendored.library import Vendored
from freeze_tool.wiring import frozen
from freeze_tool.wiring.adapt import Existing


@dataclass
class Extras:
    vendored: Vendored
    options: Options
    wrappers: WrapperMerges
    borrowing: Borrowing | None = None

    def target(self, release: Snapshot) -> Transformed:
        if not self.options.from_kernel:
            return transform(release.files, self.vendored.recipe)
        record = Record.unpacked(self.options.from_kernel)
        target, self.borrowing = onto_release(record, release, self.vendored, self.wrappers.choices)
        return target

    def amending(self, existing: Existing) -> Existing:
        rules, facts = self.vendored.written_recipe, self.vendored.facts
        steps = list(existing.amendments)
        if self.borrowing:
            steps.append(OwnedFiles(self.borrowing, rules, facts, self.wrappers).amend)
        if not self.options.keep_exports:
            return replace(existing, amendments=steps)
        steps.append(partial(frozen.out_of_line, self.vendored.copy, rules))
        exported = frozen.exported(self.vendored.copy)

        def is_used(name: str) -> bool:
            # A module that is not in the tree may call any export.
            return name in exported or existing.used_by_callers(name)

        return replace(existing, amendments=steps, used_by_callers=is_used, adds_wrappers=False)

    def findings(self, found: Sequence[Finding], target: Transformed) -> list[Finding]:
        """Say which findings are in the other kernel's lines, and add its warnings."""
        if not self.borrowing:
            return list(found)
        return [*self.borrowing.blamed(found, target), *self.borrowing.warnings()]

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
