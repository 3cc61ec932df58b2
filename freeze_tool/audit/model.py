"""These are the results of an audit: the base, and each change on top of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from freeze_tool.audit.excerpt import excerpt
from freeze_tool.csource.definitions import Key
from freeze_tool.git.commit import Commit
from freeze_tool.support.linediff import Hunk
from freeze_tool.upstream.snapshot import Snapshot


class Upstream(StrEnum):
    LACKS = "lacks"
    SIMILAR = "similar"
    HAS = "has"
    SUPERSEDED = "superseded"
    KERNEL_ONLY = "kernel only"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Edit:
    path: str
    line: int
    """In the tree's file; 0 for a whole file, or for something that the tree lacks."""
    old: str
    new: str
    hunk: Hunk | None = None
    """In one of upstream's files, the statements of the base and of the normalised copy."""
    key: Key | None = None
    """In a file that the kernel owns, the item's kind and name."""


@dataclass(frozen=True)
class Change:
    name: str
    edits: Sequence[Edit]
    upstream: Upstream
    since: str = ""
    """The first release that has it."""
    note: str = ""
    comment_only: bool = False
    commits: Sequence[Commit] = ()
    clashes: bool = False
    """Upstream has since changed the same lines."""

    @property
    def place(self) -> str:
        first = self.edits[0]
        return f"{first.path}:{first.line}" if first.line else first.path

    @property
    def lines(self) -> list[str]:
        return [line for edit in self.edits for line in excerpt(edit.old, edit.new)]


@dataclass(frozen=True)
class Identity:
    base: Snapshot
    version: str
    """What the tree's header says, if it says."""
    confidence: str
    """One of certain, high, medium and low."""
    why: str
    match: float
    """The percentage of the code that the tree and the base share."""


@dataclass(frozen=True)
class Audit:
    kernel: str
    identity: Identity
    newest: Snapshot
    behind: Sequence[str]
    """The releases after the tree's."""
    changes: Sequence[Change]
    notes: Sequence[str]
    """What could not be told, and what was compared with what."""
    has_history: bool
