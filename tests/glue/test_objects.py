"""A source that comes or goes is listed in the makefile's own form."""

import re
import subprocess

import pytest

from freeze_tool.glue import objects
from freeze_tool.recipe.load import load_recipe
from freeze_tool.support.errors import FreezeError
from tests.support.run import commit_all, edit

RULES = load_recipe()
MAIN = "lib/zstd/zstd_compress_module.c"
MODULE = "obj-$(CONFIG_ZSTD_COMPRESS) += zstd_compress.o\n"


def files(*names):
    return {f"lib/zstd/{name}.c": "" for name in names}


def updated(makefiles, old, new, own=()):
    """The other modules have a main file that nothing builds, before and after."""
    texts = {f"lib/zstd/{name}": text for name, text in makefiles.items()}
    rest = {**texts, **files(*own), **{module.main: "" for module in RULES.module}}
    before, after = {**rest, **files(*old)}, {**rest, **files(*new)}
    result = objects.update_makefiles(before, after, files(*new), RULES)
    again = {**after, **result}
    assert objects.update_makefiles(again, again, files(*new), RULES) == result
    return {path.removeprefix("lib/zstd/"): text for path, text in result.items()}


def sides(marked):
    """`[-x-]` is only in the makefile before the update, and `[+x+]` only after it."""
    marked = marked.replace("C/", "compress/").replace("LIST", "zstd_compress")
    marked = marked.replace("MAIN", "zstd_compress_module")
    only_before, only_after = re.compile(r"(?s)\[-(.*?)-\]"), re.compile(r"(?s)\[\+(.*?)\+\]")
    before = only_before.sub(r"\1", only_after.sub("", marked))
    return before, only_after.sub(r"\1", only_before.sub("", marked))


# Upstream has a.c and c.c throughout. It adds b.c and removes old.c.
FORMS = {
    "one a line": MODULE
    + "LIST-y := \\\n\tMAIN.o \\\n\tC/a.o \\\n[+\tC/b.o \\\n+]\tC/c.o \\\n[-\tC/old.o \\\n-]\n",
    "no last backslash": MODULE
    + "LIST-y := \\\n  MAIN.o \\\n  C/a.o \\\n[+  C/b.o \\\n+]  C/c.o[- \\\n  C/old.o-]\n",
    "one line": MODULE + "LIST-y := MAIN.o C/a.o[+ C/b.o+] C/c.o[- C/old.o-] # All.\n",
    "objs": MODULE + "LIST-objs = [-C/old.o -]MAIN.o C/a.o[+ C/b.o+] \\\n\t[-C/old.o -]C/c.o\n",
    "additions": MODULE
    + "LIST-y := MAIN.o\nLIST-y += C/a.o # A.\n[+LIST-y += C/b.o\n+]LIST-y += C/c.o\n"
    + "[-LIST-y += C/old.o -]# Old.\n",
    "plain objects": "obj-$(CONFIG_ZSTD_COMPRESS) += MAIN.o C/a.o[+ C/b.o+] C/c.o[- C/old.o-]\n",
    "plain lines": "obj-y += MAIN.o\nobj-y += C/a.o\n[+obj-y += C/b.o\n+]obj-y += C/c.o\n",
    "a prefix": MODULE + "LIST-y := MAIN.o $(addprefix C/,[-old.o -]a.o[+ b.o+] c.o)\n",
    "sources": MODULE + "SRC := C/a.c[+ C/b.c+] C/c.c[- C/old.c-]\nLIST-y := MAIN.o $(SRC:.c=.o)\n",
    "stems": MODULE + "N := a[+ b+] c[- old-]\nLIST-y := MAIN.o $(N:%=C/%.o)\n",
    "a folder's variable": MODULE + "LIST-y := MAIN.o $(D)/a.o[+ $(D)/b.o+] $(D)/c.o\n",
    "another name": "obj-y += z.o\nz-y := MAIN.o C/a.o[+ C/b.o+] C/c.o\n",
    "a neighbour under an option": MODULE
    + "LIST-y := MAIN.o [+C/b.o +]C/c.o\nLIST-$(CONFIG_X) += C/a.o[- C/old.o-]\n",
    "a neighbour under ifdef": MODULE
    + "LIST-y := MAIN.o [+C/b.o +]C/c.o\nifdef CONFIG_X\nLIST-y += C/a.o\nendif\n",
    "two branches": MODULE
    + "ifdef X\nLIST-y := MAIN.o C/a.o[+ C/b.o+] C/c.o\n"
    + "else\nLIST-y := MAIN.o C/a.o[+ C/b.o+] C/c.o $(MORE)\nendif\n",
    "lists that link nothing": MODULE
    + "SLOW := C/a.o C/c.o C/old.o\ntargets += C/a.o C/c.o\nLIST-y := MAIN.o C/a.o[+ C/b.o+]\n",
    "a wildcard": MODULE
    + "LIST-y := MAIN.o $(patsubst $(src)/%.c,%.o,$(wildcard $(src)/C/*.c))\n"
    + "LIST-y := $(filter-out C/a.o C/c.o,$(LIST-y))\n",
    "named ahead": MODULE + "LIST-y := MAIN.o C/b.o C/a.o C/c.o\n",
    "not built": "# This tree only reads.\n",
}
OLD, NEW = ([f"compress/{name}" for name in names.split()] for names in ("a c old", "a b c"))


@pytest.mark.parametrize("form", FORMS)
def test_a_list_keeps_its_form(form):
    before, after = sides(FORMS[form])
    assert updated({"Makefile": before}, OLD, NEW) == {"Makefile": after}


def test_a_subfolders_makefile_gains_the_source():
    top = "obj-$(CONFIG_ZSTD_COMPRESS) += zstd_compress_module.o compress/\n"
    before, after = sides("obj-y += a.o[+ b.o+] c.o[- old.o-] zstd_compress.o\n")
    main = ["compress/zstd_compress"]
    result = updated({"Makefile": top, "compress/Kbuild": before}, OLD + main, NEW + main)
    assert result == {"Makefile": top, "compress/Kbuild": after}


def test_a_module_is_not_taken_for_the_source_of_its_name():
    before, after = sides(MODULE + "LIST-y := MAIN.o C/LIST.o[+ C/zz.o+]\n")
    old = ["compress/zstd_compress"]
    assert updated({"Makefile": before}, old, [*old, "compress/zz"]) == {"Makefile": after}


def test_a_source_that_the_tree_leaves_out_stays_out():
    before, _ = sides(MODULE + "LIST-y := MAIN.o C/a.o\n")
    assert updated({"Makefile": before}, OLD, OLD) == {"Makefile": before}


def test_a_list_that_is_made_elsewhere_stops_the_import():
    text = f"include $(srctree)/vendor/zstd.mk\n{MODULE}"
    with pytest.raises(FreezeError, match=r"compress/b.c is new.*cannot tell where"):
        updated({"Makefile": text}, OLD, NEW)
    text += "zstd_compress-y += compress/b.o\n"
    assert updated({"Makefile": text}, OLD, NEW) == {"Makefile": text}


def test_a_makefile_from_before_the_common_module_is_split():
    before, after = sides(
        MODULE + "obj-$(CONFIG_ZSTD_DECOMPRESS) += zstd_decompress.o\n"
        "[+obj-$(CONFIG_ZSTD_COMMON) += zstd_common.o\n+]\n"
        "LIST-y := [-common/x.o -]C/a.o $(EXTRA)\n"
        "zstd_decompress-y := [-common/x.o -]decompress/d.o\n"
        "[+\nzstd_common-y := \\\n\t\tzstd_common_module.o \\\n\t\tcommon/x.o \\\n+]"
    )
    sources = ["common/x", "compress/a", "decompress/d"]
    assert updated({"Makefile": before}, sources, sources) == {"Makefile": after}


@pytest.mark.parametrize(
    ("lines", "is_part"),
    [
        ("LIST-y := MAIN.o\nLIST-y += own.o\n", True),
        ("LIST-y := MAIN.o\nLIST-$(CONFIG_X) += own.o\n", True),
        ("LIST-y := MAIN.o $(more-y)\nmore-$(CONFIG_X) += own.o\n", True),
        ("obj-$(CONFIG_ZSTD_COMPRESS) += MAIN.o\nobj-$(CONFIG_ZSTD_COMPRESS) += own.o\n", True),
        ("LIST-y := MAIN.o\nobj-$(CONFIG_ZSTD_TEST) += own.o\n", False),
        ("LIST-y := MAIN.o\nSLOW := own.o\n# LIST-y += own.o\n", False),
    ],
)
def test_the_kernels_own_file_is_part_of_the_module_that_links_it(lines, is_part):
    tree = {"lib/zstd/Makefile": sides(lines)[0], MAIN: "", **files("own")}
    parts = objects.module_sources(tree, (), RULES)["zstd_compress"]
    assert parts == ([MAIN, *files("own")] if is_part else [MAIN])


def test_the_stub_does_not_gain_or_lose_a_file_of_the_kernels_own():
    module = next(module for module in RULES.module if module.preboot)
    own = files("decompress/stats", "decompress/early")
    modules = {module.name: [module.main, "lib/zstd/decompress/stats.c"], "zstd_common": []}
    text = '#include "decompress/early.c"\n#include "zstd_decompress_module.c"\n'
    assert objects.update_preboot(module.preboot[0], text, module, modules, own, RULES) == text


def built(toy):
    """The objects that make finds in the toy library's folder, by the toy kernel's rules."""
    script = (
        "include $(firstword $(wildcard Kbuild) Makefile)\n"
        "all:;@echo $(foreach o,$(obj-y),$(or $($(o:.o=-y)),$(o)))\n"
    )
    words = ["make", "-sf-", "CONFIG_TOY=y", "all"]
    folder = toy.kernel / "lib/toy"
    return subprocess.check_output(words, cwd=folder, input=script, text=True).split()


def add_upstream_file(toy):
    (toy.upstream / "src/scan.c").write_text("/* BSD or GPL */\nint TOY_scan(void);\n")
    return commit_all(toy.upstream, "Add a file")


def test_plain_objects_gain_no_module_without_parts(toy):
    plain = "obj-$(CONFIG_TOY) += toy_module.o pack.o unpack.o\n"
    (toy.kernel / "lib/toy/Makefile").write_text(plain)
    commit_all(toy.kernel, "List plain objects")
    toy.add_kbuild()
    add_upstream_file(toy)
    toy.run("import", "--tag", "main", "--apply", expect=0)
    assert (toy.kernel / "lib/toy/Makefile").read_text() == plain.replace(" unp", " scan.o unp")


@pytest.mark.parametrize("command", ["import", "pick"])
def test_a_kbuild_file_gains_the_source_and_keeps_the_kernels_own(toy, command):
    folder = toy.kernel / "lib/toy"
    (folder / "Makefile").rename(folder / "Kbuild")
    edit(folder / "Kbuild", "toy-y", "# if you add a file, it's listed here\ntoy-y")
    with (folder / "Kbuild").open("a") as kbuild:
        kbuild.write("\ntoy-y += own.o\n")
    (folder / "own.c").write_text("int toy_own;\n")
    commit_all(toy.kernel, "Use a Kbuild file")
    commit = add_upstream_file(toy)
    words = ("import", "--tag", "main") if command == "import" else ("pick", commit)
    toy.run(*words, "-o", toy.patch, expect=0)
    toy.run("review", "--patch", toy.patch, "-o", toy.root / "page.html", expect=0)
    toy.run(*words, "--apply", expect=0)
    assert built(toy) == ["toy_module.o", "pack.o", "scan.o", "unpack.o", "own.o"]
    assert not (folder / "Makefile").exists()
    if command == "import":
        assert "lib/toy/Kbuild" in toy.run("audit", "--tag", "main").out
