"""Say what became of each of the other kernel's changes, and find those that both kernels made.

There are two merges. The first has the other kernel on the left and the release on the right. The
second has this tree on the left and the first one's result on the right. A report on one of the
other kernel's changes reads both: the first says whether it fits the release, and the second
whether this tree has it too, or overrode it in a conflict.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from itertools import groupby

from freeze_tool.csource import lexer
from freeze_tool.csource.statements import keys
from freeze_tool.from_kernel.record import KernelRecord, RecordedEdit
from freeze_tool.merge.verdicts import RIGHT, Change, Verdict
from freeze_tool.passes.run import Transformed
from freeze_tool.support.errors import Finding
from freeze_tool.vendored.changes import LocalChange
from freeze_tool.vendored.merging import Merged

TAG = "from-kernel:"
"""With a change's number, it stands in the ledger where a rule's id would."""


class BorrowedAs(StrEnum):
    TAKEN = "taken"
    RESOLVED = "resolved"
    LEFT = "not taken"
    BOTH = "in both"
    UPSTREAM = "already upstream"
    SUPERSEDED = "superseded"


_FATES = {
    Verdict.MERGES: BorrowedAs.TAKEN,
    Verdict.RESOLVED: BorrowedAs.RESOLVED,
    Verdict.SAME: BorrowedAs.UPSTREAM,
    Verdict.NO_PLACE: BorrowedAs.SUPERSEDED,
}


@dataclass
class Borrowed:
    """One line of the report."""

    path: str
    line: int
    """In the other tree."""
    where: str
    status: BorrowedAs
    reason: str = ""
    commit: str = ""
    old: str = ""
    new: str = ""

    @property
    def place(self) -> str:
        place = f"{self.path}:{self.line}" if self.line else self.path
        return f"{place} ({self.where})" if self.where else place

    @property
    def note(self) -> str:
        return "; ".join(filter(None, [self.commit, self.reason]))


def _effect(change: Change) -> tuple[Counter[str], Counter[str]]:
    """Count the tokens that a change adds and removes, which do not depend on its base."""
    read = keys if change.comment_only else lexer.words
    old, new = Counter(read(change.old)), Counter(read(change.new))
    return new - old, old - new


def _is_shared(ours: Change, theirs: Change) -> bool:
    """Say whether this tree's merge found a change in its target because of the other kernel's."""
    if ours.ref != RIGHT or theirs.verdict not in (Verdict.MERGES, Verdict.RESOLVED):
        return False
    names = {(theirs.path, theirs.where), *((to.path, to.name) for to in theirs.went_to)}
    if (ours.path, ours.where) not in names:
        return False
    # One tree may have made in two steps what the other made in one.
    new = set(keys(ours.new)) - set(keys(ours.old))
    return _effect(ours) == _effect(theirs) or (bool(new) and new <= set(keys(theirs.new)))


def _is_whole(tag: str, ours: Merged) -> bool:
    """Say whether this tree's merge has every line that the change with this tag wrote."""
    documents = ours.target.documents if ours.target else {}
    written = Counter(
        (path, line)
        for path, document in documents.items()
        for line, rules in zip(document.source_lines, document.line_rules, strict=True)
        if tag in rules
    )
    paths = {path for path, _ in written}
    held = Counter((p, each.line) for p in paths for each in ours.origins(p) if tag in each.rules)
    return bool(written) and written <= held


def _fate(theirs: LocalChange, tag: str, ours: Merged | None) -> tuple[BorrowedAs, str]:
    """Word the verdicts of both merges on one of the other kernel's changes."""
    if ours and theirs.verdict in (Verdict.MERGES, Verdict.RESOLVED):
        places = {(to.path, to.name) for to in theirs.went_to}
        for change in reversed(ours.changes):
            meets = any((to.path, to.name) in places for to in change.went_to)
            if change.verdict == Verdict.RESOLVED and meets and not _is_whole(tag, ours):
                return BorrowedAs.RESOLVED, f"against this tree's own change, {change.reason}"
        same = (change for change in ours.changes if _is_shared(change, theirs))
        if theirs.verdict == Verdict.MERGES and _effect(theirs) in map(_effect, same):
            return BorrowedAs.BOTH, ""
    return _FATES[theirs.verdict], theirs.reason


@dataclass
class Borrowing:
    """All that an import takes from another kernel."""

    record: KernelRecord
    merged: Merged
    """The other kernel's merge into the release."""
    edits: Sequence[RecordedEdit]
    """For each change of that merge, the record's edit that it came from."""
    items: list[Borrowed] = field(default_factory=list)
    """The changes outside upstream's files, which are added as the import comes to them."""
    ours: Merged | None = None
    """This tree's merge, once it is made."""

    def add(self, item: Borrowed) -> str:
        """Add one of `items`, and give its tag."""
        self.items.append(item)
        return f"{TAG}{len(self.edits) + len(self.items) - 1}"

    @cached_property
    def _in_upstreams_files(self) -> list[Borrowed]:
        found = []
        for number, (change, edit) in enumerate(zip(self.merged.changes, self.edits, strict=True)):
            fate, reason = _fate(change, f"{TAG}{number}", self.ours)
            place = change.path, edit.line, change.where
            found.append(Borrowed(*place, fate, reason, edit.commit, change.old, change.new))
        return found

    @property
    def changes(self) -> list[Borrowed]:
        """List every change, in the order of their tags."""
        return [*self._in_upstreams_files, *self.items]

    def credited(self, change: LocalChange) -> LocalChange:
        """Name the other kernel in one of this tree's changes, if both made it."""
        if any(_is_shared(change, theirs) for theirs in self.merged.changes):
            return replace(change, also_in=self.record.name)
        return change

    def blamed(self, findings: Sequence[Finding], target: Transformed) -> Iterator[Finding]:
        """Move each finding on a line that the other kernel wrote to that kernel's change."""
        theirs = {
            (document.source, line): change
            for document in target.documents.values()
            for line, rules in zip(document.source_lines, document.line_rules, strict=True)
            for change in filter(None, map(self.tagged, rules))
        }
        hint = f"This is at a change of {self.record.name}'s. Backport what it needs first."
        for finding in findings:
            if change := theirs.get((finding.path, finding.line)):
                yield replace(finding, path=change.path, line=change.line, hint=hint)
            else:
                yield finding

    def tagged(self, rule: str) -> Borrowed | None:
        number = rule.removeprefix(TAG)
        return self.changes[int(number)] if rule.startswith(TAG) and number.isdigit() else None

    def having(self, *fates: BorrowedAs) -> list[Borrowed]:
        return [change for fate in fates for change in self.changes if change.status == fate]

    @property
    def source(self) -> str:
        return f"{self.record.name}, whose copy is {self.record.base.name}"

    def listed(self, *fates: BorrowedAs) -> list[str]:
        """List the changes with these fates for a message, one item for each file and reason."""
        found = []
        ordered = sorted(self.having(*fates), key=lambda change: (change.path, change.note))
        for (path, note), some in groupby(ordered, lambda change: (change.path, change.note)):
            names = dict.fromkeys(c.where or f"line {c.line}" for c in some if c.line)
            text = f"{path}: {', '.join(names)}" if names else path
            found.append(f"{text}; {note}" if note else text)
        return found

    def summary(self) -> Iterator[str]:
        tally = Counter(change.status for change in self.changes)
        totals = ", ".join(f"{tally[fate]} {fate}" for fate in BorrowedAs if tally[fate])
        yield f"Changes of {self.source}: {totals or 'none'}"
        for change in self.having(BorrowedAs.TAKEN, BorrowedAs.RESOLVED, BorrowedAs.LEFT):
            yield f"  {change.status:<17}{change.place}" + (
                f": {change.note}" if change.note else ""
            )
        for fate in (BorrowedAs.BOTH, BorrowedAs.UPSTREAM, BorrowedAs.SUPERSEDED):
            yield from (f"  {fate:<17}{line}" for line in self.listed(fate))

    def as_json(self) -> dict[str, object]:
        changes = [asdict(change) for change in self.changes]
        return {"name": self.record.name, "base": self.record.base.name, "changes": changes}

    def warnings(self) -> Iterator[Finding]:
        for change in self.having(BorrowedAs.LEFT):
            message = f"{self.record.name}'s change at {change.place} is not taken: {change.reason}"
            yield Finding(
                "not-taken", message, hint="Copy it by hand if you need it.", severity="warning"
            )
