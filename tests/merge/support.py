"""Merging a few lines of made-up C."""

from freeze_tool.csource.statements import join
from freeze_tool.merge.arbiter import Arbiter
from freeze_tool.merge.trees import Sides, merge_trees


def merge_files(base, kernel, target, between=(), **choices):
    """The merged files, and the arbiter with its record. `between` are sets of files too."""
    arbiter = Arbiter(**choices)
    sides = Sides(base, kernel, target, lambda path: [("v2", ref[path]) for ref in between])
    pieces = merge_trees(sides, arbiter).pieces
    merged = {path: join(piece.text for piece in some) for path, some in pieces.items()}
    return {**target, **merged}, arbiter


def merge(base, kernel, target, between=(), elsewhere="", **choices):
    """For one file: its text, each change's status, and the arbiter."""
    sides = {"a.c": base}, {"a.c": kernel}, {"a.c": target, "b.c": elsewhere}
    files, arbiter = merge_files(*sides, [{"a.c": text} for text in between], **choices)
    return files["a.c"], [str(change.status) for change in arbiter.changes], arbiter
