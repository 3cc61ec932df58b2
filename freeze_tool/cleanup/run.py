"""The cleanup of a set of files, from start to end."""

import os
import re
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from freeze_tool import tools
from freeze_tool.cleanup import edit, helpers, spatch
from freeze_tool.cleanup.functions import MAPPING, Function, mappings
from freeze_tool.cleanup.headers import Library, Visible
from freeze_tool.cleanup.outcome import Cleanup, Left, Rewrite
from freeze_tool.cleanup.plan import Planner
from freeze_tool.errors import FreezeError
from freeze_tool.kernel.callers import with_module_siblings, zstd_callers
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.progress import Progress, silent
from freeze_tool.text import count, line_at

Found = list[tuple[int, str, Function | None]]
_OPERATION = re.compile(r"\bmem(?:cpy|set)\b")


def _real(tree: KernelTree, path: str) -> str:
    """A patch must name the file, not a link to it."""
    target = (tree.root / path).resolve()
    return target.relative_to(tree.root).as_posix() if target.is_relative_to(tree.root) else path


def _named(tree: KernelTree, given: str) -> list[str]:
    path = os.path.normpath(given)
    if os.path.isabs(path):
        path = os.path.relpath(Path(path).resolve(), tree.root)
    hint = "Give C files or folders, relative to the top of the tree."
    if path.split("/")[0] == "..":
        raise FreezeError(f"{given} is outside the kernel tree", hint)
    if tree.exists(path) and not path.endswith((".c", ".h")):
        raise FreezeError(f"{given} is not a C file", hint)
    if tree.exists(path):
        return [path]
    if not (tree.root / path).is_dir() and not tree.below(path):
        raise FreezeError(f"{given} is not in {tree.root}", hint)
    return tree.containing("kmap", [path])


def _file(tree: KernelTree, text: str, found: Found, planner: Planner) -> Cleanup:
    path = planner.visible.path
    names = {offset: function.name if function else "" for offset, _, function in found}
    for function, group in groupby([f for f in found if f[2]], lambda mapping: mapping[2]):
        assert function
        planner.add(function, [offset for offset, _, _ in group])
    outside = "the mapping is in a macro definition, or in no function that could be parsed"
    reasons = {at: outside for at, _, function in found if not function} | planner.reasons
    left = [Left(path, line_at(text, at), reason, names[at]) for at, reason in reasons.items()]
    if not (sites := planner.sites):
        return Cleanup(left=left)
    # Whatever declares kmap() brings highmem.h along, if the file has it at all.
    direct = {header for _, header in planner.visible.library.includes(path)}
    present = direct | planner.visible.files & {helpers.HIGHMEM}
    needed = {site.helper.header for site in sites} - present
    rewrites = [
        Rewrite(
            path,
            line_at(text, min(mapping.call.tokens[0].start for mapping in site.mappings)),
            site.function.name,
            site.helper.name,
            len(site.mappings),
        )
        for site in sites
    ]
    return Cleanup({path: edit.rewrite(path, text, sites, tree.style, needed)}, rewrites, left)


def clean(
    tree: KernelTree, paths: Sequence[str] | None = None, progress: Progress = silent
) -> Cleanup:
    """Rewrite the mappings in these files and folders; by default, around zstd's callers."""
    tools.require("spatch")
    progress("looking for mappings")
    if paths is None:
        named = with_module_siblings(tree, zstd_callers(tree))
    else:
        named = [path for given in paths for path in _named(tree, given)]
    read = {path: tree.read(path) or "" for path in named}
    texts = {
        _real(tree, p): text for p, text in read.items() if "kmap" in text and MAPPING.search(text)
    }
    found = {path: list(mappings(texts[path])) for path in sorted(texts)}
    available, library, results = helpers.probe(tree), Library(tree), []
    with tools.workers() as pool:
        engine = spatch.Spatch(pool, [] if "memzero_page" in available else ["-D", "no_memzero"])
        for script in (spatch.PAGE_SCRIPT, spatch.FOLIO_SCRIPT):
            candidates = {
                function: None
                for each in found.values()
                for _, name, function in each
                if name.endswith("folio") == (script == spatch.FOLIO_SCRIPT)
                if function and _OPERATION.search(function.code)
            }
            engine.start(script, list(candidates))
        for number, (path, each) in enumerate(found.items(), 1):
            progress(f"[{number}/{len(found)}] {path}: {count(len(each), 'mapping')}")
            planner = Planner(Visible(library, path), available, engine.answer)
            results.append(_file(tree, texts[path], each, planner))
    return Cleanup(
        {path: text for result in results for path, text in result.changes.items()},
        sorted(rewrite for result in results for rewrite in result.rewrites),
        sorted(left for result in results for left in result.left),
    )
