"""Clean up a set of files: plan the rewrites of each, and put them into its text.

No comment is lost, and no other line changes.

    -   char *p, *q;
    +   char *q;                            a pointer with no use left goes too
    -   p = kmap(page); /* why */
    -   memset(p, 0, 8);
    -   kunmap(page);
    +   /* why */
    +   memzero_page(page, 0, 8);

Removed code first leaves a mark, so that only the blank lines beside it are closed up.
"""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from freeze_tool.cleanup import spatch
from freeze_tool.cleanup.guards import mentions
from freeze_tool.cleanup.headers import TreeHeaders, Visible
from freeze_tool.cleanup.nodes import Stmt, Variable
from freeze_tool.cleanup.outcome import Cleanup, Left, Rewrite
from freeze_tool.cleanup.parser import Function, conditions_at
from freeze_tool.cleanup.plan import Candidates, CertainRewrite, Planner
from freeze_tool.cleanup.sites import MAPPING, find_mappings
from freeze_tool.cleanup.spatch import HIGHMEM, find_helpers
from freeze_tool.csource import formatter, lexer
from freeze_tool.kernel.remember import TreeCache
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.support import cache, tools
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.progress import Progress, silent
from freeze_tool.support.text import Splice, Tree, indent_of, line_at, splice, split_lines

# Marks where code was removed. Decoding never yields this surrogate.
_GONE = "\ud800"


def _indent(text: str, offset: int) -> str:
    return indent_of(text[text.rfind("\n", 0, offset) + 1 : offset])


def _newline(text: str, offset: int) -> str:
    return "\r\n" if text[: text.find("\n", offset)].endswith("\r") else "\n"


def _replace(text: str, start: int, end: int, new: str) -> Splice:
    """Replace a span of text. The comments inside it go above what replaces it."""
    gap = _newline(text, start) + _indent(text, start)
    comments = [comment.text + gap for comment in lexer.comments(text[start:end])]
    return start, end, "".join(comments) + new


def _laid_out(path: str, text: str, site: CertainRewrite, style: str) -> str:
    start = site.mappings[0].operation.start
    indent = _indent(text, start)
    # clang-format breaks lines by the room that is left, so nest the call as deep as it is.
    depth = max(1, len(indent.expandtabs()) // 8)
    opening, closing = "void f(void)\n" + "{\n" * depth, "}\n" * depth
    laid = formatter.format_file(path, f"{opening}{site.call};\n{closing}", style)
    first = laid.index(site.helper.name)
    own = _indent(laid, first)
    lines = laid[first : laid.rindex(";") + 1].split("\n")
    return (_newline(text, start) + indent).join(line.removeprefix(own) for line in lines)


def _declaration(
    text: str, statement: Stmt, dead: set[Variable], unset: set[Variable]
) -> Iterator[Splice]:
    def end(variable: Variable) -> int:
        return (variable.value or variable).tokens[-1].end

    declared = statement.declared
    if dead.issuperset(declared):
        yield _replace(text, statement.start, statement.end, _GONE)
        return
    for index, variable in enumerate(declared):
        # A leading declarator takes the comma after it, and any other the one before it.
        if variable in dead and dead.issuperset(declared[:index]):
            yield _replace(text, variable.tokens[0].start, declared[index + 1].tokens[0].start, "")
        elif variable in dead:
            yield _replace(text, end(declared[index - 1]), end(variable), "")
        elif variable in unset:
            yield _replace(text, variable.tokens[-1].end, end(variable), "")


def _removals(text: str, sites: Sequence[CertainRewrite]) -> Iterator[Splice]:
    """The edits that remove the old statements at the sites of one function."""
    body, mappings = sites[0].body, [mapping for site in sites for mapping in site.mappings]
    assigned = [m.statement for m in mappings if m.pointer and not m.statement.declared]
    gone = [*assigned, *(m.unmap for m in mappings), *(s.flush for s in sites if s.flush)]
    yield from (_replace(text, statement.start, statement.end, _GONE) for statement in gone)
    gone += [mapping.operation for mapping in mappings]
    pointers = {mapping.pointer for mapping in mappings if mapping.pointer}
    dead = {p for p in pointers if all(statement in gone for statement, _ in mentions(body, p))}
    unset = {m.pointer for m in mappings if m.pointer and m.statement.declared}
    for statement in body.walk():
        if pointers.intersection(statement.declared):
            yield from _declaration(text, statement, dead, unset)


def _closed_up(text: str) -> str:
    """Drop the marks, the lines that hold nothing else, and the blank lines that they orphan."""
    groups = [
        list(lines)
        for _, lines in groupby(split_lines(text), lambda s: not s.strip(f" \t\r\n{_GONE}"))
    ]
    for index, lines in enumerate(groups):
        if lines[0].strip(f" \t\r\n{_GONE}") or _GONE not in "".join(lines):
            continue
        # Of the runs of blank lines around the marks, the longest stays. At the edge of a
        # block only the outer one counts, so no gap opens after `{` or before `}`.
        runs = [split_lines(run) for run in re.split(f".*{_GONE}.*\n", "".join(lines))]
        if groups[index - 1][-1].rstrip().endswith(("{", ":")):
            runs = runs[:1]
        elif groups[index + 1][0].lstrip().startswith("}"):
            runs = runs[-1:]
        groups[index][:] = sorted(runs, key=len)[-1]
    whole = "".join(line for lines in groups for line in lines)
    return re.sub(rf"(?:[ \t]*{_GONE})+[ \t]*(?=\r?\n)|{_GONE}[ \t]*", "", whole)


def _include(text: str, header: str, before: int) -> Splice:
    """Add an include: in order among <linux/...>, else below the includes or the top comment."""
    name = f"<{header.removeprefix('include/')}>"
    directives = [
        directive
        for directive in lexer.directives(text)
        if directive.end <= before and not conditions_at(text, directive.start)
    ]
    includes = [directive for directive in directives if directive.keyword == "include"]
    linux = [directive for directive in includes if directive.argument.startswith("<linux/")]
    names = [directive.argument for directive in linux]
    later = [d.start for d in linux if d.argument > name] if names == sorted(names) else []
    guard = [d for d in directives[1:2] if d.keyword == "define"]
    ends = [directive.end for directive in linux or includes or guard]
    first_code = re.search(r"[^\s\ufeff]", lexer.mask(text))
    top = first_code.start() if first_code else 0
    if not ends:
        return top, top, f"#include {name}" + _newline(text, top) * 2
    place = later[0] if later else ends[-1]
    return place, place, f"#include {name}" + _newline(text, place)


def rewrite(
    path: str, text: str, sites: Sequence[CertainRewrite], style: str, headers: set[str]
) -> str:
    """Put the new calls into a file's text, and include `headers`."""
    splices = [_include(text, header, sites[0].function.start) for header in sorted(headers)]
    for site in sites:
        operation = site.mappings[0].operation
        call = _laid_out(path, text, site, style)
        splices.append(_replace(text, operation.start, operation.end, call))
    for _, together in groupby(sites, lambda site: site.body):
        splices += _removals(text, list(together))
    return _closed_up(splice(text, splices))


# From the names of files to the result.

_OUTSIDE = "the mapping is in a macro definition, or in no function that could be parsed"
_FILES_PER_MESSAGE = 50


def _real(tree: KernelTree, path: str) -> str:
    """Follow links, as a patch must name the file itself."""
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
    for offset, function in find_mappings(text):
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
    present = direct | planner.visible.files & {HIGHMEM}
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
    return Cleanup({path: rewrite(path, text, sites, style, needed)}, rewrites, left)


def _clean(tree: KernelTree, texts: Tree, progress: Progress) -> Cleanup:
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
    available, headers, results = find_helpers(tree), TreeHeaders(tree), []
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


def clean(tree: KernelTree, paths: Sequence[str], progress: Progress = silent) -> Cleanup:
    """Rewrite the mappings in these files and folders."""
    program = spatch.identity()
    progress("looking for mappings")
    named = [path for given in paths for path in _named(tree, given)]
    read = {path: tree.read(path) or "" for path in named}
    texts = {
        _real(tree, p): text for p, text in read.items() if "kmap" in text and MAPPING.search(text)
    }
    return TreeCache(tree).remember(
        "cleanups",
        cache.digest(program, *texts, *texts.values()),
        lambda watched: _clean(watched, texts, progress),
        keep=lambda done: not any(spatch.TIMED_OUT in each.reason for each in done.left),
    )
