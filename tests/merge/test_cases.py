"""Small merges, one a file in cases/.

A case opens with what it shows. Each `=== base`, `=== kernel`, `=== target` and `=== result` is a
file, `a.c` unless a name follows. A file with no result must come out as the target has it.
`=== verdicts` has a line for each change: its definition, its ground, and where it went.
`=== preferred` is the file after `--prefer kernel`.
"""

import re
from collections import defaultdict
from pathlib import Path

import pytest

from freeze_tool.csource.statements import keys
from freeze_tool.merge.resolutions import load_resolutions
from tests.merge.support import merge_files

CASES = sorted(Path(__file__).with_name("cases").glob("*.txt"))


def read(path):
    sections = defaultdict(dict)
    for side, name, text in re.findall(
        r"(?ms)^=== (\w+) ?(\S*)\n(.*?)(?=^===|\Z)", path.read_text()
    ):
        sections[side][name or "a.c"] = text
    return sections


def told(change):
    places = [f"{to.name} ({to.relation})" for to in change.went_to if to.relation != "same"]
    return f"{change.where}: {change.why}" + (f" in {', '.join(places)}" if places else "")


def tokens(files):
    return {path: keys(text) for path, text in files.items() if text}


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_case(path):
    case = read(path)
    sides = case["base"], case["kernel"], case["target"]
    files, arbiter = merge_files(*sides)
    assert [told(change) for change in arbiter.changes] == case["verdicts"]["a.c"].splitlines()
    assert tokens(files) == tokens({**case["target"], **case["result"]})

    in_conflict = {change.where for change in arbiter.changes if change.why == "unsettled"}
    assert {conflict.where for conflict in arbiter.conflicts} <= in_conflict
    if in_conflict:
        # Taking the kernel's side must leave whole blocks.
        files, arbiter = merge_files(*sides, prefer="kernel")
        text = "".join(files.values())
        assert not arbiter.conflicts
        assert (text.count("{"), text.count("#if")) == (text.count("}"), text.count("#endif"))
        assert tokens(files) != tokens(case["target"])
        assert tokens(files) == tokens({**files, **case["preferred"]})


@pytest.mark.parametrize(
    "name",
    [
        # These reach less far than they did then, or stand in another file.
        "conflict-among-edited-neighbours",
        "moved-and-changed",
        # These have the same key.
        "two-fields-at-one-place",
        "inlined",
        "edited-backport",
        "beside-a-read",
    ],
)
def test_a_resolution_saved_by_the_first_release_replays(name):
    """36fea58 wrote the entries. Each was then set to upstream's text below a comment."""
    saved = load_resolutions(Path(__file__).with_name("fixtures") / "resolutions-36fea58.toml")
    case = read(CASES[0].with_stem(name))
    files, arbiter = merge_files(case["base"], case["kernel"], case["target"], resolutions=saved)
    assert {change.why for change in arbiter.changes} == {"resolution"}
    assert files["a.c"].count("/* Settled. */") == 1
    files["a.c"] = files["a.c"].replace("/* Settled. */", "")
    assert tokens(files) == tokens(case["target"])
