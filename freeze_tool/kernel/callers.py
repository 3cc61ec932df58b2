"""Who calls a library in a tree, and what is linked into the same modules."""

import json
import os
import posixpath
import re
import time
from collections.abc import Iterable, Iterator
from functools import cache as memoised
from functools import partial
from itertools import chain
from pathlib import Path

from freeze_tool.csource import lexer
from freeze_tool.kernel.tree import KernelTree, sparse_files
from freeze_tool.recipe.schema import Recipe, matches
from freeze_tool.support import cache, tools
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.text import encode

_HEADER = re.compile(r'[<"]([^>"]*)[>"]')
_NOT_KERNEL_CODE = ("Documentation/", "scripts/", "tools/")
# A file this young could change again without its time stamps showing it.
_SETTLED_NS = 3 * 10**9
_FILES_PER_GREP = 800
_ASSIGNMENT = re.compile(r"(?m)^[ \t]*([^\s:=#]+(?:\([^)\n]*\))*)[ \t]*[:+?]?=(.*)$")
_LIST = re.compile(r"([\w./-]+?)-(?:y|m|objs|\$.*)")


def _folders(root: Path) -> Iterator[tuple[str, list[str], str]]:
    """Each folder, its C files, and a stamp that changes with them ("" if it cannot be trusted)."""
    settled = time.time_ns() - _SETTLED_NS
    followed = {root}
    pending = [""]
    while pending:
        folder = pending.pop()
        stamps = []
        try:
            entries = sorted(os.scandir(f"{root}/{folder}"), key=lambda entry: entry.name)
        except OSError:
            continue
        for entry in entries:
            name = entry.name
            if name.endswith((".c", ".h")) and entry.is_file():
                found = entry.stat()
                changed = max(found.st_ctime_ns, found.st_mtime_ns)
                stamps.append((name, found.st_ino, found.st_size, found.st_mtime_ns, changed))
            elif entry.is_dir() and name[0] != "." and f"{folder}{name}/" not in _NOT_KERNEL_CODE:
                if entry.is_symlink():
                    target = Path(entry.path).resolve()
                    if any(target.is_relative_to(p) or p.is_relative_to(target) for p in followed):
                        continue
                    followed.add(target)
                pending.append(f"{folder}{name}/")
        if stamps:
            trusted = all(stamp[-1] < settled for stamp in stamps)
            yield folder, [s[0] for s in stamps], cache.digest(repr(stamps)) if trusted else ""


def _grep(root: Path, needle: str, paths: list[str]) -> list[str]:
    result = tools.run(["grep", "-lFZ", "-e", needle, "--", *paths], cwd=root)
    if result.status not in (0, 1):
        raise FreezeError(
            f"cannot search {root} for callers: {result.err.strip()[:300]}",
            "Make the tree's source files readable.",
        )
    return result.out.split("\0")[:-1]


def _mentions(root: Path, needle: str) -> frozenset[str]:
    """Files on disk that hold `needle`. Only folders that changed since last time are read."""
    key = cache.digest(str(root), needle)
    before = json.loads(cache.load("callers", key) or "{}")
    now: dict[str, tuple[str, list[str]]] = {}

    def unread() -> Iterator[list[str]]:
        """In batches, so that grep starts while the tree is still being walked."""
        batch: list[str] = []
        for folder, names, stamp in _folders(root):
            old_stamp, hits = before.get(folder, ("", []))
            if not stamp or stamp != old_stamp:
                hits = []
                batch += [f"./{folder}{name}" for name in names]
            now[folder] = stamp, hits
            while len(batch) >= _FILES_PER_GREP:
                yield batch[:_FILES_PER_GREP]
                del batch[:_FILES_PER_GREP]
        if batch:
            yield batch

    searched = tools.in_parallel(lambda batch: _grep(root, needle, batch), unread())
    for path in chain.from_iterable(searched):
        now[path[2 : path.rindex("/") + 1]][1].append(path[2:])
    if searched:
        cache.store("callers", key, encode(json.dumps(now)))
    return frozenset(path for _, hits in now.values() for path in hits)


@memoised
def _includes(text: str) -> tuple[str, ...]:
    arguments = (d.argument for d in lexer.directives(text) if d.keyword == "include")
    return tuple(found[1] for found in map(_HEADER.match, arguments) if found)


def find_callers(tree: KernelTree, recipe: Recipe) -> list[str]:
    """The files, other than the library's own, that include one of its headers."""
    headers = recipe.lib.api_headers
    found = {path for path, text in tree.changes.items() if text}
    sparse = sparse_files(tree.root)
    for needle in {header.partition("*")[0] for header in headers}:
        if sparse:
            found.update(tree.containing(needle))
        else:
            search = partial(_mentions, tree.root, needle)
            found.update(tree.readings.take(f"the list of files that name {needle}", search))
    return sorted(
        path
        for path in found
        if path.endswith((".c", ".h"))
        and not (recipe.owns(path) or path.startswith(_NOT_KERNEL_CODE))
        and any(matches(header, headers) for header in _includes(tree.read(path) or ""))
    )


def _composites(tree: KernelTree, folder: str) -> list[set[str]]:
    """The sources of each object that the folder's Kbuild file links from several."""
    read = (tree.read(posixpath.join(folder, name)) for name in ("Kbuild", "Makefile"))
    text = next((text for text in read if text is not None), "")
    text = re.sub(r"#.*", "", re.sub(r"\\\r?\n", " ", text))
    values: dict[str, str] = {}
    for name, value in _ASSIGNMENT.findall(text):
        values[name] = f"{values.get(name, '')} {value}"

    def objects(value: str, seen: frozenset[str]) -> set[str]:
        def prefixed(match: re.Match[str]) -> str:
            names = objects(match[2], seen)
            return " ".join(f"{match[1].strip()}{name}.o" for name in names)

        value = re.sub(r"\$\(addprefix ([^,]*),((?:[^()]|\([^()]*\))*)\)", prefixed, value)
        found = set(re.findall(r"(?<![\w./)-])([\w./-]+)\.o\b", value))
        for name in {*re.findall(r"\$[({]([\w-]+)[)}]", value)} - seen:
            family = name[:-1] + "$" if name.endswith("-y") else "\0"
            for other in values:
                if other == name or other.startswith(family):
                    found |= objects(values[other], seen | {name})
        return found

    parts: dict[str, set[str]] = {}
    for name, value in values.items():
        if match := _LIST.fullmatch(name):
            parts.setdefault(match[1], set()).update(objects(value, frozenset()))
    linked = {name for members in parts.values() for name in members}
    linked |= objects(" ".join(values.values()), frozenset())
    return [
        {posixpath.normpath(posixpath.join(folder, f"{name}.c")) for name in members}
        for module, members in parts.items()
        if module in linked and module not in ("obj", "lib")
    ]


def _users(tree: KernelTree, header: str) -> list[str]:
    """The C files at or below a private header's folder that include it."""
    folder, name = posixpath.split(header)
    if not folder or header.startswith("include/"):
        return []
    return tree.containing(f'{name}"', [folder], [".c"])


def with_module_siblings(tree: KernelTree, paths: Iterable[str]) -> list[str]:
    """`paths`, and the C files that kbuild links into the same module as one of them."""
    given = set(paths)
    sources = given | {user for path in given if path.endswith(".h") for user in _users(tree, path)}
    folders = {parent.as_posix() for path in sources for parent in Path(path).parents}
    found = set(sources)
    for folder in folders - {"."}:
        for members in _composites(tree, folder):
            if members & sources:
                found |= {p for p in members if not p.startswith(("/", "../")) and tree.exists(p)}
    return sorted(found)
