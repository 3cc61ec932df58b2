"""Find who calls a library in a tree, and what is linked into the same modules."""

import os
import posixpath
import re
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache as memoised
from functools import partial
from itertools import chain
from pathlib import Path

from freeze_tool.csource import groups, includes, lexer
from freeze_tool.csource.lexer import Directive
from freeze_tool.kernel.tree import NOT_KERNEL_CODE, KernelTree, sparse_files
from freeze_tool.recipe.schema import Recipe, matches
from freeze_tool.support import cache, tools
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.text import tidy

_HEADER = re.compile(r'[<"]([^>"]*)[>"]')
# A file this young could change again without its time stamps showing it.
_SETTLED_NS = 3 * 10**9
_FILES_PER_GREP = 800
_ASSIGNMENT = re.compile(r"(?m)^[ \t]*([^\s:=#]+(?:\([^)\n]*\))*)[ \t]*[:+?]?=(.*)$")
_LIST = re.compile(r"([\w./-]+?)-(?:y|m|objs|\$.*)")


Folder = tuple[str, list[str], str]
"""A folder, its C files, and a stamp that changes with them ("" if it cannot be trusted)."""


def _folders(root: Path) -> Iterator[Folder]:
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
            elif entry.is_dir() and name[0] != "." and f"{folder}{name}/" not in NOT_KERNEL_CODE:
                if entry.is_symlink():
                    target = Path(entry.path).resolve()
                    if any(target.is_relative_to(p) or p.is_relative_to(target) for p in followed):
                        continue
                    followed.add(target)
                pending.append(f"{folder}{name}/")
        if stamps:
            trusted = all(stamp[-1] < settled for stamp in stamps)
            yield folder, [s[0] for s in stamps], cache.digest(repr(stamps)) if trusted else ""


def _grep(root: Path, needles: Sequence[str], paths: list[str]) -> list[str]:
    result = tools.run(["grep", "-lFZ", "-e", "\n".join(needles), "--", *paths], cwd=root)
    if result.status not in (0, 1):
        raise FreezeError(
            f"cannot search {root} for callers: {result.err.strip()[:300]}",
            "Make the tree's source files readable.",
        )
    return result.out.split("\0")[:-1]


def _mentions(root: Path, needles: Sequence[str], folders: Iterable[Folder]) -> frozenset[str]:
    """Files on disk that hold a needle. Only folders that changed since last time are read."""
    key = cache.digest(str(root), *needles)
    before = cache.load("callers", key) or {}
    now: dict[str, tuple[str, list[str]]] = {}

    def unread() -> Iterator[list[str]]:
        batch: list[str] = []
        for folder, names, stamp in folders:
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

    searched = tools.in_parallel(lambda batch: _grep(root, needles, batch), unread())
    for path in chain.from_iterable(searched):
        now[path[2 : path.rindex("/") + 1]][1].append(path[2:])
    if searched:
        cache.store("callers", key, now)
    return frozenset(path for _, hits in now.values() for path in hits)


@memoised
def _includes(text: str) -> tuple[str, ...]:
    arguments = (d.argument for d in lexer.directives(text) if d.keyword == "include")
    return tuple(found[1] for found in map(_HEADER.match, arguments) if found)


def _holding(tree: KernelTree, needles: Iterable[str]) -> list[str]:
    """The kernel's C files and headers that hold any of these strings."""
    wanted = sorted(set(needles))
    if not wanted:
        return []
    if sparse_files(tree.root):
        found = {path for needle in wanted for path in tree.containing(needle)}
    else:
        what = f"the list of files that name {' or '.join(wanted)}"
        root, readings = tree.root, tree.readings
        # One walk of the tree serves all searches. Only the check before a write walks it anew.
        folders = readings.once("the folders", lambda: list(_folders(root)))
        on_disk = readings.once(what, partial(_mentions, root, wanted, folders))
        readings.note(what, lambda: _mentions(root, wanted, _folders(root)), on_disk)
        found = set(on_disk)
        found -= tree.changes.keys()
        changed = ((path, text or "") for path, text in tree.changes.items())
        found.update(path for path, text in changed if any(each in text for each in wanted))
    code = (path for path in found if path.endswith((".c", ".h")))
    return sorted(path for path in code if not path.startswith(NOT_KERNEL_CODE))


def _mentioning_library(tree: KernelTree, recipe: Recipe) -> list[str]:
    needles = [header.partition("*")[0] for header in recipe.lib.api_headers]
    needles.append(posixpath.basename(recipe.lib.folder.rstrip("/")))
    return [path for path in _holding(tree, needles) if not recipe.owns(path)]


def find_callers(tree: KernelTree, recipe: Recipe) -> list[str]:
    """The files, other than the library's own, that include one of its public headers."""
    headers = recipe.lib.api_headers
    return [
        path
        for path in _mentioning_library(tree, recipe)
        if any(matches(header, headers) for header in _includes(tree.read(path) or ""))
    ]


def _included(tree: KernelTree, path: str, library: Collection[str]) -> Iterator[str]:
    for header in _includes(tree.read(path) or ""):
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(path), header))
        if beside in library:
            yield beside
        elif not tree.exists(beside):
            # A Makefile can add any folder to the search path.
            ending = "/" + posixpath.normpath(header).lstrip("./")
            yield from (each for each in library if f"/{each}".endswith(ending))


def find_includers(
    tree: KernelTree, recipe: Recipe, library: Collection[str]
) -> dict[str, list[str]]:
    """The files that include any file of the library's, public or not, and what they include."""
    candidates = _mentioning_library(tree, recipe)
    found = {path: list(_included(tree, path, library)) for path in candidates}
    return {path: included for path, included in found.items() if included}


def _always_includes(tree: KernelTree, path: str, sources: Collection[str]) -> bool:
    """Whether a file includes one of these C files under no condition."""
    parts = groups.parse(tidy(tree.read(path) or ""))
    plain = (part for part in parts if isinstance(part, Directive) and part.keyword == "include")
    return any(includes.target(path, part.argument) in sources for part in plain)


def find_wrappers(
    tree: KernelTree, includers: Iterable[str], library: Collection[str]
) -> list[str]:
    """Those of `includers` that include a C file of the library's, and what includes them."""
    found: list[str] = []
    wanted, candidates = [path for path in library if path.endswith(".c")], list(includers)
    while wanted:
        sources = (path for path in candidates if path.endswith(".c") and path not in found)
        wanted = [path for path in sources if _always_includes(tree, path, wanted)]
        found += wanted
        candidates = _holding(tree, [f'/{posixpath.basename(path)}"' for path in wanted])
    return sorted(found)


def naming(tree: KernelTree, names: Collection[str]) -> list[str]:
    """The files whose code has one of these identifiers."""
    found = _holding(tree, names)
    return [path for path in found if not lexer.names(tree.read(path) or "").isdisjoint(names)]


def with_users_of_headers(
    tree: KernelTree, paths: Iterable[str], uses_library: Callable[[str], bool]
) -> list[str]:
    """Add the files that reach the library through one of the headers among `paths`.

    A header that no such file includes gets one other C file, so that it is compiled at all.
    """
    found = set(paths)
    headers = sorted(path for path in found if path.endswith(".h"))
    while headers:
        candidates = _holding(tree, map(posixpath.basename, headers))
        added = set()
        for header in headers:
            users = [path for path in candidates if any(_included(tree, path, [header]))]
            near = [path for path in users if path.startswith(posixpath.dirname(header))]
            users = users if header.startswith(("include/", "arch/")) else near or users
            using = [path for path in users if uses_library(tree.read(path) or "")]
            sources = [path for path in users if path.endswith(".c")]
            if not any(path in found or path in using for path in sources):
                using += (sources or users)[:1]
            added.update(using)
        headers = sorted(path for path in added - found if path.endswith(".h"))
        found |= added
    return sorted(found)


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
