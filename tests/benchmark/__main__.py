"""`make benchmark`: freeze against zstd's `contrib/linux-kernel` and kbuild, as Markdown tables."""

import itertools
import os
import shutil
import sys
import tempfile
from pathlib import Path

from freeze_tool.kbuild import toolchain
from freeze_tool.kbuild.build import Builder, Purpose
from freeze_tool.kbuild.objects import configure_for, object_of
from freeze_tool.kernel.callers import find_callers
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.recipe.load import load_recipe
from freeze_tool.support import tools
from tests.benchmark.measure import Work, in_turn
from tests.support import inputs
from tests.support.importing import release_copy, small_upstream
from tests.support.run import commit_all

FREEZE = [Path(sys.executable).with_name("freeze")]
NOTICE = '/* BSD or GPL licensed. */\n#include "../common/zstd_internal.h"\n'
CHANGED = "lib/compress/zstd_fast.c"
_numbers = itertools.count()


def touch(root, name=CHANGED):
    with (root / name).open("a") as stream:
        stream.write(f"const int ZSTD_change{next(_numbers)} = 1;\n")


def cold(name, words, scratch):
    cache = scratch / "empty"
    return Work(name, FREEZE + words, lambda: shutil.rmtree(cache, ignore_errors=True), cache)


def warm(name, words, scratch, before=lambda: None):
    work = Work(name, FREEZE + words, before, scratch / "warm")
    work.run()
    work.seconds.clear()
    return work


def prepared(name, words, scratch):
    """With nothing in the cache but the tree's preparation."""
    cache = scratch / "warm"

    def forget():
        for folder in cache.glob("*/"):
            if not folder.name.startswith("prepared"):
                shutil.rmtree(folder)

    work = Work(name, FREEZE + words, forget, cache)
    work.run()
    work.seconds.clear()
    return work


def history(folder, commits, every):
    """Commits on top of 1.5.7, of which one in `every` changes an imported file."""
    small_upstream(folder, "1.5.7")
    for number in range(1, commits + 1):
        touch(folder, CHANGED if every and number % every == 0 else "README")
        commit_all(folder, f"Commit {number}")
    return ["check", "--stage", "import", "--upstream", folder, "--range", "v1.5.7..HEAD"]


def show(title, rows):
    print(f"\n| {title} | Median | Ratio | Peak memory |\n|---|---|---|---|")
    for work, peer, share in rows:
        seconds = work.median / share
        ratio = seconds / peer.median
        print(
            f"| {work.name} | {seconds:.3f} s | {ratio:.2f} | {work.peak_mb:.0f} MB |",
            flush=True,
        )


def against_libzstd(scratch, make):
    folder = release_copy("1.5.7", scratch / "folder")
    generate = ["generate", "--upstream", folder, "-o", scratch / "out"]
    peer = Work("`make libzstd`", [*make, "libzstd"])
    whole = [
        peer,
        cold("`generate`, empty cache", generate, scratch),
        warm("`generate`, one file changed", generate, scratch, lambda: touch(folder)),
    ]
    ranges = [
        (
            cold(
                f"`check --stage import`, per commit, {what}",
                history(scratch / str(every), n, every),
                scratch,
            ),
            n,
        )
        for what, n, every in (
            ("none of 200 imported", 200, 0),
            ("one in 5 of 100 imported", 100, 5),
            ("all 20 imported", 20, 1),
        )
    ]
    in_turn([*whole, *(work for work, _ in ranges)], 5)
    show(
        "Against `make libzstd`",
        [(work, peer, n) for work, n in [*((w, 1) for w in whole), *ranges]],
    )


def against_kbuild(scratch):
    tree, recipe = KernelTree.open(inputs.kernel("mainline")), load_recipe()
    update = ["import", "--upstream", inputs.upstream(), "--kernel", tree.root]
    update += ["-o", scratch / "zstd.patch"]
    sources = [*tree.below(recipe.lib.folder), *find_callers(tree, recipe)]
    sources = [path for path in sources if path.endswith(".c")]
    # As a developer runs it: without ccache or W=1, in a folder that is prepared.
    plain = Purpose("benchmark", "kbuild-benchmark", compiles=False)
    with Builder(tree, purpose=plain).open(toolchain.choose()[0], {}) as build:
        _, left_out = configure_for(build, sources, (), recipe.name)
        objects = [object_of(path) for path in sources if path not in left_out]
        assert build.make(*objects).ok
        make = ["make", "-C", build.source, f"O={build.path}", f"-j{tools.cores()}"]
        make += [*build.toolchain.variables, "KBUILD_KCONFIG=Kconfig.freeze", *objects]
        peer = Work("kbuild, for the library and its callers", make, lambda: build.forget(objects))
        works = [
            peer,
            prepared("`import` of 1.6.0 into 7.3, the tree prepared", update, scratch),
            warm("The same again", update, scratch),
        ]
        in_turn(works, 3)
    show("Against kbuild", [(work, peer, 1) for work in works])


def against_test(scratch, make):
    folder = release_copy("1.5.7", scratch / "checked")
    check = ["check", "--upstream", folder]
    peer = Work(
        "`make test`",
        [*make, "test"],
        lambda: shutil.rmtree(make[-1] / "linux", ignore_errors=True),
    )
    first = cold("`check`, empty cache", check, scratch)

    def after(what, name):
        """These follow the cold run, and use the cache that it leaves."""
        return Work(f"`check`, {what}", FREEZE + check, lambda: touch(folder, name), first.cache)

    works = [
        peer,
        first,
        after("`hist.c` changed", "lib/compress/hist.c"),
        after("`zstd_lazy.c` changed", "lib/compress/zstd_lazy.c"),
        after("an unrelated change", "README"),
    ]
    in_turn(works, 3)
    show("Against `make test`", [(work, peer, 1) for work in works])


def functions(prefix, count):
    body = "{\n#if defined(_MSC_VER) || defined(__clang__)\n    a ^= MEM_read32(p);\n#endif\n"
    body += "    return a * 3;\n}\n"
    return "".join(
        f"/** A step. */\nU32 {prefix}_{n}(U32 a, const void* p)\n{body}" for n in range(count)
    )


def growth(scratch):
    def generating(name, files, length):
        folder = release_copy("1.5.7", scratch / f"{files}x{length}")
        for number in range(files):
            (folder / f"lib/compress/more_{number}.c").write_text(
                NOTICE + functions(f"f{number}", length)
            )
        return cold(name, ["generate", "--upstream", folder, "-o", scratch / "grown"], scratch)

    def checking(commits):
        return cold(
            f"`check --stage import`, {commits} commits",
            history(scratch / f"h{commits}", commits, 20),
            scratch,
        )

    pairs = [
        (generating("`generate`, 60 files", 0, 0), generating("`generate`, 600 files", 540, 70)),
        (
            generating("`generate`, a file of 8,000 lines", 1, 1000),
            generating("`generate`, a file of 80,000 lines", 1, 10_000),
        ),
        (checking(40), checking(400)),
    ]
    in_turn([work for pair in pairs for work in pair], 3)
    show("Ten times the input", [(work, pair[0], 1) for pair in pairs for work in pair])


def main(parts):
    os.environ.update(inputs.GIT_ENV)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed copy has its bytecode
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        source = shutil.copytree(inputs.release("1.5.7"), scratch / "zstd", symlinks=True)
        make = ["make", "-C", source / "contrib/linux-kernel"]
        if "libzstd" in parts:
            against_libzstd(scratch, make)
        if "kbuild" in parts:
            against_kbuild(scratch)
        if "growth" in parts:
            growth(scratch)
        if "test" in parts:
            against_test(scratch, make)


main(sys.argv[1:] or ["libzstd", "kbuild", "growth", "test"])
