"""The definitions of C files, taken by name and not by place."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from freeze_tool.csource.items import items
from freeze_tool.support.text import Tree


def uses(tree: Tree) -> dict[str, set[str]]:
    """For each name, those that come into play with it.

    This follows names, not calls, so it sees through macros and tables of function pointers.
    """
    used: dict[str, set[str]] = defaultdict(set)
    for text in tree.values():
        found = [item for item in items(text) if item.kind != "directive"]
        # A macro at the top level may define functions, under names that the text does not show.
        generated = {
            word
            for item in found
            if item.kind == "invocation" and not item.name.startswith("EXPORT_SYMBOL")
            for word in item.code.split()
        }
        for item in (item for item in found if item.kind != "invocation"):
            words = set(filter(str.isidentifier, item.code.split()))
            used[item.name] |= words | generated
            if "enum" in words and item.kind == "declaration":
                for constant in words - {"enum", "typedef"}:
                    used[constant].add(item.name)
    return used


def reached_from(names: Iterable[str], used: Mapping[str, Collection[str]]) -> set[str]:
    """These names, and all that they use at any remove."""
    reached = set(names)
    pending = list(reached)
    while pending:
        fresh = set(used.get(pending.pop(), ())) - reached
        reached |= fresh
        pending += fresh
    return reached
