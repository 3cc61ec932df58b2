"""A name that the stand-in headers lack must not spoil the rest of the reading."""

import pytest

from freeze_tool.csource.libclang import TARGETS
from freeze_tool.glue.symbols import analyse

OTHERS = "int used(int);\nint idle(int);\nstatic int never(void) { return idle(1); }\n"


@pytest.mark.parametrize(
    "code",
    [
        "#define FORCE __always_inline\nstatic FORCE int g(int a) { return used(a); }",
        "static __cold notrace int g(int a) { return used(a); }",
        "static int __vendor_hot g(int a) { return used(a); }",
        "static int __aligned(64) g(int a) { return used(a); }",
        "static int g(int a) { return U32_MAX > 2 ? used(a) : U32_MAX; }",
        "static int g(int a) { vendor_t b = used(a); WARN_ON(b); return b; }",
        "#define CALL(a) used(a)\nstatic int g(int a) { return LIMIT + CALL(a); }",
    ],
)
def test_symbols_are_found_past_an_unknown_name(code):
    text = f"{OTHERS}{code}\nint f(int a) {{ return g(a); }}\n"
    symbols = analyse({"a.c": text}, ["a.c"], TARGETS[0])
    assert list(symbols.defined) == ["f"]
    assert list(symbols.needed) == ["used"]
    assert any(diagnostic.is_error for diagnostic in symbols.diagnostics)


def test_a_name_is_put_down_to_a_header_only_if_that_is_reached():
    code = "#include <linux/bitops.h>\n#endif\nint f(void) { return fls(1); }\n"
    for condition, unread in (("__KERNEL__", {"fls": "<linux/bitops.h>"}), ("CONFIG_X", {})):
        text = f"#ifdef {condition}\n{code}"
        assert analyse({"a.c": text}, ["a.c"], TARGETS[0]).unread == unread
