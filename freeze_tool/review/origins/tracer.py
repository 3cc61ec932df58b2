"""What the tracers of all kinds of file share."""

from abc import ABC, abstractmethod

from freeze_tool.merge.changes import LocalChange, Status
from freeze_tool.recipe.schema import Ruleset
from freeze_tool.review.model import Kind, Origin

UNEXPLAINED = Origin(Kind.UNEXPLAINED, "unexplained", "Regenerating the import does not give this")
REPLACED = Origin(
    Kind.MIGRATION, "old copy", "It has no base to merge against, and is replaced whole"
)
KINDS = {Status.KEPT: Kind.KEPT, Status.RESOLVED: Kind.RESOLUTION}


def of_rule(rules: Ruleset, name: str, otherwise: str = "") -> Origin:
    return Origin(Kind.RULE, name, rules.by_id[name].reason if name in rules.by_id else otherwise)


def of_change(change: LocalChange) -> Origin:
    detail = ": ".join(filter(None, [change.status, change.reason]))
    return Origin(KINDS.get(change.status, Kind.DROPPED), change.where or change.place, detail)


class Tracer(ABC):
    """For one file. Lines count from 1, in the regenerated file and in the tree's."""

    fallback: Origin

    @abstractmethod
    def added(self, line: int) -> Origin | None: ...

    @abstractmethod
    def removed(self, line: int) -> Origin | None: ...
