"""Keep a scratch copy of a kernel tree, with changes laid over it.

It shares no inode with the user's tree and holds no link into it, so nothing that runs here can
write there. A file that is already right is left alone, and make sees only what changed.
"""

import errno
import hashlib
import os
import re
import shutil
import stat
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path

from freeze_tool.kernel.tree import KernelTree
from freeze_tool.support import cache, files, limits
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.progress import Progress, silent
from freeze_tool.support.text import Changes, encode

# What a kernel tree holds, by content, without its build output.


FILE, PROGRAM, LINK = "f", "x", "l"
"""An entry is one of these letters, then the content's hash or the link's target."""

Stamp = tuple[int, int, int, int]
Index = dict[str, tuple[Stamp, str]]

_OUTPUT_FOLDER = re.compile(r"include/(config|generated)|arch/[^/]+/include/generated")
OUTPUT_SUFFIXES = (".o", ".ko", ".a", ".mod", ".mod.c", ".su", ".order", ".symvers")
_OUTPUT_AT_TOP = re.compile(
    r"\.config(\.old)?|\.version|\.tmp_.*|\.?vmlinu[xz].*|System\.map|modules\.builtin.*"
)


def stamp(status: os.stat_result) -> Stamp:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def entry_of(data: bytes, executable: bool) -> str:
    return (PROGRAM if executable else FILE) + hashlib.sha256(data).hexdigest()[:32]


def read_entry(path: str, status: os.stat_result) -> str:
    with open(path, "rb") as stream:
        content = hashlib.file_digest(stream, "sha256").hexdigest()[:32]
    return (PROGRAM if status.st_mode & 0o100 else FILE) + content


def load_index(root: Path) -> Index:
    """Give the entries as last seen, each good for as long as its file's stamp is the same."""
    return cache.load("stat-index", str(root), lasting=True) or {}


def store_index(root: Path, index: Index) -> None:
    # A file written within this tick of the clock could be written again under the same stamp.
    settled = time.time_ns() - 20_000_000
    safe = {path: known for path, known in index.items() if known[0][3] < settled}
    cache.store("stat-index", str(root), safe, lasting=True)


def _generated(folder: str, names: set[str], top: bool) -> set[str]:
    """What a build in the source tree left here. Make would take it for its own result."""
    found = {name for name in names if name.endswith(OUTPUT_SUFFIXES)}
    records = {name for name in names if name.endswith(".cmd") and name[0] == "."}
    found |= records | {name[1:-4] for name in records}
    if top:
        found |= set(filter(_OUTPUT_AT_TOP.fullmatch, names))
    elif records and ".gitignore" in names:
        patterns = files.read_text(Path(folder, ".gitignore")).split("\n")
        found |= {name for name in names for each in patterns if fnmatch(name, each.strip("/"))}
    return found


def _walk(
    root: str, ours: str, folder: str, prefix: str, above: tuple[str, ...]
) -> Iterator[tuple[str, os.DirEntry[str], str]]:
    """Each file's path, its entry and, for a link that stays in the tree, the target.

    `ours` is the cache, which may be inside the tree.
    """
    if folder == ours:
        return
    with os.scandir(folder) as listing:
        entries = list(listing)
    names = {entry.name for entry in entries}
    if prefix and {".config", "source"} <= names:
        return  # The O= folder of a build.
    left_out = _generated(folder, names, not prefix) | {".git"}
    for entry in entries:
        if entry.name in left_out:
            continue
        path, real = prefix + entry.name, entry.path
        if entry.is_symlink():
            real = os.path.realpath(real)
            if f"{real}/".startswith(f"{root}/"):
                yield path, entry, os.path.relpath(real, os.path.join(root, prefix))
                continue
        if entry.is_file():
            yield path, entry, ""
        elif entry.is_dir() and not _OUTPUT_FOLDER.fullmatch(path):
            loops = any(f"{each}/".startswith(f"{real}/") for each in above)
            if not loops:
                yield from _walk(root, ours, real, f"{path}/", (*above, real))


@dataclass(frozen=True)
class TreeSnapshot:
    """A tree's files on disk. Its pending changes are not part of this."""

    tree: KernelTree
    entries: Mapping[str, str]

    @classmethod
    def of(
        cls, tree: KernelTree, progress: Progress = silent, leaves_out: str = "(?!)"
    ) -> "TreeSnapshot":
        """`leaves_out` is a pattern of the paths that are not wanted."""
        progress(f"reading {tree.root}")
        root = tree.root.resolve()
        known, index, entries = load_index(root), Index(), {}
        unwanted = re.compile(leaves_out)
        ours = str(cache.root().resolve())
        for path, entry, target in _walk(str(root), ours, str(root), "", (str(root),)):
            if unwanted.match(path):
                if path in known:
                    index[path] = known[path]  # for the next reader of the whole tree
                continue
            if target:
                entries[path] = LINK + target
                continue
            status = entry.stat()
            seen = known.get(path)
            if not seen or seen[0] != stamp(status):
                seen = stamp(status), read_entry(entry.path, status)
            index[path], entries[path] = seen, seen[1]
        if index != known:
            store_index(root, index)
        return cls(tree, entries)

    @cached_property
    def digest(self) -> str:
        return cache.digest(
            "\0".join(f"{path}\0{self.entries[path]}" for path in sorted(self.entries))
        )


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
        source: TreeSnapshot,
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
            new = "" if data is None else entry_of(data, old.startswith(PROGRAM))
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
                seen, now = known.get(path), stamp(status)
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
        known, found = load_index(self.path), Index()
        self._present(str(self.path), "", known, found)
        for path in [path for path, seen in found.items() if not seen[1] and wanted.get(path)]:
            status = (self.path / path).lstat()
            if stat.S_ISREG(status.st_mode) and status.st_nlink == 1:
                found[path] = found[path][0], read_entry(f"{self.path}/{path}", status)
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
            store_index(self.path, found)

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

    def _write(self, path: str, entry: str, data: bytes | None) -> Stamp:
        target = self.path / path
        remove(target)
        if entry.startswith(LINK):
            target.symlink_to(entry[1:])
            return stamp(target.lstat())
        if data is None:
            data = (self.source.tree.root / path).read_bytes()
            if entry_of(data, entry.startswith(PROGRAM)) != entry:
                raise FreezeError(
                    f"{self.source.tree.root / path} changed while freeze was running",
                    "Run it again, and leave the tree alone meanwhile.",
                )
        target.write_bytes(data)
        if entry.startswith(PROGRAM):
            target.chmod(0o755)
        return stamp(target.lstat())
