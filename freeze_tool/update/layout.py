"""Choose what clang-format lays out."""

from freeze_tool.csource import formatter
from freeze_tool.glue.adapt import template
from freeze_tool.kernel.probe import Facts
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support import linediff, tools
from freeze_tool.support.text import Tree, split_lines, tidy

MODES = ("touched", "kernel", "none")


def _settled(path: str, text: str, style: str) -> str:
    """clang-format may change its own output, which the next import would then do."""
    for _ in range(4):
        text, before = formatter.format_file(path, text, style), text
        if text == before:
            break
    return text


def _written_lines(old: str, new: str, upstream: str) -> list[int]:
    """The lines of code that freeze itself wrote. Directives and exports are written final."""
    lines = split_lines(new)
    copied = set(split_lines(upstream))
    return [
        index + 1
        for hunk in linediff.hunks(split_lines(old), lines)
        for index in range(hunk.new_start, hunk.new_end)
        if lines[index].strip() and not lines[index].startswith(("#", "EXPORT_SYMBOL"))
        if lines[index] not in copied
    ]


def lay_out(
    files: Tree,
    before: Tree,
    release: Tree,
    mode: str,
    style: str,
    recipe: Recipe,
    borrowed: str = "",
) -> Tree:
    """`before` is the tree's copy. A template is already in the kernel's style.

    Upstream's lines keep their layout, in its own files and in the wrappers that it ships, so
    that every tree reads alike and a fix made in one applies to the others. So do
    the lines of `borrowed`, which are another kernel's.
    """
    owned = {rule.path: rule for rule in recipe.owned}

    def one(path: str) -> str:
        text = files[path]
        if mode == "none" or not path.endswith((".c", ".h")):
            return text
        if mode == "kernel":
            return _settled(path, text, style)
        if path not in owned:
            return text
        old = before.get(path) or template(owned[path], recipe, Facts())
        upstream = tidy(release.get(owned[path].shipped, "")) + borrowed
        return formatter.format_lines(path, text, style, _written_lines(old, text, upstream))

    return dict(zip(files, tools.in_parallel(one, files), strict=True))
