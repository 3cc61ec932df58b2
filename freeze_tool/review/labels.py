"""The update's origins as a review names them: a kind, a label and a reason."""

from collections.abc import Mapping
from functools import cached_property

from freeze_tool.merge.changes import LocalChange, Status
from freeze_tool.patch.step import Step
from freeze_tool.pipeline.origins import model as origins
from freeze_tool.pipeline.update import Update
from freeze_tool.review.borrowed import behind
from freeze_tool.review.history import History, Removers
from freeze_tool.review.model import Kind, Origin
from freeze_tool.support.text import tidy
from freeze_tool.wiring import note

UNEXPLAINED = Origin(Kind.UNEXPLAINED, "unexplained", "Regenerating the import does not give this")
FORMATTING = Origin(Kind.FORMATTING, "layout")
_REPLACED = Origin(
    Kind.MIGRATION, "old copy", "It has no base to merge against, and is replaced whole"
)
_KINDS = {Status.KEPT: Kind.KEPT, Status.RESOLVED: Kind.RESOLUTION}


def _of_change(change: LocalChange) -> Origin:
    detail = ": ".join(filter(None, [change.status, change.reason]))
    return Origin(_KINDS.get(change.status, Kind.DROPPED), change.where or change.place, detail)


class Labels:
    """For one file. Lines count from 1, in the regenerated file and in the tree's.

    None means that a line has no story of its own, as with a brace that the diff happened to pair
    otherwise. It then goes with its neighbours.
    """

    def __init__(self, path: str, update: Update, history: History) -> None:
        self._path, self._update, self._history = path, update, history
        self._after, self._removed = update.origins.after(path), update.origins.removed(path)

    def _of_rule(self, name: str, what: str = "") -> Origin:
        rule = self._update.rules.by_id.get(name)
        reason = rule.reason if rule else ""
        return Origin(Kind.RULE, name, ". ".join(filter(None, [what, reason])))

    def _of(self, origin: origins.Origin | None) -> Origin | None:
        if self._update.borrowing and (theirs := behind(origin, self._update)):
            detail = ": ".join(filter(None, [theirs.place, theirs.note]))
            return Origin(Kind.BORROWED, self._update.borrowing.record.name, detail)
        match origin:
            case origins.UpstreamLine(instead_of=LocalChange() as change):
                return _of_change(change)
            case origins.UpstreamLine(rules=(rule, *_)) | origins.Stripped(rules=(rule, *_)):
                return self._of_rule(rule)
            case LocalChange():
                return _of_change(origin)
            case note.Adaptation(kind=note.Kind.WRAPPER_ADDED | note.Kind.WRAPPER_CHANGED):
                return self._history.release
            case note.Adaptation():
                return self._of_rule(origin.rule, origin.what)
            case origins.Template(rule=owned):
                return Origin(Kind.TEMPLATE, f"templates/{owned.template}", owned.reason)
            case origins.CleanedUp(rewrites=rewrites):
                helpers = ", ".join(f"{each.helper}() in {each.function}()" for each in rewrites)
                return Origin(Kind.CLEANUP, "kmap", helpers)
            case Step():
                return Origin(Kind.MIGRATION, "migration", origin.subject)
            case origins.Replaced():
                return _REPLACED
        return None

    def added(self, line: int) -> Origin | None:
        origin = self._after[line - 1] if line <= len(self._after) else None
        if label := self._of(origin):
            return label
        if not isinstance(origin, origins.UpstreamLine):
            return None
        return self._history.added(origin.path, origin.line) or self._unnamed

    def removed(self, line: int) -> Origin | None:
        origin = self._removed.get(line)
        if isinstance(origin, origins.UpstreamLine):
            return self._from_base.of(origin.line) or self._unnamed
        # A backport is upstream's code, so it is upstream that has since changed it.
        if isinstance(origin, LocalChange) and origin.status == Status.ALREADY_UPSTREAM:
            return self._from_tree.of(line)
        return self._of(origin)

    @property
    def _unnamed(self) -> Origin | None:
        """For upstream's line that no commit is found for. With a log, a neighbour may say more."""
        return self._history.release if self._history.log is None else None

    @cached_property
    def fallback(self) -> Origin:
        """For a line that has no neighbour to go with."""
        update, path = self._update, self._path
        if path in update.transformed.documents or path in update.merged.normalised.documents:
            return self._history.release
        labels = map(self._of, (*self._after, *self._removed.values()))
        if label := next(filter(None, labels), None):
            return label
        return FORMATTING if path in update.formatted else UNEXPLAINED

    @cached_property
    def kernels_own(self) -> Mapping[int, Origin]:
        return {
            line: _of_change(origin)
            for line, origin in enumerate(self._after, 1)
            if isinstance(origin, LocalChange)
        }

    @cached_property
    def _from_tree(self) -> Removers:
        return self._history.removers(self._path, tidy(self._update.tree.read(self._path) or ""))

    @cached_property
    def _from_base(self) -> Removers:
        base = self._update.merged.base
        return self._history.removers(
            self._path, base.documents[self._path].original if base else ""
        )
