"""Follow each file of an import through its stages, to give every line an origin.

A line's cause is the record of the stage that wrote or removed it:

    Step           moved a caller off an old API
    LocalChange    is a kernel change, or its resolution if its status says so
    Owned          is the recipe's entry for a file that was made from its template
    Adaptation     fitted a wrapper, an export or a list of objects
    CleanedUp      rewrote a caller's kmap
    Replaced       took away a copy that has no base to merge against

A file is worked out when it is first asked for, so an import does not pay for this.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

from freeze_tool.cleanup.outcome import Cleanup, Rewrite
from freeze_tool.csource.align import align
from freeze_tool.csource.items import Item, enclosing, items
from freeze_tool.glue.adapt import template
from freeze_tool.glue.editing import Adaptation, AdaptationKind
from freeze_tool.kernel.probe import Facts
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.merge.verdicts import Took
from freeze_tool.origins import Origin, Trail, because
from freeze_tool.patch.mail import Step
from freeze_tool.recipe.schema import Owned, Recipe
from freeze_tool.support.text import Changes, Tree, line_at, split_lines, tidy
from freeze_tool.vendored.changes import LocalChange, Status
from freeze_tool.vendored.merging import Merged

_COPYING = (AdaptationKind.WRAPPER_ADDED, AdaptationKind.WRAPPER_CHANGED)
_IN_THE_RESULT = (Status.KEPT, Status.RESOLVED)
_GIVEN_UP = (Status.DISCARDED, Status.RESOLVED, Status.SUPERSEDED)


@dataclass(frozen=True)
class CleanedUp:
    """The cause of the lines that the kmap cleanups changed in one file."""

    rewrites: tuple[Rewrite, ...]


@dataclass(frozen=True)
class Replaced:
    """The cause for which the lines of a copy go, if it has no base to merge against."""


def _at(text: str, line: int) -> tuple[str, Item | None]:
    """Return a line, and the definition or directive that it ends in."""
    lines = split_lines(text)[:line]
    return lines[-1], enclosing(text, len("".join(lines).rstrip()) - 1)


@dataclass(frozen=True)
class _Wiring:
    """What the import did to a file that the kernel owns: a wrapper, a shim or a list of objects.

    Each adaptation records the names that it concerns. A line that the wiring wrote belongs to the
    one that names the line's definition, or something on the line:

        size_t lib_reset(lib_ctx *c)      Adaptation(WRAPPER_ADDED, names=("lib_reset",))
        { return LIB_reset(c); }          ... which copied it, so these are upstream's lines
        EXPORT_SYMBOL_GPL(LIB_free);      Adaptation(EXPORT_ADDED, names=("LIB_free",))
    """

    rule: Owned
    notes: Sequence[Adaptation]
    changes: Sequence[LocalChange]
    """The kernel's changes that were merged into wrappers which upstream changed too."""
    shipped: str
    """Upstream's version of the file, if it is a wrapper and the release has one."""

    @property
    def is_new(self) -> bool:
        return any(note.kind == AdaptationKind.NEW_FILE for note in self.notes)

    def _naming(self, row: str, item: Item | None) -> Adaptation | None:
        """A later adaptation may rewrite what an earlier one copied, so the last counts."""
        for note in reversed(self.notes):
            if item and item.name in note.names:
                return note
        for note in reversed(self.notes):
            if any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", row) for name in note.names):
                return note
        return None

    def _change_in(self, item: Item | None) -> LocalChange | None:
        return next((c for c in self.changes if item and c.where == item.name), None)

    def _in_shipped(self, text: str, line: int, item: Item) -> Origin | None:
        every = items(self.shipped)
        alike = [other for other in every if other.code == item.code]
        if not alike and item.kind not in ("directive", "invocation"):
            alike = [other for other in every if (other.kind, other.name) == (item.kind, item.name)]
        if not alike:
            return None
        theirs = alike[0]
        same = align(self.shipped[theirs.start : theirs.end], text[item.start : item.end]).source
        if (found := same.get(line - line_at(text, item.start) + 1)) is None:
            return None
        return Origin(self.rule.shipped, line_at(self.shipped, theirs.start) + found - 1)

    def _otherwise(self) -> Adaptation | Owned:
        return self.notes[0] if self.notes and not self.is_new else self.rule

    def writer(self, text: str, line: int) -> Origin:
        """Say who wrote a line of `text`, the wired file, that it did not have before."""
        row, item = _at(text, line)
        note = self._naming(row, item)
        # The includes that new wrappers need are copied too, with no adaptation of their own.
        copied = note.kind in _COPYING if note else not self.is_new
        if item and copied and (theirs := self._in_shipped(text, line, item)):
            return theirs
        return Origin(cause=self._change_in(item) or note or self._otherwise())

    def remover(self, text: str, line: int) -> Origin:
        """Say who removed a line of `text`, the tree's file, that the wired file lacks."""
        row, item = _at(text, line)
        edited = (change for change in self.changes if change.line <= line <= change.last_line)
        return Origin(cause=next(edited, None) or self._naming(row, item) or self._otherwise())


def _identity(change: LocalChange) -> tuple[str, int, str, str]:
    """Identify a change in both the merge's record and the report, whose reason may say more."""
    return change.path, change.line, change.old, change.new


def _edit(trail: Trail, text: str | None, cause: object) -> None:
    trail.edit(tidy(text or ""), because(cause), because(cause))


@dataclass(frozen=True, kw_only=True)
class Origins:
    """The origins of an import's lines. The fields are its stages, as `Update` describes them.

    Lines count from 1. Any path may be asked for, whether the import changes it or not.
    """

    tree: KernelTree
    recipe: Recipe
    release: Tree
    preparation: Sequence[Step]
    merged: Merged
    wired: Tree
    library: Changes
    formatted: Tree
    cleanup: Cleanup
    local: Sequence[LocalChange]
    adaptations: Sequence[Adaptation]
    _trails: dict[str, Trail] = field(default_factory=dict, init=False)

    def after(self, path: str) -> Sequence[Origin]:
        """Give the origin of each line as the import leaves the file. Line 1 is at index 0."""
        return self._trail(path).origins

    def removed(self, path: str) -> Mapping[int, Origin]:
        """Say of each line of the tree's file that goes whose it was, or what takes it away."""
        return self._trail(path).removed

    def lines_of(self, change: LocalChange) -> list[tuple[str, int]]:
        """Find the paths and lines of the result that hold a kernel change, or its resolution."""
        return self._landings.get(change, [])

    @cached_property
    def _landings(self) -> dict[LocalChange, list[tuple[str, int]]]:
        found: dict[LocalChange, list[tuple[str, int]]] = {}
        paths = {place.path for change in self.local for place in change.went_to}
        for path in sorted(paths):
            for line, origin in enumerate(self.after(path), 1):
                if change := kernel_change(origin):
                    found.setdefault(change, []).append((path, line))
        return found

    def _trail(self, path: str) -> Trail:
        if path not in self._trails:
            self._trails[path] = self._follow(path)
        return self._trails[path]

    def _follow(self, path: str) -> Trail:
        trail = Trail(path, tidy(self.tree.read(path) or ""))
        for step in self.preparation:
            if path in step.changes:
                _edit(trail, step.changes[path], step)
        notes = [note for note in self.adaptations if note.path == path]
        owned = next((rule for rule in self.recipe.owned if rule.path == path), None)
        if owned and path in self.wired:
            self._wire(trail, owned, notes)
        elif path in self.merged.files or path in self.merged.normalised.documents:
            self._merge(trail)
        elif path in self.library:
            # Only an answer to a conflict changes a source of the kernel's own.
            answers = [c for c in self.local if c.path == path and c.took is Took.OTHER]
            _edit(trail, self.library[path], next(iter([*notes, *answers]), Replaced()))
        if path in self.formatted:
            trail.lay_out(self.formatted[path])
        if path in self.cleanup.changes:
            rewrites = tuple(each for each in self.cleanup.rewrites if each.path == path)
            _edit(trail, self.cleanup.changes[path], CleanedUp(rewrites))
        return trail

    @cached_property
    def _verdicts(self) -> dict[tuple[str, int, str, str], LocalChange]:
        return {_identity(change): change for change in self.local}

    def _as_reported(self, origin: Origin) -> Origin:
        """Put the report's version of a kernel change in place of the merge's."""
        change = origin.cause
        if not isinstance(change, LocalChange):
            return origin
        # Upstream's line owes nothing to a kernel change that it merely agrees with.
        if origin.path and change.status not in _GIVEN_UP:
            return origin._replace(cause=None)
        return origin._replace(cause=self._verdicts.get(_identity(change), change))

    def _merge(self, trail: Trail) -> None:
        merged, path = self.merged, trail.path
        origins = [self._as_reported(origin) for origin in merged.origins(path)]
        trail.become(merged.files.get(path, ""), origins, because(Replaced()))
        if merged.base and path in merged.normalised.documents:
            removed = merged.removed(path)
            trail.removed = {line: self._as_reported(removed[line]) for line in removed}

    def _wire(self, trail: Trail, rule: Owned, notes: Sequence[Adaptation]) -> None:
        changes = [c for c in self.local if c.path == rule.path and c.status in _IN_THE_RESULT]
        shipped = "" if rule.replaces else tidy(self.release.get(rule.shipped, ""))
        wiring = _Wiring(rule, notes, changes, shipped)
        if wiring.is_new:
            usual = template(rule, self.recipe, Facts())
            trail.become(usual, [Origin(cause=rule)] * len(split_lines(usual)), because(Replaced()))
        text = self.wired[rule.path]
        trail.edit(text, partial(wiring.writer, text), partial(wiring.remover, trail.text))
        # A line of the tree's that stays is a kernel change's, if the merge judged it as one.
        for at, origin in enumerate(trail.origins):
            holders = (c for c in changes if c.line <= origin.tree_line <= c.last_line)
            if origin.tree_line and (change := next(holders, None)):
                trail.origins[at] = origin._replace(cause=change)


def kernel_change(origin: Origin) -> LocalChange | None:
    """Return the kernel change that a line is part of, but not one that it replaces."""
    return origin.cause if isinstance(origin.cause, LocalChange) and not origin.path else None
