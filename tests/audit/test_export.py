"""`audit --export`, on the toy library."""

from freeze_tool.audit.builds import build_problems
from freeze_tool.recipe.load import load_recipe
from tests.support.run import git, snapshot
from tests.support.toy import RECIPE

ODD = "    if (size % 2)\n"
TAGS = 'Fixes: 0123456789ab ("toy: Add it")\nCc: stable@example.org\nReviewed-by: R <r@example.org>'


def export(toy, run, *words, expect=0):
    return run("audit", "--export", toy.root / "out", "--json", *words, expect=expect).json


def test_the_kernels_tags_mail_nobody(toy, run):
    toy.commit_kernel(f"toy: Odd\n\nWhy.\n\n{TAGS}", "lib/toy/unpack.c", "size % 2", "size & 1")
    done = export(toy, run)
    assert done["ok"] and not done["findings"]
    git(toy.upstream, "am", *done["exported"])
    messages = git(toy.upstream, "log", "-2", "--format=%B")
    assert "\n> Cc: stable@example.org\n> Reviewed-by: " in messages and "\n> Fixes: " in messages
    assert git(toy.upstream, "log", "-2", "--format=%(trailers)") == ""


def test_only_a_function_a_file_or_a_folder(toy, run):
    toy.commit_kernel("toy: Odd", "lib/toy/unpack.c", "size % 2", "size & 1")
    for name, subjects in (
        ("TOY_unpack", ["Odd"]),
        ("lib/toy/pack.c", ["source"]),
        ("lib/toy/", ["Odd", "source"]),
    ):
        paths = export(toy, run, "--only", name)["exported"]
        assert sorted(p.removesuffix(".patch").rpartition("-")[2] for p in paths) == subjects
    before = snapshot(toy.root / "out")
    assert "names none" in export(toy, run, "--only", "lib/to", expect=2)["error"]["message"]
    assert snapshot(toy.root / "out") == before
    assert "Add --export" in run("audit", "--only", "TOY_pack", expect=2).err


def test_it_says_that_upstream_no_longer_builds(toy, run):
    toy.commit_kernel("toy: Warn", "lib/toy/unpack.c", ODD, "    if (WARN_ON(size % 2))\n")
    (finding,) = export(toy, run)["findings"]
    assert (finding["kind"], finding["path"]) == ("upstream-build", "src/unpack.c")
    assert "WARN_ON" in finding["message"]
    assert not export(toy, run, "--only", "TOY_pack")["findings"]


def test_a_source_that_never_compiled_here_is_not_blamed_on_the_patches():
    upstream = {"src/a.c": '#include "config.h"\n', "src/a.h": ""}
    (finding,) = build_problems(upstream, {"src/a.h": "int a;\n"}, load_recipe(RECIPE))
    assert finding.kind == "not-judged" and "src/a.c" in finding.message


def test_a_wrapper_needs_a_stand_in_for_each_kernel_header():
    wrapper = "contrib/linux-kernel/zstd_compress_module.c"
    upstream = {wrapper: "", "contrib/linux-kernel/test/include/linux/errno.h": ""}
    text = "#include <linux/errno.h>\n#include <linux/zstd.h>\n#include <linux/mm.h>\n"
    (finding,) = build_problems(upstream, {wrapper: text}, load_recipe(None))
    assert finding.line == 3 and "<linux/mm.h>" in finding.message
