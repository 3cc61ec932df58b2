"""Read what to build and what to try in a guest, from Linux's and the recipe's `verify.toml`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Literal

from freeze_tool.kbuild.toolchain import Arch
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support import tomlfile
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.files import shipped
from freeze_tool.support.tomlfile import Invalid, require

Words = tuple[str, ...]
BUILTIN, MODULES = "builtin", "modules"
"""The configurations that are booted."""
_OPTION = r"\w+=\w+!?\??", "an option such as NAME=y"
_NAME = r"\w[\w-]*", "a plain name"
_VERBS = "load|drop-caches|rmmod|mount|umount|write|compare|set|expect|show"


@dataclass(frozen=True)
class Disk:
    name: str
    make: Words
    mebibytes: int = 0
    """The size of the empty image, unless `make` creates it."""


@dataclass(frozen=True)
class Shared:
    linked: Words
    bootable: Words
    disk: tuple[Disk, ...]


@cache
def shared() -> Shared:
    return tomlfile.load(Shared, shipped("rules/linux/commands/verify.toml"))


def linked_options(arch: Arch) -> list[str]:
    """The options of every linked kernel of this architecture."""
    return [*shared().linked, *((*shared().bootable, *arch.boot.options) if arch.boot else ())]


@dataclass(frozen=True)
class VerifyConfiguration:
    name: str
    kind: Literal["library", "preboot", "callers", "host"]
    about: str
    options: Words
    measure: bool = False
    targets: Words = ()
    """With `host`, make targets that put the programs to work, such as `dtbs`."""
    archs: Words = ()
    """The only architectures that it is for. By default it is for all."""

    def __post_init__(self) -> None:
        require("name", [self.name], *_NAME)
        require("options", self.options, *_OPTION)
        require("targets", self.targets, r"\w[\w./-]*", "a make target")
        require("archs", self.archs, *_NAME)


_USUAL = (
    VerifyConfiguration("host", "host", "The host programs that are made of the library.", ()),
    VerifyConfiguration(
        "callers", "callers", "All of the kernel's code that compiles any of it.", ()
    ),
)


@dataclass(frozen=True)
class RoundTrip:
    """A check of one caller. Several of one name run as one."""

    name: str
    write: tuple[Words, ...] = ()
    read: tuple[Words, ...] = ()
    disk: str = ""
    frames: bool = False
    """It passes only if the library's magic number then occurs more often on the disk."""
    exchange: bool = False
    """The unpatched and the patched kernel also read what the other wrote."""
    needs: str = ""
    """A Kconfig symbol, without which it is left out."""
    if_tree: Mapping[str, str] = field(default_factory=dict)
    """Files of the tree and a text in each, without which it is left out."""

    def __post_init__(self) -> None:
        require("name", [self.name], *_NAME)
        for key, steps in (("write", self.write), ("read", self.read)):
            # The guest reads one step a line, with tabs between at most four words.
            require(key, [step[0] if step else "" for step in steps], _VERBS, f"one of {_VERBS}")
            require(key, [word for step in steps for word in step], r"[ -~]*", "plain text")
            if any(len(step) > 4 or (step[0] == "load" and len(step) != 2) for step in steps):
                raise Invalid("a step has at most four words, and `load` has two", key=key)
        if not self.write and not self.read:
            raise Invalid("this check has no steps", "Add `write` or `read`.")
        disks = [disk.name for disk in shared().disk]
        if (self.disk or self.frames or self.exchange) and self.disk not in disks:
            hint = tomlfile.suggestion(self.disk, disks)
            raise Invalid(f"there is no disk {self.disk!r}", hint, "disk")


@dataclass(frozen=True)
class Guest:
    algorithm: str
    """The library's name among the kernel's callers."""
    options: Words
    check: tuple[RoundTrip, ...]
    magic: str = ""
    kernel: str = ""
    initramfs: str = ""
    pstore: str = ""
    """These three are the Kconfig symbols with which each uses the library."""
    alone: Words = ()
    """Modules that must load without each other."""
    test_modules: Words = ()
    parameters: Mapping[str, str] = field(default_factory=dict)
    modular_fallback: Words = ()

    def __post_init__(self) -> None:
        require("algorithm", [self.algorithm], *_NAME)
        require("options", self.options, *_OPTION)
        require("modular_fallback", self.modular_fallback, *_OPTION)
        require("test_modules", self.test_modules, r"\w+", "a module's name")
        require("parameters", self.parameters.values(), r"[ -~]*", "plain text")
        require("magic", [self.magic], r"([0-9a-f]{2})*", "bytes in hexadecimal")
        if not self.check:
            raise Invalid("the guest has nothing to do", "Add a [[guest.check]].", "check")
        if not self.magic and any(trip.frames for trip in self.check):
            raise Invalid("a check counts frames, and [guest] lacks `magic`", "Add it.")
        if sum(trip.exchange for trip in self.check) > 1:
            raise Invalid("several checks have `exchange`", "Keep one.", "exchange")

    @property
    def exchange(self) -> RoundTrip | None:
        return next((trip for trip in self.check if trip.exchange), None)

    @property
    def disks(self) -> list[Disk]:
        return [disk for disk in shared().disk if any(t.disk == disk.name for t in self.check)]


@dataclass(frozen=True)
class Setup:
    configuration: tuple[VerifyConfiguration, ...]
    guest: Guest | None = None

    def __post_init__(self) -> None:
        names = {config.name for config in self.configuration}
        if not names:
            raise Invalid("there is nothing to build", "Add a [[configuration]].", "configuration")
        if self.guest and not {BUILTIN, MODULES} <= names:
            problem = f"[guest] needs the configurations `{BUILTIN}` and `{MODULES}`"
            raise Invalid(problem, "Add them.", "guest")

    @classmethod
    def of(cls, recipe: Recipe) -> "Setup":
        # The recipe's configurations turn on each of its modules, and this tree may lack one.
        has_every_module = len(recipe.module) == len((recipe.fitted_from or recipe).module)
        if not (has_every_module and recipe.places.has_part("verify")):
            return cls(_USUAL)
        return tomlfile.load(cls, recipe.places.part("verify"))

    def choose(self, names: Sequence[str]) -> list[VerifyConfiguration]:
        """The named configurations, or all, in the order that recompiles least."""
        known = [each.name for each in self.configuration]
        wanted = [word for name in names for word in name.split(",")] or known
        if unknown := [name for name in wanted if name not in known]:
            raise FreezeError(
                f"unknown configuration {unknown[0]!r}", f"Choose from {', '.join(known)}."
            )
        return [each for each in self.configuration if each.name in wanted]
