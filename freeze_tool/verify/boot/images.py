"""The data that a guest works on, its initramfs and its disks."""

import random
import struct
from collections.abc import Mapping
from pathlib import Path

from freeze_tool.kernel.tree import KernelTree
from freeze_tool.support import tools
from freeze_tool.support.text import encode

MAGIC = b"\x28\xb5\x2f\xfd"
_KIB = 1024
_DISK_BYTES = 128 << 20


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


def initramfs(contents: Mapping[str, bytes], *, compressed: bool) -> bytes:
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
    if not compressed:
        return bytes(archive)
    return tools.run(["zstd", "-6", "-c"], stdin=bytes(archive), check=True).stdout


def make_disk(path: Path, kind: str, data: bytes) -> None:
    """An empty btrfs or f2fs, or a squashfs that the host's zstd has packed `data` into."""
    path.unlink(missing_ok=True)
    if kind == "squashfs":
        folder = path.with_suffix(".d")
        folder.mkdir(exist_ok=True)
        (folder / "payload").write_bytes(data)
        options = ("-comp", "zstd", "-no-xattrs", "-no-progress", "-processors", "1")
        tools.run(["mksquashfs", folder, path, *options], check=True)
        return
    with path.open("wb") as stream:
        stream.truncate(_DISK_BYTES)
    if kind == "btrfs":
        tools.run(["mkfs.btrfs", "-q", "-m", "single", "-s", "4096", path], check=True)
    else:
        tools.run(["mkfs.f2fs", "-q", "-O", "extra_attr,compression", path], check=True)


def occurrences(path: Path, needle: bytes = MAGIC) -> int:
    """How many zstd frames start in an image. A caller that stores data plainly proves nothing."""
    found, carried = 0, b""
    with path.open("rb") as stream:
        while piece := stream.read(1 << 20):
            found += (carried + piece).count(needle)
            carried = piece[1 - len(needle) :]
    return found
