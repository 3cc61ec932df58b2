"""Changes to the public headers and to the exports, in every branch of their conditionals."""

import re
from collections.abc import Collection, Iterator, Mapping

from freeze_tool.csource import lexer
from freeze_tool.csource.items import Item, items
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.review.model import Link, Point
from freeze_tool.support.text import Changes, count, line_at, tidy
from freeze_tool.wiring.exports import exports_in

_NOUNS = {"prototype": "function", "function": "function", "declaration": "type", "macro": "macro"}
_ENUM = re.compile(r"\benum (?:\w+ )?\{ (.*?) \}")
Declared = dict[tuple[str, str], dict[str, int]]
"""By noun and name, the code of each declaration and its line."""


def _signature(code: str, name: str) -> str:
    """Without the macros before it, which say how it is linked and whether it is deprecated."""
    head, found, rest = code.rpartition(f"{name} (")
    head = re.sub(r'\b[A-Z][A-Z_]+ (?:\( (?:"(?:[^"\\]|\\.)*" )*\) )?', "", head)
    return head + found + rest


def line_of(name: str, text: str, item: Item) -> int:
    """An item may start lines above its name, as a struct does, or hold many, as an enum does."""
    found = re.search(rf"\b{re.escape(name)}\b", lexer.mask(text[item.code_start : item.end]))
    return line_at(text, item.code_start + (found.start() if found else 0))


def _declared(text: str) -> Declared:
    found: Declared = {}
    for item in items(text):
        if item.kind not in _NOUNS or not item.name:
            continue
        code = _signature(item.code, item.name) if item.kind == "prototype" else item.code
        named = [(_NOUNS[item.kind], item.name, code)]
        for body in _ENUM.findall(item.code) if item.kind == "declaration" else ():
            named += [("constant", e.split()[0], e) for e in body.split(" , ") if e.strip()]
        for noun, name, code in named:
            found.setdefault((noun, name), {}).setdefault(code, line_of(name, text, item))
    return found


def _header(
    path: str, old: Mapping[str, Declared], new: Mapping[str, Declared], *, wrapper: bool
) -> Iterator[Point]:
    """What moved from one header to another is neither removed nor added."""
    before = {key: codes for declared in old.values() for key, codes in declared.items()}
    remaining = {name for declared in new.values() for _, name in declared}
    verbs: dict[str, list[tuple[str, Link]]] = {"removes": [], "changes": [], "adds": []}
    for (noun, name), codes in sorted(old[path].items()):
        if name not in remaining:
            verbs["removes"].append((noun, Link(name, path, min(codes.values()), "old")))
    for (noun, name), codes in sorted(new[path].items()):
        was = before.get((noun, name), {})
        fresh = [line for code, line in codes.items() if code not in was]
        link = Link(name, path, min(fresh or codes.values()))
        if was and was.keys() != codes.keys():
            verbs["changes"].append((noun, link))
        elif not was and (wrapper or noun != "macro"):
            verbs["adds"].append((noun, link))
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
    old = {path: _declared(tidy(tree.read(path) or "")) for path in headers}
    new = {path: _declared(tidy(after.read(path) or "")) for path in headers}
    points: list[Point] = []
    for path in headers:
        if old[path] or path in owned:
            points += _header(path, old, new, wrapper=path in owned)
    sources = [path for path in changes if path.endswith((".c", ".h"))]
    return [*points, *_export_changes(tree, after, sources)]
