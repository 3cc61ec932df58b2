"""Compiling single files of a tree, with whatever options they need. Nothing is linked."""

from collections.abc import Sequence
from dataclasses import dataclass

from freeze_tool.errors import Finding
from freeze_tool.kbuild import kconfig
from freeze_tool.kbuild.arch import find_arch
from freeze_tool.kbuild.build import Build, Builder
from freeze_tool.kbuild.toolchain import Toolchain
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.progress import Progress, silent

ABOUT = r"(?i)zstd|kmap"


@dataclass(frozen=True)
class Compiled:
    ok: bool
    errors: tuple[Finding, ...]
    warnings: tuple[Finding, ...]
    built: tuple[str, ...]
    """The files that gave an object."""
    log: str


def object_of(path: str) -> str:
    return f"{path[:-2]}.o"


def compile_in(
    build: Build, paths: Sequence[str], options: Sequence[str] = (), *, sparse: bool = False
) -> Compiled:
    needed = kconfig.options_for(build.tree, build.symbols, paths, ABOUT)
    made = build.configure([*needed, *options])
    if not made.ok or not paths:
        return Compiled(made.ok, made.errors, (), (), build.log)
    objects = [object_of(path) for path in paths]
    build.forget(objects)
    made = build.make(*objects, sparse=sparse)
    built = tuple(path for path in paths if (build.path / object_of(path)).is_file())
    absent = [
        Finding("not-built", "kbuild made no object", path) for path in paths if path not in built
    ]
    errors = made.errors or tuple(absent)
    return Compiled(not errors, errors, made.warnings, built, build.log)


def compile_files(
    tree: KernelTree,
    paths: Sequence[str],
    arch: str = "x86_64",
    options: Sequence[str] = (),
    *,
    sparse: bool = False,
    progress: Progress = silent,
) -> Compiled:
    """Compile C files of `tree`, pending changes included, with W=1.

    The options that reach each file, and its lines about zstd or kmap, are worked out from the
    tree. `options`, such as "DEBUG_HIGHMEM=y", are added, and must stick.
    """
    toolchain = Toolchain.find(find_arch(arch))
    with Builder(tree, progress=progress).open(toolchain, {}) as build:
        return compile_in(build, paths, options, sparse=sparse)
