"""The origins of a whole update, carried through its stages."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from freeze_tool.kernel.probe import Facts
from freeze_tool.merge.changes import LocalChange, Status
from freeze_tool.pipeline.origins.merged import merged_origins, removed_origins
from freeze_tool.pipeline.origins.model import (
    CleanedUp,
    Origin,
    Replaced,
    Template,
    Traced,
    TreeLine,
    UpstreamLine,
)
from freeze_tool.pipeline.origins.wired import Wiring
from freeze_tool.support.text import tidy
from freeze_tool.wiring.adapt import template

if TYPE_CHECKING:
    from freeze_tool.pipeline.update import Update

_IN_THE_RESULT = (Status.KEPT, Status.RESOLVED)


def _identity(change: LocalChange) -> tuple[str, int, str, str]:
    """The same for the merge's record and for the update's, whose reason may say more."""
    return change.path, change.line, change.old, change.new


def _always(origin: Origin) -> Callable[[int], Origin]:
    return lambda _line: origin


@dataclass
class _File:
    """One file on its way through the stages."""

    now: Traced
    removed: dict[int, Origin]

    def become(self, after: Traced, remover: Callable[[int], Origin]) -> None:
        """`remover` is asked of each line of the tree's that goes in this stage."""
        staying = {origin.line for origin in after.origins if isinstance(origin, TreeLine)}
        for origin in self.now.origins:
            if isinstance(origin, TreeLine) and origin.line not in staying:
                self.removed[origin.line] = remover(origin.line)
        self.now = after

    def edit(self, text: str | None, cause: Origin) -> None:
        self.become(self.now.edited(tidy(text or ""), _always(cause)), _always(cause))


class Origins:
    """Lines count from 1. Any path may be asked for, whether the update changes it or not."""

    def __init__(self, update: "Update") -> None:
        self._update = update
        self._owned = {rule.path: rule for rule in update.rules.owned}
        self._verdicts = {_identity(change): change for change in update.local}
        self._files: dict[str, _File] = {}

    def after(self, path: str) -> Sequence[Origin]:
        """For each line of the file as the update leaves it. Line 1 is at index 0."""
        return self._file(path).now.origins

    def removed(self, path: str) -> Mapping[int, Origin]:
        """For each line of the tree's file that goes: whose it was, or what takes it away."""
        return self._file(path).removed

    def lines_of(self, change: LocalChange) -> list[tuple[str, int]]:
        """The paths and lines of the result that hold a kernel change, or its resolution."""
        return self._landings.get(change, [])

    @cached_property
    def _landings(self) -> dict[LocalChange, list[tuple[str, int]]]:
        found: dict[LocalChange, list[tuple[str, int]]] = {}
        paths = {place.path for change in self._update.local for place in change.went_to}
        for path in sorted(paths):
            for line, origin in enumerate(self.after(path), 1):
                if isinstance(origin, LocalChange):
                    found.setdefault(origin, []).append((path, line))
        return found

    def _file(self, path: str) -> _File:
        if path not in self._files:
            self._files[path] = self._trace(path)
        return self._files[path]

    def _trace(self, path: str) -> _File:
        update = self._update
        file = _File(Traced.of(path, tidy(update.tree.read(path) or ""), TreeLine), {})
        for step in update.preparation:
            if path in step.changes:
                file.edit(step.changes[path], step)
        if path in self._owned and path in update.wired.files:
            self._wire(path, file)
        elif path in update.merged.files or path in update.merged.normalised.documents:
            self._merge(path, file)
        elif path in update.library:
            notes = (note for note in update.adaptations if note.path == path)
            file.edit(update.library[path], next(notes, Replaced()))
        if path in update.formatted:
            file.now = file.now.laid_out(update.formatted[path])
        if path in update.cleanup.changes:
            rewrites = tuple(each for each in update.cleanup.rewrites if each.path == path)
            file.edit(update.cleanup.changes[path], CleanedUp(rewrites))
        return file

    def _reported(self, origin: Origin) -> Origin:
        if isinstance(origin, LocalChange):
            return self._verdicts.get(_identity(origin), origin)
        if isinstance(origin, UpstreamLine) and origin.instead_of:
            change = self._verdicts.get(_identity(origin.instead_of), origin.instead_of)
            return replace(origin, instead_of=change)
        return origin

    def _merge(self, path: str, file: _File) -> None:
        merged = self._update.merged
        origins = merged_origins(merged, self._update.transformed, path)
        result = Traced(path, merged.files.get(path, ""), list(map(self._reported, origins)))
        if self._update.base is None or path not in merged.normalised.documents:
            file.become(result, _always(Replaced()))
            return
        file.now = result
        for line, origin in removed_origins(merged, path, result.text):
            file.removed[line] = self._reported(origin)

    def _wire(self, path: str, file: _File) -> None:
        update, rule = self._update, self._owned[path]
        wiring = Wiring(
            rule,
            [note for note in update.adaptations if note.path == path],
            [c for c in update.local if c.path == path and c.status in _IN_THE_RESULT],
            "" if rule.replaces else tidy(update.release.files.get(rule.shipped, "")),
        )
        if wiring.is_new:
            usual = template(rule, update.rules, Facts())
            file.become(Traced.of(path, usual, _always(Template(rule))), _always(Replaced()))
        text = update.wired.files[path]
        wired = file.now.edited(text, partial(wiring.writer, text))
        file.become(wired, partial(wiring.remover, file.now.text))
        file.now = replace(wired, origins=list(_with_changes(wired.origins, wiring.changes)))


def _with_changes(origins: Sequence[Origin], changes: Sequence[LocalChange]) -> Iterator[Origin]:
    """A line of the tree's that stays is a kernel change's, if the merge judged it as one."""
    for origin in origins:
        line = origin.line if isinstance(origin, TreeLine) else 0
        yield next((c for c in changes if line and c.line <= line <= c.last_line), origin)
