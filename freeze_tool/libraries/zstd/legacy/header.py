"""Read what the tree's old header declares, and put the wrapper API on top of it."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from freeze_tool.csource import groups, includes, items, lexer
from freeze_tool.csource.libclang import TARGETS, Unit
from freeze_tool.libraries.zstd.legacy.api import Api
from freeze_tool.support import files
from freeze_tool.support.errors import Finding, Refusal
from freeze_tool.support.files import shipped
from freeze_tool.support.text import count, splice, split_lines, tidy

# <linux/old_zstd.h>: the old signatures, on the new API, for the callers that need them.
#
#     ZSTD_CCtxWorkspaceBound(choose())    ->    old_zstd_cctx_workspace_bound(choose())
#
# The new function takes a pointer, and a function's result has no address.


PATH = "include/linux/old_zstd.h"
_NAME = re.compile(r"\bold_zstd_\w+")


def _offered() -> dict[str, items.Item]:
    every = items.items(template("legacy/old_zstd.h"))
    return {item.name: item for item in every if _NAME.fullmatch(item.name)}


def adapter_names() -> frozenset[str]:
    return frozenset(_offered())


def used_in(text: str) -> set[str]:
    return set(_NAME.findall(lexer.mask(text))) & adapter_names()


def adapters_header(wanted: Collection[str]) -> str:
    """The header with these adapters, those that they call, and no others."""
    text, offered, kept = template("legacy/old_zstd.h"), _offered(), list(wanted)
    # The list grows as it is walked.
    for name in kept:
        kept += (offered.keys() & offered[name].tokens) - set(kept)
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


_STRICT = (
    "-Werror=implicit-function-declaration",
    "-Werror=int-conversion",
    "-Werror=incompatible-pointer-types",
)
_SCOPES = ("ENUM_DECL", "STRUCT_DECL")


@dataclass(frozen=True)
class Header:
    wrapped: str
    """Its text with the wrapper API added."""
    added: frozenset[str]
    """Names that this tree put there, of which the rules know nothing."""
    altered: frozenset[str]
    """Constants to which this tree gave another value."""


def defined_names(text: str) -> frozenset[str]:
    """The macros, types and functions that a header defines."""
    named = (item.name for item in items.items(text) if item.kind != "directive")
    return frozenset({*named, *(macro.name for macro in groups.definitions(text))} - {""})


def template(name: str) -> str:
    return shipped("templates/zstd", name).read_text()


def _with_wrappers(text: str, wrappers: str) -> str:
    # The first patch is in the tree already.
    if defined_names(wrappers) <= defined_names(text):
        return text
    last = lexer.directives(text)[-1:]
    guarded = last and last[0].keyword == "endif" and not lexer.words(text[last[0].end :])
    at = last[0].start if guarded else len(text)
    return f"{text[:at]}{wrappers}\n{text[at:]}"


def _declared(unit: Unit, parent: Any, path: str) -> Iterator[str]:
    for cursor in parent.get_children():
        if unit.place(cursor.location)[0] == path and cursor.kind.name != "FIELD_DECL":
            yield cursor.spelling
            if cursor.kind.name in _SCOPES:
                yield from _declared(unit, cursor, path)


def _parse(sources: Mapping[str, str], path: str) -> tuple[set[str], list[tuple[str, int, str]]]:
    """What `path` declares, and the errors."""
    with files.scratch() as folder:
        files.write_tree(folder, sources)
        search = (f"-I{folder}/include", f"-I{shipped('templates/linux/standin')}")
        unit = Unit(folder, "probe.c", [*TARGETS[0].flags, *search, *_STRICT])
        errors = [(d.path, d.line, d.message) for d in unit.diagnostics() if d.is_error]
        return set(filter(str.isidentifier, _declared(unit, unit.parsed.cursor, path))), errors


def examine(text: str, api: Api) -> Header:
    """Have libclang confirm that the header, which vendors edit, is what the rules assume."""
    path, wrappers = api.library.header, template("legacy/wrappers.h")
    wrapped = _with_wrappers(tidy(text), wrappers)
    # The stand-ins cannot know what else a vendor included, and the API needs none of it.
    alone = re.sub(r"(?m)^[ \t]*#[ \t]*include\b(?!.*linux/types\.h).*", "", wrapped)
    checks = [f'_Static_assert({old} == {new}, "");\n' for old, new in api.constants.items()]
    probe = "".join(["#include <linux/zstd.h>\n", *checks])
    declared, errors = _parse({path: alone, "probe.c": probe}, path)
    ours = defined_names(wrappers)
    findings = []
    for place, line, message in errors:
        name = items.name_at(wrapped, len("".join(split_lines(wrapped)[: line - 1])))
        if place == path and name in ours:
            findings.append(Finding("old-header", f"cannot define {name}: {message}", path))
    if findings:
        raise Refusal(
            f"{path} differs from the old API in {count(len(findings), 'place')}",
            findings,
            "Revert the tree's changes to those declarations, and to their callers, first.",
        )
    names = list(api.constants)
    # The probe's first line is its #include, and then each constant has one.
    altered = {names[line - 2] for place, line, _ in errors if place == "probe.c" and line > 1}
    declared |= {macro.name for macro in groups.definitions(text)}
    added = declared - api.kept - api.changed - ours
    return Header(wrapped, frozenset(added), frozenset(altered))
