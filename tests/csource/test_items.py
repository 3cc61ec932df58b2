"""A function is named rightly whatever stands around its parameters."""

import pytest

from freeze_tool.cleanup.parser import functions
from freeze_tool.csource.items import items

PARAMETERS = "struct log *log, const char *format"


@pytest.mark.parametrize(
    "head",
    [
        "void say({}) __releases(log->lock)",
        "void say({})\n\t__releases(*log) __acquires(RCU)",
        "static __printf(2, 3) void say({})",
        "__printf(2, 3) void say({}) __must_hold(&log->lock)",
        'static void __attribute__((section("a ( b"))) say({}) __attribute__((cold))',
        'TARGET("bmi2") struct log *say({}) VENDOR_LOCKS(log)',
        "LIST_OF(log) *say({})",
        "GENERATE(a, b)\nint say({})",
        "int say({})\n#ifdef LOCKED\n__releases(log)\n#endif\n",
    ],
)
def test_a_function_among_annotations(head):
    text = f"{head.format(PARAMETERS)}\n{{\n\tif (log) {{ put(log); }}\n}}\nint after;\n"
    function, after = items(text)
    assert (function.kind, function.name, after.name) == ("function", "say", "after")
    (parts,) = functions(text)
    assert text[slice(*parts.parameters)] == PARAMETERS
    assert text[parts.start : parts.end] == "{\n\tif (log) { put(log); }\n}"


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("void it(int a) __acquires(a);", "prototype"),
        ("int it __aligned(8);", "declaration"),
        ("struct __attribute__((packed)) { int a; } it;", "declaration"),
        ("typedef struct PACKED(1) { int a; } it;", "declaration"),
        ("int *it = (int[]) { 1, 2 };", "declaration"),
        ("void (*it(int a))(void) { return 0; }", "function"),
        ("it(a, int, b) { return b; }", "function"),
        ('extern "C" {\nint it(void);\n}\n', "prototype"),
    ],
)
def test_other_forms(text, kind):
    assert [(item.kind, item.name) for item in items(text)] == [(kind, "it")]
