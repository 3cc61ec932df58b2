import pytest

from tests.check.planting import (
    HIST,
    append,
    check,
    findings,
    function,
    only,
    plant,
    rule,
    rules_with,
)


def test_a_libc_header_is_named_at_upstreams_line(zstd):
    place = plant(zstd, "lib/common/entropy_common.c", '#include "huf.h"', "#include <stdio.h>")
    result = check(zstd, expect=1)
    assert "{}:{}: error: #include <stdio.h>".format(*place) in result.out
    assert "as import failed" in result.out


@pytest.mark.parametrize(
    "call",
    [
        "strtol(text, 0, 10)",
        pytest.param("(long)malloc(3)", marks=pytest.mark.matrix),
        pytest.param("(long)XXH3_64bits(text, 3)", marks=pytest.mark.matrix),
    ],
)
def test_a_name_that_the_kernel_lacks(zstd, call):
    place = append(zstd, HIST, function("long HIST_x(const char* text)", f"return {call};"), call)
    name = call.removeprefix("(long)").partition("(")[0]
    assert name in only(findings(zstd, "import"), "forbidden-name", place)["message"]


def test_a_later_stage_alone_still_shows_why_the_import_fails(zstd):
    place = plant(zstd, HIST, '#include "hist.h"', "#include <stdio.h>")
    report = check(zstd, "--stage", "build", "--json", expect=1).json
    assert [(s["name"], s["status"]) for s in report["stages"]] == [
        ("import", "failed"),
        ("build", "skipped"),
    ]
    assert only(report["findings"], "foreign-include", place)


def test_broken_source_is_a_finding_and_not_a_failure_to_run(zstd):
    place = append(zstd, HIST, "#if NEVER_CLOSED", "#if NEVER_CLOSED")
    assert only(findings(zstd, "import"), "unreadable", place)


def test_a_file_name_that_a_makefile_cannot_hold(zstd):
    (zstd / "lib/common/$(shell x).c").write_text("int x;\n")
    assert "$(shell x).c" in only(findings(zstd, "import"), "unreadable")["message"]


def test_a_stale_rule_warns_and_fails_under_strict(zstd, tmp_path):
    rules = rules_with(tmp_path / "rules", rule("rename", 'names = { NO_SUCH = "other" }'))
    for words, code, severity in (((), 0, "warning"), (("--strict",), 1, "error")):
        stale = only(findings(zstd, "import", "--rules", rules, *words, expect=code), "stale-rule")
        assert (stale["path"], stale["severity"]) == (str(rules / "planted.toml"), severity)


def test_rules_that_never_settle(zstd, tmp_path):
    swap = rule("rename", 'names = { plantedA = "plantedB", plantedB = "plantedA" }')
    place = append(zstd, HIST, "extern int plantedA;", "plantedA")
    found = findings(zstd, "import", "--rules", rules_with(tmp_path / "rules", swap))
    assert "`plantedB` to `plantedA`" in only(found, "not-idempotent", place)["message"]
