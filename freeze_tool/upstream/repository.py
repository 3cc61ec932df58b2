"""A git repository as a source. Objects are read; nothing is ever checked out."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import git

from freeze_tool.recipe.schema import Library
from freeze_tool.support import gitenv
from freeze_tool.support.errors import FreezeError
from freeze_tool.upstream import signature
from freeze_tool.upstream.blobs import Blobs
from freeze_tool.upstream.plain import link_error, read_folder
from freeze_tool.upstream.snapshot import (
    LazyFiles,
    Signature,
    Snapshot,
    Source,
    Version,
    is_release,
    refuse_other_library,
)


class Entry(NamedTuple):
    """A file in one of git's trees."""

    path: str
    mode: str
    blob: str

    @property
    def is_file(self) -> bool:
        return self.mode.startswith("100")


class GitSource(Source):
    def __init__(self, path: Path, library: Library, label: str = "") -> None:
        self.path, self.library = path, library
        self.label = label or str(path)
        self._snapshots: dict[tuple[str, str], Snapshot] = {}
        # Git finds the repository itself here, so this is where it refuses one that it distrusts.
        facts = self.git("rev-parse", "--is-shallow-repository", "--show-object-format").split()
        self.shallow, self.object_format = facts[0] == "true", facts[1]
        self.git_dir = self.git("rev-parse", "--absolute-git-dir").removesuffix("\n")
        reader = git.Git()
        reader.update_environment(
            GIT_DIR=self.git_dir, GIT_NO_REPLACE_OBJECTS="1", **gitenv.NO_FETCHING
        )
        self._blobs = Blobs(path, reader)

    def git(self, *words: str, stdin: str = "", answers: Sequence[int] = (0,)) -> str:
        """The output of a command that reads the history as it was committed."""
        command = ("--no-replace-objects", "--literal-pathspecs", *words)
        return gitenv.in_repository(self.path, *command, stdin=stdin.encode(), answers=answers).out

    @cached_property
    def _tags(self) -> list[str]:
        return self.git("for-each-ref", "--format=%(refname:strip=2)", "refs/tags").split()

    def tags(self) -> list[str]:
        named = ((Version.of_name(tag), tag) for tag in self._tags)
        return [tag for _, tag in sorted((v, tag) for v, tag in named if v)]

    def _entries(self, commit: str) -> list[Entry]:
        entries = []
        for row in self.git("ls-tree", "-rz", commit, "--", *self.library.roots).split("\0")[:-1]:
            about, _, path = row.partition("\t")
            mode, _, blob = about.split()
            entries.append(Entry(path, mode, blob))
        return entries

    def files_at(self, commit: str) -> LazyFiles:
        """What lies below the library's roots in a commit, whether or not that is a release."""
        entries = {entry.path: entry for entry in self._entries(commit)}

        def read(name: str) -> str:
            if not entries[name].is_file:
                raise link_error(name)
            return self._blobs.read(name, entries[name].blob)

        return LazyFiles(entries, read)

    def listings(self, commits: Sequence[str]) -> Iterable[tuple[list[str], list[Entry]]]:
        """Each state of the library's folders, with the commits that have it. Most share one."""
        roots = [root.rstrip("/") for root in self.library.roots]
        asked = "".join(f"{commit}:{root}\n" for commit in commits for root in roots)
        answers = self.git("cat-file", "--batch-check=%(objectname)", stdin=asked).split("\n")
        folders = ["" if answer.endswith(" missing") else answer for answer in answers[:-1]]
        if "" in folders:
            # "Missing" is also what git says of a tree that it cannot read. This walk fails then.
            walk = ("--quiet", "--objects", "--filter=blob:none", "--no-walk", "--stdin")
            self.git("rev-list", *walk, stdin="".join(f"{commit}\n" for commit in commits))
        by_state: dict[tuple[str, ...], list[str]] = {}
        for number, commit in enumerate(commits):
            state = tuple(folders[number * len(roots) : (number + 1) * len(roots)])
            by_state.setdefault(state, []).append(commit)
        return ((same, self._entries(same[0])) for same in by_state.values())

    def require(self, files: Iterable[Entry]) -> None:
        """Stop before any work if these cannot be read, so that no commit is blamed for it."""
        paths = {file.blob: file.path for file in files if file.is_file}
        asked = "".join(f"{blob}\n" for blob in paths)
        for answer in self.git("cat-file", "--batch-check", stdin=asked).splitlines():
            blob, kind, *_ = answer.split()
            if kind != "blob":
                raise gitenv.failure(self.path, f"it lacks the content of {paths[blob]}")

    def at_commit(self, commit: str, tag: str = "") -> Snapshot:
        """The snapshot of a full commit hash."""
        if (commit, tag) not in self._snapshots:
            origin = f"{tag or commit[:12]} of {self.label}"
            found = Snapshot.of(self.files_at(commit), self.library, origin, commit, tag)
            self._snapshots[commit, tag] = replace(found, object_format=self.object_format)
        return self._snapshots[commit, tag]

    def resolve(self, ref: str) -> tuple[str, str] | None:
        """A ref's commit, and its tag if it is one. `1.5.7` stands for `v1.5.7`."""
        if not ref.isprintable() or ref.startswith(("-", "^")):
            return None
        name = ref.removeprefix("refs/tags/")
        tag = next((t for t in (name, f"v{name}") if t in self._tags), "")
        described = re.fullmatch(r"v[\d.]+-g([0-9a-f]{12})", ref)
        spelt = f"refs/tags/{tag}" if tag else described[1] if described else ref
        commit = gitenv.commit_of(self.path, spelt)
        if tag and commit is None:
            raise gitenv.failure(self.path, f"it has the tag {tag}, but not its commit")
        return (commit, tag) if commit else None

    def find(self, ref: str) -> Snapshot | None:
        found = self.resolve(ref)
        return self.at_commit(*found) if found else None

    def _nearest(self, ref: str) -> list[str]:
        releases = [tag for tag in self.tags() if is_release(tag)]
        if (wanted := Version.of_name(ref)) is None:
            return get_close_matches(ref, self._tags, n=2, cutoff=0.4) or releases[-1:]
        below = [tag for tag in releases if (Version.of_name(tag) or wanted) <= wanted]
        return below[-1:] + releases[len(below) : len(below) + 1]

    def snapshot(self, ref: str | None = None) -> Snapshot:
        if ref is None:
            releases = [tag for tag in self.tags() if is_release(tag)]
            if not releases:
                if self.resolve("HEAD"):
                    self.snapshot("HEAD")  # a repository of something else says so instead
                raise FreezeError(
                    f"{self.label} has no release tag",
                    "Fetch its tags, or name a commit, such as --tag HEAD.",
                )
            ref = releases[-1]
        if found := self.find(ref):
            return found
        if head := self.resolve("HEAD"):
            refuse_other_library(self.files_at(head[0]), self.library, self.label)
        nearest = " or ".join(self._nearest(ref))
        hint = f"The nearest is {nearest}. " if nearest else ""
        raise FreezeError(f"{self.label} has no tag or commit {ref}", hint + self.fetch_hint())

    def working_tree(self) -> Snapshot:
        if not (self.path / ".git").exists():
            return self.snapshot("HEAD")
        found = Snapshot.of(read_folder(self.path, self.library), self.library, self.label)
        return replace(found, object_format=self.object_format)

    def is_cut(self, commits: Iterable[str]) -> bool:
        """Whether a shallow clone hides the parents of any of these commits."""
        if not self.shallow:
            return False
        listed = self.path / self.git("rev-parse", "--git-path", "shallow").removesuffix("\n")
        ends = set(listed.read_text().split()).intersection(commits)
        # The first commit of all is listed too, if the depth just reaches it.
        headers = (self.git("cat-file", "commit", end).partition("\n\n")[0] for end in ends)
        return any("\nparent " in header for header in headers)

    def forks(self, one: str, other: str) -> list[str]:
        """The last commits that two have in common, newest first."""
        return self.git("merge-base", "--all", one, other, answers=gitenv.YES_OR_NO).split()

    def has(self, *snapshots: Snapshot) -> bool:
        """Whether these are commits of this repository. A base may come from another source."""
        for snapshot in snapshots:
            if (snapshot.commit, snapshot.tag) in self._snapshots:
                continue
            if not snapshot.commit or gitenv.commit_of(self.path, snapshot.commit) is None:
                return False
        return True

    def is_ancestor(self, older: Snapshot, newer: Snapshot) -> bool | None:
        if not self.has(older, newer):
            return None
        if older.commit in self.forks(older.commit, newer.commit):
            return True
        return None if self.shallow else False

    def commits_changing(
        self, older: Snapshot, newer: Snapshot, path: str, line: str
    ) -> list[Snapshot]:
        if "\0" in line or not self.has(older, newer):
            return []
        search = (
            "--format=%H",
            "--no-patch",
            "--no-textconv",
            "--no-follow",
            "--full-history",
            gitenv.pickaxe(line),
        )
        span = f"{older.commit}..{newer.commit}"
        oldest_first = self.git("log", *search, span, "--", path).split()[::-1]
        return [self.at_commit(commit) for commit in oldest_first[:4] if commit != newer.commit]

    def signature(self, snapshot: Snapshot) -> Signature:
        if not snapshot.tag:
            return Signature(False, "none, as this is a commit and not a tag")
        return signature.of_tag(self.path, snapshot.tag)

    def fetch_hint(self) -> str:
        if self.shallow:
            return "This is a shallow clone: run `git fetch --unshallow --tags` in it."
        return "If it is newer than this clone, run `git fetch --tags` there."

    def how_to_get(self, ref: str) -> str:
        fetch = "git fetch --unshallow --tags" if self.shallow else "git fetch --tags"
        state = "It is a shallow clone: run" if self.shallow else "Run"
        return f"{state} `{fetch}` there, or give --base-upstream a source that has {ref}."
