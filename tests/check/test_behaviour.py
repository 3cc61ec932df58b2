import re
from dataclasses import replace

import pytest

from freeze_tool.check import behaviour
from freeze_tool.check.harness import Harness
from freeze_tool.check.subject import Subject
from freeze_tool.recipe.load import load_recipe
from freeze_tool.support.files import shipped
from tests.check.planting import (
    DDICT,
    DECOMPRESS,
    findings,
    only,
    plant,
    run_stage,
    subject_of,
    subject_with,
)

COMPRESS = "lib/compress/zstd_compress.c"
DECODED = "    /* Allow caller to get size read */"
TAKE_DICTIONARY = "    ddict->dictID = 0;"
HARNESS = Harness.of(load_recipe().places)


def only_case(monkeypatch, case):
    special = [key for key in ("image_case", "writing_case") if getattr(HARNESS, key) != case]
    harness = replace(HARNESS, cases=(case,), **dict.fromkeys(special, ""))
    monkeypatch.setattr(Subject, "harness", harness)


@pytest.fixture
def caught(zstd, monkeypatch):
    """Plants a fault, and runs only the case that should catch it."""

    def run(case, path, old, new):
        place = plant(zstd, path, old, new)
        only_case(monkeypatch, case)
        return run_stage(behaviour.run_behaviour, subject_of(zstd)), place

    return run


def test_every_case_of_the_harness_is_run():
    listed = re.findall(r"CASE\((\w+)\),", shipped("templates/zstd/check/cases.c").read_text())
    assert sorted(listed) == sorted([*HARNESS.cases, HARNESS.assertion_case])


def test_wrong_bytes_are_traced_to_the_line_that_wrote_them(zstd):
    place = plant(
        zstd,
        DECOMPRESS,
        DECODED,
        "if (op - ostart > 99 && !dctx->validateChecksum) ostart[77] ^= 1;",
    )
    message = only(findings(zstd, "behaviour"), "wrong-result", place)["message"]
    assert "zstd_decompress_dctx gives wrong bytes: byte 77" in message
    assert "written by ZSTD_decompressFrame" in message


def test_a_bad_frame_is_blamed_on_the_compressor(caught):
    old = "ZSTD_memcpy(ostart + flSize, src, srcSize);"
    path = "lib/compress/zstd_compress_literals.c"
    found, _ = caught("levels", path, old, f"{old} ostart[flSize] ^= 1;")
    finding = only(found, "wrong-result")
    assert finding["message"].startswith("the compressor writes a frame")
    assert finding["path"] == COMPRESS


@pytest.mark.matrix
def test_a_checksum_that_only_this_code_agrees_with(caught):
    old = "U32 const checksum = (U32) XXH64_digest(&cctx->xxhState);"
    found, _ = caught("to_zstd", COMPRESS, old, old.replace("(U32) ", "1 ^ (U32)"))
    assert any(
        "the zstd program cannot read what zstd_compress_cctx" in f["message"] for f in found
    )


def test_an_overlapping_copy_in_place(caught):
    old = "ZSTD_memmove(dst, src, srcSize);"
    found, place = caught("in_place", DECOMPRESS, old, old.replace("move", "cpy"))
    assert "memcpy-param-overlap in ZSTD_copyRawBlock" in only(found, "memory", place)["message"]


@pytest.mark.matrix
def test_literals_that_are_stored_over_the_input(caught):
    found, _ = caught("in_place", DECOMPRESS, "ip >= op && ip < oBlockEnd", "0")
    assert any("400000 bytes in place" in f["message"] and f["line"] for f in found)


@pytest.mark.matrix
def test_a_decoder_that_fails_once_the_kernel_is_large(caught):
    limit = 'RETURN_ERROR_IF(op - ostart > (32 << 20), corruption_detected, "");'
    found, _ = caught("image", DECOMPRESS, DECODED, limit)
    finding = only(found, "wrong-result")
    assert "37748736 bytes in place" in finding["message"]
    assert finding["path"] == DECOMPRESS


def test_a_checksum_that_is_not_compared(caught):
    found, _ = caught(
        "checksums", DECOMPRESS, "checkRead != checkCalc", "0 && checkRead != checkCalc"
    )
    assert "misses a wrong checksum" in only(found, "wrong-result")["message"]


def test_a_truncated_frame_that_is_read_past_its_end(caught):
    old = 'RETURN_ERROR_IF(cBlockSize > remainingSrcSize, srcSize_wrong, "");'
    found, _ = caught("damage", DECOMPRESS, old, "")
    assert any("a frame cut at byte" in f["message"] and f["line"] for f in found)


def test_a_workspace_bound_that_is_too_small(caught):
    old = "ZSTD_estimateDCtxSize(void) { return sizeof(ZSTD_DCtx)"
    found, _ = caught("edges", DECOMPRESS, old, f"{old} - 8")
    assert "zstd_init_dctx gives NULL" in only(found, "wrong-result")["message"]


def test_a_small_workspace_that_is_accepted(caught):
    old = "if (workspaceSize < sizeof(ZSTD_DCtx)) return NULL;"
    found, _ = caught("workspaces", DECOMPRESS, old, "")
    assert any("workspaces: decompression" in f["message"] for f in found)


@pytest.mark.parametrize(
    ("code", "kind", "text"),
    [
        ("assert(ddict->dictSize == 1);", "assertion", "assert(ddict->dictSize == 1)"),
        ("ddict->dictID = 1 << ddict->dictSize;", "undefined-behaviour", "shift exponent"),
        (
            "{ int unset[2]; if (unset[ddict->dictSize & 1]) ddict->dictID = 1; }",
            "memory",
            "[MSan]",
        ),
    ],
)
def test_what_only_a_checked_build_sees(caught, code, kind, text):
    found, place = caught("dictionaries", DDICT, TAKE_DICTIONARY, code + TAKE_DICTIONARY)
    assert text in only(found, kind, place)["message"]


@pytest.mark.matrix
def test_an_index_into_upstreams_own_trailing_array_is_a_warning(caught):
    code = "{ struct old { int a[1]; }* p = (void*)&ddict->entropy; p->a[1] = 0; }"
    found, place = caught("from_zstd", DDICT, TAKE_DICTIONARY, code + TAKE_DICTIONARY)
    assert found == [only(found, "flexible-array", place)]
    assert found[0]["severity"] == "warning"


@pytest.mark.matrix
@pytest.mark.parametrize(
    ("new", "text"), [("WARN_ON(holds)", "fires when its condition holds"), ("0", "is silent")]
)
def test_an_assert_shim_with_the_wrong_sense(new, text):
    shim = "lib/zstd/common/zstd_deps.h"
    finding = only(
        run_stage(behaviour.run_behaviour, subject_with(shim, "WARN_ON(!(holds))", new)),
        "wrong-result",
    )
    assert text in finding["message"]
    assert finding["path"] == shim


@pytest.mark.matrix
def test_a_wrapper_that_takes_a_pledge_of_0_literally(monkeypatch):
    only_case(monkeypatch, "pledges")
    subject = subject_with("lib/zstd/zstd_compress_module.c", " || !pledged_src_size", "")
    assert (
        "which must mean unknown"
        in only(run_stage(behaviour.run_behaviour, subject), "wrong-result")["message"]
    )


@pytest.mark.matrix
def test_an_endless_loop_is_named(caught, monkeypatch):
    monkeypatch.setattr(behaviour, "CPU_SECONDS", 1)
    found, place = caught("dictionaries", DDICT, TAKE_DICTIONARY, "while (ddict->dictSize) {}")
    assert "was in ZSTD_loadEntropy_intoDDict" in only(found, "timeout", place)["message"]
