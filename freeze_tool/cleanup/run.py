"""The cleanup of a set of files, from start to end."""

import os
from collections.abc import Sequence
from pathlib import Path

from freeze_tool.cleanup import edit, helpers, spatch
from freeze_tool.cleanup.headers import TreeHeaders, Visible
from freeze_tool.cleanup.outcome import Cleanup, Left, Rewrite
from freeze_tool.cleanup.plan import Candidates, Planner
from freeze_tool.cleanup.search import MAPPING, mappings
from freeze_tool.csource.functions import Function
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.support import tools
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.progress import Progress, silent
from freeze_tool.support.text import line_at

_OUTSIDE = "the mapping is in a macro definition, or in no function that could be parsed"
_FILES_PER_MESSAGE = 50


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


def _candidates(text: str) -> tuple[list[Candidates], list[int]]:
    """Each function that holds a mapping, and the offsets of the mappings outside them."""
    held: dict[Function | None, list[int]] = {}
    for offset, function in mappings(text):
        held.setdefault(function, []).append(offset)
    return [Candidates.read(f, offsets) for f, offsets in held.items() if f], held.get(None, [])


def _file(
    style: str, text: str, functions: list[Candidates], outside: list[int], planner: Planner
) -> Cleanup:
    path = planner.visible.path
    left = [Left(path, line_at(text, offset), _OUTSIDE) for offset in outside]
    for candidates in functions:
        reasons, name = planner.add(candidates), candidates.function.name
        left += [Left(path, line_at(text, at), reason, name) for at, reason in reasons.items()]
    if not (sites := planner.sites):
        return Cleanup(left=left)
    # Whatever declares kmap() brings highmem.h along, if the file has it at all.
    direct = {header for _, header in planner.visible.headers.includes(path)}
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
    return Cleanup({path: edit.rewrite(path, text, sites, style, needed)}, rewrites, left)


def clean(tree: KernelTree, paths: Sequence[str], progress: Progress = silent) -> Cleanup:
    """Rewrite the mappings in these files and folders."""
    tools.require("spatch")
    progress("looking for mappings")
    named = [path for given in paths for path in _named(tree, given)]
    read = {path: tree.read(path) or "" for path in named}
    texts = {
        _real(tree, p): text for p, text in read.items() if "kmap" in text and MAPPING.search(text)
    }
    found = {}
    for number, path in enumerate(sorted(texts), 1):
        if number % _FILES_PER_MESSAGE == 1:
            progress(f"[{number}/{len(texts)}] reading {path}")
        found[path] = _candidates(texts[path])
    matchable = [
        candidates
        for functions, _ in found.values()
        for candidates in functions
        if candidates.scripts
    ]
    available, headers, results = helpers.probe(tree), TreeHeaders(tree), []
    with tools.workers() as pool:
        engine = spatch.Spatch(pool, [] if "memzero_page" in available else ["-D", "no_memzero"])
        # spatch works in the background while the guards run.
        for script in (spatch.PAGE_SCRIPT, spatch.FOLIO_SCRIPT):
            engine.start(
                script,
                [candidates.function for candidates in matchable if script in candidates.scripts],
            )
        for number, (path, (functions, outside)) in enumerate(found.items(), 1):
            if any(candidates.scripts for candidates in functions):
                progress(f"[{number}/{len(found)}] judging the candidates in {path}")
            planner = Planner(Visible(headers, path), available, engine.answer)
            results.append(_file(tree.style, texts[path], functions, outside, planner))
    return Cleanup(
        {path: text for result in results for path, text in result.changes.items()},
        sorted(rewrite for result in results for rewrite in result.rewrites),
        sorted(left for result in results for left in result.left),
    )
