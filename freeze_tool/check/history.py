"""The commits of a range, each with the key of its imported files and without reading them."""

from collections.abc import Sequence
from functools import partial

import git
from git.objects.fun import tree_entries_from_data

from freeze_tool.check import identity
from freeze_tool.check.run import Candidate
from freeze_tool.recipe.schema import Ruleset
from freeze_tool.support import gitenv
from freeze_tool.support.errors import FreezeError
from freeze_tool.upstream.repository import GitSource

_FOLDER, _FILE = 0o04, 0o10


class _Keys:
    """Git names a folder by its content, so each distinct folder is read once."""

    def __init__(self, source: GitSource, rules: Ruleset) -> None:
        self._source, self._rules = source, rules
        self._folders: dict[tuple[str, str], list[str]] = {}
        self._keys: dict[tuple[str, ...], str] = {}
        self._entries: dict[tuple[str, str], str] = {}

    def _below(self, folder: str, sha: str) -> list[str]:
        if (folder, sha) not in self._folders:
            found = []
            data = self._source.repo.git.get_object_data(sha)[3]
            for binary, mode, name in tree_entries_from_data(data):
                path, blob = folder + name, binary.hex()
                if mode >> 12 == _FOLDER:
                    found += self._below(f"{path}/", blob)
                    continue
                blob = blob if mode >> 12 == _FILE else "unreadable"
                if (path, blob) not in self._entries:
                    self._entries[path, blob] = identity.entry(path, blob, self._rules)
                found.append(self._entries[path, blob])
            self._folders[folder, sha] = list(filter(None, found))
        return self._folders[folder, sha]

    def of_roots(self, shas: tuple[str, ...]) -> str:
        if shas not in self._keys:
            roots = zip(self._rules.lib.roots, shas, strict=True)
            try:
                entries = [e for root, sha in roots if sha for e in self._below(root, sha)]
            except (ValueError, git.GitError) as error:
                problem = f"{self._source.label} lacks part of its history"
                raise FreezeError(problem, "Fetch it in full, or clone it again.") from error
            self._keys[shas] = identity.of_entries(entries)
        return self._keys[shas]


def _git(source: GitSource, *words: str, stdin: str = "") -> str:
    return gitenv.in_repository(
        source.path, "--no-replace-objects", *words, stdin=stdin.encode()
    ).out


def _commit(source: GitSource, ref: str) -> str:
    if found := source.resolve(ref or "HEAD"):
        return found[0]
    return source.snapshot(ref or "HEAD").commit  # which says what is wrong with the name


def commits(source: GitSource, span: str, *, first_parent: bool) -> list[tuple[str, str]]:
    """The hash and title of each commit in A..B, parents first."""
    start, dots, end = span.partition("..")
    if not dots or not start or ".." in end or end.startswith("."):
        raise FreezeError(f"{span!r} is not a range", "Give two refs as A..B, such as v1.5.6..dev.")
    old, new = _commit(source, start), _commit(source, end)
    words = ["rev-list", "--reverse", "--topo-order", "--pretty=oneline", "--encoding=UTF-8"]
    listing = _git(source, *words, *["--first-parent"] * first_parent, new, f"^{old}", "--")
    if not listing and old != new:
        raise FreezeError(
            f"{span} holds no commit, as {start} already contains {end or 'HEAD'}",
            "Put the older ref first.",
        )
    rows = (line.partition(" ") for line in listing.split("\n") if line)
    return [(commit, title) for commit, _, title in rows]


def shard(items: Sequence[tuple[str, str]], index: int, total: int) -> Sequence[tuple[str, str]]:
    """Neighbours share most of their objects, so a shard is one stretch of the range."""
    return items[len(items) * (index - 1) // total : len(items) * index // total]


def candidates(
    source: GitSource, chosen: Sequence[tuple[str, str]], rules: Ruleset
) -> list[Candidate]:
    roots = rules.lib.roots
    questions = "".join(f"{commit}:{root}\n" for commit, _ in chosen for root in roots)
    answers = _git(source, "cat-file", "--batch-check", stdin=questions).split("\n")
    shas = [line.split()[0] if " tree " in line else "" for line in answers]
    keys = _Keys(source, rules)
    return [
        Candidate(
            commit[:12],
            keys.of_roots(tuple(shas[index * len(roots) : (index + 1) * len(roots)])),
            partial(source.at_commit, commit),
            commit,
            title,
        )
        for index, (commit, title) in enumerate(chosen)
    ]
