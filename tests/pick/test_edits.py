"""What the index keeps of one commit."""

import pytest

from freeze_tool.pick.edits import Earlier, Line, read_edits

EMPTY = "#define assert(x) ((void)0)\n"


def function(body, name="f"):
    return f"int {name}(int a, int b)\n{{\n    {body}\n}}\n"


def edits(old, new, path="a.c", header=EMPTY):
    return read_edits({path: old, "a.h": header}, {path: new, "a.h": header}, [path])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (function("return a;"), function("assert(a); return a;")),
        (function("int n = a; return n;"), function("int len = a; return len;")),
        (
            function("return a;") + function("f(a);", "g"),
            function("return a;", "h") + function("h(a);", "g"),
        ),
    ],
)
def test_an_assertion_or_a_rename_is_no_edit(old, new):
    made = edits(old, new)
    assert made.changes_code and not made.edits


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("return g(a, b);", "return g(b, a);"),
        ("int n = a; return n;", "int len = a; return b;"),
        ("int n = a, m = b; return n;", "int x = a, y = b; return y;"),
        ("if (a) { g(); } h();", "if (a) { g(); h(); }"),
        ("g(); h();", "h(); g();"),
        ("return a;", "BUG_ON_LOG(a); return a;"),
        ("if (a) assert(b); g();", "if (a) g();"),
        ("if (a) g();", "assert(b); if (a) ; g();"),
    ],
)
def test_what_only_looks_like_one_is_an_edit(old, new):
    assert edits(function(old), function(new)).edits


def test_an_assertion_that_the_library_does_not_define_away_is_compiled():
    assert edits(function("return a;"), function("assert(a); return a;"), header="").edits


def test_a_statement_is_followed_into_a_helper():
    old = function("return a * b + 7;")
    made = edits(old, function("return a * b + 7;", "g") + function("return g(a, b);"))
    moved = "return a * b + 7 ;"
    assert made.earlier[Line("g", moved)] == Earlier(Line("f", moved), True)


def test_every_byte_counts_in_a_file_that_is_not_c():
    (edit,) = edits("all:\n\t# assert(x);\n", "all:\n  # assert(x);\n", "Makefile").edits
    assert edit.added == [Line("Makefile", "  # assert(x);")]
