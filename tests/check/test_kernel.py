import pytest

from freeze_tool.check import kernel
from tests.check.planting import HIST, check, findings, function, only, plant
from tests.support import inputs
from tests.support.run import edit, slim_kernel

BASE = ("--base-upstream", inputs.root() / f"upstream-{inputs.RELEASES[-1]}")


@pytest.fixture(autouse=True)
def base_is_there():
    inputs.upstream()


def test_a_conflict_with_the_kernels_own_change_is_at_upstreams_line(zstd, tmp_path):
    tree = slim_kernel("6.12", tmp_path / "linux")
    old = "unsigned largestCount=0;"
    edit(tree / "lib/zstd/compress/hist.c", old, "unsigned largestCount=1;")
    place = plant(zstd, HIST, old, "unsigned largestCount=2;")
    finding = only(findings(zstd, "kernel", "--kernel", tree, *BASE), "conflict", place)
    assert "lib/zstd/compress/hist.c:" in finding["hint"]


def test_a_folder_that_is_no_kernel(zstd, tmp_path):
    assert "not a Linux source tree" in check(zstd, "--kernel", tmp_path, expect=2).err


@pytest.mark.parametrize(("condition", "warnings"), [("!(x)", 0), ("(x)", 1)])
def test_the_inverted_assert_that_linux_once_had(condition, warnings):
    path = "lib/zstd/common/zstd_deps.h"
    shim = {path: (inputs.kernel("6.1") / path).read_text().replace("!(x)", condition)}
    assert [finding.path for finding in kernel.inverted_assert(shim, shim)] == [path] * warnings


@pytest.mark.matrix
@pytest.mark.parametrize(
    ("version", "base"), [("6.1", ["--base=v1.4.9", "--discard-local"]), ("6.12", [])]
)
def test_kbuild_compiles_the_merged_library_and_its_callers(version, base):
    words = ("--tag=v1.5.7", "--stage=kernel", "--kernel", inputs.kernel(version), "--json")
    (stage,) = check(inputs.upstream(), *words, *base, expect=0).json["stages"]
    assert {"lib/compress/zstd_preSplit.c", "fs/btrfs/zstd.c"} <= set(stage["built"])


@pytest.mark.matrix
def test_a_name_that_only_the_real_headers_take(zstd):
    code = function(
        "int HIST_x(int a)", "int const __always_unused = a;", "return __always_unused;"
    )
    path, line = plant(zstd, HIST, "unsigned HIST_isError", f"{code}\nunsigned HIST_isError")
    found = findings(zstd, "kernel", "--kernel", inputs.kernel("6.12"), *BASE)
    assert (path, line + 3) in [(f["path"], f["line"]) for f in found if f["severity"] == "error"]
