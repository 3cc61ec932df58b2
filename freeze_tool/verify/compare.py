"""Before against after. Only what got worse is a finding."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from freeze_tool.csource import lexer
from freeze_tool.kbuild import diagnostics
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support.errors import Finding
from freeze_tool.verify.build.survey import Survey


def _export_hint(name: str, folder: str) -> str:
    return f"Add EXPORT_SYMBOL({name}) where {folder.rstrip('/')} defines it."


def _headers(recipe: Recipe) -> tuple[list[str], list[str]]:
    """The public headers: those that the kernel owns, and those that come from upstream."""
    owned = [rule.path for rule in recipe.owned if rule.path.startswith("include/")]
    taken = [rule.to for rule in recipe.select if rule.to.startswith("include/")]
    return owned, [path for path in dict.fromkeys(taken) if path.endswith(".h")]


def _new(before: Sequence[Finding], after: Sequence[Finding], tree: KernelTree) -> list[Finding]:
    """Those of `after` that `before` lacks. Lines move, and so may the code of a deleted file."""
    gone = {f.path for f in before if f.line and not tree.exists(f.path)}

    def key(path: str, finding: Finding) -> tuple[str, str]:
        return path, re.sub(r"\b\d+\b", "N", finding.message)

    old = Counter(key("" if f.path in gone else f.path, f) for f in before)
    same_place = set(before)
    new = []
    for finding in sorted(after, key=lambda f: f not in same_place):
        known = next((k for k in (key(finding.path, finding), key("", finding)) if old[k]), None)
        if known:
            old[known] -= 1
        else:
            new.append(finding)
    return new


def _explained(error: Finding, after: Survey, folder: str) -> Finding:
    symbol = diagnostics.symbol_of(error)
    if error.kind == "undefined" and symbol in after.defined:
        message = f"`{symbol}` is used here, but another module defines it and does not export it"
        return Finding("missing-export", message, error.path, hint=_export_hint(symbol, folder))
    return error


def _frames(before: Survey, after: Survey) -> Iterator[Finding]:
    old: dict[str, int] = {}
    for place, size in before.frames.items():
        function = place.rpartition(":")[2]
        old[function] = max(old.get(function, 0), size)
    for place, size in after.frames.items():
        path, _, function = place.rpartition(":")
        was = before.frames.get(place, old.get(function, 0))
        if 0 < after.frame_limit < size and size > was:
            yield Finding(
                "stack-frame",
                f"the stack frame of {function}() is {size} bytes"
                f"{f' (it was {was})' if was else ''}, over the limit of {after.frame_limit}",
                path,
                hint="Move the large locals to the workspace, or keep a callee from being inlined.",
            )


def worsened(before: Survey, after: Survey, tree: KernelTree, recipe: Recipe) -> list[Finding]:
    """`tree` is the patched one."""
    folder = recipe.lib.folder
    if after.skipped:
        lost = not before.skipped and not before.errors
        return [Finding("config", f"after the patch, {after.skipped}")] if lost else []
    found = [
        Finding(
            "not-built",
            f"this file is not compiled: {reason}",
            path,
            hint=f"Add its object to {folder}Makefile." if path.startswith(folder) else "",
        )
        for path, reason in after.not_built.items()
        if path in before.built or (path.startswith(folder) and path not in before.not_built)
    ]
    errors = _new(before.errors, after.errors, tree)
    found += diagnostics.foremost([_explained(error, after, folder) for error in errors])
    if before.errors:
        return found  # A build that stopped has not shown all its warnings and frames.
    frames = list(_frames(before, after))
    for warning in _new(before.warnings, after.warnings, tree):
        if not (frames and "frame-larger-than" in warning.message):
            new = replace(warning, kind="warning", message=f"new warning: {warning.message}")
            # Upstream does not run sparse, and its remarks break no build, even with CONFIG_WERROR.
            advice = warning.kind == "sparse" and recipe.upstream_path(warning.path)
            found.append(new if advice else replace(new, severity="error"))
    for path, needs in after.needs.items():
        for name in filter(diagnostics.DIVISION.fullmatch, needs):
            if name not in before.needs.get(path, ()):
                found.append(diagnostics.undefined(name, f"it now needs `{name}`", path))
    if not after.errors:
        found += _lost_exports(before, after, tree, recipe)
    return found + frames


def _lost_exports(
    before: Survey, after: Survey, tree: KernelTree, recipe: Recipe
) -> Iterator[Finding]:
    # Where the kernel has headers of its own, upstream's declare much that is never exported.
    owned, taken = _headers(recipe)
    declared = {
        word: path for path in owned or taken for word in lexer.words(tree.read(path) or "")
    }
    for name, kind in before.exports.items():
        if name not in after.exports and name in after.defined and name in declared:
            message = f"`{name}` is still declared here, but is no longer exported"
            yield Finding(
                "missing-export",
                message,
                declared[name],
                hint=_export_hint(name, recipe.lib.folder),
            )
        elif kind == "EXPORT_SYMBOL" and after.exports.get(name) == "EXPORT_SYMBOL_GPL":
            message = f"`{name}` is now exported to GPL modules only"
            yield Finding("export-kind", message, severity="warning")


def unexported(library: Survey, callers: Survey, tree: KernelTree, recipe: Recipe) -> list[Finding]:
    """What a caller needs of the library and could not get as a module. Callers are not linked."""
    owned, taken = _headers(recipe)
    folder, prefix = recipe.lib.folder, recipe.name.lower()
    declared = {word for path in owned + taken for word in lexer.words(tree.read(path) or "")}
    ours = {*library.defined, *(word for word in declared if word.lower().startswith(prefix))}
    return [
        Finding(
            "missing-export",
            f"it calls `{name}`, which {folder.rstrip('/')} does not "
            + ("export" if name in library.defined else "define"),
            path,
            hint=_export_hint(name, folder) if name in library.defined else "",
        )
        for path, needs in callers.needs.items()
        for name in needs
        if name in ours and name not in library.exports
    ]


def difference(before: Iterable[str], after: Iterable[str]) -> dict[str, tuple[str, ...]]:
    old, new = set(before), set(after)
    return {"added": tuple(sorted(new - old)), "removed": tuple(sorted(old - new))}
