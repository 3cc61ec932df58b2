"""A compiler's messages as findings: at the library's line, naming the kernel's definition.

    arch/x86/include/asm/current.h:25:17: error: function 'get_current' is initialized
    lib/x/a.h:7:9: note: in expansion of macro 'current'

becomes one finding at lib/x/a.h:7, which says that `current` is the kernel's macro, and where.
"""

import re
from collections.abc import Collection, Iterator

from freeze_tool.kbuild.diagnostics import Message
from freeze_tool.support.errors import Finding

_MACRO = re.compile(r"""(?:expansion of macro|expanded from macro|^macro) ['"](\w+)['"]""")
_REDEFINED = re.compile(r"""^['"](\w+)['"] (?:macro )?redefined""")
_REDECLARED = re.compile(r"^(?:previous|originally) |^this is the location of the previous")
_QUOTED = re.compile(r"""['"](?:(?:struct|enum|union) )?(\w+)['"]""")


def clash_hint(name: str) -> str:
    return f'Rename it upstream, or add a [[rename]] rule with names = {{ {name} = "{name}_" }}.'


def _clashing(message: Message, library: Collection[str]) -> Iterator[tuple[str, Message]]:
    """The kernel's names that a message is about, each with the place that defines it."""
    for before, note in zip((message, *message.notes), message.notes, strict=False):
        macro = _MACRO.search(note.text)
        if macro and "expansion" in note.text:
            # gcc points into the definition first, and then at each use.
            if note.path in library and before.path not in library:
                yield macro[1], before
        elif macro and note.path not in library and before.path in library:
            yield macro[1], note
        elif _REDECLARED.match(note.text) and (name := _QUOTED.search(message.text)):
            kernels = [line for line in (message, note) if line.path not in library]
            if len(kernels) == 1:
                yield name[1], kernels[0]


def places(message: Message) -> list[tuple[str, int]]:
    """Every line that a message points at, the nearest to the fault first."""
    return [*((line.path, line.line) for line in (message, *message.notes)), *message.included_from]


def as_finding(message: Message, library: Collection[str], declared: Collection[str]) -> Finding:
    """`library` are its paths, and `declared` the names that it has without any kernel."""
    own = (place for place in places(message) if place[0] in library)
    path, line = next(own, (message.path, message.line))
    for name, definition in _clashing(message, library):
        where = f"{definition.path}:{definition.line}"
        if name in declared or _REDEFINED.match(message.text):
            text = f"{name} clashes with the kernel's definition at {where}"
            return Finding("clash", text, path, line, clash_hint(name))
        text = f"{message.text} ({name} is the kernel's, from {where})"
        return Finding("compile", text, path, line)
    elsewhere = "" if path == message.path else f" (at {message.path}:{message.line})"
    return Finding("compile", message.text + elsewhere, path, line)
