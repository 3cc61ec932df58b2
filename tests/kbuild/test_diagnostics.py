import pytest

from freeze_tool.kbuild.diagnostics import foremost, parse


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("/v/lib/x/../a.c:3:9: warning: unused [-Wunused]", ("compile", "warning", "lib/a.c", 3)),
        ("/v/lib/a.c:3:9: fatal error: b.h: No such file", ("compile", "error", "lib/a.c", 3)),
        ("/v/lib/a.c:4:1: sparse: error: bad constant", ("sparse", "warning", "lib/a.c", 4)),
        (
            "/v/lib/a.c:5: warning: expecting prototype for f()",
            ("compile", "warning", "lib/a.c", 5),
        ),
        ("Warning: /v/lib/a.c:6 function parameter 'x'", ("compile", "warning", "lib/a.c", 6)),
        ('ERROR: modpost: "f" [lib/z.ko] undefined!', ("undefined", "error", "lib/z.ko", 0)),
        ('ERROR: modpost: "__udivdi3" [z.ko] undefined!', ("division", "error", "z.ko", 0)),
        (
            "a.c:(.text+0x1): undefined reference to `__aeabi_uldivmod'",
            ("division", "error", "", 0),
        ),
        ("ld.lld: error: undefined symbol: f", ("undefined", "error", "", 0)),
        ("ERROR: modpost: missing MODULE_LICENSE() in z.o", ("modpost", "error", "", 0)),
        ("ld: b.o: multiple definition of `f'; a.o: first defined here", ("link", "error", "", 0)),
        ("lib/a.o: warning: objtool: f() falls through", ("objtool", "warning", "lib/a.o", 0)),
        ("make[4]: *** No rule to make target 'a.o', needed by 'b'.", ("make", "error", "a.o", 0)),
    ],
)
def test_each_tools_messages(line, expected):
    (found,) = parse(f"  CC      lib/a.o\n{line}\n{line}\n", "/v")
    assert (found.kind, found.severity, found.path, found.line) == expected


def test_context_and_makes_own_epilogue_are_not_messages():
    log = (
        "/v/a.c:1:1: note: declared here\n    7 | int error: x;\nld: a.o: in function `f':\n"
        "make[2]: *** [/v/scripts/Makefile.build:229: a.o] Error 1\n"
    )
    assert parse(log, "/v") == []


def test_a_cascade_is_cut_short_and_says_so():
    shown = foremost(parse("".join(f"a.c:{n}:1: error: no\n" for n in range(1, 1001)), "/v"))
    assert [error.line for error in shown] == list(range(1, 11))
    assert "990 more" in shown[-1].hint
