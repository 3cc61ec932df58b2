"""Compile single files of a tree, with whatever options they need. Nothing is linked."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from freeze_tool.kbuild import kconfig
from freeze_tool.kbuild.build import Builder, BuildFolder, Made
from freeze_tool.kbuild.toolchain import Toolchain, find_arch
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.recipe.places import default_library
from freeze_tool.support import files, tools
from freeze_tool.support.errors import Finding
from freeze_tool.support.progress import Progress, silent


@dataclass(frozen=True)
class CompiledFiles:
    ok: bool
    errors: tuple[Finding, ...]
    warnings: tuple[Finding, ...]
    built: tuple[str, ...]
    """The files that gave an object."""
    log: str


def object_of(path: str) -> str:
    return f"{path[:-2]}.o"


def configure_for(
    build: BuildFolder, paths: Sequence[str], options: Sequence[str], library: str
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
    build: BuildFolder,
    paths: Sequence[str],
    options: Sequence[str],
    optional: Collection[str],
    sparse: bool,
    library: str,
) -> CompiledFiles:
    made, reasons = configure_for(build, paths, options, library)
    paths = [path for path in paths if path not in reasons or path not in optional]
    if not made.ok or not paths:
        return CompiledFiles(made.ok, made.errors, (), (), build.log)
    objects = [object_of(path) for path in paths]
    build.forget(objects)
    made = build.make(*objects, sparse=sparse)
    built = tuple(path for path in paths if (build.path / object_of(path)).is_file())
    absent = [
        Finding("not-built", "kbuild made no object", path) for path in paths if path not in built
    ]
    errors = made.errors or tuple(absent)
    return CompiledFiles(not errors, errors, made.warnings, built, build.log)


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
) -> CompiledFiles:
    """Compile C files of `tree`, pending changes included, with W=1.

    The options that reach each file, and its lines about `library` or kmap, are worked out from
    the tree. `options`, such as "DEBUG_HIGHMEM=y", are added, and must stick. A file in
    `optional` is left out if no configuration of this architecture reaches it.
    """
    toolchain = Toolchain.find(find_arch(arch))
    with Builder(tree, progress=progress).open(toolchain, {}) as build:
        return _compile(build, paths, options, optional, sparse, library or default_library())


# What object files define, need and put on the stack.


_BOOKKEEPING = re.compile(r"__(pfx|crc|kstrtab|ksymtab|export_symbol|x86\.get_pc|UNIQUE_ID|mod_)")


@dataclass(frozen=True)
class Symbol:
    object: str
    name: str
    kind: str
    """nm's letter."""
    size: int

    @property
    def is_global(self) -> bool:
        return self.kind.isupper() and self.kind != "U"


def read_symbols(build: BuildFolder, objects: Sequence[str]) -> list[Symbol]:
    if not objects:
        return []
    argv = [build.toolchain.nm, "-APS", *(f"./{name}" for name in objects)]
    listing = tools.run(argv, cwd=build.path, check=True).out
    return [
        Symbol(path, name, kind, int(size or "0", 16))
        for path, name, kind, size in re.findall(
            r"(?m)^\./(\S+): (\S+) (\w)(?: +[\da-f]+(?: +([\da-f]+))?)?", listing
        )
        if not _BOOKKEEPING.match(name)
    ]


def read_frames(build: BuildFolder, objects: Iterable[str]) -> dict[str, int]:
    """Bytes of stack by "file:function", as `-fstack-usage` reports them."""
    frames: dict[str, int] = {}
    for name in objects:
        report = build.path / f"{name[:-2]}.su"
        text = files.read_text(report) if report.is_file() else ""
        for function, size in re.findall(r"(?m):(\w+)[\w.]*\t(\d+)\t", text):
            key = f"{name[:-2]}.c:{function}"
            frames[key] = max(frames.get(key, 0), int(size))
    return frames


def read_exports(build: BuildFolder) -> dict[str, str]:
    """Each exported symbol's kind, such as EXPORT_SYMBOL_GPL, as modpost saw it."""
    table = build.path / "Module.symvers"
    rows = (line.split("\t") for line in table.read_text().split("\n")) if table.is_file() else ()
    return {row[1]: row[3] for row in rows if len(row) > 3}


def read_modules(build: BuildFolder) -> list[str]:
    order = build.path / "modules.order"
    listed = order.read_text().split() if order.is_file() else []
    return [re.sub(r"\.o$", ".ko", name) for name in listed]
