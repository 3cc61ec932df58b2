"""What became of each change that the kernel made.

Logic reads `status`, `why` and the evidence. `reason` says the same to people.
"""

from dataclasses import KW_ONLY, dataclass
from enum import StrEnum

from freeze_tool.support.linediff import Hunk


class Status(StrEnum):
    KEPT = "kept"
    ALREADY_UPSTREAM = "already upstream"
    SUPERSEDED = "superseded"
    RESOLVED = "resolved"
    DISCARDED = "discarded"
    CONFLICT = "in conflict"


class Why(StrEnum):
    """The ground for a status. The notes name the fields that hold the evidence."""

    # Kept, in each of `went_to`.
    APPLIES = "applies"
    """Upstream left these statements and their neighbours alone."""
    MERGED_BY_TOKENS = "merged-by-tokens"
    """Upstream changed the same statement, or the next."""
    OWN_FILE = "own-file"
    FILE_REMOVED = "file-removed"

    # Already upstream: `ref` has it.
    SAME_EDIT = "same-edit"
    SAME_TEST = "same-test"
    """The kernel added a test that upstream makes at the same place, in other words."""
    FILE_REMOVED_UPSTREAM = "file-removed-upstream"

    # Superseded.
    DEFINITION_GONE = "definition-gone"
    """The function, type or macro has no successor in the target."""
    STATEMENT_GONE = "statement-gone"
    """The definition lives on, without what the kernel edited and without `vanished`."""
    COMMENT_REWRITTEN = "comment-rewritten"
    GENERATED = "generated"
    """An export or module tag, which the module's own file now holds."""
    STRIPPED = "stripped"
    """It lies in a branch that is dead in the kernel, and that `rules` take out."""

    # Resolved: `conflict` is the key.
    RESOLUTION = "resolution"
    PREFERRED = "preferred"

    DISCARD_LOCAL = "discard-local"
    UNSETTLED = "unsettled"
    """In conflict: `conflict` is the key."""


STATUS_OF = {
    Why.APPLIES: Status.KEPT,
    Why.MERGED_BY_TOKENS: Status.KEPT,
    Why.OWN_FILE: Status.KEPT,
    Why.FILE_REMOVED: Status.KEPT,
    Why.SAME_EDIT: Status.ALREADY_UPSTREAM,
    Why.SAME_TEST: Status.ALREADY_UPSTREAM,
    Why.FILE_REMOVED_UPSTREAM: Status.ALREADY_UPSTREAM,
    Why.DEFINITION_GONE: Status.SUPERSEDED,
    Why.STATEMENT_GONE: Status.SUPERSEDED,
    Why.COMMENT_REWRITTEN: Status.SUPERSEDED,
    Why.GENERATED: Status.SUPERSEDED,
    Why.STRIPPED: Status.SUPERSEDED,
    Why.RESOLUTION: Status.RESOLVED,
    Why.PREFERRED: Status.RESOLVED,
    Why.DISCARD_LOCAL: Status.DISCARDED,
    Why.UNSETTLED: Status.CONFLICT,
}

TARGET = "the target"
"""The `ref` of a change that the target itself has."""


class Relation(StrEnum):
    """How a definition of the target descends from one of the base."""

    SAME = "same"
    MOVED = "moved"
    """The same name, in another file."""
    RENAMED = "renamed"
    EXTRACTED = "extracted"
    """A new helper, which the old name calls."""
    SPLIT = "split"
    """One of several that have the code now."""


@dataclass(frozen=True)
class Destination:
    """A place in the result."""

    path: str
    name: str
    """The function, type or macro. Empty for a place between definitions."""
    relation: Relation = Relation.SAME


@dataclass(frozen=True)
class LocalChange:
    path: str
    line: int
    """In the tree's file, before the import. 0 for a whole file."""
    where: str
    """The function, type or macro."""
    old: str
    new: str
    """The base's text and the kernel's, both after the passes."""
    status: Status
    reason: str = ""
    comment_only: bool = False
    _: KW_ONLY
    why: Why
    last_line: int = 0
    """`new` stands on the tree's lines from `line` to this. For a deletion it is `line - 1`."""
    base_line: int = 0
    """Where `old` starts in the base's file, after the passes."""
    hunk: Hunk | None = None
    """`old` and `new` as statements of those files. None for a file, or for what rules strip."""
    went_to: tuple[Destination, ...] = ()
    """Where the result has the change, or its resolution."""
    ref: str = ""
    """`TARGET`, or the name of a tag or commit on the way to it."""
    vanished: tuple[str, ...] = ()
    """Names that the edited code used and that the target has dropped."""
    rules: tuple[str, ...] = ()
    conflict: str = ""

    @property
    def place(self) -> str:
        place = f"{self.path}:{self.line}" if self.line else self.path
        return f"{place} ({self.where})" if self.where else place
