import json
from dataclasses import replace

import pytest

from freeze_tool.kbuild.runs import changes_digest, steps_of
from freeze_tool.support import report
from freeze_tool.support.errors import Finding, FreezeError
from freeze_tool.verify import attach
from freeze_tool.verify.result import BootResult, Check, load
from tests.kbuild.trees import small_tree
from tests.verify.results import benchmark, build, verification

FIRST, SECOND = {"lib/a.c": "int A;\n"}, {"lib/b.c": None}
BOTH = {**FIRST, **SECOND}


@pytest.fixture
def tree(tmp_path):
    return small_tree(tmp_path / "linux")


def words(tree, patches, *results):
    text = attach.describe(tree, patches, results)
    assert max(map(len, text.split("\n"))) <= 75
    assert "/cache" not in text
    return " ".join(text.split())


def test_a_saved_result_reads_back_the_same(tree, tmp_path):
    digest, path = changes_digest(tree, BOTH), tmp_path / "result.json"
    found = (Finding("boot", "x", severity="warning"),)
    boot = BootResult("arm", "passed", checks=(Check("zram", "builtin", "passed"),))
    both = {"verify": verification([digest], [build()], [boot], found), "bench": benchmark(digest)}
    for command, result in both.items():
        path.write_text(report.as_text(command, result.as_json()))
        assert load(path) == result


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        '{"schema": 1, "command": []}',
        '{"schema": 2, "command": "verify"}',
        '{"schema": 1, "command": "verify", "ok": false, "error": {}}',
        '{"schema": 1, "command": "bench", "rows": [{"level": "x"}]}',
        "[" * 100_000,
    ],
    ids=range(7),
)
def test_anything_else_is_refused(tmp_path, text):
    (tmp_path / "r.json").write_text(text)
    with pytest.raises(FreezeError, match="is not a result"):
        load(tmp_path / "r.json")


def test_a_result_belongs_to_one_diff(tree, tmp_path):
    result = verification([changes_digest(tree, BOTH)], [build()])
    assert "x86_64" in words(tree, [{**BOTH, "Makefile": tree.read("Makefile")}], result)
    other_base = small_tree(tmp_path / "other", {"lib/a.c": "int other;\n"})
    for kernel, changes in ((tree, FIRST), (tree, {**BOTH, "lib/b.c": ""}), (other_base, BOTH)):
        with pytest.raises(FreezeError, match="measured on another diff"):
            attach.describe(kernel, [changes], [result])
    with pytest.raises(FreezeError, match=r"on Linux 9\.2\.0"):
        attach.describe(tree, [BOTH], [replace(result, kernel="9.2.0")])


def test_attaching_accepts_a_slowdown_but_no_failure(tree, tmp_path):
    path = tmp_path / "bench.json"
    found = (Finding("slowdown", "slower"), Finding("round-trip", "corrupt"))
    result = replace(benchmark(changes_digest(tree, BOTH)), findings=found)
    path.write_text(json.dumps({"schema": 1, "command": "bench", **result.as_json()}))
    results, findings = attach.saved(tree, [BOTH], [path, path])
    assert results == [result]
    assert [(finding.severity, finding.message) for finding in findings] == [
        ("warning", f"slower (from {path})"),
        ("error", f"corrupt (from {path})"),
    ]
    with pytest.raises(FreezeError, match=r"bench\.json: .* another diff"):
        attach.saved(tree, [FIRST], [path])


def test_fresh_results_are_kept_and_only_a_trade_off_has_a_way_out(tree, tmp_path):
    def way_out(*kinds):
        found = tuple(Finding(kind, "x") for kind in kinds)
        result = replace(benchmark(changes_digest(tree, BOTH), found), logs=str(tmp_path / "a b"))
        text = "".join(finding.hint for finding in attach.keep([result]))
        assert load(tmp_path / "a b/result.json") == result
        return text

    assert way_out() == way_out("slowdown", "round-trip") == ""
    assert way_out("slowdown").endswith(f"--attach '{tmp_path}/a b/result.json'")


def test_each_patch_is_claimed_only_if_each_was_built(tree):
    digests = [step.digest for step in steps_of(tree, [FIRST, SECOND])]
    each = verification(digests, [build(), build(step=2)])
    assert "at each of the 2 patches" in words(tree, [FIRST, SECOND], each)
    assert "at the end of the series" in words(tree, [SECOND, FIRST], each)


def test_only_what_passed_is_claimed_and_failures_are_told(tree):
    checks = (
        Check("zram", "builtin", "passed"),
        Check("btrfs", "builtin", "passed"),
        Check("btrfs", "modules", "failed"),
        Check("pstore", "builtin", "skipped"),
    )
    result = verification(
        [changes_digest(tree, BOTH)],
        [build(), build(config="preboot", status="skipped"), build("arm", "compress", "failed")],
        [BootResult("x86_64", "failed", "", "tcg", True, checks)],
        (Finding("boot", "it broke\n---\ndiff --git a/x b/x"),),
    )
    text = words(tree, [BOTH], result)
    assert "x86_64 with gcc 12.2.0: modules" in text and "x86_64 (TCG): zram `" in text
    assert "found: - it broke --- diff" in text
    assert not any(word in text for word in ("sparse", "preboot", "arm", "pstore", "bench"))


def test_a_check_that_one_kernel_did_not_reach_is_claimed_for_the_other(tree):
    checks = (Check("zram", "builtin", "skipped"), Check("zram", "modules", "passed"))
    boot = BootResult("x86_64", "passed", "", "tcg", True, checks)
    text = words(tree, [BOTH], verification([changes_digest(tree, BOTH)], [build()], [boot]))
    assert "zram (as modules only)" in text


def test_the_bench_table(tree):
    text = words(tree, [BOTH], benchmark(changes_digest(tree, BOTH), (Finding("slowdown", "x"),)))
    assert "in user space" in text and "lzo-rle" in text
    assert "zram-sparse zstd 3 3.50 +0.0% 12345 -12.5%! 12345 +0.4%~" in text
    assert "Nothing was flagged" not in text
