"""A history that is long enough to be read by several processes."""

import os

import pytest

from freeze_tool.support import tools
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.processes import in_processes
from tests.pick.histories import commit, missing


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(tools, "cores", lambda: 2)


def test_each_commit_gets_its_own_answer(toy, run):
    added = []
    for number in range(40):
        constant = f"#define TOY_N{number} {number}\n#define TOY_ERROR"
        added.append(commit(toy, f"Add {number}", ("src/toy.h", "#define TOY_ERROR", constant)))
    for number in (0, 39):
        commit(toy, f"Fix {number}", ("src/toy.h", f"TOY_N{number} {number}", f"TOY_N{number} -1"))
    rows = missing(run)
    assert [rows[f"Add {number}"]["commit"] for number in range(40)] == added
    assert [added[n][:12] in rows[f"Fix {n}"]["evidence"] for n in (0, 39)] == [True, True]


def test_a_workers_failure_is_one_message():
    def refuse(_):
        raise FreezeError("no", "Do this.")

    with pytest.raises(FreezeError, match="no") as raised:
        list(in_processes(refuse, range(50)))
    assert raised.value.hint == "Do this."
    with pytest.raises(FreezeError, match="was killed"):
        list(in_processes(os._exit, range(50)))
