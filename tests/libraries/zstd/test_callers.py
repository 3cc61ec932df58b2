"""Each way of using the old API: what it becomes, or the finding that it gives."""

import pytest

from freeze_tool.csource import lexer
from freeze_tool.libraries.zstd.legacy import header
from freeze_tool.support.errors import FreezeError, Refusal
from tests.libraries.zstd.support import after, prepared

PATH = "drivers/x/user.c"
HEADER = "include/linux/zstd.h"
INCLUDE = "#include <linux/zstd.h>\n"


def body(code):
    return f"{INCLUDE}void f(void)\n{{\n{code}\n}}\n"


def moved(bare, files, **options):
    tree = bare.overlaid(files)
    return after(tree, prepared(tree, **options).steps)


def refused(bare, files):
    with pytest.raises(Refusal) as stop:
        prepared(bare.overlaid(files))
    return [finding for finding in stop.value.findings if finding.severity == "error"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (
            "ZSTD_CCtxWorkspaceBound(a->b[i].cParams);",
            "zstd_cctx_workspace_bound(&a->b[i].cParams);",
        ),
        (
            "register t p; t volatile q; "
            "g(ZSTD_CCtxWorkspaceBound(p), ZSTD_CCtxWorkspaceBound(q));",
            "register t p; t volatile q; "
            "g(old_zstd_cctx_workspace_bound(p), old_zstd_cctx_workspace_bound(q));",
        ),
        ("ZSTD_CCtxWorkspaceBound(*p++);", "old_zstd_cctx_workspace_bound(*p++);"),
        ("ZSTD_CCtxWorkspaceBound(/* why */ *p);", "zstd_cctx_workspace_bound(/* why */ p);"),
        ("ZSTD_getParams(g(1, 2), 0, 0UL);", "zstd_get_params(g(1, 2), 0);"),
        (
            "ZSTD_getParams(ZSTD_getParams(1, 2, 0).a, 3, 0);",
            "zstd_get_params(zstd_get_params(1, 2).a, 3);",
        ),
        (
            "ZSTD_decompress_usingDict(a, b, c, d, e, NULL, 0);",
            "zstd_decompress_dctx(a, b, c, d, e);",
        ),
        (
            "ZSTD_compress_usingDict(a, b, c, d, e, 0, 0, g());",
            "old_zstd_compress_cctx(a, b, c, d, e, g());",
        ),
        (
            "if (ZSTD_isError(ZSTD_resetDStream(s))) g();",
            "if (zstd_is_error(zstd_reset_dstream(s))) g();",
        ),
        ("n = ({ g(); ZSTD_resetDStream(s); });", "n = ({ g(); old_zstd_reset_dstream(s); });"),
        ("n = (int)ZSTD_resetDStream(s);", "n = (int)old_zstd_reset_dstream(s);"),
        ("for (; ZSTD_resetDStream(s); ) g();", "for (; old_zstd_reset_dstream(s); ) g();"),
        (
            "n =\n#if (A)\nZSTD_resetDStream(s);\n#else\nZSTD_resetDStream(t);\n#endif",
            "n =\n#if (A)\nold_zstd_reset_dstream(s);\n#else\nold_zstd_reset_dstream(t);\n#endif",
        ),
        (
            "n = ({\n#if A\ng(); ZSTD_resetDStream(s);\n#endif\n});",
            "n = ({\n#if A\ng(); old_zstd_reset_dstream(s);\n#endif\n});",
        ),
        ("g(ZSTD_TARGETLENGTH_MAX);", "g(999 /* longest target length */);"),
        ("#if 0\nZSTD_endStream(a, b);\n#endif", "#if 0\nzstd_end_stream(a, b);\n#endif"),
        (
            "n = offsetof(ZSTD_compressionParameters, searchLength);",
            "n = offsetof(zstd_compression_parameters, minMatch);",
        ),
        (
            'ZSTD_DCtx *a; g("no ZSTD_DCtx", "ZSTD_DCtx");',
            'zstd_dctx *a; g("no zstd_dctx", "ZSTD_DCtx");',
        ),
        ("ZSTD_DCtx *zstd_dctx = g(zstd_dctx);", "zstd_dctx *user_zstd_dctx = g(user_zstd_dctx);"),
        ("ZSTD_DCtx *a = offsetof(t, zstd_dctx);", "zstd_dctx *a = offsetof(t, zstd_dctx);"),
        (
            "#if NEW\nzstd_cctx *a = zstd_init_cctx(ZSTD_e_end);\n#else\nZSTD_CCtx *a;\n#endif",
            "#if NEW\nzstd_cctx *a = zstd_init_cctx(ZSTD_e_end);\n#else\nzstd_cctx *a;\n#endif",
        ),
        ("int a, zstd_dctx; g(zstd_dctx);", "int a, user_zstd_dctx; g(user_zstd_dctx);"),
        ("DEFINE_WAIT(zstd_dctx);", "DEFINE_WAIT(user_zstd_dctx);"),
        ("void (*ZSTD_freeDCtx)(void);", "void (*user_ZSTD_freeDCtx)(void);"),
        ("struct zstd_dctx *a; ZSTD_DCtx *b;", "struct zstd_dctx *a; zstd_dctx *b;"),
        (
            "ZSTD_frameParams h; ZSTD_getFrameParams(&h, a, b); if (h.windowSize > 9) g();",
            "zstd_frame_header h; zstd_get_frame_header(&h, a, b); if (h.windowSize > 9) g();",
        ),
        (
            "ZSTD_frameParams h; ZSTD_getFrameParams(&h, a, b); g(h.windowSize);",
            "old_zstd_frame_params h; old_zstd_get_frame_params(&h, a, b); g(h.windowSize);",
        ),
    ],
)
def test_a_use_is_moved(bare, old, new):
    tree = moved(bare, {PATH: body(old)}, formatting=False)
    needs = "#include <linux/old_zstd.h>\n" * ("old_zstd" in new)
    assert tree.read(PATH) == body(new).replace(INCLUDE, INCLUDE + needs)
    assert tree.exists(header.PATH) == bool(needs)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("ZSTD_compressBlock(a, b, c, d, e);", "ZSTD_compressBlock has no equivalent"),
        ("#define BEGIN ZSTD_compressBegin", "no buffer-less streaming"),
        ("ZSTD_decompress_usingDict(a, b, c, d, e, dict, 9);", "dictionaries"),
        ("struct ZSTD_CStream_s *s;", "ZSTD_CStream_s has no equivalent"),
        ("p = symbol_get(ZSTD_initDCtx);", "needs an exported symbol"),
        ("#define ZSTD_isError(x) 0", "declares it for itself"),
        ("#define CALL(op) ZSTD_##op(a, b)\nCALL(endStream);", "may spell a name"),
        ("#define OPEN(d) ZSTD_init##d##Ctx(a, b)", "may spell a name"),
        ("#ifdef ZSTD_VERSION_NUMBER\n#endif", "the new header defines it"),
        ("p.cParams.strategy = 2;", "strategy is given by number"),
        ("if (p->strategy >= 6) g();", "strategy is given by number"),
        ("g((ZSTD_strategy)level);", "strategy is given by number"),
        ("ZSTD_compressionParameters t[] = { { 17, 9, 9, 1, 5, 4, 1 } };", "given by number"),
        ("if (ZSTD_getErrorCode(n) == 12) g();", "error code is compared"),
        ("switch (ZSTD_getErrorCode(n)) { case 0: case 12: g(); }", "error code is compared"),
        ("#define GET(p) p->searchLength\nint searchLength;", "cannot tell"),
    ],
)
def test_a_use_with_no_equivalent_is_a_finding_with_its_place(bare, code, message):
    (finding,) = refused(bare, {PATH: body(code)})
    assert (finding.path, finding.line) == (PATH, 4)
    assert message in finding.message and finding.hint


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("size_t ZSTD_CCtxWorkspaceBound(ZSTD_compressionParameters);", "declares it for itself"),
        ("extern size_t ZSTD_compressBound(size_t n);", "declares it for itself"),
        ('#include "../../lib/zstd/zstd_common.h"', "private to the old library"),
        ("int zstd_is_error(int n) { return n; }", "the new API takes the name zstd_is_error"),
        ("size_t ZSTD_compress(void *to) { return 0; }", "takes the name ZSTD_compress"),
        ("static int zstd_strategy;\nmodule_param(zstd_strategy, int, 0);", "takes the name"),
    ],
)
def test_findings_at_file_scope(bare, code, message):
    (finding,) = refused(bare, {PATH: f"{INCLUDE}{code}\n", "lib/zstd/zstd_common.h": ""})
    assert (finding.path, finding.line) == (PATH, 2) and message in finding.message


def test_every_finding_is_given_at_once(bare):
    files = {PATH: body("ZSTD_copyDCtx(a, b);"), "fs/y.c": body("\nZSTD_initDDict(a, b, c, d);")}
    assert [(f.path, f.line) for f in refused(bare, files)] == [(PATH, 4), ("fs/y.c", 5)]


@pytest.mark.parametrize(
    ("code", "kind"),
    [
        ("ZSTD_initDCtx(room, 160000);", "workspace"),
        ("p.cParams.strategy = knob;", "changed-meaning"),
    ],
)
def test_a_doubt_is_a_warning_and_is_in_the_message(bare, code, kind):
    result = prepared(bare.overlaid({PATH: body(code)}))
    assert [(f.kind, f.line) for f in result.warnings] == [(kind, 4)]
    assert f"{PATH}:4:" in result.steps[0].body


def test_libclang_tells_members_of_one_name_apart_under_any_option(old):
    code = """#include <linux/zstd.h>
/* é */ struct mine { int searchLength; };
int f(struct mine *a, ZSTD_compressionParameters *b)
{
#ifdef CONFIG_X
	return a->searchLength + b->searchLength;
#else
	return b->searchLength - a->searchLength;
#endif
}
"""
    tree = moved(old, {PATH: code})
    expected = code.replace("b->searchLength", "b->minMatch")
    assert tree.read(PATH) == expected.replace("ZSTD_compressionP", "zstd_compression_p")
    assert "cParams.searchLength" not in tree.read("lib/zstd/compress.c")


def test_a_packed_member_or_a_macro_does_not_have_its_address_taken(bare):
    top = "struct s { char c; ZSTD_parameters p; } __packed;\n#define usual g()\n"
    code = "ZSTD_CStreamWorkspaceBound(s->p.cParams); ZSTD_CStreamWorkspaceBound(usual);"
    assert "&" not in moved(bare, {PATH: top + body(code)}).read(PATH)


def test_callers_are_followed_through_headers_and_include_paths(bare):
    files = {
        "drivers/x/inc/wrap.h": INCLUDE,
        "include/linux/between.h": "#include <wrap.h>\n",
        PATH: '#include <linux/between.h>\n#include "part.h"\nZSTD_DCtx *a;\n',
        "drivers/x/part.h": "ZSTD_CCtx *b;\n",
    }
    tree = moved(bare, files)
    assert "zstd_dctx *a" in tree.read(PATH) and "zstd_cctx *b" in tree.read("drivers/x/part.h")


def test_a_bundled_zstd_and_user_space_are_left_alone(bare):
    files = {
        "fs/z/lib/zstd.h": "#define ZSTD_VERSION_MAJOR 1\nunsigned ZSTD_isError(size_t);\n",
        "fs/z/use.c": '#include "zstd.h"\nZSTD_CCtx *a;\n',
        "tools/perf/zstd.c": "#include <zstd.h>\nZSTD_CCtx *a;\n",
    }
    tree = moved(bare, files)
    assert {path: tree.read(path) for path in files} == files
    (finding,) = refused(bare, {PATH: "\nZSTD_CCtx *a;\n"})
    assert (finding.kind, finding.line) == ("unknown-origin", 2)


def test_the_adapters_are_included_where_every_use_sees_them(bare):
    code = f"#ifdef A\n{INCLUDE}int a = ZSTD_isFrame(0, 0);\n#endif\nint b = ZSTD_isFrame(0, 0);\n"
    tree = moved(bare, {PATH: f"// licence\n#include <linux/x.h>\n{code}"})
    assert tree.read(PATH).split("\n")[2] == "#include <linux/old_zstd.h>"
    kept = header.used_in(tree.read(header.PATH))
    assert kept == {"old_zstd_is_frame", "old_zstd_is_skippable", "old_zstd_magic"}


def test_line_ends_and_odd_bytes_survive(bare):
    code = "\ufeff/* caf\udce9 */\n" + body(
        "\tg(ZSTD_isFrame(a, b), ZSTD_getParams(1,\n\t\t2, 0));"
    )
    text = moved(bare, {PATH: code.replace("\n", "\r\n")}).read(PATH)
    assert text.startswith("\ufeff/* caf\udce9 */\r\n") and text.count("\n") == text.count("\r\n")
    assert " ".join(lexer.words(text)).endswith("zstd_get_params ( 1 , 2 ) ) ; }")


def test_a_caller_that_only_compresses_selects_the_decompressor(bare):
    kconfig = "config A\n\tselect ZSTD_COMPRESS if B\n\nconfig C\n\tselect ZSTD_COMPRESS\n"
    kconfig += "\tselect ZSTD_DECOMPRESS\n"
    files = {"drivers/x/Kconfig": kconfig, PATH: body("ZSTD_isError(n);")}
    expected = kconfig.replace("if B\n", "if B\n\tselect ZSTD_DECOMPRESS if B\n")
    assert moved(bare, files).read("drivers/x/Kconfig") == expected
    assert (
        moved(bare, {**files, PATH: body("ZSTD_maxCLevel();")}).read("drivers/x/Kconfig") == kconfig
    )


@pytest.mark.parametrize(
    ("old", "new", "use", "message"),
    [
        (
            "int ZSTD_maxCLevel(",
            "int ZSTD_ours(void);\nint ZSTD_maxCLevel(",
            "ZSTD_ours();",
            "added it",
        ),
        ("MAX_64  27", "MAX_64  23", "g(ZSTD_WINDOWLOG_MAX);", "changed its value"),
        (
            "ZSTD_compressBound(size_t",
            "ZSTD_compressBound(int a, size_t",
            "",
            "zstd_compress_bound",
        ),
    ],
)
def test_a_vendors_edit_to_the_header(bare, old, new, use, message):
    assert old in bare.read(HEADER)
    (finding,) = refused(bare, {HEADER: bare.read(HEADER).replace(old, new), PATH: body(use)})
    assert message in finding.message


def test_a_spatch_that_does_nothing_is_caught(bare, tmp_path, monkeypatch):
    (tmp_path / "spatch").write_text("#!/bin/sh\n")
    (tmp_path / "spatch").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("FREEZE_CACHE_DIR", str(tmp_path / "cache"))
    with pytest.raises(FreezeError, match="it rewrote nothing"):
        prepared(bare)
