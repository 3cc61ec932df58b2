"""What became of each change that the kernel made."""

from dataclasses import dataclass
from enum import StrEnum


class Status(StrEnum):
    KEPT = "kept"
    ALREADY_UPSTREAM = "already upstream"
    SUPERSEDED = "superseded"
    RESOLVED = "resolved"
    DISCARDED = "discarded"
    CONFLICT = "in conflict"


@dataclass(frozen=True)
class LocalChange:
    path: str
    line: int
    """In the tree's file, before the import."""
    where: str
    """The function, type or macro."""
    old: str
    new: str
    """The base's text and the kernel's, both after the passes."""
    status: Status
    reason: str = ""
    comment_only: bool = False

    @property
    def place(self) -> str:
        place = f"{self.path}:{self.line}" if self.line else self.path
        return f"{place} ({self.where})" if self.where else place
