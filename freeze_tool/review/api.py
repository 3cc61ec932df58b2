"""List the changes to the public headers and the exports, in every branch of an `#if`."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import groupby, takewhile
from pathlib import Path

from freeze_tool.csource import lexer
from freeze_tool.csource.definitions import Key, diff
from freeze_tool.csource.items import Item, items
from freeze_tool.csource.libclang import TARGETS, Unit
from freeze_tool.glue.exports import exports_in, without_exports
from freeze_tool.glue.symbols import contained, standins
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.recipe.schema import Recipe
from freeze_tool.review.model import ChangedFunction, Link, Point
from freeze_tool.support import cache, files, tools
from freeze_tool.support.text import Changes, Tree, count, line_at, tidy
from freeze_tool.vendored.library import read_copy

_NOUNS = {"prototype": "function", "function": "function", "declaration": "type", "macro": "macro"}
Declared = dict[Key, list[Item]]
"""The declarations of one header, by noun and name."""


def _signature(code: str, name: str) -> str:
    """Drop the macros before a prototype, which say how it is linked or that it is deprecated."""
    head, found, rest = code.rpartition(f"{name} (")
    head = re.sub(r'\b[A-Z][A-Z_]+ (?:\( (?:"(?:[^"\\]|\\.)*" )*\) )?', "", head)
    return head + found + rest


def _enumerators(tokens: Sequence[str]) -> Iterator[list[str]]:
    """List the tokens of each constant of the enumerations in a declaration."""
    for at, token in enumerate(tokens):
        if token == "{" and "enum" in tokens[max(0, at - 2) : at]:
            body = takewhile(lambda each: each != "}", tokens[at + 1 :])
            runs = groupby(body, lambda each: each == ",")
            yield from (list(run) for is_comma, run in runs if not is_comma)


def line_of(name: str, text: str, item: Item) -> int:
    """An item may start lines above its name, as a struct does, or hold many, as an enum does."""
    found = re.search(rf"\b{re.escape(name)}\b", lexer.mask(text[item.code_start : item.end]))
    return line_at(text, item.code_start + (found.start() if found else 0))


@lru_cache(maxsize=32)
def _declared(text: str) -> Declared:
    """Read a header as its callers see it, where each constant of an enumeration counts alone."""
    found: dict[Key, dict[str, Item]] = {}
    for item in items(text):
        if item.kind not in _NOUNS or not item.name:
            continue
        code = _signature(item.code, item.name) if item.kind == "prototype" else item.code
        named = [(Key(_NOUNS[item.kind], item.name), code)]
        for tokens in _enumerators(item.tokens) if item.kind == "declaration" else ():
            named.append((Key("constant", tokens[0]), " ".join(tokens)))
        for key, code in named:
            found.setdefault(key, {}).setdefault(code, item._replace(code=code))
    # Neither the order of a name's declarations nor a repeated one is a change.
    return {key: [codes[code] for code in sorted(codes)] for key, codes in found.items()}


def _header(
    path: str, old: Mapping[str, str], new: Mapping[str, str], *, wrapper: bool
) -> Iterator[Point]:
    """Describe the changes to one of the headers, whose texts are in `old` and `new`.

    What moved from one header to another is neither removed nor added.
    """
    before = {key: found for text in old.values() for key, found in _declared(text).items()}
    remaining = {key.name for text in new.values() for key in _declared(text)}
    verbs: dict[str, list[tuple[str, Link]]] = {"removes": [], "changes": [], "adds": []}
    for (noun, name), was in sorted(_declared(old[path]).items()):
        if name not in remaining:
            line = min(line_of(name, old[path], item) for item in was)
            verbs["removes"].append((noun, Link(name, path, line, "old")))
    for (noun, name), change in sorted(diff(before, _declared(new[path])).items()):
        if change.new and (change.old or wrapper or noun != "macro"):
            known = {item.code for item in change.old}
            fresh = [item for item in change.new if item.code not in known] or change.new
            line = min(line_of(name, new[path], item) for item in fresh)
            verbs["changes" if change.old else "adds"].append((noun, Link(name, path, line)))
    for verb, found in verbs.items():
        parts, links = [], []
        for noun in ("function", "type", "constant", "macro"):
            if some := [link for kind, link in found if kind == noun]:
                parts.append(f"{count(len(some), noun)} ({', '.join(e.name for e in some)})")
                links += some
        if parts:
            yield Point(f"{verb} {'; '.join(parts)}", path, links=links)


def _exports(tree: KernelTree, paths: list[str], side: str) -> dict[str, tuple[str, Link]]:
    """By symbol, its statement and its line."""
    found = {}
    for path in paths:
        text = tree.read(path) or ""
        for export in exports_in(text):
            link = Link(export.symbol, path, line_at(text, export.start), side)
            found[export.symbol] = "".join(export.statement.split()), link
    return found


def _export_changes(before: KernelTree, after: KernelTree, paths: list[str]) -> Iterator[Point]:
    was, now = _exports(before, paths, "old"), _exports(after, paths, "new")
    groups = {"No longer exported": [was[name][1] for name in sorted(was.keys() - now.keys())]}
    for name, (statement, link) in sorted(now.items()):
        macro = statement.partition("(")[0]
        if name not in was:
            groups.setdefault(f"Newly exported with {macro}", []).append(link)
        elif statement != was[name][0]:
            groups.setdefault(f"Now exported in another way, with {macro}", []).append(link)
    for how, links in groups.items():
        if links:
            yield Point(f"{how}: {', '.join(link.name for link in links)}", links=links)


def api_changes(tree: KernelTree, changes: Changes, owned: Collection[str]) -> list[Point]:
    """`owned` are the paths of the files that the kernel owns."""
    after = tree.overlaid(changes)
    headers = [p for p in sorted(changes) if p.startswith("include/") and p.endswith(".h")]
    old = {path: tidy(tree.read(path) or "") for path in headers}
    new = {path: tidy(after.read(path) or "") for path in headers}
    points: list[Point] = []
    for path in headers:
        if _declared(old[path]) or path in owned:
            points += _header(path, old, new, wrapper=path in owned)
    sources = [path for path in changes if path.endswith((".c", ".h"))]
    return [*points, *_export_changes(tree, after, sources)]


# Ask libclang which of the library's functions a patch adds, removes, changes and moves.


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


def changed_functions(tree: KernelTree, changes: Changes, recipe: Recipe) -> list[ChangedFunction]:
    """Compare the functions as they are compiled for x86-64, including those that macros define."""
    own = recipe.locations
    touched = {path: tree.read(path) for path in changes if path.startswith(own)}
    before = {**touched, **read_copy(tree, recipe)}
    # The patched files may not even be well formed, so they are not read as a tree's copy.
    after = {**before, **{path: text for path, text in changes.items() if path.startswith(own)}}
    old, new = _definitions(before), _definitions(after)
    left = {name: code for (name, path), (_, code) in old.items() if (name, path) not in new}
    found = []
    for (name, path), (line, code) in new.items():
        if (name, path) in old:
            if old[name, path][1] != code:
                found.append(ChangedFunction(name, path, line, "changed"))
        elif name in left:
            found.append(
                ChangedFunction(name, path, line, "moved" if left[name] == code else "changed")
            )
        else:
            found.append(ChangedFunction(name, path, line, "added"))
    arrived = {name for name, path in new if (name, path) not in old}
    found += [
        ChangedFunction(name, path, line, "removed")
        for (name, path), (line, _) in old.items()
        if (name, path) not in new and name not in arrived
    ]
    return sorted(found, key=lambda function: (function.path, function.line, function.name))
