"""Read the part of upstream's history that is searched, and choose the commit to try next.

As in git, the ancestors of a good commit count as good. Each commit has a key for the files that
an import reads. A commit with the same key as one of its parents cannot be the first bad one, so
only the others are suspects.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from freeze_tool.git.repository import Entry
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support import cache
from freeze_tool.support.errors import FreezeError
from freeze_tool.upstream.repository import GitSource


@dataclass(frozen=True)
class CommitGraph:
    parents: Mapping[str, Sequence[str]]
    """Of each commit that the bad end has and the good end lacks, parents first."""
    inputs: Mapping[str, str]
    """A key for the files that an import reads, for those commits and for all that they touch."""
    forks: Sequence[str]
    """Where the two ends part, if the good one is not an ancestor of the bad one."""


def _inputs(source: GitSource, recipe: Recipe, commits: Sequence[str]) -> dict[str, str]:
    also = {path for rule in recipe.owned for path in (rule.shipped, rule.replaces)}
    keys: dict[str, str] = {}
    needed: set[Entry] = set()
    for same, files in source.states(commits, recipe.lib.roots):
        read = [file for file in files if file.path in also or recipe.selection(file.path)]
        keys |= dict.fromkeys(same, cache.digest(*map(" ".join, read)))
        needed.update(read)
    source.require(needed)
    return keys


def read_history(source: GitSource, recipe: Recipe, good: str, bad: str) -> CommitGraph:
    commits = source.log("--topo-order", "--reverse", bad, f"^{good}")
    parents = {commit.hash: commit.parents for commit in commits}
    if good == bad:
        raise FreezeError("--good and --bad are the same commit", "Give an older --good.")
    if not parents:
        raise FreezeError(
            "--good and --bad are the wrong way round",
            "--bad must be the later one. To find a fix, swap them and invert the command.",
        )
    forks = source.merge_bases(good, bad)
    if source.is_cut(parents) or not forks:
        raise FreezeError(
            f"{source.label} does not have the history between --good and --bad",
            "Run `git fetch --unshallow` there." if source.shallow else "Give two related refs.",
        )
    every = {good, *forks, *parents, *(parent for each in parents.values() for parent in each)}
    inputs = _inputs(source, recipe, sorted(every))
    return CommitGraph(parents, inputs, [fork for fork in forks if fork != good])


# The search itself runs no git. It knows only a graph, and verdicts on keys.


class Mark(StrEnum):
    GOOD = "good"
    BAD = "bad"
    SKIP = "skip"


class Suspects:
    """The commits that are still suspects, and the choice of the next one to try.

    Sets of commits are bit masks, which keeps a history of thousands quick.
    """

    def __init__(self, parents: Mapping[str, Sequence[str]], keys: Mapping[str, str]) -> None:
        """Start a search. `parents` lists parents first, and ends with the bad end."""
        self._commits, self._keys = list(parents), keys
        self._reach: dict[str, int] = {}
        self._changing = 0
        for number, (commit, above) in enumerate(parents.items()):
            self._reach[commit] = 1 << number
            for parent in above:
                self._reach[commit] |= self._reach.get(parent, 0)
            if all(keys[parent] != keys[commit] for parent in above):
                self._changing |= 1 << number
        self.bad = self._commits[-1]
        """The earliest commit known to be bad."""
        self._open = self._reach[self.bad]
        self._verdicts: dict[str, Mark] = {}
        self.record(self.bad, Mark.BAD)

    def _members(self, mask: int) -> Iterator[str]:
        return (commit for number, commit in enumerate(self._commits) if mask >> number & 1)

    def _narrow(self, commit: str, verdict: Mark | None) -> None:
        own = 1 << self._reach[commit].bit_length() - 1
        if not self._open & own or commit == self.bad:
            return
        if verdict is Mark.BAD:
            self.bad = commit
            self._open &= self._reach[commit]
        elif verdict is Mark.GOOD:
            self._open &= ~self._reach[commit]

    def record(self, commit: str, verdict: Mark) -> None:
        """Record a verdict for every commit with the same key, the ends included."""
        self._verdicts[self._keys[commit]] = verdict
        for other in self._members(self._open):
            self._narrow(other, self._verdicts.get(self._keys[other]))

    @property
    def _suspects(self) -> int:
        return self._open & self._changing | 1 << self._reach[self.bad].bit_length() - 1

    @property
    def suspects(self) -> list[str]:
        """The commits that may still be the first bad one, oldest first."""
        return list(self._members(self._suspects))

    @property
    def steps_left(self) -> int:
        return math.ceil(math.log2(self._suspects.bit_count()))

    def next(self) -> str | None:
        """The commit whose verdict would tell most, or None if none would tell anything."""
        suspects = self._suspects
        total = suspects.bit_count()
        behind = {commit: self._reach[commit] & suspects for commit in self._members(self._open)}
        verdicts = {commit: self._verdicts.get(self._keys[commit]) for commit in behind}
        skipped = {behind[commit] for commit in behind if verdicts[commit] is Mark.SKIP}

        def worth(commit: str) -> float:
            share = behind[commit].bit_count() / total
            bits = -share * math.log2(share) - (1 - share) * math.log2(1 - share)
            # What is broken usually stays so for a while: keep clear of skipped commits.
            gaps = [(behind[commit] ^ other).bit_count() + 1 for other in skipped]
            return bits * min(gaps) / (min(gaps) + len(skipped) / 2) if gaps else bits

        useful = (c for c in behind if not verdicts[c] and 0 < behind[c].bit_count() < total)
        return max(useful, key=worth, default=None)
