"""Read releases from a git repository. Nothing is ever checked out."""

import re
from dataclasses import replace
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path

from freeze_tool.git.repository import Repository
from freeze_tool.recipe.schema import Library
from freeze_tool.support.errors import FreezeError
from freeze_tool.upstream import signature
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


class GitSource(Repository, Source):
    """A repository that holds a library, with the library's releases as snapshots."""

    def __init__(self, path: Path, library: Library, label: str = "") -> None:
        super().__init__(path)
        self.library = library
        self.label = label or str(path)
        self._snapshots: dict[tuple[str, str], Snapshot] = {}
        self.git("rev-parse", "--git-dir")  # one that git refuses stops the command before any work

    @cached_property
    def _tags(self) -> list[str]:
        return self.tag_names()

    def tags(self) -> list[str]:
        named = ((Version.of_name(tag), tag) for tag in self._tags)
        return [tag for _, tag in sorted((v, tag) for v, tag in named if v)]

    def files_at(self, commit: str) -> LazyFiles:
        """Give what lies below the library's roots in a commit, be it a release or not."""
        entries = {entry.path: entry for entry in self.entries(commit, self.library.roots)}

        def read(name: str) -> str:
            if not entries[name].is_file:
                raise link_error(name)
            return self.read(entries[name])

        return LazyFiles(entries, read)

    def at_commit(self, commit: str, tag: str = "") -> Snapshot:
        """Give the snapshot of a full commit hash."""
        if (commit, tag) not in self._snapshots:
            origin = f"{tag or commit[:12]} of {self.label}"
            found = Snapshot.of(self.files_at(commit), self.library, origin, commit, tag)
            self._snapshots[commit, tag] = replace(found, object_format=self.object_format)
        return self._snapshots[commit, tag]

    def resolve(self, ref: str) -> tuple[str, str] | None:
        """Find a ref's commit, and its tag if it is one. `1.5.7` stands for `v1.5.7`."""
        if not ref.isprintable() or ref.startswith(("-", "^")):
            return None
        name = ref.removeprefix("refs/tags/")
        tag = next((t for t in (name, f"v{name}") if t in self._tags), "")
        described = re.fullmatch(r"v[\d.]+-g([0-9a-f]{12})", ref)
        spelt = f"refs/tags/{tag}" if tag else described[1] if described else ref
        commit = self.hash_of(spelt)
        if tag and commit is None:
            raise self.failure(f"it has the tag {tag}, but not its commit")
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

    def has(self, *snapshots: Snapshot) -> bool:
        """Tell whether these are commits of this repository. A base may come from elsewhere."""
        for snapshot in snapshots:
            if (snapshot.commit, snapshot.tag) in self._snapshots:
                continue
            if not snapshot.commit or self.hash_of(snapshot.commit) is None:
                return False
        return True

    def is_ancestor(self, older: Snapshot, newer: Snapshot) -> bool | None:
        if not self.has(older, newer):
            return None
        if older.commit in self.merge_bases(older.commit, newer.commit):
            return True
        return None if self.shallow else False

    def commits_changing(
        self, older: Snapshot, newer: Snapshot, path: str, line: str
    ) -> list[Snapshot]:
        if "\0" in line or not self.has(older, newer):
            return []
        span = f"{older.commit}..{newer.commit}"
        oldest_first = self.log("--full-history", span, paths=[path], changing=line)[::-1]
        return [self.at_commit(each.hash) for each in oldest_first[:4] if each.hash != newer.commit]

    def signature(self, snapshot: Snapshot) -> Signature:
        if not snapshot.tag:
            return Signature(False, "none, as this is a commit and not a tag")
        return signature.of_tag(self, snapshot.tag)

    def fetch_hint(self) -> str:
        if self.shallow:
            return "This is a shallow clone: run `git fetch --unshallow --tags` in it."
        return "If it is newer than this clone, run `git fetch --tags` there."

    def how_to_get(self, ref: str) -> str:
        fetch = "git fetch --unshallow --tags" if self.shallow else "git fetch --tags"
        state = "It is a shallow clone: run" if self.shallow else "Run"
        return f"{state} `{fetch}` there, or give --base-upstream a source that has {ref}."
