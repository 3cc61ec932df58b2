"""Where a reviewer should look for each kernel change."""

from freeze_tool.csource.items import name_at
from freeze_tool.merge.changes import LocalChange
from freeze_tool.pipeline.update import Update
from freeze_tool.review.model import Link
from freeze_tool.support import linediff
from freeze_tool.support.text import Changes, split_lines


def _bare(line: str) -> str:
    return "".join(line.split())


def in_tree(change: LocalChange, update: Update, name: str = "") -> Link:
    """Before the patch. A statement may be long, so this is its first line that the base lacks."""
    lines = split_lines(update.tree.read(change.path) or "")
    new = {*map(_bare, split_lines(change.new))} - {*map(_bare, split_lines(change.old))}
    span = range(change.line, min(change.last_line, len(lines)) + 1) if change.line else ()
    edited = (line for line in span if _bare(lines[line - 1]) in new - {""})
    return Link(name, change.path, next(edited, min(change.line, len(lines))), "old")


def every(change: LocalChange, update: Update, patch: Changes, name: str = "") -> list[Link]:
    """After the patch: its first line in each definition that holds it, as twins both do.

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
