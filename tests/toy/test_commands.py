"""Every command on the toy library, from its recipe alone."""

import re
from dataclasses import replace

from freeze_tool.cli.main import COMMANDS
from freeze_tool.recipe.load import load_recipe, parse_rules
from tests.support.run import edit, freeze, git
from tests.support.toy import FILES, KERNEL_FIX, RECIPE

LOOP = "    while (done < size) {\n"
ROOM = "if (run == 0 || run > room - made)"


def imported(toy):
    return toy.run("import", "--no-cleanups", "-o", toy.patch, "--json", expect=0).json


def edits_to_patch(toy):
    toy.patch.write_text(git(toy.kernel, "diff") + "\n")
    git(toy.kernel, "checkout", ".")


def places(outcome):
    return {(finding["kind"], finding["path"]) for finding in outcome.json["findings"]}


def test_the_recipe_is_data_alone():
    suffixes = {path.suffix for path in RECIPE.rglob("*") if path.is_file()}
    assert suffixes == {".toml", ".c", ".h", ".in"}


def test_the_quick_tests_reach_every_command():
    tests = FILES.parent
    listed = [tests.parent / line for line in (tests / "quick.txt").read_text().split()]
    paths = [file for path in listed for file in (path.rglob("*.py") if path.is_dir() else [path])]
    text = "".join(path.read_text() for path in paths)
    assert set(COMMANDS) <= set(re.findall(r'(?:toy\.run|freeze)\(\s*"(\w+)"', text))


def test_generate_writes_the_kernels_form(toy):
    toy.run("generate", "-o", "out", expect=0)
    source = (toy.root / "out/lib/toy/pack.c").read_text()
    assert source.startswith("// SPDX-License-Identifier: ")
    assert "#include <linux/toy_lib.h>" in source
    assert "printf" not in source
    assert "unpack.o" in (toy.root / "out/lib/toy/Makefile").read_text()


def test_import_keeps_the_kernels_fix_and_a_second_one_finds_nothing_to_do(toy):
    toy.commit_upstream("Explain", "src/pack.c", "size_t TOY_bound", "/* 2:1 */\nsize_t TOY_bound")
    (change,) = toy.run("import", "--tag", "main", "-o", toy.patch, "--json", expect=0).json[
        "kernel_changes"
    ]
    assert (change["where"], change["status"]) == ("TOY_pack", "kept")
    git(toy.kernel, "am", toy.patch)
    source = (toy.kernel / "lib/toy/pack.c").read_text()
    assert KERNEL_FIX in source
    assert "/* 2:1 */" in source
    toy.run("import", "--tag", "main", "-o", "again.patch", expect=0)
    assert not (toy.root / "again.patch").exists()


def test_import_stops_at_a_conflict(toy):
    toy.commit_kernel("Shorter runs", "include/linux/toy_lib.h", "RUN 127", "RUN 64")
    assert "TOY_LONGEST_RUN" in toy.run("import", "-o", toy.patch, expect=1).text
    assert not toy.patch.exists()


def test_import_is_judged_by_the_headers_of_a_whole_tree(toy):
    toy.add_kbuild()
    toy.commit_kernel("Take a name", "include/linux/string.h", "void", "#define total 1\nvoid")
    outcome = toy.run("import", "--no-cleanups", "-o", toy.patch, "--json", expect=1)
    assert places(outcome) == {("clash", "src/unpack.c")}


def test_check_passes_every_stage(toy):
    toy.add_kbuild()
    stages = toy.run("check", "--kernel", toy.kernel, "--fuzz", "1", expect=0).text
    passed = re.findall(r"(?m)^ +(\w+) +passed", stages)
    assert sorted(passed) == ["behaviour", "build", "fuzz", "import", "kernel", "proof"]


def test_check_finds_an_overflow_at_upstreams_line(toy):
    edit(toy.upstream / "src/unpack.c", ROOM, "if (run == 0)")
    (found, *_) = toy.run("check", "--stage", "behaviour", "--json", expect=1).json["findings"]
    lines = (toy.upstream / found["path"]).read_text().split("\n")
    assert "memset(" in lines[found["line"] - 1]


def test_review_explains_the_import_and_finds_an_edit(toy):
    imported(toy)
    toy.run("review", "--patch", toy.patch, "-o", "review.html", expect=0)
    assert "TOY_unpackedSize" in (toy.root / "review.html").read_text()
    edit(toy.patch, "total += in[at];", "total -= in[at];")
    assert "lib/toy/unpack.c" in toy.run("review", "--patch", toy.patch, expect=1).text


def test_audit_names_the_base_and_the_kernels_commit(toy):
    report = toy.run("audit", expect=0).out
    assert re.search(r"Base: +v1\.0\.0", report)
    assert "lib: toy: Refuse a NULL source" in report


def test_bisect_finds_the_commit(toy):
    test = ["grep", "-q", "RUN 127", "include/linux/toy_lib.h"]
    outcome = toy.run("bisect", "--good", "v1.0.0", "--bad", "v1.1.0", "--", *test, expect=0)
    assert f"{toy.commit_of('Allow runs of 255')} is the first bad commit" in outcome.out


def test_cleanup_finds_the_librarys_caller(toy):
    toy.run("cleanup", "-o", toy.patch, expect=0)
    assert "+\tmemcpy_to_page(page, 0, block, 512);" in toy.patch.read_text()


def test_verify_passes_the_import(toy):
    imported(toy)
    toy.add_kbuild()
    result = toy.run("verify", "--patch", toy.patch, "--json", expect=0).json
    builtin, callers = result["builds"]
    assert builtin["globals"]["added"] == ["TOY_unpackedSize"]
    assert callers["files"] == ["fs/toyfs/file.c"]


def test_verify_finds_a_lost_export_and_a_new_warning(toy):
    toy.add_kbuild()
    edit(toy.kernel / "lib/toy/toy_module.c", "EXPORT_SYMBOL(toy_decompress);", "")
    edit(toy.kernel / "lib/toy/pack.c", LOOP, f"    int unused;\n{LOOP}")
    edits_to_patch(toy)
    found = places(toy.run("verify", "--patch", toy.patch, "--json", expect=1))
    assert {("missing-export", "fs/toyfs/file.c"), ("warning", "lib/toy/pack.c")} <= found


def test_bench_flags_a_worse_ratio(toy):
    toy.add_kbuild()
    edit(toy.kernel / "include/linux/toy_lib.h", "RUN 127", "RUN 4")
    edits_to_patch(toy)
    (toy.root / "corpus").write_bytes(bytes(range(256)) * 512)
    words = ["--patch", toy.patch, "--corpus", "corpus", "--rounds", "10", "--json"]
    row = toy.run("bench", *words, expect=1).json["rows"][0]
    assert row["codec"] == "toy"
    assert "ratio" in row["flagged"]
    assert row["after"]["ratio"] < 2 < row["before"]["ratio"]


def test_strip_simplifies_one_file(toy):
    source = freeze("strip", "-UTOY_TRACE", toy.upstream / "src/pack.c", expect=0).out
    assert "TOY_pack" in source
    assert "TOY_TRACE" not in source
    assert "printf" not in source


def test_the_manuals_examples_load_and_say_what_the_toys_recipe_says():
    page = (FILES.parents[1] / "docs/rules.md").read_text()
    plain, start, more, stamp = re.findall(r"(?s)```toml\n(.*?)```", page)
    assert parse_rules({"calc.toml": f"{plain}\n{stamp}"}).stamp
    quoted, toy = parse_rules({"toy.toml": f"{start}\n{more}"}), load_recipe(RECIPE)
    assert set(quoted.select) <= set(toy.select) and quoted.resolve == toy.resolve
    unsaid = {key: getattr(toy.lib, key) for key in ("reason", "roots", "cleanups")}
    assert replace(quoted.lib, **unsaid) == toy.lib


def test_the_toy_can_join_a_copy_of_the_shipped_rules(toy):
    freeze("rules", "--copy", toy.root / "rules", expect=0)
    toy.recipe.rename(toy.root / "rules/toy")
    words = ["--rules", "rules", "--library", "toy", "--upstream", toy.upstream, "-o", "out"]
    freeze("generate", *words, cwd=toy.root, expect=0)
    assert (toy.root / "out/lib/toy/toy_module.c").is_file()
