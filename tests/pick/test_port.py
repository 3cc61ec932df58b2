"""Upstream's fixes are followed into a copy that was ported by hand."""

import shutil

import pytest

from freeze_tool.support.files import write_tree
from tests.pick.histories import BOUND, ODD, changed_lines, commit
from tests.support.run import commit_all, git

# It has a prefix of its own, the kernel's layout, and the path that an import gives the wrappers.
SOURCE = "lib/toy/toy_module.c"
PORT = {
    "include/linux/toy.h": """\
#include <linux/types.h>

#define RLE_ERROR ((size_t)-1)
#define RLE_LONGEST_RUN 127

size_t RLE_bound(size_t size);
size_t RLE_unpack(void *dst, size_t room, const void *src, size_t size);
""",
    SOURCE: """\
#include <linux/string.h>
#include <linux/toy.h>

size_t RLE_bound(size_t size)
{
\treturn 2 * size;
}

size_t RLE_unpack(void *dst, size_t room, const void *src, size_t size)
{
\tconst unsigned char *in = src;
\tunsigned char *out = dst;
\tsize_t made = 0;
\tsize_t at;

\tif (size % 2)
\t\treturn RLE_ERROR;
\tfor (at = 0; at < size; at += 2) {
\t\tsize_t run = in[at] & 127;

\t\tif (run > room - made)
\t\t\treturn RLE_ERROR;
\t\tmemset(&out[made], in[at + 1], run);
\t\tmade += run;
\t}
\treturn made;
}
""",
    "lib/toy/Makefile": "obj-$(CONFIG_TOY) += toy.o\ntoy-y := toy_module.o\n",
}
MEMSET = "        memset(out + made, in[at + 1], run);\n"


@pytest.fixture(autouse=True)
def ported(toy):
    shutil.rmtree(toy.kernel / "lib/toy")
    (toy.kernel / "include/linux/toy_lib.h").unlink()
    write_tree(toy.kernel, PORT)
    commit_all(toy.kernel, "Port it by hand")


def rows(run):
    found = run("audit", "--missing", "--tag=main", "--json").json["missing"]
    return {row["subject"]: row for row in found}


def test_a_fix_is_picked_in_the_ports_words_and_layout_and_reviews(toy, run):
    check = "    if (size>9999) return TOY_ERROR;\n"
    fix = commit(toy, "Fix an overflow", ("src/pack.c", BOUND, check + BOUND))
    assert rows(run)["Fix an overflow"]["affects"] == "yes"
    run("pick", fix, "-o", toy.patch)
    assert changed_lines(toy.patch) == ["+\tif (size > 9999)", "+\t\treturn RLE_ERROR;"]
    assert "port by hand" in toy.patch.read_text() and "Freeze-Base" not in toy.patch.read_text()
    run("review", "--patch", toy.patch)
    git(toy.kernel, "am", toy.patch)
    assert "Fix an overflow" not in rows(run)


def test_a_fix_among_lines_that_differ_needs_alone(toy, run):
    fix = toy.commit_of("Refuse a run of no bytes")
    assert "--alone takes it" in run("pick", fix, "-o", toy.patch, expect=1).err
    run("pick", fix, "--alone", "-o", toy.patch)
    assert changed_lines(toy.patch)[1:] == ["+\t\tif (run == 0 || run > room - made)"]


def test_what_has_no_place_is_unknown_and_says_where_to_look(toy, run):
    commit(toy, "Skip the header", ("src/unpack.c", ODD, "    in += 4;\n" + ODD))
    young = commit(toy, "Fix the header's size", ("src/unpack.c", "in += 4;", "in += 8;"))
    deletion = commit(toy, "Fix a stray write", ("src/unpack.c", MEMSET, ""))
    commit(toy, "Fix a run's start", ("src/pack.c", "size_t run = 1;", "size_t run = 0;"))
    found = rows(run)
    for subject in ("Fix the header's size", "Fix a stray write"):
        assert found[subject]["affects"] == "unknown"
        assert f"look at RLE_unpack ({SOURCE}:9)" in found[subject]["evidence"]
    assert found["Fix a run's start"]["affects"] == "unknown"
    assert f"look in {SOURCE}" in found["Fix a run's start"]["evidence"]
    assert f"{SOURCE}:9" in run("pick", deletion, "-o", toy.patch, expect=1).err
    run("pick", young, "-o", toy.patch, expect=1)
    assert not toy.patch.exists()


def test_a_base_that_is_given_is_not_called_the_most_alike(toy, run):
    said = run("audit", "--base=v1.1.0", "--json").json["base"]
    assert said["name"] == "v1.1.0"
    assert "as given" in said["why"] and "most like those of v1.0.0" in said["why"]


def test_the_tree_compiles_a_pick_into_its_port(toy, run):
    toy.add_kbuild()
    fix = commit(toy, "Fix the margin", ("src/pack.c", BOUND, "    return 2 * size + 1;\n"))
    (pick,) = run("pick", fix, "--apply", "--json").json["picks"]
    assert pick["judged"]["headers"] == "tree" and SOURCE in pick["judged"]["units"]
    broken = commit(toy, "Fix it again", ("src/pack.c", "size + 1;", "size + *size;"))
    found = run("pick", broken, "--apply", "--json", expect=1).json["findings"]
    assert (found[0]["kind"], found[0]["path"]) == ("compile", SOURCE)
