import os

import pytest

from freeze_tool.kernel import callers
from freeze_tool.kernel.callers import find_callers, with_module_siblings
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.recipe.load import load_recipe
from tests.support import inputs
from tests.support.run import commit_all, git

CALLS = "#include <linux/zstd.h>\n"


def zstd_callers(tree):
    """As a new run would find them."""
    return find_callers(KernelTree(tree.root, tree.changes), load_recipe())


@pytest.fixture
def make_tree(tmp_path, monkeypatch):
    monkeypatch.setenv("FREEZE_CACHE_DIR", str(tmp_path / "cache"))

    def make(files):
        for name, text in files.items():
            (tmp_path / "linux" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "linux" / name).write_text(text)
        return KernelTree(tmp_path / "linux")

    return make


def test_only_real_includes_outside_zstd_count(make_tree):
    tree = make_tree(
        {
            "vendor/a b/-odd.c": "  #  include <linux/zstd_errors.h> /* why */\r\n",
            "fs/x/private.h": '#include "linux/zstd.h"\n',
            "drivers/x/tools/in.c": CALLS,
            "top.c": CALLS,
            "fs/comment.c": f"/*\n{CALLS}*/\n",
            "lib/zstd/own.c": CALLS,
            "include/linux/zstd.h": "#include <linux/zstd_lib.h>\n",
            "tools/user.c": CALLS,
            "fs/notes.txt": CALLS,
        }
    )
    found = ["drivers/x/tools/in.c", "fs/x/private.h", "top.c", "vendor/a b/-odd.c"]
    assert zstd_callers(tree) == found
    changed = tree.overlaid({"top.c": None, "fs/x/private.h": "", "new.c": CALLS})
    assert zstd_callers(changed) == [found[0], "new.c", found[3]]


def test_a_linked_folder_is_searched_once(make_tree, tmp_path):
    tree = make_tree({"fs/a.c": CALLS, "../vendor/b.c": CALLS})
    (tree.root / "fs/vendor").symlink_to(tmp_path / "vendor")
    (tree.root / "fs/loop").symlink_to("..")
    (tmp_path / "vendor/loop").symlink_to(".")
    (tree.root / "fs/dangling.c").symlink_to("nowhere")
    assert zstd_callers(tree) == ["fs/a.c", "fs/vendor/b.c"]


def test_a_sparse_checkout_is_searched_in_full(make_tree):
    tree = make_tree({"fs/a.c": CALLS, "lib/b.c": CALLS})
    commit_all(tree.root, "Start")
    git(tree.root, "sparse-checkout", "set", "lib")
    assert not (tree.root / "fs").exists()
    assert zstd_callers(tree) == ["fs/a.c", "lib/b.c"]


def test_only_changed_folders_are_read_again(make_tree, monkeypatch):
    tree = make_tree({"fs/a.c": CALLS, "mm/b.c": " " * len(CALLS)})
    read, real = [], callers._grep
    monkeypatch.setattr(callers, "_grep", lambda *words: read.extend(words[-1]) or real(*words))
    monkeypatch.setattr(callers, "_SETTLED_NS", 10**15)
    assert zstd_callers(tree) == zstd_callers(tree) == ["fs/a.c"]
    assert len(read) == 4, "files that were just written are not trusted"
    monkeypatch.setattr(callers, "_SETTLED_NS", -(10**15))
    zstd_callers(tree)
    read.clear()
    assert (zstd_callers(tree), read) == (["fs/a.c"], [])
    path = tree.root / "mm/b.c"
    old = path.stat()
    while path.stat().st_ctime_ns == old.st_ctime_ns:
        path.write_text(CALLS)
        os.utime(path, ns=(old.st_atime_ns, old.st_mtime_ns))
    assert (zstd_callers(tree), read) == (["fs/a.c", "mm/b.c"], ["./mm/b.c"])


@pytest.mark.parametrize(
    "makefile",
    [
        "obj-m += m.o\nm-y := zstd.o \\\n\tpages.o sub/deep.o # other.o\nobj-m += other.o\n",
        "obj-$(CONFIG_M) += m.o other.o\nm-objs := pages.o sub/deep.o\nm-$(CONFIG_Z) += zstd.o\n",
        "core := pages.o\ncore += sub/deep.o\nobj-y += m.o\nm-y = $(core) zstd.o gone.o\n",
        "obj-y += m.o\nm-y := zstd.o pages.o $(addprefix sub/, deep.o)\n",
        "obj-y += m.o\nz-$(CONFIG_Z) += zstd.o\nm-y := $(z-y) pages.o sub/deep.o\nn-y := other.o\n",
    ],
)
@pytest.mark.parametrize("caller", ["d/zstd.c", "d/sub/deep.c"])
def test_siblings(makefile, caller, make_tree):
    names = ["d/other.c", "d/pages.c", "d/sub/deep.c", "d/zstd.c"]
    tree = make_tree({"d/Kbuild": makefile, **dict.fromkeys(names, "")})
    assert with_module_siblings(tree, [caller]) == names[1:]


def test_a_header_stands_for_the_files_that_include_it(make_tree):
    makefile = "obj-y += m.o c.o\nm-y := a.o b.o\n"
    tree = make_tree(
        {"d/Makefile": makefile, "d/a.c": '#include "m.h"\n', "d/b.c": "", "d/c.c": ""}
    )
    assert with_module_siblings(tree, ["d/m.h"]) == ["d/a.c", "d/b.c", "d/m.h"]


def test_linux_6_12():
    tree = KernelTree.open(inputs.kernel("6.12"))
    found = zstd_callers(tree)
    assert {"crypto/zstd.c", "fs/btrfs/zstd.c", "lib/decompress_unzstd.c"} < {*found}
    linked = with_module_siblings(tree, found)
    assert {"fs/squashfs/file.c", "drivers/block/zram/zram_drv.c"} < {*linked}
    assert [path for path in linked if path.startswith("crypto/")] == ["crypto/zstd.c"]
