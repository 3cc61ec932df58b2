"""`freeze audit --missing`, on the toy's history."""

import re

import pytest

from tests.pick.histories import ODD, commit, missing, rework_and_fix
from tests.support.calc import make_calc
from tests.support.run import commit_all, edit, git

UNPACK, PACK = "src/unpack.c", "src/pack.c"
STRICT = (UNPACK, ODD, "    if (size & 1)\n")


def listed(text):
    return re.findall(r"(?m)^[0-9a-f]{12} (.*)", text)


def test_rows_their_order_and_what_is_only_counted(toy, run):
    toy.commit_kernel("By hand", "include/linux/toy_lib.h", "RUN 127", "RUN 255")
    commit(toy, "Fix a comment", ("src/toy.h", "These two", "Both"))
    commit(toy, "Fix a trace", (PACK, "a run of", "one run of"))
    rework, _, fix = rework_and_fix(toy)
    commit(toy, "Fix a wrap on 32-bit machines", (PACK, "room - made < 2", "made + 2 > room"))
    commit(toy, "Fix the sum", (UNPACK, "total += in[at];", "total += in[at] & 255;"))
    (toy.upstream / "tests").mkdir()
    (toy.upstream / "tests/odd.c").write_text("\n")
    fuzzed = commit(toy, "Be strict\n\nOSS-Fuzz found it.", STRICT)

    words = ("audit", "--missing", "--tag", "HEAD")
    assert run(*words, "--json").json["not_listed"] == {"in_tree": 1, "comments_or_stripped": 2}
    rows = missing(run)
    strict, margin = rows["Be strict"], rows["Fix the margin"]
    assert (strict["affects"], strict["series"], strict["signs"]) == (
        "yes",
        [fuzzed],
        ["fuzzer", "test", "check"],
    )
    assert strict["reachable"] and strict["picks_cleanly"] and strict["functions"] == ["TOY_unpack"]
    assert (margin["affects"], margin["series"]) == ("unknown", [rework, fix])
    assert not margin["reachable"] and not margin["picks_cleanly"]
    assert (rows["Fix the sum"]["affects"], rows["Fix the sum"]["series"]) == ("no", [])
    assert toy.commit_of("Add TOY_unpackedSize()")[:12] in rows["Fix the sum"]["evidence"]

    text = run(*words).out
    assert listed(text) == [
        "Refuse a run of no bytes",
        "Be strict",
        "Fix a wrap on 32-bit machines [32-bit]",
    ]
    assert "1 fix code that no caller reaches" in text and "4 do not look like fixes" in text
    assert len(listed(run(*words, "--all").out)) == len(rows) == 9
    assert fuzzed[:12] not in run("audit", "--missing").out


def test_a_line_that_was_renamed_or_moved_is_still_the_trees(toy, run):
    commit(toy, "Rename", *[(PACK, "TOY_runLength", "TOY_countRun")] * 2)
    commit(toy, "Fix the first", (PACK, "size_t run = 1;", "size_t run = 0;"))
    helper = "static size_t TOY_twice(size_t size)\n{\n    return 2 * size;\n}\n\nsize_t TOY_bound("
    commit(
        toy,
        "Split",
        (PACK, "return 2 * size;", "return TOY_twice(size);"),
        (PACK, "size_t TOY_bound(", helper),
    )
    commit(toy, "Fix the helper", (PACK, "2 * size", "4 * size"))
    rows = missing(run)
    assert (
        rows["Rename"]["affects"] == "no"
        and "nothing that is compiled" in rows["Rename"]["evidence"]
    )
    assert rows["Fix the first"]["affects"] == rows["Fix the helper"]["affects"] == "yes"


def test_code_that_was_only_put_in_other_words_is_never_a_no(toy, run):
    commit(toy, "Reword", (UNPACK, "        made += run;\n", "        out = out + at;\n"))
    commit(toy, "Fix the step", (UNPACK, "out + at;", "out + at + 1;"))
    assert missing(run)["Fix the step"]["affects"] == "unknown"


def test_a_function_that_is_called_only_through_a_pasted_name_is_reached(toy, run):
    paste = "#define TOY_CALL(name) TOY_run##name\n\nsize_t TOY_bound("
    for path in (toy.upstream / PACK, toy.kernel / "lib/toy/pack.c"):
        edit(path, "size_t TOY_bound(", paste)
        edit(path, "= TOY_runLength(", "= TOY_CALL(Length)(")
    commit_all(toy.upstream, "Paste")
    commit(toy, "Fix the first", (PACK, "size_t run = 1;", "size_t run = 0;"))
    commit(toy, "Fix the bound", (PACK, "2 * size", "4 * size"))
    rows = missing(run)
    assert rows["Fix the first"]["reachable"] and not rows["Fix the bound"]["reachable"]
    # Where the compiler cannot read all, nothing is known to be out of reach.
    edit(toy.kernel / "lib/toy/pack.c", "    return made;", "    return vendor(made;")
    assert missing(run)["Fix the bound"]["reachable"]


@pytest.mark.parametrize(("test", "is_missing"), [("!dst", False), ("!dst || !src", True)])
def test_a_check_that_the_tree_makes_in_other_words(toy, run, test, is_missing):
    toy.commit_kernel(
        "Ours", "lib/toy/unpack.c", ODD, f"    if (dst == NULL)\n        return TOY_ERROR;\n{ODD}"
    )
    fix = commit(toy, "Fix a crash", (UNPACK, ODD, f"    if ({test} || size % 2)\n"))
    assert ("Fix a crash" in missing(run)) == is_missing
    if not is_missing:
        assert "The tree already has" in run("pick", fix, "-o", toy.patch).out


def test_a_backport_without_the_assertions_counts(toy, run):
    toy.commit_kernel("By hand", "lib/toy/unpack.c", *STRICT[1:])
    commit(
        toy,
        "Add an assertion",
        ("src/toy.h", "#define TOY_ERROR", "#define TOY_ASSERT(x)\n#define TOY_ERROR"),
    )
    commit(
        toy,
        "Fix it",
        STRICT,
        (UNPACK, "    return total;", "    TOY_ASSERT(total);\n    return total;"),
    )
    assert "Fix it" not in missing(run)


def test_a_commit_whose_line_a_later_pick_changed_is_not_missing(toy, run):
    rework, _, fix = rework_and_fix(toy)
    assert "Add a margin" in missing(run)
    run("pick", rework, fix, "--apply")
    assert missing(run).keys() & {"Add a margin", "Count from two", "Fix the margin"} == {
        "Count from two"
    }


def test_a_commit_that_does_not_parse_is_listed(toy, run):
    with (toy.upstream / PACK).open("a") as stream:
        stream.write("#if 1\n")
    commit_all(toy.upstream, "Half a conditional")
    row = missing(run)["Half a conditional"]
    assert (row["affects"], row["reachable"], row["picks_cleanly"]) == ("unknown", True, False)


def test_not_for_us_is_kept_and_honoured(toy, run):
    zero, path = toy.commit_of("Refuse a run"), toy.root / "decisions.toml"
    reason = 'Our "images" are signed \\ checked'
    words = ("audit", "--missing", "--not-for-us", zero[:9], "--reason", reason)
    assert "goes together" in run(*words, expect=2).err
    assert listed(run("audit", "--missing").out) == ["Refuse a run of no bytes"]
    run(*words, "--decisions", path)
    saved = path.read_bytes()
    run(*words, "--decisions", path)
    assert path.read_bytes() == saved

    # In the library's folder it needs no option, however an editor saved it.
    in_tree = toy.kernel / "lib/toy/not-for-us.toml"
    in_tree.write_bytes(b"\xef\xbb\xbf" + saved.replace(b"\n", b"\r\n").rstrip())
    text = run("audit", "--missing").out
    assert not listed(text) and '1 are marked "not for us"' in text
    assert missing(run)["Refuse a run of no bytes"]["not_for_us"] == reason

    in_tree.write_text(f'schema = 1\n[[not_for_us]]\ncommit = "{zero}"\nreason = " "\n')
    assert "not-for-us.toml:4: `reason` is empty" in run("audit", "--missing", expect=2).err
    assert "cannot read" in run("audit", "--missing", "--decisions", toy.patch, expect=2).err


def test_a_verbatim_copy_and_a_file_that_is_not_c(tmp_path):
    calc = make_calc(tmp_path)
    first = calc.commit_upstream("Fix the sum", "sum.c", "long total = 0;", "long total = 0L;")
    with (calc.upstream / "Kconfig").open("a") as stream:
        stream.write("\nconfig EXTRA\n\tbool\n\tdefault y\n")
    option = commit_all(calc.upstream, "Offer more")
    fix = calc.commit_upstream(
        "Fix a default", "Kconfig", "\tbool\n\tdefault y\n", "\tbool\n\tdefault n\n"
    )
    rows = missing(lambda *words: calc.run(*words, expect=0))
    assert (rows["Fix the sum"]["affects"], rows["Fix the sum"]["series"][-1]) == ("yes", first)
    assert rows["Fix a default"]["affects"] == "unknown"
    assert rows["Fix a default"]["series"][-2:] == [option, fix]
    assert all(row["reachable"] for row in rows.values())
    calc.run("pick", fix, "--complete", "--apply", expect=0)
    assert (calc.kernel / "scripts/calc/Kconfig").read_text().endswith("\tdefault n\n")


def test_a_follow_up_or_a_reverted_fix_has_no_row_of_its_own(toy, run):
    git(toy.upstream, "checkout", "-qb", "topic")
    feature = commit(toy, "Go faster", (PACK, "room - made < 2", "made + 2 > room"))
    commit(toy, "Fix the new test", (PACK, "made + 2 > room", "made + 2 >= room"))
    git(toy.upstream, "checkout", "-q", "-")
    commit(toy, "Fix the first", (PACK, "size_t run = 1;", "size_t run = 0;"))
    commit(toy, "Second thoughts", (PACK, "size_t run = 0;", "size_t run = 1;"))
    git(toy.upstream, "merge", "-q", "--no-ff", "-m", "Merge", "topic")
    commit(toy, "Fix the test later", (PACK, "made + 2 >= room", "made + 3 >= room"))
    commit(toy, "Fix a size", STRICT)
    commit(toy, "Fix that fix", (UNPACK, "size & 1", "size & 3"))
    assert missing(run)["Fix the new test"]["follows_up"] == feature
    text = run("audit", "--missing", "--tag", "HEAD").out
    assert listed(text) == ["Refuse a run of no bytes", "Fix a size", "Fix the test later"]
    assert "2 follow up a commit" in text and "1 were reverted" in text
