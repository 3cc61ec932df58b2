"""The kernel's own changes that a patch loses, and that the regenerated import keeps."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from freeze_tool.audit.by_name import Key, by_key, codes, source_of
from freeze_tool.audit.excerpt import excerpt
from freeze_tool.audit.owned import owned_changes
from freeze_tool.audit.run import line_of_descent
from freeze_tool.csource import items
from freeze_tool.csource.statements import join, statements
from freeze_tool.kernel.callers import zstd_callers
from freeze_tool.kernel.probe import probe
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.merge.changes import Status
from freeze_tool.merge.judge import differences, is_contained
from freeze_tool.merge.normalise import read_copy
from freeze_tool.pipeline.update import Update
from freeze_tool.recipe.schema import Ruleset
from freeze_tool.review.compare import normalised
from freeze_tool.review.model import Point
from freeze_tool.support.text import Changes, line_at, tidy
from freeze_tool.upstream.snapshot import Source

_NOUNS = {"function": "wrapper", "prototype": "wrapper", "declaration": "type"}


@dataclass(frozen=True)
class Erased:
    point: Point
    lines: frozenset[tuple[str, int]]
    """Its paths and lines in the regenerated files."""


def _span(path: str, text: str, start: int, end: int) -> set[tuple[str, int]]:
    last = line_at(text, len(text[:end].rstrip()))
    return {(path, line) for line in range(line_at(text, start), last + 1)}


def _in_library(
    path: str, wanted: str, got: str, update: Update, rules: Ruleset
) -> Iterator[Erased]:
    kept = [
        c for c in update.local if c.path == path and c.status in (Status.KEPT, Status.RESOLVED)
    ]
    target = update.transformed.files[path]
    theirs = normalised(path, got, update, rules).text if kept else ""
    t, w = statements(target), statements(wanted)
    for hunk in differences(target, wanted) if kept else ():
        if is_contained(target, wanted, hunk, theirs):
            continue
        old, new = t[hunk.start : hunk.end], w[hunk.new_start : hunk.new_end]
        text, some = (wanted, new) if new else (target, old)
        where = items.name_at(text, next((s for s in some if s.kind != "comment"), some[0]).start)
        line = line_at(text, some[0].start)
        change = min(kept, key=lambda c: (c.where != where, abs(c.line - line)))
        lines = excerpt(join(s.text for s in new), join(s.text for s in old))
        about = f"the kernel's change to {where}" if where else "a change of the kernel's"
        point = Point(
            f"{about}; - is the kernel's, + is upstream's", path, change.line, lines, "old"
        )
        span = (
            _span(path, wanted, new[0].start, new[-1].start + len(new[-1].text)) if new else set()
        )
        yield Erased(point, frozenset(span))


def _edited_here(
    tree: KernelTree, update: Update, sources: Sequence[Source]
) -> set[tuple[str, Key]]:
    """The items of the wrappers and shims that are not as upstream shipped them."""
    assert update.base
    base, rules = update.base.snapshot, update.rules
    older, later = line_of_descent(sources, base, update.release)
    copy, facts = read_copy(tree, rules), probe(tree, rules)
    found, _ = owned_changes(copy, [*older, base, *later], base, rules, facts)
    return {(edit.path, edit.key) for change in found for edit in change.edits if edit.key}


def _in_owned(
    tree: KernelTree,
    expected: KernelTree,
    actual: KernelTree,
    update: Update,
    sources: Sequence[Source],
) -> Iterator[Erased]:
    paths = [rule.path for rule in update.rules.owned if rule.path.endswith((".c", ".h"))]
    if all(expected.read(path) == actual.read(path) for path in paths):
        return
    edited = _edited_here(tree, update, sources)
    gone: dict[str, list[tuple[str, Key]]] = {}
    texts = {p: [tidy(side.read(p) or "") for side in (tree, expected, actual)] for p in paths}

    def lines(path: str, key: Key) -> set[tuple[str, int]]:
        wanted = texts[path][1]
        return {n for i in by_key(wanted).get(key, ()) for n in _span(path, wanted, i.start, i.end)}

    def line(path: str, key: Key) -> int:
        found = by_key(texts[path][0]).get(key)
        return line_at(texts[path][0], found[0].code_start) if found else 0

    for path, (old, wanted, got) in texts.items():
        for key in {**by_key(old), **{key: [] for p, key in sorted(edited) if p == path}}:
            if not codes(old, key) == codes(wanted, key) != codes(got, key):
                continue
            if not codes(got, key) and key[0] in (*_NOUNS, "export"):
                gone.setdefault(key[1], []).append((path, key))
            elif (path, key) in edited:
                shown = excerpt(source_of(old, key), source_of(got, key))
                text = f"the kernel's change to {key[1]}; - is the kernel's, + is the patch's"
                yield Erased(
                    Point(text, path, line(path, key), shown, "old"), frozenset(lines(path, key))
                )
    callers = {p: actual.read(p) or "" for p in zstd_callers(tree)} if gone else {}
    for name, places in gone.items():
        path, key = min(places, key=lambda place: place[1][0] != "function")
        users = [p for p, text in callers.items() if re.search(rf"\b{re.escape(name)}\b", text)]
        text = f"the {_NOUNS.get(key[0], 'export of')} {name}"
        text += f", which is used in {', '.join(users)}" * bool(users)
        span = frozenset(n for place in places for n in lines(*place))
        yield Erased(Point(text, path, line(path, key), side="old"), span)


def erased(
    tree: KernelTree, changes: Changes, update: Update, rules: Ruleset, sources: Sequence[Source]
) -> list[Erased]:
    if update.base is None:
        return []
    expected, actual = tree.overlaid(update.changes), tree.overlaid(changes)
    found: list[Erased] = []
    for path in sorted(update.merged.files.keys() & update.transformed.files.keys()):
        if (wanted := expected.read(path)) != (got := actual.read(path)):
            found += _in_library(path, tidy(wanted or ""), tidy(got or ""), update, rules)
    found += [
        Erased(Point("a file of the kernel's own", path, side="old"), frozenset())
        for path in update.merged.extra
        if not actual.exists(path)
    ]
    return [*found, *_in_owned(tree, expected, actual, update, sources)]
