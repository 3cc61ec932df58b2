"""Putting the rewrites into a file. No comment is lost, and no other line changes.

    -   char *p, *q;
    +   char *q;                            a pointer with no use left goes too
    -   p = kmap(page); /* why */
    -   memset(p, 0, 8);
    -   kunmap(page);
    +   /* why */
    +   memzero_page(page, 0, 8);

Removed code first leaves a mark, so that only the blank lines beside it are closed up.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from freeze_tool.cleanup.plan import Site
from freeze_tool.cleanup.pointer import mentions
from freeze_tool.csource import formatter, lexer
from freeze_tool.csource.functions import conditions_at
from freeze_tool.csource.syntax.nodes import Stmt, Variable
from freeze_tool.support.text import Splice, splice, split_lines

# Marks where code was removed. Decoding never yields this surrogate.
_GONE = "\ud800"


def _indent(text: str, offset: int) -> str:
    line = text[text.rfind("\n", 0, offset) + 1 : offset]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _newline(text: str, offset: int) -> str:
    return "\r\n" if text[: text.find("\n", offset)].endswith("\r") else "\n"


def _replace(text: str, start: int, end: int, new: str) -> Splice:
    """The comments inside the span go above what replaces it."""
    gap = _newline(text, start) + _indent(text, start)
    comments = [comment.text + gap for comment in lexer.comments(text[start:end])]
    return start, end, "".join(comments) + new


def _laid_out(path: str, text: str, site: Site, style: str) -> str:
    start = site.mappings[0].operation.start
    indent = _indent(text, start)
    # clang-format breaks lines by the room that is left, so nest the call as deep as it is.
    depth = max(1, len(indent.expandtabs()) // 8)
    opening, closing = "void f(void)\n" + "{\n" * depth, "}\n" * depth
    laid = formatter.format_file(path, f"{opening}{site.call};\n{closing}", style)
    first = laid.index(site.helper.name)
    own = _indent(laid, first)
    lines = laid[first : laid.rindex(";") + 1].split("\n")
    return (_newline(text, start) + indent).join(line.removeprefix(own) for line in lines)


def _declaration(
    text: str, statement: Stmt, dead: set[Variable], unset: set[Variable]
) -> Iterator[Splice]:
    def end(variable: Variable) -> int:
        return (variable.value or variable).tokens[-1].end

    declared = statement.declared
    if dead.issuperset(declared):
        yield _replace(text, statement.start, statement.end, _GONE)
        return
    for index, variable in enumerate(declared):
        # A leading declarator takes the comma after it, and any other the one before it.
        if variable in dead and dead.issuperset(declared[:index]):
            yield _replace(text, variable.tokens[0].start, declared[index + 1].tokens[0].start, "")
        elif variable in dead:
            yield _replace(text, end(declared[index - 1]), end(variable), "")
        elif variable in unset:
            yield _replace(text, variable.tokens[-1].end, end(variable), "")


def _removals(text: str, sites: Sequence[Site]) -> Iterator[Splice]:
    """For the sites of one function."""
    body, mappings = sites[0].body, [mapping for site in sites for mapping in site.mappings]
    assigned = [m.statement for m in mappings if m.pointer and not m.statement.declared]
    gone = [*assigned, *(m.unmap for m in mappings), *(s.flush for s in sites if s.flush)]
    yield from (_replace(text, statement.start, statement.end, _GONE) for statement in gone)
    gone += [mapping.operation for mapping in mappings]
    pointers = {mapping.pointer for mapping in mappings if mapping.pointer}
    dead = {p for p in pointers if all(statement in gone for statement, _ in mentions(body, p))}
    unset = {m.pointer for m in mappings if m.pointer and m.statement.declared}
    for statement in body.walk():
        if pointers.intersection(statement.declared):
            yield from _declaration(text, statement, dead, unset)


def _closed_up(text: str) -> str:
    """Drop the marks, the lines that hold nothing else, and the blank lines that they orphan."""
    groups = [
        list(lines)
        for _, lines in groupby(split_lines(text), lambda s: not s.strip(f" \t\r\n{_GONE}"))
    ]
    for index, lines in enumerate(groups):
        if lines[0].strip(f" \t\r\n{_GONE}") or _GONE not in "".join(lines):
            continue
        # Of the runs of blank lines around the marks, the longest stays. At the edge of a
        # block only the outer one counts, so no gap opens after `{` or before `}`.
        runs = [split_lines(run) for run in re.split(f".*{_GONE}.*\n", "".join(lines))]
        if groups[index - 1][-1].rstrip().endswith(("{", ":")):
            runs = runs[:1]
        elif groups[index + 1][0].lstrip().startswith("}"):
            runs = runs[-1:]
        groups[index][:] = sorted(runs, key=len)[-1]
    whole = "".join(line for lines in groups for line in lines)
    return re.sub(rf"(?:[ \t]*{_GONE})+[ \t]*(?=\r?\n)|{_GONE}[ \t]*", "", whole)


def _include(text: str, header: str, before: int) -> Splice:
    """In order among the first <linux/...> includes, else below the includes or the top comment."""
    name = f"<{header.removeprefix('include/')}>"
    directives = [
        directive
        for directive in lexer.directives(text)
        if directive.end <= before and not conditions_at(text, directive.start)
    ]
    includes = [directive for directive in directives if directive.keyword == "include"]
    linux = [directive for directive in includes if directive.argument.startswith("<linux/")]
    names = [directive.argument for directive in linux]
    later = [d.start for d in linux if d.argument > name] if names == sorted(names) else []
    guard = [d for d in directives[1:2] if d.keyword == "define"]
    ends = [directive.end for directive in linux or includes or guard]
    first_code = re.search(r"[^\s\ufeff]", lexer.mask(text))
    top = first_code.start() if first_code else 0
    if not ends:
        return top, top, f"#include {name}" + _newline(text, top) * 2
    place = later[0] if later else ends[-1]
    return place, place, f"#include {name}" + _newline(text, place)


def rewrite(path: str, text: str, sites: Sequence[Site], style: str, headers: set[str]) -> str:
    """`headers` are to be included as well."""
    splices = [_include(text, header, sites[0].function.start) for header in sorted(headers)]
    for site in sites:
        operation = site.mappings[0].operation
        call = _laid_out(path, text, site, style)
        splices.append(_replace(text, operation.start, operation.end, call))
    for _, together in groupby(sites, lambda site: site.body):
        splices += _removals(text, list(together))
    return _closed_up(splice(text, splices))
