"""The part of upstream's history that is searched. The repository is only read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from freeze_tool.patch.mail import one_line
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support import cache
from freeze_tool.support.errors import FreezeError
from freeze_tool.upstream.repository import Entry, GitSource


@dataclass(frozen=True)
class Commit:
    id: str
    subject: str
    author: str
    date: str

    def __str__(self) -> str:
        return f'{self.id[:12]} ("{self.subject}")'


@dataclass(frozen=True)
class History:
    parents: Mapping[str, Sequence[str]]
    """Of each commit that the bad end has and the good end lacks, parents first."""
    inputs: Mapping[str, str]
    """A key for the files that an import reads, for those commits and for all that they touch."""
    forks: Sequence[str]
    """Where the two ends part, if the good one is not an ancestor of the bad one."""


def describe(source: GitSource, commit: str) -> Commit:
    fields = source.git("log", "-1", "--no-patch", "--format=%s%x00%an <%ae>%x00%as", commit, "--")
    return Commit(commit, *map(one_line, fields.split("\0")[:3]))


def _inputs(source: GitSource, rules: Recipe, commits: Sequence[str]) -> dict[str, str]:
    also = {path for rule in rules.owned for path in (rule.shipped, rule.replaces)}
    keys: dict[str, str] = {}
    needed: set[Entry] = set()
    for same, files in source.listings(commits):
        read = [file for file in files if file.path in also or rules.selection(file.path)]
        keys |= dict.fromkeys(same, cache.digest(*map(" ".join, read)))
        needed.update(read)
    source.require(needed)
    return keys


def read_history(source: GitSource, rules: Recipe, good: str, bad: str) -> History:
    listing = source.git(
        "rev-list", "--topo-order", "--reverse", "--parents", bad, f"^{good}", "--"
    )
    parents = {row[0]: row[1:] for row in map(str.split, listing.splitlines())}
    if good == bad:
        raise FreezeError("--good and --bad are the same commit", "Give an older --good.")
    if not parents:
        raise FreezeError(
            "--good and --bad are the wrong way round",
            "--bad must be the later one. To find a fix, swap them and invert the command.",
        )
    forks = source.forks(good, bad)
    if source.is_cut(parents) or not forks:
        raise FreezeError(
            f"{source.label} does not have the history between --good and --bad",
            "Run `git fetch --unshallow` there." if source.shallow else "Give two related refs.",
        )
    every = {good, *forks, *parents, *(parent for each in parents.values() for parent in each)}
    inputs = _inputs(source, rules, sorted(every))
    return History(parents, inputs, [fork for fork in forks if fork != good])
