"""Hold what zstd's recipe cannot say as data: the move from the API of kernels before 5.16."""

from freeze_tool.kernel.tree import KernelTree
from freeze_tool.libraries import Replacement
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support.progress import Progress
from freeze_tool.support.text import Tree


def replace_old_copy(
    tree: KernelTree, recipe: Recipe, release: Tree, progress: Progress, *, formatting: bool
) -> Replacement | None:
    from freeze_tool.libraries.zstd.legacy import upgrade

    if not upgrade.is_legacy(tree, recipe):
        return None
    errors = [text for path, text in release.items() if path.endswith("/zstd_errors.h")]
    incoming = "\n".join([release[recipe.lib.version_header], *errors])
    return upgrade.prepare(tree, recipe, progress, incoming=incoming, formatting=formatting)
