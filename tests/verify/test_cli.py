"""What `verify` and `bench` do before any build, and their exit codes."""

import pytest

from freeze_tool.cli import bench, verify
from freeze_tool.support.errors import Finding
from freeze_tool.verify.result import BootResult, Check
from tests.support.run import freeze
from tests.verify import plants
from tests.verify.results import benchmark, build, verification


@pytest.fixture
def candidate(tmp_path):
    patch = plants.patch(tmp_path / "a.patch", plants.COMMENT)
    return {"FREEZE_KERNEL": str(plants.linux().root), "FREEZE_PATCH": str(patch)}


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("verify --arch vax", "Choose from x86_64"),
        ("verify --config all", "unknown configuration 'all'"),
        ("verify --patch /absent", "cannot read /absent"),
        ("verify -o /", "cannot save the result"),
        ("bench --kernel /", "not a Linux source tree"),
        ("bench --corpus /absent", "the corpus /absent is absent"),
        ("bench --rounds 03", "3 rounds cannot tell a change from noise"),
        ("verify --bot", "unrecognized arguments: --bot"),
        ("bench --workload disk", "invalid choice: 'disk'"),
    ],
)
def test_bad_input_is_exit_2_or_in_a_bisection_125(candidate, words, complaint):
    assert complaint in freeze(*words.split(), env=candidate, expect=2).err
    skipped = freeze(*words.split(), "--json", env={**candidate, "FREEZE_BISECT": "1"}, expect=125)
    assert complaint in skipped.err and skipped.json["ok"] is False


def test_other_commands_keep_their_exit_codes_in_a_bisection():
    assert "unrecognized" in freeze("doctor", "--bot", env={"FREEZE_BISECT": "1"}, expect=2).err


def test_a_missing_tool_is_not_a_verdict(candidate, tmp_path):
    env = {**candidate, "FREEZE_BISECT": "1", "PATH": str(tmp_path)}
    for command in ("verify", "bench"):
        assert "apt-get install" in freeze(command, env=env, expect=125).err


@pytest.mark.parametrize("words", ["verify -j 0", "bench --levels 5-2", "bench --threshold nan"])
def test_bad_numbers(candidate, words):
    assert "is not a" in freeze(*words.split(), env=candidate, expect=2).err


def test_a_patch_for_another_tree(candidate, tmp_path):
    (tmp_path / "a.patch").write_text("--- a/Makefile\n+++ b/Makefile\n@@ -1 +1 @@\n-no\n+yes\n")
    assert "does not apply to Makefile" in freeze("verify", env=candidate, expect=2).err


def codes(command, result):
    return [command.exit_code(result, bisecting=bisecting) for bisecting in (False, True)]


def test_verify_skips_only_what_it_could_not_judge():
    def booted(check):
        boot = BootResult("x86_64", "failed", checks=(Check(check, "builtin", "failed"),))
        return verification(["d"], [build()], [boot], found)

    found = (Finding("compile", "x"),)
    assert codes(verify, verification(["d"], [build()])) == [0, 0]
    assert codes(verify, verification(["d"], [build()], unjudged=("x",))) == [2, 125]
    assert codes(verify, verification(["d"], [build()], (), found, ("x",))) == [1, 1]
    assert codes(verify, booted("build")) == [1, 125]
    assert codes(verify, booted("zram")) == [1, 1]


def test_bench_skips_only_what_it_could_not_time():
    assert codes(bench, benchmark("d")) == [0, 0]
    assert codes(bench, benchmark("d", (Finding("slowdown", "x"),))) == [1, 1]
    assert codes(bench, benchmark("d", (Finding("compile", "x"),), timed=False)) == [1, 125]
    assert codes(bench, benchmark("d", (Finding("noisy", "x", severity="warning"),))) == [0, 125]
