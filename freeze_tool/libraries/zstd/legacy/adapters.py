"""<linux/old_zstd.h>: the old signatures, on the new API, for the callers that need them.

    ZSTD_CCtxWorkspaceBound(choose())    ->    old_zstd_cctx_workspace_bound(choose())

The new function takes a pointer, and a function's result has no address.
"""

import re
from collections.abc import Collection, Iterator, Sequence

from freeze_tool.csource import groups, includes, items, lexer
from freeze_tool.libraries.zstd.legacy.header import template
from freeze_tool.support.text import splice

PATH = "include/linux/old_zstd.h"
_NAME = re.compile(r"\bold_zstd_\w+")


def _offered() -> dict[str, items.Item]:
    every = items.items(template("legacy/old_zstd.h"))
    return {item.name: item for item in every if _NAME.fullmatch(item.name)}


def names() -> frozenset[str]:
    return frozenset(_offered())


def used_in(text: str) -> set[str]:
    return set(_NAME.findall(lexer.mask(text))) & names()


def header(wanted: Collection[str]) -> str:
    """The header with these adapters, those that they call, and no others."""
    text, offered, kept = template("legacy/old_zstd.h"), _offered(), list(wanted)
    # The list grows as it is walked.
    for name in kept:
        kept += used_in(offered[name].code) - set(kept)
    unused = [(item.start, item.end, "") for name, item in offered.items() if name not in kept]
    return re.sub(r"\n{3,}", "\n\n", splice(text, unused))


def _covering(parts: Sequence[groups.Part], first: int, last: int) -> Iterator[lexer.Directive]:
    """The directives before `first` that are read whenever all from there to `last` is."""
    for part in parts:
        if isinstance(part, groups.Group):
            for branch in part.branches:
                if branch.head.end <= first and last < branch.end:
                    yield from _covering(branch.inside, first, last)
        elif part.end <= first:
            yield part


def with_include(text: str) -> str:
    """Include the header once, where every use sees it."""
    if any(d.argument == "<linux/old_zstd.h>" for d in includes.directives(text)):
        return text
    uses = [use.start() for use in _NAME.finditer(lexer.mask(text))]
    # Not beside an #include that stands inside a function or a table.
    outermost = {item.code_start for item in items.items(text)}
    places = [
        directive
        for directive in _covering(groups.parse(text), uses[0], uses[-1])
        if directive.keyword == "include" and directive.start in outermost
    ]
    best = [d for d in places if d.argument == "<linux/zstd.h>"]
    best = best or [d for d in places if d.argument.startswith("<linux/")] or places
    at = best[-1].end if best else items.items(text)[0].code_start
    return f"{text[:at]}#include <linux/old_zstd.h>\n{text[at:]}"
