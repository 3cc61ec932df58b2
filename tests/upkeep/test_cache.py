"""What the cache keeps, for how long, and how large it gets."""

import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from freeze_tool.kbuild.view import TreeSnapshot, View
from freeze_tool.support import cache, pruning
from freeze_tool.support.errors import Finding
from tests.kbuild.trees import small_tree
from tests.support.run import freeze, snapshot

TOP = Path(__file__).parents[2]
KIB = 1024


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("FREEZE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(cache, "this_run", cache.CacheActivity())
    return tmp_path / "cache"


def end_run():
    for marker in cache.this_run.claims.values():
        marker.close()
    cache.this_run = cache.CacheActivity()


def old_folder(name, day, size=100 * KIB):
    """A kernel's copy that an earlier run left, on a day of 1970."""
    path = cache.claim(cache.folder("kbuild", name))
    (path / "file").write_bytes(os.urandom(size))
    os.utime(cache.marker_of(path), (day * 86400, day * 86400))
    end_run()
    return path


def test_an_answer_is_worked_out_once_unless_it_is_not_to_be_kept():
    answers = iter([(Finding("kind", "caf\udce9"),), "failed", "passed", "never asked for"])
    first, again = (cache.remember("test", "a", answers.__next__) for _ in range(2))
    assert first == again == (Finding("kind", "caf\udce9"),)
    found = [cache.remember("test", "b", answers.__next__, "passed".__eq__) for _ in range(3)]
    assert found == ["failed", "passed", "passed"]


def test_an_entry_holds_only_values_and_records():
    cache.store("test", "key", Path("a"))
    with pytest.raises(pickle.UnpicklingError, match="may not hold a pathlib"):
        cache.load("test", "key")


def test_an_edit_anywhere_in_freeze_ends_old_verdicts_and_keeps_folders(tmp_path):
    copy = tmp_path / "freeze"
    for name in ("freeze_tool", "rules", "templates", "cocci"):
        shutil.copytree(TOP / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    script = (
        "from freeze_tool.support import cache\n"
        "cache.remember('test', 'key', lambda: print('judged') or 'a verdict')\n"
        "print(cache.load('test', 'index', lasting=True))"
    )

    def said():
        return subprocess.check_output([sys.executable, "-c", script], cwd=copy, text=True).split()

    cache.store("test", "index", "kept", lasting=True)
    assert (said(), said()) == (["judged", "kept"], ["kept"])
    for folder in ("freeze_tool/kbuild", "freeze_tool/support", "rules", "templates", "cocci"):
        edited = max(path for path in (copy / folder).rglob("*.*") if path.suffix != ".pyc")
        with edited.open("a") as stream:
            stream.write("\n")
        assert said() == ["judged", "kept"], edited


def test_what_was_used_longest_ago_goes_first(root):
    folders = [old_folder(f"build-6.{day}", day) for day in (3, 1, 5)]
    for key in ("read again", "forgotten"):
        cache.store("test", key, os.urandom(100 * KIB))
    for entry in (root / "test").glob("*/*"):
        os.utime(entry, (2 * 86400, 2 * 86400))
    assert cache.load("test", "read again")
    pruning.after_run(380 * KIB)
    assert [folder.exists() for folder in folders] == [True, False, True]
    assert cache.load("test", "read again") and not cache.load("test", "forgotten")


def test_many_small_runs_add_up(root):
    for number in range(30):
        cache.store("test", str(number), os.urandom(10 * KIB))
        pruning.after_run(100 * KIB)
        end_run()
        assert sum(item.size for item in pruning.contents()) <= 110 * KIB
    assert cache.load("test", "29")


def test_a_folder_that_grew_is_measured_again():
    other, grown = old_folder("build-6.1", 1), old_folder("build-6.2", 2)
    assert sum(item.size for item in pruning.contents()) < 300 * KIB
    (cache.claim(grown) / "more").write_bytes(os.urandom(200 * KIB))
    pruning.after_run(350 * KIB)
    assert grown.exists() and not other.exists()


def test_a_command_prunes_but_not_what_a_running_freeze_uses(toy, root, tmp_path):
    unused = old_folder("build-6.1", 1)
    with View(TreeSnapshot.of(small_tree(tmp_path / "linux"))).holding({}) as view:
        pass
    small = {"FREEZE_CACHE_DIR": str(root), "FREEZE_CACHE_SIZE": "1K"}
    toy.run("generate", "-o", "out", env=small, expect=0)
    assert not unused.exists() and (view / "Makefile").exists()
    assert f"A running freeze is using {view.parent}" in freeze("cache", "--clear", expect=0).out
    end_run()
    freeze("cache", "--clear", expect=0)
    assert not view.parent.exists()


@pytest.mark.parametrize("name", ["cache", "my cache"])
def test_the_command_shows_and_clears_only_what_is_freezes(toy, tmp_path, monkeypatch, name):
    root = tmp_path / name
    monkeypatch.setenv("FREEZE_CACHE_DIR", str(root))
    monkeypatch.setenv("FREEZE_CACHE_SIZE", "1.5g")
    assert freeze("cache", "--json", expect=0).json["bytes"] == 0 and not root.exists()
    theirs = {"notes": b"a", "logs/mine/today": b"b", "upstream/zstd/README": b"c", "a/bc/d": b"d"}
    for path, data in theirs.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(data)
    words = ("--rules", toy.recipe, "--upstream", f"file://{toy.upstream}", "-o", tmp_path / "out")
    freeze("generate", *words, expect=0)
    with View(TreeSnapshot.of(small_tree(tmp_path / "linux")), "bisect-0123abcd").holding(
        {}
    ) as view:
        pass
    end_run()

    shown = freeze("cache", "--json", expect=0).json
    assert {"kbuild", "upstream", "symbols"} <= {each["kind"] for each in shown["kinds"]}
    assert (shown["path"], shown["limit"]) == (str(root), 3 << 29)
    assert "of at most 1.5 GiB" in freeze("cache", expect=0).out
    cleared = freeze("cache", "--clear", "--json", expect=0).json
    assert (cleared["freed"], cleared["bytes"]) == (shown["bytes"], 0) and not view.exists()
    assert {p: data for p, data in snapshot(root).items() if not p.startswith("locks/")} == theirs


def test_a_size_that_is_no_size_is_refused():
    said = freeze("cache", env={"FREEZE_CACHE_SIZE": "lots"}, expect=2).err
    assert "FREEZE_CACHE_SIZE is 'lots'" in said


def test_a_view_whose_record_was_pruned_keeps_no_file_of_another_tree(tmp_path, root):
    view = View(TreeSnapshot.of(small_tree(tmp_path / "linux")), keep_output=True)
    with view.holding({"lib/new.c": "int new;\n"}):
        shutil.rmtree(root / "view-files")
    with view.holding({}) as folder:
        assert not (folder / "lib/new.c").exists()
