"""Describe what the accounting is given: four versions of a library, and the report's claims.

base      the release that the tree came from
tree      the kernel's copy
target    the release that is being imported
result    what the patch produces
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from freeze_tool.support.errors import Finding
from freeze_tool.support.text import Tree

Place = tuple[str, str]
"""A path, and the name of a definition there. The name "" is all that is outside definitions."""


class Fate(Enum):
    """A fate is what the report says became of one change."""

    KEPT = auto()
    UPSTREAM = auto()
    REWORDED = auto()
    """Upstream has the same test, in other words."""
    SUPERSEDED = auto()
    STRIPPED = auto()
    """It is in a dead branch, which the passes remove before the merge."""
    GENERATED = auto()
    """An export or a module tag, taken out of upstream's file before the merge."""
    GIVEN_UP = auto()
    """The user chose upstream's code."""
    INSISTED = auto()
    """The user chose the kernel's code."""
    REWRITTEN = auto()
    """The user wrote other code."""


@dataclass(frozen=True)
class Claim:
    """A claim says that the kernel made `old` into `new`, and what became of that change."""

    path: str
    line: int
    where: str
    old: str
    new: str
    fate: Fate
    went_to: tuple[Place, ...] = ()
    ref: str = ""
    """The tag or commit that has the change, if upstream made it and then changed it again."""
    base_line: int = 0

    @property
    def is_settled_freely(self) -> bool:
        return self.fate in (Fate.INSISTED, Fate.REWRITTEN)


@dataclass(frozen=True)
class Allowed:
    """These are the names that the report lists for one of the kernel's own files."""

    added: frozenset[str] = frozenset()
    removed: frozenset[str] = frozenset()
    updated: frozenset[str] = frozenset()
    """Wrappers that take upstream's change."""
    migrated: frozenset[str] = frozenset()
    """Wrappers that are moved off a deprecated call."""
    includes: frozenset[str] = frozenset()
    """Headers that take the place of another."""
    is_new: bool = False


@dataclass(frozen=True)
class Names:
    """What a finding calls the side that made the changes, and the side that they go into."""

    author: str = "the kernel"
    target: str = "upstream"


@dataclass(frozen=True)
class Books:
    """These are the versions and the claims. All have the kernel's paths and Unix line ends."""

    # Upstream's files, after the passes.
    base: Tree
    tree: Tree
    target: Tree
    # All of the library's files, as they are on disk.
    before: Tree
    result: Tree
    claims: Sequence[Claim]
    allowed: Mapping[str, Allowed] = field(default_factory=dict)
    shipped: Tree = field(default_factory=dict)
    """The base as upstream ships it: before the passes, and with its wrappers."""
    replacements: Mapping[str, str] = field(default_factory=dict)
    """Each deprecated function, and the code that stands in for a call of it."""
    at_ref: Callable[[str, str], str] = lambda _ref, _path: ""
    """The text of a file at a claim's `ref`."""
    tree_line: Callable[[str, int], int] = lambda _path, line: line
    """Turns a line of a file of `tree` into that of `before`."""
    names: Names = Names()


def disagreement(message: str, path: str, line: int) -> Finding:
    return Finding("accounting", message, path, line)
