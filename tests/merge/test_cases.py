"""Small merges, one a file in cases/.

A case opens with what it shows. Each `=== base`, `=== kernel`, `=== target` and `=== result` is a
file, `a.c` unless a name follows. A file with no result must come out as the target has it.
`=== verdicts` has a line for each change: its definition, its ground, and where it went.
`=== preferred` is the file after `--prefer kernel`.
"""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType

import pytest

from freeze_tool.csource.statements import keys
from freeze_tool.merge.three_way import merge
from freeze_tool.vendored.changes import conflict_of
from freeze_tool.vendored.resolutions import load_resolutions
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
    files, report = merge_files(*sides)
    assert [told(change) for change in report.changes] == case["verdicts"]["a.c"].splitlines()
    assert tokens(files) == tokens({**case["target"], **case["result"]})

    in_conflict = {change.where for change in report.changes if change.why == "unsettled"}
    assert {conflict.where for conflict in report.conflicts} <= in_conflict
    if in_conflict:
        # Taking the kernel's side must leave whole blocks.
        files, report = merge_files(*sides, prefer="kernel")
        text = "".join(files.values())
        assert not report.conflicts
        assert (text.count("{"), text.count("#if")) == (text.count("}"), text.count("#endif"))
        assert tokens(files) != tokens(case["target"])
        assert tokens(files) == tokens({**files, **case["preferred"]})


def with_first_releases_answers(name, change=lambda entry: entry):
    """36fea58 wrote the entries. Each was then set to upstream's text below a comment."""
    saved = load_resolutions(Path(__file__).with_name("fixtures") / "resolutions-36fea58.toml")
    case = read(CASES[0].with_stem(name))
    changed = {key: change(entry) for key, entry in saved.items()}
    files, report = merge_files(case["base"], case["kernel"], case["target"], resolutions=changed)
    return case, files, {change.why for change in report.changes}


@pytest.mark.parametrize(
    "name", ["two-fields-at-one-place", "inlined", "edited-backport", "beside-a-read"]
)
def test_a_resolution_saved_by_the_first_release_replays(name):
    case, files, grounds = with_first_releases_answers(name)
    assert grounds == {"resolution"}
    assert files["a.c"].count("/* Settled. */") == 1
    files["a.c"] = files["a.c"].replace("/* Settled. */", "")
    assert tokens(files) == tokens(case["target"])


@pytest.mark.parametrize(("take", "result"), [("text", "n + 3"), ("upstream", "n + 2")])
def test_an_entry_for_a_wider_conflict_is_migrated(take, result):
    def answer(entry):
        return replace(entry, take=take, text=entry.upstream.replace("n + 2", "n + 3"))

    case, files, grounds = with_first_releases_answers("conflict-among-edited-neighbours", answer)
    assert grounds == {"resolution"}
    assert keys(files["a.c"]) == keys(case["target"]["a.c"].replace("n + 2", result))


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        # These answers reach beyond today's conflict.
        ("conflict-among-edited-neighbours", {}),
        ("conflict-among-edited-neighbours", {"take": "kernel"}),
        # These sides are not the ones that the key was made from.
        ("conflict-among-edited-neighbours", {"take": "upstream", "key": "0" * 16}),
        # This conflict stood in the file that the code has left.
        ("moved-and-changed", {}),
    ],
)
def test_an_entry_that_cannot_be_migrated_is_asked_again(name, fields):
    _, _, grounds = with_first_releases_answers(name, lambda entry: replace(entry, **fields))
    assert grounds == {"unsettled"}


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_the_merge_changes_no_argument_and_words_each_clash(path):
    case = read(path)
    sides = [MappingProxyType(case[side]) for side in ("base", "kernel", "target")]
    result = merge(*sides)
    assert merge(*sides) == result
    for clash in result.clashes:
        why = conflict_of(clash, lambda _path, line: line).why
        assert all(detail in why for detail in clash.problem.details)
