"""Trailing arrays of one or no element, which the kernel's bounds checks take at their word."""

import re
from collections.abc import Iterator

from freeze_tool.check.proof import reader
from freeze_tool.check.proof.run import MACHINES
from freeze_tool.check.subject import Subject
from freeze_tool.support.errors import Finding

HINT = "If it is indexed past its size, declare it with []: the kernel's UBSAN reports each access."
_TRAILING = re.compile(r"struct\b.*\b(\w+)\[([01])\];\n\}[^}]*", re.DOTALL)


def finding(subject: Subject, message: str, path: str, line: int) -> Finding:
    """Upstream builds without strict flexible arrays, so its own are only a warning."""
    own = subject.origin(subject.known(path))
    found = Finding("flexible-array", message, path, line, HINT, "warning" if own else "error")
    return subject.placed(found)


def trailing_arrays(subject: Subject, sources: list[str]) -> Iterator[Finding]:
    tree = reader.visible(subject.tree, sources, subject.sources)
    for entity in reader.read(tree, sources, MACHINES[0].flags).entities:
        if match := _TRAILING.fullmatch(entity.text):
            lines = tree.get(entity.path, "").split("\n")[entity.line - 1 :]
            field = re.compile(rf"\b{match[1]}\s*\[")
            offset = next((n for n, line in enumerate(lines) if field.search(line)), 0)
            message = f"a struct ends in {match[1]}[{match[2]}], which is not a flexible array"
            yield finding(subject, message, entity.path, entity.line + offset)
