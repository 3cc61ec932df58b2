"""A pick that freeze 0.2.0 wrote still reviews. It was wrapped, quoted and indented otherwise."""

import re
from pathlib import Path

import pytest

from tests.pick.test_indent import ADVANCE, CHECK, PACK, nested, rewrite
from tests.sending.test_styles import upstream_fix

PATCH = Path(__file__).with_name("fixtures") / "pick-26925e9.patch"
BODY = """\
A run that is longer than the input went unnoticed, as was reported in issue #1234 and later
by a fuzzer, which took the run for a length and went past the end of it all - twice.

Cc: Some One <one@example.org>
"""


def prepare(toy):
    """Make the tree and the commit that the stored patch is for."""
    rewrite(toy.kernel / PACK, nested)
    return upstream_fix(toy, BODY, ADVANCE, CHECK + ADVANCE, "Check the run")


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [("", "", 0), ("twice", "once", 1), ("run > size", "run < size", 1)],
)
def test_it_reviews_clean_unless_it_is_changed(toy, run, old, new, code):
    fix, text = prepare(toy), PATCH.read_text()
    # A commit's hash depends on when it is made.
    stored = re.search(r"Freeze-Pick: id=(\w+)", text)[1]
    text = text.replace(stored, fix).replace(stored[:12], fix[:12])
    assert old in text
    toy.patch.write_text(text.replace(old, new))
    assert "freeze 0.2.0 made it" in " ".join(
        run("review", "--patch", toy.patch, expect=code).text.split()
    )
