"""With no tree at hand: names of upstream's that real kernels define as macros.

    unit.c   #include <linux/module.h>        brings `#define current get_current()`
             #include "a.h"
    a.h      int f(int current);              a clash here, but not in a unit without module.h

Upstream also builds in user space. So in the code that is left without `__KERNEL__`, every name
is its own or libc's, and none is a use of the kernel's macro.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from freeze_tool.csource import groups, lexer, units
from freeze_tool.headers.messages import clash_hint
from freeze_tool.kernel.macros import ALWAYS, PREBOOT, KernelMacro, kernel_macros
from freeze_tool.support.errors import Finding
from freeze_tool.support.text import Tree, line_at


def _is_kernels_switch(name: str) -> bool:
    return name == "__KERNEL__" or name.startswith("CONFIG_")


def _undefined_or_tested(text: str) -> Iterator[str]:
    for directive in lexer.directives(text):
        yield from (
            [directive.argument] if directive.keyword == "undef" else groups.tested(directive)
        )


def _uses(text: str, name: str, macro: KernelMacro) -> Iterator[int]:
    """Where the kernel's macro would replace this name, or be redefined."""
    masked = lexer.mask(text)
    directives = lexer.directives(text)
    for match in re.finditer(rf"(?<![\w$]){name}(?![\w$])(\s*\()?", masked):
        inside = next((d for d in directives if d.start <= match.start() < d.end), None)
        defined = groups.definition(inside) if inside else None
        if defined and defined.name == name:
            yield match.start()
        elif inside and (not defined or name in lexer.names(defined.parameters or "")):
            continue
        elif match[1] or not macro.takes_arguments:
            yield match.start()


def _visible_headers(files: Tree, mains: Mapping[str, str]) -> dict[str, dict[str, str]]:
    """For each file, the kernel's headers that are read before it, each with a unit that does."""
    visible: dict[str, dict[str, str]] = {}
    for main, first in mains.items():
        read = [ALWAYS, first]
        for path in units.reading_order(files, main):
            if path in files:
                visible[path] = dict.fromkeys(read, main) | visible.get(path, {})
            else:
                read.append(path.removeprefix("include/"))
    return visible


def clashes(
    files: Tree,
    upstreams: Tree,
    sources: Sequence[str],
    preboot: Sequence[str],
    offered: Collection[str],
) -> Iterator[Finding]:
    """`upstreams` are some of `files`, as upstream wrote them. `offered` is what libc has too."""
    code = {path: text for path, text in files.items() if path.endswith((".c", ".h"))}
    macros = kernel_macros()
    suspects = {
        path: lexer.names(code[path]) & lexer.names(text) & macros.keys() - {*offered}
        for path, text in upstreams.items()
        if path in code
    }
    live = units.live_code(code, _is_kernels_switch)
    mains = {**dict.fromkeys(sources, ALWAYS), **dict.fromkeys(preboot, PREBOOT)}
    visible = _visible_headers(code, mains)
    # A name that the library takes over with #undef or #ifndef is its own from there on.
    taken = {name for text in live.values() for name in _undefined_or_tested(text)}
    for path, names in suspects.items():
        for name in sorted(names):
            headers = sorted(macros[name].brought_by & visible.get(path, {}).keys())
            if not headers or name in taken:
                continue
            if (offset := next(_uses(live[path], name, macros[name]), None)) is None:
                continue
            header = headers[0]
            how = {ALWAYS: "every file", PREBOOT: "the pre-boot stub"}.get(header)
            how = how or f"{visible[path][header]}, through <{header}>"
            message = f"{name} clashes with a macro that the kernel defines in {how}"
            line = line_at(live[path], offset)
            yield Finding("clash", message, path, line, clash_hint(name))
