"""Open the source that `--upstream` names: a checkout, a tarball, a folder or a URL."""

import os
import re
import shutil
from pathlib import Path

from freeze_tool.git import command
from freeze_tool.git.repository import Repository, clone_bare, fetch_into_bare, is_bare
from freeze_tool.recipe.schema import Library
from freeze_tool.support import cache, files
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.progress import Progress, silent
from freeze_tool.upstream.plain import PlainSource
from freeze_tool.upstream.repository import GitSource
from freeze_tool.upstream.snapshot import Snapshot, Source

_URL = re.compile(r"(?:https?|ssh|git|file)://[^-].*|\w[\w.-]*@\w[\w.-]*:[^:].*")


def is_url(text: str) -> bool:
    return bool(_URL.fullmatch(text))


def _is_as_left(path: Path) -> bool:
    """Tell whether the clone is as it was left. `git fsck` takes too long for every run."""
    try:
        return (path / "freeze-state").read_text() == _state(path)
    except (OSError, UnicodeError):
        return False


def _state(path: Path) -> str:
    names = (p for p in sorted(path.rglob("*")) if p.is_file() and p.name != "freeze-state")
    return cache.digest(
        *(f"{p.relative_to(path)} {p.stat().st_size} {p.stat().st_mtime_ns}" for p in names)
    )


def _is_intact(path: Path) -> bool:
    """Run the slow check, for a clone that has changed behind our back or was copied."""
    fsck = ("--git-dir=.", "fsck", "--no-dangling", "--no-progress")
    if not (path / "HEAD").is_file() or any(path.rglob("*.lock")):
        return False
    return not Repository(path).run(*fsck, check=False).status


class RemoteSource(GitSource):
    """A repository at a URL. It is kept as a bare clone in the cache, and reused offline."""

    def __init__(self, url: str, library: Library, progress: Progress, warn: Progress) -> None:
        self._url, self._progress, self._warn = url, progress, warn
        self._key = cache.digest(url)[:24]
        label = re.sub(r"(?<=://)[^/@]*@", "", url)
        path = cache.claim(cache.folder("upstream") / self._key)
        with cache.lock(self._key, progress):
            self._fresh = not (_is_as_left(path) or _is_intact(path))
            if self._fresh:
                self._clone(path, label)
            files.write_bytes(path / "freeze-state", _state(path).encode())
        super().__init__(path, library, label)

    def _clone(self, path: Path, label: str) -> None:
        partial = path.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        self._progress(f"cloning {label} into the cache")
        try:
            clone_bare(self._url, partial)
        except command.GitError as error:
            shutil.rmtree(partial, ignore_errors=True)
            raise FreezeError(
                f"cannot clone {label} into {path}: {error.message.replace(self._url, label)}",
                "Check the address, the network and the free space there, or give --upstream a "
                "checkout or a tarball.",
            ) from error
        shutil.rmtree(path, ignore_errors=True)
        partial.rename(path)

    def _refresh(self) -> None:
        if self._fresh:
            return
        self._fresh = True
        self._progress(f"fetching {self.label}")
        with cache.lock(self._key, self._progress):
            try:
                fetch_into_bare(self._url, self.path)
            except command.GitError as error:
                why = error.message.replace(self._url, self.label)
                self._warn(f"cannot fetch {self.label} ({why}); using the copy in the cache")
            files.write_bytes(self.path / "freeze-state", _state(self.path).encode())
        self.__dict__.pop("_tags", None)

    def resolve(self, ref: str) -> tuple[str, str] | None:
        """A tag or a hash that the cache has needs no network. Anything else may have moved."""
        found = super().resolve(ref)
        if not self._fresh and not (found and (found[1] or found[0].startswith(ref))):
            self._refresh()
            return super().resolve(ref)
        return found

    def snapshot(self, ref: str | None = None) -> Snapshot:
        if ref is None:
            self._refresh()
        return super().snapshot(ref)

    def fetch_hint(self) -> str:
        return "Check the name against upstream's tags."

    def how_to_get(self, ref: str) -> str:
        return f"Give --base-upstream a repository, tarball or folder that has {ref}."


def open_source(
    spec: str | None, library: Library, progress: Progress = silent, warn: Progress = silent
) -> Source:
    """With no `spec`, open upstream's public repository."""
    spec = library.url if spec is None else spec
    path = Path(spec)
    if spec and os.path.exists(spec):
        if not (path / ".git").exists() and not is_bare(path):
            return PlainSource(path, library)
        return GitSource(path, library)
    if not is_url(spec):
        raise FreezeError(
            f"{spec or 'an empty path'} does not exist",
            "Give a git URL, a git checkout, a release tarball or a folder.",
        )
    return RemoteSource(spec, library, progress, warn)
