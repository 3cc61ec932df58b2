"""Write a file with conflict markers, and read the answers from what a person made of it.

    written                  edited              answer
    n = read(p);             n = read(p);
    <<<<<<< kernel           limit = 6;          limit = 6;
    limit = 4;               use(p, n);
    ||||||| base
    limit = 8;
    =======
    limit = 16;
    >>>>>>> upstream
    use(p, n);

An answer is what stands between the lines that were written around its conflict. Only answers
replay, so an edit to those lines is refused: it would be lost.
"""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from freeze_tool.csource.statements import keys
from freeze_tool.merge.resolutions import MARKER, Conflict, Conflicts, Resolution, split_at_marks
from freeze_tool.support import linediff
from freeze_tool.support.errors import SourceError
from freeze_tool.support.text import split_lines, tidy

SIDES = ("base", "kernel", "upstream")
_LABEL = re.compile(r"\s*@@@ (?:base|kernel|upstream)(?: side of conflict \w+)?\s*")
_OF_BASE = "@@@ base: "


def _solid(text: str) -> list[str]:
    """Give the lines that count. Editors trim white space at the ends of lines and files."""
    return [line.rstrip() for line in split_lines(text) if line.strip()]


def _with_markers(conflict: Conflict) -> str:
    why = " ".join(conflict.why.split())
    return (
        f"<<<<<<< kernel ({conflict.key}: {why})\n{tidy(conflict.kernel)}"
        f"||||||| base\n{tidy(conflict.base)}"
        f"=======\n{tidy(conflict.upstream)}>>>>>>> upstream\n"
    )


def _for_a_tool(conflict: Conflict, side: str) -> str:
    """Write one side in a form that no three-way merge can settle.

    A tool takes whichever side differs from the base, line by line. But freeze also stops where
    only one side changed these lines, because the other changed what they mean. So each side gets
    a label of its own, and no line of the base matches a line of either side.
    """
    label = f"@@@ {side} side of conflict {conflict.key}\n"
    lines = split_lines(tidy(getattr(conflict, side)))
    if side != "base":
        return label + "".join(lines)
    # kdiff3 accepts a line that stands opposite none of the base, as an addition by one side.
    longest = max(len(split_lines(text)) for text in (conflict.kernel, conflict.upstream))
    padding = "@@@ base\n" * (longest - len(lines))
    return label + "".join(_OF_BASE + line for line in lines) + padding


def _without_labels(line: str) -> str:
    """Remove the labels that came along with a side that was chosen in a merge tool."""
    return "" if _LABEL.fullmatch(line) else re.sub(rf"^{_OF_BASE}?", "", line)


def _resolution(conflict: Conflict, text: str) -> Resolution:
    sides = conflict.path, conflict.base, conflict.kernel, conflict.upstream
    for take, side in (("upstream", conflict.upstream), ("kernel", conflict.kernel)):
        if keys(text) == keys(side):
            return Resolution(conflict.key, take, "", *sides)
    return Resolution(conflict.key, "text", text, *sides)


@dataclass(frozen=True)
class MarkedFile:
    around: Sequence[str]
    """The merged text above, between and below the conflicts."""
    conflicts: Sequence[Conflict]

    def _joined(self, fillings: Sequence[str]) -> str:
        return "".join(a + b for a, b in zip_longest(self.around, fillings, fillvalue=""))

    @property
    def text(self) -> str:
        return self._joined([_with_markers(conflict) for conflict in self.conflicts])

    def for_a_tool(self, side: str) -> str:
        """Write the file with one of the `SIDES` of each conflict, labelled for a merge tool."""
        return self._joined([_for_a_tool(conflict, side) for conflict in self.conflicts])

    def _refuse_markers(self, lines: Sequence[str]) -> None:
        """Raise if a marker is left. A comment of the file that only looks like one may stay."""
        if not any(map(MARKER.match, lines)):
            return
        around = [line.rstrip() for line in split_lines("".join(self.around))]
        written = linediff.matches(around, [line.rstrip() for line in lines])
        for number, line in enumerate(lines, 1):
            if MARKER.match(line) and number - 1 not in written:
                hint = "Settle this conflict, and remove its markers."
                raise SourceError("a conflict marker is left", number, hint=hint)

    def _gaps(self, edited: Sequence[str]) -> list[tuple[int, int]] | None:
        """Find where each answer lies in `edited`, or None if the text around them changed."""
        first, *middle, last = map(_solid, self.around)
        at, end = len(first), len(edited) - len(last)
        if at > end or edited[:at] != first or edited[end:] != last:
            return None
        gaps = []
        for conflict, below in zip(self.conflicts, middle, strict=False):
            # What lies between two conflicts may be just `}`, which a side can hold too.
            sides = sorted(map(_solid, (conflict.kernel, conflict.upstream)), key=len, reverse=True)
            likely = [at + len(side) for side in sides if edited[at : at + len(side)] == side]
            places = (p for p in (*likely, *range(at, end + 1)) if p + len(below) <= end)
            found = next((p for p in places if edited[p : p + len(below)] == below), None)
            if found is None:
                return None
            gaps.append((at, found))
            at = found + len(below)
        return [*gaps, (at, end)]

    def _stray_edit(self, edited: Sequence[str]) -> int:
        """Find the index of the first edited line that is not part of a conflict."""
        written: list[str | None] = []
        for text in self.around:
            written += [*_solid(text), None]
        written.pop()
        for hunk in linediff.hunks(written, edited):
            replaced = written[hunk.start : hunk.end]
            if not replaced or replaced[0] is not None:
                return hunk.new_start
            if any(replaced):
                return max(hunk.new_start, hunk.new_end - 1)
        return 0

    def answers(self, text: str) -> list[Resolution]:
        """Read an answer for each conflict, or raise a `SourceError` without the file's name."""
        lines = split_lines(tidy(text))
        self._refuse_markers(lines)
        lines = [_without_labels(line) for line in lines]
        rows = [row for row, line in enumerate(lines) if line.strip()]
        edited = [lines[row].rstrip() for row in rows]
        rows.append(len(lines))
        gaps = self._gaps(edited)
        if gaps is None:
            raise SourceError(
                "this edit is outside the conflicts, so no resolution can hold it",
                min(rows[self._stray_edit(edited)] + 1, max(1, len(lines))),
                hint="Undo it here, and make it in a commit of its own.",
            )
        return [
            _resolution(conflict, "".join(lines[rows[start] : rows[end]]))
            for conflict, (start, end) in zip(self.conflicts, gaps, strict=True)
        ]


def marked_files(stop: Conflicts) -> dict[str, MarkedFile]:
    """Make a marked file for each path of the result that has a conflict."""
    by_key = {conflict.key: conflict for conflict in stop.conflicts}
    found = {}
    for path, text in sorted(stop.files.items()):
        around, some = split_at_marks(text)
        if some:
            found[path] = MarkedFile(around, [by_key[key] for key in some])
    placed = {conflict.key for file in found.values() for conflict in file.conflicts}
    # Where two changes want the same lines, one of them has no place yet. It stands alone.
    for key in sorted(by_key.keys() - placed):
        stem, suffix = posixpath.splitext(by_key[key].path)
        found[f"{stem}.{key}{suffix}"] = MarkedFile(["", ""], [by_key[key]])
    return found
