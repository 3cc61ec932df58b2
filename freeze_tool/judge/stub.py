"""Make the pre-boot unit from the stub's own source, up to where it includes the library.

The rest of that file needs the addresses of a linked vmlinux, and cannot affect the library.
"""

import posixpath
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from freeze_tool.csource import groups, includes
from freeze_tool.csource.lexer import Directive
from freeze_tool.kbuild.toolchain import Arch
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.support.text import Splice, splice, tidy


@dataclass(frozen=True)
class Stub:
    path: str
    text: str
    options: tuple[str, ...]
    """What makes it include the library."""


def _directives(part: groups.Part, symbols: list[str]) -> Iterator[tuple[Directive, list[str]]]:
    """Each directive in `part`, with the macros that its branches test."""
    if isinstance(part, Directive):
        yield part, symbols
        return
    for branch in part.branches:
        for inner in branch.inside:
            yield from _directives(inner, [*symbols, *groups.tested(branch.head)])


def _brings_library(tree: KernelTree, path: str, header: str, library: Collection[str]) -> bool:
    """Whether this include is one of the library's files, or a C file that includes one."""
    target = includes.target(path, header)
    if header.startswith('"') and not tree.exists(target):  # found through -I
        return any(posixpath.basename(each) == header[1:-1] for each in library)
    if not target.endswith(".c"):
        return False
    inner = includes.directives(tree.read(target) or "")
    quoted = (directive.argument for directive in inner if directive.argument[:1] == '"')
    return any(includes.target(target, name) in library for name in quoted)


def find_stub(tree: KernelTree, arch: Arch, library: Collection[str]) -> Stub | None:
    """None if this architecture's stub has no use for the library."""
    path = next(filter(tree.exists, arch.preboot.candidates if arch.preboot else ()), None)
    if arch.preboot is None or path is None:
        return None
    text = tidy(tree.read(path) or "")
    generated: list[Splice] = []
    for part in groups.parse(text):
        for directive, tested in _directives(part, []):
            header = directive.argument
            if directive.keyword != "include":
                continue
            if _brings_library(tree, path, header, library):
                end = part.end if isinstance(part, Directive) else part.endif.end
                symbols = [name for name in tested if name.startswith("CONFIG_")]
                options = (*arch.preboot.options, *(f"{name}=y?" for name in symbols))
                return Stub(path, splice(text[:end], generated), options)
            if header.startswith('"') and not tree.exists(includes.target(path, header)):
                generated.append((directive.start, directive.end, "\n"))
    return None
