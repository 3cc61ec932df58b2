"""What a kernel tree holds, by content, without its build output."""

import hashlib
import os
import re
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path

from freeze_tool.kernel.tree import KernelTree
from freeze_tool.support import cache, files
from freeze_tool.support.progress import Progress, silent

FILE, PROGRAM, LINK = "f", "x", "l"
"""An entry is one of these letters, then the content's hash or the link's target."""

Stamp = tuple[int, int, int, int]
Index = dict[str, tuple[Stamp, str]]

_OUTPUT_FOLDER = re.compile(r"include/(config|generated)|arch/[^/]+/include/generated")
OUTPUT_SUFFIXES = (".o", ".ko", ".a", ".mod", ".mod.c", ".su", ".order", ".symvers")
_OUTPUT_AT_TOP = re.compile(
    r"\.config(\.old)?|\.version|\.tmp_.*|\.?vmlinu[xz].*|System\.map|modules\.builtin.*"
)


def stamp(status: os.stat_result) -> Stamp:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def entry_of(data: bytes, executable: bool) -> str:
    return (PROGRAM if executable else FILE) + hashlib.sha256(data).hexdigest()[:32]


def read_entry(path: str, status: os.stat_result) -> str:
    with open(path, "rb") as stream:
        content = hashlib.file_digest(stream, "sha256").hexdigest()[:32]
    return (PROGRAM if status.st_mode & 0o100 else FILE) + content


def load_index(root: Path) -> Index:
    """Give the entries as last seen, each good for as long as its file's stamp is the same."""
    return cache.load("stat-index", str(root), lasting=True) or {}


def store_index(root: Path, index: Index) -> None:
    # A file written within this tick of the clock could be written again under the same stamp.
    settled = time.time_ns() - 20_000_000
    safe = {path: known for path, known in index.items() if known[0][3] < settled}
    cache.store("stat-index", str(root), safe, lasting=True)


def _generated(folder: str, names: set[str], top: bool) -> set[str]:
    """What a build in the source tree left here. Make would take it for its own result."""
    found = {name for name in names if name.endswith(OUTPUT_SUFFIXES)}
    records = {name for name in names if name.endswith(".cmd") and name[0] == "."}
    found |= records | {name[1:-4] for name in records}
    if top:
        found |= set(filter(_OUTPUT_AT_TOP.fullmatch, names))
    elif records and ".gitignore" in names:
        patterns = files.read_text(Path(folder, ".gitignore")).split("\n")
        found |= {name for name in names for each in patterns if fnmatch(name, each.strip("/"))}
    return found


def _walk(
    root: str, ours: str, folder: str, prefix: str, above: tuple[str, ...]
) -> Iterator[tuple[str, os.DirEntry[str], str]]:
    """Each file's path, its entry and, for a link that stays in the tree, the target.

    `ours` is the cache, which may be inside the tree.
    """
    if folder == ours:
        return
    with os.scandir(folder) as listing:
        entries = list(listing)
    names = {entry.name for entry in entries}
    if prefix and {".config", "source"} <= names:
        return  # The O= folder of a build.
    left_out = _generated(folder, names, not prefix) | {".git"}
    for entry in entries:
        if entry.name in left_out:
            continue
        path, real = prefix + entry.name, entry.path
        if entry.is_symlink():
            real = os.path.realpath(real)
            if f"{real}/".startswith(f"{root}/"):
                yield path, entry, os.path.relpath(real, os.path.join(root, prefix))
                continue
        if entry.is_file():
            yield path, entry, ""
        elif entry.is_dir() and not _OUTPUT_FOLDER.fullmatch(path):
            loops = any(f"{each}/".startswith(f"{real}/") for each in above)
            if not loops:
                yield from _walk(root, ours, real, f"{path}/", (*above, real))


@dataclass(frozen=True)
class Snapshot:
    """A tree's files on disk. Its pending changes are not part of this."""

    tree: KernelTree
    entries: Mapping[str, str]

    @classmethod
    def of(
        cls, tree: KernelTree, progress: Progress = silent, leaves_out: str = "(?!)"
    ) -> "Snapshot":
        """`leaves_out` is a pattern of the paths that are not wanted."""
        progress(f"reading {tree.root}")
        root = tree.root.resolve()
        known, index, entries = load_index(root), Index(), {}
        unwanted = re.compile(leaves_out)
        ours = str(cache.root().resolve())
        for path, entry, target in _walk(str(root), ours, str(root), "", (str(root),)):
            if unwanted.match(path):
                if path in known:
                    index[path] = known[path]  # for the next reader of the whole tree
                continue
            if target:
                entries[path] = LINK + target
                continue
            status = entry.stat()
            seen = known.get(path)
            if not seen or seen[0] != stamp(status):
                seen = stamp(status), read_entry(entry.path, status)
            index[path], entries[path] = seen, seen[1]
        if index != known:
            store_index(root, index)
        return cls(tree, entries)

    @cached_property
    def digest(self) -> str:
        return cache.digest(
            "\0".join(f"{path}\0{self.entries[path]}" for path in sorted(self.entries))
        )
