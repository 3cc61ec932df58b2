"""Find the kernel's own changes that a patch loses, and that the regenerated import keeps.

    the tree       p = alloc(n); if (!p) return NULL;
    regenerated    p = alloc(n + 1); if (!p) return NULL;
    the patch      p = alloc(n + 1);

That is an unexplained difference like any other, but the one that matters most, so it is named:
a script that copies upstream's files over the tree's makes exactly this patch.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from freeze_tool.audit.excerpt import excerpt
from freeze_tool.audit.owned import owned_changes
from freeze_tool.audit.run import line_of_descent
from freeze_tool.csource.align import align
from freeze_tool.csource.definitions import Definitions, Key, definitions_in, diff
from freeze_tool.csource.items import items
from freeze_tool.csource.statements import keys
from freeze_tool.kernel.callers import find_callers
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.recipe.schema import Recipe
from freeze_tool.review import places
from freeze_tool.review.compare import normalised
from freeze_tool.review.model import Point
from freeze_tool.support.text import Changes, Tree, line_at, tidy
from freeze_tool.update.result import Update
from freeze_tool.upstream.snapshot import Source

_NOUNS = {
    "function": "wrapper",
    "prototype": "wrapper",
    "declaration": "type",
    "export": "export of",
}


@dataclass(frozen=True)
class Erased:
    point: Point
    lines: frozenset[tuple[str, int]]
    """Its paths and lines in the regenerated files."""


def _span(path: str, text: str, start: int, end: int) -> set[tuple[str, int]]:
    last = line_at(text, len(text[:end].rstrip()))
    return {(path, line) for line in range(line_at(text, start), last + 1)}


def _times(statement: str, text: str, name: str) -> int:
    """How often a definition has the statement with this key. With no name, the whole file."""
    parts = [text[i.start : i.end] for i in items(text) if i.name == name] if name else [text]
    return sum(keys(part).count(statement) for part in parts)


def _in_library(
    path: str, wanted: str, got: str, update: Update, recipe: Recipe
) -> Iterator[Erased]:
    """A change is erased if the patch lacks a line of it, or brings back what it deleted."""
    theirs = normalised(path, got, update, recipe).text
    lacking = align(theirs, wanted).changed
    for change in update.local:
        names = [place.name for place in change.went_to if place.path == path]
        held = {(p, line) for p, line in update.origins.lines_of(change) if p == path}
        deleted = set(keys(change.old)) - set(keys(change.new))
        is_back = any(
            _times(statement, theirs, name) > _times(statement, wanted, name)
            for name in names
            for statement in deleted
        )
        if is_back or any(line in lacking for _, line in held):
            about = f"the kernel's change to {change.where}"
            about = about if change.where else "a change of the kernel's"
            at, lines = places.in_tree(change, update), excerpt(change.new, change.old)
            text = f"{about}; - is the kernel's, + is upstream's"
            yield Erased(Point(text, at.path, at.line, lines, at.side), frozenset(held))


def _edited_here(update: Update, sources: Sequence[Source]) -> set[tuple[str, Key]]:
    """The items of the wrappers and shims that are not as upstream shipped them."""
    assert update.base
    base, recipe = update.base.snapshot, update.recipe
    older, later = line_of_descent(sources, base, update.release)
    copy, facts = update.vendored.copy, update.vendored.facts
    found, _ = owned_changes(copy, [*older, base, *later], base, recipe, facts)
    return {(edit.path, edit.key) for change in found for edit in change.edits if edit.key}


class _Lost(NamedTuple):
    """An item of a wrapper or shim that regeneration leaves alone, and the patch does not."""

    path: str
    key: Key
    old: Definitions
    wanted: Definitions
    """The file as it is in the tree, and as it is regenerated."""

    @property
    def line(self) -> int:
        return self.old.line(self.key)

    @property
    def lines(self) -> frozenset[tuple[str, int]]:
        text, found = self.wanted.text, self.wanted.get(self.key, ())
        return frozenset().union(*(_span(self.path, text, i.start, i.end) for i in found))


def _removed(name: str, parts: Sequence[_Lost], callers: Tree) -> Erased:
    """A wrapper's prototype, body and export make one point."""
    main = min(parts, key=lambda part: part.key.kind != "function")
    text = f"the {_NOUNS[main.key.kind]} {name}"
    if users := [p for p, code in callers.items() if re.search(rf"\b{re.escape(name)}\b", code)]:
        text += f", which is used in {', '.join(users)}"
    lines = frozenset().union(*(part.lines for part in parts))
    return Erased(Point(text, main.path, main.line, side="old"), lines)


def _in_owned(
    expected: KernelTree, actual: KernelTree, update: Update, sources: Sequence[Source]
) -> Iterator[Erased]:
    paths = [path for path in update.wired.files if path.endswith((".c", ".h"))]
    if all(expected.read(path) == actual.read(path) for path in paths):
        return
    edited = _edited_here(update, sources)
    gone: dict[str, list[_Lost]] = {}
    for path in paths:
        sides = (update.tree, expected, actual)
        old, wanted, got = (definitions_in(tidy(side.read(path) or "")) for side in sides)
        by_the_patch_alone = diff(old, got).keys() - diff(old, wanted).keys()
        # An item that the kernel deleted is not in its file, but can be brought back.
        for key in dict.fromkeys([*old, *(k for p, k in sorted(edited) if p == path)]):
            if key not in by_the_patch_alone:
                continue
            lost = _Lost(path, key, old, wanted)
            if key not in got and key.kind in _NOUNS:
                gone.setdefault(key.name, []).append(lost)
            elif (path, key) in edited:
                shown = excerpt(old.source(key), got.source(key))
                text = f"the kernel's change to {key.name}; - is the kernel's, + is the patch's"
                yield Erased(Point(text, path, lost.line, shown, "old"), lost.lines)
    if gone:
        callers = {p: actual.read(p) or "" for p in find_callers(update.tree, update.recipe)}
        yield from (_removed(name, parts, callers) for name, parts in gone.items())


def erased(
    patch: Changes, update: Update, recipe: Recipe, sources: Sequence[Source]
) -> list[Erased]:
    """`recipe` is fitted to the tree."""
    if update.base is None:
        return []
    expected, actual = update.tree.overlaid(update.changes), update.tree.overlaid(patch)
    found: list[Erased] = []
    with_changes = {place.path for change in update.local for place in change.went_to}
    for path in sorted(with_changes & update.merged.files.keys()):
        wanted, got = expected.read(path), actual.read(path)
        if wanted != got:
            found += _in_library(path, tidy(wanted or ""), tidy(got or ""), update, recipe)
    for path in update.merged.extra:
        if not actual.exists(path):
            found.append(Erased(Point("a file of the kernel's own", path, side="old"), frozenset()))
    return [*found, *_in_owned(expected, actual, update, sources)]
