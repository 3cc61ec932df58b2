"""The upgrade as a whole, on the parts of Linux 5.10 that it reads."""

import re

import pytest

from freeze_tool.csource import lexer
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.libraries.zstd.legacy.api import load_api
from freeze_tool.libraries.zstd.legacy.upgrade import is_legacy
from freeze_tool.recipe.load import load_recipe
from freeze_tool.support import files
from freeze_tool.support.errors import Refusal
from tests.libraries.zstd.support import CALLERS, after, old_kernel, prepared
from tests.support import inputs
from tests.support.run import commit_all, edit, freeze, git, snapshot

UNZSTD = "lib/decompress_unzstd.c"


def test_an_old_tree_is_told_by_what_it_has(old):
    rules = load_recipe()
    assert is_legacy(old, rules)
    assert not is_legacy(KernelTree.open(inputs.kernel("6.1")), rules)
    assert not is_legacy(old.overlaid({"include/linux/zstd.h": None}), rules)


def test_no_caller_keeps_an_old_name(old):
    first, _ = prepared(old).steps
    callers = {*CALLERS, UNZSTD, "crypto/zstd.c", "fs/squashfs/zstd_wrapper.c"}
    assert first.changes.keys() == {*callers, "include/linux/zstd.h"}
    for path in callers:
        assert load_api().changed.isdisjoint(lexer.words(first.changes[path]))
    assert "zstd_init_cstream(&params, len," in first.changes["fs/btrfs/zstd.c"]
    assert "zstd_get_frame_header(&params," in first.changes[UNZSTD]


def test_the_stubs_are_made_ready(old):
    changes = prepared(old).steps[1].changes
    assert re.findall(r'include "zstd/(.*)"', changes[UNZSTD]) == ["decompress_sources.h"]
    listed = re.findall(r'include "(.*)"', changes["lib/zstd/decompress_sources.h"])
    assert listed == re.findall(r'include "zstd/(.*)"', old.read(UNZSTD))
    assert "(malloc_ptr + 7) & ~7" in changes["include/linux/decompress/mm.h"]
    assert "$(obj)/bswapdi.c:" in changes["arch/mips/boot/compressed/Makefile"]


def test_a_stub_that_includes_its_helpers_gets_more_of_them(old):
    stub = "arch/mips/boot/compressed"
    later = {
        f"{stub}/Makefile": "vmlinuzobjs-y := $(obj)/head.o $(obj)/bswapsi.o\n",
        f"{stub}/bswapsi.c": '#include "../../lib/bswapsi.c"\n',
    }
    changes = prepared(old.overlaid(later)).steps[1].changes
    assert "$(CONFIG_KERNEL_ZSTD) += $(obj)/bswapdi.o" in changes[f"{stub}/Makefile"]
    assert '#include "../../../../lib/clz_ctz.c"' in changes[f"{stub}/clz_ctz.c"]


def test_a_stub_that_includes_the_compressor_is_refused(old):
    text = old.read(UNZSTD).replace("zstd/zstd_common.c", "zstd/compress.c")
    with pytest.raises(Refusal) as stop:
        prepared(old.overlaid({UNZSTD: text}))
    assert str(stop.value.findings[0]).startswith(f"{UNZSTD}:74: error: compress.c")


def test_steps_that_are_done_or_needless_are_left_out(old):
    whole = prepared(old)
    assert prepared(after(old, whole.steps[:1])).steps == whole.steps[1:]
    assert prepared(after(old, whole.steps)).steps == ()
    assert prepared(after(old, whole.steps)).obsolete == whole.obsolete
    assert len(prepared(old.overlaid({UNZSTD: None})).steps) == 1


def test_a_vendors_file_in_the_library_does_not_vanish_unnoticed(old):
    result = prepared(old.overlaid({"lib/zstd/tuned.c": "int tuned;\n", "lib/zstd/compress.o": ""}))
    assert [finding.path for finding in result.warnings] == ["lib/zstd/tuned.c"]
    assert "lib/zstd/tuned.c" in result.obsolete and "lib/zstd/compress.o" not in result.obsolete
    with pytest.raises(Refusal) as stop:
        prepared(old.overlaid({"lib/zstd/tuned.c": "int tuned;\nEXPORT_SYMBOL(tuned);\n"}))
    assert str(stop.value.findings[0]).startswith("lib/zstd/tuned.c:2: error: tuned is exported")


def test_the_series_applies_and_the_next_import_is_ordinary(tmp_path):
    kernel = old_kernel(tmp_path / "old línux")
    edit(
        kernel / "lib/zstd/decompress.c", "#include <linux/module.h>", "#include <linux/module.h> "
    )
    fix = commit_all(kernel, "zstd: Our own fix")
    edit(kernel / "crypto/zstd.c", "ZSTD_DEF_LEVEL\t3", "ZSTD_DEF_LEVEL\t1")
    commit_all(kernel, "crypto: Go faster")
    assert prepared(KernelTree.open(kernel)).history == (f'{fix[:12]} ("zstd: Our own fix")',)
    words = ("import", "--upstream", inputs.upstream(), "--kernel", kernel, "--no-cleanups")
    done = freeze(*words, "--tag=v1.5.6", "--series", "-o", tmp_path / "series", expect=0)
    freeze(*words, "--tag=v1.5.6", "-o", tmp_path / "one.patch", expect=0)
    cover, *patches = sorted((tmp_path / "series").iterdir())
    assert cover.name == "0000-cover-letter.patch" and len(patches) == 3
    for text in (done.out, patches[2].read_text(), (tmp_path / "one.patch").read_text()):
        assert "no base" in " ".join(text.split()) and "Our own fix" in text

    assert "docs/old-kernels.md" in done.out

    git(kernel, "am", "-q", tmp_path / "one.patch")
    as_one = snapshot(kernel)
    git(kernel, "reset", "-q", "--hard", "HEAD~")
    git(kernel, "am", "-q", *patches)
    assert snapshot(kernel) == as_one and "lib/zstd/zstd_opt.h" not in as_one

    later = freeze(*words, "--series", "-o", tmp_path / "later", expect=0)
    assert re.search(r"Base: +v1\.5\.6", later.out)
    assert [path.name for path in (tmp_path / "later").iterdir()] == [
        "0001-zstd-Import-upstream-v1.6.0.patch"
    ]


def test_what_is_lost_has_uncommitted_edits_and_not_the_first_patches(tmp_path):
    kernel = old_kernel(tmp_path / "linux")
    for step in prepared(KernelTree.open(kernel)).steps:
        files.write_tree(kernel, step.changes)
        commit_all(kernel, step.subject)
    edit(kernel / "lib/zstd/decompress.c", "#include <linux/module.h>", "/* tuned */")
    result = prepared(KernelTree.open(kernel))
    assert result.history == ()
    assert [finding.path for finding in result.warnings] == ["lib/zstd/decompress.c"]
