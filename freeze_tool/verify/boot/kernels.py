"""Building what a guest needs: a kernel image, its modules and an init program."""

import marshal
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from freeze_tool.kbuild import Build, Builder, Made, Toolchain, symbols
from freeze_tool.kbuild.arch import Board
from freeze_tool.recipe.places import Places
from freeze_tool.support import cache, files, tools
from freeze_tool.support.errors import Finding
from freeze_tool.support.text import Changes
from freeze_tool.verify.setup import BUILTIN, MODULES, Guest, Setup, linked_options


@dataclass(frozen=True)
class Kernel:
    log: str
    image: bytes = b""
    init: bytes = b""
    modules: dict[str, bytes] = field(default_factory=dict)
    """By path in the build folder."""
    config: dict[str, str] = field(default_factory=dict)
    checks: tuple[int, ...] = ()
    """Which of the guest's checks this tree and configuration can take, by index."""
    unpacks_initramfs: bool = False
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


def _compile_init(build: Build, board: Board, source: Path) -> bytes:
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
        tools.run([*argv, source, "-o", scratch / "init"], check=True)
        return (scratch / "init").read_bytes()


def _possible_checks(build: Build, guest: Guest) -> tuple[int, ...]:
    possible = []
    for index, trip in enumerate(guest.check):
        in_tree = all(text in (build.tree.read(path) or "") for path, text in trip.if_tree.items())
        if in_tree and (not trip.needs or trip.needs in build.config):
            possible.append(index)
    return tuple(possible)


class Kernels:
    """The guest kernels of one architecture, each built once and cached by content."""

    KINDS = (BUILTIN, MODULES)

    def __init__(
        self, builder: Builder, toolchain: Toolchain, setup: Setup, places: Places
    ) -> None:
        assert toolchain.arch.boot and setup.guest
        self.builder = builder
        self.toolchain = toolchain
        self.board: Board = toolchain.arch.boot
        self.guest: Guest = setup.guest
        self._setup = setup
        self._init = places.template("verify/init.c")
        self._test_modules = {
            f"{name}.c": files.read_text(places.template(f"verify/{name}.c"))
            for name in self.guest.test_modules
        }
        self._made: dict[str, Kernel] = {}

    def _options(self, kind: str) -> list[str]:
        """A built-in library also unpacks the kernel and its initramfs; a modular one cannot."""
        guest = self.guest
        options = [*linked_options(self.toolchain.arch), *guest.options]
        options += self._setup.choose([kind])[0].options
        if kind == BUILTIN and guest.initramfs:
            options.append(f"{guest.initramfs}=y")
        if kind == BUILTIN and guest.kernel:
            options.append(f"{guest.kernel}=y?")
        return options

    def _make_test_modules(self, build: Build) -> Made:
        objects = " ".join(f"{name}.o" for name in self.guest.test_modules)
        define = f"-DFREEZE_ALGORITHM='\"{self.guest.algorithm}\"'"
        kbuild = f"obj-m := {objects}\nccflags-y := {define}\n"
        build.forget(["freeze"])
        files.write_tree(build.path / "freeze", {"Kbuild": kbuild, **self._test_modules})
        return build.make("modules", checks=False, module="freeze")

    def _build(self, build: Build, kind: str, stamp: str) -> Kernel:
        guest = self.guest
        # A caller that kconfig drops would be a check that never runs.
        required = [option.rstrip("?") for option in build.known(guest.options)]
        wanted = [*build.known(self._options(kind)), *required]
        made = build.configure(wanted)
        if not made.ok and kind == MODULES and guest.modular_fallback:
            made = build.configure([*wanted, *guest.modular_fallback])
        if made.ok:
            made = build.make(self.board.target, "modules", checks=False, stamp=stamp)
        modules = [*symbols.read_modules(build), *(f"freeze/{n}.ko" for n in guest.test_modules)]
        if made.ok and guest.test_modules:
            made = self._make_test_modules(build)
        if not made.ok:
            return Kernel(build.log, errors=made.errors)
        return Kernel(
            build.log,
            (build.path / self.board.image).read_bytes(),
            _compile_init(build, self.board, self._init),
            {path: (build.path / path).read_bytes() for path in modules},
            build.config,
            _possible_checks(build, guest),
            guest.initramfs in build.config,
            stamp=stamp,
        )

    def get(self, changes: Changes, kind: str) -> Kernel:
        key = cache.digest(
            cache.code_digest("kbuild"),
            Path(__file__).read_bytes(),
            self.builder.view.digest(changes),
            repr((self.toolchain, self._options(kind), self.guest, marshal.version)),
            self._init.read_bytes(),
            *self._test_modules.values(),
        )
        if key not in self._made and (stored := cache.load("kernels", key)):
            parts: Any = marshal.loads(stored)
            self._made[key] = Kernel(**parts)
        if key not in self._made:
            label = f"{self.toolchain.arch.name} {kind} guest {'after' if changes else 'before'}"
            self.builder.progress(f"{label}: building")
            with self.builder.open(self.toolchain, changes, "linked", label) as build:
                kernel = self._made[key] = self._build(build, kind, key[:12])
            if not kernel.errors:
                cache.store("kernels", key, marshal.dumps(vars(kernel)))
        return self._made[key]
