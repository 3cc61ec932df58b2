"""Origins in the files that the kernel owns."""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate

from freeze_tool.audit.by_name import codes, key_of
from freeze_tool.csource import lexer
from freeze_tool.csource.items import Item, enclosing, items
from freeze_tool.kernel.probe import Facts
from freeze_tool.pipeline.update import Update
from freeze_tool.recipe.schema import Owned
from freeze_tool.review.align import align
from freeze_tool.review.history import History
from freeze_tool.review.model import Kind, Origin
from freeze_tool.review.origins.tracer import (
    KINDS,
    REPLACED,
    Tracer,
    of_change,
    of_rule,
)
from freeze_tool.support.text import split_lines, tidy
from freeze_tool.wiring.adapt import template
from freeze_tool.wiring.note import Adaptation


class OwnedTracer(Tracer):
    """A wrapper, a shim or a list of objects."""

    def __init__(self, rule: Owned, old: str, new: str, update: Update, history: History) -> None:
        self.rule, self.old, self.new = rule, old, new
        self.update, self.history = update, history
        self.notes = [note for note in update.adaptations if note.path == rule.path]
        self.shipped = "" if rule.replaces else tidy(update.release.files.get(rule.shipped, ""))
        self.fresh = update.base is None or not old
        self.template = Origin(Kind.TEMPLATE, f"templates/{rule.template}", rule.reason)
        own = of_rule(update.rules, rule.id)
        self.fallback = self.template if self.fresh else self._noted(self.notes[:1]) or own
        self._starts = {
            t: list(accumulate(map(len, split_lines(t)), initial=0)) for t in (old, new)
        }

    def _noted(self, notes: Sequence[Adaptation]) -> Origin | None:
        for note in notes:
            if note.rule == self.rule.id and note.what.startswith(
                ("takes upstream", "declares", "adds upstream")
            ):
                return self.history.release
            origin = of_rule(self.update.rules, note.rule)
            return origin._replace(detail=f"{note.what}. {origin.detail}".strip())
        return None

    def _item(self, text: str, line: int) -> Item | None:
        return enclosing(text, self._starts[text][line] - 2)

    def _about(self, text: str, line: int, item: Item | None) -> Origin | None:
        """From a note or a merge that names the item, or something on the line."""
        name = key_of(item)[1] if item else ""
        for change in self.update.local:
            if (change.path, change.where) == (self.rule.path, name) and change.status in KINDS:
                return of_change(change)
        row = text[self._starts[text][line - 1] : self._starts[text][line]]
        names = {name, *(word for word in lexer.IDENTIFIER.findall(row) if "_" in word)}
        about = [n for n in self.notes if names & {word.strip(",") for word in n.what.split()}]
        # A rule of its own, such as one for a deprecated call, says most.
        return self._noted(sorted(about, key=lambda note: note.rule == self.rule.id))

    def _from_upstream(self, line: int, item: Item) -> Origin | None:
        key = key_of(item)
        theirs = next((i for i in items(self.shipped) if key_of(i) == key), None)
        named = any(key[1] in note.what.split() for note in self.notes)
        if theirs is None or theirs.code != item.code or codes(self.old, key) == [item.code]:
            return None
        if self.fresh and not named and codes(self._template, key):
            return None
        above = self.new.count("\n", 0, item.start), self.shipped.count("\n", 0, theirs.start)
        pieces = self.shipped[theirs.start : theirs.end], self.new[item.start : item.end]
        at = align(*pieces).source.get(line - above[0], 1) + above[1]
        return self.history.added(self.rule.shipped, at) or self.history.release

    @cached_property
    def _template(self) -> str:
        return template(self.rule, self.update.rules, Facts())

    def added(self, line: int) -> Origin | None:
        if not self.new[self._starts[self.new][line - 1] : self._starts[self.new][line]].strip():
            return None
        item = self._item(self.new, line)
        origin = self._about(self.new, line, item)
        if item and (origin is None or origin.kind == Kind.UPSTREAM):
            origin = self._from_upstream(line, item) or origin
        return origin or (self.template if self.fresh else None)

    def removed(self, line: int) -> Origin | None:
        if self.fresh:
            return REPLACED
        return self._about(self.old, line, self._item(self.old, line))
