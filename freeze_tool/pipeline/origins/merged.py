"""Origins in upstream's files: the merge's own record, put through the passes' ledger."""

from collections.abc import Iterator

from freeze_tool.merge.changes import Status
from freeze_tool.merge.library import Merged
from freeze_tool.passes.run import Transformed
from freeze_tool.pipeline.origins.align import align
from freeze_tool.pipeline.origins.model import Origin, Stripped, UpstreamLine
from freeze_tool.support.text import split_lines

_GIVEN_UP = (Status.DISCARDED, Status.RESOLVED, Status.SUPERSEDED)


def merged_origins(merged: Merged, target: Transformed, path: str) -> list[Origin]:
    """For each line of a merged file. Empty for a file that the merge did not make."""
    document = target.documents.get(path)
    found: list[Origin] = []
    for origin in merged.origins.get(path, ()):
        change = origin.change
        if document and origin.line:
            line, rules = document.source_line(origin.line), document.line_rules[origin.line - 1]
            given_up = change if change and change.status in _GIVEN_UP else None
            found.append(UpstreamLine(document.source, line, rules, given_up))
        elif change:
            found.append(change)
        else:
            # A line that no statement owns goes with the one above.
            found.append(found[-1] if found else Stripped(()))
    return found


def _has_line(text: str, line: str) -> bool:
    return line.split() in map(str.split, split_lines(text))


def removed_origins(merged: Merged, path: str, result: str) -> Iterator[tuple[int, Origin]]:
    """Each line of the tree's file that `result` does not have as it is, and what it was."""
    ours = merged.normalised.documents[path]
    base = merged.base.documents.get(path) if merged.base else None
    lines = split_lines(ours.original)
    staying = {ours.source_line(line) for line in align(result, ours.text).source}
    for line, origin in enumerate(merged.tree_origins.get(path, ()), 1):
        change = origin.change
        # A change holds whole statements, and the kernel may have edited one line of a long one.
        if change and not origin.rules and _has_line(change.old, lines[line - 1]):
            change = None
        if change and not (line in staying and change.status == Status.ALREADY_UPSTREAM):
            yield line, change
        elif origin.rules and (line in staying or not origin.line):
            yield line, Stripped(origin.rules)
        elif base and origin.line and line not in staying:
            yield line, UpstreamLine(base.source, base.source_line(origin.line))
