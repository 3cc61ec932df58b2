"""Changes to the public headers and to the exports, in every branch of their conditionals."""

import re
from collections.abc import Iterator, Mapping

from freeze_tool.csource.items import items
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.recipe.schema import Ruleset
from freeze_tool.review.model import Point
from freeze_tool.support.text import Changes, count, tidy
from freeze_tool.wiring.exports import exports_in

_NOUNS = {"prototype": "function", "function": "function", "declaration": "type", "macro": "macro"}
_ENUM = re.compile(r"\benum (?:\w+ )?\{ (.*?) \}")
Declared = dict[tuple[str, str], list[str]]


def _signature(code: str, name: str) -> str:
    """Without the macros before it, which say how it is linked and whether it is deprecated."""
    head, found, rest = code.rpartition(f"{name} (")
    head = re.sub(r'\b[A-Z][A-Z_]+ (?:\( (?:"(?:[^"\\]|\\.)*" )*\) )?', "", head)
    return head + found + rest


def _declared(text: str) -> Declared:
    found: Declared = {}
    for item in items(text):
        if item.kind in _NOUNS and item.name:
            code = _signature(item.code, item.name) if item.kind == "prototype" else item.code
            found.setdefault((_NOUNS[item.kind], item.name), []).append(code)
            for body in _ENUM.findall(item.code) if item.kind == "declaration" else ():
                found |= {("constant", e.split()[0]): [e] for e in body.split(" , ") if e.strip()}
    return found


def _header(
    path: str, old: Mapping[str, Declared], new: Mapping[str, Declared], *, wrapper: bool
) -> Iterator[Point]:
    """What moved from one header to another is neither removed nor added."""
    before = {key: codes for declared in old.values() for key, codes in declared.items()}
    names = {name for declared in new.values() for _, name in declared}
    after = new[path]
    verbs = {
        "removes": [key for key in old[path] if key[1] not in names],
        "changes": [key for key in after if key in before and set(before[key]) != set(after[key])],
        "adds": [key for key in after if key not in before and (wrapper or key[0] != "macro")],
    }
    for verb, keys in verbs.items():
        parts = []
        for noun in ("function", "type", "constant", "macro"):
            if some := sorted(name for kind, name in keys if kind == noun):
                parts.append(f"{count(len(some), noun)} ({', '.join(some)})")
        if parts:
            yield Point(f"{verb} {'; '.join(parts)}", path)


def _exports(tree: KernelTree, paths: list[str]) -> dict[str, str]:
    return {
        export.symbol: "".join(export.statement.split())
        for path in paths
        for export in exports_in(tree.read(path) or "")
    }


def api_changes(tree: KernelTree, changes: Changes, rules: Ruleset) -> list[Point]:
    after = tree.overlaid(changes)
    owned = {rule.path for rule in rules.owned}
    headers = [p for p in sorted(changes) if p.startswith("include/") and p.endswith(".h")]
    old, new = ({p: _declared(tidy(t.read(p) or "")) for p in headers} for t in (tree, after))
    points = [
        point
        for path in headers
        if old[path] or path in owned
        for point in _header(path, old, new, wrapper=path in owned)
    ]
    sources = [path for path in changes if path.endswith((".c", ".h"))]
    was, now = _exports(tree, sources), _exports(after, sources)
    groups = {"No longer exported": sorted(was.keys() - now.keys())}
    for name in sorted(now):
        if now[name] != was.get(name):
            how = "Newly exported" if name not in was else "Now exported in another way,"
            groups.setdefault(f"{how} with {now[name].partition('(')[0]}", []).append(name)
    return points + [Point(f"{how}: {', '.join(names)}") for how, names in groups.items() if names]
