"""A report for GitHub's runner: annotations in the log, and the job's summary."""

import re
import textwrap

from freeze_tool.check import report
from freeze_tool.check.result import Report
from freeze_tool.support.errors import Finding, FreezeError

_TITLE = "freeze check"
# GitHub drops a summary of over 1 MiB. With its indent, a character takes at most five bytes.
_MOST_CHARACTERS = 200_000


def _escaped(value: str, special: str = "") -> str:
    return "".join(f"%{ord(c):02X}" if c in "%\r\n" + special else c for c in value)


def _annotation(finding: Finding, title: str) -> str:
    fields = {"file": finding.path, "line": finding.path and finding.line, "title": title}
    where = ",".join(f"{k}={_escaped(str(value), ':,')}" for k, value in fields.items() if value)
    # A step gets ten annotations of a kind. Of the rest, the log shows the message alone.
    message = f"{finding.place}: {finding.message}" if finding.path else finding.message
    if finding.hint:
        message += f"\n{finding.hint}"
    return f"::{finding.severity} {where}::{_escaped(message)}"


def log(result: Report) -> str:
    lines = []
    if focus := result.focus:
        at = f" at {focus.name}" if result.span else ""
        lines = [
            _annotation(finding, f"{_TITLE}: {stage.name}{at}")
            for stage in focus.stages
            for finding in stage.outcome.findings
        ]
    # A commit's title must not be taken for a command to the runner.
    plain = re.sub(r"::|##\[", lambda match: " ".join(match[0]), report.summary(result))
    return "\n".join([*lines, plain])


def error_log(error: FreezeError) -> str:
    return _annotation(Finding("error", error.message, hint=error.hint), _TITLE)


def _markdown(verdict: str, text: str) -> str:
    """An indented block is shown as it is, so nothing from the sources can be taken for markup."""
    text = "\n".join(text.splitlines())
    if len(text) > _MOST_CHARACTERS:
        text = text[:_MOST_CHARACTERS] + "\nThe log has the rest."
    return f"### {_TITLE} {verdict}\n\n{textwrap.indent(text, '    ')}\n\n"


def job_summary(result: Report) -> str:
    findings = result.focus.findings if result.focus else []
    text = "\n\n".join([report.summary(result), *map(str, findings)])
    return _markdown("passed" if result.ok else "failed", text)


def error_summary(error: FreezeError) -> str:
    return _markdown("could not run", f"{error.message}\n{error.hint}")
