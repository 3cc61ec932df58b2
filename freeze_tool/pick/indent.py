"""Indent a commit's lines for the place where they land.

    upstream                        the tree                    the result
    n = head(t);                    if (t) {                    if (t) {
    CHECK(n);        <- new             n = head(t);                n = head(t);
    use(n);                             use(n);                     CHECK(n);
                                    }                               use(n);

The lines around the new ones stand deeper in the tree than upstream, so the new ones move as far.
Only the white space at the start of a line changes. In doubt, a line stays as the merge left it.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

from freeze_tool.pick.commits import CommitChange
from freeze_tool.pick.place import Placed
from freeze_tool.support import linediff
from freeze_tool.support.text import Tree, indent_of, is_c, split_lines

_TAB = 8


def _width(line: str) -> int:
    return len(indent_of(line).expandtabs(_TAB))


def _follows_the_nesting(lines: Sequence[str], at: int) -> bool:
    """Blank lines, directives and labels do not. After a backslash, spaces may be in a string."""
    is_continued = at > 0 and lines[at - 1].endswith("\\\n")
    return not (is_continued or re.match(r"\s*(?:#|$)|\w+:", lines[at]))


def _level(lines: Sequence[str]) -> int:
    """Find the width of one level of nesting in a file."""
    steps = (_width(b) - _width(a) for a, b in pairwise(lines) if a.endswith("{\n"))
    commonest = Counter(step for step in steps if step > 0).most_common(1)
    return commonest[0][0] if commonest else _TAB


class _Alignment:
    """One file of the result, beside the tree's file and one that the commit changes."""

    def __init__(self, result: str, tree: str, parent: str, commit: str) -> None:
        self.lines, self.theirs = split_lines(result), split_lines(commit)
        self.in_tree = linediff.matches(split_lines(tree), self.lines)
        self.in_parent = linediff.matches(split_lines(parent), self.theirs)
        self.in_commit = linediff.matches(
            ["".join(line.split()) for line in self.theirs],
            ["".join(line.split()) for line in self.lines],
        )
        self.level, self.their_level = _level(split_lines(tree)), _level(self.theirs)

    def _is_picked(self, at: int) -> bool:
        return at in self.in_commit and self.in_commit[at] not in self.in_parent

    def _runs(self) -> Iterator[list[int]]:
        """Give each stretch of lines that the commit wrote, unless the tree had it already."""
        for is_picked, group in groupby(range(len(self.lines)), self._is_picked):
            run = list(group)
            if is_picked and any(at not in self.in_tree for at in run):
                yield run

    def _neighbour(self, at: int, step: int) -> int | None:
        """Find the next line of code above or below, if it is the next one upstream too."""
        offset = self.in_commit[at] - at
        at += step
        while 0 <= at < len(self.lines) and self.in_commit.get(at) == at + offset:
            if _follows_the_nesting(self.lines, at):
                # The first column says nothing of how the code inside is indented.
                return at if at in self.in_tree and _width(self.lines[at]) else None
            at += step
        return None

    def _beside(self, neighbour: int, at: int) -> str:
        """Indent a line so that it stands to its neighbour as it does upstream."""
        ours, theirs = self.lines[neighbour], self.theirs[self.in_commit[neighbour]]
        upstreams = self.theirs[self.in_commit[at]]
        if indent_of(ours) == indent_of(theirs):
            return indent_of(upstreams)
        levels, rest = divmod(_width(upstreams) - _width(theirs), self.their_level)
        width = max(0, _width(ours) + levels * self.level + rest)
        tabs, spaces = divmod(width, _TAB) if "\t" in indent_of(ours) else (0, width)
        return "\t" * tabs + " " * spaces

    def indented(self, given: Collection[str]) -> str:
        lines = list(self.lines)
        for run in self._runs():
            around = (self._neighbour(run[0], -1), self._neighbour(run[-1], 1))
            neighbours = [at for at in around if at is not None]
            for at in run:
                if _follows_the_nesting(self.lines, at) and self.lines[at] not in given:
                    agreed = {self._beside(neighbour, at) for neighbour in neighbours}
                    if len(agreed) == 1:
                        lines[at] = agreed.pop() + lines[at].lstrip(" \t")
        return "".join(lines)


def indented(change: CommitChange, placed: Placed, copy: Tree) -> Placed:
    """Indent what the commit brings to each C file. A user's own resolution stays as given."""
    answers = (answer.text for answer in placed.resolutions if answer.take == "text")
    given = {line for text in answers for line in split_lines(text)}
    routes = {(part.path, to.path) for part in placed.parts for to in part.went_to}
    files = dict(placed.files)
    for source, path in sorted(routes | {(path, path) for path in files}):
        text = files.get(path)
        if text and is_c(path) and path in copy and source in change.new:
            parent, commit = change.old.get(source, ""), change.new[source]
            files[path] = _Alignment(text, copy[path], parent, commit).indented(given)
    return replace(placed, files=files)
