from dataclasses import dataclass

from freeze_tool.support.text import Changes


@dataclass(frozen=True)
class Step:
    """One patch of a series. Its changes build on those of the steps before it."""

    subject: str
    body: str
    changes: Changes
    notes: str = ""
    """For below the `---`."""
