"""Build the programs that a kernel compiles for the machine that builds it."""

import posixpath
from pathlib import PurePosixPath

from freeze_tool.kbuild import kconfig
from freeze_tool.kbuild.build import BuildFolder, Made
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.support.files import shipped


def _makefile(tree: KernelTree, folder: str) -> str | None:
    texts = (tree.read(f"{folder}/{name}") for name in ("Kbuild", "Makefile"))
    return next((text for text in texts if text is not None), None)


def host_folder(tree: KernelTree, folder: str) -> str:
    """The folder whose Makefile makes host programs of the files in `folder`, or ""."""
    for each in map(str, PurePosixPath(folder, "file").parents):
        if (text := _makefile(tree, each)) is not None:
            return each if "hostprogs" in text and each not in (".", "lib") else ""
    return ""


def build_programs(build: BuildFolder, folder: str) -> tuple[Made, dict[str, set[str]]]:
    """Build them afresh in a configured build. Also give the files that each object read."""
    build.forget([folder])
    options = kconfig.named_in(_makefile(build.tree, folder) or "")
    variables = {"freeze_folder": folder, "freeze_options": " ".join(options)}
    made = build.ask(shipped("templates", "linux", "host.mk"), "freeze-host", variables)
    read = {}
    for record in sorted((build.path / folder).rglob(".*.cmd")):
        parent = record.parent.relative_to(build.path).as_posix()
        target = posixpath.join(parent, record.name[1:].removesuffix(".cmd"))
        if sources := build.sources_of(target):
            read[target] = sources
    return made, read
