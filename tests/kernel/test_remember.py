"""Work on a tree is done again whenever anything that it looked at has changed."""

import pytest

from freeze_tool.kernel.remember import TreeCache
from freeze_tool.kernel.tree import KernelTree

CHANGES = {
    "a file that was read": lambda top: (top / "a.h").write_text("two"),
    "a file that was missing": lambda top: (top / "b.h").write_text(""),
    "a folder that was listed": lambda top: (top / "arch/new.h").write_text(""),
    "a file that is gone": lambda top: (top / "a.h").unlink(),
}


@pytest.fixture
def looked_at(tmp_path, monkeypatch):
    monkeypatch.setenv("FREEZE_CACHE_DIR", str(tmp_path / "cache"))
    top, runs = tmp_path / "linux", []
    (top / "arch").mkdir(parents=True)
    (top / "a.h").write_text("one")

    def work(tree):
        runs.append(1)
        return tree.read("a.h"), tree.exists("b.h"), tree.below("arch")

    def look(changes=None):
        return TreeCache(KernelTree(top, changes or {})).remember("test", "key", work)

    assert look() == ("one", False, [])
    return top, look, runs


def test_other_files_do_not_count(looked_at):
    top, look, runs = looked_at
    (top / "other.h").write_text("")
    assert (look(), len(runs)) == (("one", False, []), 1)


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_on_disk_is_seen(looked_at, change):
    top, look, _ = looked_at
    CHANGES[change](top)
    assert look() != ("one", False, [])


def test_a_pending_change_is_seen(looked_at):
    _, look, _ = looked_at
    assert look({"a.h": "two"})[0] == "two"


def test_a_programs_result_lasts_while_the_files_that_it_read_do(looked_at):
    top, _, _ = looked_at

    def load(changes=None):
        return TreeCache(KernelTree(top, changes or {})).load("compiled", "key")

    TreeCache(KernelTree(top)).store("compiled", "key", ["a.h", "b.h"], "passed")
    assert (load(), load({"a.h": "one"}), load({"c.h": ""})) == ("passed",) * 3
    assert (load({"a.h": "two"}), load({"a.h": None}), load({"b.h": ""})) == (None,) * 3
    (top / "a.h").write_text("two")
    assert load() is None
