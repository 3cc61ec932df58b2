"""Edits to Linux 6.12, one a file in kernel_edits/, through a whole import of 1.5.7.

A case may name another `kernel` and `tag`.

In `path`, within `function` if one is given, the first `find` becomes `replace`; or `append` is
added to the file. Afterwards `present` is found (or `absent` is not) in each place of `in`: a
function, a file or a folder.
A case with `conflict` must instead stop the import, and name that definition. One with
`switch` must stop it, and name that macro. `meets` is what a conflict must say of the two edits
that depend on each other.
With `reported`, the report must list a change in that definition.
"""

import json
import re
import tomllib
from pathlib import Path

import pytest

from freeze_tool.cli.main import main
from tests.support import inputs
from tests.support.importing import library
from tests.support.run import slim_kernel

CASES = sorted(Path(__file__).with_name("kernel_edits").glob("*.toml"))


def definitions(text, function):
    """Found without the product's reader: from a head to the next brace in column 0."""
    head = rf"(?m)^(?:\w[^\n(;=]*[ *])?{function} ?\([^;{{]*\)\s*\{{"
    return [range(m.start(), text.index("\n}", m.end())) for m in re.finditer(head, text)]


def plant(kernel, edit):
    path = kernel / edit["path"]
    text = path.read_text()
    if "append" in edit:
        path.write_text(text + edit["append"])
        return
    span = definitions(text, edit["function"])[0] if "function" in edit else range(len(text))
    at = text.index(edit["find"], span.start, span.stop)
    path.write_text(text[:at] + edit["replace"] + text[at + len(edit["find"]) :])


def text_of(files, place):
    if "/" in place:
        return "".join(text for path, text in files.items() if path.startswith(place))
    spans = ((text, span) for text in files.values() for span in definitions(text, place))
    return "".join(text[span.start : span.stop] for text, span in spans)


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_the_edit_is_neither_lost_nor_misplaced(path, tmp_path, capfd):
    case = tomllib.loads(path.read_text())
    kernel = slim_kernel(case.get("kernel", "6.12"), tmp_path / "linux", under_git=False)
    for edit in case["edit"]:
        plant(kernel, edit)
    tag = case.get("tag", "v1.5.7")
    words = ["import", "--upstream", inputs.upstream(), "--tag", tag, "--kernel", kernel]
    code = main([*map(str, words), "--apply", "--no-cleanups", "--json"])
    answer = json.loads(capfd.readouterr().out)

    errors = [f for f in answer.get("findings", ()) if f["severity"] == "error"]
    if "meets" in case:
        assert (code, {error["kind"] for error in errors}) == (1, {"conflict"})
        said = [error["message"].partition("\n")[0] for error in errors]
        assert all(case["meets"] in line for line in said)
        assert any(f" in {case['conflict']}: " in line for line in said)
        return
    if "conflict" in case:
        assert (code, [error["kind"] for error in errors]) == (1, ["conflict"])
        assert f" in {case['conflict']}: " in errors[0]["message"]
        return
    if "switch" in case:
        assert (code, [error["kind"] for error in errors]) == (1, ["switch"])
        assert case["switch"] in errors[0]["message"]
        return
    assert (code, errors) == (0, [])
    if "reported" in case:
        assert case["reported"] in [change["where"] for change in answer["kernel_changes"]]
    files = {name: data.decode() for name, data in library(kernel).items()}
    for place in case["in"]:
        text = text_of(files, place)
        assert text, f"there is no {place}"
        found = re.search(case.get("present") or case["absent"], text)
        assert bool(found) == ("present" in case), place
