"""Hold what a review found. The text, the page and the JSON are views of it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from freeze_tool.git.commit import Commit


class LabelKind(StrEnum):
    UNEXPLAINED = "unexplained"
    UPSTREAM = "upstream"
    RULE = "rule"
    KEPT = "kept"
    BORROWED = "borrowed"
    DROPPED = "dropped"
    RESOLUTION = "resolution"
    TEMPLATE = "template"
    CLEANUP = "cleanup"
    MIGRATION = "migration"
    FORMATTING = "formatting"


MEANINGS = {
    LabelKind.UNEXPLAINED: "not what regeneration gives",
    LabelKind.UPSTREAM: "from upstream",
    LabelKind.RULE: "written or removed by a rule",
    LabelKind.KEPT: "from kernel changes that were kept",
    LabelKind.BORROWED: "from another kernel's changes",
    LabelKind.DROPPED: "from kernel changes that were dropped",
    LabelKind.RESOLUTION: "from resolutions of conflicts",
    LabelKind.TEMPLATE: "from freeze's templates",
    LabelKind.CLEANUP: "from kmap cleanups",
    LabelKind.MIGRATION: "from the move off the old API",
    LabelKind.FORMATTING: "formatting alone",
}


class Label(NamedTuple):
    """A line's origin, in the words that a review prints."""

    kind: LabelKind
    label: str
    """A commit's hash, a release, a rule's id or a place."""
    detail: str = ""
    """The commit's subject, or the reason."""


class Row(NamedTuple):
    sign: str
    old: int
    new: int
    """Its line before and after the patch; 0 on the side that lacks it."""
    text: str
    origin: Label | None = None
    patch: int = 0
    """Which patch of the series changes it, counting from 1."""


@dataclass(frozen=True)
class FileDiff:
    path: str
    before: str | None
    after: str | None
    hunks: Sequence[Sequence[Row]]
    kernels_own: Mapping[int, Label] = field(default_factory=dict)
    """The lines after the patch that hold a kernel change, whether the diff has them or not."""

    @property
    def status(self) -> str:
        if self.before == self.after:
            return "not in the patch"
        return "added" if self.before is None else "removed" if self.after is None else "changed"

    @property
    def changed(self) -> Iterator[Row]:
        return (row for hunk in self.hunks for row in hunk if row.sign != " ")


@dataclass(frozen=True)
class Link:
    """A name in a point's text, and its line."""

    name: str
    path: str
    line: int = 0
    side: str = "new"


@dataclass(frozen=True)
class Point:
    """One thing for a person to look at."""

    text: str
    path: str = ""
    line: int = 0
    lines: Sequence[str] = ()
    """An excerpt, each line with its sign."""
    side: str = "new"
    """Whether `line` counts in the old file or the new."""
    links: Sequence[Link] = ()
    """If it lists several things, each of them, in the order of the text."""

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}" if self.line else self.path


@dataclass(frozen=True)
class Section:
    id: str
    title: str
    points: Sequence[Point]
    fails: bool = False
    """Its points are findings."""
    minor: bool = False
    """When it has many points, a list of their places will do."""


class ChangedFunction(NamedTuple):
    name: str
    path: str
    line: int
    change: str
    """One of added, removed, changed and moved."""


@dataclass(frozen=True)
class Review:
    subject: str
    kernel: str
    base: str
    release: str
    commit: str
    signature: str
    caveats: Sequence[str]
    """Why regeneration may differ for an innocent reason."""
    sections: Sequence[Section]
    """What needs eyes."""
    unexplained: int
    """The lines by which the result differs from regeneration's, extra or missing."""
    files: Sequence[FileDiff]
    functions: Sequence[ChangedFunction]
    log: Sequence[Commit] | None
    """None where upstream has no history between the two releases."""
    tested: str = ""
    untouched: Sequence[FileDiff] = ()
    """Files that the patch omits, and that a point or a function is in."""
    what: str = "import"
    """Or "pick"."""
    patches: Sequence[tuple[str, Sequence[str]]] = ()
    """The subject of each patch, and the paths that it changes."""

    @property
    def ok(self) -> bool:
        return not any(section.fails for section in self.sections)

    @property
    def explained(self) -> bool:
        """Whatever the attached results say."""
        return not any(section.fails and section.id != "results" for section in self.sections)

    def origins(self) -> Counter[Label]:
        return Counter(row.origin for file in self.files for row in file.changed if row.origin)

    def kinds(self) -> dict[LabelKind, int]:
        counts: Counter[LabelKind] = Counter()
        for origin, lines in self.origins().items():
            counts[origin.kind] += lines
        return {kind: counts[kind] for kind in LabelKind if counts[kind]}

    def totals(self) -> tuple[int, int]:
        signs = Counter(row.sign for file in self.files for row in file.changed)
        return signs["+"], signs["-"]
