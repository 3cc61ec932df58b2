"""Read releases from a git repository. Nothing is ever checked out."""

import re
from dataclasses import replace
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path

from freeze_tool.git import command
from freeze_tool.git.commit import Commit
from freeze_tool.git.repository import Repository
from freeze_tool.recipe.schema import Library
from freeze_tool.support.errors import FreezeError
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

# Say what a tag's signature is worth, from the words of the program that checked it.
#
# The exit code of `git verify-tag` is not enough: it is 1 for a forgery and for an unknown key
# alike, and whether an expired key passes depends on the version of git.


_KEY = re.compile(
    r"(?m)^\[GNUPG:\] (?:VALIDSIG|ERRSIG|BADSIG) ([0-9A-F]+)|^Good .* key (SHA256:\S+)$"
)
_FORGED = "BAD, it does not match the tag"
# The first that matches counts. GnuPG's status lines come first, then ssh-keygen's messages.
_FAULTS = (
    (r"^\[GNUPG:\] BADSIG ", _FORGED),
    (r"^\[GNUPG:\] REVKEYSIG ", "BAD, signed{by} but the key is revoked"),
    (r"^\[GNUPG:\] EXPKEYSIG ", "not verified, signed{by} but the key has expired"),
    (r"^\[GNUPG:\] EXPSIG ", "not verified, signed{by} but the signature has expired"),
    (r"^\[GNUPG:\] NO_PUBKEY ", "not verified, signed{by} but the key is not in the keyring"),
    (r"^\[GNUPG:\] (NODATA|BADARMOR) ", "BAD, the signature is damaged"),
    (r"^Signature verification failed", _FORGED),
    (r"^(Couldn't parse signature|(\w+: )?sshsig_\w+:)", "BAD, the signature is damaged"),
    (
        r"^warning: ssh signing revocation file",
        "not verified, signed{by} but the file in gpg.ssh.revocationFile is missing",
    ),
)
# These count only after a failure: another line of the allowed signers may admit the key.
_UNTRUSTED = (
    (r"key has expired", "the key had expired by the tag's date"),
    (r"key is not yet valid", "the key was not yet valid at the tag's date"),
    (r"allowedSignersFile needs to be", "gpg.ssh.allowedSignersFile is not set"),
    (r"^Unable to open allowed keys", "the file in gpg.ssh.allowedSignersFile cannot be read"),
    (r'^Good "git" signature with ', "the key is not among the allowed signers"),
    (r'^(\[GNUPG:\] GOODSIG|Good "git" signature for) ', "the key is below gpg.minTrustLevel"),
)


def _is_revoked(repository: Repository, verify: tuple[str, ...]) -> bool:
    """ssh-keygen does not say that a key is revoked. It is, if it passes without the list."""
    no_list = ("-c", "gpg.ssh.revocationFile=/dev/null")
    return repository.run(*no_list, *verify, check=False).status == 0


def _verified(repository: Repository, ref: str) -> Signature:
    verify = ("--no-replace-objects", "verify-tag", "--raw", ref)
    result = repository.run(*verify, check=False)
    key = _KEY.search(result.err)
    by = f" by key {key[1] or key[2]}" if key else ""
    for pattern, description in _FAULTS:
        if re.search(pattern, result.err, re.MULTILINE):
            claim = f" (claims to be{by})" if by and description == _FORGED else ""
            return Signature(False, description.format(by=by) + claim)
    if result.status == 0:
        return Signature(True, f"good, made{by or ' by a trusted key'}")
    for pattern, why in _UNTRUSTED:
        if re.search(pattern, result.err, re.MULTILINE):
            return Signature(False, f"not verified, signed{by} but {why}")
    if _is_revoked(repository, verify):
        return Signature(False, "BAD, signed but the key is revoked, by gpg.ssh.revocationFile")
    why = command.reason(result.err) or "it gave no reason"
    return Signature(False, f"not verified, signed{by} but git cannot verify it ({why})")


def of_tag(repository: Repository, tag: str) -> Signature:
    def read(how: str) -> str:
        return repository.git("cat-file", how, ref)

    ref = f"refs/tags/{tag}"
    body = read("tag") if read("-t").strip() == "tag" else ""
    if not re.search(r"(?m)^-----BEGIN [A-Z ]*(SIGNATURE|MESSAGE)-----\r?$", body):
        return Signature(False, "none, the tag is not signed")
    if f"tag {tag}" not in body.partition("\n\n")[0].split("\n"):
        return Signature(False, "BAD, it was made for a tag of another name")
    return _verified(repository, ref)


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
        described = re.fullmatch(r"(?:v[\d.]+(?:-rc\d+)?-)?g([0-9a-f]{12})", ref)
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

    def _newest_release(self) -> str:
        """Name the highest version. Where tags have another form, name the last one."""
        if releases := [tag for tag in self.tags() if is_release(tag)]:
            return releases[-1]
        if self.resolve("HEAD"):
            self.snapshot("HEAD")  # a repository of something else says so instead
            last = self.git("describe", "--tags", "--always", "--abbrev=0", "HEAD").strip()
            if last in self._tags or not self.library.version_macros:
                return last
        raise FreezeError(
            f"{self.label} has no release tag",
            "Fetch its tags, or name a commit, such as --tag HEAD.",
        )

    def snapshot(self, ref: str | None = None) -> Snapshot:
        if ref is None:
            ref = self._newest_release()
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

    def every_path(self) -> set[str]:
        changes = self.every_change(self.library.roots)
        return {entry.path for _, _, entries in changes for entry in entries}

    def name_by_tags(self, snapshot: Snapshot) -> str:
        is_nameless = not snapshot.tag and self.has(snapshot)
        return self.describe(snapshot.commit) if is_nameless else snapshot.name

    def commits_between(self, older: Snapshot, newer: Snapshot) -> list[Commit] | None:
        span = f"{older.commit}..{newer.commit}"
        is_known = self.has(older, newer) and not self.is_cut(self.hashes(span))
        return self.log(span) if is_known else None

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
        return of_tag(self, snapshot.tag)

    def fetch_hint(self) -> str:
        if self.shallow:
            return "This is a shallow clone: run `git fetch --unshallow --tags` in it."
        return "If it is newer than this clone, run `git fetch --tags` there."

    def how_to_get(self, ref: str) -> str:
        fetch = "git fetch --unshallow --tags" if self.shallow else "git fetch --tags"
        state = "It is a shallow clone: run" if self.shallow else "Run"
        return f"{state} `{fetch}` there, or give --base-upstream a source that has {ref}."
