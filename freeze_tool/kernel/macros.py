"""List the macros that real kernels define, for when there is no tree to ask.

`make kernel-macros` writes the list.
"""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from freeze_tool.support.resources import shipped

LIST = ("rules", "linux", "generated", "macros.toml")
ALWAYS = "(every file)"
PREBOOT = "(pre-boot stub)"


@dataclass(frozen=True)
class KernelMacro:
    takes_arguments: bool
    brought_by: frozenset[str]
    """The headers that define it, directly or not, in any kernel of the list."""


@cache
def kernel_macros() -> Mapping[str, KernelMacro]:
    found: dict[str, KernelMacro] = {}
    for group in tomllib.loads(shipped(*LIST).read_text())["group"]:
        headers = frozenset(group["headers"])
        found |= dict.fromkeys(group["plain"].split(), KernelMacro(False, headers))
        found |= dict.fromkeys(group["called"].split(), KernelMacro(True, headers))
    return found
