"""Read how a library is run under the sanitizers, and make the inputs for that.

The settings are the recipe's `commands/check.toml`.
"""

import random
import string
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from freeze_tool.libraries.program import Program
from freeze_tool.recipe.places import Places
from freeze_tool.support import compilers, tomlfile, tools
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.limits import MIB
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
        """Load the harness, and check that it has all that these stages need.

        Only a stage that runs the library needs the file.
        """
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


# The inputs are the same bytes on every run. Frames come from the library's own program.

PAGE = 4096
IMAGE_BYTES = 36 * MIB


def text_sample(size: int = 280_000) -> bytes:
    """Make text of words, phrases and tables, in which every kind of sequence occurs."""
    dice = random.Random(1)
    words = [
        "".join(dice.choices(string.ascii_lowercase, k=dice.randint(2, 9))) for _ in range(900)
    ]
    weights = [1 / (rank + 3) for rank in range(len(words))]
    made = bytearray()
    while len(made) < size:
        made += " ".join(dice.choices(words, weights, k=60)).encode() + b".\n"
        start = dice.randrange(len(made))
        made += made[start : start + dice.randint(4, 300)]
        made += dice.randbytes(dice.randint(1, 7)) * dice.randint(1, 12)
    return bytes(made[:size])


def noise_sample(size: int = 400_000) -> bytes:
    return random.Random(2).randbytes(size)


def image_sample() -> bytes:
    """Make data as large as a kernel, with matches across it and the worst case at its end."""
    dice, code, head = random.Random(3), text_sample(), noise_sample(MIB // 2)
    made = bytearray(head)
    while len(made) < IMAGE_BYTES - 2 * len(head):
        start = dice.randrange(len(code))
        made += code[start : start + 30_000] + dice.randbytes(40) + bytes(dice.randrange(200_000))
    for start in range(0, len(head), 2 * PAGE):
        made += head[start : start + PAGE] + dice.randbytes(16)
    return bytes(made + dice.randbytes(IMAGE_BYTES - len(made)))


def _run(program: Program, words: Sequence[str], data: bytes, folder: Path | None) -> tools.Result:
    result = program.run(*words, stdin=data, cwd=folder)
    compilers.require_finished(result, program.name)
    return result


def compressed(
    program: Program, words: Sequence[str], data: bytes, folder: Path | None = None
) -> bytes:
    result = _run(program, words, data, folder)
    if result.status:
        raise FreezeError(f"{program.name} failed: {result.err.strip()}", program.hint)
    return result.stdout


def decoding_problem(program: Program, frame: Path, plain: Path, dictionary: Path | None) -> str:
    """Why the program does not get `plain` out of a frame, or "" if it does."""
    words = list(program.decode)
    if dictionary:
        words += [word.replace("{}", str(dictionary)) for word in program.dictionary]
    result = _run(program, words, frame.read_bytes(), None)
    if not result.status and result.stdout == plain.read_bytes():
        return ""
    return result.err.strip().rpartition(" : ")[2] or "it holds other bytes"


def _write_made(folder: Path, program: Program | None, *, of_image: bool) -> None:
    if program is None:
        return
    for sample in program.sample:
        if (sample.source == "image") == of_image:
            data = (folder / sample.source).read_bytes()[: sample.limit]
            output = [word.replace("{}", sample.name) for word in sample.output]
            made = compressed(program, [*sample.words, *output], data, folder)
            if not output:
                (folder / sample.name).write_bytes(made)


def write_small(folder: Path, program: Program | None) -> None:
    (folder / "text").write_bytes(text_sample())
    (folder / "noise").write_bytes(noise_sample())
    _write_made(folder, program, of_image=False)


def write_image(folder: Path, program: Program | None) -> None:
    (folder / "image").write_bytes(image_sample())
    _write_made(folder, program, of_image=True)
