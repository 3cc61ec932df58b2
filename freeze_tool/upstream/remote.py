"""A repository at a URL, kept as a bare clone in the cache and reused offline."""

import re
import shutil
from collections.abc import Callable
from pathlib import Path

import git

from freeze_tool.git.repository import Repository
from freeze_tool.recipe.schema import Library
from freeze_tool.support import cache, files, gitenv
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.progress import Progress
from freeze_tool.upstream.repository import GitSource
from freeze_tool.upstream.snapshot import Snapshot

_REFS = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")


def _git_says(error: git.GitError) -> str:
    """GitPython wraps git's words as `stderr: '...'`."""
    text = str(getattr(error, "stderr", "") or error).strip()
    return gitenv.reason(text.removeprefix("stderr: '").removesuffix("'"))


def _is_sound(path: Path) -> bool:
    """Whether the clone is as it was last left. A full `git fsck` takes too long for every run."""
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
    """The slow answer, for a clone that has changed behind our back or was copied."""
    fsck = ("--git-dir=.", "fsck", "--no-dangling", "--no-progress")
    if not (path / "HEAD").is_file() or any(path.rglob("*.lock")):
        return False
    return not Repository(path).run(*fsck, check=False).status


class RemoteSource(GitSource):
    def __init__(
        self, url: str, library: Library, progress: Progress, warn: Callable[[str], None]
    ) -> None:
        self._url, self._progress, self._warn = url, progress, warn
        self._key = cache.digest(url)[:24]
        label = re.sub(r"(?<=://)[^/@]*@", "", url)
        path = cache.claim(cache.folder("upstream") / self._key)
        with cache.lock(self._key, progress):
            self._fresh = not (_is_sound(path) or _is_intact(path))
            if self._fresh:
                self._clone(path, label)
            files.write_bytes(path / "freeze-state", _state(path).encode())
        super().__init__(path, library, label)

    def _clone(self, path: Path, label: str) -> None:
        partial = path.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        self._progress(f"cloning {label} into the cache")
        try:
            git.Git().clone("--bare", "--quiet", "--", self._url, str(partial))
        except git.GitError as error:
            shutil.rmtree(partial, ignore_errors=True)
            raise FreezeError(
                f"cannot clone {label} into {path}: {_git_says(error).replace(self._url, label)}",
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
                in_cache = git.Git()(
                    git_dir=self.path.resolve(), c=["gc.auto=0", "maintenance.auto=0"]
                )
                in_cache.fetch("--quiet", "--", self._url, *_REFS)
            except git.GitError as error:
                why = _git_says(error).replace(self._url, self.label)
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
