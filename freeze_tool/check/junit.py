"""A report as JUnit XML, by the schema of Ant's junitreport, which is the strictest in use.

That schema has no totals on `testsuites`, and no file, line or output on a `testcase`. So a
finding's place is in the text of its failure, and warnings are in the output of the suite.
"""

import platform
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from freeze_tool.check.report import label
from freeze_tool.check.result import Report, StageResult
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.text import readable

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


def document(report: Report) -> str:
    """A suite for each commit, and a case for each stage."""
    root = Element("testsuites")
    for verdict in report.verdicts:
        cases = [_case(stage, verdict.name) for stage in verdict.stages]
        warnings = [_details(stage) for stage in verdict.stages if stage.status != "failed"]
        _add_suite(root, label(verdict), cases, "\n".join(filter(None, warnings)))
    return _written(root)


def error_document(error: FreezeError) -> str:
    case = Element("testcase", classname=_PACKAGE, name="run", time="0")
    SubElement(case, "error", message=error.message, type="could-not-run").text = error.hint
    root = Element("testsuites")
    _add_suite(root, _PACKAGE, [case])
    return _written(root)
