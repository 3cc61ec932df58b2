"""The tree's compressors as kbuild compiles them, linked into programs."""

import marshal
import random
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from freeze_tool.bench.suite import Suite
from freeze_tool.csource import lexer
from freeze_tool.kbuild import Build, Builder, Toolchain, diagnostics, symbols
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.recipe.schema import matches
from freeze_tool.support import cache, files, tools
from freeze_tool.support.errors import Finding
from freeze_tool.support.text import Changes, Tree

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


def _compile(build: Build, suite: Suite) -> Objects:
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
    found = symbols.read_symbols(build, paths)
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
    key = cache.digest(
        cache.code_digest("kbuild"),
        Path(__file__).read_bytes(),
        builder.view.digest(changes),
        repr((toolchain, suite, marshal.version)),
    )
    if stored := cache.load("bench-objects", key):
        parts: Any = marshal.loads(stored)
        return Objects(**parts)
    builder.progress(f"{side}: building")
    with builder.open(toolchain, changes, label=side) as build:
        objects = _compile(build, suite)
    if not objects.errors:
        cache.store("bench-objects", key, marshal.dumps(vars(objects)))
    return objects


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
        tools.run([*self.compiler, *words], cwd=self.folder, check=True)

    def link(self, side: str) -> Path:
        objects = self.sides[side]
        names = [f"{side}{number}.o" for number in range(len(objects.contents))]
        self.random.shuffle(names)
        padded = [n for name in names for n in (f"pad{self.random.choice(_PADDINGS)}.o", name)]
        aliases = [f"-Wl,--defsym={name}=freeze_unavailable" for name in objects.kernel_only]
        self._cc("-no-pie", "-Wl,-z,noexecstack", "-o", side, "harness.o", *padded, *aliases)
        return self.folder / side
