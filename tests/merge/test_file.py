"""The merge's verdicts, on small files."""

import pytest

from freeze_tool.csource.statements import keys
from freeze_tool.vendored.resolutions import Resolution
from tests.merge.support import merge


def function(body, name="f"):
    lines = "".join(f"    {line.strip()}\n" for line in body.split("|"))
    head = f"int {name}(int *p, int n)\n{{\n    first(p);\n    second(n);\n"
    return f"{head}{lines}    third(p);\n    return 0;\n}}\n"


MERGES = {
    "apart": ("a(1);|x();|b(1);", "a(2);|x();|b(1);", "a(1);|x();|b(2);", "a(2);|x();|b(2);"),
    "adjacent lines": ("a(1);|b(1);", "a(2);|b(1);", "a(1);|b(2);", "a(2);|b(2);"),
    "one statement": ("g(1, n, 1);", "g(2, n, 1);", "g(1, n, 3);", "g(2, n, 3);"),
    "a new statement keeps its own tokens": (
        "if (n) a(n);",
        "if (!p) return 1;|if (n) a(n);",
        "while (n) a(n);",
        "if (!p) return 1;|while (n) a(n);",
    ),
    "a deletion": ("a(1);|b(1);", "b(1);", "a(1);|b(2);", "b(2);"),
}
CONFLICTS = {
    "the same token": ("a(1);", "a(2);", "a(3);"),
    "tokens that touch": ("a(n + 1);", "a(n - 1);", "a(n + 2);"),
    "the kernel's value inside another expression": ("n = 5;", "n = 11;", "n = 11 + *p;"),
    "two insertions at one place": ("a(1);", "a(1);|b();", "a(1);|c();"),
    "deleted here and changed there": ("a(n, 1);", "", "a(n, 2);"),
    "a fix in a statement that was rewritten": (
        "if (n < 4) a();",
        "if (n <= 4) a();",
        "*p = pick;",
    ),
    "a guard for a statement that was replaced": ("a(p);", "if (!p) return 1;|a(p);", "n += *p;"),
    "the same lines at another place": (
        "a();|b();|c();|d();|e();|g();",
        "n++;|a();|b();|c();|d();|e();|g();",
        "a();|b();|c();|d();|e();|n++;|g();",
    ),
}
UPSTREAM = {
    "the same": ("a(1);", "a(2);", "a(2);"),
    "among other edits": ("a(1, n, p, 5);", "a(2, n, p, 5);", "a(2, n, p, 6);|b();"),
    "a block that both removed": (
        "{|a();|}|{|b();|}|c(1);",
        "{|a();|}|c(1);",
        "{|a();|}|c(2);",
    ),
    "beside a rename": ("a(old);", "a(old, n);", "a(new, n);"),
    "an insertion inside a larger one": (
        "a();",
        "a();|if (!p) return 1;",
        "a();|b();|if (!p) return 1;|c();",
    ),
}


@pytest.mark.parametrize("name", MERGES)
def test_kept(name):
    *sides, expected = map(function, MERGES[name])
    assert merge(*sides)[:2] == (expected, ["kept"])


@pytest.mark.parametrize("name", CONFLICTS)
def test_conflict(name):
    base, kernel, target = map(function, CONFLICTS[name])
    _, statuses, report = merge(base, kernel, target)
    assert statuses == ["in conflict"]
    assert report.conflicts[0].where == "f"
    assert keys(merge(base, kernel, target, prefer="upstream")[0]) == keys(target)


@pytest.mark.parametrize("name", UPSTREAM)
def test_already_upstream(name):
    base, kernel, target = map(function, UPSTREAM[name])
    assert merge(base, kernel, target)[:2] == (target, ["already upstream"])


def test_a_ref_on_the_way_had_it():
    base, kernel, target = map(function, ("a(1);", "a(2);", "a(3);"))
    assert merge(base, kernel, target, between=[kernel])[:2] == (target, ["already upstream"])


def test_an_edit_of_what_is_gone_is_superseded():
    base, kernel, target = map(function, ("a();|int t[1];", "a();|int t[];", "a();"))
    assert merge(base, kernel, target)[:2] == (target, ["superseded"])


def test_an_edit_of_what_has_moved_is_a_conflict():
    base, kernel = (function(f"if (n {op} limit(p)) fail(p, n);", "g") for op in ("<", "<="))
    rest = "int unrelated;\n"
    assert merge(rest + base, rest + kernel, rest)[1] == ["superseded"]
    _, statuses, report = merge(
        rest + base, rest + kernel, rest, elsewhere=base.replace("g(", "h(")
    )
    assert statuses == ["in conflict"]
    assert "h in b.c" in report.conflicts[0].why


def test_the_trees_layout_stays_where_upstream_changed_nothing():
    base, target = function("a(1);|x();|b(1);"), function("a(1);|x();|b(2);")
    text, statuses, _ = merge(base, base.replace("    a(1)", "\ta( 1 )"), target)
    assert (text, statuses) == (target.replace("    a(1)", "\ta( 1 )"), [])


def test_discarding_reports_what_is_lost():
    base, kernel = function("a(1);"), function("a(2);")
    assert merge(base, kernel, base, discard=True)[:2] == (base, ["discarded"])


def test_a_resolution_outlives_upstreams_edits_beside_its_conflict():
    base, kernel, target, later = map(
        function, ("a(1);|b(1);", "a(2);|b(1);", "a(3);|b(1);", "a(3);|b(2);|x();|c();")
    )
    (conflict,) = merge(base, kernel, target)[2].conflicts
    saved = {conflict.key: Resolution(conflict.key, "text", "    a(5);\n")}
    text, statuses, _ = merge(base, kernel, later, resolutions=saved)
    assert (text, statuses) == (later.replace("a(3)", "a(5)"), ["resolved"])
    changed = later.replace("a(3)", "a(4)")
    assert merge(base, kernel, changed, resolutions=saved)[1] == ["in conflict"]
