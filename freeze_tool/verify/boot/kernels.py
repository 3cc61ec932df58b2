"""Building what a guest needs: a kernel image, its modules and an init program."""

import marshal
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from freeze_tool.kbuild import Build, Builder, Toolchain, symbols
from freeze_tool.kbuild.arch import Board
from freeze_tool.support import cache, files, tools
from freeze_tool.support.errors import Finding
from freeze_tool.support.resources import shipped
from freeze_tool.support.text import Changes
from freeze_tool.verify.build.configs import recipes

TEST_MODULE = "freeze_crypto"
_SOURCES = ("init.c", f"{TEST_MODULE}.c")


@dataclass(frozen=True)
class Kernel:
    log: str
    image: bytes = b""
    init: bytes = b""
    modules: dict[str, bytes] = field(default_factory=dict)
    """By path in the build folder."""
    config: dict[str, str] = field(default_factory=dict)
    zram_dictionaries: bool = False
    errors: tuple[Finding, ...] = ()
    stamp: str = ""
    """The build number in its banner, which no kernel made from other sources has."""

    def module(self, name: str) -> str:
        """A module's path, or "" if it is built in or absent."""
        stems = {path.rpartition("/")[2][:-3].replace("-", "_"): path for path in self.modules}
        return stems.get(name.replace("-", "_"), "")

    def load_order(self, *paths: str) -> list[str]:
        """These modules, each after those that it depends on."""
        order: dict[str, None] = {}
        for path in filter(None, paths):
            listed = re.search(rb"\0depends=([\w,-]*)\0", self.modules[path])
            needed = map(self.module, listed[1].decode().split(",") if listed else ())
            order |= dict.fromkeys([*self.load_order(*needed), path])
        return list(order)


def _compile_init(build: Build, board: Board) -> bytes:
    arch = f"arch/{build.toolchain.arch.source}/include"
    folders = (
        build.source / arch / "uapi",
        build.path / arch / "generated/uapi",
        build.source / "include/uapi",
    )
    with files.scratch() as scratch:
        argv = [
            *build.toolchain.compiler,
            *board.cflags,
            "-O1",
            "-static",
            "-nostdlib",
            "-nostdinc",
        ]
        argv += ["-ffreestanding", "-fno-pie", "-fno-stack-protector"]
        argv += [f"-I{folder}" for folder in folders]
        tools.run(
            [*argv, shipped("templates/zstd/verify/init.c"), "-o", scratch / "init"], check=True
        )
        return (scratch / "init").read_bytes()


def _build(build: Build, board: Board, options: list[str], stamp: str) -> Kernel:
    wanted = [*build.known(options), *(each.rstrip("?") for each in build.known(recipes().guest))]
    made = build.configure(wanted)
    if not made.ok and "ZSTD_COMPRESS=m!" in options:
        # In older trees this bool builds zstd in, even when f2fs is a module.
        made = build.configure([*wanted, "F2FS_FS_ZSTD=n"])
    if made.ok:
        made = build.make(board.target, "modules", checks=False, stamp=stamp)
    modules = [*symbols.read_modules(build), f"freeze/{TEST_MODULE}.ko"]
    if made.ok:
        source = shipped("templates/zstd/verify", f"{TEST_MODULE}.c").read_text()
        module = {"Kbuild": f"obj-m := {TEST_MODULE}.o\n", f"{TEST_MODULE}.c": source}
        build.forget(["freeze"])
        files.write_tree(build.path / "freeze", module)
        made = build.make("modules", checks=False, module="freeze")
    if not made.ok:
        return Kernel(build.log, errors=made.errors)
    return Kernel(
        build.log,
        (build.path / board.image).read_bytes(),
        _compile_init(build, board),
        {path: (build.path / path).read_bytes() for path in modules},
        build.config,
        "algorithm_params" in (build.tree.read("drivers/block/zram/zram_drv.c") or ""),
        stamp=stamp,
    )


class Kernels:
    """The guest kernels of one architecture, each built once and cached by content."""

    KINDS = ("builtin", "modules")

    def __init__(self, builder: Builder, toolchain: Toolchain) -> None:
        assert toolchain.arch.boot
        self.builder = builder
        self.toolchain = toolchain
        self.board: Board = toolchain.arch.boot
        self._made: dict[str, Kernel] = {}

    def get(self, changes: Changes, kind: str) -> Kernel:
        """A built-in zstd also unpacks the kernel and its initramfs; a modular one cannot."""
        options = [*recipes().base(self.toolchain.arch), *recipes().guest]
        options += recipes().choose([kind])[0].options
        options += ["RD_ZSTD=y", "KERNEL_ZSTD=y?"] if kind == "builtin" else []
        key = cache.digest(
            cache.code_digest("kbuild"),
            Path(__file__).read_bytes(),
            self.builder.view.digest(changes),
            repr((self.toolchain, options, marshal.version)),
            *(shipped("templates/zstd/verify", name).read_bytes() for name in _SOURCES),
        )
        if key not in self._made and (stored := cache.load("kernels", key)):
            parts: Any = marshal.loads(stored)
            self._made[key] = Kernel(**parts)
        if key not in self._made:
            label = f"{self.toolchain.arch.name} {kind} guest {'after' if changes else 'before'}"
            self.builder.progress(f"{label}: building")
            with self.builder.open(self.toolchain, changes, "linked", label) as build:
                kernel = self._made[key] = _build(build, self.board, options, key[:12])
            if not kernel.errors:
                cache.store("kernels", key, marshal.dumps(vars(kernel)))
        return self._made[key]
