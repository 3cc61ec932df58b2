"""The corpus, and the shapes in which the kernel's callers compress it."""

import os
import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from freeze_tool.bench.suite import BASELINES, EXTENT, Shape
from freeze_tool.kbuild import Snapshot
from freeze_tool.kbuild.snapshot import LINK
from freeze_tool.support.errors import FreezeError

_SPARSE_UNITS = 256


@dataclass(frozen=True)
class Workload:
    name: str
    data: bytes
    unit: int
    piece: int
    levels: Sequence[int]
    variant: int = 0

    @property
    def units(self) -> int:
        return len(self.data) // self.unit


@dataclass(frozen=True)
class Case:
    workload: Workload
    codec: str
    level: int
    number: int = len(BASELINES)
    """The codec's, in the harness."""

    @property
    def is_baseline(self) -> bool:
        return self.number < len(BASELINES)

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


def _thinned(corpus: bytes, unit: int, fill: float) -> bytes:
    """Units from all over the corpus, in which all but a share of the 32-byte cells is zero."""
    rng, units, cell = random.Random(0), bytearray(), 32
    for start in range(0, len(corpus), max(1, len(corpus) // unit // _SPARSE_UNITS) * unit):
        thin = bytearray(unit)
        for at in rng.sample(range(0, unit, cell), round(fill * unit / cell)):
            thin[at : at + cell] = corpus[start + at : start + at + cell]
        units += thin
    return bytes(units)


def workload(corpus: bytes, shape: Shape, levels: Sequence[int]) -> Workload:
    """No `levels` means the shape's usual ones."""
    data = corpus if shape.fill is None else _thinned(corpus, shape.unit, shape.fill)
    unit = shape.unit or len(corpus)
    return Workload(shape.name, data, unit, shape.piece, levels or shape.levels, shape.variant)


def cases(load: Workload, codec: str, codecs: Sequence[str]) -> list[Case]:
    """One of the library's `codecs` at each level, and then the baselines."""
    number = len(BASELINES) + codecs.index(codec)
    own = [Case(load, codec, level, number) for level in load.levels]
    return own + [Case(load, name, BASELINES[name], n) for n, name in enumerate(BASELINES)]
