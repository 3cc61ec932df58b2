"""Each check on a few lines of C: the true report passes, and the false one does not."""

from dataclasses import replace

import pytest

from freeze_tool.accounting.claims import Allowed, Claim, Fate, Inputs
from freeze_tool.accounting.run import account

READ, USE, CLEAR = "n = read(p, 4);", "use(p, n + 1);", "clear(p, n, 0);"
TEST = "if (!n) return -1;"


def function(name, *body):
    return f"int {name}(int *p, int n)\n{{\n" + "".join(f"    {line}\n" for line in body) + "}\n"


def f(*body):
    return function("f", *body)


def files(side):
    return side if isinstance(side, dict) else {"a.c": side}


def claim(old, new, fate, *went_to, **more):
    places = tuple(place if isinstance(place, tuple) else ("a.c", place) for place in went_to)
    return Claim("a.c", 4, "f", old, new, fate, places, **more)


def said(base, tree, target, result, *claims, **more):
    base, tree, target, result = map(files, (base, tree, target, result))
    inputs = replace(Inputs(base, tree, target, tree, result, claims), **more)
    return "\n".join(finding.message for finding in account(inputs))


BASE = f(READ, USE, CLEAR)
TREE = f(READ, TEST, USE, CLEAR)
TARGET = f(READ, USE, CLEAR, "done(p);")
RESULT = f(READ, TEST, USE, CLEAR, "done(p);")
KEPT = claim("", TEST, Fate.KEPT, "f")


@pytest.mark.parametrize(
    ("result", "words"),
    [
        (TARGET, "is called kept"),
        (f(READ, TEST, TEST, USE, CLEAR, "done(p);"), "no kept change says so"),
        (f(READ, USE, CLEAR, TEST, "done(p);"), "not at its place"),
        (TREE, "lacks `done(p);`"),
        (RESULT + "/* Stray. */\n", "has `/* Stray. */`"),
    ],
)
def test_a_kept_change_is_there_once_at_its_place_and_alone(result, words):
    assert not said(BASE, TREE, TARGET, RESULT, KEPT)
    assert words in said(BASE, TREE, TARGET, result, KEPT)


def test_a_change_that_the_report_lacks():
    assert "the report does not list that" in said(BASE, TREE, TARGET, TARGET)
    beside_another = f(READ, TEST, USE, "clear(p, n, 1);")
    assert "has `clear(p, n, 1);`" in said(BASE, beside_another, TARGET, RESULT, KEPT)


def test_a_definition_that_was_only_moved():
    moved = "typedef int count;\n"
    claims = [
        Claim("a.c", 1, "count", *texts, Fate.KEPT, (("a.c", "count"),))
        for texts in ((moved, ""), ("", moved))
    ]
    sides = moved + BASE, BASE + moved, moved + TARGET
    assert not said(*sides, TARGET + moved, *claims)
    assert "is called kept" in said(*sides, moved + TARGET, *claims)


def test_a_statement_that_both_sides_edited():
    sides = f("g(1, n, 1);"), f("g(2, n, 1);"), f("g(1, n, 3);")
    edit = claim("g(1, n, 1);", "g(2, n, 1);", Fate.KEPT, "f")
    assert not said(*sides, f("g(2, n, 3);"), edit)
    assert said(*sides, f("g(2, n, 1);"), edit)


def test_a_change_that_upstream_made_in_part():
    tree, target = f(READ, TEST, "use(p, n);"), f(READ, "use(p, n);")
    edit = claim(USE, f"{TEST} use(p, n);", Fate.KEPT, "f")
    assert not said(f(READ, USE), tree, target, tree, edit)
    assert said(f(READ, USE), tree, target, target, edit)


def test_a_change_follows_a_rename_and_not_a_lookalike():
    other, edited = (function("g", *body) for body in ([READ, USE], [READ, TEST, USE]))
    sides = BASE + other, TREE + other, function("f2", READ, USE, CLEAR) + other
    renamed = function("f2", READ, TEST, USE, CLEAR) + other
    assert not said(*sides, renamed, claim("", TEST, Fate.KEPT, "f2"))
    wrong = function("f2", READ, USE, CLEAR) + edited
    assert "not what became of" in said(*sides, wrong, claim("", TEST, Fate.KEPT, "g"))


def test_a_change_goes_to_both_twins():
    def twins(one, two):
        calls = f("one(p, n);", "two(p, n);")
        return "".join([one.replace(" f(", " one("), two.replace(" f(", " two("), calls])

    sides = BASE, TREE, twins(BASE, BASE)
    assert not said(*sides, twins(TREE, TREE), claim("", TEST, Fate.KEPT, "one", "two"))
    assert "two has that code too" in said(
        *sides, twins(TREE, BASE), claim("", TEST, Fate.KEPT, "one")
    )
    assert not said(*sides, twins(TREE, BASE), claim("", TEST, Fate.CHOSE_TARGET, "one", "two"))


def test_a_condition_still_covers_its_code():
    opening, closing = "#ifdef CONFIG_X\n", "#endif\n"
    claims = [replace(claim("", text, Fate.KEPT), where="") for text in (opening, closing)]
    tree = opening + BASE + closing
    assert not said(BASE, tree, TARGET, opening + TARGET + closing, *claims)
    assert "no longer covers" in said(BASE, tree, TARGET, opening + closing + TARGET, *claims)


def test_already_upstream_needs_the_effect():
    upstream = claim("", TEST, Fate.IN_TARGET)
    assert not said(BASE, TREE, RESULT, RESULT, upstream)
    assert "lacks its effect" in said(BASE, TREE, TARGET, TARGET, upstream)


def test_a_backport_may_have_been_changed_again():
    sides = BASE, TREE, TARGET, TARGET, claim("", TEST, Fate.IN_TARGET, ref="v2")
    assert not said(*sides, at_ref=lambda _ref, _path: TREE)
    assert said(*sides, at_ref=lambda _ref, _path: BASE)


def test_a_deleted_statement_is_absent_and_not_just_elsewhere():
    tree, deletion = f(READ, USE), claim(CLEAR, "", Fate.IN_TARGET)
    assert not said(BASE, tree, {"b.c": tree}, {"b.c": tree}, deletion)
    assert "lacks its effect" in said(BASE, tree, {"b.c": BASE}, {"b.c": BASE}, deletion)


def test_superseded_means_no_successor():
    gone = claim("", TEST, Fate.SUPERSEDED)
    unrelated, renamed = "int x;\n", {"b.c": function("f2", READ, USE, CLEAR)}
    assert not said(BASE, TREE, unrelated, unrelated, gone)
    assert "still has" in said(BASE, TREE, renamed, renamed, gone)


def test_the_side_that_the_user_took():
    for fate, right, wrong in (
        (Fate.CHOSE_TARGET, TARGET, RESULT),
        (Fate.CHOSE_AUTHOR, RESULT, TARGET),
    ):
        assert not said(BASE, TREE, TARGET, right, claim("", TEST, fate, "f"))
        assert said(BASE, TREE, TARGET, wrong, claim("", TEST, fate, "f"))


def test_a_vendors_switch_is_not_stripped():
    def stripping(switch, *, listed=True):
        cut = f"#ifdef {switch}\nint vendor;\n#endif\n"
        claims = [replace(claim("", cut, Fate.STRIPPED), line=1)] if listed else []
        more = {"before": {"a.c": cut + BASE}, "shipped": {"a.c": "#ifdef DEAD\n#endif\n"}}
        return said(BASE, BASE, TARGET, TARGET, *claims, **more)

    assert not stripping("DEAD")
    assert "may be live" in stripping("CONFIG_VENDOR")
    assert "taken out before the merge" in stripping("DEAD", listed=False)


def own(path, before, result, shipped="", **names):
    allowed = Allowed(**{key: frozenset(value.split()) for key, value in names.items()})
    more = {"allowed": {path: allowed}, "replacements": {"old_call": "new_call(p, 1)"}}
    return said({}, {}, {}, {path: result}, before={path: before}, shipped={path: shipped}, **more)


def test_a_wrapper_comes_and_goes_only_as_reported():
    two = BASE + function("g", USE)
    assert not own("w.c", BASE, two, added="g")
    assert not own("w.c", two, BASE, removed="g")
    assert "gains" in own("w.c", BASE, two)
    assert "is not in the result" in own("w.c", two, BASE)


def test_an_updated_wrapper_keeps_the_kernels_edits():
    assert not own("w.c", TREE, RESULT, BASE, updated="f")
    assert TEST in own("w.c", TREE, TARGET, BASE, updated="f")
    assert f"gains `{CLEAR}`" in own("w.c", f(READ, USE), TARGET, BASE, updated="f")


def test_a_migrated_call_keeps_its_comment():
    before = f("return old_call(p /* Locked. */);")
    assert not own("w.c", before, f("return new_call(p, 1) /* Locked. */;"), migrated="f")
    assert "Locked" in own("w.c", before, f("return new_call(p, 1);"), migrated="f")


@pytest.mark.parametrize(
    "result", ["", "EXPORT_SYMBOL_GPL(f);\n", "#ifdef CONFIG_X\nEXPORT_SYMBOL(f);\n#endif\n"]
)
def test_an_export_keeps_its_kind_and_condition(result):
    before = "#ifdef CONFIG_X\nEXPORT_SYMBOL_GPL(f);\n#endif\n"
    assert not own("w.c", before + BASE, BASE + before)
    assert "EXPORT_SYMBOL_GPL(f)" in own("w.c", before + BASE, BASE + result)


def test_an_export_in_upstreams_file_stays_while_its_function_does():
    export = "EXPORT_SYMBOL(f);\n"
    moved = claim("", export, Fate.GENERATED)

    def exporting(target):
        return said(BASE, BASE, target, target, moved, before={"a.c": BASE + export})

    assert not exporting(f"static {BASE}")
    assert "`EXPORT_SYMBOL(f);` is not in the result" in exporting(BASE)


def test_a_makefile_keeps_its_lines_and_objects():
    before = "# Why.\nccflags-y += -O3\nlib-y := a.o \\\n\tb.o\n"
    assert not own("Makefile", before, before.replace("b.o", "c.o"), added="c.o", removed="b.o")
    for lost in "# Why.", "ccflags-y += -O3", "b.o":
        assert f"`{lost}`" in own("Makefile", before, before.replace(lost, ""))


def test_a_plain_object_stays_under_its_option():
    before = "obj-$(A) += a.o b.o\nobj-$(B) += c.o\nSRC := $(addprefix x/,d e)\n"
    grown = before.replace("b.o", "b.o f.o").replace("d e", "d e g")
    assert not own("Makefile", before, grown, added="f.o g")
    assert "gains `obj-$(A) += f.o`" in own("Makefile", before, grown, added="g")
    moved = before.replace(" b.o", "").replace("c.o", "b.o c.o")
    assert "`obj-$(A) += b.o` is not in" in own("Makefile", before, moved, added="f.o")


def test_a_file_of_the_kernels_own_stays():
    assert "loses this file" in said({}, {}, {}, {}, before={"vendor.c": BASE})


def test_a_conditional_is_upstreams_even_if_upstream_removed_another():
    old, new = (f"#ifdef {name}\nuse_{name}(p, n);\n#endif" for name in ("OLD", "NEW"))
    base, tree, upstream = f(old, READ), f(old, READ, new), claim("", new, Fate.IN_TARGET)
    with_it, without_it = f(READ, new), f(READ, "use_NEW(p, n);")
    assert not said(base, tree, with_it, with_it, upstream)
    assert "lacks its effect" in said(base, tree, without_it, without_it, upstream)
