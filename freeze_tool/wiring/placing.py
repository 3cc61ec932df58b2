"""Put a definition from upstream's version of a file where upstream has it.

    upstream   a() b() c()        tree   a() vendor() c()        result   a() b() vendor() c()

A stable tree then reads like mainline, and mainline's later fixes apply to it.
"""

from freeze_tool.csource import groups
from freeze_tool.csource.definitions import DEFINING
from freeze_tool.csource.items import Item, items
from freeze_tool.csource.lexer import Directive
from freeze_tool.wiring import editing


def _counterpart(text: str, theirs: Item) -> Item | None:
    same = (item for item in items(text) if (item.kind, item.name) == (theirs.kind, theirs.name))
    return next(same, None)


def _below(text: str, item: Item) -> int:
    """Find the end of an item, of its export, and of any conditional that it stands in."""
    end = item.end
    for other in items(text):
        if other.start == end and other.kind == "invocation" and item.name in other.tokens:
            end = other.end
    for part in editing.unconditional(text):
        if isinstance(part, groups.Group) and part.head.start <= item.start < part.endif.end:
            end = max(end, part.endif.end)
    return end


def _place(text: str, upstream: str, item: Item) -> int:
    definitions = [other for other in items(upstream) if other.kind in DEFINING]
    index = definitions.index(item)
    for previous in reversed(definitions[:index]):
        if ours := _counterpart(text, previous):
            at = _below(text, ours)
            # The tree's own additions stay next to the definition that they follow.
            for own in items(text):
                if own.start == at and own.kind in DEFINING and not _counterpart(upstream, own):
                    at = _below(text, own)
            # A comment between the two heads a section, which the new definition opens.
            heading = upstream[_below(upstream, previous) : item.start].strip()
            if heading and text[at:].lstrip().startswith(heading):
                at = text.index(heading, at) + len(heading)
            return at
    # Upstream has it first, so it goes below the includes.
    plain = [part for part in editing.unconditional(text) if isinstance(part, Directive)]
    ends = [directive.end for directive in plain if directive.keyword == "include"]
    return max(ends, default=editing.end_of_code(text))


def insert_like(text: str, upstream: str, item: Item, code: str) -> str:
    """Insert `code`, which is `item` of `upstream`, below everything that it uses."""
    uses = set(item.tokens) - {item.name}
    needed = [other for other in items(text) if other.kind in DEFINING and other.name in uses]
    at = max([_place(text, upstream, item), *(_below(text, other) for other in needed)])
    above, below = text[:at].rstrip("\n"), text[at:].lstrip("\n")
    return f"{above}\n\n{code}\n{below}" if below else f"{above}\n\n{code}"
