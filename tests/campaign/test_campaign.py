"""A small campaign, and that its oracle can fail."""

import random

import pytest

from tests.campaign import builds, plants
from tests.campaign import edits as editing
from tests.campaign.oracle import CONFLICT, KEPT, LOST, MISPLACED, UNDERMINED, Oracle
from tests.campaign.reading import definitions
from tests.campaign.run import REFUSED, Pair

SOURCE = "lib/zstd/a.c"
FUNCTION = "int {}(int *p)\n{{\n    first(p, 1);\n    second(p, 2);\n    third(p, 3);\n}}\n"
TREE = {SOURCE: FUNCTION.format("f") + FUNCTION.format("g"), editing.MAKEFILE: ""}


def test_a_hundred_edits_in_a_real_import(tmp_path):
    pair = Pair("6.12:1.5.7", tmp_path)
    judged = pair.attempt(pair.draw(seed=1, batch=0, size=100), batch=0)
    assert [each for each in judged if each.is_bad or each.outcome == REFUSED] == []
    assert pair.false_alarms == []
    assert sum(each.outcome == CONFLICT for each in judged) < 20
    assert sum(each.outcome == KEPT for each in judged) > 70


def outcome(edit, text):
    files = {**TREE, SOURCE: text}
    report = [{"status": "kept", "path": SOURCE, "where": "f", "old": "", "new": edit.text}]
    return Oracle(TREE, TREE).judge(edit, files, definitions(files), report)[0]


def drawn(action):
    edits = editing.possible(TREE, TREE)["function", action][SOURCE, "f"]
    only = {("function", action): {"f": [edit for edit in edits if edit.index == 1]}}
    return editing.draw(only, random.Random(0), 1, lambda edit: {edit.name})[0]


@pytest.mark.parametrize("action", ["insert", "delete", "comment"])
def test_the_oracle_sees_a_lost_edit(action):
    edit = drawn(action)
    assert outcome(edit, editing.planted(TREE, [edit])[SOURCE]) == KEPT
    assert outcome(edit, TREE[SOURCE]) == LOST


def test_the_oracle_sees_a_misplaced_edit():
    edit, text = drawn("insert"), TREE[SOURCE]
    in_g, too_late = text.rindex("\n    second"), text.index("\n    third")
    for at in in_g, too_late:
        assert outcome(edit, text[:at] + edit.text + text[at:]) == MISPLACED


PUT = "void put(int a, int b)\n{\n    emit(a, b);\n}\n"
USER = "int f(int *p)\n{\n    int n = size(p);\n    put(n, 1);\n    step(p);\n    return n;\n}\n"


@pytest.mark.parametrize(
    ("action", "old", "new"),
    [
        ("read", "size(p)", "size(p) * 2"),
        ("pair", "    step(p);", "    if (!p) return 0;\n    step(p);"),
        ("swap", "    step(p);", "    put(3, 4);\n    step(p);"),
    ],
)
def test_the_oracle_sees_an_undermined_edit(action, old, new):
    tree = {SOURCE: PUT + USER, editing.MAKEFILE: ""}
    possible = editing.possible(tree, tree)["function", action]
    suitable = (
        edit
        for edit in possible[SOURCE, "put" if action == "swap" else "f"]
        if edit.variable in ("", "n")
        and (action != "pair" or edit.more[0][1] > len(tree[SOURCE]) - 20)
    )
    only = {("function", action): {"f": [next(suitable)]}}
    (edit,) = editing.draw(only, random.Random(0), 1, lambda edit: {edit.name})

    def judged(upstream):
        clean, files = (
            {**side, SOURCE: upstream(side[SOURCE])}
            for side in (tree, editing.planted(tree, [edit]))
        )
        return Oracle(tree, clean).judge(edit, files, definitions(files), [])[0]

    assert judged(lambda text: text) == KEPT
    assert judged(lambda text: text.replace(old, new)) == UNDERMINED


def test_the_link_check_sees_a_lost_export_a_division_and_lost_code():
    plant = plants.Plant("exports", "77", (), 64, is_risky=False)
    common = "0 T ZSTD_f\n0 r __export_symbol_ZSTD_f\n"
    user = "  U ZSTD_f\n  U memcpy\n0 b planted_77.0\n"

    def faults(common, user):
        return builds.link_faults({"common.o": common, "user.o": user}, [plant])

    assert faults(common, user) == []
    assert faults("0 T ZSTD_f\n", user) == ["user.o needs ZSTD_f, which is not exported"]
    assert "__udivdi3" in faults(common, f"{user}  U __udivdi3\n")[0]
    assert faults(common, "  U ZSTD_f\n") == ["no object has the code of plant 77"]


@pytest.mark.matrix
def test_kbuild_finds_what_an_import_with_no_judge_lets_through(tmp_path, monkeypatch):
    kernel = builds.WholeKernel("6.12:1.5.7", tmp_path)
    chosen = kernel.draw(seed=1, number=1, families=["own-files"])
    careless = plants.planted({**kernel.tree, **kernel.clean}, chosen)
    monkeypatch.setattr(kernel, "_import", lambda: kernel.write(careless))
    trial = kernel.attempt(1, chosen, build=True)
    assert trial.outcome == builds.BROKEN and "has no member" in trial.why
