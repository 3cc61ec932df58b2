"""--from-kernel and --keep-exports with real kernels. Their details are tested on the toy."""

import pytest

from freeze_tool.glue.editing import AdaptationKind
from tests.support import inputs
from tests.support.importing import library, run_import
from tests.support.run import git, slim_kernel


def _differing(kernel, reference):
    git(kernel, "am", "../zstd.patch")
    return {path for path, data in library(kernel).items() if data != reference.files.get(path)}


@pytest.mark.matrix
def test_a_stable_tree_takes_mainlines_tuning(kernel, reference, tmp_path):
    mainline = slim_kernel("mainline", tmp_path / "mainline", under_git=False)
    changes = run_import(kernel, "--from-kernel", mainline, "--json").json["from_kernel"]["changes"]
    assert {c["where"] for c in changes if c["status"] == "taken"} == {
        "ZSTD_resolveRowMatchFinderMode"
    }
    assert "DYNAMIC_BMI2" in {c["where"] for c in changes if c["status"] == "in both"}
    path = "lib/zstd/compress/zstd_compress.c"
    assert _differing(kernel, reference) == {path}

    def function(tree):
        text = (tree / path).read_text().partition(" ZSTD_resolveRowMatchFinderMode(")[2]
        return text.partition("\n}")[0]

    assert function(kernel) == function(mainline) != function(reference.tree)


def test_the_allocators_stay_exported(kernel, reference):
    report = run_import(kernel, "--keep-exports", "--json").json
    assert not [
        note for note in report["adaptations"] if note["kind"] == AdaptationKind.WRAPPER_ADDED
    ]
    (change,) = report["interface"]
    assert change["message"].startswith("ZSTD_frameHeader goes from 40 to 48 bytes")
    path = "lib/zstd/zstd_common_module.c"
    # The other three have upstream's new wrappers in a plain import.
    wrappers = {f"lib/zstd/zstd_{way}compress_module.c" for way in ("", "de")}
    assert {path} <= _differing(kernel, reference) <= {path, *wrappers, "include/linux/zstd.h"}
    text = (kernel / path).read_text()
    for name in ("ZSTD_customMalloc", "ZSTD_customCalloc", "ZSTD_customFree"):
        assert f"{name}_inline(" in text and f"EXPORT_SYMBOL_GPL({name});" in text
    assert run_import(kernel, "--keep-exports", "--json").json["up_to_date"]


@pytest.mark.matrix
def test_the_trees_own_genksyms_gives_the_crcs(tmp_path):
    words = ("--keep-exports", "--json", "-o", tmp_path / "zstd.patch")
    compared = run_import(inputs.kernel("6.12"), *words).json["abi"]
    assert compared["crcs_compared"] > 40
    assert [each["symbol"] for each in compared["crcs"]] == [
        "ZSTD_getErrorCode",
        "ZSTD_getErrorName",
        "ZSTD_isError",
        "zstd_get_error_code",
        "zstd_get_frame_header",
    ]
