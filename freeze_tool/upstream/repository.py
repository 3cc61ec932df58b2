"""A git repository as a source. Objects are read; nothing is ever checked out."""

import re
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path

import git

from freeze_tool.recipe.schema import Library
from freeze_tool.support import gitenv, limits
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.text import decode
from freeze_tool.upstream.plain import link_error, read_folder
from freeze_tool.upstream.snapshot import (
    LazyFiles,
    Signature,
    Snapshot,
    Source,
    Version,
    is_release,
)


def git_says(error: Exception) -> str:
    """The line of git's complaint that matters."""
    text = str(getattr(error, "stderr", "") or error).strip().removeprefix("stderr: '")
    fatal = re.search(r"(?:fatal|error): (.*)", text)
    return (fatal[1] if fatal else text.partition("\n")[0]).rstrip("'")


class GitSource(Source):
    def __init__(self, path: Path, library: Library, label: str = "") -> None:
        self.path, self.library = path, library
        self.label = label or str(path)
        self._snapshots: dict[tuple[str, str], Snapshot] = {}
        self._blobs: dict[str, str] = {}
        try:
            self.repo = git.Repo(path.resolve(), expand_vars=False)
            self.repo.git.update_environment(
                GIT_DIR=str(self.repo.git_dir), GIT_NO_REPLACE_OBJECTS="1", LC_ALL="C"
            )
            self.shallow = self.repo.git.rev_parse("--is-shallow-repository") == "true"
        except git.GitError as error:
            raise FreezeError(
                f"cannot read the repository {self.label}: {git_says(error)}",
                "Check it with `git -C <path> log`, or clone it again.",
            ) from error

    @cached_property
    def _tags(self) -> list[str]:
        return str(self.repo.git.for_each_ref("--format=%(refname:strip=2)", "refs/tags")).split()

    def tags(self) -> list[str]:
        named = ((Version.of_name(tag), tag) for tag in self._tags)
        return [tag for _, tag in sorted((v, tag) for v, tag in named if v)]

    def _blob(self, name: str, mode: str, sha: str) -> str:
        if not mode.startswith("100"):
            raise link_error(name)
        if sha not in self._blobs:
            try:
                limits.check_size(f"upstream's {name}", self.repo.git.get_object_header(sha)[2])
                self._blobs[sha] = decode(self.repo.git.get_object_data(sha)[3])
            except (ValueError, git.GitError) as error:
                problem = f"{self.label} lacks the content of {name}"
                raise FreezeError(problem, "Fetch it in full, or clone it again.") from error
        return self._blobs[sha]

    def at_commit(self, commit: str, tag: str = "") -> Snapshot:
        """The snapshot of a full commit hash."""
        if (commit, tag) not in self._snapshots:
            try:
                listing = self.repo.git.ls_tree("-rz", commit, "--", *self.library.roots)
            except git.GitError as error:
                problem = f"cannot read {commit[:12]} in {self.label}: {git_says(error)}"
                raise FreezeError(problem, "Fetch it in full, or clone it again.") from error
            rows = (entry.split("\t", 1) for entry in listing.split("\0") if entry)
            entries = {name: meta.split()[::2] for meta, name in rows}
            tree = LazyFiles(entries, lambda name: self._blob(name, *entries[name]))
            origin = f"{tag or commit[:12]} of {self.label}"
            self._snapshots[commit, tag] = Snapshot.of(tree, self.library, origin, commit, tag)
        return self._snapshots[commit, tag]

    def resolve(self, ref: str) -> tuple[str, str] | None:
        """A ref's commit, and its tag if it is one. `1.5.7` stands for `v1.5.7`."""
        if not ref.isprintable() or ref.startswith(("-", "^")):
            return None
        name = ref.removeprefix("refs/tags/")
        tag = next((t for t in (name, f"v{name}") if t in self._tags), "")
        described = re.fullmatch(r"v[\d.]+-g([0-9a-f]{12})", ref)
        spelt = f"refs/tags/{tag}" if tag else described[1] if described else ref
        try:
            verify = ("--verify", "--quiet", "--end-of-options", f"{spelt}^{{commit}}")
            return self.repo.git.rev_parse(*verify), tag
        except git.GitError:
            return None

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
        nearest = " or ".join(self._nearest(ref))
        hint = f"The nearest is {nearest}. " if nearest else ""
        raise FreezeError(f"{self.label} has no tag or commit {ref}", hint + self._fetch_hint())

    def working_tree(self) -> Snapshot:
        if not (self.path / ".git").exists():
            return self.snapshot("HEAD")
        return Snapshot.of(read_folder(self.path, self.library), self.library, self.label)

    def is_ancestor(self, older: Snapshot, newer: Snapshot) -> bool | None:
        if not older.commit or not newer.commit:
            return None
        question = ("merge-base", "--is-ancestor", older.commit, newer.commit)
        status = gitenv.in_repository(self.path, *question, check=False).status
        return True if status == 0 else False if status == 1 and not self.shallow else None

    def commits_changing(
        self, older: Snapshot, newer: Snapshot, path: str, line: str
    ) -> list[Snapshot]:
        if not older.commit or not newer.commit or "\0" in line:
            return []
        search = (
            "--format=%H",
            "--no-patch",
            "--no-textconv",
            "--no-follow",
            "--full-history",
            f"-S{line}",
        )
        span = f"{older.commit}..{newer.commit}"
        found = gitenv.in_repository(self.path, "log", *search, span, "--", path, check=False)
        return [
            self.at_commit(commit)
            for commit in found.out.split()[::-1][:4]
            if commit != newer.commit
        ]

    def signature(self, snapshot: Snapshot) -> Signature:
        if not snapshot.tag:
            return Signature(False, "none, as this is a commit and not a tag")
        ref = f"refs/tags/{snapshot.tag}"
        body = gitenv.in_repository(self.path, "cat-file", "tag", ref, check=False).out
        if not re.search(r"(?m)^-----BEGIN [A-Z ]*(SIGNATURE|MESSAGE)-----$", body):
            return Signature(False, "none, the tag is not signed")
        if f"tag {snapshot.tag}" not in body.partition("\n\n")[0].split("\n"):
            return Signature(False, "BAD, it was made for a tag of another name")
        result = gitenv.in_repository(self.path, "verify-tag", "--raw", ref, check=False)
        key = re.search(r"(?:VALIDSIG|ERRSIG|BADSIG) ([0-9A-F]+)|key (SHA256:\S+)", result.err)
        by = f" by key {key[1] or key[2]}" if key else ""
        if result.status == 0:
            return Signature(True, f"good, made{by or ' by a trusted key'}")
        if "BADSIG" in result.err:
            return Signature(False, f"BAD, it does not match the tag (claims to be{by})")
        why = (
            "the key is not in the keyring" if "NO_PUBKEY" in result.err else "git cannot verify it"
        )
        return Signature(False, f"not verified, signed{by} but {why}")

    def _fetch_hint(self) -> str:
        if self.shallow:
            return "This is a shallow clone: run `git fetch --unshallow --tags` in it."
        return "If it is newer than this clone, run `git fetch --tags` there."

    def how_to_get(self, ref: str) -> str:
        fetch = "git fetch --unshallow --tags" if self.shallow else "git fetch --tags"
        state = "It is a shallow clone: run" if self.shallow else "Run"
        return f"{state} `{fetch}` there, or give --base-upstream a source that has {ref}."
