"""Real kbuild objects of Linux 6.12, with faults planted."""

import pytest

from freeze_tool.verify.result import load
from tests.support.run import freeze
from tests.verify import plants
from tests.verify.plants import causes

QUICK = ("--workload", "btrfs", "--levels", "1,3", "--size", "1")
PARAMETERS = plants.COMPRESS, "\treturn ZSTD_getParams(level, estimated_src_size, 0);"


def bench(folder, planted, *words, expect=1, env=None):
    return plants.run("bench", folder, planted, *words, expect=expect, env=env)


def test_a_slowed_match_finder(tmp_path):
    """The plant costs several times the threshold, so no machine's speed decides this."""
    result = bench(tmp_path, [plants.SLOW_MATCH_FINDER], *QUICK, "--threshold", "15")
    (cause,) = causes(result, "slowdown")
    assert cause.startswith("btrfs, level 3: compression is")
    assert [row["codec"] for row in result["rows"]] == ["zstd", "zstd", "zlib", "lzo", "lzo-rle"]
    assert all(row["after"]["ratio"] > 1.5 for row in result["rows"])
    assert 5 in [level for level in range(2, 16) if shrinking_levels(result, level)]
    assert not load(tmp_path / "logs/result.json").ok


def shrinking_levels(result, level):
    sizes = result["workspaces"]["btrfs"]["before"]
    return sizes[level - 1] < sizes[level - 2]


@pytest.mark.matrix
def test_a_worse_ratio_and_a_new_dip(tmp_path):
    plant = *PARAMETERS, PARAMETERS[1].replace("(level", "(level == 3 ? -5 : level")
    result = bench(tmp_path, [plant], *QUICK)
    assert "level 3: the ratio is" in causes(result, "ratio")[0]
    assert "at level 2 to" in causes(result, "workspace")[0]


@pytest.mark.matrix
@pytest.mark.parametrize(
    ("plant", "kind", "cause"),
    [
        (plants.CORRUPT_PAGES, "round-trip", "corrupt"),
        (plants.OOPS, "round-trip", "SIGSEGV"),
        (plants.MISSING_OBJECT, "undefined", "ZSTD_ldm_"),
    ],
    ids=["corrupt", "crash", "link"],
)
def test_code_that_cannot_be_timed(tmp_path, plant, kind, cause):
    assert cause in causes(bench(tmp_path, [plant], *QUICK), kind)[0]
    bench(tmp_path, [plant], *QUICK, expect=125, env={"FREEZE_BISECT": "1"})


@pytest.mark.matrix
@pytest.mark.parametrize("same_code", [True, False], ids=["comment", "code that only moved"])
def test_a_harmless_patch_is_not_flagged_in_five_runs(tmp_path, same_code):
    for _ in range(5):
        result = bench(tmp_path, [plants.COMMENT if same_code else plants.DIVISION], expect=0)
        assert result["identical_code"] == same_code


@pytest.mark.matrix
def test_the_api_from_before_the_wrappers(tmp_path):
    tree = plants.linux("5.10")
    patch = plants.patch(tmp_path / "p", ("lib/zstd/Makefile", "-O3", "-O0"), tree=tree)
    result = freeze("bench", "--kernel", tree.root, "--patch", patch, *QUICK, "--json", expect=1)
    assert causes(result.json, "slowdown")
