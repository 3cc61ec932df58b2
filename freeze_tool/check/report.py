"""A report as text, as JUnit XML and as GitHub's annotations."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from freeze_tool.check.result import Report, StageResult, Verdict
from freeze_tool.support.errors import Finding, FreezeError
from freeze_tool.support.text import count, readable

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

_LISTED = 20
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def _row(stage: StageResult) -> str:
    time = "cached" if stage.cached else f"{stage.seconds:.1f} s" * (stage.status != "skipped")
    status = "FAILED" if stage.status == "failed" else stage.status
    return f"  {stage.name:<10} {status:<7} {time:>8}  {stage.outcome.summary}"


def _label(verdict: Verdict) -> str:
    return f"{verdict.name} ({verdict.title})" if verdict.title else verdict.name


def _failed_stages(verdict: Verdict) -> str:
    return ", ".join(stage.name for stage in verdict.stages if stage.status == "failed")


def _conclusion(report: Report) -> Iterator[str]:
    failures = [verdict for verdict in report.verdicts if not verdict.ok]
    if not report.span:
        name = report.verdicts[0].name
        yield f"{name} fails: {_failed_stages(failures[0])}." if failures else f"{name} passes."
        return
    checked = f"{report.span}: {count(len(report.verdicts), 'commit')} checked"
    yield f"{checked}, {len(failures) or 'none'} failed" + (
        f", {report.unchecked:,} left out." if report.unchecked else "."
    )
    if failures:
        yield f"The first that fails is {_label(failures[0])}."
    if report.continued and failures and failures[0] is report.verdicts[0]:
        yield "This shard starts there, so the fault may be from a commit of an earlier shard."
    for verdict in failures[1 : _LISTED + 1]:
        yield f"  also {_label(verdict)}: {_failed_stages(verdict)}"
    if failures[_LISTED + 1 :]:
        yield f"  and {len(failures) - _LISTED - 1:,} more, which --json lists"
    if failures and report.verdicts[-1].ok:
        yield f"The last, {report.verdicts[-1].name}, passes again."


def summary(report: Report) -> str:
    focus = report.focus
    heading = [f"{_label(focus)}:"] if focus and report.span else []
    return "\n".join([*heading, *map(_row, focus.stages if focus else ()), *_conclusion(report)])


def text(report: Report) -> str:
    findings = report.focus.findings if report.focus else []
    return "\n".join([*map(str, findings), *[""] * bool(findings), summary(report)])


def _escaped(value: str, special: str = "") -> str:
    return "".join(f"%{ord(c):02X}" if c in "%\r\n" + special else c for c in value)


def _annotation(finding: Finding, title: str) -> str:
    fields = {"file": finding.path, "line": finding.path and finding.line, "title": title}
    where = ",".join(f"{k}={_escaped(str(value), ':,')}" for k, value in fields.items() if value)
    message = "\n".join(filter(None, [finding.message, finding.hint]))
    return f"::{finding.severity} {where}::{_escaped(message)}"


def github(report: Report) -> str:
    lines = []
    if focus := report.focus:
        at = f" at {focus.name}" if report.span else ""
        lines = [
            _annotation(finding, f"freeze check: {stage.name}{at}")
            for stage in focus.stages
            for finding in stage.outcome.findings
        ]
    # A commit's title must not be taken for a command to the runner.
    plain = re.sub(r"::|##\[", lambda match: " ".join(match[0]), summary(report))
    return "\n".join([*lines, plain])


def _add(parent: "Element", tag: str, body: str = "", **fields: object) -> "Element":
    element = parent.makeelement(tag, {key: str(value) for key, value in fields.items()})
    element.text = body or None
    parent.append(element)
    return element


def _root(totals: dict[str, str]) -> "Element":
    from xml.etree.ElementTree import Element

    return Element("testsuites", {"name": "freeze check", **totals})


def _document(root: "Element") -> str:
    from xml.etree import ElementTree

    ElementTree.indent(root)
    document = _NOT_XML.sub("?", readable(ElementTree.tostring(root, encoding="unicode")))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{document}\n'


def _totals(stages: Sequence[StageResult]) -> dict[str, str]:
    return {
        "tests": str(len(stages)),
        "failures": str(sum(stage.status == "failed" for stage in stages)),
        "errors": "0",
        "skipped": str(sum(stage.status == "skipped" for stage in stages)),
        "time": f"{sum(stage.seconds for stage in stages):.3f}",
    }


def junit(report: Report) -> str:
    """A suite for each commit, and a case for each stage."""
    root = _root(_totals([stage for verdict in report.verdicts for stage in verdict.stages]))
    for verdict in report.verdicts:
        suite = _add(root, "testsuite", "", name=_label(verdict), **_totals(verdict.stages))
        for stage in verdict.stages:
            time = f"{stage.seconds:.3f}"
            case = _add(suite, "testcase", classname=verdict.name, name=stage.name, time=time)
            details = "\n".join(map(str, stage.outcome.findings))
            errors = [finding for finding in stage.outcome.findings if finding.severity == "error"]
            if errors:
                first = errors[0]
                case.attrib |= {"file": first.path, "line": str(first.line)} if first.line else {}
                _add(case, "failure", details, message=first.message, type=first.kind)
            elif stage.status == "skipped":
                _add(case, "skipped", message=stage.outcome.summary)
            elif details:
                _add(case, "system-out", details)
    return _document(root)


def could_not_run(error: FreezeError, form: str) -> str:
    """What a machine reads in place of a report. Text has the error on standard error alone."""
    if form == "github":
        return _annotation(Finding("error", error.message, hint=error.hint), "freeze check")
    if form != "junit":
        return ""
    totals = {**_totals([]), "tests": "1", "errors": "1"}
    root = _root(totals)
    suite = _add(root, "testsuite", "", name="freeze check", **totals)
    case = _add(suite, "testcase", classname="freeze check", name="run")
    _add(case, "error", error.hint, message=error.message)
    return _document(root)


FORMATS = {"text": text, "junit": junit, "github": github}
