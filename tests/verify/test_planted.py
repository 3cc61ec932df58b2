"""Real kbuild and real boots of Linux 6.12, with faults planted."""

from pathlib import Path

import pytest

from freeze_tool.verify.result import load
from tests.support.run import freeze
from tests.verify import plants
from tests.verify.plants import causes

MODULES = ("--arch", "x86_64", "--config", "modules")
pytestmark = pytest.mark.matrix


def verify(folder, planted, *words, expect=1, env=None):
    return plants.run("verify", folder, planted, *words, expect=expect, env=env)


def statuses(result, kernel):
    (boot,) = result["boots"]
    return {each["name"]: each["status"] for each in boot["checks"] if each["kernel"] == kernel}


def test_a_missing_export_a_large_frame_and_a_warning(tmp_path):
    result = verify(tmp_path, [plants.MISSING_EXPORT, plants.BIG_FRAME, plants.WARNING], *MODULES)
    assert "`HUF_readStats`" in causes(result, "missing-export")[0]
    (frame,) = causes(result, "stack-frame")
    assert "big_frame() is 41" in frame and "limit of 2048" in frame
    (warning,) = causes(result, "warning")
    assert "forgotten" in warning
    assert "$ make " in Path(result["builds"][0]["after"]["log"]).read_text()
    assert "--config=modules" in (tmp_path / "logs/command.txt").read_text()


def test_a_decoder_that_corrupts_one_byte_builds_cleanly_and_fails_in_the_guest(tmp_path):
    result = verify(tmp_path, [plants.CORRUPT_PAGES], *MODULES, "--boot", "-o", tmp_path / "r.json")
    assert [build["status"] for build in result["builds"]] == ["passed"]
    assert result["boots"][0]["zstd_kernel"]
    shared = {"btrfs": "failed", "squashfs": "failed", "f2fs": "passed", "zram": "passed"}
    shared["crypto"] = "passed"
    assert statuses(result, "modules") == {**shared, "separate-modules": "passed"}
    builtin = {"initramfs": "passed", "btrfs-from-old": "failed", "pstore": "skipped"}
    assert statuses(result, "builtin") == {**shared, **builtin}
    assert all("corrupt at byte 0x64" in cause for cause in causes(result, "boot"))
    assert "freeze: fail" in Path(result["findings"][0]["hint"].split(" is ")[1]).read_text()
    assert load(tmp_path / "r.json").failed


def test_the_corrupt_decoder_is_in_both_of_arms_guests(tmp_path):
    """There the image is put into its stub by a source file that never changes."""
    result = verify(tmp_path, [plants.CORRUPT_PAGES], "--arch=arm", "--config=modules", "--boot")
    assert [statuses(result, kind)["btrfs"] for kind in ("builtin", "modules")] == ["failed"] * 2


def test_an_object_missing_from_the_makefile(tmp_path):
    result = verify(tmp_path, [plants.MISSING_OBJECT], *MODULES)
    first = result["findings"][0]
    assert (first["kind"], first["path"]) == ("not-built", "lib/zstd/compress/zstd_ldm.c")
    assert any("ZSTD_ldm_" in cause for cause in causes(result, "undefined"))


def test_a_missing_export_that_only_a_caller_needs(tmp_path):
    result = verify(tmp_path, [plants.MISSING_API_EXPORT], *MODULES, "--config", "callers")
    paths = {each["path"] for each in result["findings"] if "zstd_compress_cctx" in each["message"]}
    assert {"include/linux/zstd.h", "crypto/zstd.c"} <= paths
    assert result["builds"][0]["exports"] == {"added": [], "removed": ["zstd_compress_cctx"]}


def test_a_64_bit_division_fails_on_i386_alone(tmp_path):
    result = verify(tmp_path, [plants.DIVISION], *MODULES, "--arch", "i386")
    assert [build["status"] for build in result["builds"]] == ["passed", "failed"]
    assert "__udivdi3" in causes(result, "division")[0]


def test_the_pre_boot_decompressor_is_linked(tmp_path):
    plant = "lib/zstd/decompress_sources.h", '#include "decompress/zstd_ddict.c"\n', ""
    result = verify(tmp_path, [plant], "--config", "preboot")
    assert any("DDict" in cause for cause in causes(result, "undefined"))


@pytest.mark.parametrize(
    ("plant", "cause"),
    [
        (plants.OOPS, "NULL pointer dereference"),
        (plants.HANG, "it hung"),
        (plants.CORRUPT_EVERYTHING, "the kernel does not boot"),
    ],
    ids=["oops", "hang", "pre-boot"],
)
def test_a_guest_that_dies(tmp_path, plant, cause):
    result = verify(tmp_path, [plant], *MODULES, "--boot", "--timeout", "30")
    assert cause in causes(result, "boot")[0]


def test_a_comment_is_never_flagged(tmp_path):
    for turn in range(5):
        path, old, new = plants.COMMENT
        plant = path, old, new.replace("comment", f"comment {turn}")
        result = verify(tmp_path, [plant], *MODULES, "--boot", expect=0)
        assert result["findings"] == [] and result["boots"][0]["status"] == "passed"


def test_each_patch_of_a_series_must_build(tmp_path):
    series, (path, export, _) = tmp_path / "series", plants.MISSING_EXPORT
    series.mkdir()
    plants.patch(series / "1.patch", (path, export, "/* gone */\n"))
    broken = plants.linux().read(path).replace(export, "/* gone */\n")
    tree = plants.linux().overlaid({path: broken})
    plants.patch(series / "2.patch", (path, "/* gone */\n", export), tree=tree)
    words = ("verify", "--kernel", tree.root, "--patch", series, *MODULES, "--json")
    result = freeze(*words, expect=1).json
    assert [build["status"] for build in result["builds"]] == ["failed", "passed"]
    assert all("patch 1]" in finding["message"] for finding in result["findings"])


def test_a_warning_in_a_module_of_an_old_tree(tmp_path):
    tree, include = plants.linux("5.10"), '#include "error_private.h"\n'
    plant = "lib/zstd/zstd_common.c", include, f"{include}static int forgotten;\n"
    patch = plants.patch(tmp_path / "p", plant, tree=tree)
    result = freeze("verify", "--kernel", tree.root, "--patch", patch, *MODULES, "--json", expect=1)
    assert "forgotten" in causes(result.json, "warning")[0]
