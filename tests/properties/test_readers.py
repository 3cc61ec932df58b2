"""Whatever the readers are given, they lose nothing or refuse it with a message."""

import re
from contextlib import suppress
from itertools import pairwise

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from freeze_tool.csource import condition, lexer
from freeze_tool.csource.condition import UNDEFINED, Macro
from freeze_tool.csource.items import items
from freeze_tool.csource.statements import atoms, statements
from freeze_tool.csource.strip import strip
from freeze_tool.patch import diff
from freeze_tool.patch.reader import parse_patches
from freeze_tool.recipe.load import parse_rules
from freeze_tool.support import linediff
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.files import shipped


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
    joined = "".join(atom.lead + atom.text for atom in atoms(text))
    assert text.startswith(joined)
    assert not lexer.logical(text[len(joined) :]).strip()
    masked = lexer.mask(text)
    assert all(masked[t.start : t.end] == t.text for t in tokens if t.text.isidentifier())
    assert not any(masked[t.start : t.end].strip() for t in tokens if t.kind == "comment")


@given(SOURCES)
@example("'")
def test_statements_lose_nothing(text):
    found = statements(text)
    assert "".join(s.text for s in found) == text or not (found or lexer.logical(text).strip())
    assert all(0 <= item.start <= item.end <= len(text) for item in items(text))


def is_balanced(text):
    """Whether the conditionals nest, by crossing out innermost groups until none is left."""
    letters = {"if": "(", "ifdef": "(", "elif": "|", "else": "e", "endif": ")"}
    letters |= {"ifndef": "(", "elifdef": "|", "elifndef": "|"}
    shape = "".join(letters.get(directive.keyword, "") for directive in lexer.directives(text))
    crossed = 1
    while crossed:
        shape, crossed = re.subn(r"\(\|*e?\)", "", shape)
    return not shape


DIRECTIVES = st.sampled_from(["#if X\n", "#ifdef A\n", "#elif K\n", "#else\n", *["#endif\n"] * 2])


@given(SOURCES | st.lists(DIRECTIVES, max_size=6).map("".join))
@example("#if X\n#else\n#else\n#endif\n")
def test_strip_refuses_a_file_only_if_it_is_unbalanced(text):
    if is_balanced(text):
        assert strip(text, {"NOT_IN_THE_TEXT": UNDEFINED}) == text
        assert is_balanced(strip(text, MACROS))
    else:
        with pytest.raises(FreezeError, match=r"has no #|after #else"):
            strip(text, MACROS)


# Lines that look like directives, or that an editor would be tempted to tidy.
LINES = ["a;\n", "\n", " \tb \r\n", "/*\n#endif\n*/\n", '"#if A"\n', "// \\\n#else\n", "\udce9\f\n"]
TRUTHS = {"#if K": True, "#ifndef A": True, "#ifdef A": False, "# if !K /* c */": False}
TRUTHS |= {"#if  X /* A */": None, "#ifdef X": None}


@st.composite
def stripped_pairs(draw, depth=3):
    """A file, and what must be left of it."""
    before = after = draw(st.sampled_from(LINES))
    for head in draw(st.lists(st.sampled_from(sorted(TRUTHS)), max_size=2 if depth else 0)):
        then, then_left = draw(stripped_pairs(depth - 1))
        other, other_left = draw(stripped_pairs(depth - 1))
        before += f"{head}\n{then}#else\n{other}#endif\n"
        if TRUTHS[head] is None:
            after += f"{head}\n{then_left}#else\n{other_left}#endif\n"
        else:
            after += then_left if TRUTHS[head] else other_left
    return before, after


@given(stripped_pairs())
def test_strip_takes_out_what_is_decided_and_keeps_every_other_byte(pair):
    before, after = pair
    assert strip(before, MACROS) == after


CONDITIONS = st.recursive(
    st.sampled_from(["A", "K", "X", "X", "0", "2", "defined(A)", "defined(K)", "defined(X)"]),
    lambda inner: (
        st.builds("(!{})".format, inner)
        | st.builds("({} {} {})".format, inner, st.sampled_from(["&&", "||"]), inner)
        | st.builds("({} {} {})".format, inner, st.sampled_from(["+", "==", "<"]), inner)
    ),
    max_leaves=8,
)


def value_of(text, x):
    """What the preprocessor makes of one of CONDITIONS. `x` is None if X is undefined."""
    for name, defined in (("A", 0), ("K", 1), ("X", int(x is not None))):
        text = text.replace(f"defined({name})", str(defined))
    # Python's `and` and `or` give an operand, where C's give 0 or 1.
    text = text.replace("!", "0 == ").replace("&&", "and 0 !=").replace("||", "!= 0 or 0 !=")
    return eval(text, {"A": 0, "K": 1, "X": x or 0})


@given(CONDITIONS)
@example("((K && X) == 2)")
@example("(A || (X && K))")
def test_a_simplified_condition_means_the_same_and_is_final(text):
    outcome = condition.simplify(text, MACROS)
    for x in (None, 0, 1, 2):
        truth = bool(value_of(outcome.text, x)) if outcome.truth is None else outcome.truth
        assert truth == bool(value_of(text, x))
    assert outcome.used == MACROS.keys() & lexer.words(text)
    if outcome.used and "X" not in text:
        assert outcome.truth is not None
    if outcome.truth is None:
        assert MACROS.keys().isdisjoint(lexer.words(outcome.text))
        assert condition.simplify(outcome.text, MACROS) == condition.Simplified(None, outcome.text)


@given(EXPRESSIONS)
def test_a_damaged_condition_changes_only_through_a_known_macro(text):
    outcome = condition.simplify(text, MACROS)
    assert outcome.used <= MACROS.keys() & lexer.words(lexer.logical(text))
    if not outcome.used:
        assert (outcome.truth, outcome.text) == (None, text)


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


MAIL_PIECES = ["\n", "\r\n", "@@ -1 +1 @@\n", "../", "/", '"', "\\", "--- ", "+++ ", "=?", "\udcff"]
MAIL_PIECES += ["rename from x\n", "Content-Transfer-Encoding: base64\n"]
MAIL_PIECES += ["Content-Type: multipart/mixed; boundary=x\n"]
NEW_FILES = st.lists(st.sampled_from(["..", ".", "", "d"]), min_size=1, max_size=3).map(
    lambda parts: f"--- /dev/null\n+++ b/{'/'.join(parts)}\n@@ -0,0 +1 @@\n+one\n"
)


@given(mutated(MAIL, MAIL_PIECES) | NEW_FILES)
def test_a_damaged_patch_stays_inside_the_tree(text):
    with suppress(FreezeError):
        for patch in parse_patches(text, "p"):
            for path in diff.apply({"f": "one\ntwo\n"}.get, patch.files):
                assert not path.startswith("/")
                assert ".." not in path.split("/")


@given(st.lists(st.integers(0, 6)), st.lists(st.integers(0, 6)))
def test_hunks_turn_one_list_into_the_other(old, new):
    found = linediff.hunks(old, new)
    result = list(old)
    for hunk in reversed(found):
        result[hunk.start : hunk.end] = new[hunk.new_start : hunk.new_end]
    assert result == new
    assert all(above.end < below.start for above, below in pairwise(found))
    assert not found or old != new
    assert bool(linediff.matches(old, new)) == bool(set(old) & set(new))


@given(st.lists(st.integers(0, 2), max_size=12), st.integers(0, 2), st.data())
def test_one_new_item_is_one_hunk_as_far_down_as_it_goes(old, item, data):
    at = data.draw(st.integers(0, len(old)))
    new = [*old[:at], item, *old[at:]]
    while old[at : at + 1] == [item]:
        at += 1
    assert linediff.hunks(old, new) == [(at, at, at, at + 1)]
