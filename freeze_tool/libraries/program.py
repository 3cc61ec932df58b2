"""Run a library's own command line program, which is the second opinion on its format.

It is described by `NAME/program.toml` here and not in the recipe, because rules never say what to
run. A recipe of the user's gets the program of the shipped library whose name it has, or none.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from freeze_tool.support import tomlfile, tools

Words = tuple[str, ...]


@dataclass(frozen=True)
class Sample:
    """A file that the program makes for the harness of `freeze check`."""

    name: str
    words: Words
    source: str = "text"
    """The file that it reads on standard input: text, noise, image or an earlier sample."""
    limit: int | None = None
    """Only so many bytes of that."""
    output: Words = ()
    """Words that name the output, with `{}` for it, if it is not written to standard output."""


@dataclass(frozen=True)
class Program:
    name: str
    suffix: str
    decode: Words
    initramfs: Words
    hint: str
    always: Words = ()
    unset: Words = ()
    """Variables of the environment that would change what it does."""
    dictionary: Words = ()
    """What adds a dictionary to `decode`, with `{}` for the file."""
    seeds: tuple[Words, ...] = ()
    """Ways to compress the fuzzer's first inputs."""
    sample: tuple[Sample, ...] = ()

    def run(self, *words: str | Path, stdin: bytes = b"", cwd: Path | None = None) -> tools.Result:
        """`{size}` in a word stands for the size of the input."""
        filled = [str(word).replace("{size}", str(len(stdin))) for word in words]
        env: Mapping[str, None] = dict.fromkeys(self.unset)
        return tools.run([self.name, *self.always, *filled], stdin=stdin, env=env, cwd=cwd)


@cache
def program_of(library: str) -> Program | None:
    path = Path(__file__).parent / library / "program.toml"
    return tomlfile.load(Program, path) if path.is_file() else None
