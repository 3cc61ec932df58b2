"""The cache. Entries are keyed by content and checksummed, so any of it may be deleted."""

import fcntl
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from freeze_tool.support.errors import FreezeError
from freeze_tool.support.files import write_whole
from freeze_tool.support.progress import Progress, silent
from freeze_tool.support.text import encode


def root() -> Path:
    if chosen := os.environ.get("FREEZE_CACHE_DIR"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "freeze"


def folder(*parts: str) -> Path:
    path = root().joinpath(*parts)
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FreezeError(
            f"cannot use the cache at {path}: {error.strerror}",
            "Set FREEZE_CACHE_DIR to a folder that you can write to.",
        ) from error
    return path


def digest(*parts: str | bytes) -> str:
    total = hashlib.sha256()
    for part in parts:
        data = encode(part) if isinstance(part, str) else part
        total.update(b"%d:" % len(data))
        total.update(data)
    return total.hexdigest()


@cache
def code_digest(*packages: str) -> str:
    """A key for the code in these packages of freeze, whose results go stale when it changes."""
    here = Path(__file__).parents[1]
    # A package that was renamed would give a key that never changes.
    assert all((here / name).is_dir() for name in packages), packages
    sources = sorted(path for name in packages for path in (here / name).rglob("*.py"))
    return digest(*(path.read_bytes() for path in sources))


def load(kind: str, key: str) -> bytes | None:
    """The entry, or None if it is absent or damaged."""
    try:
        stored = (root() / kind / key[:2] / key).read_bytes()
    except OSError:
        return None
    data = stored[64:]
    return data if stored[:64] == digest(key, data).encode() else None


def store(kind: str, key: str, data: bytes) -> None:
    """Keep an entry if there is room. A cache that cannot be written only costs time."""
    with suppress(FreezeError):
        write_whole(root() / kind / key[:2] / key, digest(key, data).encode() + data, durable=False)


@contextmanager
def lock(name: str, progress: Progress = silent) -> Iterator[None]:
    """Exclude other runs and threads. The lock dies with its process."""
    with (folder("locks") / name).open("w") as stream:
        try:
            fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            progress("waiting for another run that uses the same cache entry")
            fcntl.flock(stream, fcntl.LOCK_EX)
        yield
