"""A small campaign, and that its oracle can fail."""

import random

import pytest

from tests.campaign import edits as editing
from tests.campaign.oracle import CONFLICT, KEPT, LOST, MISPLACED, Oracle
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
