"""Build the two benchmark programs, one before the patch and one after it, and talk to them.

kbuild compiles the tree's compressors. Those objects are linked with
templates/linux/bench/harness.c, which takes one request a line on its standard input.
"""

import random
import re
import select
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from freeze_tool.bench.workloads import Case, Suite
from freeze_tool.csource import lexer
from freeze_tool.kbuild import diagnostics
from freeze_tool.kbuild.build import Builder, BuildFolder
from freeze_tool.kbuild.objects import read_symbols
from freeze_tool.kbuild.toolchain import Toolchain
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.recipe.schema import matches
from freeze_tool.support import cache, compilers, files, tools
from freeze_tool.support.errors import Finding, FreezeError
from freeze_tool.support.text import Changes, Tree, decode

_BASELINE_OPTIONS = ("ZLIB_DEFLATE=y!", "ZLIB_INFLATE=y!", "LZO_COMPRESS=y!", "LZO_DECOMPRESS=y!")
_BASELINE_FOLDERS = ("lib/zlib_deflate/", "lib/zlib_inflate/", "lib/lzo/")
_BASELINE_OBJECTS = ("lib/bitrev.o",)
_FROM_LIBC = re.compile(r"mem(cpy|move|set|cmp)|__stack_chk_fail|_GLOBAL_OFFSET_TABLE_")
_PADDINGS = (16, 32, 48, 592, 1296)


@dataclass(frozen=True)
class Objects:
    log: str
    contents: dict[str, bytes] = field(default_factory=dict)
    kernel_only: tuple[str, ...] = ()
    """Symbols that nothing here defines."""
    errors: tuple[Finding, ...] = ()


def _kbuild(tree: KernelTree, suite: Suite) -> str:
    lines = ["obj-m := codecs.o\n"]
    for rule in suite.lacking:
        if rule.name not in lexer.words(tree.read(rule.file) or ""):
            lines.append(f"ccflags-y += -D{rule.define}\n")
    return "".join(lines)


def _compile(build: BuildFolder, suite: Suite) -> Objects:
    folders, helpers = (suite.folder, *_BASELINE_FOLDERS), (*suite.objects, *_BASELINE_OBJECTS)
    build.forget(["freeze"])
    files.write_tree(build.path / "freeze", {**suite.sources, "Kbuild": _kbuild(build.tree, suite)})
    made = build.configure([*suite.options, *_BASELINE_OPTIONS])
    for targets, module in ((folders, ""), (helpers, ""), (("codecs.o",), "freeze")):
        made = build.make(*targets, checks=False, module=module) if made.ok else made
    if not made.ok:
        return Objects(build.log, errors=made.errors)
    paths = ["freeze/codecs.o", *helpers]
    for folder in folders:
        paths += tools.run(
            ["ar", "t", f"{folder}built-in.a"], cwd=build.path, check=True
        ).out.split()
    found = read_symbols(build, paths)
    absent = {each.name for each in found if each.kind == "U"}
    absent -= {each.name for each in found if each.is_global}
    names = sorted(name for name in absent if not _FROM_LIBC.fullmatch(name))
    lost = [name for name in names if matches(name.lower(), suite.own_symbols)]
    errors = tuple(diagnostics.undefined(name, f"undefined reference to `{name}`") for name in lost)
    contents = {path: (build.path / path).read_bytes() for path in paths}
    return Objects(build.log, contents, tuple(names), errors)


def compile_objects(
    builder: Builder, toolchain: Toolchain, suite: Suite, changes: Changes, side: str
) -> Objects:
    def work() -> Objects:
        builder.progress(f"{side}: building")
        with builder.open(toolchain, changes, label=side) as build:
            return _compile(build, suite)

    key = cache.digest(builder.view.digest(changes), repr((toolchain, suite)))
    return cache.remember("bench-objects", key, work, keep=lambda objects: not objects.errors)


class Linker:
    """Makes a new layout of the code for every round.

    Where a loop falls in a cache line changes its speed by a few percent. With one layout that
    would look like the patch's doing; with many it shows as noise.
    """

    def __init__(
        self, toolchain: Toolchain, folder: Path, sources: Tree, sides: dict[str, Objects]
    ) -> None:
        self.compiler = toolchain.compiler
        self.folder = folder
        self.sides = sides
        self.random = random.Random()
        files.write_tree(folder, sources)
        self._cc("-O2", "-c", "harness.c")
        for size in _PADDINGS:
            (folder / f"pad{size}.s").write_text(f".text\n.skip {size}\n")
            self._cc("-c", f"pad{size}.s")
        for side, objects in sides.items():
            for number, data in enumerate(objects.contents.values()):
                (folder / f"{side}{number}.o").write_bytes(data)

    def _cc(self, *words: str | Path) -> None:
        compilers.build([*self.compiler, *words], cwd=self.folder)

    def link(self, side: str) -> Path:
        objects = self.sides[side]
        names = [f"{side}{number}.o" for number in range(len(objects.contents))]
        self.random.shuffle(names)
        padded = [n for name in names for n in (f"pad{self.random.choice(_PADDINGS)}.o", name)]
        aliases = [f"-Wl,--defsym={name}=freeze_unavailable" for name in objects.kernel_only]
        self._cc("-no-pie", "-Wl,-z,noexecstack", "-o", side, "harness.o", *padded, *aliases)
        return self.folder / side


# Talking to a running program.

_PATIENCE = 60
_PATIENCE_PER_MIB = 10


class CaseFailed(Exception):
    """One side's code did not survive a case."""

    def __init__(self, side: str, case: Case, reason: str) -> None:
        super().__init__(f"{case.workload.name}, {case.codec} level {case.level}: {reason}")
        self.side = side


@dataclass(frozen=True)
class RunningProgram:
    side: str
    process: "subprocess.Popen[bytes]"
    log: list[str]

    def ask(self, verb: str, case: Case, first: int = 0, count: int = 0) -> list[int]:
        load, process = case.workload, self.process
        assert process.stdin and process.stdout
        request = f"{verb} {case.number} {load.variant} {case.level} {load.unit} {load.piece} "
        request += f"{load.name} {self.side}-{case.name} {first} {count}"
        with suppress(BrokenPipeError):
            process.stdin.write(f"{request}\n".encode())
            process.stdin.flush()
        patience = _PATIENCE + _PATIENCE_PER_MIB * (len(load.data) >> 20)
        if not select.select([process.stdout], [], [], patience)[0]:
            raise CaseFailed(self.side, case, f"it hangs (no answer in {patience} s)")
        answer = decode(process.stdout.readline()).strip()
        self.log.append(f"{self.side}: {request} -> {answer}\n")
        if answer[:1].isdigit():
            return [int(word) for word in answer.split()]
        status = process.wait()
        if answer.startswith("error "):
            raise CaseFailed(self.side, case, answer.removeprefix("error "))
        if status < 0 and status != -signal.SIGKILL:
            raise CaseFailed(self.side, case, f"it crashes with {signal.Signals(-status).name}")
        raise FreezeError(
            f"the benchmark program stopped: {answer or 'it was killed'}",
            "Free some memory or some space in TMPDIR, or lower --size.",
        )


@contextmanager
def start(program: Path, log: list[str]) -> Iterator[RunningProgram]:
    with tools.spawn(
        [program], cwd=program.parent, stdin=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as process:
        yield RunningProgram(program.name, process, log)
