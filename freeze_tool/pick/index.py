"""An index of which upstream commit wrote each statement, from a tree's base to the newest commit.

    A   n = head(t);             writes the statement
    B   len = head(t);           only renames it, so it is still A's
    C   len = head(t) + 1;       changes it

Read backwards from C, the index gives the commits that C rests on, and tells whether a tree has
the code that C mends. Read forwards from A, it gives the later fixes of A. Each commit is read
once, in the kernel's form of the library, and then comes from the cache.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from freeze_tool.git.command import GitError
from freeze_tool.git.commit import Commit
from freeze_tool.pick.commits import CommitReader
from freeze_tool.pick.edits import Edits, Line, names_in, read_edits
from freeze_tool.support import cache
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.processes import in_processes
from freeze_tool.support.progress import Progress, silent
from freeze_tool.upstream.repository import GitSource
from freeze_tool.upstream.snapshot import Snapshot, is_release


@dataclass(frozen=True, eq=False)
class IndexedCommit:
    commit: Commit
    files: Sequence[str]
    """All that it changes in upstream, with tests and the like."""
    made: Edits = field(default_factory=Edits)
    is_in_copy: bool = True
    """Whether the kernel has any of those files."""
    is_readable: bool = True
    """Not every commit is well-formed."""


class Form(NamedTuple):
    """A statement as it stood at some time."""

    line: Line
    added_by: Commit | None
    """None if the base has it."""
    is_same: bool
    """Since then it has only been moved or renamed."""


def newest_commits(source: GitSource) -> list[str]:
    """Find the ends of upstream's own line of work, whatever is checked out in this clone."""
    releases = [tag for tag in source.tags() if is_release(tag)]
    found = filter(None, map(source.resolve, ["HEAD", "refs/remotes/origin/HEAD", *releases[-1:]]))
    return [commit for commit, _ in found]


class Index:
    def __init__(
        self,
        reader: CommitReader,
        base: Snapshot,
        also: Sequence[str] = (),
        progress: Progress = silent,
    ) -> None:
        """`also` are the hashes of commits to cover, even if they are on a branch of their own."""
        source = reader.source
        self.reader, self.source, self.recipe, self.base = reader, source, reader.recipe, base
        self.span = (*dict.fromkeys([*newest_commits(source), *also]), f"^{base.commit}")
        self._read_ancestry()
        self.entries: dict[Commit, IndexedCommit] = {}
        """The commits to the library, oldest first. Merges are not read."""
        self._adding: dict[Line, list[Commit]] = defaultdict(list)
        self._removing: dict[Line, list[Commit]] = defaultdict(list)
        self._places: dict[str, set[str]] = defaultdict(set)
        self._outside: dict[Commit, IndexedCommit] = {}

        selection = ("--no-merges", "--full-history", *self.span)
        logged = source.log_with_files(*selection, paths=source.library.roots)
        logged.sort(key=lambda row: self.position(row[0]))
        for entry in self._read([row for row in logged if row[0].parents], progress):
            self._enter(entry)

    def _read_ancestry(self) -> None:
        """Number the commits, oldest first, and give each a mask with a bit for each ancestor."""
        self._positions: dict[str, int] = {}
        self._ancestors: dict[str, int] = {}
        self._parents = self.source.parents("--topo-order", *self.span)
        for commit, parents in self._parents.items():
            mask = 0
            for parent in parents:
                mask |= self._with_ancestors(parent)
            self._positions[commit], self._ancestors[commit] = len(self._positions), mask

    def _with_ancestors(self, commit: str) -> int:
        if commit not in self._positions:
            return 0
        return self._ancestors[commit] | 1 << self._positions[commit]

    @cached_property
    def _branches(self) -> list[int]:
        """For each merge, a mask of the commits that no earlier merge had brought."""
        claimed, commit = 0, self.span[0]
        # What was committed straight to upstream's main line is on no branch, whoever merges it.
        while commit in self._positions:
            claimed |= 1 << self._positions[commit]
            commit = next(iter(self._parents[commit]), "")
        found = []
        for merge, parents in self._parents.items():
            if len(parents) > 1:
                found.append(self._ancestors[merge] & ~self._with_ancestors(parents[0]) & ~claimed)
                claimed |= found[-1]
        return found

    def came_together(self, one: Commit, other: Commit) -> bool:
        """Say whether one merge, such as a pull request's, brought both commits."""
        both = 1 << self.position(one) | 1 << self.position(other)
        return any(branch & both == both for branch in self._branches)

    def _edits(self, commit: Commit) -> Edits | None:
        """Give None for a commit that is not well-formed."""
        try:
            change = self.reader.change(commit)
            return read_edits(change.old, change.new, change.paths)
        except GitError:
            raise
        except FreezeError:
            return None

    def _read(
        self, commits: Sequence[tuple[Commit, Sequence[str]]], progress: Progress = silent
    ) -> Iterator[IndexedCommit]:
        """Make the entries of commits, given the files that each changes."""
        shipped = {rule.shipped for rule in self.recipe.owned}
        keys = {
            commit: cache.digest(self.recipe.digest, commit.hash)
            for commit, files in commits
            if any(self.recipe.selection(path) or path in shipped for path in files)
        }
        made = {commit: cache.load("edits", key) for commit, key in keys.items()}
        unread = [commit for commit in made if made[commit] is None]
        self.source.stop_reading()
        for number, edits in enumerate(in_processes(self._edits, unread)):
            if number % 100 == 0:
                progress(f"reading upstream's commits: {number} of {len(unread)}")
            made[unread[number]] = edits
            if edits is not None:
                cache.store("edits", keys[unread[number]], edits)
        for commit, files in commits:
            if commit not in made:
                yield IndexedCommit(commit, files, is_in_copy=False)
            else:
                yield IndexedCommit(
                    commit, files, made[commit] or Edits(), is_readable=bool(made[commit])
                )

    def _enter(self, entry: IndexedCommit) -> None:
        self.entries[entry.commit] = entry
        for line in entry.made.added:
            self._adding[line].append(entry.commit)
        for line in entry.made.removed:
            self._removing[line].append(entry.commit)
        for where, code in entry.made.added | entry.made.removed:
            self._places[code].add(where)

    def require_whole(self) -> None:
        """Stop if a shallow clone hides commits, as no answer about them could be trusted."""
        if self.source.is_cut(self._positions):
            raise FreezeError(
                f"{self.source.label} lacks part of the history since {self.base.name}",
                self.source.fetch_hint(),
            )

    def entry(self, commit: Commit) -> IndexedCommit:
        """Give any commit's entry, even if the base has the commit."""
        if commit in self.entries:
            return self.entries[commit]
        if commit not in self._outside:
            files = self.source.changed_files(commit.hash, ())
            (self._outside[commit],) = self._read([(commit, files)])
        return self._outside[commit]

    def position(self, commit: Commit) -> int:
        """Give a commit's place in an order that applies. The base's own come first."""
        return self._positions.get(commit.hash, -1)

    def precedes(self, one: Commit, other: Commit) -> bool:
        """Say whether `other` descends from `one`."""
        if one.hash not in self._positions:
            return other.hash in self._positions
        return bool(self._ancestors.get(other.hash, 0) >> self.position(one) & 1)

    def adding(self, line: Line, before: Commit) -> list[Commit]:
        """List the ancestors of a commit that added a statement, oldest first."""
        return [each for each in self._adding.get(line, ()) if self.precedes(each, before)]

    def removing(self, line: Line) -> Sequence[Commit]:
        """List the commits that removed or changed a statement, oldest first."""
        return self._removing.get(line, ())

    def forms(self, line: Line, before: Commit) -> Iterator[Form]:
        """Follow a statement of a commit's parent back, through each edit, move and rename."""
        is_same = True
        while adding := self.adding(line, before):
            before = adding[-1]
            earlier = self.entries[before].made.earlier.get(line)
            yield Form(line, before, is_same)
            if earlier is None:
                return
            line, is_same = earlier.line, is_same and earlier.is_same
        yield Form(line, None, is_same)

    def as_written(self, line: Line, before: Commit) -> Form:
        """Find who wrote a statement, past the commits that only moved or renamed it."""
        return [form for form in self.forms(line, before) if form.is_same][-1]

    def lines_like(self, codes: Iterable[str], where: Collection[str]) -> list[Line]:
        """Find statements by their code, in some definitions or between those of some files."""
        lines = (Line(place, code) for code in codes for place in self._places.get(code, ()))
        return [line for line in lines if line.where in where]

    def first_with(self, name: str, where: Collection[str], before: Commit) -> Commit | None:
        """Find the commit that brought a file or a name, in the definitions if any are given."""
        for commit, entry in self.entries.items():
            if not self.precedes(commit, before):
                continue
            lines = (line for line in entry.made.added if not where or line.where in where)
            is_file = any(edit.path == name for edit in entry.made.edits)
            if is_file or any(name in line.code and name in names_in(line.code) for line in lines):
                return commit
        return None

    def after(self, commit: Commit) -> Iterator[IndexedCommit]:
        """Give the commits that descend from one, oldest first."""
        return (entry for entry in self.entries.values() if self.precedes(commit, entry.commit))
