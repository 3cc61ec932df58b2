import os
import shutil
import subprocess
import threading

import pytest

from freeze_tool.kbuild.view import TreeSnapshot, View
from freeze_tool.support.cache import PLAIN_PATH
from freeze_tool.support.errors import FreezeError
from tests.kbuild.trees import FILES, small_tree
from tests.support.run import snapshot


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FREEZE_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture
def tree(tmp_path):
    return small_tree(tmp_path / "my línux")


def synced(tree, changes=None, **options):
    with View(TreeSnapshot.of(tree), **options).holding(changes or {}) as folder:
        return folder


def stamps(folder):
    return {name: (folder / name).stat().st_mtime_ns for name in snapshot(folder)}


def test_changes_are_laid_over_the_tree_and_taken_off_again(tree):
    latin1 = "/* caf\udce9 */\r\n"
    folder = synced(tree, {"lib/a.c": latin1, "lib/b.c": None, "new/deep/c.c": "int c;\n"})
    assert (folder / "lib/a.c").read_bytes() == b"/* caf\xe9 */\r\n"
    assert not (folder / "lib/b.c").exists()
    assert (folder / "new/deep/c.c").read_text() == "int c;\n"
    assert os.access(folder / "scripts/run.sh", os.X_OK)
    assert snapshot(synced(tree)) == snapshot(tree.root)
    assert not (folder / "new").exists()


def test_only_what_changed_is_written_even_for_another_copy_of_the_tree(tree, tmp_path):
    folder = synced(tree)
    for name in FILES:
        os.utime(folder / name, ns=(1, 1))
    other = small_tree(tmp_path / "other", {"lib/b.c": "int B;\n"})
    assert synced(other, {"lib/a.c": "int A;\n", "lib/Kconfig": FILES["lib/Kconfig"]}) == folder
    assert {name for name, time in stamps(folder).items() if time != 1} == {"lib/a.c", "lib/b.c"}


def test_a_file_that_the_patch_adds_is_written_once(tree):
    folder = synced(tree, {"lib/new.h": ""})
    os.utime(folder / "lib/new.h", ns=(1, 1))
    assert stamps(synced(tree, {"lib/new.h": ""}))["lib/new.h"] == 1


def test_an_edit_of_the_same_size_and_time_is_seen(tree):
    synced(tree)
    path = tree.root / "lib/a.c"
    time = path.stat().st_mtime_ns
    path.write_text("int z;\n")
    os.utime(path, ns=(time, time))
    assert (synced(tree) / "lib/a.c").read_text() == "int z;\n"


def test_no_write_in_the_view_reaches_the_tree_or_what_it_links_to(tree, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "v.c").write_text("int v;\n")
    (tree.root / "vendor").symlink_to(outside)
    (tree.root / "one.c").symlink_to("../outside/v.c")
    (tree.root / "absolute").symlink_to(tree.root / "lib")
    (tree.root / "relative.c").symlink_to("lib/b.c")
    (tree.root / "loop").symlink_to(tmp_path)
    (tree.root / "dangling").symlink_to("/nowhere")
    before = {name: (tree.root / name).read_bytes() for name in FILES}
    folder = synced(tree)
    assert (folder / "vendor/v.c").read_text() == "int v;\n"
    script = "for f in lib/* vendor/v.c one.c absolute/a.c relative.c; do echo x >> $f; done"
    subprocess.run(["sh", "-ec", script], cwd=folder, check=True)
    assert {name: (tree.root / name).read_bytes() for name in FILES} == before
    assert (outside / "v.c").read_text() == "int v;\n"
    assert (synced(tree) / "absolute/a.c").read_text() == "int a;\n"


def test_links_that_a_command_made_are_not_written_through(tree):
    folder = synced(tree, keep_output=True)
    shutil.rmtree(folder / "lib")
    (folder / "lib").symlink_to(tree.root / "lib")
    (folder / "Makefile").unlink()
    os.link(tree.root / "Makefile", folder / "Makefile")
    synced(tree, {"lib/a.c": "int A;\n"}, keep_output=True)
    assert (tree.root / "lib/a.c").read_text() == "int a;\n"
    assert (tree.root / "Makefile").stat().st_nlink == 1


def test_output_is_kept_only_when_asked_and_an_old_patch_never_is(tree):
    folder = synced(tree, {"lib/new.c": "x\n"}, keep_output=True)
    (folder / "lib/a.o").write_text("object")
    synced(tree, keep_output=True)
    assert set(snapshot(folder)) == {*FILES, "lib/a.o"}
    assert set(snapshot(synced(tree))) == set(FILES)


def test_build_output_in_the_tree_is_left_behind(tmp_path):
    output = (
        ".config vmlinux include/config/auto.conf arch/x/include/generated/a.h lib/a.o "
        "lib/.a.o.cmd lib/table.h lib/lexer.c lib/.lexer.c.cmd out/.config out/source out/x.h"
    )
    more = {**dict.fromkeys(output.split(), ""), "lib/.gitignore": "/table.h\n"}
    assert set(snapshot(synced(small_tree(tmp_path / "built", more)))) == {*FILES, "lib/.gitignore"}


def test_a_damaged_view_and_index_are_repaired(tree, tmp_path):
    folder = synced(tree)
    (folder / "lib/a.c").write_text("int")
    (folder / "lib/b.c").unlink()
    (folder / "lib/b.c").mkdir()
    for entry in (tmp_path / "cache/stat-index").glob("*/*"):
        entry.write_bytes(entry.read_bytes()[:-3])
    assert snapshot(synced(tree)) == snapshot(tree.root)


def test_a_second_run_waits_for_the_view(tree):
    waiting, seen = threading.Event(), []

    def second():
        seen.append(synced(tree, {"lib/a.c": "2"}, progress=lambda _: waiting.set()))

    with View(TreeSnapshot.of(tree)).holding({"lib/a.c": "1"}) as folder:
        thread = threading.Thread(target=second)
        thread.start()
        assert waiting.wait(60)
        assert (folder / "lib/a.c").read_text() == "1"
    thread.join()
    assert (seen[0] / "lib/a.c").read_text() == "2"


def test_the_digest_follows_content_alone(tree, tmp_path):
    view, twin = View(TreeSnapshot.of(tree)), View(TreeSnapshot.of(small_tree(tmp_path / "twin")))
    assert view.digest({}) == twin.digest({"lib/a.c": "int a;\n", "absent.c": None})
    assert len({view.digest(each) for each in ({}, {"lib/a.c": ""}, {"lib/a.c": None})}) == 3


def test_a_cache_path_that_make_cannot_spell_is_avoided(tree, tmp_path, monkeypatch):
    monkeypatch.setenv("FREEZE_CACHE_DIR", str(tmp_path / "my cache"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert PLAIN_PATH.fullmatch(str(synced(tree)))


def test_a_path_out_of_the_tree_is_refused(tree):
    with pytest.raises(FreezeError, match="leave the tree"):
        synced(tree, {"../escape.c": ""})


def test_a_cache_inside_the_tree_is_not_copied_into_itself(tmp_path, monkeypatch):
    tree = small_tree(tmp_path / "linux")
    monkeypatch.setenv("FREEZE_CACHE_DIR", str(tree.root / "lib/cache"))
    synced(tree)
    assert set(snapshot(synced(tree))) == set(FILES)
