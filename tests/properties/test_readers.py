"""Whatever the readers are given, they lose nothing or refuse it with a message."""

from contextlib import suppress

from hypothesis import example, given
from hypothesis import strategies as st

from freeze_tool.csource import condition, lexer
from freeze_tool.csource.condition import UNDEFINED, Macro
from freeze_tool.csource.items import items
from freeze_tool.csource.statements import atoms, statements
from freeze_tool.csource.strip import strip
from freeze_tool.patch import unified
from freeze_tool.patch.reader import parse_patches
from freeze_tool.recipe.load import parse_rules
from freeze_tool.support import linediff
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.resources import shipped


def soup(pieces, size=40):
    return st.lists(st.sampled_from(pieces) | st.text(max_size=2), max_size=size).map("".join)


OPERATORS = "A K X defined ( ) ! && || ? : - << / % == , 0 1 08 0x 1.5 'a' ' 99999999999999999999"
EXPRESSIONS = soup([*OPERATORS.split(), " "], 16)
C_PIECES = [
    "/*",
    "*/",
    "//",
    '"',
    "'",
    "\\",
    "\\\n",
    "\n",
    "\r\n",
    "\f",
    " ",
    "\udce9",
    ";",
    "{",
    "}",
]
C_PIECES += [
    "\n#if ",
    "\n#elif ",
    "\n#else",
    "\n#endif",
    "\n#ifdef ",
    "\n#define ",
    "\n#undef ",
    "#",
]
SOURCES = soup(C_PIECES + OPERATORS.split())
MACROS = {"A": UNDEFINED, "K": Macro(True, "1")}
RULES = {path.name: path.read_text() for path in shipped("rules/zstd").glob("*.toml")}
MAIL = """\
From 0000000000000000000000000000000000000000 Mon Sep 17 00:00:00 2001
From: a <a@example.invalid>
Subject: [PATCH 1/2] =?utf-8?q?caf=C3=A9?=
Content-Type: text/plain; charset=UTF-8

Why.
---
diff --git a/f b/f
index 1..2 100644
--- a/f
+++ b/f
@@ -1,2 +1,2 @@
 one
-two
+three
\\ No newline at end of file
diff --git "a/\\303\\251" "b/\\303\\251"
new file mode 100644
"""


@st.composite
def mutated(draw, text, pieces):
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(text)))
        text = text[:start] + draw(soup(pieces, 3)) + text[start + draw(st.integers(0, 30)) :]
    return text


@given(SOURCES)
def test_lexing_loses_nothing(text):
    tokens = lexer.lex(text)
    assert "".join(token.text for token in tokens) == text
    assert len(lexer.mask(text)) == len(text)
    assert lexer.words(text) == [t.text for t in tokens if t.kind not in ("space", "comment")]
    assert text.startswith("".join(atom.lead + atom.text for atom in atoms(text)))


@given(SOURCES)
@example("'")
def test_statements_lose_nothing(text):
    found = statements(text)
    assert "".join(s.text for s in found) == text or not (found or lexer.logical(text).strip())
    assert all(0 <= item.start <= item.end <= len(text) for item in items(text))


@given(SOURCES)
def test_strip_changes_nothing_that_it_does_not_know(text):
    with suppress(FreezeError):
        assert strip(text, {"NOT_IN_THE_TEXT": UNDEFINED}) == text
        strip(text, MACROS)


@given(EXPRESSIONS)
def test_a_simplified_condition_is_final(text):
    outcome = condition.simplify(text, MACROS)
    if outcome.truth is None:
        assert condition.simplify(outcome.text, MACROS).truth is None


@given(st.data(), st.sampled_from(sorted(RULES)))
def test_damaged_rules_load_or_are_refused_with_a_way_out(data, name):
    pieces = [
        "[",
        "]",
        "[[",
        "]]",
        "=",
        '"',
        "\n",
        "1",
        "true",
        "{}",
        "[]",
        "[1]",
        ".",
        "schema",
        "(",
    ]
    try:
        rules = parse_rules({**RULES, name: data.draw(mutated(RULES[name], pieces))})
    except FreezeError as error:
        assert error.hint
    else:
        assert rules.digest


@given(
    mutated(
        MAIL,
        [
            "\n",
            "\r\n",
            "@@ -1 +1 @@\n",
            "../",
            "/",
            '"',
            "\\",
            "--- ",
            "+++ ",
            "=?",
            "\udcff",
            "rename from x\n",
            "Content-Transfer-Encoding: base64\n",
            "Content-Type: multipart/mixed; boundary=x\n",
        ],
    )
)
def test_a_damaged_patch_stays_inside_the_tree(text):
    with suppress(FreezeError):
        for patch in parse_patches(text, "p"):
            for path in unified.apply({"f": "one\ntwo\n"}.get, patch.files):
                assert not path.startswith("/")
                assert ".." not in path.split("/")


@given(st.lists(st.integers(0, 6)), st.lists(st.integers(0, 6)))
def test_hunks_turn_one_list_into_the_other(old, new):
    result = list(old)
    for hunk in reversed(linediff.hunks(old, new)):
        result[hunk.start : hunk.end] = new[hunk.new_start : hunk.new_end]
    assert result == new
