"""The kinds of origin, and a text that has one for each line."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from freeze_tool.cleanup.outcome import Rewrite
from freeze_tool.merge.changes import LocalChange
from freeze_tool.patch.step import Step
from freeze_tool.pipeline.origins.align import same_lines
from freeze_tool.recipe.schema import Owned
from freeze_tool.support.errors import Finding
from freeze_tool.support.text import split_lines
from freeze_tool.wiring.note import Adaptation


@dataclass(frozen=True)
class UpstreamLine:
    """In upstream's own paths and lines: the target's, or for a line that goes, the base's."""

    path: str
    line: int
    rules: tuple[str, ...] = ()
    """The rules that wrote or rewrote it."""
    instead_of: LocalChange | None = None
    """The kernel change that had replaced it, and that the import does not keep."""


@dataclass(frozen=True)
class TreeLine:
    """A line that the import leaves as the tree has it, outside upstream's files."""

    line: int


@dataclass(frozen=True)
class Template:
    rule: Owned


@dataclass(frozen=True)
class CleanedUp:
    rewrites: tuple[Rewrite, ...]


@dataclass(frozen=True)
class Stripped:
    """A line of the tree's that these rules remove or rewrite."""

    rules: tuple[str, ...]


@dataclass(frozen=True)
class Replaced:
    """A line of a copy that has no base to merge against."""


Origin = (
    UpstreamLine
    | LocalChange
    | Template
    | Adaptation
    | Step
    | CleanedUp
    | TreeLine
    | Stripped
    | Replaced
)
"""A resolution is a `LocalChange` whose status says so, and a `Step` moves callers."""


@dataclass(frozen=True)
class Traced:
    path: str
    text: str
    origins: Sequence[Origin]
    """Line 1 is at index 0."""

    @classmethod
    def of(cls, path: str, text: str, origin: Callable[[int], Origin]) -> "Traced":
        return cls(path, text, [origin(line) for line in range(1, len(split_lines(text)) + 1)])

    def edited(self, text: str, writer: Callable[[int], Origin]) -> "Traced":
        """After a stage. `writer` gives the origin of each line of `text` that the stage wrote."""
        same = same_lines(self.path, self.text, text)
        return self.of(
            self.path, text, lambda n: self.origins[same[n] - 1] if n in same else writer(n)
        )

    def laid_out(self, text: str) -> "Traced":
        """After a formatter, which writes nothing: a line that it made goes with the one above."""
        same = same_lines(self.path, self.text, text)
        origins, source = [], 1
        for line in range(1, len(split_lines(text)) + 1):
            source = same.get(line, source)
            origins.append(self.origins[source - 1])
        return Traced(self.path, text, origins)


def to_upstream(finding: Finding, origins: Sequence[Origin]) -> Finding | None:
    """A finding in the file that has these origins, at upstream's file and line.

    None if the line is not upstream's, but the kernel's own or one that the import wrote.
    """
    origin = origins[finding.line - 1] if 0 < finding.line <= len(origins) else None
    if isinstance(origin, UpstreamLine):
        return replace(finding, path=origin.path, line=origin.line)
    return None
