"""Which of a library's definitions a tree's callers can reach.

This follows names, not calls, so it sees through macros and tables of function pointers. It errs
towards "can": a branch that no caller's parameters would take still counts.
"""

from collections import defaultdict

from freeze_tool.csource import lexer
from freeze_tool.csource.items import items
from freeze_tool.kernel.callers import find_callers
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support.text import Tree


def _uses(copy: Tree) -> dict[str, set[str]]:
    """For each name, those that come into play with it."""
    uses: dict[str, set[str]] = defaultdict(set)
    for text in copy.values():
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
            uses[item.name] |= words | generated
            if "enum" in words and item.kind == "declaration":
                for constant in words - {"enum", "typedef"}:
                    uses[constant].add(item.name)
    return uses


def reachable(tree: KernelTree, copy: Tree, rules: Recipe) -> set[str]:
    callers = (tree.read(path) or "" for path in find_callers(tree, rules))
    uses = _uses(copy)
    pending = [name for text in callers for name in lexer.names(text)]
    reached = set(pending)
    while pending:
        fresh = uses.get(pending.pop(), set()) - reached
        reached |= fresh
        pending += fresh
    return reached
