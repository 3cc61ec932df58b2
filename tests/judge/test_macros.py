"""Clashes that are found with no tree, by the generated list of the kernel's macros."""

import pytest

from freeze_tool.judge.standins import clashes_in
from freeze_tool.kernel import probe
from freeze_tool.support.files import shipped
from tests.check.planting import append, findings, only
from tests.judge import kernel_macros

MODULE = "#include <linux/module.h>\n"
LOCAL = "int f(void)\n{\n\tint current = 1;\n\treturn current;\n}\n"


def found(unit, header, preboot=()):
    files = {"lib/a.c": unit, "lib/a.h": header}
    sources = [] if preboot else ["lib/a.c"]
    every = clashes_in(files, {"lib/a.h": range(99)}, sources, preboot, ())
    return [(finding.message.split()[0], finding.line) for finding in every]


@pytest.mark.parametrize(
    ("unit", "header", "expected"),
    [
        (MODULE + '#include "a.h"\n', LOCAL, [("current", 3)]),
        ('#include "a.h"\n' + MODULE, LOCAL, []),
        ('#include <linux/compiler.h>\n#include "a.h"\n', LOCAL, []),
        (f'#ifdef DEBUGGING\n{MODULE}#endif\n#include "a.h"\n', LOCAL, []),
        (f'#ifdef CONFIG_X86\n{MODULE}#endif\n#include "a.h"\n', LOCAL, [("current", 3)]),
        (MODULE + '#include "a.h"\n', f"#if 0\n{LOCAL}#endif\n", []),
        (MODULE + '#include "a.h"\n', f"#undef current\n{LOCAL}", []),
        (MODULE + '#include "a.h"\n', "#ifdef __KERNEL__\nint *p = current;\n#endif\n", []),
        (MODULE + '#include "a.h"\n', "int barrier;\nvoid barrier(int);\n", [("barrier", 2)]),
        (MODULE + '#include "a.h"\n', "#define PAGE_SIZE 4096\n", [("PAGE_SIZE", 1)]),
    ],
)
def test_it_depends_on_what_the_unit_has_included(unit, header, expected):
    assert found(unit, header) == expected


def test_the_preboot_stub_brings_macros_of_its_own():
    assert found('#include "a.h"\n', LOCAL, ["lib/a.c"]) == [("current", 3)]


def test_check_finds_a_clash_in_a_real_release(zstd):
    code = "MEM_STATIC int ZSTD_x(int current) { return current; }"
    local = append(
        zstd, "lib/common/zstd_internal.h", f"#ifndef X\n#define X\n{code}\n#endif", code
    )
    named = append(zstd, "lib/compress/zstd_ldm.c", "static void barrier(void) {}", "void barrier")
    errors = [f for f in findings(zstd, "import") if f["severity"] == "error"]
    assert errors == [only(errors, "clash", local), only(errors, "clash", named)]


@pytest.mark.matrix
def test_the_list_has_what_a_real_kernel_defines():
    """Debian's kernels move on between runs, so a handful of new names is no failure here."""
    listed = probe.kernel_macros()
    for header, names in kernel_macros.of_kernel("mainline").items():
        ways = {header, probe.ALWAYS}
        missing = [n for n in names if n not in listed or not ways & listed[n].brought_by]
        assert len(missing) <= len(names) // 20, f"run `make kernel-macros`: {header} has {missing}"


@pytest.mark.matrix
def test_the_list_is_current():
    # The first line names the kernels' versions, which may change while their macros do not.
    stored, fresh = shipped(*probe.LIST).read_text(), kernel_macros.render()
    assert stored.split("\n")[1:] == fresh.split("\n")[1:], "run `make kernel-macros`"
