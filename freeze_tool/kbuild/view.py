"""A scratch copy of a kernel tree with changes laid over it.

It shares no inode with the user's tree and holds no link into it, so nothing that runs here can
write there. A file that is already right is left alone, and make sees only what changed.
"""

import errno
import os
import re
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from freeze_tool.kbuild import snapshot
from freeze_tool.kbuild.snapshot import LINK, PROGRAM, Index, Snapshot
from freeze_tool.support import cache, limits
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.progress import Progress, silent
from freeze_tool.support.text import Changes, encode

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def workspace() -> Path:
    """Make and give the folder that holds the views and the build folders."""
    cache.folder("kbuild")
    cache.kbuild_place().mkdir(mode=0o700, exist_ok=True)
    # This asks again, as someone else may have made a folder of that name meanwhile.
    return cache.kbuild_place()


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


class View:
    """One `name` is one copy for each kernel series, reused by every tree of that series.

    With `keep_output`, files that a command made in the view stay for the next use.
    """

    def __init__(
        self,
        source: Snapshot,
        name: str = "build",
        *,
        keep_output: bool = False,
        progress: Progress = silent,
    ) -> None:
        self.source = source
        self.keep_output = keep_output
        self.progress = progress
        # The series only picks a likely starting point: content decides what is copied.
        series = ".".join(source.tree.version.split(".")[:2])
        self.home = workspace() / f"{name}-{series}"
        self.path = self.home / "linux"

    def _contents(self, changes: Changes) -> dict[str, bytes | None]:
        root, contents = self.source.tree.root, {}
        for path, text in {**self.source.tree.changes, **changes}.items():
            if not limits.is_safe_path(path):
                raise FreezeError(f"refusing to write {path!r}: it would leave the tree")
            real = (root / path).parent.resolve() / Path(path).name
            name = real.relative_to(root).as_posix() if real.is_relative_to(root) else path
            contents[name] = None if text is None else encode(text)
        return contents

    def _overlay(self, contents: dict[str, bytes | None]) -> dict[str, str]:
        """The entries that differ from the tree's; "" is a deleted file."""
        differing = {}
        for path, data in sorted(contents.items()):
            old = self.source.entries.get(path, "")
            new = "" if data is None else snapshot.entry_of(data, old.startswith(PROGRAM))
            if new != old:
                differing[path] = new
        return differing

    def digest(self, changes: Changes) -> str:
        """A key for everything that the view would hold."""
        return cache.digest(self.source.digest, repr(self._overlay(self._contents(changes))))

    def digest_of(self, changes: Changes, paths: re.Pattern[str]) -> str:
        """A key for just the files whose paths match."""
        entries = {**self.source.entries, **self._overlay(self._contents(changes))}
        return cache.digest(repr(sorted(item for item in entries.items() if paths.search(item[0]))))

    @contextmanager
    def holding(self, changes: Changes) -> Iterator[Path]:
        """The view with exactly these changes, kept from other runs until the block ends."""
        with cache.lock(f"view-{self.home.name}", self.progress):
            cache.claim(self.home)
            try:
                self._sync(self._contents(changes))
            except OSError as error:
                if error.errno not in _NO_ROOM:
                    raise
                shutil.rmtree(self.path, ignore_errors=True)
                raise FreezeError(
                    f"cannot copy the kernel to {self.path}: {error.strerror}",
                    "Make room with `freeze cache --clear`, or set FREEZE_CACHE_DIR to a folder "
                    "on a larger disk.",
                ) from error
            yield self.path

    def _present(self, folder: str, prefix: str, known: Index, found: Index) -> None:
        """What is in the view. A file that the index does not vouch for gets an empty entry."""
        with os.scandir(folder) as listing:
            for entry in listing:
                path = prefix + entry.name
                if entry.is_dir(follow_symlinks=False):
                    self._present(entry.path, f"{path}/", known, found)
                    continue
                status = entry.stat(follow_symlinks=False)
                seen, now = known.get(path), snapshot.stamp(status)
                if seen and seen[0] == now:
                    found[path] = seen
                elif entry.is_symlink():
                    found[path] = now, LINK + os.readlink(entry.path)
                else:
                    found[path] = now, ""

    def _sync(self, contents: dict[str, bytes | None]) -> None:
        wanted = {**self.source.entries, **self._overlay(contents)}
        if self.path.is_symlink() or not self.path.is_dir():
            remove(self.path)
            self.path.mkdir(parents=True)
        known, found = snapshot.load_index(self.path), Index()
        self._present(str(self.path), "", known, found)
        for path in [path for path, seen in found.items() if not seen[1] and wanted.get(path)]:
            status = (self.path / path).lstat()
            if stat.S_ISREG(status.st_mode) and status.st_nlink == 1:
                found[path] = found[path][0], snapshot.read_entry(f"{self.path}/{path}", status)
        strays = [path for path in found if not wanted.get(path)]
        placed = {path for path, entry in wanted.items() if entry}
        if self.keep_output:
            # If the record was pruned, any file here may be left from another tree.
            if (ours := self._placed()) is not None:
                strays = [path for path in strays if path in ours or path in wanted]
            self._note_placed({*strays, *placed})
        for path in strays:
            del found[path]
            (self.path / path).unlink()
            with suppress(OSError):
                os.removedirs((self.path / path).parent)
        stale = [
            path for path, entry in wanted.items() if entry and found.get(path, (0, ""))[1] != entry
        ]
        if len(stale) > 1000:
            self.progress(f"copying {len(stale):,} files to {self.path}")
        folders: set[str] = set()
        for path in stale:
            self._make_folder(os.path.dirname(path), folders)
            found[path] = self._write(path, wanted[path], contents.get(path)), wanted[path]
        if self.keep_output:
            self._note_placed(placed)
        if found != known:
            snapshot.store_index(self.path, found)

    def _placed(self) -> set[str] | None:
        """Give the files that freeze has put here, as against those that a command made."""
        paths: set[str] | None = cache.load("view-files", str(self.path), lasting=True)
        return paths

    def _note_placed(self, paths: set[str]) -> None:
        if paths != self._placed():
            cache.store("view-files", str(self.path), paths, lasting=True)

    def _make_folder(self, folder: str, done: set[str]) -> None:
        """A real folder at every level, so that no write goes through a link."""
        if folder in done:
            return
        if folder:
            self._make_folder(os.path.dirname(folder), done)
        path = self.path / folder
        if path.is_symlink() or not path.is_dir():
            remove(path)
            path.mkdir()
        done.add(folder)

    def _write(self, path: str, entry: str, data: bytes | None) -> snapshot.Stamp:
        target = self.path / path
        remove(target)
        if entry.startswith(LINK):
            target.symlink_to(entry[1:])
            return snapshot.stamp(target.lstat())
        if data is None:
            data = (self.source.tree.root / path).read_bytes()
            if snapshot.entry_of(data, entry.startswith(PROGRAM)) != entry:
                raise FreezeError(
                    f"{self.source.tree.root / path} changed while freeze was running",
                    "Run it again, and leave the tree alone meanwhile.",
                )
        target.write_bytes(data)
        if entry.startswith(PROGRAM):
            target.chmod(0o755)
        return snapshot.stamp(target.lstat())
