"""How a library is run under the sanitizers: the recipe's `commands/check.toml`."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Literal

from freeze_tool.recipe.places import Places
from freeze_tool.support import tomlfile
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.tomlfile import Invalid, require

Names = tuple[str, ...]


@dataclass(frozen=True)
class Harness:
    assertions: Names = ()
    """Macros, as NAME or NAME=value, that turn assertions on."""
    defines: Names = ()
    """More of them, for the builds that are run."""
    division_hint: str = ""
    sources: Names = ()
    """Files of the templates' check/ that every program needs."""
    cases: Names = ()
    assertion_case: str = ""
    """Shows that assert() works, and so runs before the others."""
    image_case: str = ""
    """Reads the sample that is as large as a kernel."""
    writing_case: str = ""
    """Writes frames, which the library's own program must read."""
    compressor: str = ""
    compressors: Mapping[str, str] = field(default_factory=dict)
    """Who is blamed for a bad frame: by the function that met it, and else `compressor`."""
    fuzz: Mapping[str, Literal["text", "frames"]] = field(default_factory=dict)
    """For each `fuzz_NAME.c`, what its first inputs are."""

    def __post_init__(self) -> None:
        for key in ("assertions", "defines"):
            require(key, getattr(self, key), r"[A-Za-z_]\w*(=\w*)?", "NAME or NAME=value")
        require("sources", self.sources, r"\w[\w-]*\.c", "a C file's name")
        for key, names in (("cases", self.cases), ("fuzz", self.fuzz)):
            require(key, names, r"\w+", "a C identifier")
        require("compressors", self.compressors.values(), r"\w+", "a C identifier")
        for key in ("assertion_case", "compressor"):
            require(key, [getattr(self, key)], r"\w*", "a C identifier")
        for key in ("image_case", "writing_case"):
            if getattr(self, key) not in ("", *self.cases):
                raise Invalid(f"`{key}` is not among `cases`", key=key)

    @classmethod
    def of(cls, places: Places, stages: Collection[str] = ()) -> "Harness":
        """With all that these stages need. Only those that run the library need the file."""
        running = {"behaviour": "cases", "fuzz": "fuzz"}
        needed = {stage: key for stage, key in running.items() if stage in stages}
        if not needed and not places.has_part("check"):
            return cls()
        harness = tomlfile.load(cls, places.part("check"))
        for stage, key in needed.items():
            if not getattr(harness, key):
                raise FreezeError(
                    f"{places.part('check')} lacks `{key}`, which the {stage} stage needs",
                    "Add it, or choose other stages with --stage.",
                )
            mains = [f"fuzz_{name}.c" for name in harness.fuzz] if stage == "fuzz" else ["cases.c"]
            for name in (*mains, *harness.sources):
                places.template(f"check/{name}")
        return harness

    @property
    def assertion_flags(self) -> Names:
        return tuple(f"-D{macro}" for macro in self.assertions)

    @property
    def flags(self) -> Names:
        return (*self.assertion_flags, *(f"-D{macro}" for macro in self.defines))
