"""Origins in the files that the kernel owns: wrappers, shims and lists of objects.

Each adaptation records the names that it concerns. A line that the wiring wrote belongs to the one
that names the line's definition, or something on the line:

    size_t lib_reset(lib_ctx *c)      Adaptation(WRAPPER_ADDED, names=("lib_reset",))
    { return LIB_reset(c); }          ... which copied it, so these are upstream's lines
    EXPORT_SYMBOL_GPL(LIB_free);      Adaptation(EXPORT_ADDED, names=("LIB_free",))
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from freeze_tool.csource.items import Item, enclosing, items
from freeze_tool.merge.changes import LocalChange
from freeze_tool.pipeline.origins.align import align
from freeze_tool.pipeline.origins.model import Origin, Template, UpstreamLine
from freeze_tool.recipe.schema import Owned
from freeze_tool.support.text import line_at, split_lines
from freeze_tool.wiring.note import Adaptation, Kind

_COPYING = (Kind.WRAPPER_ADDED, Kind.WRAPPER_CHANGED)


def _at(text: str, line: int) -> tuple[str, Item | None]:
    """A line, and the definition or directive that it ends in."""
    lines = split_lines(text)[:line]
    return lines[-1], enclosing(text, len("".join(lines).rstrip()) - 1)


@dataclass(frozen=True)
class Wiring:
    """What the import did to one file."""

    rule: Owned
    notes: Sequence[Adaptation]
    changes: Sequence[LocalChange]
    """The kernel's changes that were merged into wrappers which upstream changed too."""
    shipped: str
    """Upstream's version of the file, if it is a wrapper and the release has one."""

    @property
    def is_new(self) -> bool:
        return any(note.kind == Kind.NEW_FILE for note in self.notes)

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

    def _in_shipped(self, text: str, line: int, item: Item) -> UpstreamLine | None:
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
        return UpstreamLine(self.rule.shipped, line_at(self.shipped, theirs.start) + found - 1)

    def _otherwise(self) -> Origin:
        return self.notes[0] if self.notes and not self.is_new else Template(self.rule)

    def writer(self, text: str, line: int) -> Origin:
        """Of a line of `text`, the wired file, that it did not have before."""
        row, item = _at(text, line)
        note = self._naming(row, item)
        # The includes that new wrappers need are copied too, with no adaptation of their own.
        copied = note.kind in _COPYING if note else not self.is_new
        if item and copied and (theirs := self._in_shipped(text, line, item)):
            return theirs
        return self._change_in(item) or note or self._otherwise()

    def remover(self, text: str, line: int) -> Origin:
        """Of a line of `text`, the tree's file, that the wired file lacks."""
        row, item = _at(text, line)
        edited = (change for change in self.changes if change.line <= line <= change.last_line)
        return next(edited, None) or self._naming(row, item) or self._otherwise()
