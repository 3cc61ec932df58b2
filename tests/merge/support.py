"""Merging a few lines of made-up C, with the kernel on the left as in an import."""

from typing import NamedTuple

from freeze_tool.merge import three_way
from freeze_tool.vendored.changes import LocalChange, conflict_of
from freeze_tool.vendored.resolutions import Choices


class Report(NamedTuple):
    changes: list
    conflicts: list
    """Those that are still open."""


def _same_line(_path, line):
    return line


def merge_files(base, kernel, target, between=(), **chosen):
    """Give the merged files, and the report. `between` are sets of files too."""
    choices = Choices(marks=False, **chosen)
    result = three_way.merge(
        base,
        kernel,
        target,
        lambda clash: choices.answer(conflict_of(clash, _same_line)),
        history={f"v{number}": files for number, files in enumerate(between, 2)},
        discard=choices.discard,
    )
    changes = [LocalChange.of(change, _same_line) for change in result.changes]
    conflicts = choices.still_open(conflict_of(clash, _same_line) for clash in result.clashes)
    return {**target, **result.files}, Report(changes, conflicts)


def merge(base, kernel, target, between=(), elsewhere="", **chosen):
    """Merge one file. Give its text, each change's status, and the report."""
    sides = {"a.c": base}, {"a.c": kernel}, {"a.c": target, "b.c": elsewhere}
    files, report = merge_files(*sides, [{"a.c": text} for text in between], **chosen)
    return files["a.c"], [str(change.status) for change in report.changes], report
