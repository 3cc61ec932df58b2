"""Random edits on both sides: no kernel change may vanish, or be invented, unreported."""

from hypothesis import given
from hypothesis import strategies as st

from tests.merge.test_file import merge

EDITS = st.lists(
    st.sampled_from(["same"] * 4 + ["change", "delete", "insert"]), min_size=8, max_size=8
)


def side(edits, who):
    lines = ["int f(void)\n{\n"]
    for n, edit in enumerate(edits):
        mine = f"{who}_{n}"
        left, right = (mine, "b") if who == "kernel" else ("a", mine)
        lines += [f"\tif ({mine}) return;\n"] * (edit == "insert")
        lines += [f"\tstep_{n}({left}, 0, {right});\n"] * (edit == "change")
        lines += [f"\tstep_{n}(a, 0, b);\n"] * (edit in ("same", "insert"))
    return "".join([*lines, "}\n"])


@given(EDITS, EDITS)
def test_a_merge_with_every_change_kept_has_exactly_both_sides(ours, theirs):
    base = side(["same"] * 8, "base")
    text, statuses, _ = merge(base, side(ours, "kernel"), side(theirs, "upstream"))
    if "in conflict" in statuses:
        return
    for n, (mine, other) in enumerate(zip(ours, theirs, strict=True)):
        assert text.count(f"upstream_{n}") == (other in ("change", "insert"))
        assert text.count(f"step_{n}(") == ("delete" not in (mine, other))
        if "superseded" not in statuses:
            assert text.count(f"kernel_{n}") == (mine in ("change", "insert"))
        if mine == other == "change":
            assert f"step_{n}(kernel_{n}, 0, upstream_{n});" in text


@given(EDITS)
def test_a_side_that_changes_nothing_gives_the_other(edits):
    base, changed = side(["same"] * 8, "base"), side(edits, "kernel")
    assert merge(base, base, changed)[0] == changed
    assert merge(base, changed, base)[0] == changed
    assert merge(base, changed, changed)[0] == changed
