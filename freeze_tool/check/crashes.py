"""Findings out of what the harness and the sanitizers print."""

import re
import signal
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from freeze_tool.check import arrays, samples
from freeze_tool.check.subject import Subject
from freeze_tool.libraries.program import Program
from freeze_tool.support import tools
from freeze_tool.support.errors import Finding, FreezeError
from freeze_tool.support.text import Tree, line_at

_FRAME = re.compile(r"(?m)^\s+#(\d+) 0x\w+ in (\w+)\S* (.+?):(\d+)(?::\d+)?$")
_UNDEFINED = re.compile(r"(?m)^(.+?):(\d+):\d+: runtime error: (.*)")
_SANITIZER = re.compile(r"(?:ERROR|WARNING): (\w+Sanitizer|libFuzzer): ([\w-]+(?: signal)?)")
_TRAILING = re.compile(r"index \d+ out of bounds for type '[^']*\[[01]\]'")
_ASSERT = re.compile(r"(?m)^ASSERT (.+):(\d+)$")
_FAULT = re.compile(r"(?m)^FAULT (\w+) (.*)$")


class Frame(NamedTuple):
    function: str
    path: str
    line: int


def _stack(report: str, subject: Subject) -> list[Frame]:
    """The first stack in a report, from the innermost function of the library's."""
    frames: list[Frame] = []
    depth = -1
    for number, function, spelt, line in _FRAME.findall(report):
        if int(number) <= depth:
            break
        depth = int(number)
        if (path := subject.known(spelt)) in subject.generated.files:
            frames.append(Frame(function, path, int(line)))
    return [frame for frame in frames if subject.origin(frame.path)] or frames


def _chain(stack: list[Frame]) -> str:
    return ", called from ".join(frame.function for frame in stack[:3])


def _definition(name: str, subject: Subject) -> tuple[str, int, str] | None:
    """The path, line and body of a function whose braces close in the first column."""
    pattern = re.compile(rf"(?m)^(?:\w[^\n;(]*[ *])?{name}\s*\([^;{{]*\{{((?s:.*?))^\}}")
    for path in subject.sources:
        if name in subject.tree[path] and (match := pattern.search(subject.tree[path])):
            return path, line_at(subject.tree[path], match.start()), match[1]
    return None


def assert_shim(owned: Tree) -> tuple[str, int]:
    for path, text in owned.items():
        if match := re.search(r"#\s*define\s+assert\b", text):
            return path, line_at(text, match.start())
    return "", 0


def place_of(wrapper: str, subject: Subject) -> tuple[str, int]:
    """The function of upstream's that a wrapper hands its work to, else the wrapper."""
    if wrapper == "assert":
        return assert_shim(subject.generated.wired.files)
    if not (own := _definition(wrapper, subject)):
        return "", 0
    last = re.findall(r"\breturn\b[^;]*?\b([A-Z]\w+)\s*\(", own[2])[-1:]
    return ((last and _definition(last[0], subject)) or own)[:2]


def _frame_is_bad(folder: Path, program: Program) -> bool:
    """Whether the library's program, too, cannot get the original out of the kept frame."""
    frame, dictionary = folder / f"suspect{program.suffix}", folder / "suspect.dictionary"
    if not frame.exists():
        return False
    used = dictionary if dictionary.exists() else None
    return bool(samples.refusal(program, frame, folder / "suspect", used))


def _fault(function: str, what: str, log: str, folder: Path, subject: Subject) -> Finding:
    program, harness = subject.program, subject.harness
    if program and _frame_is_bad(folder, program):
        function = harness.compressors.get(function, harness.compressor or function)
        message = "the compressor writes a frame that does not hold its input"
        hint = f"The {program.name} program agrees, so the decoder is not at fault."
        return Finding("wrong-result", message, *place_of(function, subject), hint)
    if stack := _stack(log.partition("\nWRITER\n")[2], subject):
        message = f"{function} {what}; it was written by {_chain(stack)}"
        return Finding("wrong-result", message, stack[0].path, stack[0].line)
    return Finding("wrong-result", f"{function} {what}", *place_of(function, subject))


def _findings(result: tools.Result, folder: Path, subject: Subject) -> Iterator[Finding]:
    log = result.err
    if trouble := re.search(r"(?m)^TROUBLE (.*)", log):
        raise FreezeError(
            f"the harness could not go on: {trouble[1]}", "Free some memory or space."
        )
    if unknown := re.search(r"(?m)^UNKNOWN (.*)", log):
        raise FreezeError(
            f"the recipe's check/cases.c has no case {unknown[1]}",
            "Add it there, or take it out of commands/check.toml.",
        )
    before = log.partition("WATCHING\n")[0]
    for match in _UNDEFINED.finditer(before):
        if not _TRAILING.match(match[3]):
            stack = _stack(before[match.end() :], subject)
            place = stack[0][1:] if stack else (match[1], int(match[2]))
            yield Finding("undefined-behaviour", f"UBSan: {match[3]}", *place)
    if failed := _ASSERT.search(before):
        path, line = subject.known(failed[1]), int(failed[2])
        code = subject.tree[path].split("\n")[line - 1].strip() if path else ""
        yield Finding("assertion", f"an assertion fails: {code}", failed[1], line)
    elif fault := _FAULT.search(log):
        yield _fault(fault[1], fault[2], log, folder, subject)
    elif "\nHANG\n" in f"\n{log}":
        stack = _stack(log.rpartition("HANG\n")[2], subject)
        message = "it does not finish" + (f", and was in {_chain(stack)}" if stack else "")
        yield Finding("timeout", message, *(stack[0][1:] if stack else ("", 0)))
    elif report := _SANITIZER.search(before):
        stack = _stack(before[report.end() :], subject)
        message = f"{report[1]}: {report[2]}" + (f" in {_chain(stack)}" if stack else "")
        yield Finding("memory", message, *(stack[0][1:] if stack else ("", 0)))


def findings(result: tools.Result, folder: Path, subject: Subject) -> list[Finding]:
    """Of one run in `folder`. A run that ends badly always gives an error."""
    found = list(map(subject.placed, _findings(result, folder, subject)))
    if result.timed_out and not found:
        found.append(Finding("timeout", "it does not finish"))
    elif result.status == -signal.SIGKILL and not found:
        raise FreezeError("the harness was killed", "It may have run out of memory.")
    elif result.status and not found:
        last = result.err.strip().rpartition("\n")[2]
        found.append(Finding("crash", f"the harness ends with status {result.status}: {last}"))
    return found + [
        arrays.finding(subject, f"UBSan: {match[3]}", match[1], int(match[2]))
        for match in _UNDEFINED.finditer(result.err)
        if _TRAILING.match(match[3])
    ]
