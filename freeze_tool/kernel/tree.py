"""A kernel source tree, read-only, with pending changes laid over it."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from freeze_tool import files, gitenv, tools
from freeze_tool.errors import FreezeError
from freeze_tool.resources import shipped
from freeze_tool.text import Changes


@cache
def _sparse(root: Path) -> frozenset[str]:
    """Files that a sparse checkout tracks but has not written."""
    if not (root / ".git").exists():
        return frozenset()
    setting = gitenv.in_repository(root, "config", "--bool", "core.sparseCheckout", check=False)
    if setting.out.strip() != "true":
        return frozenset()
    entries = gitenv.in_repository(root, "ls-files", "-tz").out.split("\0")
    return frozenset(entry[2:] for entry in entries if entry.startswith("S "))


@dataclass(frozen=True)
class KernelTree:
    root: Path
    changes: Changes = field(default_factory=dict)

    @classmethod
    def open(cls, path: Path) -> "KernelTree":
        tree = cls(path.resolve())
        if not tree.root.is_dir():
            raise FreezeError(f"{path} is not a folder", "Give --kernel a kernel source tree.")
        if not tree.version or not tree.exists("lib/Kconfig"):
            raise FreezeError(
                f"{path} is not a Linux source tree",
                "Give --kernel the folder that holds the top-level Makefile and lib/Kconfig.",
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
    def style(self) -> str:
        """The content of the `.clang-format` to use here."""
        return self.read(".clang-format") or shipped("templates/clang-format.yaml").read_text()

    def overlaid(self, changes: Changes) -> "KernelTree":
        return replace(self, changes={**self.changes, **changes})

    def exists(self, path: str) -> bool:
        if path in self.changes:
            return self.changes[path] is not None
        return os.path.isfile(self.root / path) or path in _sparse(self.root)

    def read(self, path: str) -> str | None:
        """The file's exact content, or None if there is no such file."""
        if path in self.changes:
            return self.changes[path]
        if os.path.isfile(self.root / path):
            return files.read_text(self.root / path)
        if path in _sparse(self.root):
            return gitenv.in_repository(self.root, "cat-file", "blob", f":0:{path}").out
        return None

    def below(self, folder: str) -> list[str]:
        """Every file at any depth of a folder ("" is the top), hidden ones aside."""
        prefix = folder.rstrip("/") + "/" if folder.strip("./") else ""
        found = {path for path in (*self.changes, *_sparse(self.root)) if path.startswith(prefix)}
        for parent, folders, names in os.walk(self.root / prefix):
            folders[:] = [name for name in folders if not name.startswith(".")]
            relative = Path(parent).relative_to(self.root)
            found.update((relative / name).as_posix() for name in names if name[0] != ".")
        return sorted(path for path in found if self.changes.get(path, "") is not None)

    def containing(
        self, needle: str, folders: Sequence[str] = (".",), suffixes: Sequence[str] = (".c", ".h")
    ) -> list[str]:
        """The files that hold a fixed string."""
        prefixes = tuple("" if name == "." else name.rstrip("/") + "/" for name in folders)
        present = [f"./{name}" for name in folders if (self.root / name).exists()]
        found = set()
        if present:
            only = [f"--include=*{suffix}" for suffix in suffixes]
            argv = ["grep", "-rlsFZ", *only, "--exclude-dir=.git", "-e", needle, "--", *present]
            listed = tools.run(argv, cwd=self.root).out.split("\0")
            found = {os.path.normpath(path) for path in listed if path}
        if absent := _sparse(self.root):
            search = ("grep", "--cached", "-lFz", "-e", needle)
            found |= absent & {
                *gitenv.in_repository(self.root, *search, check=False).out.split("\0")
            }
        found -= self.changes.keys()
        found |= {path for path, text in self.changes.items() if text and needle in text}
        return sorted(
            path
            for path in found
            if path.endswith(tuple(suffixes)) and (path.startswith(prefixes) or path in folders)
        )
