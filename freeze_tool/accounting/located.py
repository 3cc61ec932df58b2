"""A claim, found again in the base and the tree. Its word for where it stands is not taken."""

from collections.abc import Callable
from dataclasses import dataclass

from freeze_tool.accounting.books import Books, Claim, Place, disagreement
from freeze_tool.accounting.reading import Entries, entries, keys, without
from freeze_tool.support.errors import Finding


@dataclass(frozen=True)
class Located:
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
    def footing(self) -> Entries:
        """Give the code that the change edits, or else the code that it is put between."""
        edited = [entry for entry in self.removed if entry.code]
        return [entry for entry in edited or self.around if entry.is_telling]

    def doubt(self, problem: str) -> Finding:
        """Make a finding that quotes the change, and ends with `problem`."""
        shown = [entry for entry in self.added or self.removed or self.new if entry.is_telling]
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


def locate(claim: Claim, books: Books) -> Located:
    """Find a claim's code in the base and the tree, since the report may give a wrong place."""
    base, tree = books.base.get(claim.path, ""), books.tree.get(claim.path, "")
    in_base = _find(claim.old, base, lambda line: abs(line - claim.base_line))
    in_tree = _find(claim.new, tree, lambda n: abs(books.tree_line(claim.path, n) - claim.line))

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
    return Located(claim, old, new, around, books.names.author)
