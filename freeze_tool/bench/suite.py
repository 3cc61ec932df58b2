"""What to build and to time: the recipe's `commands/bench.toml`, and its C."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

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
class Shape:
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
    workload: tuple[Shape, ...]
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

    def choose(self, callers: Sequence[str]) -> list[Shape]:
        """The workloads of these callers, or all."""
        known = dict.fromkeys(shape.caller for shape in self.workload)
        if unknown := [name for name in callers if name not in known]:
            raise FreezeError(
                f"argument --workload: invalid choice: {unknown[0]!r}",
                f"Choose from {', '.join(known)}.",
            )
        return [shape for shape in self.workload if not callers or shape.caller in callers]
