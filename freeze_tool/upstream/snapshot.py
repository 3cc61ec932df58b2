"""Define one state of upstream, and what every kind of source offers."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from freeze_tool.git.commit import Commit
from freeze_tool.passes.select import select
from freeze_tool.recipe.load import shipped_libraries
from freeze_tool.recipe.schema import Library, Recipe
from freeze_tool.support import cache
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.text import Tree, tidy

VERSION_NUMBER = re.compile(r"\d+(?:\.\d+)+(?:-rc\d+)?", re.ASCII)


class Version(NamedTuple):
    major: int
    minor: int
    release: int

    def __str__(self) -> str:
        return f"v{self.major}.{self.minor}.{self.release}" if self else ""

    def __bool__(self) -> bool:
        return self != NO_VERSION

    @classmethod
    def of_name(cls, name: str) -> "Version | None":
        """Read the version that a name such as `v1.5.2`, `1.5.2` or `v1.5.2-kernel` starts with."""
        match = re.fullmatch(r"v?(\d{1,6})\.(\d{1,6})\.(\d{1,6})(?:[-_+].*)?", name, re.ASCII)
        return cls(*map(int, match.groups())) if match else None

    @classmethod
    def of_header(cls, text: str, library: Library) -> "Version | None":
        if not library.version_macros:
            return NO_VERSION
        found = [
            re.search(rf"#\s*define\s+{n}\s+([0-9]{{1,6}})", text) for n in library.version_macros
        ]
        numbers = [int(match[1]) for match in found if match]
        return cls(*numbers) if len(numbers) == 3 else None


NO_VERSION = Version(-1, -1, -1)
"""Every state of a library with no version macros has this. Only history can order those."""


def is_release(tag: str) -> bool:
    version = Version.of_name(tag)
    return version is not None and str(version)[1:] == tag.removeprefix("v")


def refuse_other_library(paths: Collection[str], library: Library, origin: str) -> None:
    """Name the right --library, if these are the files of another that freeze knows."""

    def holds(one: Library) -> bool:
        return any(f"/{path}".endswith(f"/{one.version_header}") for path in paths)

    for other in () if holds(library) else shipped_libraries():
        if holds(other):
            raise FreezeError(
                f"{origin} is {other.name}, not {library.name}",
                f"Pass --library {other.name}, or give --upstream a source of {library.name}.",
            )


def stated_version(files: Tree, library: Library) -> str:
    """Give the version that a state's own files state, such as "1.2.0", or else nothing."""
    if version := Version.of_header(files.get(library.version_header, ""), library):
        return str(version).removeprefix("v")
    found = VERSION_NUMBER.search(files.get(library.version_file, ""))
    return found[0] if found else ""


def _name_of_file(path: str) -> str:
    """Name a release by its tarball or folder, in one word that suits a trailer."""
    stem = re.sub(r"\.(tar(\.\w+)?|tgz)$", "", Path(path).resolve().name)
    return re.sub(r"[^\w.+-]+", "-", stem, flags=re.ASCII).strip("-.") or "upstream"


class LazyFiles(Mapping[str, str]):
    """Files that are read when first asked for."""

    def __init__(self, names: Collection[str], read: Callable[[str], str]) -> None:
        self._names, self._read = names, read
        self._texts: dict[str, str] = {}

    def __getitem__(self, name: str) -> str:
        if name not in self._names:
            raise KeyError(name)
        if name not in self._texts:
            self._texts[name] = self._read(name)
        return self._texts[name]

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


@dataclass(frozen=True)
class Signature:
    verified: bool
    description: str


@dataclass(frozen=True, eq=False)
class Snapshot:
    name: str
    """A tag, a commit's short hash, or for a tarball or folder its version or else its name."""
    version: Version
    files: Tree
    """What lies below the library's roots, in upstream's paths."""
    commit: str = ""
    tag: str = ""
    object_format: str = "sha1"
    """The hash by which its repository names files."""
    published: Tree | None = None
    """For a base that was trimmed to what the target's history has: the files before that."""

    @classmethod
    def of(
        cls, files: Tree, library: Library, origin: str, commit: str = "", tag: str = ""
    ) -> "Snapshot":
        version = Version.of_header(files.get(library.version_header, ""), library)
        if version is None:
            refuse_other_library(files, library, origin)
            raise FreezeError(
                f"{origin} is not {library.id}: it has no {library.version_header} with a version",
                "Give the top folder of its source, a tarball of that, or its repository.",
            )
        if not files:
            raise FreezeError(
                f"{origin} is not {library.id}: it has nothing in {', '.join(library.roots)}",
                "Give the top folder of its source, a tarball of that, or its repository.",
            )
        if stated := stated_version(files, library):
            name = tag or (f"v{stated}-g{commit[:12]}" if commit else f"v{stated}")
        else:
            # checkpatch.pl takes a bare hash for a badly cited kernel commit.
            name = tag or (f"g{commit[:12]}" if commit else _name_of_file(origin))
        return cls(name, version, files, commit, tag)

    def digest(self, recipe: Recipe) -> str:
        """Hash the files that are imported. A tag, its tarball and its folder give the same."""
        files = self.published or self.files
        sources = select(files, recipe.fitted_from or recipe).sources.values()
        return cache.digest(*(p for s in sources for p in (s, tidy(files[s]))))[:16]


class Source(ABC):
    label: str

    @abstractmethod
    def snapshot(self, ref: str | None = None) -> Snapshot:
        """Give what `ref` names, or by default the newest release."""

    def working_tree(self) -> Snapshot:
        """Give the files as they lie, committed or not."""
        return self.snapshot()

    def tags(self) -> list[str]:
        """List the tags that name a version, oldest version first."""
        return []

    def kernel_tag(self, release: Snapshot) -> str:
        """Name the tag that upstream made for Linux beside a release, if it made one."""
        beside = f"{release.tag}-kernel"
        return beside if beside in self.tags() else ""

    def find(self, ref: str) -> Snapshot | None:
        return None

    def every_path(self) -> Collection[str]:
        """List the files that any state at hand has below the library's roots."""
        return self.snapshot().files.keys()

    def name_by_tags(self, snapshot: Snapshot) -> str:
        """Name a state as `git describe` would, if the history is at hand."""
        return snapshot.name

    def commits_between(self, older: Snapshot, newer: Snapshot) -> list[Commit] | None:
        """List all that `newer` has and `older` lacks, newest first, or None if it is not known."""
        return None

    def is_ancestor(self, older: Snapshot, newer: Snapshot) -> bool | None:
        """Tell whether `newer` descends from `older`, or give None if the history does not say."""
        return None

    def commits_changing(
        self, older: Snapshot, newer: Snapshot, path: str, line: str
    ) -> list[Snapshot]:
        """List the first few commits between two that add or remove a line of a file."""
        return []

    def signature(self, snapshot: Snapshot) -> Signature:
        return Signature(False, "not checked, as the source is not a git tag")

    def how_to_get(self, ref: str) -> str:
        """Word the way out for a user, when this source lacks a ref."""
        return f"Give --base-upstream a repository, tarball or folder that has {ref}."
