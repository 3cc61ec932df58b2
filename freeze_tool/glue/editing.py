"""Decide where new lines go in a file that the kernel owns."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from freeze_tool.csource import groups, includes, lexer
from freeze_tool.csource.definitions import DEFINING
from freeze_tool.csource.groups import Group, Part
from freeze_tool.csource.items import Item, items
from freeze_tool.csource.lexer import Directive
from freeze_tool.support.text import splice

# An `Adaptation` records one thing that an import did to a file that the kernel owns.


class AdaptationKind(StrEnum):
    """What was done. The comment says what `Adaptation.names` then holds."""

    NEW_FILE = "new-file"
    SHIM_GAINS = "shim-gains"  # the definitions copied in
    SHIM_OVERRIDES = "shim-overrides"  # the macro
    INCLUDE_ADDED = "include-added"  # the header, with its quotes or brackets
    INCLUDE_MOVED = "include-moved"  # the header's new name
    WRAPPER_ADDED = "wrapper-added"  # the functions, types and macros added
    WRAPPER_CHANGED = "wrapper-changed"  # the wrapper
    WRAPPER_DROPPED = "wrapper-dropped"  # the wrapper
    CALL_MIGRATED = "call-migrated"  # the wrappers that made the call
    SOURCES_LISTED = "sources-listed"  # the objects or sources that came or went
    EXPORT_ADDED = "export-added"  # the symbol
    EXPORT_DROPPED = "export-dropped"  # the symbol
    KCONFIG = "kconfig"
    STAMP = "stamp"
    FLAG_DROPPED = "flag-dropped"  # the flag


@dataclass(frozen=True)
class Adaptation:
    """One change to a file that the kernel owns, for the summary and the review."""

    path: str
    rule: str
    what: str
    """For people. Logic reads `kind` and `names`."""
    kind: AdaptationKind
    names: tuple[str, ...] = ()


Amendment = tuple[str, str, Adaptation]
"""A file's path, its new text, and what was done to it."""


def guard(text: str) -> Group | None:
    """Give the file's first group, if that is an include guard."""
    first = next(iter(groups.parse(text)), None)
    if not isinstance(first, Group) or first.head.keyword != "ifndef":
        return None
    inner = next(iter(first.branches[0].inside), None)
    macro = groups.definition(inner) if isinstance(inner, lexer.Directive) else None
    return first if macro and macro.name == first.head.argument else None


def unconditional(text: str) -> Sequence[Part]:
    found = guard(text)
    return found.branches[0].inside if found else groups.parse(text)


def end_of_code(text: str) -> int:
    """Find where code can be appended: before the `MODULE_*` lines or the guard's `#endif`."""
    if found := guard(text):
        return found.endif.start
    end = len(text)
    for item in reversed(items(text)):
        if not (item.kind == "invocation" and item.name.startswith("MODULE_")):
            break
        end = item.start
    return end


def add_include(text: str, header: str, after: str = "") -> str:
    """Include `header` below the include of `after`, or of the last, unless the file has it."""
    if any(directive.argument == header for directive in includes.directives(text)):
        return text
    plain = [part for part in unconditional(text) if isinstance(part, lexer.Directive)]
    included = [directive for directive in plain if directive.keyword == "include"]
    above = [directive for directive in included if directive.argument == after] or included
    if not above and guard(text):
        above = plain[:1]  # the guard's own #define
    at = above[-1].end if above else next((item.start for item in items(text)), len(text))
    return splice(text, [(at, at, f"#include {header}\n")])


def append(text: str, code: str) -> str:
    at = end_of_code(text)
    above = text[:at].rstrip("\n") + "\n\n"
    below = f"\n{text[at:]}" if at < len(text) else ""
    return above + code.strip("\n") + "\n" + below


# Put a definition from upstream's version of a file where upstream has it.
#
#     upstream   a() b() c()        tree   a() vendor() c()        result   a() b() vendor() c()
#
# A stable tree then reads like mainline, and mainline's later fixes apply to it.


def _counterpart(text: str, theirs: Item) -> Item | None:
    same = (item for item in items(text) if (item.kind, item.name) == (theirs.kind, theirs.name))
    return next(same, None)


def _below(text: str, item: Item) -> int:
    """Find the end of an item, of its export, and of any conditional that it stands in."""
    end = item.end
    for other in items(text):
        if other.start == end and other.kind == "invocation" and item.name in other.tokens:
            end = other.end
    for part in unconditional(text):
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
    plain = [part for part in unconditional(text) if isinstance(part, Directive)]
    ends = [directive.end for directive in plain if directive.keyword == "include"]
    return max(ends, default=end_of_code(text))


def insert_like(text: str, upstream: str, item: Item, code: str) -> str:
    """Insert `code`, which is `item` of `upstream`, below everything that it uses."""
    uses = set(item.tokens) - {item.name}
    needed = [other for other in items(text) if other.kind in DEFINING and other.name in uses]
    at = max([_place(text, upstream, item), *(_below(text, other) for other in needed)])
    above, below = text[:at].rstrip("\n"), text[at:].lstrip("\n")
    return f"{above}\n\n{code}\n{below}" if below else f"{above}\n\n{code}"
