"""Read a kernel source tree, with pending changes laid over it. Nothing is written."""

import os
import re
import threading
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from freeze_tool.git import command
from freeze_tool.git.repository import Repository
from freeze_tool.support import files, tools
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.files import shipped
from freeze_tool.support.text import Changes

NOT_KERNEL_CODE = ("Documentation/", "scripts/", "tools/")
_TOP_FOLDERS = ("arch", "drivers", "fs", "include", "lib", "scripts", "tools")
# A build or an editor's backup adds other files to a folder, and no result rests on those.
_SOURCE = re.compile(r"(?<!\.mod)\.[chS]$")

T = TypeVar("T", bound=Hashable)
R = TypeVar("R")


class Readings:
    """Each question that a run asked of a tree, so that it can ask again before it writes there."""

    def __init__(self) -> None:
        self._asked: dict[str, tuple[Callable[[], Hashable], set[int]]] = {}
        self._kept: dict[str, Any] = {}
        self._lock = threading.Lock()

    def note(self, what: str, ask: Callable[[], Hashable], answer: Hashable) -> None:
        """`what` names the question for people. All its answers are kept, since they may differ."""
        self._asked.setdefault(what, (ask, set()))[1].add(hash(answer))

    def take(self, what: str, ask: Callable[[], T]) -> T:
        answer = ask()
        self.note(what, ask, answer)
        return answer

    def once(self, what: str, work: Callable[[], R]) -> R:
        """Keep what takes a search of the whole tree. It is for the caller to `note` it."""
        with self._lock:
            if what not in self._kept:
                self._kept[what] = work()
            return cast(R, self._kept[what])

    def first_changed(self, last: Sequence[str] = ()) -> str | None:
        """A question whose answer is not what it was. The files in `last` are read at the end."""
        for what in sorted(self._asked, key=lambda what: what in last):
            ask, answers = self._asked[what]
            if answers != {hash(ask())}:
                return what
        return None


@cache
def sparse_files(root: Path) -> frozenset[str]:
    """Files that a sparse checkout tracks but has not written."""
    if not (root / ".git").exists():
        return frozenset()
    # `git config` alone would pass over a repository that git refuses, and answer "not set".
    Repository(root).run("rev-parse", "--git-dir")
    question = ("config", "--bool", "--default=false", "core.sparseCheckout")
    if Repository(root).run(*question).out.strip() != "true":
        return frozenset()
    entries = Repository(root).run("ls-files", "-tz").out.split("\0")
    return frozenset(entry[2:] for entry in entries if entry.startswith("S "))


@dataclass(frozen=True)
class KernelTree:
    root: Path
    changes: Changes = field(default_factory=dict)
    readings: Readings = field(default_factory=Readings, compare=False, repr=False)
    """Shared with every overlay of this tree."""

    @classmethod
    def open(cls, path: Path) -> "KernelTree":
        tree = cls(path.resolve())
        if not tree.root.is_dir():
            raise FreezeError(f"{path} is not a folder", "Give --kernel a kernel source tree.")
        sparse_files(tree.root)  # a repository that git refuses stops the command before any work
        # Either will do, so that a repository of just the touched folders is enough.
        names = (makefile.parent.name for makefile in tree.root.glob("lib/*/Makefile"))
        has_library = any(tree.exists(f"include/linux/{name}.h") for name in names)
        has_code = any((tree.root / name).is_dir() for name in _TOP_FOLDERS)
        if not has_library and not (tree.version and (has_code or tree.exists("Kconfig"))):
            raise FreezeError(
                f"{path} is not a Linux source tree",
                "Give --kernel the folder that holds the kernel's top-level Makefile.",
            )
        return tree

    @property
    def version(self) -> str:
        """For people to read. Never decide anything by it: probe the tree instead."""
        pattern = r"(?m)^(?:VERSION|PATCHLEVEL|SUBLEVEL)[ \t]*=[ \t]*(\d+)"
        numbers = re.findall(pattern, self.read("Makefile") or "")
        return ".".join(numbers[:3]) if len(numbers) > 1 else ""

    @property
    def under_git(self) -> bool:
        return (self.root / ".git").exists()

    @property
    def repository(self) -> Repository:
        """A kernel's older history may be grafted on with `git replace`, so that counts here."""
        return Repository(self.root, replacements=True)

    @property
    def has_history(self) -> bool:
        """A repository can be without a commit, and `git log` fails there."""
        return self.under_git and self.repository.hash_of("HEAD") is not None

    @property
    def style(self) -> str:
        """The content of the `.clang-format` to use here."""
        return (
            self.read(".clang-format") or shipped("templates/linux/clang-format.yaml").read_text()
        )

    def overlaid(self, changes: Changes) -> "KernelTree":
        return replace(self, changes={**self.changes, **changes})

    def exists(self, path: str) -> bool:
        if path in self.changes:
            return self.changes[path] is not None
        return self.readings.take(
            f"the presence of {path}",
            lambda: os.path.isfile(self.root / path) or path in sparse_files(self.root),
        )

    def read(self, path: str) -> str | None:
        """The file's exact content, or None if there is no such file."""
        if path in self.changes:
            return self.changes[path]
        return self.readings.take(path, lambda: self.read_now(path))

    def read_now(self, path: str) -> str | None:
        """The file without the pending changes. Unlike `read`, this is not remembered."""
        if os.path.isfile(self.root / path):
            return self._as_committed(path, files.read_text(self.root / path))
        if path in sparse_files(self.root):
            return self.repository.run("cat-file", "blob", f":0:{path}").out
        return None

    def _as_committed(self, path: str, text: str) -> str:
        """Undo the CRLF that git itself put in on checkout, as a patch is made against git's."""
        if "\r\n" in text and self.under_git:
            # "i/lf" says that the index has the file, with Unix line ends.
            ends = ("--literal-pathspecs", "ls-files", "--eol", "--", path)
            if self.repository.run(*ends).out.startswith("i/lf"):
                return text.replace("\r\n", "\n")
        return text

    def below(self, folder: str) -> list[str]:
        """Every file at any depth of a folder ("" is the top), hidden ones aside."""
        prefix = folder.rstrip("/") + "/" if folder.strip("./") else ""
        listed = self._list(prefix)
        self.readings.note(
            f"the list of sources in {prefix or 'the tree'}",
            lambda: frozenset(filter(_SOURCE.search, self._list(prefix))),
            frozenset(filter(_SOURCE.search, listed)),
        )
        found = listed | {path for path in self.changes if path.startswith(prefix)}
        return sorted(path for path in found if self.changes.get(path, "") is not None)

    def _list(self, prefix: str) -> set[str]:
        found = {path for path in sparse_files(self.root) if path.startswith(prefix)}
        for parent, folders, names in os.walk(self.root / prefix):
            folders[:] = [name for name in folders if not name.startswith(".")]
            relative = Path(parent).relative_to(self.root)
            found.update((relative / name).as_posix() for name in names if name[0] != ".")
        return found

    def _search(self, needle: str, folders: Sequence[str], suffixes: Sequence[str]) -> set[str]:
        """At least the files that hold a fixed string, before the pending changes."""
        present = [f"./{name}" for name in folders if (self.root / name).exists()]
        found = set()
        if present:
            only = [f"--include=*{suffix}" for suffix in suffixes]
            argv = ["grep", "-rlFZ", *only, "--exclude-dir=.git", "-e", needle, "--", *present]
            result = tools.run(argv, cwd=self.root)
            if result.status not in (0, 1):
                problem = result.err.partition("\n")[0]
                raise FreezeError(f"cannot search {self.root}: {problem}", "Make it readable.")
            found = {os.path.normpath(path) for path in result.out.split("\0") if path}
        if absent := sparse_files(self.root):
            search = ("--literal-pathspecs", "grep", "--cached", "-lFz", "-e", needle)
            result = self.repository.run(*search, "--", *folders, answers=command.YES_OR_NO)
            found |= absent.intersection(result.out.split("\0"))
        return found

    def containing(
        self, needle: str, folders: Sequence[str] = (".",), suffixes: Sequence[str] = (".c", ".h")
    ) -> list[str]:
        """The files that hold a fixed string."""
        prefixes = tuple("" if name == "." else name.rstrip("/") + "/" for name in folders)
        on_disk = self.readings.take(
            f"the list of {'/'.join(suffixes)} files in {', '.join(folders)} that hold {needle}",
            lambda: frozenset(self._search(needle, folders, suffixes)),
        )
        found = set(on_disk) - self.changes.keys()
        found |= {path for path, text in self.changes.items() if text and needle in text}
        return sorted(
            path
            for path in found
            if path.endswith(tuple(suffixes)) and (path.startswith(prefixes) or path in folders)
        )
