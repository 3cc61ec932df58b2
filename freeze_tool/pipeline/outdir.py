"""Writing a generated tree, without touching anything that freeze did not write."""

import os
from pathlib import Path

from freeze_tool.recipe.schema import Recipe
from freeze_tool.support import files
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.text import Tree


def _is_generated(name: str, rules: Recipe) -> bool:
    owned = any(rule.path == name for rule in rules.owned)
    return owned or (name.endswith((".c", ".h")) and rules.upstream_path(name) is not None)


def _foreign(path: Path, rules: Recipe) -> str | None:
    """A file below `path` that no run of `generate` writes."""
    names = (
        (Path(parent) / name).relative_to(path).as_posix()
        for parent, folders, found in os.walk(path)
        for name in (*found, *(f for f in folders if os.path.islink(Path(parent) / f)))
    )
    return next((name for name in names if not _is_generated(name, rules)), None)


def check_outdir(path: Path, rules: Recipe) -> None:
    if path.exists() and not path.is_dir():
        raise FreezeError(f"{path} is not a folder", "Give -o a new or empty folder.")
    if other := _foreign(path, rules):
        raise FreezeError(
            f"{path} holds {other}, which freeze did not generate",
            "Give -o a new or empty folder. To update a kernel tree, use `freeze import`.",
        )


def write_outdir(path: Path, tree: Tree, rules: Recipe) -> None:
    check_outdir(path, rules)
    if path.resolve() != Path.cwd():
        files.replace_folder(path, tree)
        return
    # Replacing the current folder would leave the user's shell in a deleted one.
    for top in sorted({name.partition("/")[0] for name in tree}):
        below = {n.partition("/")[2]: t for n, t in tree.items() if n.startswith(f"{top}/")}
        files.replace_folder(path / top, below)
