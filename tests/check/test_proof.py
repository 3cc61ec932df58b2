import pytest

from freeze_tool.check.meaning import run_proof
from tests.check.planting import (
    DDICT,
    append,
    findings,
    function,
    line_of,
    only,
    plant,
    rule,
    rules_with,
    run_stage,
    subject_with,
)


def under(zstd, text, expect=1, **edits):
    rules = rules_with(zstd.parent / "rules", text, **edits)
    return findings(zstd, "proof", "--rules", rules, expect=expect)


def test_a_rename_to_another_function(zstd):
    found = under(zstd, rule("rename", 'names = { ZSTD_memmove = "ZSTD_memcpy" }'))
    path = "lib/decompress/zstd_decompress.c"
    line = line_of(zstd / path, "ZSTD_memmove(dst, src, srcSize)")
    finding = only(found, "meaning", (path, line))
    assert finding["message"].startswith("ZSTD_copyRawBlock has changed its meaning")
    assert "The rule planted" in finding["hint"]


@pytest.mark.matrix
def test_the_shipped_renames_are_not_taken_on_trust(zstd):
    place = append(
        zstd, DDICT, function("void ZSTD_x(char* p)", "memmove(p, p + 1, 9);"), "memmove(p"
    )
    found = under(zstd, "", sources=('memmove = "ZSTD_memmove"', 'memmove = "ZSTD_memcpy"'))
    assert only(found, "meaning", place)["message"].startswith("ZSTD_x ")


@pytest.mark.matrix
@pytest.mark.parametrize(
    ("old", "new"), [("__builtin_parity", "__builtin_ffs"), ("_Alignof", "sizeof")]
)
def test_an_unused_name_is_no_excuse_if_it_has_a_meaning(zstd, old, new):
    place = append(zstd, DDICT, function("int ZSTD_x(int a)", f"return {old}(a);"), f"{old}(a)")
    assert only(under(zstd, rule("rename", f'names = {{ {old} = "{new}" }}')), "meaning", place)


@pytest.mark.matrix
def test_a_thing_may_be_given_a_name_of_its_own(zstd):
    names = 'names = { ZSTD_loadEntropy_intoDDict = "zstd_fresh_name", internalBuffer = "inner" }'
    assert under(zstd, rule("rename", names), expect=0) == []


@pytest.mark.matrix
def test_a_changed_redefine(zstd):
    found = under(zstd, rule("redefine", 'define = { ZSTD_CLEVEL_DEFAULT = "4" }'))
    (finding,) = [f for f in found if f["message"].startswith("ZSTD_defaultCLevel ")]
    assert "`return 3;` and the generated code `return 4;`" in finding["message"]
    assert finding["path"] == "lib/compress/zstd_compress.c"
    assert "The rule planted redefines ZSTD_CLEVEL_DEFAULT" in finding["hint"]


@pytest.mark.matrix
def test_a_wrong_include(zstd):
    for name, value in (("one", 1), ("two", 2)):
        (zstd / f"lib/decompress/{name}.h").write_text(f"#define PLANTED {value}\n")
    code = '#include "one.h"\nconst int ZSTD_x = PLANTED;'
    place = append(zstd, DDICT, code, "ZSTD_x")
    wrong = rule("include", """headers = ['"one.h"']\nto = '"two.h"'""")
    assert only(under(zstd, wrong), "meaning", place)


@pytest.mark.matrix
@pytest.mark.parametrize(
    ("macro", "value", "test", "targets"),
    [
        ("__BYTE_ORDER__", "1234", "== 4321", "[powerpc, arm64 big-endian]"),
        ("__SIZEOF_POINTER__", "8", "== 4", "[i386, powerpc]"),
    ],
)
def test_a_rule_cannot_settle_what_the_machine_is(zstd, macro, value, test, targets):
    code = f"const int ZSTD_x =\n#if {macro} {test}\n1 +\n#endif\n1;"
    place = append(zstd, DDICT, code, "ZSTD_x")
    found = under(zstd, rule("resolve", f'define = {{ {macro} = "{value}" }}'))
    assert only(found, "meaning", place)["message"].endswith(targets)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("dictSize < 8", "dictSize < 9", "ZSTD_loadEntropy_intoDDict has changed"),
        ("struct ZSTD_DDict_s {", "#pragma pack(1)\nstruct ZSTD_DDict_s {", "ZSTD_DDict_s has"),
        ("assert(ddict != NULL)", "assert(ddict == NULL)", "[x86_64 with assertions]"),
        ("size_t ZSTD_freeDDict", "static int extra; size_t ZSTD_freeDDict", "extra is in the"),
    ],
)
def test_a_fault_in_the_passes_themselves(old, new, message):
    subject = subject_with("lib/zstd/decompress/zstd_ddict.c", old, new)
    assert any(
        message in f["message"] and f["path"] == DDICT for f in run_stage(run_proof, subject)
    )


@pytest.mark.matrix
def test_upstream_changes_an_accessor_that_the_kernel_replaces(zstd):
    path = "lib/common/mem.h"
    plant(zstd, path, "(U16)(p[0] + (p[1]<<8))", "(U16)(p[1] + (p[0]<<8))")
    (finding,) = [f for f in findings(zstd, "proof") if "MEM_readLE16" in f["message"]][:1]
    assert finding["path"] == path
    assert finding["message"].endswith("[powerpc, arm64 big-endian]")
