"""Which pick of a series wrote or removed each line."""

from dataclasses import dataclass, field

from freeze_tool.kernel.tree import KernelTree
from freeze_tool.patch import unified
from freeze_tool.patch.diff import make_diff
from freeze_tool.pick.plan import Pick
from freeze_tool.review.model import FileDiff, Kind, Origin, Row
from freeze_tool.review.rows import rows_of
from freeze_tool.support import linediff
from freeze_tool.support.text import Changes, split_lines

_UNEXPLAINED = Origin(Kind.UNEXPLAINED, "unexplained", "Making the pick again does not give this")


def _origin(pick: Pick | None, path: str, line: str) -> Origin:
    if pick is None or path not in pick.changes:
        return _UNEXPLAINED
    if path not in pick.placed.files:
        notes = [note for note in pick.adaptations if note.path == path]
        return Origin(Kind.RULE, notes[0].rule, "; ".join(note.what for note in notes))
    for answer in pick.placed.resolutions:
        if answer.take == "text" and line.strip() in map(str.strip, answer.text.splitlines()):
            return Origin(Kind.RESOLUTION, answer.key, "The text that the author gave")
    return Origin(Kind.UPSTREAM, pick.commit.hash[:12], pick.commit.subject)


@dataclass
class Ledger:
    tree: KernelTree
    """Before the first pick."""
    _lines: dict[str, list[int | Origin]] = field(default_factory=dict)
    """For each line of a file so far, its number in `tree`, or what wrote it."""
    _removed: dict[tuple[str, int], Origin] = field(default_factory=dict)
    _latest: dict[str, Origin] = field(default_factory=dict)

    def enter(self, tree: KernelTree, changes: Changes, pick: Pick | None) -> None:
        """`changes` are what a patch does to `tree`, and `pick` is what it should do."""
        expected = tree.overlaid(pick.changes if pick else {})
        for path, text in changes.items():
            sides = tree.read(path), text, expected.read(path)
            before, got, wanted = (split_lines(side or "") for side in sides)
            known = self._lines.get(path, list(range(1, len(before) + 1)))
            same, is_faithful = linediff.matches(before, got), got == wanted
            regenerated = linediff.matches(wanted, got)
            should_stay = set() if is_faithful else set(linediff.matches(before, wanted).values())
            for at in set(range(len(before))) - set(same.values()):
                if isinstance(number := known[at], int):
                    origin = _UNEXPLAINED if at in should_stay else _origin(pick, path, "\0")
                    self._removed[path, number] = origin
            self._lines[path] = lines = []
            for at, line in enumerate(got):
                if at in same:
                    lines.append(known[same[at]])
                else:
                    lines.append(_origin(pick, path, line) if at in regenerated else _UNEXPLAINED)
            self._latest[path] = _origin(pick if is_faithful else None, path, "\0")

    @staticmethod
    def line_in(final: KernelTree, state: KernelTree, path: str, line: int) -> int:
        """Where a line of an earlier state of a file, or the nearest above it, ends up."""
        was, now = (split_lines(tree.read(path) or "") for tree in (state, final))
        above = (new + 1 for new, old in linediff.matches(was, now).items() if old < line)
        return max(above, default=0)

    def _labelled(self, path: str, row: Row) -> Row:
        if row.sign == " ":
            return row
        found = self._lines[path][row.new - 1] if row.new else self._removed.get((path, row.old))
        # Git's diff may pair equal lines otherwise.
        return row._replace(origin=found if isinstance(found, Origin) else self._latest[path])

    def files(self, changes: Changes) -> list[FileDiff]:
        """`changes` are the whole series'. A file that they leave as it is has no hunk."""
        diff = unified.parse(make_diff(self.tree.read, changes).text)
        hunks = {file.path: file.hunks for file in diff}
        return [
            FileDiff(
                path,
                self.tree.read(path),
                text,
                [[self._labelled(path, r) for r in rows_of(hunk)] for hunk in hunks.get(path, ())],
            )
            for path, text in sorted(changes.items())
        ]
