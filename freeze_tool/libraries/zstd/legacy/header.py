"""The tree's old header: what it declares, and the wrapper API on top of it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from freeze_tool.csource import groups, items, lexer
from freeze_tool.csource.libclang import TARGETS, Unit
from freeze_tool.libraries.zstd.legacy.api import Api
from freeze_tool.support import files
from freeze_tool.support.errors import Finding, Refusal
from freeze_tool.support.resources import shipped
from freeze_tool.support.text import count, split_lines, tidy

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
