"""Describe what the accounting is given: four versions of a library, and the report's claims.

base      the release that the tree came from
tree      the kernel's copy
target    the release that is being imported
result    what the patch produces
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from freeze_tool.accounting.reading import Entries, Place, entries, keys, without
from freeze_tool.support.errors import Finding
from freeze_tool.support.text import Tree


class Fate(Enum):
    """A fate is what the report says became of one change."""

    KEPT = auto()
    IN_TARGET = auto()
    REWORDED = auto()
    """Upstream has the same test, in other words."""
    SUPERSEDED = auto()
    STRIPPED = auto()
    """It is in a dead branch, which the passes remove before the merge."""
    GENERATED = auto()
    """An export or a module tag, taken out of upstream's file before the merge."""
    CHOSE_TARGET = auto()
    """The user chose the code of the side that the change was carried into."""
    CHOSE_AUTHOR = auto()
    """The user chose the code of the side that made the change: the kernel, or a picked commit."""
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
        return self.fate in (Fate.CHOSE_AUTHOR, Fate.REWRITTEN)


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
class Inputs:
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


@dataclass(frozen=True)
class LocatedClaim:
    """This is a claim, with its code as the accounting itself found it in the files."""

    claim: Claim
    old: Entries
    new: Entries
    around: Entries
    """The statements above and below `new`, in the same definition."""
    author: str

    @property
    def added(self) -> Entries:
        return without(self.new, self.old)

    @property
    def removed(self) -> Entries:
        return without(self.old, self.new)

    @property
    def places(self) -> list[Place]:
        owners = {entry.owner for entry in (*self.old, *self.new)}
        return [(self.claim.path, owner) for owner in sorted(owners)]

    @property
    def is_comment(self) -> bool:
        old, new = ([entry.code for entry in side if entry.code] for side in (self.old, self.new))
        return old == new

    @property
    def anchors(self) -> Entries:
        """Give the code that the change edits, or else the code that it is put between."""
        edited = [entry for entry in self.removed if entry.code]
        return [entry for entry in edited or self.around if entry.is_distinctive]

    def finding(self, problem: str) -> Finding:
        """Make a finding that quotes the change, and ends with `problem`."""
        shown = [entry for entry in self.added or self.removed or self.new if entry.is_distinctive]
        shown += [*self.added, *self.old, *self.new]
        what = "change" if self.new else "deletion of"
        where = f" in {self.claim.where}" if self.claim.where else ""
        message = f"{self.author}'s {what} {shown[0].quoted}{where} {problem}"
        return disagreement(message, self.claim.path, self.claim.line)


def _find(piece: str, text: str, distance: Callable[[int], int]) -> slice | None:
    """Find the nearest run of the file's entries that spells `piece`."""
    whole, wanted = entries(text), keys(entries(piece))
    starts = [
        at
        for at, entry in enumerate(whole if wanted else ())
        if entry.key == wanted[0] and keys(whole[at : at + len(wanted)]) == wanted
    ]
    start = min(starts, key=lambda at: distance(whole[at].line), default=None)
    return None if start is None else slice(start, start + len(wanted))


def locate(claim: Claim, inputs: Inputs) -> LocatedClaim:
    """Find a claim's code in the base and the tree, since the report may give a wrong place."""
    base, tree = inputs.base.get(claim.path, ""), inputs.tree.get(claim.path, "")
    in_base = _find(claim.old, base, lambda line: abs(line - claim.base_line))
    in_tree = _find(claim.new, tree, lambda n: abs(inputs.tree_line(claim.path, n) - claim.line))

    def side(piece: str, text: str, span: slice | None) -> Entries:
        # Between a backport and an edit of it, there is text that neither version has.
        loose = [entry._replace(owner=claim.where) for entry in entries(piece)]
        return entries(text)[span] if span else loose

    around: Entries = ()
    if in_tree:
        whole = entries(tree)
        owner = whole[in_tree.start].owner
        above = [entry for entry in whole[: in_tree.start] if entry.code][-1:]
        below = [entry for entry in whole[in_tree.stop :] if entry.code][:1]
        around = [entry for entry in (*above, *below) if entry.owner == owner != ""]
    old, new = side(claim.old, base, in_base), side(claim.new, tree, in_tree)
    return LocatedClaim(claim, old, new, around, inputs.names.author)
