"""Make what a guest needs: a kernel with its modules, a plan of checks, and disks."""

import posixpath
import random
import re
import struct
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from freeze_tool.kbuild.build import Builder, BuildFolder, Made
from freeze_tool.kbuild.objects import read_modules
from freeze_tool.kbuild.toolchain import Board, Toolchain
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.libraries.program import Program
from freeze_tool.recipe.places import Places
from freeze_tool.support import cache, compilers, files, tools
from freeze_tool.support.errors import Finding, FreezeError
from freeze_tool.support.text import Changes, encode
from freeze_tool.verify.setup import BUILTIN, MODULES, Disk, Guest, Setup, Words, linked_options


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


def _compile_init(build: BuildFolder, board: Board, source: Path) -> bytes:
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
        compilers.build([*argv, source, "-o", scratch / "init"])
        return (scratch / "init").read_bytes()


def _possible_checks(build: BuildFolder, guest: Guest) -> tuple[int, ...]:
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
        """The Kconfig options of a guest kernel.

        A built-in library also unpacks the kernel and its initramfs; a modular one cannot.
        """
        guest = self.guest
        options = [*linked_options(self.toolchain.arch), *guest.options]
        options += self._setup.choose([kind])[0].options
        if kind == BUILTIN and guest.initramfs:
            options.append(f"{guest.initramfs}=y")
        if kind == BUILTIN and guest.kernel:
            options.append(f"{guest.kernel}=y?")
        return options

    def _make_test_modules(self, build: BuildFolder) -> Made:
        objects = " ".join(f"{name}.o" for name in self.guest.test_modules)
        define = f"-DFREEZE_ALGORITHM='\"{self.guest.algorithm}\"'"
        kbuild = f"obj-m := {objects}\nccflags-y := {define}\n"
        build.forget(["freeze"])
        files.write_tree(build.path / "freeze", {"Kbuild": kbuild, **self._test_modules})
        return build.make("modules", checks=False, module="freeze")

    def _build(self, build: BuildFolder, kind: str, stamp: str) -> Kernel:
        guest = self.guest
        # A caller that kconfig drops would be a check that never runs.
        required = [option.rstrip("?") for option in build.known(guest.options)]
        wanted = [*build.known(self._options(kind)), *required]
        made = build.configure(wanted)
        if not made.ok and kind == MODULES and guest.modular_fallback:
            made = build.configure([*wanted, *guest.modular_fallback])
        if made.ok:
            made = build.make(self.board.target, "modules", checks=False, stamp=stamp)
        modules = [*read_modules(build), *(f"freeze/{n}.ko" for n in guest.test_modules)]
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
            self.builder.view.digest(changes),
            repr((self.toolchain, self._options(kind), self.guest)),
            self._init.read_bytes(),
            *self._test_modules.values(),
        )

        def work() -> Kernel:
            label = f"{self.toolchain.arch.name} {kind} guest {'after' if changes else 'before'}"
            self.builder.progress(f"{label}: building")
            with self.builder.open(self.toolchain, changes, "linked", label) as build:
                return self._build(build, kind, key[:12])

        if key not in self._made:
            self._made[key] = cache.remember(
                "kernels", key, work, keep=lambda made: not made.errors
            )
        return self._made[key]


# The checks, as steps for templates/linux/verify/init.c.

Steps = list[tuple[str, ...]]
Plan = Mapping[str, Steps]

_DROP_CACHES = ("set", "/proc/sys/vm/drop_caches", "3")


def render_plan(plan: Plan) -> bytes:
    lines = [
        "\t".join(step) + "\n"
        for name, steps in plan.items()
        for step in (("check", name), *steps, ("end", name))
    ]
    return "".join(lines).encode()


def _insmod(paths: Sequence[str], parameters: Mapping[str, str]) -> Steps:
    names = map(posixpath.basename, paths)
    return [("insmod", f"/{name}", parameters.get(name[:-3], "")) for name in names]


def _load(kernel: Kernel, name: str, parameters: Mapping[str, str]) -> Steps:
    """Load a module, and first the algorithms that it may ask for by name: there is no modprobe."""
    algorithms = [path for path in kernel.modules if path.startswith("crypto/")]
    return _insmod(kernel.load_order(*algorithms, kernel.module(name)), parameters)


def initramfs_steps(payload: bytes) -> Steps:
    return [("payload", hex(zlib.adler32(payload)))]


def separate_module_steps(kernel: Kernel, names: Sequence[str]) -> Steps:
    """The steps that load each of these modules with the others absent."""
    steps: Steps = []
    for name in names:
        others = {kernel.module(other) for other in names if other != name}
        order = kernel.load_order(kernel.module(name))
        steps += _insmod([path for path in order if path not in others], {})
        steps += [("expect", "/proc/modules", name), ("rmmod", name)]
    return steps


def recipe_steps(steps: Sequence[Words], kernel: Kernel, guest: Guest, writer: str) -> Steps:
    """A recipe's steps, as this kernel's init takes them. `writer` is "old" or "new"."""
    plain: Steps = []
    for step in steps:
        if step[0] == "load":
            plain += _load(kernel, step[1], guest.parameters)
        elif step[0] == "drop-caches":
            plain.append(_DROP_CACHES)
        else:
            plain.append(tuple(word.replace("{writer}", writer) for word in step))
    return plain


def caller_steps(kernel: Kernel, board: Board, guest: Guest) -> dict[str, Steps]:
    """A round trip through each caller that this kernel has."""
    plan: dict[str, Steps] = {}
    for index in kernel.checks:
        trip = guest.check[index]
        steps = recipe_steps([*trip.write, *trip.read], kernel, guest, "new")
        plan.setdefault(trip.name, []).extend(steps)
    return {**plan, "highmem": [("show", "/proc/meminfo")]} if board.highmem else plan


def pstore_steps(kernel: Kernel, board: Board, algorithm: str) -> tuple[Steps, Steps]:
    """The steps of two boots on one memory. The first one's log is compressed as it shuts down."""
    ramoops = f"mem_address={board.pstore_address:#x} mem_size=0x100000 record_size=0x4000"
    parameters = {"pstore": f"compress={algorithm}", "ramoops": f"{ramoops} max_reason=4"}
    load = _load(kernel, "ramoops", parameters)
    read = ("expect", "/mnt/dmesg-ramoops-0", "freeze: pass pstore")
    return load, [*load, ("mount", "none", "pstore"), read]


# The data that a guest works on, its initramfs and its disks.

_KIB = 1024


def make_payload(tree: KernelTree) -> bytes:
    """Make the test data: text, records, runs and noise, for every kind of block and match."""
    rng = random.Random(0)
    text = b""
    for path in tree.below("kernel"):
        if path.endswith(".c") and len(text) < 512 * _KIB:
            text += encode(tree.read(path) or "")
    text = text[: 512 * _KIB].ljust(512 * _KIB)
    records = b"".join(
        struct.pack("<QII", 0xFFFF888000000000 + 64 * rng.randrange(4096), number, rng.randrange(9))
        for number in range(8 * _KIB)
    )
    runs = b"".join(rng.randbytes(rng.randint(1, 17)) * rng.randint(1, 200) for _ in range(400))
    skewed = bytes(rng.choices(range(32), [1.3**-n for n in range(32)], k=64 * _KIB))
    parts = [text, records, runs[: 128 * _KIB], skewed, rng.randbytes(256 * _KIB)]
    return b"".join([*parts, text[: 64 * _KIB]]).ljust(1408 * _KIB, b"\0")


def make_initramfs(contents: Mapping[str, bytes], packer: Program | None) -> bytes:
    """A cpio archive in the "newc" format, with every file at the top."""
    folders = [(name, 0o040755, b"") for name in ("dev", "mnt", "proc", "sys")]
    entries = [*folders, *((name, 0o100755, data) for name, data in contents.items())]
    archive = bytearray()
    for inode, (name, mode, data) in enumerate([*entries, ("TRAILER!!!", 0, b"")], 1):
        fields = (inode, mode, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name) + 1, 0)
        header = b"070701" + b"".join(b"%08X" % number for number in fields)
        for piece in (header + name.encode() + b"\0", data):
            archive += piece
            archive += bytes(-len(archive) % 4)
    if packer is None:
        return bytes(archive)
    packed = packer.run(*packer.initramfs, stdin=bytes(archive))
    if packed.status:
        raise FreezeError(f"{packer.name} failed: {packed.err.strip()}", packer.hint)
    return packed.stdout


def make_disk(path: Path, disk: Disk, algorithm: str, data: bytes) -> None:
    """Make an empty file system, or one that the host has packed `data` into."""
    path.unlink(missing_ok=True)
    folder = path.with_suffix(".d")
    folder.mkdir(exist_ok=True)
    (folder / "payload").write_bytes(data)
    if disk.mebibytes:
        with path.open("wb") as stream:
            stream.truncate(disk.mebibytes << 20)
    argv = [word.format(image=path, folder=folder, algorithm=algorithm) for word in disk.make]
    tools.run(argv, check=True)


def occurrences(path: Path, needle: bytes) -> int:
    """How many frames start in an image. A caller that stores data plainly proves nothing."""
    found, carried = 0, b""
    with path.open("rb") as stream:
        while piece := stream.read(1 << 20):
            found += (carried + piece).count(needle)
            carried = piece[max(0, len(piece) + 1 - len(needle)) :]
    return found
