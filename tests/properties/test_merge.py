"""Random edits on both sides, against a model that says exactly what the merge must give."""

from hypothesis import given
from hypothesis import strategies as st

from tests.merge.support import merge, merge_files

STEPS = 6
EDITS = st.lists(
    st.sampled_from(["same"] * 4 + ["change", "delete", "insert"]), min_size=STEPS, max_size=STEPS
)
UNCHANGED = ["same"] * STEPS


def function(ours=UNCHANGED, theirs=UNCHANGED, name="f"):
    """With both sides' edits. Each changes its own argument, and inserts above a step."""
    lines = [f"void {name}(void)\n{{\n"]
    for n, (mine, other) in enumerate(zip(ours, theirs, strict=True)):
        if mine == "insert":
            lines.append(f"\tif (kernel_{n}) fail();\n")
        if other == "insert":
            lines.append(f"\tupstream_{n}++;\n")
        if "delete" not in (mine, other):
            left = f"kernel_{n}" if mine == "change" else f"a_{n}"
            right = f"upstream_{n}" if other == "change" else f"b_{n}"
            lines.append(f"\tstep_{n}({left}, x_{n}, y_{n}, {right});\n")
        # What is left between two steps keeps their edits apart.
        lines.append(f"\tfence_{n}: pause_{n}[0] = 0;\n")
    return "".join([*lines, "}\n"])


VERDICTS = {
    ("insert", "insert"): "in conflict",
    ("insert", "delete"): "in conflict",
    ("delete", "insert"): "in conflict",
    ("delete", "change"): "in conflict",
    ("change", "delete"): "superseded",
    ("delete", "delete"): "already upstream",
}
"""By the kernel's edit and upstream's. All others are kept."""


@given(EDITS, EDITS)
def test_each_change_gets_its_verdict_and_the_result_has_exactly_those_kept(ours, theirs):
    pairs = list(zip(ours, theirs, strict=True))
    text, statuses, _ = merge(function(), function(ours), function(theirs=theirs))
    assert statuses == [VERDICTS.get(pair, "kept") for pair in pairs if pair[0] != "same"]
    kept = ["same" if pair in VERDICTS else pair[0] for pair in pairs]
    assert text == function(kept, theirs)


@given(
    EDITS, st.permutations("fgh"), st.sampled_from(["a.c", "b.c"]), st.sets(st.sampled_from("gh"))
)
def test_a_change_never_reaches_an_identical_neighbour(edits, order, path, removed):
    """Upstream may reorder, move and remove functions that differ in their names alone."""

    def file(names, edits=UNCHANGED):
        return "".join(function(edits if name == "f" else UNCHANGED, name=name) for name in names)

    left = [name for name in order if name not in removed]
    files, _ = merge_files({"a.c": file("fgh")}, {"a.c": file("fgh", edits)}, {path: file(left)})
    assert files[path] == file(left, edits)
    assert not any(text for other, text in files.items() if other != path)


@given(EDITS)
def test_a_side_that_changes_nothing_gives_the_other(edits):
    base, changed = function(), function(edits)
    assert merge(base, base, changed)[0] == changed
    assert merge(base, changed, base)[0] == changed
    assert merge(base, changed, changed)[0] == changed
