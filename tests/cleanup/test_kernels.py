"""Real kernels."""

import re
from collections import Counter

import pytest

from freeze_tool.cleanup.run import clean
from freeze_tool.csource import lexer
from freeze_tool.kbuild.objects import compile_files
from freeze_tool.kernel.callers import find_callers, with_module_siblings
from freeze_tool.recipe.load import load_recipe
from tests.cleanup.support import CASES, real_tree

FOLDERS = ["fs", "mm", "drivers/block"]


@pytest.mark.matrix
def test_linux_6_1_has_every_mapping_rewritten_or_listed():
    tree = real_tree("6.1")
    result = clean(tree, FOLDERS)
    places = {(rewrite.path, rewrite.function) for rewrite in result.rewrites}
    assert ("fs/cramfs/inode.c", "cramfs_blkdev_read") in places
    assert ("fs/squashfs/file.c", "squashfs_read_folio") in places
    assert 10 <= len(result.rewrites) <= 16
    calls = re.compile(r"\bkmap(?:_atomic|_local_page|_local_folio)?\(")
    for path in tree.containing("kmap", FOLDERS):
        text = lexer.mask(result.changes.get(path) or tree.read(path))
        assert len(calls.findall(text)) == sum(left.path == path for left in result.left), path


def test_the_callers_of_zstd_in_6_12_have_a_cleanup():
    tree = real_tree("6.12")
    result = clean(tree, with_module_siblings(tree, find_callers(tree, load_recipe())))
    assert "\tmemzero_page(page, 0, PAGE_SIZE);\n" in result.changes["fs/squashfs/file.c"]
    assert "memzero_page() in squashfs_read_folio()" in result.describe()


def assert_no_new_warning(tree, changes, arch):
    def warnings(of):
        compiled = compile_files(of, sorted(changes), arch)
        assert compiled.ok, compiled.errors
        return Counter((warning.path, warning.message) for warning in compiled.warnings)

    before = warnings(tree)
    assert warnings(tree.overlaid(changes)) - before == Counter()


@pytest.mark.matrix
@pytest.mark.parametrize(
    ("version", "arch"), [("6.1", "x86_64"), ("6.1", "i386"), ("6.12", "x86_64")]
)
def test_every_changed_file_compiles_with_no_new_warning(version, arch):
    tree = real_tree(version)
    assert_no_new_warning(tree, clean(tree, FOLDERS).changes, arch)


@pytest.mark.matrix
def test_converted_cases_compile_and_a_dead_declaration_would_be_seen():
    names = ["forms.c", "folios.c", "bounds_shown.c", *(p.name for p in CASES.glob("convert_*"))]
    files = {f"lib/cases/{name}": (CASES / name).read_text() for name in names}
    objects = " ".join(name.replace(".c", ".o") for name in names)
    build = {"lib/cases/Makefile": f"obj-y += {objects}\n"}
    build["lib/Makefile"] = real_tree("6.12").read("lib/Makefile") + "obj-y += cases/\n"
    tree = real_tree("6.12", files | build)
    changes = clean(tree, ["lib/cases"]).changes
    assert changes.keys() == files.keys()
    assert_no_new_warning(tree, changes, "x86_64")
    path = "lib/cases/convert_copy_in.c"
    with pytest.raises(AssertionError, match="unused variable"):
        planted = changes[path].replace("{\n", "{\n\tchar *p;\n", 1)
        assert_no_new_warning(tree, {path: planted}, "x86_64")
