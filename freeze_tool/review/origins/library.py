"""Origins in upstream's own files."""

from functools import cached_property

from freeze_tool.merge.changes import LocalChange, Status
from freeze_tool.passes.run import Transformed
from freeze_tool.pipeline.update import Update
from freeze_tool.review.align import align
from freeze_tool.review.history import History, Removers
from freeze_tool.review.model import Origin
from freeze_tool.review.origins.tracer import REPLACED, Tracer, of_change, of_rule


class LibraryTracer(Tracer):
    """One of upstream's files."""

    def __init__(
        self,
        path: str,
        old: str,
        new: str,
        update: Update,
        base: Transformed | None,
        history: History,
    ) -> None:
        self.path, self.old, self.new = path, old, new
        self.rules, self.history, self.fallback = update.rules, history, history.release
        self.target = update.transformed.documents.get(path)
        self.base = base.documents.get(path) if base else None
        self.ours = update.merged.normalised.documents.get(path) if base and old else None
        self.local = [change for change in update.local if change.path == path]
        self.was = self.base.text if self.base else ""

    def _nearest(self, line: int, *statuses: Status) -> LocalChange | None:
        def distance(change: LocalChange) -> int:
            return max(change.line - line, line - change.line - change.new.rstrip().count("\n"), 0)

        some = (change for change in self.local if change.status in statuses or not statuses)
        return min(some, key=distance, default=None)

    def _in_old(self, line: int) -> int:
        """About where a line of the new file stands in the old."""
        source = align(self.old, self.new).source
        return next((source[at] + 1 for at in range(line, 0, -1) if at in source), 1)

    def added(self, line: int) -> Origin | None:
        from_target = align(self.target.text if self.target else "", self.new)
        if line in from_target.changed:
            change = self._nearest(self._in_old(line), Status.KEPT, Status.RESOLVED)
            return of_change(change) if change else None
        if self.target is None or (at := from_target.source.get(line)) is None:
            return None
        in_base = align(self.was, self.target.text).source.get(at)
        if in_base and self.ours and in_base in align(self.ours.text, self.was).changed:
            lost = Status.DISCARDED, Status.SUPERSEDED, Status.RESOLVED
            if change := self._nearest(self._in_old(line), *lost):
                return of_change(change)
        if rules := self.target.line_rules[at - 1]:
            return of_rule(self.rules, rules[0])
        if in_base and not self.old and self.local:
            return of_change(self.local[0])
        commit = self.history.added(self.target.source, self.target.source_line(at))
        return commit or (None if in_base else self.history.release)

    @cached_property
    def _survivors(self) -> dict[int, int]:
        """For a line of the tree's file, its line after the passes."""
        lines = self.ours.source_lines if self.ours else ()
        return {source: at for at, source in enumerate(lines, 1)}

    def _stripped(self, line: int) -> Origin | None:
        edits = self.ours.edits if self.ours else ()
        edit = next((e for e in edits if e.line <= line < e.line + max(1, e.old.count("\n"))), None)
        edit = edit or max((e for e in edits if e.line <= line), default=None)
        if edit and edit.rules:
            return of_rule(self.rules, edit.rules[0])
        change = self._nearest(line, Status.SUPERSEDED)
        return of_change(change) if change else None

    @cached_property
    def _from_tree(self) -> Removers:
        return self.history.removers(self.path, self.old)

    @cached_property
    def _from_base(self) -> Removers:
        return self.history.removers(self.path, self.base.original if self.base else "")

    def removed(self, line: int) -> Origin | None:
        if self.ours is None:
            return REPLACED
        if (at := self._survivors.get(line)) is None:
            return self._stripped(line)
        survives = at in align(self.new, self.ours.text).source
        if survives:
            rules = self.ours.line_rules[at - 1]
            return of_rule(self.rules, rules[0]) if rules else None
        from_base = align(self.was, self.ours.text)
        if at in from_base.changed:
            change = self._nearest(line)
            if change and change.status != Status.ALREADY_UPSTREAM:
                return of_change(change)
            return self._from_tree.of(line)
        if self.base is None or at not in from_base.source:
            return None
        in_base = from_base.source[at]
        if self.target and in_base in align(self.target.text, self.was).source:
            change = self._nearest(line, Status.RESOLVED)
            return of_change(change) if change and abs(change.line - line) < 20 else None
        commit = self._from_base.of(self.base.source_line(in_base))
        return commit or (self.history.release if self.history.log is None else None)
