"""`freeze init` writes a recipe that the other commands can use as it is."""

import json
import shutil
from pathlib import Path

import pytest

from freeze_tool.cli.console import Console
from freeze_tool.cli.init import run
from freeze_tool.cli.main import command_parser
from freeze_tool.recipe.load import load_recipe
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.files import write_tree
from tests.support.calc import in_tree, make_calc
from tests.support.run import commit_all, edit, freeze, git, snapshot
from tests.support.toy import KERNEL_FIX

TOY = ("lib/toy", "include/linux/toy_lib.h")


def words_for(toy, *more):
    return [
        *map(str, ("--kernel", toy.kernel, "--upstream", toy.upstream, "-o", toy.recipe, *more))
    ]


@pytest.fixture
def init(capfd):
    """Replace a library's recipe by the one that `init` writes, in this process."""

    def run_init(toy, *more):
        shutil.rmtree(toy.recipe, ignore_errors=True)
        args = command_parser("init").parse_args(words_for(toy, *more))
        assert run(args, Console("init", as_json=True, quiet=True)) == 0
        return json.loads(capfd.readouterr().out)

    return run_init


def import_and_apply(toy, *words):
    toy.run("import", "-o", toy.patch, *words, expect=0)
    git(toy.kernel, "am", toy.patch)


def test_the_recipe_of_a_plain_copy_serves_every_command(tmp_path):
    calc = make_calc(tmp_path)
    shutil.rmtree(calc.recipe)
    said = freeze("init", *words_for(calc, "scripts/calc", "include/linux/calc.h"), expect=0).out
    assert "Base:      v1.0.0" in said
    assert "the kernel's own: scripts/calc/Makefile, scripts/calc/notes.h" in said
    assert (calc.recipe / "calc.toml").read_text().count("\n") < 40

    calc.run("audit", expect=0)
    calc.run("pick", calc.commit_of("Explain the calculator"), "-o", "pick.patch", expect=0)
    calc.run("import", "-o", calc.patch, expect=0)
    calc.run("review", "--patch", calc.patch, expect=0)
    git(calc.kernel, "am", calc.patch)
    for path, text in in_tree(calc.upstream).items():
        assert (calc.kernel / path).read_text() == text


def test_only_the_kernels_own_change_remains(toy, init):
    result = init(toy, *TOY)
    assert result["base"]["name"] == "v1.0.0"
    assert result["files"]["include/linux/toy_lib.h"] == "src/toy.h"
    assert result["own_files"] == ["lib/toy/Makefile", "lib/toy/toy_module.c"]
    (remaining,) = result["remaining"]
    assert [line[1:].strip() for line in remaining["lines"]] == [
        line.strip() for line in KERNEL_FIX.splitlines()
    ]
    assert result["unexplained_lines"] == 2 < result["differing_lines"]
    assert load_recipe(toy.recipe).lib.version_header == "src/toy.h"


def test_files_that_upstream_has_since_moved_are_followed(toy, init):
    git(toy.upstream, "mv", "src", "core")
    commit_all(toy.upstream, "Rename the folder")
    assert init(toy, *TOY)["base"]["name"] == "v1.0.0"
    import_and_apply(toy, "--tag", "main")
    assert "TOY_unpackedSize" in (toy.kernel / "lib/toy/unpack.c").read_text()
    assert KERNEL_FIX in (toy.kernel / "lib/toy/pack.c").read_text()


def test_the_recipe_fits_what_upstream_has_done_since(toy, init):
    (toy.kernel / "include/linux/unaligned.h").unlink()
    write_tree(toy.kernel, {"include/asm-generic/unaligned.h": "/* Its old place. */\n"})
    toy.commit_upstream("Use the kernel", "src/unpack.c", "<string.h>", "<linux/unaligned.h>")
    init(toy, *TOY)
    said = toy.run("import", "--tag", "main", "-o", toy.patch, expect=0).text
    assert "matches nothing" not in said
    assert "+#include <asm/unaligned.h>" in toy.patch.read_text()


@pytest.mark.parametrize("is_built", [False, True])
def test_a_far_older_source_is_left_out_only_if_nothing_builds_it(tmp_path, init, is_built):
    calc = make_calc(tmp_path)
    for number in range(4):
        calc.commit_upstream("Say more", "main.c", "\tswitch", f'\tputs("{number}");\n\tswitch')
    edit(calc.upstream / "sum.c", "long total = 0;", "long total;\n\n" + "\ttotal = 0;\n" * 9)
    commit_all(calc.upstream, "Start the sum later")
    for path, text in in_tree(calc.upstream).items():
        if path != "scripts/calc/main.c":
            (calc.kernel / path).write_text(text)
    if not is_built:
        edit(calc.kernel / "scripts/calc/Makefile", "main.o ", "")
    assert init(calc, "scripts/calc")["stale_files"] == (
        [] if is_built else ["scripts/calc/main.c"]
    )


def test_a_copy_that_was_reworked_is_a_port_which_takes_picks_and_no_import(toy, init):
    for path in (toy.kernel / "lib/toy").glob("*pack.c"):
        path.write_text(path.read_text().replace("made", "done_").replace("size_t run", "int n"))
        path.write_text(path.read_text().replace("size_t", "u32", 5).replace("unsigned char", "in"))
    assert init(toy, "lib/toy")["port"]
    assert "reworked by hand" in " ".join(toy.run("audit", expect=0).out.split())
    assert "reworked by hand" in toy.run("import", "-o", toy.patch, expect=2).err
    fix = toy.commit_upstream("Fix a run's end", "src/pack.c", "run < left", "run + 1 < left")
    toy.run("pick", fix, "--alone", "-o", toy.patch, expect=0)
    assert "run + 1 < left" in toy.patch.read_text()


def folder(toy):
    shutil.rmtree(toy.upstream / ".git")


def no_commit(toy):
    folder(toy)
    git(toy.upstream, "init", "-q")


def shallow(toy):
    full = toy.upstream.rename(toy.root / "full")
    git(toy.root, "clone", "-q", "--depth=1", f"file://{full}", toy.upstream)


def link_out(toy):
    (toy.kernel / "lib/out").symlink_to(toy.upstream / "src")


def recipe_there(toy):
    toy.recipe.mkdir()
    (toy.recipe / "mine.toml").write_text("# Mine.\n")


@pytest.mark.parametrize(
    ("plant", "path", "words"),
    [
        (None, "fs/toyfs", "nothing in fs/toyfs is like any file of"),
        (None, "lib/absent", "has no file in lib/absent"),
        (None, "../upstream/src", "is outside"),
        (None, ".", "is the whole of"),
        (link_out, "lib/out", "is outside"),
        (folder, "lib/toy", "has no history"),
        (no_commit, "lib/toy", "has no history"),
        (shallow, "lib/toy", "is a shallow clone"),
        (recipe_there, "lib/toy", "already holds a recipe"),
        (lambda toy: Path.touch(toy.recipe), "lib/toy", "is not a folder"),
    ],
)
def test_bad_input_names_the_way_out_and_writes_nothing(toy, plant, path, words):
    shutil.rmtree(toy.recipe)
    if plant:
        plant(toy)
    before, had_folder = snapshot(toy.root), toy.recipe.exists()
    args = command_parser("init").parse_args(words_for(toy, path))
    with pytest.raises(FreezeError, match=words) as raised:
        run(args, Console("init", quiet=True))
    assert (raised.value.exit_code, bool(raised.value.hint)) == (2, True)
    assert (snapshot(toy.root), toy.recipe.exists()) == (before, had_folder)
