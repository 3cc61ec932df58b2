"""Find the compiler for an architecture, as `ARCH`, `CROSS_COMPILE` and `LLVM` choose it."""

import os
import platform
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from freeze_tool.support import tomlfile, tools
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.files import shipped

# Architectures, from the data files in `rules/linux/arch/`.


@dataclass(frozen=True)
class Preboot:
    """Where the decompressor that unpacks the kernel itself is compiled."""

    sources: tuple[str, ...] = ()
    """The first that the tree has counts. `{library}` stands for the library's name."""
    target: str = ""
    options: tuple[str, ...] = ()
    object: str = ""
    """Names a single source by its object file."""

    def __post_init__(self) -> None:
        if not self.sources and not self.object:
            raise tomlfile.Invalid("[preboot] has no `sources`", "Add them.")

    @property
    def candidates(self) -> tuple[str, ...]:
        return self.sources or (f"{self.object.removesuffix('.o')}.c",)


@dataclass(frozen=True)
class Board:
    """How QEMU boots an architecture."""

    target: str
    image: str
    qemu: str
    machine: str
    cpu: str
    memory: int
    cmdline: str
    options: tuple[str, ...]
    pstore_address: int
    pstore_cmdline: str
    highmem: bool = False
    cflags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Arch:
    name: str
    arch: str
    source: str
    machine: str
    hosts: tuple[str, ...]
    cross_compile: str
    package: str
    clang_target: str
    options: tuple[str, ...]
    aliases: tuple[str, ...] = ()
    bits: int = 64
    other_word_size: tuple[str, ...] = ()
    """An import is also compiled for the first of these that has a compiler here."""
    preboot: Preboot | None = None
    boot: Board | None = None

    @property
    def native(self) -> bool:
        """Whether this machine's own compiler, and its KVM, serve."""
        return platform.machine() in self.hosts


@cache
def architectures() -> dict[str, Arch]:
    """The shipped ones, this machine's first."""
    found = [_load(path) for path in sorted(shipped("rules", "linux", "arch").glob("*.toml"))]
    found.sort(key=lambda arch: (arch.hosts[0] != platform.machine(), not arch.native))
    return {arch.name: arch for arch in found}


def _load(path: Path) -> Arch:
    return tomlfile.load(Arch, path, name=path.stem)


def find_arch(name: str) -> Arch:
    """By name, by alias, or from a data file of the user's own."""
    if name.endswith(".toml"):
        return _load(Path(name))
    for arch in architectures().values():
        if name in (arch.name, *arch.aliases):
            return arch
    raise FreezeError(
        f"unknown architecture {name!r}",
        f"Choose from {', '.join(architectures())}, or give the path of a .toml file like theirs.",
    )


_SHELL_SAFE = re.compile(r"[\w./+@-]*")


def _variable(name: str) -> str:
    value = os.environ.get(name, "").strip()
    if name == "CROSS_COMPILE":
        value = value.removeprefix("ccache ")
    if not _SHELL_SAFE.fullmatch(value):
        raise FreezeError(
            f"{name} is {value!r}, which kbuild cannot pass to a shell",
            "Put the toolchain's folder in PATH and leave only the plain name here.",
        )
    if value.endswith("/"):  # a folder of tools, which abspath would turn into a prefix
        return f"{os.path.abspath(value)}/"
    return os.path.abspath(value) if "/" in value else value


def _llvm() -> str:
    return "" if _variable("LLVM") == "0" else _variable("LLVM")


def _cross_serves(arch: Arch) -> bool:
    prefix = _variable("CROSS_COMPILE")
    if not prefix:
        return False
    machine = os.path.basename(prefix)
    if not _llvm() and tools.find(f"{prefix}gcc"):
        machine = tools.run([f"{prefix}gcc", "-dumpmachine"]).out
    return bool(re.match(arch.machine, machine))


@dataclass(frozen=True)
class Toolchain:
    arch: Arch
    cross_compile: str
    llvm: str
    cc: str
    nm: str
    version: str

    @classmethod
    def find(cls, arch: Arch) -> "Toolchain":
        """`CROSS_COMPILE` is used for the architectures that its compiler serves."""
        prefix = "" if arch.native else arch.cross_compile
        if _cross_serves(arch):
            prefix = _variable("CROSS_COMPILE")
        if llvm := _llvm():
            form = f"{llvm}%s" if llvm.endswith("/") else f"%s{llvm}" if llvm[0] == "-" else "%s"
            cc, nm = form % "clang", form % "llvm-nm"
            needed = {cc: "clang", form % "ld.lld": "lld", nm: "llvm"}
        else:
            cc, nm = f"{prefix}gcc", f"{prefix}nm"
            package = arch.package if prefix else "gcc"
            needed = {cc: package, f"{prefix}ld": package, nm: package}
        for name, package in needed.items():
            tools.require(name, package, "set CROSS_COMPILE or LLVM to a toolchain that you have")
        for name in ("make", "flex", "bison", "bc", "perl", *(() if llvm else ("gcc",))):
            tools.require(name)
        version = tools.run([cc, "--version"], check=True).out.partition("\n")[0]
        return cls(arch, prefix, llvm, cc, nm, version)

    @property
    def label(self) -> str:
        """Such as "gcc 12.2.0"."""
        number = re.search(r"\d+\.\d+(?:\.\d+)?", re.sub(r"\(.*?\)", "", self.version))
        return f"{'clang' if self.llvm else 'gcc'} {number[0] if number else ''}".strip()

    @property
    def variables(self) -> list[str]:
        chosen = {"ARCH": self.arch.arch, "CROSS_COMPILE": self.cross_compile, "LLVM": self.llvm}
        return [f"{name}={value}" for name, value in chosen.items() if value]

    @property
    def compiler(self) -> list[str]:
        """The command that compiles for the target outside kbuild."""
        if self.llvm:
            return [self.cc, f"--target={self.arch.clang_target}", "-fuse-ld=lld"]
        return [self.cc]


def is_chosen_by_user() -> bool:
    return any(os.environ.get(name, "").strip() for name in ("ARCH", "CROSS_COMPILE", "LLVM"))


def choose(names: Sequence[str] = ()) -> list[Toolchain]:
    """For the named architectures, else that of `ARCH`, of `CROSS_COMPILE` or of this machine."""
    known = list(architectures().values())
    words = [word for name in names for word in name.split(",")] or _variable("ARCH").split()
    wanted = [arch for word in words for arch in (known if word == "all" else [find_arch(word)])]
    prefix = _variable("CROSS_COMPILE")
    if prefix and not _llvm():
        tools.require(f"{prefix}gcc", (wanted or known)[0].package, "correct CROSS_COMPILE")
    wanted = (
        wanted or [arch for arch in known if (_cross_serves(arch) if prefix else arch.native)][:1]
    )
    if prefix and not any(map(_cross_serves, wanted)):
        targets = ", ".join(arch.name for arch in wanted or known)
        raise FreezeError(
            f"CROSS_COMPILE={prefix} does not compile for {targets}",
            "Unset it, or name its architecture with --arch.",
        )
    if not wanted:
        raise FreezeError(f"no data file describes {platform.machine()}", "Choose with --arch.")
    return [Toolchain.find(arch) for arch in dict.fromkeys(wanted)]
