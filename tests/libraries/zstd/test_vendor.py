"""A made-up driver that uses the old API as no in-tree caller does, run on each library."""

import subprocess

import pytest

from freeze_tool.recipe.load import load_recipe
from freeze_tool.support import files, tools
from freeze_tool.support.files import shipped
from freeze_tool.update.options import Options
from freeze_tool.update.plan import plan_update
from freeze_tool.upstream.locate import open_source
from freeze_tool.vendored.library import Vendored
from tests.libraries.zstd.support import HERE, VENDOR, after, prepared
from tests.support import inputs

STRICT = (
    "-std=gnu89",
    "-Wall",
    "-Wextra",
    "-Wno-unused-parameter",
    "-Wdeclaration-after-statement",
    "-Werror",
)
DRIVER = [f"drivers/acme/{name}.c" for name in ("whole", "streams", "frames")]
PRELUDE = """
#define __LITTLE_ENDIAN 1234
#define EINVAL 22
#define IS_ENABLED(option) 0
#include <linux/compiler.h>
#include <linux/kernel.h>
#include <linux/module.h>
#include <linux/export.h>
#include <linux/swab.h>
#define __always_inline inline
#define ALIGN(x, a) (((x) + (a) - 1) / (a) * (a))
#define PTR_ALIGN(p, a) ((typeof(p))ALIGN((unsigned long)(p), a))
#define swab32 __builtin_bswap32
"""


def behaviour(tree, folder):
    """What the driver reports, built in user space with the tree's library."""
    wanted = [*tree.below("lib/zstd"), *VENDOR, "lib/xxhash.c", "include/linux/xxhash.h"]
    wanted += [path for path in tree.below("include/linux") if "zstd" in path]
    files.write_tree(folder, {path: tree.read(path) for path in wanted})
    files.write_tree(folder, {"prelude.h": PRELUDE, "include/linux/errno.h": ""})
    flags = ["-nostdinc", "-Iinclude", f"-I{shipped('templates/linux/standin')}"]
    library = [path for path in wanted if path.startswith("lib/") and path.endswith(".c")]
    jobs = [(path, ("-w", "-include", "prelude.h")) for path in library]
    jobs += [(path, STRICT) for path in (*DRIVER, str(HERE / "host.c"))]

    def gcc(*words):
        done = subprocess.run(["gcc", *words], cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[:3000]

    def build(number):
        path, more = jobs[number]
        # Without forced inlining, the library compiles in a fraction of the time.
        gcc(*flags, *more, "-Dalways_inline=unused", "-c", path, "-o", f"{number}.o")
        return f"{number}.o"

    gcc(*tools.in_parallel(build, range(len(jobs))), "-o", "driver")
    gcc(*flags, *STRICT, "-DCONFIG_ACME_STRONG", "-fsyntax-only", *DRIVER)
    return subprocess.run([folder / "driver"], capture_output=True, text=True, check=True).stdout


@pytest.fixture(scope="module")
def original(old, tmp_path_factory):
    reported = behaviour(old.overlaid(VENDOR), tmp_path_factory.mktemp("original"))
    for line in ("element 1", "table 1", "conditional 1", "error 1", "streamed 1", "too large 1"):
        assert f"\n{line}\n" in reported
    return reported.split("\n")


def test_it_behaves_the_same_on_the_wrappers(old, original, tmp_path):
    tree = old.overlaid(VENDOR)
    assert behaviour(after(tree, prepared(tree).steps[:1]), tmp_path).split("\n") == original


@pytest.mark.parametrize(
    "release",
    [pytest.param(r, marks=[pytest.mark.matrix] * (r != "1.5.7")) for r in inputs.RELEASES],
)
def test_it_behaves_the_same_on_the_new_library(old, original, tmp_path, release):
    tree, rules = old.overlaid(VENDOR), load_recipe()
    source = open_source(str(inputs.upstream()), rules.lib)
    update = plan_update(
        Vendored(tree, rules, [source]), source.snapshot(release), Options(cleanups=False)
    )
    assert behaviour(tree.overlaid(update.changes), tmp_path).split("\n") == original
