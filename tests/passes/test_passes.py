import pytest

from freeze_tool.kernel.probe import Facts
from freeze_tool.passes.leftovers import leftovers
from freeze_tool.passes.run import transform
from freeze_tool.recipe.load import load_recipe
from freeze_tool.support.errors import FreezeError

RULES = load_recipe()
NOTICE = "/* BSD or GPL licensed. */\n"
SPDX = "// SPDX-License-Identifier: GPL-2.0+ OR BSD-3-Clause\n"


def run(text, header="", rules=RULES):
    return transform({"lib/common/a.c": NOTICE + text, "lib/common/a.h": NOTICE + header}, rules)


def body(text, header="", rules=RULES):
    return run(text, header, rules).files["lib/zstd/common/a.c"].removeprefix(SPDX + NOTICE)


def findings(transformed):
    return [(f.kind, f.severity, f.line) for f in leftovers(transformed, {}, RULES)]


CHANGED = {
    '#  include "../zstd.h" /* API */\n': "#  include <linux/zstd.h> /* API */\n",
    '#include "zstd_trace.h"\nint a;\n': "int a;\n",
    "XXH64_state_t s; U64 h = XXH64(p, 1, 0);\n": "struct xxh64_state s; U64 h = xxh64(p, 1, 0);\n",
    "#define COPY(a, b) memcpy(a, b, 4)\n": "#define COPY(a, b) ZSTD_memcpy(a, b, 4)\n",
    "/** a */ /*** b */ /****/\n": "/* a */ /* * b */ /* **/\n",
    "case 1: a();\n/* fall-through */\ncase 2:\n": "case 1: a();\nfallthrough;\ncase 2:\n",
    "if (ZSTD_TRACE) a();\n": "if (0) a();\n",
    "#ifndef ZSTD_FALLTHROUGH\n# if X\n#  define ZSTD_FALLTHROUGH x\n# endif\n#endif\n": (
        "#define ZSTD_FALLTHROUGH fallthrough\n"
    ),
}
UNCHANGED = [
    'puts("XXH64 memcpy /** x */"); /* XXH64 */\n',
    "ops->memcpy(a); ops.memset(a); my_memcpy(a); XXH64x;\n",
    "/**/ a /**/\n",
    "a(); /* fall-through */ b();\n",
    "if (a) /* fall through */ case 1:\n",
    "switch (a) { /* fall-through */ case 1:\n",
    "ZSTD_FALLTHROUGH; /* fall-through */ case 1:\n",
]


@pytest.mark.parametrize("text", [*CHANGED, *UNCHANGED])
def test_rewrites_and_a_second_run_changes_nothing(text):
    expected = CHANGED.get(text, text)
    assert body(text) == expected
    assert body(expected) == expected


def test_a_macro_whose_every_definition_was_stripped_is_undefined():
    header = "#ifndef ZSTD_NO_INTRINSICS\n#define ZSTD_NEW_SIMD\n#endif\n"
    header += "#ifdef ZSTD_NEW_SIMD\n#define ZSTD_WIDE\n#endif\n"
    assert body("#ifdef ZSTD_WIDE\n#include <new_simd.h>\n#endif\nint a;\n", header) == "int a;\n"


def test_that_is_not_inferred_for_a_name_that_the_kernel_may_define():
    text = "#ifdef PAGE_SIZE\nint a;\n#endif\n"
    assert body(text, "#ifdef _MSC_VER\n#define PAGE_SIZE 1\n#endif\n") == text


def test_a_tree_without_fallthrough_gets_none():
    rules = Facts(frozenset({"KERNEL_HAS_FALLTHROUGH"})).tailor(RULES)
    assert body("a(); /* fallthrough */ default:\n", rules=rules) == "a(); ((void)0); default:\n"


def test_the_ledger_leads_back_to_upstreams_lines():
    document = run("#ifdef _WIN32\nint a;\n#endif\nint b = XXH64();\nint c;\n").documents[
        "lib/zstd/common/a.c"
    ]
    assert document.source_lines[2:4] == (5, 6)
    assert document.line_rules[:4] == (("spdx",), (), ("xxhash-names",), ())


@pytest.mark.parametrize(
    ("text", "header", "expected"),
    [
        ("#ifdef __aarch64__\n#include <arm_sve.h>\n#endif\n", "", ("foreign-include", "error", 3)),
        ('#include "pool.h"\n', "", ("foreign-include", "error", 2)),
        ('#include "../../../../etc/passwd"\n', "", ("foreign-include", "error", 2)),
        ("#include NAME\n", "", ("foreign-include", "error", 2)),
        ("\n#ifdef __HAIKU__\n#endif\n", "", ("unknown-macro", "warning", 3)),
        ("#define ID(x) x\n#if ID(ZSTD_NO_TRACE)\n#endif\n", "", ("unresolved-macro", "error", 3)),
        (
            "#if ZSTD_TRACE\n#endif\n",
            "#undef ZSTD_TRACE\n#define ZSTD_TRACE 1\n",
            ("overridden-macro", "error", 2),
        ),
    ],
)
def test_leftovers(text, header, expected):
    assert findings(run(text, header)) == [expected]


@pytest.mark.parametrize(
    ("notice", "expected"),
    [
        ("/* Licensed under the Apache License. */\n", [("licence", "error", 1)]),
        ("// SPDX-License-Identifier: GPL-3.0-only\n", [("licence", "error", 1)]),
        ("", [("licence", "warning", 1)]),
        ("/* SPDX-License-Identifier: BSD-3-Clause OR GPL-2.0-or-later */\n", []),
    ],
)
def test_spdx_needs_a_notice_that_allows_it(notice, expected):
    transformed = transform({"lib/common/a.c": notice + "int a;\n"}, RULES)
    assert findings(transformed) == expected
    assert transformed.files["lib/zstd/common/a.c"].startswith("// SPDX")


@pytest.mark.parametrize("name", ["$(shell id).c", "a b.c", "-rf.c", "a\n.c", "a#.c", "a:b.c"])
def test_a_file_name_cannot_become_a_makefile_directive(name):
    with pytest.raises(FreezeError, match="not safe in a Makefile"):
        transform({f"lib/common/{name}": ""}, RULES)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ('"a.h"', '"../common/a.h"'),
        ('"common/a.h"', '"../common/a.h"'),
        ("<a.h>", '"../common/a.h"'),
        ('"mem.h"', '"../common/mem.h"'),
        ('"twice.h"', '"twice.h"'),
    ],
)
def test_an_include_that_upstream_finds_through_its_flags_gets_its_folder(written, expected):
    upstream = dict.fromkeys(("lib/common/a.h", "lib/common/twice.h", "lib/decompress/twice.h"), "")
    upstream["lib/compress/b.c"] = f"#include {written}\n"
    assert f"#include {expected}\n" in transform(upstream, RULES).files["lib/zstd/compress/b.c"]
