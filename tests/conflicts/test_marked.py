"""Reading the answers out of an edited file."""

import pytest

from freeze_tool.conflicts.folder import MarkedFile, marked_files
from freeze_tool.support.errors import SourceError
from freeze_tool.vendored.resolutions import (
    Conflict,
    Conflicts,
    load_resolutions,
    save_answers,
    save_conflicts,
)

ONE = Conflict("a.c", 3, "f", "  a(1);\n", "  if (x) {\n  a(2);\n  }\n", "  a(3);\n")
TWO = Conflict("a.c", 5, "f", "  b(1);\n", "  b(2);\n", "  b(3);\n")
FILE = MarkedFile(["/*\n=======\n*/\nvoid f(void) {\n  {\n", "  }\n", "  c();\n}\n"], [ONE, TWO])


def taking(side, file=FILE):
    """The file as a person leaves it who takes this side of each conflict."""
    sides = [*(getattr(conflict, side) for conflict in file.conflicts), ""]
    return "".join(above + text for above, text in zip(file.around, sides, strict=True))


def answers(text):
    return [(answer.take, answer.text) for answer in FILE.answers(text)]


@pytest.mark.parametrize("side", ["kernel", "upstream"])
def test_a_side_is_known_though_it_holds_the_line_below_it(side):
    assert answers(taking(side)) == [(side, ""), (side, "")]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: text.rstrip("\n"),
        lambda text: text.replace("c();", "c();  ") + "\n\n",
    ],
)
def test_an_editors_habits_do_no_harm(save):
    text = taking("upstream").replace("  a(3);\n", "").replace("b(3);", "b(4);\n\n  b(5);")
    assert answers(save(text)) == [("text", ""), ("text", "  b(4);\n\n  b(5);\n")]


@pytest.mark.parametrize("marker", ["<<<<<<< kernel", "||||||| base", ">>>>>>> upstream"])
def test_a_marker_is_an_error_with_its_line(marker):
    with pytest.raises(SourceError, match="line 8: a conflict marker is left"):
        answers(taking("upstream").replace("  b(3);", f"{marker}\n  b(3);"))


def test_a_marker_is_found_though_a_comment_has_the_same_line():
    with pytest.raises(SourceError, match="line 8: a conflict marker is left"):
        answers(taking("upstream").replace("  b(3);", "=======\n  b(3);"))


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        ("void f", "int f", 4),
        ("void f", "int x;\nvoid f", 4),
        ("c();", "d();", 9),
        ("c();\n}\n", "c();\n}\nint y;\n", 11),
        ("  }\n", "", 7),
    ],
)
def test_an_edit_outside_the_conflicts_is_refused(old, new, line):
    with pytest.raises(SourceError, match=f"line {line}: this edit is outside"):
        answers(taking("upstream").replace(old, new))


def test_a_conflict_with_no_place_gets_a_file_of_its_own():
    ((name, file),) = marked_files(Conflicts([TWO], {"a.c": "int x;\n"})).items()
    assert name == f"a.{TWO.key}.c"
    assert file.answers("b(7);\n")[0].text == "b(7);\n"


def test_an_answer_replaces_its_entry_and_no_other(tmp_path):
    path = tmp_path / "answers.toml"
    save_conflicts(path, [ONE, TWO])
    above = f'[[resolution]]\nkey = "{TWO.key}"'
    path.write_text(path.read_text().replace(above, f"# Ask the list.\n{above}"))
    answer = FILE.answers(taking("upstream").replace("a(3);", "a(9);\n"))[0]
    save_answers(path, [answer])
    saved = load_resolutions(path)
    assert (saved[ONE.key].take, saved[ONE.key].text) == ("text", "  a(9);\n\n")
    assert saved[TWO.key].take == ""
    assert f"# Ask the list.\n{above}" in path.read_text()
