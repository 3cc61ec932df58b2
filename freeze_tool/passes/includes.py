"""Rewriting `#include` lines."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence

from freeze_tool.csource import includes
from freeze_tool.passes.document import Change
from freeze_tool.recipe.schema import Include, Recipe, matches


def rewrite_includes(text: str, rules: Sequence[Include]) -> Iterator[Change]:
    for directive in includes.directives(text):
        header = directive.argument
        rule = next((rule for rule in rules if matches(header, rule.headers)), None)
        if rule and rule.to != header:
            yield Change(*includes.respelt(text, directive, rule.to), (rule.id,))


def add_folders(
    path: str, text: str, sources: Mapping[str, str], rules: Recipe
) -> Iterator[Change]:
    """Spell out the folder of a header that upstream's build finds through -I, as kbuild has none.

    `sources` is upstream's path for each file of the kernel's copy.
    """
    for directive in includes.directives(text):
        header = directive.argument
        has_rule = any(matches(header, rule.headers) for rule in rules.include)
        if header[:1] not in '<"' or has_rule or includes.target(path, header) in sources:
            continue
        name = posixpath.normpath(header[1:-1])
        found = [ours for ours, theirs in sources.items() if f"/{theirs}".endswith(f"/{name}")]
        if len(found) != 1:  # with two, the order of upstream's -I options decides
            continue
        if found[0].startswith("include/"):
            header = f"<{found[0].removeprefix('include/')}>"
        else:
            header = f'"{posixpath.relpath(found[0], posixpath.dirname(path))}"'
        selection = rules.selection(sources[found[0]])
        because = selection[0].id if selection else rules.lib.id
        yield Change(*includes.respelt(text, directive, header), (because,))
