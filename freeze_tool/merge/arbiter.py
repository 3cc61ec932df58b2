"""The user's answers to conflicts, and the record of a whole merge."""

from dataclasses import dataclass, field

from freeze_tool.merge import marks
from freeze_tool.merge.changes import LocalChange, Why
from freeze_tool.merge.resolutions import Conflict, Resolution, Resolutions


@dataclass
class Arbiter:
    """Settles conflicts as the user asked, and keeps the record of the whole merge."""

    resolutions: Resolutions = field(default_factory=dict)
    prefer: str | None = None
    discard: bool = False
    changes: list[LocalChange] = field(default_factory=list)
    conflicts: list[Conflict] = field(default_factory=list)
    used: list[Resolution] = field(default_factory=list)
    marking: bool = False
    """Mark each open conflict in the result, which is then good only for showing them."""

    def has_answer(self, conflict: Conflict) -> bool:
        saved = self.resolutions.get(conflict.key)
        return bool(saved and saved.take)

    def settle(self, conflict: Conflict) -> tuple[str, Why, str]:
        """The text to use, with the ground and the reason to report."""
        if self.has_answer(conflict):
            saved = self.resolutions[conflict.key]
            self.used.append(saved)
            side = "the text given" if saved.take == "text" else f"the {saved.take} side"
            return saved.apply(conflict), Why.RESOLUTION, f"conflict {saved.key}: took {side}"
        if self.prefer:
            text = conflict.kernel if self.prefer == "kernel" else conflict.upstream
            return text, Why.PREFERRED, f"conflict {conflict.key}: --prefer {self.prefer}"
        if marks.holds_a_mark(conflict):
            # Its sides, and so its key, depend on the answer to another. It waits for that.
            return conflict.upstream, Why.UNSETTLED, conflict.why
        self.conflicts.append(conflict)
        text = marks.marked(conflict) if self.marking else conflict.upstream
        return text, Why.UNSETTLED, conflict.why
