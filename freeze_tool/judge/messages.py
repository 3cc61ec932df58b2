"""Turn a compiler's messages into findings at the library's own lines.

    lib/x/a.h:7:5: error: function 'get_current' is initialized like a variable

says nothing of a macro. But line 7 spells `current`, which is upstream's own name, and the
preprocessor has it from arch/x86/include/asm/current.h:25. The finding says that.
"""

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from freeze_tool.csource import lexer
from freeze_tool.kbuild.diagnostics import Message
from freeze_tool.support.errors import Finding
from freeze_tool.support.text import Tree

_MARKER = re.compile(r'# (\d+) "(.*)"')
_DEFINE = re.compile(r"#define (\w+)(\()?")
_REDEFINED = re.compile(r"""^['"](\w+)['"] (?:macro )?redefined""")
_PREVIOUS = re.compile(r"^(?:previous|originally) |^this is the location of the previous")
_QUOTED = re.compile(r"""['"](?:(?:struct|enum|union) )?(\w+)['"]""")


class Defined(NamedTuple):
    path: str
    line: int
    takes_arguments: bool = False


def clash_hint(name: str) -> str:
    return f'Rename it upstream, or add a [[rename]] rule with names = {{ {name} = "{name}_" }}.'


def macros_in(preprocessed: str) -> dict[str, Defined]:
    """Where each macro was last defined, from the output of `cc -E -dD`."""
    found = {}
    path, line = "", 0
    for text in preprocessed.split("\n"):
        line += 1
        if marker := _MARKER.match(text):
            path, line = posixpath.normpath(marker[2]), int(marker[1]) - 1
        elif macro := _DEFINE.match(text):
            found[macro[1]] = Defined(path, line, bool(macro[2]))
    return found


def _own_lines(message: Message, library: Tree) -> list[tuple[str, int]]:
    """The library's lines that a message points at, the nearest to the fault first."""
    lines = [(each.path, each.line) for each in (message, *message.notes)]
    return [place for place in (*lines, *message.included_from) if place[0] in library]


def _kernels_names(
    message: Message, library: Tree, macros: Mapping[str, Defined]
) -> Iterator[tuple[str, Defined]]:
    """The kernel's names that a message may be about, each with its definition."""
    for note in message.notes:
        kernels = [each for each in (message, note) if each.path not in library]
        name = _QUOTED.search(message.text)
        if name and len(kernels) == 1 and _PREVIOUS.match(note.text):
            yield name[1], Defined(kernels[0].path, kernels[0].line)
    for path, line in _own_lines(message, library) if message.is_error else ():
        code = lexer.mask("".join(library[path].split("\n")[line - 1 : line]))
        for name, bracket in re.findall(r"(\w+)(\s*\()?", code):
            macro = macros.get(name)
            if macro and macro.path not in library and (bracket or not macro.takes_arguments):
                yield name, macro


def as_finding(
    message: Message, library: Tree, macros: Mapping[str, Defined], own_names: Collection[str]
) -> Finding:
    """`macros` are those of the unit, and `own_names` what the library has without any kernel."""
    path, line = next(iter(_own_lines(message, library)), (message.path, message.line))
    for name, definition in _kernels_names(message, library, macros):
        if name in own_names or _REDEFINED.match(message.text):
            where = f"{definition.path}:{definition.line}"
            text = f"{name} clashes with the kernel's definition at {where}"
            return Finding("clash", text, path, line, clash_hint(name))
    elsewhere = "" if path == message.path else f" (at {message.path}:{message.line})"
    return Finding("compile", message.text + elsewhere, path, line)
