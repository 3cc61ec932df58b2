"""A file that is not C merges by its lines, and the accounting confirms it by its own count."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from freeze_tool.accounting.claims import Fate, Inputs
from freeze_tool.accounting.run import account
from freeze_tool.update.accounts import claim_of
from freeze_tool.update.options import Options
from tests.merge.support import merge_files

PATH = "lib/x/Makefile"


def files(words):
    """Make a file with one line for each word, in which _ stands for a tab."""
    return {PATH: "".join(f"{word.replace('_', chr(9))}\n" for word in words.split())}


def merged(base, kernel, target, between=(), **chosen):
    """Merge, and give what the accounting is to check."""
    base, kernel, target, *between = map(files, (base, kernel, target, *between))
    result, report = merge_files(base, kernel, target, between, **chosen)
    claims = (
        [claim_of(change, Options()) for change in report.changes] if not report.conflicts else []
    )

    def at_ref(ref, path):
        return between[int(ref[1:]) - 2][path]

    return Inputs(base, kernel, target, kernel, result, claims, at_ref=at_ref), report


@pytest.mark.parametrize(
    ("base", "kernel", "target", "result", "statuses"),
    [
        ("a b c", "A b c", "a b C", "A b C", ["kept"]),
        ("a b c", "a b c d", "z a b c", "z a b c d", ["kept"]),
        ("a b c d", "b c d", "a b c", "b c", ["kept"]),
        ("a b c", "_a b c", "a b C", "_a b C", ["kept"]),
        ("#if /* b c", "#if /* B c", "#else /* b c", "#else /* B c", ["kept"]),
        ("a b c d e", "A b C d e", "A b c d E", "A b C d E", ["already upstream", "kept"]),
    ],
)
def test_changes_that_do_not_touch_merge(base, kernel, target, result, statuses):
    inputs, report = merged(base, kernel, target)
    assert inputs.result == files(result)
    assert [change.status for change in report.changes] == statuses
    assert account(inputs) == []


@pytest.mark.parametrize(
    ("base", "kernel", "target", "sides"),
    [
        ("a b c", "a K c", "a U c", ("b\n", "K\n", "U\n")),
        ("a b c d", "a K c d", "a b U d", ("b\nc\n", "K\nc\n", "b\nU\n")),
        ("a b", "a K b", "a U b", ("", "K\n", "U\n")),
        ("a b c", "a N b c", "a b c N", ("", "N\n", "")),
        ("a b c", "a K c", "", ("a\nb\nc\n", "a\nK\nc\n", "")),
    ],
)
def test_a_conflict_is_no_wider_than_the_changes_in_it(base, kernel, target, sides):
    (conflict,) = merged(base, kernel, target)[1].conflicts
    assert (conflict.base, conflict.kernel, conflict.upstream) == sides


def test_a_backport_that_upstream_has_since_reworked_is_upstreams():
    inputs, report = merged("a b c", "a B c", "a BB c", ["a B c"])
    assert inputs.result == files("a BB c")
    assert [change.reason for change in report.changes] == ["v2 has it"]
    assert account(inputs) == []


def test_discarding_gives_the_target():
    inputs, _ = merged("a b c", "A b K", "a b U", discard=True)
    assert inputs.result == files("a b U") and account(inputs) == []


@pytest.mark.parametrize(
    ("result", "words"),
    [
        ("a b c d E", "not at its place"),
        ("a b c K d E", "not at its place"),
        ("a K b c d e", "more than kept changes"),
        ("a K b c _d E", "more than kept changes"),
    ],
)
def test_the_accounting_finds_a_wrong_result(result, words):
    inputs, _ = merged("a b c d e", "a K b c d e", "a b c d E")
    assert words in account(replace(inputs, result=files(result)))[0].message


@pytest.mark.parametrize(
    ("fate", "words"),
    [(None, "than the report lists"), (Fate.IN_TARGET, "lacks it"), (Fate.SUPERSEDED, "dropped")],
)
def test_the_accounting_finds_a_wrong_report(fate, words):
    inputs, _ = merged("a b c d e", "a K b c d e", "a b c d E")
    claims = [replace(claim, fate=fate) for claim in inputs.claims if fate]
    assert words in account(replace(inputs, claims=claims, result=inputs.target))[0].message


SOME_LINES = st.lists(st.sampled_from("abcd"), min_size=1, max_size=7).map(" ".join)


@settings(max_examples=300)
@given(SOME_LINES, SOME_LINES, SOME_LINES, st.sampled_from(["kernel", "upstream"]))
def test_the_accounting_agrees_with_any_merge(base, kernel, target, prefer):
    assert account(merged(base, kernel, target, prefer=prefer)[0]) == []
    assert merged(base, kernel, base)[0].result == files(kernel)
    assert merged(base, kernel, kernel)[0].result == files(kernel)
