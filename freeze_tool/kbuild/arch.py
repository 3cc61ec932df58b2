"""Architectures, from the data files in `rules/linux/arch/`."""

import platform
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from freeze_tool.support import tomlfile
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.resources import shipped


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
