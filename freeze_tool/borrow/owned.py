"""Making another kernel's changes in the files that this kernel owns."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from freeze_tool.borrow.fit import fitted
from freeze_tool.borrow.read_owned import NAMED, by_name
from freeze_tool.borrow.record import Item, damaged
from freeze_tool.borrow.report import Borrowed, Borrowing, Fate
from freeze_tool.csource import includes, lexer
from freeze_tool.csource.items import items
from freeze_tool.kernel.probe import Facts
from freeze_tool.merge.library import WrapperMerges, merge_wrapper
from freeze_tool.merge.resolutions import how_settled
from freeze_tool.merge.verdicts import Verdict
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support.text import Tree, line_at, splice, tidy
from freeze_tool.wiring import deprecated, editing, placing
from freeze_tool.wiring.frozen import exported
from freeze_tool.wiring.note import Adaptation, Amendment, Kind


def _bare(text: str, item: Item) -> str:
    """The definition alone, without its comment, its export and its conditions."""
    found = by_name(text).get((item.kind, item.name))
    if not found:
        raise damaged()
    return tidy(text[found[0].code_start : found[0].end].rstrip("\n"))


def _added(text: str, item: Item, previous: str) -> str:
    """It goes below the definition that it follows in the other tree."""
    names = (previous, item.after)
    above = [i for name in names for i in items(text) if i.kind in NAMED and i.name == name]
    at = above[0].end if above else 0
    model = tidy(text[:at]) + item.new + text[at:]
    return placing.insert_like(text, model, by_name(model)[item.kind, item.name][-1], item.new)


def _included(text: str, item: Item) -> str:
    header = includes.directives(item.new)[0].argument
    if any(directive.argument == header for directive in includes.directives(text)):
        return text
    return editing.add_include(text, header).replace(f"#include {header}\n", item.new, 1)


@dataclass
class OwnedFiles:
    borrowing: Borrowing
    rules: Recipe
    facts: Facts
    wrappers: WrapperMerges

    def _changed(self, text: str, item: Item, change: Borrowed) -> str:
        """This tree has the definition too, so the other kernel's is merged into it."""
        start = by_name(text)[item.kind, item.name][0].code_start
        ours, theirs = _bare(text, item), _bare(item.new, item)
        if lexer.words(ours) in (lexer.words(item.old), lexer.words(theirs)):
            result = ours if lexer.words(ours) == lexer.words(theirs) else theirs
        else:
            line = line_at(text, start)
            merged = merge_wrapper(item.path, line, item.old, ours, theirs, self.wrappers.choices)
            result = merged.text
            self.wrappers.conflicts += merged.conflicts
            for each in merged.changes:
                # This tree's edits to a wrapper are reported only if they do not simply stay.
                if each.verdict not in (Verdict.MERGES, Verdict.SAME):
                    self.wrappers.changes.append(each)
                if each.verdict == Verdict.RESOLVED:
                    change.status, change.reason = Fate.RESOLVED, how_settled(each)
        if lexer.words(result) == lexer.words(ours):
            return text
        return splice(text, [(start, start + len(ours), tidy(result.rstrip("\n")))])

    def _adapted(self, item: Item, tree: Tree) -> Item:
        def adapted(code: str) -> str:
            code = fitted(tidy(code), self.facts, self.rules.probe)
            return deprecated.migrate_calls("", code, tree, self.rules.deprecated)[0]

        if item.kind == "flags":
            return item
        return replace(item, old=adapted(item.old), new=adapted(item.new))

    def _made(self, text: str, item: Item, change: Borrowed, previous: str) -> tuple[str, Kind]:
        if item.kind == "flags":
            return text + f"\n{item.new}", Kind.SOURCES_LISTED
        if item.kind == "include" and includes.directives(item.new):
            return _included(text, item), Kind.INCLUDE_ADDED
        change.new = _bare(item.new, item)
        if (item.kind, item.name) in by_name(text):
            return self._changed(text, item, change), Kind.WRAPPER_CHANGED
        if item.old:
            change.status, change.reason = Fate.LEFT, "this tree does without that definition"
            return text, Kind.WRAPPER_CHANGED
        return _added(text, item, previous), Kind.WRAPPER_ADDED

    def amend(self, tree: Tree) -> Iterator[Amendment]:
        """`tree` is the new library, with upstream's wrappers in place."""
        tree, record = dict(tree), self.borrowing.record
        owned = {rule.path for rule in self.rules.owned}
        last_added: dict[tuple[str, str], str] = {}
        for item in record.items:
            # A new file came with the sources, and a new wrapper brought its export.
            if item.kind == "file" and item.new:
                continue
            if item.kind == "export" and item.name in exported(tree):
                continue
            where = "" if item.kind == "file" else item.name
            change = Borrowed(item.path, item.line, where, Fate.BOTH, item.obstacle, item.commit)
            tag = self.borrowing.add(change)
            if not item.new:
                change.status = Fate.LEFT if item.obstacle else Fate.BOTH
                continue
            if item.path not in owned:
                raise damaged()
            item = self._adapted(item, tree)
            change.old, change.new = item.old, item.new
            # Of several that follow the same definition, each follows the one before it.
            previous = last_added.get((item.path, item.after), "")
            text, kind = self._made(tree[item.path], item, change, previous)
            if kind == Kind.WRAPPER_ADDED:
                last_added[item.path, item.after] = item.name
            if text != tree[item.path]:
                tree[item.path] = text
                if change.status == Fate.BOTH:
                    change.status = Fate.TAKEN
                what = f"takes {item.name} from {record.name}"
                yield item.path, text, Adaptation(item.path, tag, what, kind, (*item.name.split(),))
