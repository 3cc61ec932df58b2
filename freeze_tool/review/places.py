"""Find the line at which a reviewer should look for what an item names or quotes."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from freeze_tool.csource.items import items, name_at
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.merge.verdicts import Destination
from freeze_tool.review.api import line_of
from freeze_tool.review.model import FileDiff, Link
from freeze_tool.support import linediff
from freeze_tool.support.text import Changes, line_at, split_lines, tidy
from freeze_tool.update.result import Update
from freeze_tool.vendored.changes import LocalChange


def _bare(line: str) -> str:
    return "".join(line.split())


def _says_something(line: str) -> bool:
    """Tell a line from a lone brace or the opening of a comment, which could be anywhere."""
    return re.search(r"\w", line) is not None


def definitions(path: str, text: str) -> Iterator[tuple[str, int]]:
    """List the functions, types and macros that a file defines, each with the line of its name."""
    for item in items(text) if path.endswith((".c", ".h")) else ():
        if item.name and item.kind in ("function", "declaration", "macro"):
            yield item.name, line_of(item.name, text, item)


def definition(name: str, tree: KernelTree, paths: Sequence[str], side: str) -> Link | None:
    """Find a name's definition in the first of these files that has one."""
    for path in paths:
        text = tidy(tree.read(path) or "")
        for defined, line in definitions(path, text) if name in text else ():
            if defined == name:
                return Link(name, path, line, side)
    return None


def in_tree(change: LocalChange, update: Update, name: str = "") -> Link:
    """Find a kernel change before the patch: the first of its lines that the base lacks."""
    lines = split_lines(update.tree.read(change.path) or "")
    new = {*map(_bare, split_lines(change.new))} - {*map(_bare, split_lines(change.old))}
    span = range(change.line, min(change.last_line, len(lines)) + 1) if change.line else ()
    edited = [line for line in span if _bare(lines[line - 1]) in new - {""}]
    first = next((line for line in edited if _says_something(lines[line - 1])), None)
    return Link(name, change.path, first or min(edited or [change.line, len(lines)]), "old")


def every(change: LocalChange, update: Update, patch: Changes, name: str = "") -> list[Link]:
    """Find a kernel change after the patch: its first line in each definition that holds it.

    A deletion has no line there, and nor has a change that the patch erases. Those are in the tree.
    """
    regenerated, patched = update.tree.overlaid(update.changes), update.tree.overlaid(patch)
    found: dict[tuple[str, str], Link] = {}
    for path, line in update.origins.lines_of(change):
        wanted, got = (side.read(path) or "" for side in (regenerated, patched))
        lines = split_lines(wanted)
        at = linediff.matches(split_lines(got), lines).get(line - 1)
        if at is None or not lines[line - 1].strip():
            continue
        holder = name_at(wanted, len("".join(lines[:line]).rstrip()) - 1)
        is_twin = len(change.went_to) > 1
        link = Link(holder if is_twin and holder else name, path, at + 1)
        found.setdefault((path, holder if is_twin else ""), link)
    return list(found.values()) or [in_tree(change, update, name)]


def _lines_in(text: str, name: str) -> Iterator[tuple[int, str]]:
    """List the lines of a definition with their numbers, or with no name, all of the file's."""
    lines = split_lines(text)
    if not name:
        yield from enumerate(lines, 1)
    for item in items(text) if name else ():
        if item.name == name:
            first, last = line_at(text, item.start), line_at(text, item.end - 1)
            yield from enumerate(lines[first - 1 : last], first)


def of_quotation(quoted: Sequence[str], file: FileDiff, place: Destination) -> Link | None:
    """Find the line that a pick's quotation shows, within the definition that the edit went to.

    The tree may have that line in other words, or the edit may have been left out. So this is the
    line that is most like the first one quoted, and a line that the patch changes is preferred.
    """
    scored = []
    for sign, side, text in (("+", "new", file.after), ("-", "old", file.before)):
        signed = [line[1:] for line in quoted if line.startswith(sign)]
        if not signed:
            continue
        wanted = _bare(next(filter(_says_something, signed), signed[0]))
        changed = {row.new or row.old for row in file.changed if row.sign == sign}
        for number, line in _lines_in(tidy(text or ""), place.name):
            likeness = SequenceMatcher(None, wanted, _bare(line)).ratio()
            bonus = (0.5 if sign == "+" else 0.25) if number in changed else 0
            scored.append((likeness * (1 + bonus), Link(place.name, file.path, number, side)))
    return max(scored, key=lambda each: each[0])[1] if scored else None
