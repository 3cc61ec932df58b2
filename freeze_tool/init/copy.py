"""Read the files that the user names, and refuse paths that cannot hold a copy."""

import posixpath
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

from freeze_tool.csource import groups
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.recipe.load import is_plain_path
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.text import Tree, is_c, tidy
from freeze_tool.vendored.library import BUILT


def _in_tree(tree: KernelTree, given: str) -> str:
    """Take a path from the tree's top, or else as the shell completed it."""
    hint = "Name the copy's folders and files from the top of the tree, such as lib/xz."
    places = [(tree.root / given).resolve(), Path(given).resolve()]
    inside = [p.relative_to(tree.root).as_posix() for p in places if tree.root in p.parents]
    for path in inside:
        if tree.exists(path) or tree.below(path):
            return path
    if places[0] == tree.root:
        raise FreezeError(f"{given or 'an empty path'} is the whole of {tree.root}", hint)
    if tree.root not in places[0].parents:
        raise FreezeError(f"{given} is outside {tree.root}", hint)
    raise FreezeError(f"{tree.root} has no file in {given}", hint)


def read_paths(tree: KernelTree, given: Sequence[str]) -> Tree:
    """Read the text files at these paths, without what a build left there."""
    paths: set[str] = set()
    for path in (_in_tree(tree, each) for each in given):
        paths.update([path] if tree.exists(path) else tree.below(path))
    found = {}
    for path in sorted(filter(is_plain_path, paths)):
        text = None if path.endswith(BUILT) else tree.read(path)
        if text and "\0" not in text:
            found[path] = tidy(text)
    for path in filter(is_c, found):
        groups.require_balanced(path, found[path])
    return found


def main_folder(paths: Collection[str], named: Collection[str]) -> str:
    """Choose the folder that has most of the copy, among those that the user `named`."""
    folders = Counter(posixpath.dirname(path) for path in paths if not path.startswith("include/"))
    folders = folders or Counter(map(posixpath.dirname, paths))
    whole = Counter({top: sum(path.startswith(f"{top}/") for path in paths) for top in named})
    ((folder, _),) = (+whole or folders).most_common(1)
    return f"{folder}/"


def named_folders(tree: KernelTree, given: Sequence[str]) -> list[str]:
    paths = (_in_tree(tree, each) for each in given)
    return [path for path in paths if not tree.exists(path) and not path.startswith("include")]


def default_name(paths: Collection[str], folders: Sequence[str]) -> str:
    """Name the library by its folder, by what its folders' names start with, or by its file."""
    names = [posixpath.basename(folder) for folder in folders]
    names = names or [Path(min(paths, key=lambda path: (not path.endswith(".c"), path))).stem]
    shared = posixpath.commonprefix(names).rstrip("_-")
    return (shared if len(shared) > 1 else names[0]).replace(".", "-")
