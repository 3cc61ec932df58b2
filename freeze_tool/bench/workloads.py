"""The corpus, and the shapes in which the kernel's callers compress it."""

import os
import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from freeze_tool.kbuild import Snapshot
from freeze_tool.kbuild.snapshot import LINK
from freeze_tool.support.errors import FreezeError

PAGE = 4096
EXTENT = 128 << 10
CODECS = ("zstd", "zlib", "lzo", "lzo-rle")
"""In the order of `enum codec` in templates/bench/codecs.h."""
ZLIB_LEVEL = 3
_PAGES = 256
_FILLS = {"zram-sparse": 0.02, "zram-mixed": 0.3, "zram-dense": 1.0}


@dataclass(frozen=True)
class Workload:
    name: str
    data: bytes
    unit: int
    piece: int
    levels: Sequence[int]

    @property
    def units(self) -> int:
        return len(self.data) // self.unit


@dataclass(frozen=True)
class Case:
    workload: Workload
    codec: str
    level: int

    @property
    def name(self) -> str:
        return f"{self.workload.name}-{self.codec}-{self.level}"


def kernel_corpus(source: Snapshot, size: int) -> bytes:
    """The starts of files from all over the unpatched tree; the same ones for the same tree."""
    paths = sorted(path for path, entry in source.entries.items() if not entry.startswith(LINK))
    random.Random(0).shuffle(paths)
    corpus = bytearray()
    while paths and len(corpus) < size:
        with (source.tree.root / paths.pop()).open("rb") as stream:
            corpus += stream.read(EXTENT // 2)
    return bytes(corpus[: min(size, len(corpus) // EXTENT * EXTENT)])


def user_corpus(path: Path, size: int) -> bytes:
    """A file, or the files below a folder. Of more than `size`, evenly spaced extents are taken."""
    below = sorted(Path(folder, name) for folder, _, names in os.walk(path) for name in names)
    sizes = {each: each.stat().st_size for each in below or [path] if each.is_file()}
    total = sum(sizes.values())
    if total < EXTENT:
        raise FreezeError(
            f"the corpus {path} "
            + (f"holds only {total:,} bytes" if path.exists() else "is absent"),
            "Give --corpus a file or a folder with at least 128 KiB in it.",
        )
    extents = min(size, total) // EXTENT
    starts = [number * (total // extents) for number in range(extents)]
    corpus, offset = bytearray(), 0
    for each, length in sizes.items():
        with each.open("rb") as stream:
            for start in starts:
                first, end = max(start, offset), min(start + EXTENT, offset + length)
                if first < end:
                    stream.seek(first - offset)
                    corpus += stream.read(end - first)
        offset += length
    return bytes(corpus)


def _pages(corpus: bytes, fill: float) -> bytes:
    """Pages of the corpus in which all but a share of the 32-byte cells is zero."""
    rng, pages, cell = random.Random(0), bytearray(), 32
    for start in range(0, len(corpus), max(1, len(corpus) // PAGE // _PAGES) * PAGE):
        page = bytearray(PAGE)
        for at in rng.sample(range(0, PAGE, cell), round(fill * PAGE / cell)):
            page[at : at + cell] = corpus[start + at : start + at + cell]
        pages += page
    return bytes(pages)


def workloads(corpus: bytes, names: Sequence[str], levels: Sequence[int]) -> list[Workload]:
    """`names` picks by the caller's name; no `levels` means each workload's usual ones."""
    every = [Workload("btrfs", corpus, EXTENT, PAGE, levels or range(1, 16))]
    every += [
        Workload(name, _pages(corpus, fill), PAGE, 0, levels or (1, 3, 19))
        for name, fill in _FILLS.items()
    ]
    every += [Workload("boot", corpus, len(corpus), 0, levels or (3, 9))]
    return [each for each in every if not names or each.name.partition("-")[0] in names]


def cases(workload: Workload) -> list[Case]:
    baselines = [
        Case(workload, codec, ZLIB_LEVEL if codec == "zlib" else 0) for codec in CODECS[1:]
    ]
    return [*(Case(workload, "zstd", level) for level in workload.levels), *baselines]
