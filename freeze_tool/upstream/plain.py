"""Read a source that has no history: a folder or a release tarball."""

import lzma
import os
import posixpath
import tarfile
import zlib
from collections.abc import Collection
from pathlib import Path

from freeze_tool.recipe.schema import TOP, Library
from freeze_tool.support import files, limits, tools
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.text import Tree, decode, is_c
from freeze_tool.upstream.snapshot import LazyFiles, Snapshot, Source

_ZST_MAGIC = b"\x28\xb5\x2f\xfd"  # of a .tar.zst, which tarfile cannot open


def link_error(path: str) -> FreezeError:
    return FreezeError(
        f"upstream's {path} is a link or a special file, which could lead anywhere",
        "Replace it with an ordinary file, or add a [[drop]] rule for it.",
    )


def read_folder(root: Path, library: Library) -> Tree:
    root = root.resolve()
    names = {name for name in library.roots if os.path.lexists(root / name) and name[-1] != "/"}
    for folder in library.roots:
        for parent, folders, found in os.walk(root / folder):
            names.discard(folder)
            folders[:] = [name for name in folders if name != ".git"]
            names.update((Path(parent) / name).relative_to(root).as_posix() for name in found)

    def read(name: str) -> str:
        path = (root / name).resolve()
        if not path.is_relative_to(root) or not path.is_file():
            raise link_error(name)
        return files.read_text(path)

    return LazyFiles(names, read)


def _members(archive: tarfile.TarFile, path: Path, library: Library) -> dict[str, bytes | None]:
    """Read the wanted members, with or without one top folder. Nothing is extracted to disk."""
    found: dict[str, bytes | None] = {}
    roots = tuple(root.removeprefix(TOP) for root in library.roots)
    for number, member in enumerate(archive):
        limits.check_size(
            f"{path}, unpacked,", member.offset_data + member.size, limits.ARCHIVE_BYTES
        )
        if number >= limits.ARCHIVE_MEMBERS:
            problem = f"{path} has more than the limit of {limits.ARCHIVE_MEMBERS:,} members"
            raise FreezeError(problem, "Give a release tarball.")
        name = posixpath.normpath(member.name)
        if name.startswith("/") or ".." in member.name.split("/"):
            problem = f"{path} holds {member.name!r}, which points outside the archive"
            raise FreezeError(problem, "Get the tarball again from a source that you trust.")
        wanted = name.startswith(roots) or name.partition("/")[2].startswith(roots)
        # A release may hold large test data, which no recipe takes.
        is_data = member.size > limits.FILE_BYTES and not is_c(name)
        if wanted and not member.isdir() and not is_data:
            limits.check_size(f"{name} in {path}", member.size)
            stream = archive.extractfile(member) if member.isfile() else None
            found[name] = stream.read() if stream else None
    return found


def _unpack(path: Path, library: Library) -> dict[str, bytes | None]:
    with path.open("rb") as stream:
        is_zst = stream.read(4) == _ZST_MAGIC
    if not is_zst:
        with tarfile.open(path) as archive:
            found = _members(archive, path, library)
            # A plain tar that is cut between two members looks whole, but for its end marker.
            ended = archive.fileobj.read(tarfile.BLOCKSIZE) == bytes(tarfile.BLOCKSIZE)
            archive.fileobj.read(limits.MIB)  # reaches the compressor's checksum
            if not ended:
                raise EOFError("it ends early")
            return found
    with tools.spawn(["zstd", "-dc", "--", path]) as process:
        with tarfile.open(fileobj=process.stdout, mode="r|") as archive:
            found = _members(archive, path, library)
        process.communicate()
        if process.returncode:
            raise EOFError("it does not decompress")
        return found


def _top_folder(names: Collection[str], library: Library) -> str:
    """Find the folder in which a tarball has the release, such as `name-1.2/`, if it has one."""
    if header := library.version_header:
        headers = sorted((name for name in names if f"/{name}".endswith(f"/{header}")), key=len)
        return headers[0].removesuffix(header) if headers else ""
    tops = {"".join(name.partition("/")[:2]) for name in names}
    top = tops.pop() if len(tops) == 1 else ""
    is_a_root = any(root.startswith(top) for root in library.roots)
    return top if top.endswith("/") and not is_a_root else ""


def read_tarball(path: Path, library: Library) -> Tree:
    try:
        members = _unpack(path, library)
    except (tarfile.TarError, EOFError, OSError, zlib.error, lzma.LZMAError) as error:
        raise FreezeError(
            f"cannot read {path} as a tarball: {str(error).partition(':')[0]}",
            "Download it again, or give a git URL, a checkout or a folder.",
        ) from error
    top = _top_folder(members, library)

    def read(name: str) -> str:
        if (data := members[top + name]) is None:
            raise link_error(name)
        return decode(data)

    return LazyFiles({name.removeprefix(top) for name in members if name.startswith(top)}, read)


class PlainSource(Source):
    def __init__(self, path: Path, library: Library) -> None:
        self.label = str(path)
        tree = read_folder(path, library) if path.is_dir() else read_tarball(path, library)
        self._only = Snapshot.of(tree, library, self.label)

    def tags(self) -> list[str]:
        return [self._only.name]

    def find(self, ref: str) -> Snapshot | None:
        return self._only if self._only.name in (ref, f"v{ref}") else None

    def snapshot(self, ref: str | None = None) -> Snapshot:
        if ref is not None and not self.find(ref):
            raise FreezeError(
                f"{self.label} holds only {self._only.name}, not {ref}",
                f"Give a git repository, or a tarball or folder of {ref}.",
            )
        return self._only
