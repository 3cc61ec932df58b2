"""The data that a guest works on, its initramfs and its disks."""

import random
import struct
from collections.abc import Mapping
from pathlib import Path

from freeze_tool.kernel.tree import KernelTree
from freeze_tool.libraries.program import Program
from freeze_tool.support import tools
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.text import encode
from freeze_tool.verify.setup import Disk

_KIB = 1024


def payload(tree: KernelTree) -> bytes:
    """Text, records, runs, noise and long repeats: every kind of block and of match."""
    rng = random.Random(0)
    text = b""
    for path in tree.below("kernel"):
        if path.endswith(".c") and len(text) < 512 * _KIB:
            text += encode(tree.read(path) or "")
    text = text[: 512 * _KIB].ljust(512 * _KIB)
    records = b"".join(
        struct.pack("<QII", 0xFFFF888000000000 + 64 * rng.randrange(4096), number, rng.randrange(9))
        for number in range(8 * _KIB)
    )
    runs = b"".join(rng.randbytes(rng.randint(1, 17)) * rng.randint(1, 200) for _ in range(400))
    skewed = bytes(rng.choices(range(32), [1.3**-n for n in range(32)], k=64 * _KIB))
    parts = [text, records, runs[: 128 * _KIB], skewed, rng.randbytes(256 * _KIB)]
    return b"".join([*parts, text[: 64 * _KIB]]).ljust(1408 * _KIB, b"\0")


def initramfs(contents: Mapping[str, bytes], packer: Program | None) -> bytes:
    """A cpio archive in the "newc" format, with every file at the top."""
    folders = [(name, 0o040755, b"") for name in ("dev", "mnt", "proc", "sys")]
    entries = [*folders, *((name, 0o100755, data) for name, data in contents.items())]
    archive = bytearray()
    for inode, (name, mode, data) in enumerate([*entries, ("TRAILER!!!", 0, b"")], 1):
        fields = (inode, mode, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name) + 1, 0)
        header = b"070701" + b"".join(b"%08X" % number for number in fields)
        for piece in (header + name.encode() + b"\0", data):
            archive += piece
            archive += bytes(-len(archive) % 4)
    if packer is None:
        return bytes(archive)
    packed = packer.run(*packer.initramfs, stdin=bytes(archive))
    if packed.status:
        raise FreezeError(f"{packer.name} failed: {packed.err.strip()}", packer.hint)
    return packed.stdout


def make_disk(path: Path, disk: Disk, algorithm: str, data: bytes) -> None:
    """An empty file system, or one that the host has packed `data` into."""
    path.unlink(missing_ok=True)
    folder = path.with_suffix(".d")
    folder.mkdir(exist_ok=True)
    (folder / "payload").write_bytes(data)
    if disk.mebibytes:
        with path.open("wb") as stream:
            stream.truncate(disk.mebibytes << 20)
    argv = [word.format(image=path, folder=folder, algorithm=algorithm) for word in disk.make]
    tools.run(argv, check=True)


def occurrences(path: Path, needle: bytes) -> int:
    """How many frames start in an image. A caller that stores data plainly proves nothing."""
    found, carried = 0, b""
    with path.open("rb") as stream:
        while piece := stream.read(1 << 20):
            found += (carried + piece).count(needle)
            carried = piece[max(0, len(piece) + 1 - len(needle)) :]
    return found
