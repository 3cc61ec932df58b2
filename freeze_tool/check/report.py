"""Write a report as text, for GitHub's runner, or as JUnit XML."""

import platform
import re
import textwrap
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from freeze_tool.check.result import CheckedState, Report, StageResult
from freeze_tool.support.errors import Finding, FreezeError
from freeze_tool.support.text import count, readable

_LISTED = 20


def _row(stage: StageResult) -> str:
    time = "" if stage.status == "skipped" else f"{stage.seconds:.1f} s"
    if stage.cached:
        time = "cached"
    status = "FAILED" if stage.status == "failed" else stage.status
    return f"  {stage.name:<10} {status:<7} {time:>8}  {stage.outcome.summary}"


def label(verdict: CheckedState) -> str:
    return f"{verdict.name} ({verdict.title})" if verdict.title else verdict.name


def _failed_stages(verdict: CheckedState) -> str:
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
        yield f"The first that fails is {label(failures[0])}."
    if report.continued and failures and failures[0] is report.verdicts[0]:
        yield "This shard starts there, so the fault may be from a commit of an earlier shard."
    for verdict in failures[1 : _LISTED + 1]:
        yield f"  also {label(verdict)}: {_failed_stages(verdict)}"
    if failures[_LISTED + 1 :]:
        yield f"  and {len(failures) - _LISTED - 1:,} more, which --json lists"
    if failures and report.verdicts[-1].ok:
        yield f"The last, {report.verdicts[-1].name}, passes again."


def summary(report: Report) -> str:
    focus = report.focus
    heading = [f"{label(focus)}:"] if focus and report.span else []
    return "\n".join([*heading, *map(_row, focus.stages if focus else ()), *_conclusion(report)])


def text_report(report: Report) -> str:
    findings = report.focus.findings if report.focus else []
    listed = "\n".join(map(str, findings))
    return f"{listed}\n\n{summary(report)}" if findings else summary(report)


# GitHub's runner takes annotations in the log, and a summary of the job.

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


def github_log(result: Report) -> str:
    lines = []
    if focus := result.focus:
        at = f" at {focus.name}" if result.span else ""
        lines = [
            _annotation(finding, f"{_TITLE}: {stage.name}{at}")
            for stage in focus.stages
            for finding in stage.outcome.findings
        ]
    # A commit's title must not be taken for a command to the runner.
    plain = re.sub(r"::|##\[", lambda match: " ".join(match[0]), summary(result))
    return "\n".join([*lines, plain])


def github_error_log(error: FreezeError) -> str:
    return _annotation(Finding("error", error.message, hint=error.hint), _TITLE)


def _markdown(verdict: str, text: str) -> str:
    """Format a job summary.

    An indented block is shown as it is, so nothing from the sources can be taken for markup.
    """
    text = "\n".join(text.splitlines())
    if len(text) > _MOST_CHARACTERS:
        text = text[:_MOST_CHARACTERS] + "\nThe log has the rest."
    return f"### {_TITLE} {verdict}\n\n{textwrap.indent(text, '    ')}\n\n"


def job_summary(result: Report) -> str:
    findings = result.focus.findings if result.focus else []
    text = "\n\n".join([summary(result), *map(str, findings)])
    return _markdown("passed" if result.ok else "failed", text)


def error_summary(error: FreezeError) -> str:
    return _markdown("could not run", f"{error.message}\n{error.hint}")


# The XML follows the schema of Ant's junitreport, which is the strictest in use. That schema has no
# totals on `testsuites`, and no file, line or output on a `testcase`. So a finding's place is in
# the text of its failure, and warnings are in the output of the suite.

_PACKAGE = "freeze check"
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def _details(stage: StageResult) -> str:
    return "\n".join(map(str, stage.outcome.findings))


def _case(stage: StageResult, classname: str) -> Element:
    case = Element("testcase", classname=classname, name=stage.name, time=f"{stage.seconds:.3f}")
    errors = [finding for finding in stage.outcome.findings if finding.severity == "error"]
    if errors:
        failure = SubElement(case, "failure", message=errors[0].message, type=errors[0].kind)
        failure.text = _details(stage)
    elif stage.status == "skipped":
        SubElement(case, "skipped", message=stage.outcome.summary)
    return case


def _add_suite(root: Element, name: str, cases: Sequence[Element], output: str = "") -> None:
    def having(tag: str) -> str:
        return str(sum(case.find(tag) is not None for case in cases))

    about = {
        "name": name,
        "package": _PACKAGE,
        "id": str(len(root)),
        "timestamp": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S}",  # the schema allows no zone
        "hostname": platform.node() or "localhost",
        "tests": str(len(cases)),
        "failures": having("failure"),
        "errors": having("error"),
        "skipped": having("skipped"),
        "time": f"{sum(float(case.attrib['time']) for case in cases):.3f}",
    }
    suite = SubElement(root, "testsuite", about)
    SubElement(suite, "properties")
    suite.extend(cases)
    SubElement(suite, "system-out").text = output
    SubElement(suite, "system-err")


def _written(root: Element) -> str:
    ElementTree.indent(root)
    text = _NOT_XML.sub("?", readable(ElementTree.tostring(root, encoding="unicode")))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'


def junit_document(report: Report) -> str:
    """Write JUnit XML, with a suite for each commit and a case for each stage."""
    root = Element("testsuites")
    for verdict in report.verdicts:
        cases = [_case(stage, verdict.name) for stage in verdict.stages]
        warnings = [_details(stage) for stage in verdict.stages if stage.status != "failed"]
        _add_suite(root, label(verdict), cases, "\n".join(filter(None, warnings)))
    return _written(root)


def junit_error_document(error: FreezeError) -> str:
    case = Element("testcase", classname=_PACKAGE, name="run", time="0")
    SubElement(case, "error", message=error.message, type="could-not-run").text = error.hint
    root = Element("testsuites")
    _add_suite(root, _PACKAGE, [case])
    return _written(root)
