"""An export goes only if no branch of any file uses it, and comes only if one does."""

import pytest

from freeze_tool.glue import uses
from freeze_tool.glue.adapt import check
from freeze_tool.glue.exports import Exporter, exports_in
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.recipe.load import load_recipe
from tests.support.run import commit_all, edit, git

RECIPE = load_recipe()
COMMON = RECIPE.by_id["module-common"]
SHARED, HEADER = "lib/zstd/common/shared.c", "lib/zstd/common/shared.h"
USER, OWN = "lib/zstd/compress/user.c", "lib/zstd/compress/own.c"
SOURCES = {"zstd_common": [COMMON.main, SHARED], "zstd_compress": [USER], "zstd_decompress": []}
INCLUDE = '#include "../common/shared.h"\n'
EXPORT = "EXPORT_SYMBOL_GPL(count);\n"
DEFINITION = "int count(void) { return 1; }\n"
LOG = """\
#ifndef LEVEL
#define LEVEL 0
#endif
#if LEVEL >= 2
#define LOG(...) ((void)(__VA_ARGS__))
#else
#define LOG(...) do { } while (0)
#endif
#define CHECK(x) LOG(x, count())
"""


def under(code, condition="defined(CONFIG_X)"):
    return f"#if {condition}\n{code}\n#endif\n"


def library(body="", *, above="", header="", main="", shared=DEFINITION, more=None):
    """Three tiny modules. `body` is that of a function in the one that needs count()."""
    return {
        COMMON.main: f'#include "common/shared.h"\n{main}',
        HEADER: f"int count(void);\n{header}\n",
        SHARED: f'#include "shared.h"\n{shared}',
        USER: f"{INCLUDE}{above}\nvoid user(void)\n{{\n{body}\n}}\n",
        **(more or {}),
    }


def updated(old, new, outside=()):
    symbols, _ = check(new, SOURCES, RECIPE)
    return Exporter(old, new, SOURCES, symbols, lambda name: name in outside, RECIPE).update(COMMON)


def is_exported(old, new, outside=()):
    return "count" in [export.symbol for export in exports_in(updated(old, new, outside)[0])]


USED = library("count();", main=EXPORT)
CALL = under("count();")
OTHER = f"{INCLUDE}int other(void) {{ return count(); }}\n"
USES = {
    "under an option": {"body": CALL},
    "on 32 bits": {"body": under("count();", "BITS_PER_LONG == 32")},
    "in an else": {"body": "#ifndef CONFIG_X\n#else\ncount();\n#endif"},
    "by its address": {"above": under("int (*const hook)(void) = count;")},
    "through a macro": {"header": "#define TICK() count()", "body": under("TICK();")},
    "through a macro's other branch": {
        "header": "#ifdef CONFIG_X\n#define TICK() count()\n#else\n#define TICK()\n#endif",
        "body": "TICK();",
    },
    "through an inline function": {
        "header": f"static inline void tick(void)\n{{\n{CALL}}}",
        "body": "tick();",
    },
    "through a static function": {
        "above": under("static int start(void) { return count(); }\nmodule_init(start);")
    },
    "in a file of the kernel's own": {"more": {OWN: OTHER}},
    "in a log that the Makefile turns on": {
        "header": LOG,
        "body": "CHECK(1);",
        "more": {"lib/zstd/Makefile": "ccflags-$(CONFIG_X) += -DLEVEL=2\n"},
    },
    "in a log that an option turns on": {
        "header": under("#define LEVEL 2") + LOG,
        "body": "CHECK(1);",
    },
}
NO_USES = {
    "nothing": {},
    "a comment and a string": {"body": under('/* count(); */ (void)"count()";')},
    "a longer name": {"body": under("count_more();")},
    "a prototype": {"header": "int count(void);"},
    "a macro that nothing uses": {"header": "#define TICK() count()"},
    "an inline function that only its own module calls": {
        "header": "static inline int tick(void) { return count(); }",
        "shared": f"{DEFINITION}int tock(void) {{ return tick(); }}\n",
    },
}
# Too little to add an export for, and too much to delete one.
MENTIONS = {
    "a log that is off": {"header": LOG, "body": "CHECK(1);"},
    "the same, beside a call that the stand-ins lack": {
        "header": LOG,
        "body": "preempt_disable();\nCHECK(1);",
    },
    "a dead branch": {"header": LOG, "body": "preempt_disable();\n" + under("count();", "LEVEL")},
    "a static function that nothing calls": {"above": under("static int f(void) { count(); }")},
    "a member": {"body": under("stats->count = 0;")},
    "a macro of the same name": {"header": "#define count() 1", "body": CALL},
    "a file that may be a module of its own": {"more": {"lib/zstd/selftest.c": OTHER}},
    "assembly": {"more": {"lib/zstd/compress/fast.S": "\tcall count\n"}},
}
EVERY = {**USES, **NO_USES, **MENTIONS}


@pytest.mark.parametrize("case", EVERY)
def test_an_export_goes_only_if_no_branch_uses_it(case):
    assert is_exported(USED, library(main=EXPORT, **EVERY[case])) == (case not in NO_USES)


@pytest.mark.parametrize("case", EVERY)
def test_an_export_comes_only_if_a_branch_uses_it(case):
    assert is_exported(library(), library(**EVERY[case])) == (case in USES)


@pytest.mark.parametrize("name", ["count", "TICK"])
def test_an_export_stays_for_a_user_elsewhere_in_the_tree(name):
    assert is_exported(USED, library(main=EXPORT, header="#define TICK() count()"), [name])


@pytest.mark.parametrize(
    ("shared", "more", "stays"),
    [
        (under(DEFINITION), {}, True),
        ("", {"lib/zstd/common/own.c": DEFINITION}, True),
        ("", {"lib/zstd/common/own.S": "SYM_FUNC_START(count)\n"}, True),
        (under("DEFINE_COUNTER(count);"), {}, True),
        ("", {}, False),
        (under(f"MEM_STATIC {DEFINITION}"), {}, False),
        (under(DEFINITION, "LEVEL"), {}, False),
        ("", {USER: DEFINITION}, False),
    ],
)
def test_an_export_stays_while_some_branch_of_its_module_defines_it(shared, more, stays):
    new = library(main=EXPORT, header=LOG, shared=shared, more=more)
    assert is_exported(library(main=EXPORT), new) == stays


def test_a_new_export_is_not_put_under_a_vendors_condition():
    vendors = under("EXPORT_SYMBOL(vendor);")
    shared = f"{DEFINITION}int old(void) {{ return 1; }}\n{under('int vendor;')}"
    new = library("count();", main=f"EXPORT_SYMBOL(old);\n{vendors}", shared=shared)
    assert updated(new, new)[0].endswith(f"EXPORT_SYMBOL(old);\n{EXPORT}{vendors}")


@pytest.mark.parametrize(
    ("path", "text", "counts"),
    [
        ("drivers/a.c", under("extern int count(void);"), True),
        ("arch/arm/lib/a.S", "\tbl count\n", True),
        ("drivers/a.c", "/* count() */ int count_more;\n", False),
        ("tools/a.c", "int count(void);\n", False),
        (SHARED, DEFINITION, False),
    ],
)
def test_the_whole_tree_is_searched_for_users(tmp_path, path, text, counts):
    (tmp_path / path).parent.mkdir(parents=True)
    (tmp_path / path).write_text(text)
    assert uses.named_outside(KernelTree(tmp_path), library(), [], "count") == counts


SECOND_MODULE = """
[[module]]
id = "unpacker"
reason = "To have an export between two modules."
name = "toy_unpack"
config = "TOY_UNPACK"
folder = "lib/toy/"
sources = ["lib/toy/unpack.c"]
main = "lib/toy/unpack_module.c"
needs = ["toy"]
"""


@pytest.mark.parametrize("has_a_user", [True, False])
def test_an_import_asks_a_driver_that_includes_no_public_header(toy, has_a_user):
    main, export = "lib/toy/toy_module.c", "EXPORT_SYMBOL_GPL(TOY_bound);\n"
    own_sources = 'sources = ["lib/toy/pack.c"]\n'
    edit(toy.recipe / "toy.toml", f'main = "{main}"\n', f'main = "{main}"\n{own_sources}')
    with (toy.recipe / "toy.toml").open("a") as recipe:
        recipe.write(SECOND_MODULE)
    for path in (toy.kernel / main, toy.recipe / "templates/kernel/toy_module.c"):
        edit(path, "TOY_unpack(dst, room, src, size)", "-1")
    edit(toy.kernel / main, "MODULE_DESC", f"{export}MODULE_DESC")
    # Both trees have a call in the second module, and then upstream takes it out.
    plain, calling = "if (size % 2)", "if (size % TOY_bound(1))"
    edit(toy.kernel / "lib/toy/unpack.c", plain, calling)
    git(toy.upstream, "checkout", "-q", "v1.0.0")
    base = toy.commit_upstream("Ask for the size of a pair", "src/unpack.c", plain, calling)
    toy.commit_upstream("Do not ask", "src/unpack.c", calling, plain)
    if has_a_user:
        (toy.kernel / "fs/toyfs/debug.c").write_text(under("size_t TOY_bound(size_t);"))
    commit_all(toy.kernel, "Split the library")
    toy.run("import", "--base", base, "--tag", "HEAD", "--no-cleanups", "--apply", expect=0)
    assert (export in (toy.kernel / main).read_text()) == has_a_user
