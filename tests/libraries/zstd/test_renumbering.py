"""Code that can or cannot tell that strategies and error codes get other numbers."""

import pytest

from freeze_tool.libraries.zstd.legacy import presets, renumbering
from freeze_tool.libraries.zstd.legacy.api import Caller
from freeze_tool.libraries.zstd.legacy.members import Owners

S = "p->cParams.strategy"
E = "ZSTD_getErrorCode(r)"


def severities(bare, code, *headers):
    """`code` is a function's body. What stands before an `@` goes above the function."""
    top, _, body = code.rpartition("@")
    text = f"{top}\nint f(ZSTD_parameters *p, size_t r, int knob)\n{{\n{body}\n}}\n"
    source = Caller("drivers/x/user.c", text)
    around = [source, *(Caller("drivers/x/own.h", header) for header in headers)]
    owners = Owners(bare, source, "include/linux/zstd.h")
    found = [
        *renumbering.renumbered(source, around, owners),
        *presets.unnamed_strategies(source, around, owners),
    ]
    return {finding.severity for finding in found}


@pytest.mark.parametrize(
    "code",
    [
        f"{S} = ZSTD_lazy;",
        f"{S} = knob > 3 && r ? ZSTD_lazy : knob ? ZSTD_greedy : (ZSTD_fast);",
        f"if ({S} >= ZSTD_lazy || ZSTD_fast == {S}) g();",
        f"switch ({S}) {{ case ZSTD_fast ... ZSTD_lazy: switch (r) {{ case 3: g(); }} }}",
        f"int s = {S}; if (s == ZSTD_fast) g(); {S} = s;",
        f"#define BEST (ZSTD_btopt2)\n@{S} = BEST;",
        f"struct own {{ ZSTD_strategy how; }} o;@o.how = {S}; {S} = o.how;",
        f"ZSTD_strategy pick(ZSTD_strategy s) {{ return s; }}@{S} = pick(ZSTD_fast);",
        "void other(ZSTD_strategy knob);@if (knob == 3) g();",
        f'pr_debug("%d\\n", {S}); g(sizeof({S}));',
        "struct own { int strategy; } o;@o.strategy = 2; if (!o.strategy) g();",
        "ZSTD_compressionParameters c = { 17, 9, 9, 1, 5, 4, ZSTD_fast };",
        "ZSTD_parameters z = { { 17, 9, 9, 1, 5, 4, ZSTD_fast }, { 1, 0, 0 } }, y = { 0 };",
        "ZSTD_parameters z = { .cParams = { .windowLog = 17, .strategy = ZSTD_fast } };",
        "*p = ZSTD_getParams(1, 0, 0); p->cParams.windowLog = 17;",
        f"if ({E} || !{E} || {E} != 0 || unlikely({E} == ZSTD_error_GENERIC)) g();",
        f"const int err = {E}; switch (err) {{ case 0: case ZSTD_error_GENERIC: g(); }}",
        f'ERROR("failed: %d\\n", (int){E});',
        "if (p->cParams.windowLog > 17) p->cParams.windowLog = 17;",
        "ZSTD_parameters z; memcpy(&z, p, sizeof(z));",
        "struct job { ZSTD_parameters z; char *to; };@struct job *j; memcpy(j->to, from, r);",
        f"if ({E} < ZSTD_error_maxCode) g();",
        "if (r == (size_t)-ZSTD_error_dstSize_tooSmall || knob == -12) g();",
        f"#define IS(r, name) ({E} == ZSTD_error_##name)\n@",
    ],
)
def test_a_use_by_name_passes(bare, code):
    assert severities(bare, code) == set()


@pytest.mark.parametrize(
    "code",
    [
        f"return !{S};",
        f"if (likely({S})) g();",
        f"g(knob && {S});",
        f"return {S} ? 1 : 2;",
        f"if (2 < (int){S}) g();",
        f"{S} = knob ? ZSTD_fast : 3;",
        f"switch ({S}) {{ case 1: g(); }}",
        f"int s = {S}; int t; t = s; return t == 0;",
        "ZSTD_strategy s; s = 2;",
        f"#define HOW(p) ({S})\n@return HOW(p) == 1;",
        f'const char *names[] = {{ "fast", "dfast" }};@g(names[{S}]);',
        f'const char *names[8] = {{ [ZSTD_fast] = "fast" }};@g(names[{S}]);',
        "ZSTD_compressionParameters c = { 17, 12, 12, 1, 6, 8, };",
        "ZSTD_parameters z = { .cParams = { .windowLog = 17, .hashLog = 12 } };",
        "struct own { ZSTD_parameters z; } o = { .z.cParams.windowLog = 17 };@",
        "struct own { ZSTD_parameters z; } o = { .z.cParams = { 17, 9, 9, 1, 5, 4, 1 } };@",
        f"int e = {E}; return e == 12;",
        f"unsigned seen[23];@seen[{E}]++;",
        f"return {E} >= ZSTD_error_dstSize_tooSmall;",
        f"switch ({E}) {{ case ZSTD_error_GENERIC ... ZSTD_error_init_missing: g(); }}",
        "r = ZSTD_endStream(a, b); return r == (size_t)-12;",
        "return ZSTD_endStream(a, b) == -12;",
        "g((ZSTD_ErrorCode)knob);",
        "zstd_strategy s = 2;",
        "return zstd_get_error_code(r) == 12;",
    ],
)
def test_a_use_of_the_number_is_an_error(bare, code):
    assert "error" in severities(bare, code)


@pytest.mark.parametrize(
    "code",
    [
        f"disk[0] = {S};",
        f"u8 *out = g(); *out = {S};",
        "static int chosen = ZSTD_fast;@",
        f"{S} = ZSTD_fast + knob;",
        f"g(&{S});",
        f"put_unaligned_le32({S}, disk);",
        f'return sysfs_emit(buffer, "%d\\n", {S});',
        f"if (knob == {S}) g();",
        f'const char *names[] = {{ [ZSTD_fast] = "fast" }};@g(names[{S}]);',
        f"return -(int){E};",
        f"return {E};",
        f"int ret = g(); if (ret == -12) g(); ret = {E};",
        f"int err = {E}; err = g(); if (err == 12) g();",
        f"int s = {S}; if (knob) s = 3; {S} = s;",
        'const char *names[] = { [ZSTD_fast] = "fast" };@',
        "c->windowLog = 17; c->chainLog = c->hashLog = 9; c->searchLog = 1; c->searchLength = 5;",
        "struct job { int n; ZSTD_parameters z; };@struct job j; copy_from_user(&j, u, 64);",
        "struct job { ZSTD_parameters z; };@memcpy(disk, &job->z, 40);",
        "copy_to_user(u, p, sizeof(*p));",
        "#define HOW 1\n@ZSTD_compressionParameters c = { 17, 9, 9, 1, 5, 4, HOW };",
        "return r == (size_t)-12;",
    ],
)
def test_any_other_use_is_a_warning(bare, code):
    assert severities(bare, code) == {"warning"}


def test_a_holder_is_followed_from_a_header(bare):
    header = f"#define CODE(r) {E}\nstruct own {{ ZSTD_strategy how; }};\n"
    assert severities(bare, "return CODE(r) == 12;", header) == {"error"}
    assert severities(bare, "own->how = 1;", header) == {"error"}


def test_code_that_is_cut_short_anywhere_is_still_read(bare):
    code = f"#define A(x) ({S}) ZSTD_error_##x\n"
    code += f"int s = a ? A(p) : t[{E}]; switch (s) {{ case 1: return -(int)s; }}"
    owners = Owners(bare, Caller("a.c", ""), "include/linux/zstd.h")
    pieces = [piece for at in range(len(code)) for piece in (code[:at], code[at:])]
    sources = [Caller("a.c", piece) for piece in pieces]
    assert [finding for s in sources for finding in renumbering.renumbered(s, [s], owners)]
