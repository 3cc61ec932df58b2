"""Read what the compiler, sparse, kernel-doc, the linker and modpost say in a build's log."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from freeze_tool.support.errors import Finding

_QUOTED = re.compile(r"""(?<!\w)['"]([^'"]+)['"]""")
_PLACED = re.compile(
    r"(?P<path>[^\s:]+(?=:\d)|<command.line>):(?:(?P<line>\d+):)?(?:\d+:)? (?P<sparse>sparse: )?"
    r"(?P<level>warning|[Ee]rror|fatal error): (?P<text>.*)"
)
_NOTE = re.compile(r"([^\s:]+):(\d+):(?:\d+:)? note: (.*)")
_INCLUDED_FROM = re.compile(r"(?:In file included| +) from ([^\s:]+):(\d+)")
_KERNEL_DOC = re.compile(r"(?P<level>Warning): (?P<path>[^\s:]+):(?P<line>\d+) (?P<text>.*)")
_FUNCTION = re.compile(r"In function '(\w+)")
_MODPOST = re.compile(r"(ERROR|WARNING|FATAL): (?:modpost: )?(.*)")
_NOT_EXPORTED = re.compile(r'"(\S+)" \[(\S+)\] undefined!')
_UNDEFINED = re.compile(r"undefined (?:reference to [`']|(?:hidden )?symbol: )([\w.$]+)")
_OBJTOOL = re.compile(r"(\S+\.o): (warning|error): (objtool: .*)")
_NO_RULE = re.compile(r"\*\*\* (No rule to make target '([^']+)'.*?)\.(?:  Stop\.)?$")
_OTHER_ERROR = re.compile(
    r"multiple definition of|^\S*ld\S*: (?!warning|.*in function|.*first defined)"
    r"|\*\*\* (?!\[|Waiting|Deleting)|^\S+: (fatal )?error: (?!ld returned)"
)
_SHOWN = 10
DIVISION = re.compile(r"__u?(div|mod|divmod)di[34]|__aeabi_u?ldivmod")


class Message(NamedTuple):
    """One that gcc, clang, sparse or kernel-doc gives for a line of source."""

    path: str
    line: int
    is_error: bool
    text: str
    sparse: bool = False
    function: str = ""
    """The one that gcc last named."""
    notes: tuple["Message", ...] = ()
    included_from: tuple[tuple[str, int], ...] = ()


def _placed(line: str) -> Message | None:
    match = _PLACED.match(line) or _KERNEL_DOC.match(line)
    if not match:
        return None
    sparse = bool(match.groupdict().get("sparse"))
    is_error = match["level"].lower() != "warning" and not sparse
    path = posixpath.normpath(match["path"])
    return Message(path, int(match["line"] or 0), is_error, match["text"], sparse)


def quoted_names(text: str) -> set[str]:
    """Find the names that a message quotes, such as `state` in 'const struct state *'."""
    names = {name for quoted in _QUOTED.findall(text) for name in re.findall(r"\w+", quoted)}
    return names - {"const", "volatile", "struct", "union", "enum"}


def messages(log: str) -> list[Message]:
    """A compiler prints the chain of includes above a message, and its notes below."""
    found: list[Message] = []
    function = ""
    chain: list[tuple[str, int]] = []
    for line in log.split("\n"):
        if message := _placed(line):
            found.append(message._replace(function=function, included_from=tuple(chain)))
            chain = []
        elif found and (match := _NOTE.match(line)):
            note = Message(posixpath.normpath(match[1]), int(match[2]), False, match[3])
            found[-1] = found[-1]._replace(notes=(*found[-1].notes, note))
            chain = []
        elif match := _INCLUDED_FROM.match(line):
            chain.append((posixpath.normpath(match[1]), int(match[2])))
        elif match := _FUNCTION.search(line):
            function = match[1]
    return found


def undefined(symbol: str, message: str, path: str = "") -> Finding:
    if DIVISION.fullmatch(symbol):
        hint = "A 32-bit kernel has no 64-bit `/` or `%`: use div_u64() or div64_u64()."
        return Finding("division", f"64-bit division: {message}", path, hint=hint)
    return Finding("undefined", message, path)


def symbol_of(finding: Finding) -> str:
    """The symbol that an `undefined` finding is about."""
    quoted = re.search(r"`(\S+)`", finding.message)
    return quoted[1] if quoted else ""


def _parse_line(line: str) -> Finding | None:
    level: Literal["error", "warning"]
    if said := _placed(line):
        kind, text = ("sparse", f"sparse: {said.text}") if said.sparse else ("compile", said.text)
        level = "error" if said.is_error else "warning"
        return Finding(kind, text, said.path, said.line, severity=level)
    if match := _NOT_EXPORTED.search(line):
        return undefined(match[1], f"`{match[1]}` is undefined", match[2])
    if match := _MODPOST.match(line):
        level = "warning" if match[1] == "WARNING" else "error"
        return Finding("modpost", f"modpost: {match[2]}", severity=level)
    if match := _UNDEFINED.search(line):
        return undefined(match[1], f"undefined reference to `{match[1]}`")
    if match := _OBJTOOL.match(line):
        level = "warning" if match[2] == "warning" else "error"
        return Finding("objtool", match[3], match[1], severity=level)
    if match := _NO_RULE.search(line):
        return Finding("make", match[1], match[2])
    return Finding("link", line.strip()) if _OTHER_ERROR.search(line) else None


def parse(log: str, source_root: str) -> list[Finding]:
    """Each message once, with paths relative to the tree."""
    found = map(_parse_line, log.replace(f"{source_root}/", "").split("\n"))
    return list(dict.fromkeys(finding for finding in found if finding))


def foremost(errors: Sequence[Finding]) -> list[Finding]:
    """One slip can cause a thousand errors. The first few name it, and the log has the rest."""
    shown = list(errors[:_SHOWN])
    if len(errors) > _SHOWN:
        shown[-1] = replace(shown[-1], hint=f"The log has {len(errors) - _SHOWN:,} more errors.")
    return shown
