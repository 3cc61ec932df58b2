"""The upstream commits behind added and removed lines. With no history, the release's name."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property

from freeze_tool.passes.select import select
from freeze_tool.pipeline.update import Update
from freeze_tool.review.model import Commit, Kind, Origin
from freeze_tool.support import gitenv, tools
from freeze_tool.support.text import split_lines
from freeze_tool.upstream.repository import GitSource
from freeze_tool.upstream.snapshot import Source

_BLAME = re.compile(r"(?m)^(?:([0-9a-f]{40,64}) \d+ (\d+) (\d+)|summary (.*)|(boundary))$")
_PLAIN_LOG = ("log", "--no-merges", "--no-notes", "--no-follow", "--topo-order", "--encoding=UTF-8")
_PLAIN_DIFF = ("-p", "-U1", "-M", "--no-ext-diff", "--no-textconv", "--no-prefix", "--no-relative")


def _origin(commit: str, subject: str) -> Origin:
    return Origin(Kind.UPSTREAM, commit[:12], subject)


class History:
    def __init__(self, source: Source, update: Update) -> None:
        self.source, self.update, self.rules = source, update, update.rules
        release, base = update.release, update.base.snapshot if update.base else None
        since = f"changed since {base.name}" if base else "the release that is imported"
        self.release = Origin(Kind.UPSTREAM, release.name, since)
        self._blames: dict[str, dict[int, Origin]] = {}
        self._range, self._paths = "", []
        if isinstance(source, GitSource) and base and release.commit:
            start = source.find(base.commit or base.name)
            # A shallow clone would give all that it has cut off to its oldest commit.
            if start and (not source.shallow or source.is_ancestor(start, release)):
                self._range = f"{start.commit}..{release.commit}"
                chosen = (select(each.files, self.rules).sources for each in (base, release))
                self._paths = sorted({name for sources in chosen for name in sources.values()})

    def _git(self, *words: str) -> str:
        assert isinstance(self.source, GitSource)
        plain = ("--no-replace-objects", "--literal-pathspecs")
        return gitenv.in_repository(self.source.path, *plain, *words).out

    def _blame(self, name: str) -> dict[int, Origin]:
        plain = ("--incremental", "--no-textconv", "--ignore-revs-file=", "--encoding=UTF-8")
        output = self._git("blame", *plain, self._range, "--", name)
        spans, subjects, older, commit = [], {}, set(), ""
        for found, line, size, subject, boundary in _BLAME.findall(output):
            commit = found or commit
            if found:
                spans.append((commit, range(int(line), int(line) + int(size))))
            elif boundary:
                older.add(commit)
            else:
                subjects[commit] = subject
        return {
            n: _origin(c, subjects.get(c, "")) for c, span in spans if c not in older for n in span
        }

    def load(self, names: Iterable[str]) -> None:
        """Blame these files of the release, several at a time."""
        if self._range:
            names = sorted(set(names) - self._blames.keys())
            self._blames.update(zip(names, tools.in_parallel(self._blame, names), strict=True))

    def added(self, name: str, line: int) -> Origin | None:
        """The commit that wrote a line of the release, if that was after the base."""
        self.load([name] * (name not in self._blames))
        return self._blames.get(name, {}).get(line)

    @cached_property
    def _changes(self) -> list[tuple[Commit, str]]:
        """Each commit with its diff, newest first."""
        if not self._range:
            return []
        output = self._git(
            *_PLAIN_LOG, *_PLAIN_DIFF, "--format=%x00%H %s", self._range, "--", *self._paths
        )
        entries = re.split(r"(?m)^\0([0-9a-f]{40,64}) (.*)\n", output)[1:]
        return [
            (Commit(*entries[at : at + 2]), entries[at + 2]) for at in range(0, len(entries), 3)
        ]

    @cached_property
    def log(self) -> Sequence[Commit] | None:
        return [commit for commit, _ in self._changes] if self._range else None

    @cached_property
    def _removals(self) -> dict[tuple[str, str], list[tuple[Commit, str, str]]]:
        """By kernel path and text, the commits that removed such a line, and its neighbours."""
        found: dict[tuple[str, str], list[tuple[Commit, str, str]]] = {}
        for commit, diff in reversed(self._changes):
            for file in re.split(r"(?m)^diff --git .*\n", diff)[1:]:
                head, *hunks = re.split(r"(?m)^@@ .*\n", file)
                name = re.search(r"(?m)^--- ([^\t\n]*)", head)
                chosen = self.rules.selection(name[1]) if name else None
                for hunk in hunks if chosen else ():
                    old = [" ", *(row for row in hunk.split("\n") if row[:1] in (" ", "-")), " "]
                    for above, row, below in zip(old, old[1:], old[2:], strict=False):
                        if chosen and row[0] == "-":
                            entry = commit, above[1:].strip(), below[1:].strip()
                            found.setdefault((chosen[1], row[1:].strip()), []).append(entry)
        return found

    def removers(self, path: str, text: str) -> "Removers":
        return Removers(self._removals, path, [line.strip() for line in split_lines(text)])


class Removers:
    """For one file as it was, the commit that removed each line.

    `git blame --reverse` stops at the merge that brought a removal, so the log is searched for
    the oldest commit that removed the same text between the same neighbours.
    """

    def __init__(
        self,
        removals: dict[tuple[str, str], list[tuple[Commit, str, str]]],
        path: str,
        lines: list[str],
    ) -> None:
        self._removals, self._path, self._lines = removals, path, ["", *lines, ""]
        self._times = Counter(lines)

    def of(self, line: int) -> Origin | None:
        above, text, below = self._lines[line - 1 : line + 2]
        found = self._removals.get((self._path, text), [])
        scores = [(a == above) + (b == below) for _, a, b in found]
        # A line that the file has several times needs a neighbour to tell which one went.
        if not found or max(scores) < (self._times[text] > 1) + (not re.search(r"\w", text)):
            return None
        return _origin(*found[scores.index(max(scores))][0])
