"""Decide what `freeze bench` compresses, and in what pieces.

The recipe's `commands/bench.toml` says how each caller cuts up its data. Applied to a corpus, that
gives a workload. A case is one workload under one codec at one level.
"""

import os
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from freeze_tool.kbuild.view import LINK, TreeSnapshot
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support import tomlfile
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.tomlfile import Invalid, require

EXTENT = 128 << 10
"""A corpus is a whole number of these."""
BASELINES = {"zlib": 3, "lzo": 0, "lzo-rle": 0}
"""Each one's level, in the order of `enum codec` in codecs.h. The library's own follow them."""
# The harness keeps a file name that is made of a workload's and a codec's in 63 bytes.
_NAME = r"\w[\w-]{0,23}", "a plain name of at most 24 characters"


@dataclass(frozen=True)
class WorkloadShape:
    """How one caller cuts up its data."""

    name: str
    levels: tuple[int, ...]
    unit: int = 0
    """The bytes that are compressed as one. By default, the whole corpus."""
    piece: int = 0
    """The bytes that one streaming call gets and gives."""
    fill: float | None = None
    """Take a few units only, and zero all but this share of each."""
    codec: str = ""
    """By default, the library's first."""
    variant: int = 0
    """Passed on to library.c, for what else sets a caller apart."""

    def __post_init__(self) -> None:
        require("name", [self.name], *_NAME)
        if not self.levels or not all(0 < level < 100 for level in self.levels):
            raise Invalid("bad `levels`: give one or more, from 1 to 99", key="levels")
        if self.unit and (self.unit < 32 or EXTENT % self.unit):
            raise Invalid(f"bad `unit`: give a power of two from 32 to {EXTENT}", key="unit")
        if self.piece and self.piece < 32:
            raise Invalid("bad `piece`: give 32 or more", key="piece")
        if self.fill is not None and not (self.unit and 0 <= self.fill <= 1):
            raise Invalid("bad `fill`: it needs a `unit`, and a share from 0 to 1", key="fill")

    @property
    def caller(self) -> str:
        return self.name.partition("-")[0]


@dataclass(frozen=True)
class Lacking:
    """Defines a macro for library.c in a tree whose `file` lacks the identifier `name`."""

    define: str
    file: str
    name: str

    def __post_init__(self) -> None:
        require("define", [self.define], r"\w+", "a C identifier")


@dataclass(frozen=True)
class Suite:
    library: str
    folder: str
    sources: Mapping[str, str]
    """The harness's C files. These three come from the rest of the recipe."""
    codecs: tuple[str, ...]
    options: tuple[str, ...]
    own_symbols: tuple[str, ...]
    """Patterns in lower case. Such a symbol must be defined; any other is the kernel's."""
    workload: tuple[WorkloadShape, ...]
    objects: tuple[str, ...] = ()
    """What the library needs from outside its folder."""
    lacking: tuple[Lacking, ...] = ()

    def __post_init__(self) -> None:
        require("codecs", self.codecs, *_NAME)
        require("options", self.options, r"\w+=\w+!?\??", "an option such as NAME=y")
        require("objects", self.objects, r"(\w[\w-]*/)+[\w-]+\.o", "an object's path in the tree")
        if not self.codecs or BASELINES.keys() & self.codecs:
            problem = f"bad `codecs`: give one or more, other than {', '.join(BASELINES)}"
            raise Invalid(problem, key="codecs")
        if not self.workload:
            raise Invalid("there is nothing to time", "Add a [[workload]].", "workload")
        for shape in self.workload:
            if shape.codec and shape.codec not in self.codecs:
                hint = tomlfile.suggestion(shape.codec, self.codecs)
                raise Invalid(f"{shape.name} has the unknown codec {shape.codec}", hint, "codec")

    @classmethod
    def of(cls, recipe: Recipe) -> "Suite":
        path = recipe.places.part("bench")
        names = ("harness.c", "codecs.c", "codecs.h", "library.c")
        sources = {name: recipe.template(f"bench/{name}") for name in names}
        return tomlfile.load(
            cls, path, library=recipe.name, folder=recipe.lib.folder, sources=sources
        )

    def choose(self, callers: Sequence[str]) -> list[WorkloadShape]:
        """The workloads of these callers, or all."""
        known = dict.fromkeys(shape.caller for shape in self.workload)
        if unknown := [name for name in callers if name not in known]:
            raise FreezeError(
                f"argument --workload: invalid choice: {unknown[0]!r}",
                f"Choose from {', '.join(known)}.",
            )
        return [shape for shape in self.workload if not callers or shape.caller in callers]


# The corpus, and the cases that are made from it.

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


def kernel_corpus(source: TreeSnapshot, size: int) -> bytes:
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


def workload(corpus: bytes, shape: WorkloadShape, levels: Sequence[int]) -> Workload:
    """Cut the corpus to a shape. Without `levels`, the shape's usual ones are taken."""
    data = corpus if shape.fill is None else _thinned(corpus, shape.unit, shape.fill)
    unit = shape.unit or len(corpus)
    return Workload(shape.name, data, unit, shape.piece, levels or shape.levels, shape.variant)


def cases(load: Workload, codec: str, codecs: Sequence[str]) -> list[Case]:
    """One of the library's `codecs` at each level, and then the baselines."""
    number = len(BASELINES) + codecs.index(codec)
    own = [Case(load, codec, level, number) for level in load.levels]
    return own + [Case(load, name, BASELINES[name], n) for n, name in enumerate(BASELINES)]
