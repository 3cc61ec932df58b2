"""The upstream commits behind added and removed lines. With no history, the release's name."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from freeze_tool.git.commit import Commit
from freeze_tool.passes.select import select
from freeze_tool.pipeline.update import Update
from freeze_tool.review.model import Kind, Label
from freeze_tool.support import tools
from freeze_tool.support.text import split_lines
from freeze_tool.upstream.repository import GitSource
from freeze_tool.upstream.snapshot import Source


def _origin(commit: Commit) -> Label:
    return Label(Kind.UPSTREAM, commit.hash[:12], commit.subject)


class _Removal(NamedTuple):
    """A commit that removed a line, and the lines that stood next to it."""

    commit: Commit
    above: str
    below: str


_Removals = dict[tuple[str, str], list[_Removal]]
"""By the path in the kernel and the line's text, oldest first."""


def _removed_lines(commit: Commit, diff: str) -> Iterator[tuple[str, str, _Removal]]:
    """Each with its path upstream and its text."""
    for file in re.split(r"(?m)^diff --git .*\n", diff)[1:]:
        head, *hunks = re.split(r"(?m)^@@ .*\n", file)
        name = re.search(r"(?m)^--- ([^\t\n]*)", head)
        if not name:
            continue
        for hunk in hunks:
            old = [" ", *(row for row in hunk.split("\n") if row[:1] in (" ", "-")), " "]
            for above, row, below in zip(old, old[1:], old[2:], strict=False):
                if row[0] == "-":
                    removal = _Removal(commit, above[1:].strip(), below[1:].strip())
                    yield name[1], row[1:].strip(), removal


class History:
    def __init__(self, source: Source, update: Update) -> None:
        self.source, self.rules = source, update.rules
        release, base = update.release, update.base.snapshot if update.base else None
        since = f"changed since {base.name}" if base else "the release that is imported"
        self.release = Label(Kind.UPSTREAM, release.name, since)
        self._blames: dict[str, dict[int, Label]] = {}
        self._range, self._paths = "", []
        if isinstance(source, GitSource) and base and release.commit:
            start = source.find(base.commit or base.name)
            # A shallow clone would give all that it has cut off to its oldest commit.
            if start and (not source.shallow or source.is_ancestor(start, release)):
                self._range = f"{start.commit}..{release.commit}"
                chosen = (select(each.files, self.rules).sources for each in (base, release))
                self._paths = sorted({name for sources in chosen for name in sources.values()})

    def _blame(self, name: str) -> dict[int, Label]:
        assert isinstance(self.source, GitSource)
        written = self.source.blame(name, self._range)
        commits = self.source.log(among=sorted(set(written.values())))
        origins = {commit.hash: _origin(commit) for commit in commits}
        return {line: origins[commit] for line, commit in written.items()}

    def load(self, names: Iterable[str]) -> None:
        """Blame these files of the release, several at a time."""
        if self._range:
            wrappers = (rule.shipped for rule in self.rules.owned if rule.shipped)
            names = sorted(set(names) & {*self._paths, *wrappers} - self._blames.keys())
            self._blames.update(zip(names, tools.in_parallel(self._blame, names), strict=True))

    def added(self, name: str, line: int) -> Label | None:
        """The commit that wrote a line of the release, if that was after the base."""
        if name not in self._blames:
            self.load([name])
        return self._blames.get(name, {}).get(line)

    @cached_property
    def _changes(self) -> list[tuple[Commit, str]]:
        """Each commit with its diff, newest first."""
        if not self._range:
            return []
        assert isinstance(self.source, GitSource)
        selection = ("--no-merges", "--topo-order", self._range)
        return self.source.log_with_diffs(*selection, paths=self._paths, context=1, renames=True)

    @cached_property
    def log(self) -> Sequence[Commit] | None:
        return [commit for commit, _ in self._changes] if self._range else None

    @cached_property
    def _removals(self) -> _Removals:
        found: _Removals = {}
        for commit, diff in reversed(self._changes):
            for name, text, removal in _removed_lines(commit, diff):
                if selected := self.rules.selection(name):
                    found.setdefault((selected[1], text), []).append(removal)
        return found

    def removers(self, path: str, text: str) -> "Removers":
        return Removers(self._removals, path, [line.strip() for line in split_lines(text)])


class Removers:
    """For one file as it was, the commit that removed each line.

    `git blame --reverse` stops at the merge that brought a removal, so the log is searched for
    the oldest commit that removed the same text between the same neighbours.
    """

    def __init__(self, removals: _Removals, path: str, lines: list[str]) -> None:
        self._removals, self._path, self._lines = removals, path, ["", *lines, ""]
        self._times = Counter(lines)

    def of(self, line: int) -> Label | None:
        above, text, below = self._lines[line - 1 : line + 2]
        found = self._removals.get((self._path, text), [])
        scores = [(each.above == above) + (each.below == below) for each in found]
        # A line that the file has several times needs a neighbour to tell which one went. So
        # does one with no word in it, such as a brace.
        needed = sum([self._times[text] > 1, not re.search(r"\w", text)])
        if not found or max(scores) < needed:
            return None
        return _origin(found[scores.index(max(scores))].commit)
