"""Hold the little that a recipe cannot say as data, in one package for each library.

Such a package may define `replace_old_copy`, with the signature of the function here. Only
packages that ship with freeze are looked at, so a recipe can never bring code of its own.
"""

from collections.abc import Sequence
from importlib import import_module
from pkgutil import iter_modules
from typing import Protocol

from freeze_tool.kernel.tree import KernelTree
from freeze_tool.patch.mail import Step
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support.errors import Finding
from freeze_tool.support.progress import Progress
from freeze_tool.support.text import Tree


class Replacement(Protocol):
    """How a copy that has no base to merge against makes way for an import."""

    @property
    def steps(self) -> tuple[Step, ...]:
        """The patches that go before the import."""

    @property
    def obsolete(self) -> Sequence[str]:
        """The old copy's files."""

    @property
    def history(self) -> tuple[str, ...]:
        """One line for each of the tree's own commits to those files, newest first."""

    @property
    def warnings(self) -> Sequence[Finding]: ...


def replace_old_copy(
    tree: KernelTree, recipe: Recipe, release: Tree, progress: Progress, *, formatting: bool
) -> Replacement | None:
    """None if the tree holds no old copy that the library's code knows."""
    if recipe.name not in {package.name for package in iter_modules(__path__)}:
        return None
    code = import_module(f"{__name__}.{recipe.name}")
    if not hasattr(code, "replace_old_copy"):
        return None
    found: Replacement | None = code.replace_old_copy(
        tree, recipe, release, progress, formatting=formatting
    )
    return found
