"""Choose which of upstream's files to import, and their paths in the kernel."""

import re
from dataclasses import dataclass

from freeze_tool.recipe.schema import Recipe, matches
from freeze_tool.support import limits
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.text import Tree

# A name ends up in a Makefile, an #include and a mail.
_PLAIN = re.compile(r"\w[\w.+-]*(?:/\w[\w.+-]*)*", re.ASCII)


@dataclass(frozen=True)
class Selection:
    sources: dict[str, str]
    """Upstream's path by the kernel's."""
    fired: frozenset[str]


def select(upstream: Tree, recipe: Recipe) -> Selection:
    sources: dict[str, str] = {}
    fired = set()
    owned = {rule.path for rule in recipe.owned} | {rule.path for rule in recipe.stamp}
    shims = {rule.replaces for rule in recipe.owned}
    for source in sorted(upstream):
        if not (chosen := recipe.selection(source)) or source in shims or "/." in f"/{source}":
            continue
        if drops := [rule.id for rule in recipe.drop if matches(source, rule.paths)]:
            fired.update(drops)
            continue
        rule, path = chosen
        if not _PLAIN.fullmatch(path) or not limits.is_safe_path(path):
            raise FreezeError(
                f"upstream's file name {source!r} is not safe in a Makefile",
                "Rename it to letters, digits and . _ + -, or add a [[drop]] rule for it.",
            )
        if path in sources or path in owned:
            raise FreezeError(
                f"{source} would overwrite {sources.get(path, 'a file of the kernel')} at {path}",
                "Add a [[drop]] rule for it, or a [[select]] rule that gives it another path.",
            )
        sources[path] = source
        fired.add(rule.id)
    return Selection(sources, frozenset(fired))
