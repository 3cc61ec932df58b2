"""Each hint that proposes a rule is followed here, from a copy of the rules, and the finding goes."""

import re

import pytest

from tests.check.planting import append, rule
from tests.support.run import freeze, snapshot

PACK = "src/pack.c"


def call(code):
    return f"int TOY_x(char *s);\nint TOY_x(char *s) {{ return {code}; }}"


def said(toy, *words):
    report = toy.run("check", "--json", *(words or ("--stage", "import"))).json
    return report.get("findings") or [report["error"]] if not report["ok"] else report["findings"]


def follow(toy, table, body, *words):
    """The one finding's hint names `table`, and a rule of that table ends it."""
    (finding,) = said(toy, *words)
    assert f"[[{table}]]" in finding["hint"]
    if body is None:  # the hint spells it out
        body = re.search(r"headers = \[.*?\]|names = \{.*?\}", finding["hint"])[0]
    (toy.recipe / "hint.toml").write_text(f"schema = 1\n{rule(table, body)}")
    assert said(toy, *words) == []


GUARDED_SIMD = "#ifdef __SSE9__\n#include <immintrin.h>\n#endif"
GUARDED_CALL = f"#ifndef __NO_LIBC__\n{call('shout(s)')}\n#endif"


@pytest.mark.parametrize(
    ("code", "table", "body"),
    [
        (
            "#include <sys/types.h>",
            "include",
            "headers = ['<sys/types.h>']\nto = '<linux/types.h>'",
        ),
        ("#ifndef __NO_SIMD__\n#include <simd.h>\n#endif", "resolve", "define = {__NO_SIMD__='1'}"),
        ("#include <linux/bitops.h>", "provided", None),
        ("#ifdef FAST_PATH\n#endif", "resolve", "undefine = ['FAST_PATH']"),
        ("#ifdef FAST_PATH\n#endif", "varying", "names = ['FAST_PATH']"),
        ("static inline int likely(int a, int b) { return a + b; }", "rename", None),
        (call("!zero(s, 0, 1)"), "rename", "names = { zero = '__builtin_memset' }"),
        (GUARDED_CALL, "resolve", "define = { __NO_LIBC__ = '1' }"),
    ],
)
def test_following_a_hint_ends_the_finding(toy, code, table, body):
    append(toy.upstream, PACK, code, code)
    follow(toy, table, body)
