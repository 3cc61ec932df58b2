"""The part of upstream's history that is searched. The repository is only read."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from freeze_tool.patch.mail import one_line
from freeze_tool.recipe.schema import Ruleset
from freeze_tool.support import cache, gitenv
from freeze_tool.support.errors import FreezeError
from freeze_tool.upstream.repository import GitSource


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


def _git(source: GitSource, *words: str, stdin: str = "") -> str:
    command = ("--no-replace-objects", "--literal-pathspecs", *words)
    return gitenv.in_repository(source.path, *command, stdin=stdin.encode()).out


def describe(source: GitSource, commit: str) -> Commit:
    fields = _git(
        source, "log", "-1", "--no-patch", "--format=%s%x00%an <%ae>%x00%as", commit, "--"
    )
    return Commit(commit, *map(one_line, fields.split("\0")[:3]))


def _inputs(source: GitSource, rules: Ruleset, commits: Iterable[str]) -> dict[str, str]:
    """Most commits leave the library's folders alone, so each state of those is listed once."""
    commits, roots = list(commits), rules.lib.roots
    asked = "".join(f"{commit}:{root.rstrip('/')}\n" for commit in commits for root in roots)
    answers = _git(source, "cat-file", "--batch-check=%(objectname)", stdin=asked).split("\n")
    folders = ["" if answer.endswith(" missing") else answer for answer in answers]
    also = {path for rule in rules.owned for path in (rule.shipped, rule.replaces)}
    by_state: dict[tuple[str, ...], str] = {}
    keys = {}
    for number, commit in enumerate(commits):
        state = tuple(folders[number * len(roots) : (number + 1) * len(roots)])
        if state not in by_state:
            entries = _git(source, "ls-tree", "-rz", commit, "--", *roots).split("\0")
            paths = ((entry, entry.partition("\t")[2]) for entry in entries if entry)
            by_state[state] = cache.digest(
                *(e for e, p in paths if p in also or rules.selection(p))
            )
        keys[commit] = by_state[state]
    return keys


def read_history(source: GitSource, rules: Ruleset, good: str, bad: str) -> History:
    listing = _git(
        source, "rev-list", "--topo-order", "--reverse", "--parents", bad, f"^{good}", "--"
    )
    parents = {row[0]: row[1:] for row in map(str.split, listing.splitlines())}
    if good == bad:
        raise FreezeError("--good and --bad are the same commit", "Give an older --good.")
    if not parents:
        raise FreezeError(
            "--good and --bad are the wrong way round",
            "--bad must be the later one. To find a fix, swap them and invert the command.",
        )
    forks = gitenv.in_repository(
        source.path, "merge-base", "--all", good, bad, check=False
    ).out.split()
    cut = source.shallow and not all(parents.values())
    if cut or not forks:
        raise FreezeError(
            f"{source.label} does not have the history between --good and --bad",
            "Run `git fetch --unshallow` there." if source.shallow else "Give two related refs.",
        )
    every = {good, *forks, *parents, *(parent for each in parents.values() for parent in each)}
    inputs = _inputs(source, rules, sorted(every))
    return History(parents, inputs, [fork for fork in forks if fork != good])
