"""Imports into whole trees, which their own headers judge."""

import os
import shutil

import pytest

from tests.check.planting import append, function, only
from tests.support import inputs
from tests.support.importing import diff_of
from tests.support.run import edit, freeze, slim_kernel

INTERNAL = "lib/common/zstd_internal.h"
LDM = "lib/compress/zstd_ldm.c"
CURRENT = "MEM_STATIC int ZSTD_x(int a) {\n    int current = a;\n    return current;\n}"


def import_into(kernel, zstd, *words, expect, **how):
    words = ["--upstream", zstd, "--base-upstream", inputs.upstream(), "--kernel", kernel, *words]
    output = zstd.parent / "zstd.patch"
    return freeze("import", *words, "--no-cleanups", "-o", output, expect=expect, **how)


def findings(zstd, expect=1):
    return import_into(inputs.kernel("mainline"), zstd, "--json", expect=expect).json["findings"]


def test_the_tree_judges_and_the_diff_does_not_depend_on_it(zstd, tmp_path):
    whole, patch = inputs.kernel("mainline"), tmp_path / "zstd.patch"
    report = import_into(whole, zstd, "--json", expect=0).json
    assert report["judged"]["headers"] == "tree"
    assert report["findings"] == []
    for unit in ("lib/zstd/zstd_common_module.c", "arch/x86/boot/compressed/misc.c"):
        assert unit in report["judged"]["units"]
    judged = diff_of(patch)

    tools = tmp_path / "bin"
    tools.mkdir()
    for name in ("git", "grep"):
        os.symlink(shutil.which(name), tools / name)
    bare = import_into(whole, zstd, "--json", expect=0, env={"PATH": str(tools)}).json
    assert bare["judged"]["headers"] == "stand-ins"
    assert "install gcc" in bare["judged"]["hint"]
    assert diff_of(patch) == judged

    partial = import_into(slim_kernel("mainline", tmp_path / "linux"), zstd, expect=0)
    assert "Judged by: stand-in headers only" in partial.out
    assert "bmi2.h:17: warning: #include <asm/cpufeature.h> cannot be checked" in partial.err
    assert diff_of(patch) == judged


def test_a_clash_is_at_upstreams_line_and_names_the_kernels_definition(zstd):
    edit(zstd / INTERNAL, "#undef MIN", f"{CURRENT}\n#undef MIN")
    local = INTERNAL, (zstd / INTERNAL).read_text().split("\n").index("    int current = a;") + 1
    named = append(zstd, LDM, "static int barrier(int a) { return a; }", "int barrier")
    found = findings(zstd)
    assert "arch/x86/include/asm/current.h:" in only(found, "clash", local)["message"]
    assert "include/linux/compiler.h:" in only(found, "clash", named)["message"]
    assert len(found) == 2
    assert not (zstd.parent / "zstd.patch").exists()


def test_a_new_warning_and_a_fault_of_the_stub_alone_are_findings(zstd):
    unused = append(zstd, LDM, function("int ZSTD_x(void)", "int idle; return 1;"), "int idle")
    code = "#ifdef __DISABLE_EXPORTS\nint ZSTD_early = too_early;\n#endif"
    early = append(zstd, "lib/decompress/zstd_ddict.c", code, "too_early")
    found = findings(zstd)
    assert "unused variable" in only(found, "compile", unused)["message"]
    assert "too_early" in only(found, "compile", early)["message"]


@pytest.mark.matrix
def test_what_the_tree_offers_needs_no_rule(zstd):
    code = "#if defined(__KERNEL__) && !defined(CONFIG_NOT_SET)\n#include <linux/bitops.h>\n"
    code += function("int ZSTD_bits(unsigned a)", "return fls(a);") + "\n#endif"
    append(zstd, LDM, code, "fls")
    assert findings(zstd, expect=0) == []
    report = freeze("check", "--upstream", zstd, "--json", expect=0).json
    assert {"unchecked-include", "unchecked-name"} == {f["kind"] for f in report["findings"]}
    assert [stage["status"] for stage in report["stages"]] == ["passed", *["skipped"] * 3]


@pytest.mark.parametrize(
    ("header", "kind", "words"),
    [
        ("<asm/intel-family.h>", "unguarded-include", "only x86 has it"),
        ("<linux/no_such_header.h>", "foreign-include", "this tree does not have"),
    ],
)
def test_a_header_that_is_not_everywhere(zstd, header, kind, words):
    place = append(zstd, LDM, f"#ifdef __KERNEL__\n#include {header}\n#endif", header)
    assert words in only(findings(zstd), kind, place)["message"]
