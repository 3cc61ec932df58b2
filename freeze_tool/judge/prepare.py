"""Ask kbuild what it builds of a library and its callers in one configuration, and how.

The tree is configured and prepared out of place. The answer is small and names no folder of this
machine. It is cached by the content of the files that kbuild read, so a second checkout of the
same kernel needs no preparation.
"""

import posixpath
import re
import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from freeze_tool.kbuild import host, kconfig
from freeze_tool.kbuild.build import HEADERS, Builder, BuildFolder
from freeze_tool.kbuild.objects import object_of
from freeze_tool.kbuild.toolchain import Toolchain
from freeze_tool.kbuild.view import OUTPUT_SUFFIXES
from freeze_tool.kernel.remember import TreeCache
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.support import cache, files
from freeze_tool.support.errors import Finding, FreezeError
from freeze_tool.support.files import shipped
from freeze_tool.support.progress import Progress
from freeze_tool.support.text import Tree

SOURCE = "@srctree@"
"""In a command, this stands for the top of the source tree."""

_ANSWERS = "freeze.flags"
# make keeps no record of the makefiles and scripts that it read, so all of these count.
_READ_BY_MAKE = (
    r"Makefile|Kbuild|scripts/[^/]+|include/.*Kbuild|kernel/time/[^/]+\.bc"
    r"|arch/{arch}/((.*/)?(Makefile[^/]*|Kbuild|[^/]+\.tbl)|tools/.*)"
)
OTHER_TOOLCHAIN = "If it needs another compiler or architecture, set LLVM, CROSS_COMPILE or ARCH."


class CannotJudge(FreezeError):
    """kbuild or the compiler does not work on this tree, whatever the patch."""


@dataclass(frozen=True)
class Configuration:
    """A question to kbuild."""

    toolchain: Toolchain
    folder: str
    """The library's. Every object below it is wanted."""
    options: tuple[str, ...]
    """They are passed to kconfig as they are."""
    turned_on: tuple[str, ...] = ()
    """Symbols that should be on, together with what they depend on."""
    callers: tuple[str, ...] = ()
    """C files outside the folder. They are wanted if this configuration builds them."""
    wrappers: tuple[str, ...] = ()
    """C files outside the folder that only include one of the library's, such as lib/fdt.c."""
    stubs: tuple[str, ...] = ()
    """C files of pre-boot code, which a Makefile builds by rules of its own."""


@dataclass(frozen=True)
class Prepared:
    """kbuild's answer."""

    commands: Mapping[str, Sequence[str]]
    """The compiler and its flags, by C file. They run in a folder that holds `generated`."""
    modules: Mapping[str, Sequence[str]]
    """The modules that each C file is linked into."""
    others: Sequence[str]
    """The objects that a Makefile lists and that are not made from a C file."""
    generated: Tree
    config: Mapping[str, str]

    @cached_property
    def digest(self) -> str:
        return cache.digest(*self.generated, *self.generated.values())


@dataclass(frozen=True)
class Programs:
    """What came of building a folder's host programs."""

    errors: Sequence[Finding]
    warnings: Sequence[Finding]
    read: Mapping[str, Sequence[str]]
    """The tree's files that were compiled into each object."""


def _generated_headers(build: BuildFolder) -> dict[str, str]:
    folders = ("include/generated", f"arch/{build.toolchain.arch.source}/include/generated")
    return {
        path.relative_to(build.path).as_posix(): files.read_text(path)
        for folder in folders
        for path in sorted((build.path / folder).rglob("*.h"))
    }


def _files_read(build: BuildFolder, folders: Iterable[str]) -> set[str]:
    """The tree's files behind the answer, from the records that kconfig and fixdep keep."""
    known = build.builder.view.source.entries
    by_make = re.compile(_READ_BY_MAKE.format(arch=re.escape(build.toolchain.arch.source)))
    found = {path for path in known if by_make.fullmatch(path)}
    found |= {f"{folder}/{name}" for folder in folders for name in ("Makefile", "Kbuild")}
    for record in [build.path / "include/config/auto.conf.cmd", *build.path.rglob(".*.cmd")]:
        words = files.read_text(record).replace(f"{build.source}/", "").split()
        found |= known.keys() & {posixpath.normpath(word) for word in set(words)}
    return {*found, "Kconfig"}


def _folders_above(tree: KernelTree, paths: Iterable[str]) -> list[str]:
    """The folders with a Makefile that a build passes through on its way to these files."""
    folders = {str(parent) for path in paths for parent in PurePosixPath(path).parents} - {"."}
    return sorted(
        folder
        for folder in folders
        if tree.exists(f"{folder}/Makefile") or tree.exists(f"{folder}/Kbuild")
        if folder.split("/")[0] != "scripts"  # which holds nothing of the kernel itself
    )


def _read_answers(build: BuildFolder) -> Prepared:
    answers = build.path / _ANSWERS
    listed, commands, modules = [], {}, {}
    for line in files.read_text(answers).splitlines() if answers.exists() else ():
        kind, target, *words = shlex.split(line.replace(str(build.source), SOURCE))
        if kind == "listed":
            listed.append(target)
            continue
        source, module, *command = words
        source = posixpath.normpath(source.removeprefix(f"{SOURCE}/"))
        # -Wp,-MMD writes a file of dependencies, which nothing here reads.
        commands[source] = [word for word in command if not word.startswith("-Wp,-M")]
        modules[source] = module.split(":")
        listed = [each for each in listed if each != target]
    generated = _generated_headers(build)
    return Prepared(commands, modules, listed, generated, build.config)


def _ask(build: BuildFolder, asked: Configuration, folders: Collection[str]) -> Prepared:
    library = asked.folder.rstrip("/")
    about = f"(?i){re.escape(posixpath.basename(library))}"
    turned_on = kconfig.turning_on(build.symbols, asked.turned_on, about)
    made = build.configure([*turned_on, *asked.options])
    if made.ok:
        build.forget([_ANSWERS])
        tops = [each for each in folders if not each.startswith(tuple(f"{f}/" for f in folders))]
        variables = {
            "freeze_library": library,
            "freeze_objects": " ".join(map(object_of, (*asked.callers, *asked.wrappers))),
            "freeze_folders": " ".join(folders),
            "freeze_tops": " ".join(tops),
            "freeze_stubs": " ".join(map(object_of, asked.stubs)),
        }
        made = build.ask(shipped("templates", "linux", "flags.mk"), "freeze-flags", variables)
    arch = asked.toolchain.arch.name
    if not made.ok:
        error = made.errors[0]
        place = f"{error.path}:{error.line}: " if error.line else ""
        problem = f"kbuild cannot prepare the tree for {arch}: {place}{error.message}"
        raise CannotJudge(problem, OTHER_TOOLCHAIN)
    prepared = _read_answers(build)
    unanswered = [name for name in prepared.others if build.tree.exists(f"{name[:-2]}.c")]
    unanswered += [path for path in asked.stubs if path not in prepared.commands]
    if unanswered:
        problem = f"kbuild does not say how it compiles {unanswered[0]} for {arch}"
        raise CannotJudge(problem, "Check that `make` can build that object in this tree.")
    return prepared


class Kbuild:
    """Answers questions about one tree, with any changes laid over it."""

    def __init__(self, tree: KernelTree, progress: Progress) -> None:
        self._root = tree.root
        self._progress = progress
        self.cache_of = TreeCache(tree).of

    @cached_property
    def _builder(self) -> Builder:
        return Builder(KernelTree(self._root), purpose=HEADERS, progress=self._progress)

    def prepare(self, tree: KernelTree, asked: Configuration) -> Prepared:
        """Raise `CannotJudge` if kbuild gives no answer."""
        # A Makefile can list its objects by wildcard, so the names of the files count too.
        library = [path for path in tree.below(asked.folder) if not path.endswith(OUTPUT_SUFFIXES)]
        question = cache.digest(repr((asked, tree.version, library)))
        cached = self.cache_of(tree)
        with cache.lock(f"prepare-{question[:16]}", self._progress):
            known: Prepared | None = cached.load("prepared", question)
            if known:
                return known
            self._progress(f"preparing the tree for {asked.toolchain.arch.name}, once")
            outside = [*asked.callers, *asked.wrappers]
            folders = _folders_above(tree, [*library, *outside])
            # The scratch copy does without the drivers, and make needs to see each source.
            changes = {**{path: tree.read(path) for path in outside}, **tree.changes}
            with self._builder.open(asked.toolchain, changes) as build:
                prepared = _ask(build, asked, folders)
                read = _files_read(build, folders)
            read |= {path for path in library if not path.endswith((".c", ".h"))}
            cached.store("prepared", question, read, prepared)
        return prepared

    def build_programs(self, tree: KernelTree, toolchain: Toolchain, folder: str) -> Programs:
        """Really build them. They are small, and some of their sources are generated."""
        own = [path for path in tree.below(folder) if not path.endswith(OUTPUT_SUFFIXES)]
        question = cache.digest(repr((toolchain, folder, own)))
        cached = self.cache_of(tree)
        known: Programs | None = cached.load("programs", question)
        if known:
            return known
        self._progress(f"building the host programs in {folder}")
        with self._builder.open(toolchain, tree.changes) as build:
            made = build.configure(())
            made, read = host.build_programs(build, folder) if made.ok else (made, {})
            by_object = {name: sorted(paths) for name, paths in read.items()}
            programs = Programs(made.errors, made.warnings, by_object)
            if made.ok:
                cached.store("programs", question, {*own, *_files_read(build, [folder])}, programs)
        return programs
