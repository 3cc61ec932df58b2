import pytest

from freeze_tool.glue import objects, shims, wrappers
from freeze_tool.glue.adapt import template
from freeze_tool.kernel.probe import Facts, probe
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.recipe.load import load_recipe
from freeze_tool.vendored.merging import WrapperMerges
from freeze_tool.vendored.resolutions import Choices
from tests.support import inputs

RULES = load_recipe()
DEPS = RULES.by_id["deps-shim"]
WRAPPER = RULES.by_id["wrapper-compress"]


@pytest.mark.parametrize(
    ("version", "lacking", "headers"),
    [
        ("6.1", {"KERNEL_HAS_INTPTR_T"}, {"linux/unaligned.h": "asm/unaligned.h"}),
        ("6.12", set(), {"asm/unaligned.h": "linux/unaligned.h"}),
    ],
)
def test_probing_real_trees(version, lacking, headers):
    facts = probe(KernelTree.open(inputs.kernel(version)), RULES)
    assert facts == Facts(frozenset(lacking), headers)
    assert ("typedef long intptr_t;" in template(DEPS, RULES, facts)) == bool(lacking)


def test_kconfig_gains_the_common_symbol_once():
    old = "config ZSTD_COMPRESS\n\tselect XXHASH\n\ttristate\n\n"
    old += "config ZSTD_DECOMPRESS\n\tselect XXHASH\n\ttristate\n"
    new = objects.update_kconfig(old, RULES.module)
    assert new == "config ZSTD_COMMON\n\tselect XXHASH\n\ttristate\n\n" + old.replace(
        "XXHASH", "ZSTD_COMMON"
    )
    assert objects.update_kconfig(new, RULES.module) == new


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("return ZSTD_resetDStream(d);", "return ZSTD_DCtx_reset(d, ZSTD_reset_session_only);"),
        (
            "n = 1 + ZSTD_resetCStream(c, n);",
            "n = 1 + (ZSTD_CCtx_reset(c, ZSTD_reset_session_only) ?: "
            "ZSTD_CCtx_setPledgedSrcSize(c, n ?: ZSTD_CONTENTSIZE_UNKNOWN));",
        ),
        ("ZSTD_resetCStream(next(), n);", "ZSTD_resetCStream(next(), n);"),
    ],
)
def test_deprecated_calls_move_only_where_that_is_safe(call, expected):
    assert wrappers.migrate_calls("a.c", call, {}, RULES.deprecated)[0] == expected
    current = {"include/z.h": "size_t ZSTD_resetDStream(int); size_t ZSTD_resetCStream(int, int);"}
    assert wrappers.migrate_calls("a.c", call, current, RULES.deprecated)[0] == call


def test_a_shim_gains_a_whole_optional_part():
    donor = template(DEPS, RULES, Facts())
    shim = "#ifndef ZSTD_DEPS_COMMON\n#define ZSTD_DEPS_COMMON\n#endif\n"
    text, notes = shims.add_needed(DEPS, shim, {"a.c": "int a = ZSTD_div64(4, 2);"}, "", [donor])
    assert "#include <linux/math64.h>" in text.removeprefix(shim)
    assert "ZSTD_malloc" not in text
    assert len(notes) == 1


def test_a_wrapper_that_the_kernel_removed_does_not_come_back():
    old, new = (
        f"int {name}(void) {{ return 1; }}\nEXPORT_SYMBOL({name});\n" for name in ("old", "new")
    )
    assert wrappers.missing_functions({"a.c": ""}, {"a.c": old}, {"a.c": old + new}) == {"new"}


def test_a_wrapper_that_both_changed_is_merged():
    merges = WrapperMerges(Choices())
    base, kernel, target = (
        f"int f(void)\n{{\n\treturn g({a}, 0, {b});\n}}\n" for a, b in ("11", "21", "12")
    )
    text, _ = wrappers.merge_changed(WRAPPER, kernel, base, target, merges.merge, str)
    assert "g(2, 0, 2)" in text
    wrappers.merge_changed(WRAPPER, kernel, base, base.replace("(1", "(3"), merges.merge, str)
    assert [str(change.status) for change in merges.changes] == ["kept", "in conflict"]


def branches(*calls):
    bodies = [f"int f(void)\n{{\n\treturn {call};\n}}\n" for call in calls]
    return "#ifdef FAST\n{}#else\n{}#endif\n".format(*bodies) if len(calls) > 1 else bodies[0]


@pytest.mark.parametrize(
    ("kernel", "target", "result"),
    [
        (("g(1, 0, 1)", "h(1)"), ("g(1, 0, 2)", "h(1)"), ("g(1, 0, 2)", "h(1)")),
        (("g(2, 0, 1)", "h(1)"), ("g(1, 0, 2)", "h(3)"), ("g(2, 0, 2)", "h(3)")),
        (("g(1, 0, 1)",), ("g(1, 0, 2)", "h(3)"), ("g(1, 0, 2)",)),
        (("g(1, 0, 1)", "h(1)"), ("h(1)", "g(1, 0, 2)"), ("g(1, 0, 2)", "h(1)")),
    ],
)
def test_each_branch_of_a_wrapper_is_merged(kernel, target, result):
    sides = branches(*kernel), branches("g(1, 0, 1)", "h(1)"), branches(*target)
    text, _ = wrappers.merge_changed(WRAPPER, *sides, WrapperMerges(Choices()).merge, str)
    assert text == branches(*result)


def test_a_shim_gains_only_an_include_that_a_source_relies_on():
    usual = '#include "zstd_deps.h"\n#include "unused.h"\n'
    folder = "lib/zstd/common"
    tree = {
        f"{folder}/mem.h": "#include <linux/types.h>\n",
        f"{folder}/zstd_deps.h": "#define ZSTD_LIMIT 3\n",
        f"{folder}/unused.h": "#define ZSTD_OTHER 4\n",
        f"{folder}/a.c": '#include "mem.h"\n#define NEVER ZSTD_OTHER\nint a = ZSTD_LIMIT;\n',
    }
    rule = next(rule for rule in RULES.owned if rule.path == f"{folder}/mem.h")
    text, (note,) = shims.add_includes(rule, tree, [f"{folder}/a.c"], usual)
    assert text == '#include <linux/types.h>\n#include "zstd_deps.h"\n'
    assert note.what == 'includes "zstd_deps.h", which a.c now relies on'
