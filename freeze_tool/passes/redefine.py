"""Replacing a macro's whole `#ifndef` block with one definition."""

from collections.abc import Collection, Iterator, Sequence

from freeze_tool.csource import groups
from freeze_tool.passes.document import Change
from freeze_tool.recipe.schema import Redefine


def redefine(
    text: str, rules: Sequence[Redefine], unknown: Collection[str] = ()
) -> Iterator[Change]:
    wanted = {name: (body, rule.id) for rule in rules for name, body in rule.define.items()}
    wanted = {name: value for name, value in wanted.items() if name not in unknown}
    done = 0
    for group in groups.walk(groups.parse(text)):
        head, end = group.head, group.endif.end
        if head.keyword != "ifndef" or head.argument not in wanted or head.start < done:
            continue
        if {macro.name for macro in groups.definitions(text[head.start : end])} == {head.argument}:
            body, rule = wanted[head.argument]
            yield Change(
                head.start, end, f"#define {head.argument} {body}".rstrip() + "\n", (rule,)
            )
            done = end
