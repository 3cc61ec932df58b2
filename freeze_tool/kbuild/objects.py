"""Compiling single files of a tree, with whatever options they need. Nothing is linked."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from freeze_tool.kbuild import kconfig
from freeze_tool.kbuild.arch import find_arch
from freeze_tool.kbuild.build import Build, Builder, Made
from freeze_tool.kbuild.toolchain import Toolchain
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.recipe.places import default_library
from freeze_tool.support.errors import Finding
from freeze_tool.support.progress import Progress, silent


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


def configure_for(
    build: Build, paths: Sequence[str], options: Sequence[str], library: str
) -> tuple[Made, dict[str, str]]:
    """Turn on what these files need. Also says which of them cannot be built here, and why."""
    reasons = {}
    for path in paths:
        parts = path.split("/")
        if parts[0] == "arch" and parts[1] != build.toolchain.arch.source:
            reasons[path] = "it belongs to another architecture"
        elif parts[0] == "arch" and parts[2] == "boot":
            reasons[path] = "it belongs to the pre-boot stub"
    paths = [path for path in paths if path not in reasons]
    needed = kconfig.options_for(build.tree, build.symbols, paths, f"(?i){library}|kmap")
    made = build.configure([*needed, *options])
    for path in paths if made.ok else ():
        if off := kconfig.lacking(build.tree, build.config, path):
            reasons[path] = f"CONFIG_{off[0]} could not be turned on"
    return made, reasons


def _compile(
    build: Build,
    paths: Sequence[str],
    options: Sequence[str],
    optional: Collection[str],
    sparse: bool,
    library: str,
) -> Compiled:
    made, reasons = configure_for(build, paths, options, library)
    paths = [path for path in paths if path not in reasons or path not in optional]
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
    optional: Collection[str] = (),
    sparse: bool = False,
    library: str = "",
    progress: Progress = silent,
) -> Compiled:
    """Compile C files of `tree`, pending changes included, with W=1.

    The options that reach each file, and its lines about `library` or kmap, are worked out from
    the tree. `options`, such as "DEBUG_HIGHMEM=y", are added, and must stick. A file in
    `optional` is left out if no configuration of this architecture reaches it.
    """
    toolchain = Toolchain.find(find_arch(arch))
    with Builder(tree, progress=progress).open(toolchain, {}) as build:
        return _compile(build, paths, options, optional, sparse, library or default_library())
