import re
from pathlib import Path

import pytest

from freeze_tool.csource import groups, lexer
from freeze_tool.csource.condition import UNDEFINED, Macro
from freeze_tool.csource.strip import strip
from tests.support.cpp import meanings
from tests.support.run import freeze

CASES = sorted((Path(__file__).parent / "cases").glob("*.c"))
KNOWN = {"A": UNDEFINED, "K": Macro(True, "1")}


@pytest.mark.parametrize("case", CASES, ids=lambda path: path.stem)
def test_case(case):
    """A case's first line gives the flags, and the macros that stay unknown."""
    text = case.read_text()
    flags, unknown = (
        part.split() for part in re.match(r"/\* flags:(.*); unknown:(.*)\*/", text).groups()
    )
    output = freeze("strip", *flags, case, expect=0).out

    assert meanings(text, flags, unknown) is not None
    assert meanings(output, flags, unknown) == meanings(text, flags, unknown)
    given = {re.match(r"-.(\w+)", flag)[1] for flag in flags}
    given -= {macro.name for macro in groups.definitions(text)}
    assert not given & {name for d in lexer.directives(output) for name in groups.tested(d)}


def test_the_judge_sees_a_wrong_simplification():
    assert meanings("#if B\nx\n#endif\n", [], ["B"]) != meanings("#ifdef B\nx\n#endif\n", [], ["B"])


@pytest.mark.parametrize(
    ("condition", "rest"),
    [
        ("defined(A) || B > 1", "B > 1"),
        ("K && (defined(B) || defined(A)) /* why */", "defined(B) /* why */"),
        ("(K && B) == 1", "(1 && B) == 1"),
        ("(K && B > 1) + C", "(B > 1) + C"),
        ("B \\\n    && K \\\n    && C", "B \\\n    && C"),
        ("K ? B : C", "B"),
        ("HAS(K) || A", "HAS(K)"),
    ],
)
def test_only_the_known_parts_go(condition, rest):
    assert strip(f"#  if {condition}\nx\n#  endif\n", KNOWN) == f"#  if {rest}\nx\n#  endif\n"


def test_what_is_not_known_stays_byte_for_byte(tmp_path):
    kept = b"\xef\xbb\xbf#  if   0 /* caf\xe9 */\r\n\x0c\r\n#elif B&&1\r\n#endif\r\n"
    (tmp_path / "a.c").write_bytes(kept + b"#ifdef A\r\nx\r\n#endif\r\nlast")
    output = freeze("strip", "-U", "A", tmp_path / "a.c", expect=0).out
    assert output.encode("utf-8", "surrogateescape") == kept + b"last"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("int a;\n#if A\n", "a.c:2: this #if has no #endif"),
        ("#endif\n", "a.c:1: this #endif has no #if"),
        ("#if A\n#else\n#elif B\n#endif\n", "a.c:3: #elif after #else"),
        ("#if B\n" * 200 + "#endif\n" * 200, "a.c:101: conditionals nest deeper than the limit"),
        (f"#if {'(' * 5000}A{')' * 5000}\n#endif\n", "a.c:1: this condition nests deeper"),
    ],
    ids=["open", "stray", "order", "groups", "parentheses"],
)
def test_bad_input_names_its_line(tmp_path, text, message):
    (tmp_path / "a.c").write_text(text)
    outcome = freeze("strip", "-UA", tmp_path / "a.c", expect=2)
    assert message in outcome.err
    assert outcome.out == ""


def test_a_macro_that_doubles_itself_is_refused_quickly(tmp_path):
    (tmp_path / "a.c").write_text("#if M0\n#endif\n")
    flags = [f"-DM{n}=M{n + 1}+M{n + 1}" for n in range(60)]
    assert "limit" in freeze("strip", *flags, tmp_path / "a.c", expect=2).err


@pytest.mark.parametrize("end", ["\r\n", "\r"], ids=["crlf", "cr"])
@pytest.mark.parametrize("name", ["odd_spellings", "directive_in_comment_and_string"])
def test_other_line_ends_give_the_same(tmp_path, name, end):
    case = CASES[0].with_stem(name)
    (tmp_path / "a.c").write_bytes(case.read_text().replace("\n", end).encode())
    clean, other = (
        freeze("strip", "-UA", "-DK", path, expect=0).out for path in (case, tmp_path / "a.c")
    )
    assert other.replace("\r\n", "\n") == clean
