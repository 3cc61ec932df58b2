"""`freeze audit --missing`, on the toy's history."""

from tests.pick.histories import ODD, commit, rework_and_fix
from tests.support.run import commit_all


def test_rows_their_order_and_what_is_only_counted(toy, run):
    toy.commit_kernel("By hand", "include/linux/toy_lib.h", "RUN 127", "RUN 255")
    commit(toy, "Fix a comment", ("src/toy.h", "These two", "Both"))
    commit(toy, "Fix a trace", ("src/pack.c", "a run of", "one run of"))
    *_, fix = rework_and_fix(toy)
    (toy.upstream / "tests").mkdir()
    (toy.upstream / "tests/odd.c").write_text("\n")
    fuzzed = commit(
        toy, "Be strict\n\nOSS-Fuzz found it.", ("src/unpack.c", ODD, "if (size & 1)\n")
    )
    found = run("audit", "--missing", "--tag", "HEAD", "--json").json
    assert found["not_listed"] == {"in_tree": 1, "comments_or_stripped": 2}
    rows = {row.pop("subject"): row for row in found["missing"]}
    assert list(rows) == [
        *("Fix the margin", "Be strict", "Refuse a run of no bytes", "Add TOY_unpackedSize()"),
        *("Release 1.1.0", "Add a margin", "Count from two"),
    ]
    assert rows["Fix the margin"] == {
        "commit": fix,
        "functions": ["TOY_bound"],
        "reachable": False,
        "picks_cleanly": False,
        "likely_fix": True,
        "signs": ["message"],
    }
    assert rows["Be strict"] == {
        "commit": fuzzed,
        "functions": ["TOY_unpack"],
        "reachable": True,
        "picks_cleanly": True,
        "likely_fix": True,
        "signs": ["fuzzer", "test"],
    }
    assert rows["Add TOY_unpackedSize()"]["reachable"] is None
    text = run("audit", "--missing", "--tag", "HEAD").out
    assert text.index("Likely fixes (2)") < text.index(fix[:12]) < text.index("Other commits (5)")
    assert "is a guess" in text and fix[:12] not in run("audit", "--missing").out


def test_a_commit_whose_line_a_later_pick_changed_is_not_missing(toy, run):
    rework, other, fix = rework_and_fix(toy)
    run("pick", rework, fix, "--apply")
    found = run("audit", "--missing", "--tag", "HEAD", "--json").json["missing"]
    assert {row["commit"] for row in found} & {rework, other, fix} == {other}


def test_a_commit_that_does_not_parse_is_listed(toy, run):
    with (toy.upstream / "src/pack.c").open("a") as stream:
        stream.write("#if 1\n")
    broken = commit_all(toy.upstream, "Half a conditional")
    last = run("audit", "--missing", "--tag", "HEAD", "--json").json["missing"][-1]
    assert (last["commit"], last["picks_cleanly"]) == (broken, False)
