"""`freeze cleanup`, as a user runs it."""

import shutil

import pytest

from tests.cleanup.support import CASES, small_tree
from tests.support.run import commit_all, freeze, git, snapshot

GOOD = (CASES / "convert_copy_in.c").read_text()
KEPT = (CASES / "keep_past_one_page.c").read_text()


@pytest.fixture
def tree(tmp_path):
    files = {
        "fs/a b/caf\u00e9.c": GOOD,
        "fs/a b/kept.c": KEPT + "#define MAP(page) kmap(page)\n/* kmap(page) */\n",
        "fs/z/Makefile": "obj-m += z.o\nz-y := zstd.o pages.o\nobj-m += other.o\n",
        "fs/z/zstd.c": "#include <linux/zstd.h>\n",
        "fs/z/pages.c": GOOD,
        "fs/z/other.c": GOOD,
    }
    return small_tree(tmp_path / "my linux", files)


def test_the_patch_applies_and_the_tree_is_only_read(tree, tmp_path):
    commit_all(tree, "Start")
    before, patch = snapshot(tree), tmp_path / "out.patch"
    done = freeze("cleanup", "--kernel", tree, "fs/a b/", "-s", "-o", patch, expect=0)
    assert done.out.split("\n") == [
        "fs/a b/kept.c:13: left: bound not shown",
        "fs/a b/kept.c:18: left: the mapping is in a macro definition, or in no function that "
        "could be parsed",
        "fs/a b/caf\u00e9.c:11: memcpy_to_page() in store()",
        f"Wrote {patch}: 1 rewrite in 1 file, 2 mappings left.",
        "",
    ]
    assert "judging the candidates in fs/a b/kept.c" in done.err
    assert snapshot(tree) == before
    git(tree, "am", patch)
    assert "memcpy_to_page(page, off, src, len);" in (tree / "fs/a b/caf\u00e9.c").read_text()
    message = git(tree, "log", "-1", "--format=%B")
    assert "memcpy_to_page() in store()" in message and "Signed-off-by: freeze tests" in message
    again = freeze("cleanup", "--kernel", tree, "fs/a b", "-o", patch, expect=0)
    assert "Nothing to change" in again.out and "is stale" in again.err


def test_the_default_is_the_modules_that_call_zstd(tree, tmp_path):
    done = freeze("cleanup", "--kernel", tree, "-o", tmp_path / "p", "--json", "-q", expect=0)
    assert (done.json["ok"], done.json["files"], done.err) == (True, ["fs/z/pages.c"], "")
    assert done.json["rewrites"] == [
        {
            "path": "fs/z/pages.c",
            "line": 11,
            "function": "store",
            "helper": "memcpy_to_page",
            "mappings": 1,
        }
    ]


def test_a_file_is_changed_once_under_its_real_name(tree, tmp_path):
    (tree / "link").symlink_to("fs/z")
    paths = ("link/pages.c", "./fs/z/../z/pages.c", tree / "fs/z/pages.c")
    done = freeze("cleanup", "--kernel", tree, *paths, "-o", tmp_path / "p", "--json", expect=0)
    assert [rewrite["path"] for rewrite in done.json["rewrites"]] == ["fs/z/pages.c"]


def test_nothing_to_change_writes_no_file(tree, tmp_path):
    done = freeze("cleanup", "--kernel", tree, "fs/a b/kept.c", "-o", tmp_path / "p", expect=0)
    assert "No file was written" in done.out and "stale" not in done.err
    assert not (tmp_path / "p").exists()


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("fs/typo", "is not in"),
        ("../x.c", "outside"),
        ("/etc", "outside"),
        ("Makefile", "not a C file"),
    ],
)
def test_bad_paths(path, message, tree, tmp_path):
    done = freeze("cleanup", "--kernel", tree, "fs", path, "-o", tmp_path / "p", expect=2)
    assert message in done.err and not (tmp_path / "p").exists()


def test_a_missing_spatch_says_how_to_install_it(tree, tmp_path):
    (tmp_path / "bin").mkdir()
    for tool in ("git", "grep"):
        (tmp_path / "bin" / tool).symlink_to(shutil.which(tool))
    env = {"PATH": str(tmp_path / "bin")}
    done = freeze("cleanup", "--kernel", tree, "-o", tmp_path / "p", env=env, expect=2)
    assert "apt-get install coccinelle" in done.err
