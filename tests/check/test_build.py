import re

import pytest

from freeze_tool.check import build
from tests.check.planting import (
    DDICT,
    HIST,
    append,
    check,
    findings,
    function,
    only,
    rule,
    rules_with,
    run_stage,
    subject_with,
)
from tests.support import inputs

NOTICE = "/* SPDX-License-Identifier: GPL-2.0+ OR BSD-3-Clause */\n"


def test_a_harmless_new_file_passes_and_is_the_only_one_compiled(zstd, tmp_path):
    check(inputs.release("1.5.7"), "--stage", "build", expect=0)
    unseen = f"/* {tmp_path.stat().st_mtime_ns} */\n"
    code = function("int ZSTD_harmless(int a)", "return a + 1;")
    (zstd / "lib/compress/harmless.c").write_text(NOTICE + unseen + code + "\n")
    (stage,) = check(zstd, "--stage", "build", "--strict", "--json", expect=0).json["stages"]
    assert "lib/compress/harmless.c" in stage["built"]
    assert ", 4 compiled;" in stage["summary"]


def test_floating_point_at_run_time(zstd):
    code = function("int HIST_x(int a)", "double const ratio = a * 1.7; return (int)ratio;")
    place = append(zstd, HIST, code, "double const ratio")
    assert "32-bit" in only(findings(zstd, "build"), "float", place)["message"]


def test_a_64_bit_division_fails_on_32_bit_only(zstd):
    code = function("U64 HIST_x(U64 a, U64 b)", "return a / b;")
    place = append(zstd, HIST, code, "a / b")
    message = only(findings(zstd, "build"), "division", place)["message"]
    assert "in HIST_x" in message
    assert message.endswith("[gcc 32-bit, clang 32-bit]")


def test_the_hint_for_a_division_works_and_a_remainder_does_not_get_it(zstd):
    include = '#define ZSTD_DEPS_NEED_MATH64\n#include "../common/zstd_deps.h"\n'
    divide = function("U64 HIST_x(U64 a, U32 b)", "return ZSTD_div64(a, b);")
    remainder = function("U64 HIST_y(U64 a, U64 b)", "return a % b;")
    place = append(zstd, HIST, f"{include}{divide}\n{remainder}", "a % b")
    found = findings(zstd, "build")
    assert found == [only(found, "division", place)]
    assert "ZSTD_div64" not in found[0]["hint"]


def test_a_large_local_array(zstd):
    lines = (
        "volatile char big[sizeof(long) == 4 ? 16384 : 8192];",
        "big[at] = 1;",
        "return big[at / 2];",
    )
    path, line = append(zstd, HIST, function("int HIST_x(int at)", *lines), "int HIST_x(int at)\n")
    message = only(findings(zstd, "build"), "stack-frame", (path, line))["message"]
    assert re.match(r"the stack frame of HIST_x is 16,\d\d\d bytes, over .* 1,024", message)
    assert message.endswith("[gcc 64-bit, gcc 32-bit, clang 64-bit, clang 32-bit]")


@pytest.mark.matrix
def test_each_word_size_has_its_own_budget_in_the_rules(zstd, tmp_path):
    tighter = rule("budget", "word_bits = 32\nframe_bytes = 700")
    rules = rules_with(tmp_path / "rules", tighter)
    found = findings(zstd, "build", "--rules", rules)
    assert {f["kind"] for f in found} == {"stack-frame"}
    assert all("over the budget of 700" in f["message"] for f in found)
    assert not any("64-bit" in f["message"] for f in found)


@pytest.mark.matrix
def test_a_libc_call_that_only_the_compiler_makes(zstd):
    code = function("size_t HIST_x(const char* s)", "return __builtin_strlen(s);")
    place = append(zstd, HIST, code, "__builtin_strlen")
    assert "HIST_x needs strlen" in only(findings(zstd, "build"), "undefined", place)["message"]


def test_an_object_that_is_missing_from_its_module():
    subject = subject_with("lib/zstd/Makefile", "compress/hist.o", "")
    subject.modules["zstd_compress"].remove("lib/zstd/compress/hist.c")
    assert any(
        "HIST_count" in f["message"] and f["line"] for f in run_stage(build.run_build, subject)
    )


def test_a_symbol_that_is_not_exported():
    subject = subject_with("lib/zstd/zstd_common_module.c", "EXPORT_SYMBOL_GPL(HUF_readStats);", "")
    finding = only(run_stage(build.run_build, subject), "unexported")
    assert "HUF_readStats, which zstd_common does not export" in finding["message"]
    assert finding["path"] == "lib/compress/huf_compress.c"


@pytest.mark.matrix
def test_one_name_in_two_modules(zstd):
    append(zstd, HIST, "int ZSTD_twice = 1;", "ZSTD_twice")
    place = append(zstd, DDICT, "int ZSTD_twice = 2;", "ZSTD_twice")
    assert "built in" in only(findings(zstd, "build"), "duplicate", place)["message"]


@pytest.mark.matrix
def test_the_preboot_unit_must_build_alone(zstd):
    code = "__attribute__((used)) static int planted(void) { return 1; }"
    append(zstd, "lib/common/zstd_common.c", code, code)
    place = append(zstd, DDICT, code, code)
    message = only(findings(zstd, "build"), "compile", place)["message"]
    assert message.endswith("[gcc 32-bit pre-boot, clang 64-bit pre-boot]")


@pytest.mark.matrix
def test_warnings_and_a_trailing_array_fail_only_under_strict(zstd):
    unused = append(zstd, HIST, function("void HIST_x(void)", "int idle;"), "int idle")
    array = append(zstd, HIST, "typedef struct {\nint size;\nint tail[1];\n} HIST_t;", "tail[1]")
    found = findings(zstd, "build", expect=0)
    assert only(found, "compile", unused)["severity"] == "warning"
    assert only(found, "flexible-array", array)["severity"] == "warning"
    check(zstd, "--stage", "build", "--strict", expect=1)


@pytest.mark.matrix
def test_a_table_of_addresses_cannot_go_into_the_preboot_stub(zstd):
    table = 'static const char* const names[] = { "one", "two", "three" };'
    code = function("const char* ZSTD_x(int a)", table, "return names[a];")
    place = append(zstd, DDICT, code, table)
    assert "names holds an address" in only(findings(zstd, "build"), "relocation", place)["message"]
