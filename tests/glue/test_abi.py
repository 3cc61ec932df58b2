"""What --keep-exports says of modules that were built before a patch."""

import pytest

from freeze_tool.kernel.tree import KernelTree
from freeze_tool.recipe.load import load_recipe
from freeze_tool.support import files
from freeze_tool.support.errors import Refusal
from freeze_tool.support.progress import silent
from freeze_tool.update import abi
from tests.support.run import commit_all, edit, git

HEADER = "include/linux/toy_lib.h"
MODULE = "lib/toy/toy_module.c"
EXPORTS = """\
#include <linux/toy_lib.h>
int run(void *workspace, int mode) { return mode == FAST; }
EXPORT_SYMBOL(run);
int describe(info *out) { return 0; }
EXPORT_SYMBOL(describe);
"""
PUBLIC = """\
#define TOY_VERSION_MINOR 0
#define TOY_VERSION (100 + TOY_VERSION_MINOR)
#define TOY_WORKSPACE_SIZE 4096
#define TOY_BOUND(size) ((size) + 16)
#define TOY_MAX_LEVEL 9
#define TOY_ALIGN sizeof(long)
#define TOY_BLOCK (4 * PAGE_SIZE)
#ifdef CONFIG_SMALL
#define TOY_TABLE 10
#else
#define TOY_TABLE 14
#endif
typedef enum { SLOW, FAST } speed;
typedef struct { int a; union { int b; char c; }; speed how; } info;
typedef struct { long table[8]; } state;
static inline int toy_margin(int size) { return size / 8; }
"""


@pytest.fixture
def compare(toy, tmp_path):
    """Edit the public header of a library of two exports. Give the changes that are let through."""

    def with_edit(old, new, advice=""):
        assert old in PUBLIC
        (toy.recipe / "commands/keep-exports.toml").write_text(f"schema = 1\n{advice}")
        files.write_tree(tmp_path / "small", {HEADER: PUBLIC, MODULE: EXPORTS})
        before = KernelTree(tmp_path / "small")
        after = before.overlaid({HEADER: PUBLIC.replace(old, new)})
        found = abi.confirm(before, after, load_recipe(toy.recipe), True, silent)
        return [finding.message for finding in found.described]

    return with_edit


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("SIZE 4096", "SIZE 8192", "TOY_WORKSPACE_SIZE goes from 4096 to 8192"),
        ("#define TOY_WORKSPACE_SIZE 4096\n", "", "TOY_WORKSPACE_SIZE is gone"),
        ("(size) + 16", "(size) + 32", "TOY_BOUND(4096) goes from 4112 to 4128"),
        ("(size) + 16", "(size) + ((size) >> 16) + 16", "TOY_BOUND(65536) goes from 65552"),
        ("LEVEL 9", "LEVEL 6", "TOY_MAX_LEVEL goes from 9 to 6"),
        ("sizeof(long)", "8", "TOY_ALIGN on i386 goes from 4 to 8"),
        ("4 * PAGE_SIZE", "8 * PAGE_SIZE", "TOY_BLOCK goes from `( 4 * PAGE_SIZE )`"),
        ("TABLE 10", "TABLE 11", "TOY_TABLE (definition 1 of 2) goes from 10 to 11"),
        (
            "#define TOY_MAX_LEVEL 9\n",
            "#ifdef CONFIG_BIG\n#define TOY_MAX_LEVEL 12\n#else\n#define TOY_MAX_LEVEL 9\n#endif\n",
            "TOY_MAX_LEVEL (definition 1 of 2) goes from 9 to 12",
        ),
        ("size / 8", "size / 4", "toy_margin(4096) goes from 512 to 1024"),
        ("SLOW, FAST", "SLOW, USUAL, FAST", "FAST goes from 1 to 2"),
        ("table[8]", "table[16]", "state goes from 64 to 128 bytes"),
    ],
)
def test_a_change_that_no_crc_shows_is_a_finding(compare, old, new, said):
    with pytest.raises(Refusal) as stop:
        compare(old, new)
    (error,) = [each.message for each in stop.value.findings if each.severity == "error"]
    assert error.startswith(said) and error.endswith("run still load")


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("SIZE 4096", "SIZE (1 << 12)", []),
        ("MINOR 0", "MINOR 1", []),
        ("SLOW, FAST", "SLOW, FAST, FASTER", []),
        ("int a;", "signed a; /* the same */", []),
        ("SIZE 4096", "SIZE 2048", ["TOY_WORKSPACE_SIZE goes from 4096 to 2048"]),
        ("#define TOY_MAX_LEVEL 9\n", "", ["TOY_MAX_LEVEL is gone"]),
        ("int a;", "int a, n;", ["info goes from 12 to 16 bytes; gains n; moves b, c, how"]),
        ("int a; union { int b; char c;", "float a; union { int b;", ["info loses c; retypes a"]),
        (
            "how; } info;",
            "how; int z; } Info;\ntypedef Info info;",
            ["info goes from 12 to 16 bytes; gains z"],
        ),
    ],
)
def test_a_change_that_old_modules_survive_or_are_refused_for_passes(compare, old, new, said):
    assert compare(old, new) == said


def test_the_recipe_can_say_what_a_constant_means(compare):
    advice = '[[advice]]\nnames = ["TOY_MAX_*"]\nreason = "A reason."\n'
    assert compare("LEVEL 9", "LEVEL 12", advice) == ["TOY_MAX_LEVEL goes from 9 to 12"]
    assert compare("LEVEL 9", "LEVEL 6", advice + "room = true\n")
    with pytest.raises(Refusal):
        compare("LEVEL 9", "LEVEL 12", advice + "room = true\n")
    with pytest.raises(Refusal) as stop:
        compare("LEVEL 9", "LEVEL 12", advice + 'passed_with = ["info"]\n')
    assert stop.value.findings[0].message.endswith("that use describe still load")


def _import(toy, *words, expect):
    words = ("--no-cleanups", "--tag", "main", "-o", toy.patch, "--json", *words)
    return toy.run("import", *words, expect=expect)


def _with_a_workspace(toy):
    """Both sides have a workspace of 64 bytes. Give upstream's commit that grows it."""
    line = "#define TOY_ERROR"
    toy.commit_kernel("Workspace", HEADER, line, f"#define TOY_WORKSPACE 64\n{line}")
    toy.commit_upstream("Workspace", "src/toy.h", line, f"#define TOY_WORKSPACE 64\n{line}")
    git(toy.upstream, "tag", "v1.1.1")
    return toy.commit_upstream("More room", "src/toy.h", "WORKSPACE 64", "WORKSPACE 96")


def test_an_import_stops_if_old_modules_would_overrun_their_workspace(toy):
    _with_a_workspace(toy)
    _import(toy, "--tag", "v1.1.1", expect=0)
    git(toy.kernel, "am", toy.patch)
    toy.patch.unlink()
    found = _import(toy, "--base", "v1.1.1", "--keep-exports", expect=1).json["findings"]
    (error,) = [each for each in found if each["severity"] == "error"]
    assert (error["kind"], error["path"]) == ("constant", HEADER)
    assert error["message"] == (
        "TOY_WORKSPACE goes from 64 to 96, but old modules that use toy_compress, toy_decompress "
        "still load"
    )
    assert not toy.patch.exists()


def test_a_pick_stops_too(toy):
    words = (_with_a_workspace(toy), "-o", toy.patch)
    stopped = toy.run("pick", *words, "--keep-exports", expect=1)
    assert "TOY_WORKSPACE goes from 64 to 96" in stopped.err and not toy.patch.exists()
    toy.run("pick", *words, expect=0)


def test_a_pick_lists_what_it_changes_safely(toy):
    commit = toy.commit_of("Allow runs of 255 bytes")
    toy.run("pick", commit, "-o", toy.patch, "--keep-exports", expect=0)
    assert "\n- TOY_LONGEST_RUN goes from 127 to 255\n" in toy.patch.read_text()
    toy.run("review", "--patch", toy.patch, expect=0)


# It stands in for genksyms: a sum of the preprocessed head of each exported function.
GENKSYMS = """\
text=$(cat)
for name in $(echo "$text" | sed -n 's/.*&\\(toy_[a-z]*\\);$/\\1/p'); do
	printf '#SYMVER %s 0x%08x\\n' $name $(echo "$text" | grep " $name(" | cksum | cut -d' ' -f1)
done
"""


def _with_genksyms(toy, script=GENKSYMS):
    toy.add_kbuild()
    files.write_tree(toy.kernel / "scripts/genksyms", {"Makefile": "", "genksyms": script})
    rule = "$(CC) -E $(c_flags) $< | sh $(srctree)/scripts/genksyms/genksyms"
    with open(toy.kernel / "scripts/Makefile.build", "a") as makefile:
        makefile.write(f"VPATH := $(srctree)\ncmd_gensymtypes_c = {rule}\n")
    edit(toy.kernel / "include/linux/toy.h", "long toy_compress(", "TOY_API long toy_compress(")
    commit_all(toy.kernel, "Add genksyms")


def test_a_changed_crc_is_reported_by_symbol(toy):
    _with_genksyms(toy)
    used = "#define TOY_API __attribute__((used))\n"
    toy.commit_upstream("Mark the API", "src/toy.h", "#define TOY_API\n", used)
    result = _import(toy, "--keep-exports", expect=0).json
    (crc,) = result["abi"]["crcs"]
    assert crc["symbol"] == "toy_compress" and crc["old"] != crc["new"]
    assert result["abi"]["crcs_compared"] == 2
    assert [each["path"] for each in result["findings"] if each["kind"] == "crc"] == [MODULE]
    assert crc["new"] not in toy.patch.read_text()


@pytest.mark.parametrize("script", ["exit 3\n", "cat >/dev/null\n"])
def test_a_genksyms_that_gives_no_answer_is_no_pass(toy, script):
    _with_genksyms(toy, script)
    assert "cannot give the CRCs" in _import(toy, "--keep-exports", expect=2).err
    assert not toy.patch.exists()


def test_a_partial_tree_says_that_no_crc_was_compared(toy):
    compared = _import(toy, "--keep-exports", expect=0).json["abi"]
    assert compared["not_compared"] == "no CRC was compared, as the tree is not whole"
