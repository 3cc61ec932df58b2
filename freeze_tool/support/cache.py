"""Keep answers and working folders from one run to the next.

    symbols = cache.remember("symbols", cache.digest(*inputs), lambda: parse(inputs))

A caller's key covers its inputs. Every key also covers all of freeze, which is its code, rules,
templates and semantic patches, so that no verdict outlives a fix. Entries are checksummed, and any
of them may be deleted. Copies of kernels, build folders and clones hold no verdict, and outlast an
upgrade. pruning.py holds the whole to its size.

`load` and `store` are the two halves of `remember`, for an index that is updated, or for an answer
whose key is known only once the work is done.
"""

import dataclasses
import enum
import fcntl
import hashlib
import io
import os
import pickle
import re
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO, Any, TypeVar

from freeze_tool.support.errors import FreezeError
from freeze_tool.support.files import shipped, write_whole
from freeze_tool.support.progress import Progress, silent
from freeze_tool.support.text import encode

T = TypeVar("T")

PLAIN_PATH = re.compile(r"[\w/.][\w/.+@-]*", re.ASCII)
"""What make and the shell take as one word."""
_CHECKSUM_BYTES = 64
_BLOCK_BYTES = 4096


@dataclasses.dataclass
class CacheActivity:
    """What this run has done to the cache, from which pruning knows whether to look."""

    stored_bytes: int = 0
    claims: dict[Path, IO[str]] = dataclasses.field(default_factory=dict)


this_run = CacheActivity()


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


def kbuild_place() -> Path:
    """Say where kernels are built: in the cache, unless kbuild cannot spell its path."""
    usual = (root() / "kbuild").resolve()
    if PLAIN_PATH.fullmatch(str(usual)):
        return usual
    temporary = os.path.realpath(tempfile.gettempdir())
    other = Path(temporary if PLAIN_PATH.fullmatch(temporary) else "/tmp")
    other /= f"freeze-kbuild-{digest(str(usual))[:16]}"
    if os.path.lexists(other):
        status = other.lstat()
        if status.st_uid != os.getuid() or not stat.S_ISDIR(status.st_mode):
            raise FreezeError(
                f"kbuild cannot work in {usual}, and {other} is someone else's",
                "Set FREEZE_CACHE_DIR to a path without spaces or special characters.",
            )
    return other


def digest(*parts: str | bytes) -> str:
    total = hashlib.sha256()
    for part in parts:
        data = encode(part) if isinstance(part, str) else part
        total.update(b"%d:" % len(data))
        total.update(data)
    return total.hexdigest()


@cache
def package_digest() -> str:
    """Give a key that changes with any file of freeze, or with Python's version."""
    parts: list[str | bytes] = [sys.version]
    code = Path(__file__).parents[1]
    for top in (code, shipped("rules"), shipped("templates"), shipped("cocci")):
        for parent, folders, names in os.walk(top):
            # A wheel has the other three folders in data/.
            skipped = {"__pycache__", "data"} if parent == str(code) else {"__pycache__"}
            folders[:] = sorted(set(folders) - skipped)
            for name in sorted(names):
                # An editor leaves links to nowhere beside the files that it has open.
                with suppress(FileNotFoundError), open(f"{parent}/{name}", "rb") as stream:
                    parts += [f"{parent.removeprefix(str(top))}/{name}", stream.read()]
    return digest(*parts)


def _is_record(kind: type) -> bool:
    return dataclasses.is_dataclass(kind) or issubclass(kind, tuple | enum.Enum)


class _RecordsOnly(pickle.Unpickler):
    """Reads plain values and freeze's own records, so that an entry cannot name code to run."""

    def find_class(self, module: str, name: str) -> type:
        found = vars(sys.modules[module]).get(name) if module in sys.modules else None
        is_ours = module.startswith("freeze_tool.") and getattr(found, "__module__", "") == module
        if is_ours and isinstance(found, type) and _is_record(found):
            return found
        raise pickle.UnpicklingError(f"the cache may not hold a {module}.{name}")


def _entry(kind: str, key: str, lasting: bool) -> Path:
    name = digest("lasting" if lasting else package_digest(), key)
    return root() / kind / name[:2] / name


def load(kind: str, key: str, *, lasting: bool = False) -> Any:
    """Give the value that was stored, or None if it is absent or damaged.

    A `lasting` entry outlives a change to freeze. It may describe a kept folder, but no verdict.
    """
    path = _entry(kind, key, lasting)
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    checksum, data = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    if checksum != digest(path.name, data).encode():
        return None
    with suppress(OSError):
        os.utime(path)  # pruning goes by the time of last use
    return _RecordsOnly(io.BytesIO(data)).load()


def store(kind: str, key: str, value: object, *, lasting: bool = False) -> None:
    """Keep a value if there is room. A cache that cannot be written only costs time."""
    path, data = _entry(kind, key, lasting), pickle.dumps(value, protocol=5)
    with suppress(FreezeError):
        write_whole(path, digest(path.name, data).encode() + data, durable=False)
        this_run.stored_bytes += max(len(data), _BLOCK_BYTES)


def remember(
    kind: str, key: str, work: Callable[[], T], keep: Callable[[T], bool] = lambda _: True
) -> T:
    """Give the answer that is stored under this key, or do the work and store it.

    `keep` says whether an answer will hold next time. A failed build may not.
    """
    known: T | None = load(kind, key)
    if known is not None:
        return known
    answer = work()
    if keep(answer):
        store(kind, key, answer)
    return answer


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


def marker_of(path: Path) -> Path:
    """Name the file that stands for a folder. Its users lock it, and its date is the last use."""
    # A clone is made under the name of its folder with `.partial` added.
    name = f"{path.parent.name}/{path.name.removesuffix('.partial')}"
    return root() / "locks" / f"use-{digest(name)[:24]}"


def is_open_as(stream: IO[str], path: Path) -> bool:
    """Say whether an open file still has this name. Pruning deletes a marker with its folder."""
    return path.exists() and os.path.samestat(os.fstat(stream.fileno()), path.stat())


def claim(path: Path) -> Path:
    """Keep a folder of the cache from being pruned until this process ends, and give it back."""
    marker = folder("locks") / marker_of(path).name
    stream = this_run.claims.get(path)
    while stream is None or not is_open_as(stream, marker):
        stream = marker.open("a")
        fcntl.flock(stream, fcntl.LOCK_SH)
    this_run.claims[path] = stream
    # The marker holds the folder's size as last measured, which is about to change.
    stream.truncate(0)
    os.utime(marker)
    return path
