"""Say where a line came from, in one way for the passes, the merge, an import and a pick.

The stage that writes a line gives it an `Origin`, and the later stages only carry that along:

    int f(int n)               Origin("lib/f.c", 10)
    {                          Origin("lib/f.c", 11)
        if (!n) return 0;      Origin(cause=the kernel change that was kept)
        return xxh64(n);       Origin("lib/f.c", 12, rules=("xxhash",))
    }                          Origin("lib/f.c", 13)
    EXPORT_SYMBOL_GPL(f);      Origin(cause=the adaptation that exported it)

A review's labels and links, and findings in upstream's terms, are views of these.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from freeze_tool.csource.align import identical_lines, same_lines
from freeze_tool.support.errors import Finding
from freeze_tool.support.text import split_lines


class Origin(NamedTuple):
    """Where one line came from. For a line that goes, it says whose it was or what removes it."""

    path: str = ""
    line: int = 0
    """Upstream's own file and line, if the line is upstream's."""
    rules: tuple[str, ...] = ()
    """The ids of the rules that wrote, rewrote or stripped it."""
    cause: object = None
    """The stage's own record of why: a kernel change, an adaptation, a cleanup, a picked commit.

    A line of upstream's has one if it was taken in place of a kernel change.
    """
    tree_line: int = 0
    """Its line in the tree's file, if no stage has replaced it."""


OriginOf = Callable[[int], Origin]


def because(cause: object) -> OriginOf:
    """Give every line the same cause."""
    origin = Origin(cause=cause)
    return lambda _line: origin


class Trail:
    """One file of the tree on its way through a series of edits. Lines count from 1."""

    def __init__(self, path: str, text: str) -> None:
        self.path, self.text = path, text
        self.origins = [Origin(tree_line=line) for line in self._lines(text)]
        """One for each line of `text`. Line 1 is at index 0."""
        self.removed: dict[int, Origin] = {}
        """One for each line of the tree's file that has gone."""

    @staticmethod
    def _lines(text: str) -> range:
        return range(1, len(split_lines(text)) + 1)

    def become(self, text: str, origins: Sequence[Origin], remover: OriginOf) -> None:
        """Take a text whose origins are known. `remover` gets line numbers of the text before."""
        staying = {origin.tree_line for origin in origins}
        for line, origin in enumerate(self.origins, 1):
            if origin.tree_line and origin.tree_line not in staying:
                self.removed[origin.tree_line] = remover(line)
        self.text, self.origins = text, list(origins)

    def _carry(
        self, text: str, same: Mapping[int, int], writer: OriginOf, remover: OriginOf
    ) -> None:
        origins = [
            self.origins[same[line] - 1] if line in same else writer(line)
            for line in self._lines(text)
        ]
        self.become(text, origins, remover)

    def edit(self, text: str, writer: OriginOf, remover: OriginOf) -> None:
        """Follow a stage of freeze's. Code that it only lays out anew keeps its origin."""
        self._carry(text, same_lines(self.path, self.text, text), writer, remover)

    def patch(self, text: str, writer: OriginOf, remover: OriginOf) -> None:
        """Follow a patch, which answers for every line in which it changes a byte."""
        self._carry(text, identical_lines(self.text, text), writer, remover)

    def lay_out(self, text: str) -> None:
        """Follow a formatter. It writes nothing, so a line that it made goes with the one above."""
        same = same_lines(self.path, self.text, text)
        origins, source = [], 1
        for line in self._lines(text):
            source = same.get(line, source)
            origins.append(self.origins[source - 1])
        self.text, self.origins = text, origins


def to_upstream(finding: Finding, origins: Sequence[Origin]) -> Finding | None:
    """Move a finding to upstream's file and line, given the origins of the file that it is in.

    Returns None if the line is not upstream's, but the kernel's own or one that freeze wrote.
    """
    if not 0 < finding.line <= len(origins):
        return None
    origin = origins[finding.line - 1]
    return replace(finding, path=origin.path, line=origin.line) if origin.path else None
