"""Ask libclang which of the library's functions a patch adds, removes, changes and moves."""

import re
from collections.abc import Iterator
from pathlib import Path

from freeze_tool.csource.items import items
from freeze_tool.csource.libclang import TARGETS, Unit
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.recipe.schema import Recipe
from freeze_tool.review.model import Function
from freeze_tool.support import cache, files, tools
from freeze_tool.support.text import Changes, Tree, tidy
from freeze_tool.vendored.library import read_copy
from freeze_tool.wiring.exports import without_exports
from freeze_tool.wiring.symbols import contained, standins

Definitions = dict[tuple[str, str], tuple[int, str]]
"""By name and path, each function's line and a digest of its code."""

_FLAGS = (*TARGETS[0].flags, "-ffreestanding", "-D__KERNEL__", "-Wno-everything")


def _units(root: Path, sources: list[str]) -> list[Unit]:
    flags = [*_FLAGS, *(f"-I{root}/{folder}" for folder in ("include", "standin"))]
    # One unit reads the headers once, but works only if no two files share a static name.
    files.write_tree(root, {"unit.c": "".join(f'#include "{path}"\n' for path in sources)})
    whole = Unit(root, "unit.c", flags)
    if not any("redefinition" in each.message for each in whole.diagnostics()):
        return [whole]
    return tools.in_parallel(lambda path: Unit(root, path, flags), sources)


def _parse(copy: Tree) -> Iterator[tuple[str, str, int, str]]:
    with files.scratch() as root:
        safe = {p: contained(p, without_exports(text), copy) for p, text in copy.items()}
        files.write_tree(root, {**standins(), **safe})
        for unit in _units(root, [p for p in copy if re.fullmatch(r"[\w/.+-]+\.c", p)]):
            for each in unit.declarations():
                if not each.text or each.cursor.kind.name != "FUNCTION_DECL":
                    continue
                path, line = unit.place(each.cursor.location)
                if path in copy:
                    # Its own tokens where it has them, or each change to a macro would count.
                    own = [i.code for i in items(copy[path]) if i[:2] == ("function", each.name)]
                    yield each.name, path, line, cache.digest(*own or [each.text.partition("{")[2]])


def _definitions(files_by_path: Changes) -> Definitions:
    copy = {
        path: tidy(text)
        for path, text in sorted(files_by_path.items())
        if text is not None and path.endswith((".c", ".h"))
    }
    key = cache.digest(*copy, *copy.values())
    found = cache.remember("functions", key, lambda: list(_parse(copy)))
    return {(name, path): (line, code) for name, path, line, code in found}


def changed_functions(tree: KernelTree, changes: Changes, rules: Recipe) -> list[Function]:
    """Compare the functions as they are compiled for x86-64, including those that macros define."""
    before = read_copy(tree, rules)
    own = (rules.lib.folder, *(rule.to for rule in rules.select), *(r.path for r in rules.owned))
    # The patched files may not even be well formed, so they are not read as a tree's copy.
    after = {**before, **{path: text for path, text in changes.items() if path.startswith(own)}}
    old, new = _definitions(before), _definitions(after)
    left = {name: code for (name, path), (_, code) in old.items() if (name, path) not in new}
    found = []
    for (name, path), (line, code) in new.items():
        if (name, path) in old:
            if old[name, path][1] != code:
                found.append(Function(name, path, line, "changed"))
        elif name in left:
            found.append(Function(name, path, line, "moved" if left[name] == code else "changed"))
        else:
            found.append(Function(name, path, line, "added"))
    arrived = {name for name, path in new if (name, path) not in old}
    found += [
        Function(name, path, line, "removed")
        for (name, path), (line, _) in old.items()
        if (name, path) not in new and name not in arrived
    ]
    return sorted(found, key=lambda function: (function.path, function.line, function.name))
