"""Decide where new lines go in a file that the kernel owns."""

from collections.abc import Sequence

from freeze_tool.csource import groups, includes, lexer
from freeze_tool.csource.groups import Group, Part
from freeze_tool.csource.items import items
from freeze_tool.support.text import splice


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
