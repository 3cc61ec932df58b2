import pytest

from freeze_tool.csource import formatter
from freeze_tool.csource.items import items, name_at
from freeze_tool.csource.statements import keys
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.files import shipped

STYLE = shipped("templates/linux/clang-format.yaml").read_text()
SOURCE = """\
#define TWICE(x) ((x) * 2)
typedef struct { int a; } pair;
typedef int (*callback)(void *);
static const int table[] = { 1, 2 };
int declared(int a);

/* About it. */
__attribute__((cold)) int defined(int a) {
#if B
    if (a) {
#else
    if (!a) {
#endif
        for (;;) a++; }
    return a; }
EXPORT_SYMBOL(defined);
"""


def test_items_are_named():
    assert [(item.kind, item.name) for item in items(SOURCE)] == [
        ("macro", "TWICE"),
        ("declaration", "pair"),
        ("declaration", "callback"),
        ("declaration", "table"),
        ("prototype", "declared"),
        ("function", "defined"),
        ("invocation", "EXPORT_SYMBOL"),
    ]
    assert name_at(SOURCE, SOURCE.index("About")) == "defined"


def test_statements_survive_formatting():
    formatted = formatter.format_file("a.c", SOURCE, STYLE)
    assert formatted != SOURCE
    assert keys(formatted) == keys(SOURCE)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("#define F(x) x\n", "#define F (x) x\n"),
        ('f("a b");', 'f("ab");'),
        ("a++ + b;", "a + ++b;"),
    ],
)
def test_white_space_that_matters_is_a_difference(one, other):
    assert keys(one) != keys(other)


def test_only_the_named_lines_are_formatted():
    text = "int  a ;\n\nint  b ;\n\nint  c ;\n"
    assert formatter.format_lines("a.c", text, STYLE, [3]) == "int  a ;\n\nint b;\n\nint  c ;\n"


def test_a_style_that_changes_tokens_is_refused():
    with pytest.raises(FreezeError, match=r"would change the tokens of a\.c"):
        formatter.format_file(
            "a.c", "void f(int a) { if (a) a++; }\n", STYLE + "InsertBraces: true\n"
        )


@pytest.mark.parametrize(
    "path", sorted(shipped("templates/zstd/kernel").glob("*.[ch]")), ids=lambda p: p.name
)
def test_templates_are_in_kernel_style(path):
    assert formatter.format_file(path.name, path.read_text(), STYLE) == path.read_text()


def test_a_backslash_before_a_blank_line_is_no_token():
    assert keys("#define A 1 \\\n\nint a;\n") == keys("#define A 1\n\nint a;\n")
