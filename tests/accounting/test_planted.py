"""With faults planted in a real import, the accounting alone stops it."""

import io
import json
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import replace
from unittest.mock import patch

import pytest

from freeze_tool.cli.main import main
from freeze_tool.merge.verdicts import Why
from freeze_tool.update import accounts, plan
from tests.support import inputs
from tests.support.run import edit, slim_kernel, snapshot

HIST = "lib/zstd/compress/hist.c"
ERRORS = "lib/zstd/common/error_private.c"
COMMON = "lib/zstd/common/zstd_common.c"
WRAPPERS = "lib/zstd/zstd_decompress_module.c"
SHIM = "lib/zstd/common/mem.h"
MAKEFILE = "lib/zstd/Makefile"
EXPORT = "EXPORT_SYMBOL(zstd_is_error);\n"
# The path, a text there, and what the kernel puts after it.
EDITS = [
    (HIST, "unsigned largestCount=0;\n", "    (void)7001;\n"),
    (HIST, "U32* const Counting4 = Counting3 + 256;\n", "    (void)7002;\n"),
    (HIST, "unsigned HIST_isError(size_t code) {", " (void)7003;"),
    (COMMON, "unsigned ZSTD_versionNumber(void) {", " (void)7004;"),
    (ERRORS, '"Unspecified error code";\n', "    /* Note 7005. */\n"),
    (WRAPPERS, "size_t zstd_dctx_workspace_bound(void)\n{\n", "\t(void)7006;\n"),
    (SHIM, "#define MEM_H_MODULE\n", "#define VENDOR 7007\n"),
    (MAKEFILE, "+= zstd_common.o\n", "ccflags-y += -DVENDOR=7008\n"),
]
FINDINGS = {
    "dropped": (HIST, "`(void)7001;` in HIST_count_simple is called kept"),
    "misplaced": (HIST, "`(void)7002;` in HIST_count_parallel_wksp is called kept"),
    "falsely upstream": (HIST, "`(void)7003;` in HIST_isError is called present already"),
    "falsely superseded": (COMMON, "`(void)7004;` in ZSTD_versionNumber is called superseded"),
    "unlisted": (COMMON, "ZSTD_versionString has `(void)7009;`"),
    "lost comment": (ERRORS, "`/* Note 7005. */` in ERR_getErrorString is called kept"),
    "wrapper": (WRAPPERS, "`(void)7006;` in zstd_dctx_workspace_bound is not in the result"),
    "shim": (SHIM, "`#define VENDOR 7007` in VENDOR is not in the result"),
    "export": (WRAPPERS, "`EXPORT_SYMBOL(zstd_is_error);` changes its kind or its condition"),
    "Makefile": (MAKEFILE, "`ccflags-y += -DVENDOR=7008` is not in the result's Makefile"),
}


def swapped(files, *swaps):
    files = dict(files)
    for path, old, new in swaps:
        assert old in files[path], old
        files[path] = files[path].replace(old, new, 1)
    return files


def faulty_merge(merge):
    lies = {"7003": Why.SAME_EDIT, "7004": Why.DEFINITION_GONE}

    def misreported(change):
        for mark, why in lies.items():
            if mark in change.new:
                return replace(change, why=why, went_to=())
        return change

    def run(*arguments):
        merged = merge(*arguments)
        files = swapped(
            merged.files,
            *((HIST, f"(void){mark};", "") for mark in (7001, 7002, 7003)),
            (HIST, "*maxSymbolValuePtr = 255;", "(void)7002; *maxSymbolValuePtr = 255;"),
            (COMMON, "(void)7004;", ""),
            (COMMON, "return ZSTD_VERSION_STRING;", "(void)7009; return ZSTD_VERSION_STRING;"),
            (ERRORS, "/* Note 7005. */", ""),
        )
        return replace(merged, files=files, changes=list(map(misreported, merged.changes)))

    return run


def faulty_wiring(wire):
    def run(*arguments, **more):
        wired = wire(*arguments, **more)
        files = swapped(
            wired.files,
            (WRAPPERS, "\t(void)7006;\n", ""),
            (WRAPPERS, f"#ifdef CONFIG_SMP\n{EXPORT}#endif\n", EXPORT),
            (SHIM, "#define VENDOR 7007\n", ""),
            (MAKEFILE, "ccflags-y += -DVENDOR=7008\n", ""),
        )
        return replace(wired, files=files)

    return run


@contextmanager
def faults():
    with (
        patch.object(plan, "merge_with_history", faulty_merge(plan.merge_with_history)),
        patch.object(plan, "wire", faulty_wiring(plan.wire)),
    ):
        yield


def run(command, kernel, *words):
    """In this process, where the faults are."""
    out, err = (io.TextIOWrapper(io.BytesIO(), write_through=True) for _ in range(2))
    words = command, "--upstream", inputs.upstream(), "--kernel", kernel, "--json", *words
    with redirect_stdout(out), redirect_stderr(err):
        code = main([str(word) for word in words])
    return code, json.loads(out.buffer.getvalue())


def run_import(kernel, *words):
    return run("import", kernel, "--tag", "v1.6.0", "--no-cleanups", *words)


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    root = slim_kernel("mainline", tmp_path_factory.mktemp("planted") / "linux", under_git=False)
    for path, old, added in EDITS:
        edit(root / path, old, old + added)
    edit(root / WRAPPERS, EXPORT, f"#ifdef CONFIG_SMP\n{EXPORT}#endif\n")
    return root


@pytest.fixture(scope="module")
def stopped(kernel):
    before = snapshot(kernel.parent)
    with faults():
        code, answer = run_import(kernel, "--apply")
    assert code == 1, answer["error"]
    assert snapshot(kernel.parent) == before
    return answer["findings"]


@pytest.mark.parametrize("fault", FINDINGS)
def test_the_import_stops_and_says_what_and_where(stopped, fault):
    path, words = FINDINGS[fault]
    (finding,) = (finding for finding in stopped if words in finding["message"])
    assert finding["path"] == path
    assert finding["line"] > 0


def test_without_the_faults_the_same_edits_import(kernel, tmp_path):
    assert run_import(kernel, "-o", tmp_path / "good.patch")[0] == 0


def test_nothing_else_stops_it_and_review_rejects_that_patch(kernel, tmp_path):
    bad = tmp_path / "bad.patch"
    with faults():
        with patch.object(accounts, "refuse"):
            assert run_import(kernel, "-o", bad)[0] == 0
        code, answer = run("review", kernel, "--patch", bad)
    assert code == 1, answer["error"]
    said = json.dumps(answer)
    assert [fault for fault, (_, words) in FINDINGS.items() if words not in said] == []
