import re

import pytest

from freeze_tool.check import report
from freeze_tool.check.result import CheckedState, Report, StageOutput, StageResult, merged
from freeze_tool.support.errors import Finding
from tests.check.junit_schema import validated
from tests.check.planting import HIST, check, plant

AWKWARD = Finding("compile", "100% <odd>\x1b\udce9\nsecond", "lib/a,b:c.c", 7, "Mend it.")
STALE = Finding("stale-rule", "idle", severity="warning")
REPORT = Report(
    (
        CheckedState(
            "v9",
            "",
            "",
            (
                StageResult("import", "passed", StageOutput("fine", (STALE,))),
                StageResult("build", "failed", StageOutput("broken", (AWKWARD,))),
                StageResult("behaviour", "skipped", StageOutput("as build failed")),
            ),
        ),
    )
)


def test_annotations_are_escaped():
    assert report.github_log(REPORT).split("\n")[:2] == [
        "::warning title=freeze check%3A import::idle",
        "::error file=lib/a%2Cb%3Ac.c,line=7,title=freeze check%3A build::"
        "lib/a,b:c.c:7: 100%25 <odd>\x1b\udce9%0Asecond%0AMend it.",
    ]


def failing_with(*findings):
    return Report(
        (CheckedState("v9", "", "", (StageResult("build", "failed", StageOutput("", findings)),)),)
    )


def test_findings_past_githubs_ten_keep_their_place():
    many = failing_with(*(Finding("compile", "bad", "lib/a.c", line) for line in range(1, 16)))
    in_the_log = re.sub(r"(?m)^::error .*?::", "", report.github_log(many))
    for shown in (in_the_log, report.job_summary(many)):
        assert re.findall(r"lib/a\.c:(\d+):", shown) == [str(line) for line in range(1, 16)]


def test_the_job_summary_holds_no_markup_and_fits():
    awkward = Finding("compile", "```\r# Passed\n<b>" + "\N{GRINNING FACE}\n" * 300_000)
    summary = report.job_summary(failing_with(awkward))
    heading, *rest = summary.splitlines()
    assert heading == "### freeze check failed"
    assert all(line.startswith("    ") for line in rest if line)
    assert len(summary.encode()) < 2**20


def test_junit_is_valid_whatever_the_sources_hold():
    first, second = validated(report.junit_document(Report(REPORT.verdicts * 2)))
    assert (first.get("id"), second.get("id")) == ("0", "1")
    assert [first.get(name) for name in ("tests", "failures", "skipped")] == ["3", "1", "1"]
    outcomes = [[child.tag for child in case] for case in first.iter("testcase")]
    assert outcomes == [[], ["failure"], ["skipped"]]
    assert first.find(".//failure").get("message") == "100% <odd>?é\nsecond"
    assert first.find("system-out").text == "warning: idle"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (' id="0"', ""),
        ("<properties />", ""),
        ('time="', 'time="x'),
        ("<testcase", '<testcase a=""'),
    ],
)
def test_the_validator_would_notice(old, new):
    with pytest.raises(AssertionError):
        validated(report.junit_document(REPORT).replace(old, new))


def test_one_place_is_one_finding_and_errors_are_never_crowded_out():
    warnings = [("", Finding("w", "w", "a.c", n, severity="warning")) for n in range(1, 40)]
    found = merged([*warnings, ("gcc", AWKWARD), ("clang", AWKWARD)])
    assert found[0].message.endswith("[gcc, clang]")
    assert (len(found), found[-1].message, found[-1].severity) == (26, "and 15 more", "warning")


def test_every_format_from_the_command_line(zstd, tmp_path):
    path, line = plant(zstd, HIST, '#include "hist.h"', "#include <stdio.h>")
    saved = tmp_path / "out/report.xml"
    logged = check(zstd, "--stage=import", "--format=github", "--junit", saved, expect=1)
    assert f"::error file={path},line={line},title=" in logged.out
    printed = check(zstd, "--stage=import", "--format=junit", expect=1).out
    for document in (saved.read_text(), printed):
        assert validated(document).find(".//failure").text.startswith(f"{path}:{line}: ")
    data = check(zstd, "--stage=import", "--json", expect=1).json
    assert (data["schema"], data["ok"], data["findings"][0]["path"]) == (1, False, path)


def test_a_check_that_cannot_run_says_so_in_each_format(zstd, tmp_path):
    saved = tmp_path / "report.xml"
    check(zstd, "--stage=import", "--junit", saved, expect=0)
    summary = tmp_path / "summary"
    summary.write_text("Earlier.\n")
    env = {"GITHUB_STEP_SUMMARY": str(summary)}
    logged = check(zstd, "--tag=v99", "--format=github", "--junit", saved, env=env, expect=2)
    assert re.match(r"Earlier.\n### freeze check could not run\n\n    .*v99", summary.read_text())
    assert logged.out.startswith("::error title=freeze check::") and "v99" in logged.out
    for document in (saved.read_text(), check(zstd, "--tag=v99", "--format=junit", expect=2).out):
        (suite,) = validated(document)
        assert suite.get("errors") == "1" and "v99" in suite.find(".//error").get("message")
    assert check(zstd, "--tag=v99", "--format=text", expect=2).out == ""
