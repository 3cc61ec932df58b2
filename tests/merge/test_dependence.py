"""Edits that merge as text and depend on each other. Each case runs with the sides both ways."""

import pytest

from freeze_tool.csource.statements import keys
from freeze_tool.merge import three_way
from freeze_tool.merge.verdicts import Cause, Lines, Side, Verdict
from freeze_tool.vendored.resolutions import Resolution
from tests.merge.support import merge

MACROS = """\
#define FAIL_IF(test, code) do { if (test) return code; } while (0)
#define NEED(p) FAIL_IF(!(p), -1)
#define TAKE(out, t) ((out) = (t)->size)
#define TRACE(...) do { } while (0)
"""
STEPS = "n = size(t);", "if (n > max) return -1;", "a();", "b();", "store(n);", "c();", "d();"


def function(*edits):
    """Each edit is a step and what takes its place, where `$` stands for the step."""
    steps = dict.fromkeys(STEPS, "$") | dict(edits)
    lines = (line for step, new in steps.items() for line in new.replace("$", step).split("|"))
    body = "".join(f"    {line}\n" for line in lines if line)
    return f"{MACROS}int f(T *t, int max)\n{{\n    int n, m = 0;\n{body}    return m;\n}}\n"


def in_function(one, other, base=()):
    return function(*base), function(*base, *one), function(*base, *other)


TEST, SET = STEPS[1], STEPS[0]
PAIR = [("a();", "lock(t);|$"), ("d();", "$|unlock(t);")]
READ = [("c();", "$|record(n);")]
LOOP = [("a();", "while (more()) {|$"), ("c();", "$|}")]

PUT = "static void put(int size, int id)\n{\n    emit(size);\n    emit(id);\n}\n"
OLD_CALL = "void one(int n)\n{\n    start();\n    put(n, 7);\n    finish();\n}\n"
NEW_CALL = "int two(long bytes, int key)\n{\n    put(bytes, key);\n    return 0;\n}\n"
SWAPPED = (PUT + OLD_CALL).replace("int size, int id", "int id, int size").replace("n, 7", "7, n")
SPAN = "typedef struct {\n    int start;\n    int end;\n} span;\n"
REORDERED = "typedef struct {\n    int end;\n    int start;\n} span;\n"
REST = "int rest;\nint more;\n"


def with_call(changed):
    return PUT + OLD_CALL, changed, PUT + OLD_CALL + NEW_CALL


def with_span(changed, use, base=SPAN):
    return base + REST, changed + REST, base + REST + use


DEPENDENT = {
    "a new value and a new read": (
        in_function([(SET, "n = size(t) * 2;")], READ),
        Cause.SET_CHANGED,
        "n",
    ),
    "no longer set": (in_function([(SET, "")], READ), Cause.SET_CHANGED, "n"),
    "set only under a test": (
        in_function([(SET, "if (ready()) {|$|}")], READ),
        Cause.SET_CHANGED,
        "n",
    ),
    "set by a macro": (in_function([("a();", "TAKE(n, t);|$")], READ), Cause.SET_CHANGED, "n"),
    "set by a callee": (in_function([("a();", "fetch(&n);|$")], READ), Cause.SET_CHANGED, "n"),
    "a member": (
        in_function([("a();", "t->used = 0;|$")], [("c();", "$|record(t->used);")]),
        Cause.SET_CHANGED,
        "t->used",
    ),
    "another type": (
        (
            function(),
            function().replace("int max", "unsigned max"),
            function(("c();", "$|g(max);")),
        ),
        Cause.SET_CHANGED,
        "max",
    ),
    "another name": (
        (
            function((TEST, "")),
            function((TEST, "")).replace("max", "most"),
            function((TEST, ""), ("c();", "$|g(max);")),
        ),
        Cause.SET_CHANGED,
        "max",
    ),
    "a looser test and a new read": (
        in_function([(TEST, "if (n > max + 1) return -1;")], READ),
        Cause.TEST_CHANGED,
        "n",
    ),
    "a test that may not fire": (
        in_function([(TEST, "if (n > max && strict()) return -1;")], READ),
        Cause.TEST_CHANGED,
        "n",
    ),
    "a value that a jump brings back": (
        in_function(
            [("c();", "$|n--;")],
            [("b();", "$|record(n);")],
            [("a();", "again: $"), ("d();", "if (more()) goto again;")],
        ),
        Cause.SET_CHANGED,
        "n",
    ),
    "a test that is gone": (in_function([(TEST, "")], READ), Cause.TEST_CHANGED, "n"),
    "a use above a new guard": (
        in_function([("c();", "$|NEED(t);")], [("a();", "$|record(t->size);")]),
        Cause.TEST_CHANGED,
        "t",
    ),
    "a test lower down in a loop": (
        in_function(
            [("b();", "if (m > 9) break;")],
            [("a();", "while (more()) {|record(m);|$")],
            [*LOOP, ("b();", "if (m > 8) break;")],
        ),
        Cause.TEST_CHANGED,
        "m",
    ),
    "a return in a pair": (
        in_function([("b();", "$|if (failed()) return -2;")], PAIR),
        Cause.EXIT_BETWEEN,
        "return",
    ),
    "a macro in a pair": (
        in_function([("b();", "$|NEED(pool);")], PAIR),
        Cause.EXIT_BETWEEN,
        "NEED",
    ),
    "a pair that counts": (
        in_function(
            [("b();", "$|if (failed()) goto out;")],
            [("a();", "t->depth++;|$"), ("d();", "$|t->depth--;")],
        ),
        Cause.EXIT_BETWEEN,
        "goto",
    ),
    "a continue in a pair": (
        in_function(
            [("b();", "$|if (failed()) continue;")],
            [("a();", "while (more()) {|lock(t);|$"), ("c();", "$|unlock(t);|}")],
            LOOP,
        ),
        Cause.EXIT_BETWEEN,
        "continue",
    ),
    "swapped parameters": (with_call(SWAPPED), Cause.SIGNATURE_CHANGED, "put"),
    "a narrower parameter": (
        with_call(PUT.replace("int size", "char size") + OLD_CALL),
        Cause.SIGNATURE_CHANGED,
        "put",
    ),
    "a result to check": (
        with_call(PUT.replace("void", "int") + OLD_CALL),
        Cause.SIGNATURE_CHANGED,
        "put",
    ),
    "a macro's parameters": (
        with_span("#define put(b, a) (a - b)\n", NEW_CALL, "#define put(a, b) (a - b)\n"),
        Cause.SIGNATURE_CHANGED,
        "put",
    ),
    "a structure's order": (
        with_span(REORDERED, "const span all = { 0, 9 };\n"),
        Cause.SIGNATURE_CHANGED,
        "span",
    ),
    "a new first member and a table": (
        with_span(SPAN.replace("{", "{\n    int id;"), "span all[] = { { 0, 9 }, { 9, 12 } };\n"),
        Cause.SIGNATURE_CHANGED,
        "span",
    ),
    "a structure behind a typedef": (
        with_span(
            "typedef struct s span;\nstruct s {\n    int end;\n    int start;\n};\n",
            "void g(void)\n{\n    use((span){ 0, 9 });\n}\n",
            "typedef struct s span;\nstruct s {\n    int start;\n    int end;\n};\n",
        ),
        Cause.SIGNATURE_CHANGED,
        "span",
    ),
}
INDEPENDENT = {
    "another variable": in_function([("a();", "m = 1;|$")], READ),
    "another member": in_function([("a();", "t->used = 0;|$")], [("c();", "$|record(t->size);")]),
    "two reads": in_function([("a();", "$|show(n);")], READ),
    "a trace": in_function([(SET, "n = size(t) * 2;")], [("c();", '$|TRACE("%d", n);')]),
    "an assertion": in_function([(SET, "n = size(t) * 2;")], [("c();", "$|assert(n > 0);")]),
    "a read below a new guard": in_function([("a();", "if (!n) return 0;|$")], READ),
    "a read above a new value": in_function([("d();", "$|n = 0;")], [("a();", "$|record(n);")]),
    "a cast": in_function([(SET, "n = (int)(max - 1);")], READ, [(SET, "n = max - 1;")]),
    "another operand": in_function(
        [(TEST, "if (n > max && m > 2) return -1;")],
        READ,
        [(TEST, "if (n > max && m > 1) return -1;")],
    ),
    "only braces": in_function([(TEST, "if (n > max) {|return -1;|}")], READ),
    "an exit below a pair": in_function(
        [("d();", "$|NEED(pool);")], [("a();", "lock(t);|$"), ("b();", "$|unlock(t);")]
    ),
    "an exit between traces": in_function(
        [("b();", "$|NEED(pool);")], [("a();", 'TRACE("in");|$'), ("d();", '$|TRACE("out");')]
    ),
    "a break that stays inside a pair": in_function(
        [("b();", "$|if (failed()) break;")],
        [(SET, "lock(t);|$"), ("d();", "$|unlock(t);")],
        LOOP,
    ),
    "a parameter's name": with_call(PUT.replace("size", "bytes") + OLD_CALL),
    "a const": with_call(PUT.replace("int size", "int const size") + OLD_CALL),
    "a swap with no new call": (
        PUT + OLD_CALL + REST,
        SWAPPED + REST,
        f"{PUT}{OLD_CALL}{REST}int x;\n",
    ),
    "members by name": with_span(REORDERED, "const span all = { .start = 0, .end = 9 };\n"),
    "all zero": with_span(REORDERED, "const span none = { 0 };\n"),
    "a new last member": with_span(SPAN.replace("}", "    int id;\n}"), "span all = { 0, 9 };\n"),
}


def merged(base, left, right):
    return three_way.merge({"a.c": base}, {"a.c": left}, {"a.c": right})


@pytest.mark.parametrize("actor", Side)
@pytest.mark.parametrize("name", DEPENDENT)
def test_dependent(name, actor):
    (base, changed, using), cause, tie = DEPENDENT[name]
    sides = (base, changed, using) if actor is Side.LEFT else (base, using, changed)
    meetings = [meeting for clash in merged(*sides).clashes for meeting in clash.problem.meetings]
    assert (cause, tie, actor) in [meeting[:3] for meeting in meetings]
    assert all(tie in conflict.why for conflict in merge(*sides)[2].conflicts)
    # Taking one side throughout leaves no half of the other's change.
    assert keys(merge(*sides, prefer="upstream")[0]) == keys(sides[2])


@pytest.mark.parametrize("name", INDEPENDENT)
def test_independent(name):
    base, one, other = INDEPENDENT[name]
    for result in merged(base, one, other), merged(base, other, one):
        assert {change.verdict for change in result.changes} == {Verdict.MERGES}


def test_a_backport_is_no_change_of_the_other_side():
    value = SET, "n = size(t) * 2;"
    assert merge(*in_function([value, *READ], [value]))[1] == ["already upstream", "kept"]
    assert set(merge(PUT + OLD_CALL, SWAPPED + NEW_CALL, SWAPPED)[1]) == {
        "already upstream",
        "kept",
    }


def test_a_meeting_has_both_edits_with_their_lines():
    sides = in_function(
        [("c();", "$|n++;")], [(SET, "begin();|$"), (TEST, "if (n >= max) return -1;")]
    )
    (clash,) = merged(*sides).clashes
    meeting = clash.problem.meetings[0]
    assert meeting[:3] == (Cause.TEST_CHANGED, "n", Side.RIGHT)
    assert meeting.left == (Lines("a.c", 14, 13, ""), Lines("a.c", 14, 14, "    n++;"))
    assert meeting.right == (
        Lines("a.c", 9, 9, "    if (n > max) return -1;"),
        Lines("a.c", 10, 10, "    if (n >= max) return -1;"),
    )
    (conflict,) = merge(*sides)[2].conflicts
    assert conflict.why == (
        "upstream changes how n is tested (has `if (n >= max) return -1;` for "
        "`if (n > max) return -1;`), and the kernel uses it (adds `n++;`)"
    )


def test_one_answer_mends_a_pair_and_its_exit():
    sides = in_function(PAIR, [("b();", "$|NEED(pool);")])
    (conflict,) = merge(*sides)[2].conflicts
    assert "lock(t)" in conflict.why and "unlock(t)" in conflict.why
    assert "NEED(pool);" in conflict.upstream
    saved = {conflict.key: Resolution(conflict.key, "text", f"NEED(pool);\n{conflict.kernel}")}
    text, statuses, _ = merge(*sides, resolutions=saved)
    assert statuses == ["resolved", "resolved"]
    assert keys(text) == keys(function(("a();", "NEED(pool);|lock(t);|$"), PAIR[1]))


def test_a_conflict_inside_a_pair_keeps_its_key():
    ours, theirs = ("c();", "c(1);"), ("c();", "c(2);")
    (alone,) = merge(*in_function([ours], [theirs]))[2].conflicts
    report = merge(*in_function([ours, *PAIR], [theirs, ("a();", "$|NEED(pool);")]))[2]
    assert len(report.conflicts) == 3
    assert alone.key in [conflict.key for conflict in report.conflicts]


def test_the_new_call_can_be_adapted_to_the_kernels_signature():
    sides = with_call(SWAPPED)
    *own, call = merge(*sides)[2].conflicts
    saved = {each.key: Resolution(each.key, "kernel") for each in own}
    saved[call.key] = Resolution(call.key, "text", "    put(key, bytes);\n")
    text, _, report = merge(*sides, resolutions=saved)
    assert not report.conflicts
    assert text == SWAPPED + NEW_CALL.replace("(bytes, key)", "(key, bytes)")
