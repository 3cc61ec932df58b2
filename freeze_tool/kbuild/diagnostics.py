"""Errors and warnings out of a kbuild log: compiler, sparse, kernel-doc, linker and modpost."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from freeze_tool.support.errors import Finding

_PLACED = re.compile(
    r"(?P<path>[^\s:]+):(?P<line>\d+):(?:\d+:)? (?P<sparse>sparse: )?"
    r"(?P<level>warning|[Ee]rror|fatal error): (?P<text>.*)"
)
_KERNEL_DOC = re.compile(r"(?P<level>Warning): (?P<path>[^\s:]+):(?P<line>\d+) (?P<text>.*)")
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
    if match := _PLACED.match(line) or _KERNEL_DOC.match(line):
        path, number = posixpath.normpath(match["path"]), int(match["line"])
        if match.groupdict().get("sparse"):
            return Finding("sparse", f"sparse: {match['text']}", path, number, severity="warning")
        level = "warning" if match["level"].lower() == "warning" else "error"
        return Finding("compile", match["text"], path, number, severity=level)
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
