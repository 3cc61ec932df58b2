"""The model-labelled cases, on the headers of real kernels."""

import pytest

from freeze_tool.cleanup.run import clean
from freeze_tool.cleanup.sites import MAPPING
from tests.cleanup.support import CASES, function_text, labelled, real_tree, squeezed

# These files give the reason in their own words.
REASONS = {
    "keep_atomic_section.c": "atomic section holds more",
    "keep_copy_elsewhere.c": "passed to digest()",
    "keep_length_from_mapping.c": "something other than one copy",
    "keep_overlapping_move.c": "passed to memmove()",
    "keep_page_changes.c": "page expression may change",
    "keep_page_side_effect.c": "side effects",
    "keep_past_one_page.c": "bound not shown",
    "keep_pointer_escapes.c": "passed to build()",
    "keep_pointer_read.c": "something other than one copy",
    "keep_scaled_offset.c": "scaled",
    "keep_unmap_on_one_path.c": "unmap differently",
}


def test_every_mapping_is_in_a_labelled_case():
    for path in CASES.glob("*.c"):
        text = path.read_text()
        cases = [function_text(text, case.name) for case in labelled() if case.file == path.name]
        assert len(MAPPING.findall("".join(cases))) == len(MAPPING.findall(text)) > 0


@pytest.mark.parametrize("case", [c for c in labelled() if c.verdict == "expect"], ids=str)
def test_converted(case, outcomes):
    _, after, rewrites, left = outcomes[case.file]
    assert [str(one) for one in left if one.function == case.name] == []
    function = function_text(after, case.name)
    assert squeezed(case.detail) + ";" in squeezed(function)
    assert "kmap" not in function and "kunmap" not in function
    assert case.detail.split("(")[0] in {r.helper for r in rewrites if r.function == case.name}


@pytest.mark.parametrize("case", [c for c in labelled() if c.verdict == "keep"], ids=str)
def test_kept(case, outcomes):
    before, after, _, left = outcomes[case.file]
    function = function_text(before, case.name)
    assert function_text(after, case.name) == function
    listed = [one for one in left if one.function == case.name]
    assert len(listed) == len(MAPPING.findall(function))
    for one in listed:
        assert "kmap" in before.split("\n")[one.line - 1]
        wanted = REASONS.get(case.file, case.detail).split(" | ")
        assert any(part in one.reason for part in wanted), one.reason


@pytest.mark.parametrize(
    ("file", "name", "flushes"),
    [
        ("convert_copy_in.c", "store", 0),
        ("convert_zero_tail.c", "clear_after", 0),
        ("convert_fill_flush_stays.c", "paint", 1),
        ("forms.c", "flush_before_reading", 1),
        ("forms.c", "flush_of_another_page", 1),
        ("forms.c", "flush_follows_another_write", 1),
        ("forms.c", "flush_is_a_target", 1),
        ("forms.c", "atomic_pair", 1),
        ("folios.c", "store", 0),
    ],
)
def test_only_a_redundant_flush_goes(file, name, flushes, outcomes):
    assert function_text(outcomes[file][1], name).count("flush_dcache_") == flushes


def test_a_second_run_changes_nothing(outcomes):
    files = {f"lib/cases/{name}": outcomes[name][1] for name in outcomes if "convert" in name}
    result = clean(real_tree("6.1", files), list(files))
    assert (result.changes, result.left) == ({}, [])
