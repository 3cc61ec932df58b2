"""A compiler's messages as findings: at the library's line, naming the kernel's definition.

    arch/x86/include/asm/current.h:25:17: error: function 'get_current' is initialized like a variable
    lib/x/a.h:7:9: note: in expansion of macro 'current'

becomes one finding at lib/x/a.h:7, which says that `current` is the kernel's macro, and where.
"""

import posixpath
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from freeze_tool.support.errors import Finding

_MESSAGE = re.compile(r"([^\s:]+):(\d+):(?:\d+:)? (?:fatal )?(error|warning|note): (.*)")
_INCLUDED_FROM = re.compile(r"(?:In file included| +) from ([^\s:]+):(\d+)")
_MACRO = re.compile(r"""(?:expansion of macro|expanded from macro|^macro) ['"](\w+)['"]""")
_REDEFINED = re.compile(r"""^['"](\w+)['"] (?:macro )?redefined""")
_REDECLARED = re.compile(r"^(?:previous|originally) |^this is the location of the previous")
_QUOTED = re.compile(r"""['"](?:(?:struct|enum|union) )?(\w+)['"]""")
CLASH_HINT = "Rename it upstream, or add a [[rename]] rule with names = {{ {0} = \"{0}_\" }}."


@dataclass(frozen=True)
class Line:
    path: str
    line: int
    text: str


@dataclass(frozen=True)
class Message:
    is_error: bool
    lines: list[Line]
    """The message itself, then its notes."""
    included_from: list[Line]


def parse(log: str, top: str) -> list[Message]:
    found: list[Message] = []
    chain: list[Line] = []
    for text in log.replace(f"{top}/", "").split("\n"):
        if step := _INCLUDED_FROM.match(text):
            chain.append(Line(posixpath.normpath(step[1]), int(step[2]), ""))
        elif match := _MESSAGE.match(text):
            line = Line(posixpath.normpath(match[1]), int(match[2]), match[4])
            if match[3] != "note":
                found.append(Message(match[3] == "error", [line], chain))
            elif found:
                found[-1].lines.append(line)
            chain = []
    return found


def _clashing(message: Message, library: Collection[str]) -> Iterator[tuple[str, Line]]:
    """The kernel's names that a message is about, each with the place that defines it."""
    first, *notes = message.lines
    for before, note in zip(message.lines, notes, strict=False):
        macro = _MACRO.search(note.text)
        if macro and "expansion" in note.text:
            # gcc points into the definition first, and then at each use.
            if note.path in library and before.path not in library:
                yield macro[1], before
        elif macro and note.path not in library and before.path in library:
            yield macro[1], note
        elif _REDECLARED.match(note.text) and (name := _QUOTED.search(first.text)):
            kernels = [line for line in (first, note) if line.path not in library]
            if len(kernels) == 1:
                yield name[1], kernels[0]


def as_finding(message: Message, library: Collection[str], declared: Collection[str]) -> Finding:
    """`library` are its paths, and `declared` the names that it has without any kernel."""
    first = message.lines[0]
    places = [*message.lines, *message.included_from]
    place = next((line for line in places if line.path in library), first)
    for name, definition in _clashing(message, library):
        where = f"{definition.path}:{definition.line}"
        if name in declared or _REDEFINED.match(first.text):
            text = f"{name} clashes with the kernel's definition at {where}"
            return Finding("clash", text, place.path, place.line, CLASH_HINT.format(name))
        text = f"{first.text} ({name} is the kernel's, from {where})"
        return Finding("compile", text, place.path, place.line)
    elsewhere = "" if place is first else f" (at {first.path}:{first.line})"
    return Finding("compile", first.text + elsewhere, place.path, place.line)
