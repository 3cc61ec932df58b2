"""`freeze import` on real releases and real kernels."""

import re
import shutil
import subprocess
import sys

import pytest

from freeze_tool.csource import lexer
from freeze_tool.csource.items import items
from freeze_tool.patch.provenance import read_provenance
from tests.support import inputs
from tests.support.importing import diff_of, library, run_import, statuses, without_base_commit
from tests.support.run import commit_all, edit, git, slim_kernel, snapshot

ZRAM_WRAPPERS = """
    zstd_default_clevel zstd_get_cparams zstd_create_cctx_advanced zstd_free_cctx
    zstd_create_cdict_byreference zstd_free_cdict zstd_compress_using_cdict
    zstd_create_dctx_advanced zstd_free_dctx zstd_create_ddict_byreference zstd_free_ddict
    zstd_decompress_using_ddict
"""


def test_one_patch_goes_in_and_comes_out_again(kernel):
    before = snapshot(kernel)
    run_import(kernel, cleanups=True)
    assert snapshot(kernel) == before

    git(kernel, "am", "../zstd.patch")
    assert git(kernel, "log", "--format=%s") == "zstd: Import upstream v1.5.7\nLinux 6.12"
    assert "memzero_page(" in git(kernel, "show", "--", "fs/squashfs/file.c")
    assert "fs/squashfs/file.c" in git(kernel, "log", "-1", "--format=%b")

    git(kernel, "revert", "--no-edit", "HEAD")
    assert snapshot(kernel) == before
    assert run_import(kernel, "--json").json["base"]["name"] == "v1.5.2"


def test_the_kernels_own_changes_survive(reference):
    condition = reference.files["lib/zstd/common/portability_macros.h"].decode()
    assert re.search(r"__GNUC__ >= 11\)\) \\\n.*defined\(__i386__\)", condition)
    assert reference.outcome.json["kernel_wrappers"] == sorted(ZRAM_WRAPPERS.split())
    modules = b"".join(data for path, data in reference.files.items() if "_module.c" in path)
    for name in ZRAM_WRAPPERS.split():
        assert f"EXPORT_SYMBOL({name});".encode() in modules
        assert f"{name}(".encode() in reference.files["include/linux/zstd.h"]
    assert statuses(reference.outcome) >= {
        ("DYNAMIC_BMI2", "kept"),
        ("FSE_DecompressWksp", "superseded"),
        ("ZSTD_decompressFrame", "already upstream"),
        ("HUF_fillDTableX2", "already upstream"),
    }


def test_the_message(reference):
    body = git(reference.tree, "log", "-1", "--format=%b")
    prose, _, trailers = body.rpartition("\n\n")
    assert max(map(len, prose.split("\n"))) <= 75
    assert "not signed" in " ".join(prose.split())
    assert "Signed-off-by" not in body
    assert str(inputs.root()) not in body
    assert git(reference.tree, "log", "-1", "--format=%(trailers)") == trailers
    recorded = read_provenance(body)
    assert recorded.target.commit == git(inputs.upstream(), "rev-parse", "v1.5.7^{commit}")
    assert (recorded.base.name, recorded.options) == ("v1.5.2", ("--no-cleanups",))


def test_the_command_in_the_message_makes_the_same_bytes(reference, kernel):
    command = re.search(r"freeze import ((?:.*\\\n)*.*)", reference.patch.read_text())[1]
    words = command.replace("\\\n", " ").split()
    run_import(kernel, *words, tag=None, cwd=kernel, env={"SOURCE_DATE_EPOCH": "1700000000"})
    assert without_base_commit(kernel / "zstd.patch") == without_base_commit(reference.patch)


def test_signing_off(kernel):
    run_import(kernel, "-s", "--apply")
    assert git(kernel, "log", "-1", "--format=%b").endswith(
        "Signed-off-by: freeze tests <tests@example.invalid>"
    )


def test_a_fix_that_reaches_upstream_later_survives(kernel):
    outcome = run_import(kernel, "--apply", "--json", tag="v1.5.5")
    assert ("ZSTD_createCDict_advanced2", "kept") in statuses(outcome)
    text = (kernel / "lib/zstd/compress/zstd_compress.c").read_text()
    assert "customMem);\n    if (!cdict)\n        return NULL;\n" in text


@pytest.mark.parametrize(
    "under_git", [True, pytest.param(False, marks=pytest.mark.matrix)], ids=["git", "plain"]
)
def test_two_steps_give_what_one_gives_and_then_it_is_up_to_date(reference, tmp_path, under_git):
    kernel = slim_kernel("6.12", tmp_path / "linux", under_git=under_git)
    run_import(kernel, "--apply", tag="1.5.5")
    second = run_import(kernel, "--apply", "--json").json
    assert second["base"]["how"] == ("provenance" if under_git else "version")
    assert library(kernel) == reference.files

    stale = (tmp_path / "zstd.patch").read_bytes()
    again = run_import(kernel)
    assert "up to date" in again.out
    assert "zstd.patch is stale" in again.err
    assert (tmp_path / "zstd.patch").read_bytes() == stale


def test_the_same_release_in_another_form_is_not_called_an_update(reference, kernel):
    git(kernel, "am", reference.patch)
    edit(
        kernel / "lib/zstd/common/bitstream.h",
        "#if defined(__x86_64__)\n",
        "#if defined(__x86_64__) || defined(_M_X64)\n",
    )
    commit_all(kernel, "zstd: As another tool leaves it")
    run_import(kernel, "--apply")
    assert git(kernel, "log", "-1", "--format=%s") == "zstd: Reimport upstream v1.5.7"
    assert git(kernel, "log", "-1", "--format=%b").startswith("Bring the tree's copy")
    assert library(kernel) == reference.files


@pytest.mark.matrix
def test_a_downgrade_needs_its_flag_and_drops_newer_wrappers(kernel, tmp_path):
    run_import(kernel, "--apply")
    assert "--allow-downgrade" in run_import(kernel, tag="v1.5.4", expect=2).err
    outcome = run_import(kernel, "--apply", "--allow-downgrade", "--json", tag="v1.5.4")
    assert ("DYNAMIC_BMI2", "kept") in statuses(outcome)
    wrappers = (kernel / "lib/zstd/zstd_compress_module.c").read_text()
    assert "sequences_and_literals" not in wrappers
    assert "zstd_free_cdict" in wrappers
    assert not (kernel / "lib/zstd/compress/zstd_preSplit.c").exists()
    assert "preSplit" not in (kernel / "lib/zstd/Makefile").read_text()


@pytest.mark.matrix
def test_6_1_needs_its_own_base_or_flags(tmp_path):
    kernel = slim_kernel("6.1", tmp_path / "linux")
    assert "has no tag v1.4.10" in run_import(kernel, expect=2).err
    assert not (tmp_path / "zstd.patch").exists()

    outcome = run_import(kernel, "--base", "v1.4.9", "--discard-local", "--apply", "--json")
    lost = [c for c in outcome.json["kernel_changes"] if c["status"] == "discarded"]
    assert lost
    assert all("possibly upstream's" in change["reason"] for change in lost)
    files = {path: data.decode() for path, data in library(kernel).items()}
    assert "<asm/unaligned.h>" in files["lib/zstd/common/mem.h"]
    assert " U8;" in files["lib/zstd/common/mem.h"]
    assert "EXPORT_SYMBOL" not in files["lib/zstd/common/entropy_common.c"]
    assert "EXPORT_SYMBOL_GPL(FSE_readNCount);" in files["lib/zstd/zstd_common_module.c"]
    assert "ZSTD_resetCStream" not in files["lib/zstd/zstd_compress_module.c"]
    assert (
        "ZSTD_CONTENTSIZE_UNKNOWN"
        in files["lib/zstd/zstd_compress_module.c"].partition("zstd_reset_cstream")[2]
    )


@pytest.mark.matrix
def test_kernel_format_changes_no_token_and_hides_no_change(reference, kernel):
    run_import(kernel, "--format", "kernel", "--apply", tag="v1.5.6")
    assert b"\n\treturn " in library(kernel)["lib/zstd/common/zstd_common.c"]
    assert "up to date" in run_import(kernel, "--format", "kernel", tag="v1.5.6").out

    outcome = run_import(kernel, "--apply", "--json")
    assert statuses(outcome) == {("DYNAMIC_BMI2", "kept")}
    for path, data in library(kernel).items():
        assert lexer.program(data.decode()) == lexer.program(reference.files[path].decode()), path


@pytest.mark.parametrize("path", ["include/linux/zstd.h", "lib/zstd/zstd_compress_module.c"])
def test_new_wrappers_stand_where_mainline_has_them_and_in_its_layout(reference, path):
    def definitions(text):
        found = (i for i in items(text) if i.kind in ("function", "prototype", "declaration"))
        return {item.name: text[item.code_start : item.end].strip() for item in found}

    old, new = (definitions((inputs.kernel(v) / path).read_text()) for v in ("6.12", "mainline"))
    ours = definitions(reference.files[path].decode())
    added = [name for name in ours if name not in old]
    assert len(added) >= 4
    shared = [name for name in new if name in ours]
    for name in added:
        assert ours[name] == new[name]
        assert list(ours)[list(ours).index(name) - 1] == shared[shared.index(name) - 1]


def test_a_series_gives_the_cleanups_a_patch_of_their_own(kernel, tmp_path):
    run_import(kernel, "--series", "-o", tmp_path / "series", cleanups=True)
    cover, *patches = sorted((tmp_path / "series").iterdir())
    assert "[PATCH 0/2]" in cover.read_text()
    git(kernel, "am", *patches)
    assert all(p.startswith("fs/") for p in git(kernel, "show", "--name-only", "--format=").split())
    assert "fs/" not in git(kernel, "show", "--name-only", "--format=", "HEAD^")


@pytest.mark.matrix
def test_vendor_additions_are_kept(kernel):
    zstd = kernel / "lib/zstd"
    (zstd / "compress/vendor.c").write_text(
        '#include <linux/slab.h>\n#include "../common/zstd_internal.h"\n'
        "void *vendor(void) { return kmalloc(ZSTD_versionNumber(), GFP_KERNEL); }\n"
    )
    edit(zstd / "Makefile", "\t\tcompress/hist.o", "\t\tcompress/vendor.o \\\n\t\tcompress/hist.o")
    edit(zstd / "Makefile", "obj-", "ccflags-y += -O3\nobj-")
    edit(
        zstd / "zstd_common_module.c",
        "_GPL(HUF_readStats);",
        "(HUF_readStats);\nEXPORT_SYMBOL(ZSTD_versionString);",
    )
    edit(zstd / "compress/hist.c", "\n/*-", "\nEXPORT_SYMBOL(HIST_isError);\n/*-")
    commit_all(kernel, "Vendor changes")
    vendor = (zstd / "compress/vendor.c").read_text()

    run_import(kernel, "--apply")

    assert (zstd / "compress/vendor.c").read_text() == vendor
    assert "ccflags-y += -O3\n" in (zstd / "Makefile").read_text()
    assert (zstd / "Makefile").read_text().count("compress/vendor.o") == 1
    common = (zstd / "zstd_common_module.c").read_text()
    for line in ("(HUF_readStats)", "(ZSTD_versionString)", "_GPL(ZSTD_versionNumber)"):
        assert f"EXPORT_SYMBOL{line};" in common
    assert "EXPORT_SYMBOL(HIST_isError);" in (zstd / "zstd_compress_module.c").read_text()


def test_an_edit_inside_a_stripped_branch_is_reported(kernel):
    path = kernel / "lib/zstd/common/debug.c"
    path.write_text(path.read_text() + "#ifdef ZSTD_MULTITHREAD\nint vendor_threads;\n#endif\n")
    changes = run_import(kernel, "--json").json["kernel_changes"]
    (change,) = (change for change in changes if change["path"].endswith("debug.c"))
    assert "vendor_threads" in change["new"]
    assert "no-threads" in change["reason"]


def test_a_kept_change_that_no_longer_compiles_stops_the_import(kernel, tmp_path):
    path = kernel / "lib/zstd/zstd_compress_module.c"
    path.write_text(path.read_text() + "size_t old(void) { return sizeof(seqStore_t); }\n")
    outcome = run_import(kernel, expect=1)
    assert "zstd_compress_module.c" in outcome.err
    assert "seqStore_t" in outcome.err
    assert not (tmp_path / "zstd.patch").exists()


@pytest.mark.parametrize("how", ["wheel", pytest.param("git", marks=pytest.mark.matrix)])
def test_an_installed_freeze_imports_from_anywhere(reference, kernel, tmp_path, how, pytestconfig):
    """The project's files as they lie, installed with their dependencies into a new venv."""
    source, root = tmp_path / "source", pytestconfig.rootpath
    for name in git(root, "ls-files", "--cached", "--others", "--exclude-standard").split("\n"):
        if (root / name).is_file():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            (source / name).write_bytes((root / name).read_bytes())
    commit_all(source, "freeze")

    def run(*argv):
        subprocess.run([str(word) for word in argv], check=True, cwd=tmp_path, capture_output=True)

    uv = (sys.executable, "-m", "uv")
    run(*uv, "venv", "--python", sys.executable, "venv")
    if how == "wheel":
        run(*uv, "build", "--wheel", "--out-dir", "dist", source)
    wanted = next(tmp_path.glob("dist/*.whl"), f"git+file://{source}")
    run(*uv, "pip", "install", "--python", "venv/bin/python", wanted)
    shutil.rmtree(source)
    run(
        "venv/bin/freeze",
        "import",
        "--upstream",
        inputs.upstream(),
        "--kernel",
        kernel,
        "--tag=v1.5.7",
        "--series",
        "-o",
        "out",
    )
    assert diff_of(next(tmp_path.glob("out/0001-*"))) == diff_of(reference.patch)
    assert b"memzero_page" in next(tmp_path.glob("out/0002-*")).read_bytes()


def test_a_caller_of_a_name_that_upstream_removed_gets_a_warning(reference, kernel):
    (kernel / "crypto/vendor.c").write_text(
        "#include <linux/zstd.h>\nint a = ZSTD_c_useBlockSplitter;\n"
    )
    assert (
        "crypto/vendor.c:2: warning: ZSTD_c_useBlockSplitter is no longer" in run_import(kernel).err
    )
    assert reference.outcome.json["findings"] == []


def test_the_kernels_own_spelling_is_not_undone_by_a_rule(kernel):
    path = kernel / "lib/zstd/compress/hist.c"
    edit(path, "ZSTD_memset(count, 0, (maxSymbolValue+1)", "memset(count, 0, (maxSymbolValue+1)")
    edit(
        path,
        "size_t HIST_count_wksp(",
        "/**\n * HIST_count() - real kernel-doc\n */\nsize_t HIST_count_wksp(",
    )
    edit(path, '#include "hist.h"', '#include "hist.h"\n#include <linux/string.h>')
    commit_all(kernel, "Let FORTIFY see it")
    assert ("HIST_count_simple", "kept") in statuses(run_import(kernel, "--apply", "--json"))
    assert " memset(count, 0, (maxSymbolValue+1)" in path.read_text()
    assert "/**\n * HIST_count() - real" in path.read_text()
