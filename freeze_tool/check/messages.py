"""Findings out of what gcc and clang print."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from freeze_tool.check.compiler import Object
from freeze_tool.check.subject import Subject
from freeze_tool.kbuild.diagnostics import messages
from freeze_tool.support import compilers
from freeze_tool.support.errors import Finding

FLOAT_HINT = "Kernel code may not use floating point: compute it in fixed point."
_FRAME = re.compile(r"(?:the frame size of|stack frame size(?: of)?) \(?(\d+)(?:.*'(\w+)[\w.]*')?")
_FLOAT = re.compile(r"(SSE|x87|X87|FP)\w* (register|disabled)|requires .* 'double' type support")


class Frame(NamedTuple):
    size: int
    function: str
    path: str
    line: int


def _head_of(function: str, text: str, end: int) -> int:
    """gcc reports a frame at the function's closing brace."""
    lines = text.split("\n")[:end]
    head = re.compile(rf"\b{function}\s*\(")
    starts = [n for n, line in enumerate(lines, 1) if line[:1].strip() and head.search(line)]
    return starts[-1] if starts else end


def stack_frames(made: Object, subject: Subject) -> Iterator[Frame]:
    for said in messages(made.log):
        if frame := _FRAME.match(said.text):
            path, line = subject.known(said.path), said.line
            if not frame[2] and path:
                line = _head_of(said.function, subject.tree[path], line)
            yield Frame(int(frame[1]), frame[2] or said.function, path or made.job.source, line)


def compile_findings(made: Object, subject: Subject) -> list[Finding]:
    """Errors and warnings, frame sizes aside."""
    found = []
    for said in messages(made.log):
        path, line, text = said.path, said.line, said.text
        if _FLOAT.search(text):
            found.append(Finding("float", f"floating point: {text}", path, line, FLOAT_HINT))
        elif said.is_error:
            found.append(Finding("compile", text, path, line))
        elif not _FRAME.match(text):
            hint = "A kernel with CONFIG_WERROR stops here."
            found.append(Finding("compile", text, path, line, hint, "warning"))
    if not made.path and not any(finding.severity == "error" for finding in found):
        reason = compilers.reason(made.log)
        kind, hint = ("float", FLOAT_HINT) if _FLOAT.search(reason) else ("compile", "")
        found.append(Finding(kind, reason, made.job.source, hint=hint))
    return list(map(subject.placed, found))
