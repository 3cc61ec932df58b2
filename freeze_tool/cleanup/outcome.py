"""Hold the mappings that a cleanup rewrote, and those that it left with the reason for each."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field

from freeze_tool.patch.mail import wrap
from freeze_tool.support.text import count


class Leave(Exception):
    """A mapping must stay. The message is the reason."""


@dataclass(frozen=True, order=True)
class Rewrite:
    path: str
    line: int
    function: str
    helper: str
    mappings: int = 1

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.helper}() in {self.function}()"


@dataclass(frozen=True, order=True)
class Left:
    path: str
    line: int
    reason: str
    function: str = ""

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: left: {self.reason}"


@dataclass(frozen=True)
class Cleanup:
    """The result of a cleanup. Lines are those of the mappings before the change."""

    changes: dict[str, str] = field(default_factory=dict)
    rewrites: Sequence[Rewrite] = ()
    left: Sequence[Left] = ()

    def as_json(self) -> dict[str, object]:
        return {
            "files": sorted(self.changes),
            "rewrites": [asdict(rewrite) for rewrite in self.rewrites],
            "left": [asdict(left) for left in self.left],
        }

    def describe(self) -> str:
        """A paragraph and a list for a commit message, or "" if nothing changed."""
        if not self.rewrites:
            return ""
        summary = (
            f"Use the highmem helpers in {count(len(self.rewrites), 'place')} where a page is "
            "mapped for a single copy or fill that stays within it. The changes were made with "
            "Coccinelle:"
        )
        items = [wrap(str(rewrite), "- ") for rewrite in self.rewrites]
        return "\n".join([wrap(summary), "", *items])
