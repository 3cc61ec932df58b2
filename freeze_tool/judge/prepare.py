"""Preparing a tree out of place, once: its generated headers, and kbuild's command for each file.

The result is small and names no folder of this machine. It is cached by the content of the files
that the preparation read, so a second checkout of the same kernel needs none.
"""

import json
import posixpath
import re
import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass

from freeze_tool.kbuild.build import HEADERS, Build, Builder
from freeze_tool.kbuild.objects import object_of
from freeze_tool.kbuild.toolchain import Toolchain
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.support import cache, files
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.progress import Progress
from freeze_tool.support.resources import shipped
from freeze_tool.support.text import Tree

SOURCE = "@srctree@"
"""In a command, stands for the top of the source tree."""

_ANSWERS = "freeze.flags"
# make keeps no record of the makefiles and scripts that it read, so all of these count.
_READ_BY_MAKE = (
    r"Makefile|Kbuild|scripts/[^/]+|include/.*Kbuild|kernel/time/[^/]+\.bc"
    r"|arch/{arch}/((.*/)?(Makefile[^/]*|Kbuild|[^/]+\.tbl)|tools/.*)"
)
OTHER_TOOLCHAIN = "If it needs another compiler or architecture, set LLVM, CROSS_COMPILE or ARCH."


class CannotJudge(FreezeError):
    """This tree does not work with this machine's toolchain, whatever the library."""


@dataclass(frozen=True)
class Prepared:
    commands: Mapping[str, Sequence[str]]
    """The compiler and its flags, by source. They run in a folder that holds `generated`."""
    generated: Tree


@dataclass(frozen=True)
class Request:
    sources: Mapping[str, Sequence[str]]
    """C files, by the folder whose Makefile lists them."""
    options: Sequence[str]


def _generated_headers(build: Build) -> dict[str, str]:
    folders = ("include/generated", f"arch/{build.toolchain.arch.source}/include/generated")
    return {
        path.relative_to(build.path).as_posix(): files.read_text(path)
        for folder in folders
        for path in sorted((build.path / folder).rglob("*.h"))
    }


def _files_read(build: Build, folders: Iterable[str]) -> list[str]:
    """The tree's files behind the result, from the records that kconfig and fixdep keep."""
    known = build.builder.view.source.entries
    by_make = re.compile(_READ_BY_MAKE.format(arch=re.escape(build.toolchain.arch.source)))
    found = {path for path in known if by_make.fullmatch(path)}
    found |= {f"{folder}/{name}" for folder in folders for name in ("Makefile", "Kbuild")}
    for record in [build.path / "include/config/auto.conf.cmd", *build.path.rglob(".*.cmd")]:
        words = files.read_text(record).replace(f"{build.source}/", "").split()
        found |= known.keys() & {posixpath.normpath(word) for word in set(words)}
    return sorted({*found, "Kconfig"})


def _content(tree: KernelTree, paths: Collection[str]) -> str:
    def read(path: str) -> str | bytes:
        if path in tree.changes:
            return tree.changes[path] or ""
        try:
            with open(f"{tree.root}/{path}", "rb") as stream:
                return stream.read()
        except FileNotFoundError:
            return ""

    return cache.digest(*paths, *map(read, paths))


def _ask_kbuild(build: Build, request: Request) -> Prepared:
    sources = {object_of(path): path for paths in request.sources.values() for path in paths}
    made = build.configure(request.options)
    if made.ok:
        build.forget([_ANSWERS])
        variables = {
            "freeze_folders": " ".join(request.sources),
            "freeze_objects": " ".join(sources),
        }
        made = build.ask(shipped("templates", "linux", "flags.mk"), "freeze-flags", variables)
    if not made.ok:
        error = made.errors[0]
        place = f"{error.path}:{error.line}: " if error.line else ""
        raise CannotJudge(f"kbuild cannot prepare it: {place}{error.message}", OTHER_TOOLCHAIN)
    commands = {}
    answers = build.path / _ANSWERS
    for line in files.read_text(answers).splitlines() if answers.exists() else ():
        target, *words = shlex.split(line.replace(str(build.source), SOURCE))
        if target in sources:
            # -Wp,-MMD writes a file of dependencies, which nothing here reads.
            commands[sources[target]] = [word for word in words if not word.startswith("-Wp,-M")]
    if unanswered := sorted({*sources.values()} - commands.keys()):
        raise CannotJudge(
            f"kbuild does not say how it compiles {unanswered[0]}",
            "`freeze verify` builds it instead.",
        )
    return Prepared(commands, _generated_headers(build))


def prepare(
    tree: KernelTree, toolchain: Toolchain, request: Request, progress: Progress
) -> Prepared:
    """Raises `CannotJudge` if this tree cannot be prepared on this machine."""
    makefile = shipped("templates", "linux", "flags.mk").read_bytes()
    code = cache.code_digest("judge", "kbuild")
    asked = cache.digest(code, makefile, repr((toolchain, request, tree.version)))

    def recall() -> Prepared | None:
        paths = cache.load("prepared-reads", asked)
        stored = paths and cache.load("prepared", asked + _content(tree, json.loads(paths)))
        return Prepared(**json.loads(stored)) if stored else None

    if known := recall():
        return known
    with cache.lock(f"prepare-{asked[:16]}", progress):
        if known := recall():  # another run has just done it
            return known
        progress("preparing the tree's headers, which is done once")
        builder = Builder(tree, purpose=HEADERS, progress=progress)
        with builder.open(toolchain, {}) as build:
            prepared = _ask_kbuild(build, request)
            paths = _files_read(build, request.sources)
        data = json.dumps(asdict(prepared)).encode()
        cache.store("prepared", asked + _content(tree, paths), data)
        cache.store("prepared-reads", asked, json.dumps(paths).encode())
    return prepared
