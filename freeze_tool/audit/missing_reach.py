"""Which of a library's definitions a tree's callers can reach.

It errs towards "can": a branch that no caller's parameters would take still counts.
"""

from freeze_tool.csource import definitions, lexer
from freeze_tool.kernel.callers import find_callers
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support.text import Tree


def reachable(tree: KernelTree, copy: Tree, rules: Recipe) -> set[str]:
    callers = (tree.read(path) or "" for path in find_callers(tree, rules))
    named = (name for text in callers for name in lexer.names(text))
    return definitions.reached_from(named, definitions.uses(copy))
