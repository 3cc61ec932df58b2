"""What became of each of the other kernel's changes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from itertools import groupby

from freeze_tool.borrow.record import Record
from freeze_tool.merge.changes import LocalChange
from freeze_tool.merge.library import Merged
from freeze_tool.support.errors import Finding

TAG = "from-kernel:"
"""With a change's number, it stands in the ledger where a rule's id would."""


class Fate(StrEnum):
    TAKEN = "taken"
    RESOLVED = "resolved"
    LEFT = "not taken"
    BOTH = "in both"
    UPSTREAM = "already upstream"
    SUPERSEDED = "superseded"


@dataclass
class Borrowed:
    path: str
    line: int
    """In the other tree."""
    where: str
    status: Fate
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


@dataclass
class Borrowing:
    """It fills as the import goes on."""

    record: Record
    merged: Merged
    """The other kernel's merge into the release."""
    verdicts: Sequence[LocalChange]
    """That merge's. The first of `changes` are the same ones, in this order."""
    changes: list[Borrowed] = field(default_factory=list)

    def add(self, change: Borrowed) -> str:
        """Gives its tag."""
        self.changes.append(change)
        return f"{TAG}{len(self.changes) - 1}"

    def tagged(self, rule: str) -> Borrowed | None:
        number = rule.removeprefix(TAG)
        return self.changes[int(number)] if rule.startswith(TAG) and number.isdigit() else None

    def having(self, *fates: Fate) -> list[Borrowed]:
        return [change for fate in fates for change in self.changes if change.status == fate]

    @property
    def source(self) -> str:
        return f"{self.record.name}, whose copy is {self.record.base.name}"

    def listed(self, *fates: Fate) -> list[str]:
        """For a message: one item for each file and reason."""
        found = []
        ordered = sorted(self.having(*fates), key=lambda change: (change.path, change.note))
        for (path, note), some in groupby(ordered, lambda change: (change.path, change.note)):
            names = dict.fromkeys(c.where or f"line {c.line}" for c in some if c.line)
            text = f"{path}: {', '.join(names)}" if names else path
            found.append(f"{text}; {note}" if note else text)
        return found

    def summary(self) -> Iterator[str]:
        tally = Counter(change.status for change in self.changes)
        totals = ", ".join(f"{tally[fate]} {fate}" for fate in Fate if tally[fate])
        yield f"Changes of {self.source}: {totals or 'none'}"
        for change in self.having(Fate.TAKEN, Fate.RESOLVED, Fate.LEFT):
            yield f"  {change.status:<17}{change.place}" + (
                f": {change.note}" if change.note else ""
            )
        for fate in (Fate.BOTH, Fate.UPSTREAM, Fate.SUPERSEDED):
            yield from (f"  {fate:<17}{line}" for line in self.listed(fate))

    def as_json(self) -> dict[str, object]:
        changes = [asdict(change) for change in self.changes]
        return {"name": self.record.name, "base": self.record.base.name, "changes": changes}

    def warnings(self) -> Iterator[Finding]:
        for change in self.having(Fate.LEFT):
            message = f"{self.record.name}'s change at {change.place} is not taken: {change.reason}"
            yield Finding(
                "not-taken", message, hint="Copy it by hand if you need it.", severity="warning"
            )
