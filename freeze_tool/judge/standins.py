"""Check a library against stand-ins for the kernel's headers, when no tree can be the judge."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache

from freeze_tool.csource import groups, includes, lexer, units
from freeze_tool.csource.units import Span
from freeze_tool.glue.adapt import Wired
from freeze_tool.glue.symbols import libc_names
from freeze_tool.judge.includes import unchecked, unvouched
from freeze_tool.judge.messages import clash_hint
from freeze_tool.kernel.probe import ALWAYS, PREBOOT, KernelMacro, kernel_macros
from freeze_tool.passes.run import Transformed
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support.errors import Finding
from freeze_tool.support.text import Tree, line_at

# With no tree at hand: names of upstream's that real kernels define as macros.
#
#     unit.c   #include <linux/module.h>        brings `#define current get_current()`
#              #include "a.h"
#     a.h      int f(int current);              a clash here, but not in a unit without module.h
#
# Upstream also builds in user space. So in the code that is left without `__KERNEL__`, every name
# is its own or libc's, and none is a use of the kernel's macro.


_FORCED = {ALWAYS: "the headers that every file gets", PREBOOT: "the pre-boot stub's headers"}


def _is_kernels_switch(name: str) -> bool:
    return name == "__KERNEL__" or name.startswith("CONFIG_")


def own_names(upstreams: Tree, offered: Collection[str]) -> set[str]:
    """The names that upstream's files have in a build outside the kernel."""
    code = units.live_code(upstreams, _is_kernels_switch)
    return {name for text in code.values() for name in lexer.names(text)} - {*offered}


def _taken_over(text: str) -> Iterator[str]:
    """A name that the library meets with #undef or #ifndef is its own from there on."""
    for directive in lexer.directives(text):
        if directive.keyword == "undef":
            yield directive.argument
        yield from groups.tested(directive)


def _uses(text: str, name: str, macro: KernelMacro) -> Iterator[int]:
    """Where the kernel's macro would replace this name, or be redefined."""
    masked = lexer.mask(text)
    directives = lexer.directives(text)
    # The name comes first, as a pattern that starts with plain text is searched far faster.
    for match in re.finditer(rf"{name}(?<![\w$]{name})(?![\w$])(\s*\()?", masked):
        inside = next((d for d in directives if d.start <= match.start() < d.end), None)
        defined = groups.definition(inside) if inside else None
        if defined and defined.name == name:
            yield match.start()
        elif inside and (not defined or name in lexer.names(defined.parameters or "")):
            continue
        elif match[1] or not macro.takes_arguments:
            yield match.start()


def _header_before(spans: Sequence[Span], path: str, offset: int, macro: KernelMacro) -> str:
    """A header that brings the macro before this place is read, if it is read at all."""
    header = ""
    for span in spans:
        if not header and span.path.removeprefix("include/") in macro.brought_by:
            header = f"<{span.path.removeprefix('include/')}>"
        if header and span.path == path and span.start <= offset < span.end:
            return header
    return ""


def clashes_in(
    files: Tree,
    own_lines: Mapping[str, Collection[int]],
    sources: Sequence[str],
    preboot: Sequence[str],
    offered: Collection[str],
) -> Iterator[Finding]:
    """`own_lines` are upstream's, by file. `offered` are the names that libc has too."""
    code = {path: text for path, text in files.items() if path.endswith((".c", ".h"))}
    macros = kernel_macros()
    taken = {name for text in code.values() for name in _taken_over(text)}
    suspects = [
        (path, name)
        for path in own_lines.keys() & code.keys()
        for name in lexer.names(code[path]) & macros.keys()
        if name not in taken and name not in offered
    ]

    @cache
    def without_kernel() -> Tree:
        return units.live_code(code, _is_kernels_switch)

    @cache
    def spans_of(main: str) -> list[Span]:
        forced = [ALWAYS, PREBOOT] if main in preboot else [ALWAYS]
        return [*(Span(name, 0, 0) for name in forced), *units.spans(code, main)]

    @cache
    def files_of(main: str) -> list[str]:
        return includes.closure(code, [main])

    def first_clash(path: str, name: str) -> Iterator[Finding]:
        for offset in _uses(code[path], name, macros[name]):
            line = line_at(code[path], offset)
            for main in (*sources, *preboot) if line in own_lines[path] else ():
                if path not in files_of(main):
                    continue
                header = _header_before(spans_of(main), path, offset, macros[name])
                if header and name in without_kernel()[path].split("\n")[line - 1]:
                    where = _FORCED.get(header[1:-1]) or f"{header}, which {main} includes"
                    message = f"{name} clashes with the kernel's macro from {where}"
                    yield Finding("clash", message, path, line, clash_hint(name))
                    return

    for path, name in sorted(suspects):
        yield from first_clash(path, name)


def unchecked_includes(
    target: Transformed, files: Tree, kernel_headers: Collection[str]
) -> Iterator[Finding]:
    """`files` are the whole library, in which upstream's are `target`."""
    for path, directive in unvouched({**files, **target.files}, kernel_headers):
        if path in target.files:
            yield target.in_upstream(unchecked(path, directive))


def clashes(target: Transformed, wired: Wired, recipe: Recipe) -> Iterator[Finding]:
    """Upstream's names that the kernels of the generated list define as macros."""
    files = {**target.files, **wired.files}
    sources = [path for paths in wired.modules.values() for path in paths if path in files]
    preboot = [path for module in recipe.module for path in module.preboot]
    # What a rule writes is meant to be the kernel's.
    own_lines = {
        path: {line for line, recipe in enumerate(document.line_rules, 1) if not recipe}
        for path, document in target.documents.items()
    }
    # A name that upstream uses and never defines, such as toupper, is libc's. That has its own
    # finding, and renaming it as one would a clash cannot help.
    lacking = {f.message.split()[0] for f in wired.findings if f.kind.endswith("-name")}
    for finding in clashes_in(files, own_lines, sources, preboot, libc_names() | lacking):
        yield target.in_upstream(finding)
