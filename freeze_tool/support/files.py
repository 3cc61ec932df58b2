"""Read the user's files, and write output that is whole or absent."""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from freeze_tool.support import limits
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.text import Tree, decode, encode


def read_text(path: Path, limit: int = limits.FILE_BYTES) -> str:
    try:
        with path.open("rb") as stream:
            data = stream.read(limit + 1)
    except OSError as error:
        raise FreezeError(f"cannot read {path}: {error.strerror}", "Check the path.") from error
    limits.check_size(str(path), len(data), limit)
    return decode(data)


def _cannot_write(path: Path, error: OSError) -> FreezeError:
    return FreezeError(
        f"cannot write {path}: {error.strerror}",
        "Choose a place that you can write to and that has room.",
    )


def _beside(path: Path) -> Path:
    return path.with_name(f".{path.name[:80]}.{os.urandom(4).hex()}.partial")


def write_whole(path: Path, content: str | bytes, *, durable: bool = True) -> None:
    """Replace `path` in one step. A device or a pipe is written to instead."""
    data = encode(content) if isinstance(content, str) else content
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(data)
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = _beside(target)
        try:
            with partial.open("xb") as stream:
                stream.write(data)
                if durable:
                    stream.flush()
                    os.fsync(stream.fileno())
            if target.exists():
                partial.chmod(stat.S_IMODE(target.stat().st_mode))
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise _cannot_write(path, error) from error


def write_bytes(path: Path, data: bytes) -> None:
    """Write a file in place. Python's own error for a full disk would not name it."""
    try:
        path.write_bytes(data)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error


def write_tree(root: Path, tree: Tree) -> None:
    """Write files below a scratch folder."""
    for name, text in tree.items():
        if not limits.is_safe_path(name):
            raise FreezeError(f"refusing to write {name!r}: it would leave {root}")
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        write_bytes(path, encode(text))


def replace_folder(path: Path, tree: Tree) -> None:
    """Make `path` hold exactly `tree`. The caller has checked that what is there may go."""
    target = path.resolve()
    partial, old = _beside(target), _beside(target)
    try:
        try:
            partial.mkdir(parents=True)
            write_tree(partial, tree)
            if target.exists():
                target.rename(old)
            partial.rename(target)
        finally:
            if old.exists() and not target.exists():
                old.rename(target)
            shutil.rmtree(partial, ignore_errors=True)
            shutil.rmtree(old, ignore_errors=True)
    except OSError as error:
        raise _cannot_write(path, error) from error


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="freeze-", ignore_cleanup_errors=True) as name:
        yield Path(name)


# Find the shipped `rules/`, `cocci/` and `templates/`, in a wheel or in a checkout.


def shipped(*parts: str) -> Path:
    package = Path(__file__).parents[1]
    root = package / "data" if (package / "data").is_dir() else package.parent
    return root.joinpath(*parts)
