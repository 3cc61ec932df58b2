from xml.etree import ElementTree

from freeze_tool.check import report
from freeze_tool.check.result import Outcome, Report, StageResult, Verdict, merged
from freeze_tool.support.errors import Finding
from tests.check.planting import HIST, check, plant

AWKWARD = Finding("compile", "100% <odd>\x1b\udce9\nsecond", "lib/a,b:c.c", 7, "Mend it.")
STALE = Finding("stale-rule", "idle", severity="warning")
REPORT = Report(
    (
        Verdict(
            "v9",
            "",
            "",
            (
                StageResult("import", "passed", Outcome("fine", (STALE,))),
                StageResult("build", "failed", Outcome("broken", (AWKWARD,))),
                StageResult("behaviour", "skipped", Outcome("as build failed")),
            ),
        ),
    )
)


def test_annotations_are_escaped():
    assert report.github(REPORT).split("\n")[:2] == [
        "::warning title=freeze check%3A import::idle",
        "::error file=lib/a%2Cb%3Ac.c,line=7,title=freeze check%3A build::"
        "100%25 <odd>\x1b\udce9%0Asecond%0AMend it.",
    ]


def test_junit_is_well_formed_whatever_the_sources_hold():
    root = ElementTree.fromstring(report.junit(REPORT).encode())
    assert [root.get(name) for name in ("tests", "failures", "skipped")] == ["3", "1", "1"]
    assert [case[0].tag for case in root.iter("testcase")] == ["system-out", "failure", "skipped"]
    assert root.find(".//failure").get("message") == "100% <odd>?é\nsecond"


def test_one_place_is_one_finding_and_errors_are_never_crowded_out():
    warnings = [("", Finding("w", "w", "a.c", n, severity="warning")) for n in range(1, 40)]
    found = merged([*warnings, ("gcc", AWKWARD), ("clang", AWKWARD)])
    assert found[0].message.endswith("[gcc, clang]")
    assert (len(found), found[-1].message, found[-1].severity) == (26, "and 15 more", "warning")


def test_every_format_from_the_command_line(zstd, tmp_path):
    path, line = plant(zstd, HIST, '#include "hist.h"', "#include <stdio.h>")
    saved = tmp_path / "out/report.xml"
    github = check(zstd, "--stage=import", "--format=github", "--junit", saved, expect=1)
    assert f"::error file={path},line={line},title=" in github.out
    printed = check(zstd, "--stage=import", "--format=junit", expect=1).out
    for document in (saved.read_text(), printed):
        case = ElementTree.fromstring(document.encode()).find(".//testcase")
        assert (case.get("file"), case.get("line"), case[0].tag) == (path, str(line), "failure")
    data = check(zstd, "--stage=import", "--json", expect=1).json
    assert (data["schema"], data["ok"], data["findings"][0]["path"]) == (1, False, path)


def test_a_check_that_cannot_run_says_so_in_each_format(zstd, tmp_path):
    saved = tmp_path / "report.xml"
    check(zstd, "--stage=import", "--junit", saved, expect=0)
    github = check(zstd, "--tag=v99", "--format=github", "--junit", saved, expect=2)
    assert github.out.startswith("::error title=freeze check::") and "v99" in github.out
    for document in (saved.read_text(), check(zstd, "--tag=v99", "--format=junit", expect=2).out):
        root = ElementTree.fromstring(document.encode())
        assert root.get("errors") == "1" and "v99" in root.find(".//error").get("message")
    assert check(zstd, "--tag=v99", "--format=text", expect=2).out == ""
