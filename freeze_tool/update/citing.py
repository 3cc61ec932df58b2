"""Decide how a patch tells a reviewer of its recipe. patch/citation.py has the format."""

from dataclasses import replace

from freeze_tool.kernel import history
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.patch.citation import Citation, enclosure, is_citable
from freeze_tool.patch.mail import Step, paragraphs
from freeze_tool.recipe.difference import difference
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support.text import Tree, tidy


def recipe_files(tree: KernelTree, path: str) -> Tree:
    """Read the rules and the templates of the recipe at a path of the tree."""
    names = [name for name in tree.below(path) if name.endswith(".toml") or "/templates/" in name]
    texts = {name: tree.read(name) for name in [path, *names]}
    return {name: tidy(text) for name, text in texts.items() if text is not None}


def _path_in(tree: KernelTree, recipe: Recipe) -> str:
    origin = recipe.places.given
    if origin is None or not origin.is_relative_to(tree.root):
        return ""
    path = origin.relative_to(tree.root).as_posix()
    return path if is_citable(path) else ""


def cite(tree: KernelTree, recipe: Recipe) -> Citation | None:
    """Give None for a shipped recipe, which every reviewer has."""
    if not difference(recipe):
        return None
    if not (path := _path_in(tree, recipe)):
        return Citation(recipe.name, in_mail=True)
    # A reviewer's tree has only what is committed.
    files = recipe_files(tree, path)
    is_shared = not tree.has_history or history.files_at(tree, "HEAD", sorted(files)) == files
    return Citation(recipe.name, path, in_mail=not is_shared)


def with_recipe(step: Step, citation: Citation | None, recipe: Recipe) -> Step:
    """Put the recipe below a step's `---`, if it is to travel with the mail."""
    if citation is None or not citation.in_mail:
        return step
    return replace(step, notes=paragraphs(step.notes, enclosure(difference(recipe))))
