"""The configurations, from `rules/verify/configurations.toml`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal

from freeze_tool.kbuild import Arch
from freeze_tool.support import tomlfile
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.resources import shipped


@dataclass(frozen=True)
class Configuration:
    name: str
    kind: Literal["library", "preboot", "callers"]
    about: str
    options: tuple[str, ...]
    measure: bool = False


@dataclass(frozen=True)
class Recipes:
    linked: tuple[str, ...]
    bootable: tuple[str, ...]
    guest: tuple[str, ...]
    configuration: tuple[Configuration, ...]

    def base(self, arch: Arch) -> list[str]:
        """The options of every linked kernel of this architecture."""
        return [*self.linked, *((*self.bootable, *arch.boot.options) if arch.boot else ())]

    def choose(self, names: Sequence[str]) -> list[Configuration]:
        """The named ones, or all, in the order that recompiles least."""
        known = [each.name for each in self.configuration]
        wanted = [word for name in names for word in name.split(",")] or known
        if unknown := [name for name in wanted if name not in known]:
            raise FreezeError(
                f"unknown configuration {unknown[0]!r}", f"Choose from {', '.join(known)}."
            )
        return [each for each in self.configuration if each.name in wanted]


@cache
def recipes() -> Recipes:
    return tomlfile.load(Recipes, shipped("rules/zstd/commands/verify.toml"))
