"""Rewriting `#include` lines."""

from collections.abc import Iterator

from freeze_tool.csource import includes
from freeze_tool.passes.document import Change
from freeze_tool.recipe.schema import Ruleset, matches


def rewrite_includes(text: str, rules: Ruleset) -> Iterator[Change]:
    for directive in includes.directives(text):
        header = directive.argument
        rule = next((rule for rule in rules.include if matches(header, rule.headers)), None)
        if rule and rule.to != header:
            yield Change(*includes.respelt(text, directive, rule.to), (rule.id,))
