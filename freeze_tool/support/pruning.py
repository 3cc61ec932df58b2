"""Hold the cache to its size, by deleting what was used longest ago.

An entry is one file, and is read in one step, so it may go at any time. A folder, such as the copy
of a kernel, goes whole, and never while a run has claimed it. Only names that freeze gives are
touched, as FREEZE_CACHE_DIR may be a folder that holds other things too.
"""

import fcntl
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from freeze_tool.support import cache
from freeze_tool.support.errors import FreezeError

DEFAULT_SIZE = "10G"
_UNITS = {"": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30, "T": 1 << 40}
# A full cache is pruned to below its limit, so that the next run need not prune again.
_PRUNED_TO = 0.9

_ENTRY = re.compile(r"[0-9a-f]{64}|\.[0-9a-f]{64}\.[0-9a-f]{8}\.partial")
_FOLDERS = {
    "kbuild": re.compile(r"ccache|[a-z]+(-[0-9a-f]{8})?(-[a-z]+)?-(\d+\.\d+)?"),
    "upstream": re.compile(r"[0-9a-f]{24}(\.partial)?"),
    "logs": re.compile(r"\w+-[0-9a-f]{12}-[0-9a-f]{6}"),
    "check-corpus": re.compile(r".+-.+"),
}


@dataclass(frozen=True)
class CacheItem:
    """An entry or a folder, which is deleted whole or not at all."""

    kind: str
    path: Path
    size: int
    last_used: float
    is_folder: bool = False


def limit() -> int:
    """Give the size in bytes that the cache is held to."""
    chosen = os.environ.get("FREEZE_CACHE_SIZE") or DEFAULT_SIZE
    size = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?) ?([KMGT]?)(?:I?B)?", chosen.upper())
    if not size:
        raise FreezeError(
            f"FREEZE_CACHE_SIZE is {chosen!r}", "Set it to a size such as 500M or 20G, or unset it."
        )
    return int(float(size[1]) * _UNITS[size[2]])


def _listing(folder: Path | str) -> list[os.DirEntry[str]]:
    """List a folder that may be absent, or that another run may be deleting."""
    try:
        with os.scandir(folder) as entries:
            return list(entries)
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return []


def _subfolders(folder: Path | str) -> list[os.DirEntry[str]]:
    return [entry for entry in _listing(folder) if entry.is_dir(follow_symlinks=False)]


def _disk_use(folder: Path | str) -> int:
    total = 0
    for entry in _listing(folder):
        with suppress(FileNotFoundError):
            total += entry.stat(follow_symlinks=False).st_blocks * 512
        if entry.is_dir(follow_symlinks=False):
            total += _disk_use(entry.path)
    return total


def _folder_item(kind: str, path: Path) -> CacheItem:
    """Measure a folder, unless it has not been claimed since the last time."""
    marker = cache.marker_of(path)
    if not marker.exists():
        return CacheItem(kind, path, _disk_use(path), path.stat().st_mtime, is_folder=True)
    last_used, noted = marker.stat().st_mtime, marker.read_bytes()
    if noted.isdigit() and path not in cache.this_run.claims:
        return CacheItem(kind, path, int(noted), last_used, is_folder=True)
    size = _disk_use(path)
    with suppress(OSError):  # on a full disk it is measured again next time
        marker.write_text(str(size))
        os.utime(marker, (last_used, last_used))
    return CacheItem(kind, path, size, last_used, is_folder=True)


def _folders() -> Iterator[tuple[str, Path]]:
    for kind, name in _FOLDERS.items():
        parent = cache.kbuild_place() if kind == "kbuild" else cache.root() / kind
        for entry in _subfolders(parent):
            if name.fullmatch(entry.name):
                yield kind, Path(entry.path)
    if (reproducers := cache.root() / "check-reproducers").is_dir():
        yield reproducers.name, reproducers


def _entries() -> Iterator[tuple[str, os.DirEntry[str]]]:
    for kind in _subfolders(cache.root()):
        for shelf in (each for each in _subfolders(kind.path) if len(each.name) == 2):
            for entry in _listing(shelf.path):
                if _ENTRY.fullmatch(entry.name) and entry.name.lstrip(".").startswith(shelf.name):
                    yield kind.name, entry


def contents() -> list[CacheItem]:
    """List all that the cache holds, oldest first."""
    items = []
    for kind, path in _folders():
        with suppress(FileNotFoundError):
            items.append(_folder_item(kind, path))
    for kind, entry in _entries():
        with suppress(FileNotFoundError):
            status = entry.stat(follow_symlinks=False)
            items.append(CacheItem(kind, Path(entry.path), status.st_blocks * 512, status.st_mtime))
    return sorted(items, key=lambda item: item.last_used)


def delete(item: CacheItem) -> bool:
    """Delete an item, and say whether that was done. A folder that a run has claimed stays."""
    if not item.is_folder:
        item.path.unlink(missing_ok=True)
        return True
    marker = cache.folder("locks") / cache.marker_of(item.path).name
    with marker.open("a") as stream:
        try:
            fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        if not cache.is_open_as(stream, marker):
            return False
        with suppress(FileNotFoundError):
            shutil.rmtree(item.path)
        marker.unlink()
    return True


def _prune(most: int) -> int:
    """Delete the oldest items if the cache is too large, and give the size that is left."""
    items = contents()
    size = sum(item.size for item in items)
    goal = most * _PRUNED_TO if size > most else size
    for item in items:
        if size <= goal:
            break
        with suppress(OSError):  # another user's files may be in the way of this one item
            if delete(item):
                size -= item.size
    return size


def after_run(most: int) -> None:
    """Prune if this run may have taken the cache past `most` bytes.

    Measuring it all takes longer than a short command does, so a running total is kept.
    """
    use = cache.this_run
    if not (use.stored_bytes or use.claims):
        return
    # The command's own result stands, whatever happens here.
    with suppress(OSError, FreezeError), cache.lock("pruning"):
        total = cache.root() / "locks" / "size"
        noted = total.read_bytes() if total.exists() else b""
        is_known = noted.isdigit() and not use.claims
        size = int(noted) + use.stored_bytes if is_known else most + 1
        total.write_text(str(size if size <= most else _prune(most)))
