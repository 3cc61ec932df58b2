"""`freeze pick`, on the toy's history."""

import re
from dataclasses import replace

import pytest

from freeze_tool.pick import place
from tests.pick.histories import (
    BOUND,
    ODD,
    RUN_LENGTH,
    changed_lines,
    commit,
    hashes,
    rework_and_fix,
)
from tests.support.run import commit_all, edit, git, snapshot
from tests.support.toy import KERNEL_FIX

ZERO = "Refuse a run of no bytes"


def test_a_fix_of_one_line_is_a_patch_of_one_line(toy, run):
    edit(toy.upstream / "src/pack.c", "room - made < 2", "made + 2 > room")
    who = ("--author=Zoë Doe <zoe@example.org>", "--date=2020-02-03T04:05:06+02:00")
    git(toy.upstream, "commit", "-qa", *who, "-m", "Fix a wrap", "-m", "It went round.")
    fix, before = git(toy.upstream, "rev-parse", "HEAD"), snapshot(toy.kernel)
    run("pick", fix[:9], "--keep-author", "-o", toy.patch)
    assert snapshot(toy.kernel) == before
    assert changed_lines(toy.patch) == [
        "-        if (room - made < 2)",
        "+        if (made + 2 > room)",
    ]
    git(toy.kernel, "am", toy.patch)
    told = git(toy.kernel, "log", "-1", "--format=%an <%ae> %aI%n%B")
    assert told.startswith("Zoë Doe <zoe@example.org> 2020-02-03T04:05:06+02:00\ntoy: Fix a wrap\n")
    assert f'commit [{fix[:12]}] ("Fix a wrap")' in told and "\nIt went round.\n" in told
    assert KERNEL_FIX in (toy.kernel / "lib/toy/pack.c").read_text()


def test_a_series_is_applied_and_a_later_import_finds_it_upstream(toy, run):
    words = toy.root / "words"
    words.write_text("Seen on a phone.\n\nBug: 12\n")
    asked = map(toy.commit_of, (ZERO, "Describe the format", "Add TOY_unpackedSize()"))
    more = ("--message", words, "--link", "https://example.org/1", "-s", "--apply", "--json")
    done = run("pick", *asked, "-o", toy.root / "series", *more).json
    assert [pick["outcome"] for pick in done["picks"]] == ["picked", "no-change", "picked"]
    patches = sorted((toy.root / "series").iterdir())
    assert [path.name[:5] for path in patches] == ["0001-", "0002-"]
    for at in ("HEAD~", "HEAD"):
        told = git(toy.kernel, "log", "-1", "--format=%b", at).split("\n")
        assert told[0] == "Seen on a phone." and told[-1].startswith("Signed-off-by: ")
        assert told[-3:-1] == ["Link: https://example.org/1", "Bug: 12"]

    toy.patch.write_text("From an earlier run")
    again = run("pick", toy.commit_of(ZERO), "-o", toy.patch)
    assert "The tree already has" in again.out and "is stale" in again.err
    update = run("import", "--no-cleanups", "-o", toy.patch, "--json").json
    assert update["base"]["name"] == "v1.0.0"
    fates = {change["where"]: change["status"] for change in update["kernel_changes"]}
    assert fates.pop("TOY_pack") == "kept"
    assert fates == dict.fromkeys(("TOY_unpack", "TOY_unpackedSize"), "already upstream")


def test_stripped_code_changes_nothing(toy, run):
    trace = commit(toy, "Reword a trace", ("src/pack.c", "a run of", "one run of"))
    assert "Nothing in the kernel's copy" in run("pick", trace, "-o", toy.patch).out
    assert not toy.patch.exists()


def test_a_commit_of_the_base_is_picked_only_if_the_kernel_took_it_out(toy, run):
    reworked = toy.commit_of(ZERO)
    commit(
        toy, "Rework", ("src/unpack.c", "run == 0 || run > room - made", "run - 1 >= room - made")
    )
    undone = commit(toy, "Refuse more", ("src/unpack.c", ODD, "    if (size % 2 || !dst)\n"))
    git(toy.upstream, "tag", "-f", "v1.1.0")
    run("import", "--no-cleanups", "--apply")
    toy.commit_kernel("Take it out", "lib/toy/unpack.c", " || !dst", "")
    picks = run("pick", reworked, undone, "-o", toy.root / "series", "--json").json["picks"]
    assert [pick["outcome"] for pick in picks] == ["in-tree", "picked"]


def test_an_edit_follows_its_code_to_the_trees_older_name(toy, run):
    commit(toy, "Rename", *[("src/pack.c", "TOY_runLength", "TOY_countRun")] * 2)
    guard = "    if (!left)\n        return 0;\n"
    fix = commit(toy, "Fix an empty run", ("src/pack.c", RUN_LENGTH, guard + RUN_LENGTH))
    run("pick", fix, "-o", toy.patch)
    assert changed_lines(toy.patch) == [f"+{line}" for line in guard.splitlines()]
    assert "TOY_countRun: the tree has this code as TOY_runLength" in toy.patch.read_text()


def test_a_conflict_names_the_earlier_commit_and_the_series_applies(toy, run):
    rework, _, fix = rework_and_fix(toy)
    done = run("pick", fix, "-o", toy.patch, "--json", expect=1)
    (finding,) = done.json["findings"]
    lines = (toy.kernel / finding["path"]).read_text().splitlines(keepends=True)
    assert lines[finding["line"] - 1] == BOUND
    assert f"<<<<<<< kernel\n{BOUND}" in finding["message"]
    assert hashes(done.json["earlier"]) == [rework] and not toy.patch.exists()
    assert hashes(done.json["applies_as"]) == [rework, fix]
    assert f"Pick these: {rework[:12]} {fix[:12]}" in done.err
    run("pick", rework, fix, "--apply")
    assert "2 * size + 2;" in (toy.kernel / "lib/toy/pack.c").read_text()


def test_earlier_commits_bring_their_own(toy, run):
    rework, _, fix = rework_and_fix(toy)
    last = commit(toy, "Fix it again", ("src/pack.c", "size + 2;", "size + 4;"))
    done = run("pick", last, "-o", toy.patch, "--json", expect=1).json
    assert hashes(done["applies_as"]) == [rework, fix, last]


def test_a_conflict_with_the_kernels_own_change_has_no_cure_upstream(toy, run):
    toy.commit_kernel("Ours", "lib/toy/pack.c", "2 * size", "3 * size")
    fix = commit(toy, "Theirs", ("src/pack.c", "2 * size", "4 * size"))
    done = run("pick", fix, "-o", toy.patch, "--json", expect=1)
    assert done.json["applies_as"] == [] and "kernel's own changes" in done.err


def test_an_edit_to_code_that_the_tree_lacks_is_never_dropped(toy, run):
    fix = commit(
        toy,
        "Fix both",
        ("src/unpack.c", "total += in[at];", "total += in[at] & 255;"),
        ("src/unpack.c", ODD, "    if (size & 1)\n"),
    )
    answers = toy.root / "answers.toml"
    words = (fix, "-o", toy.patch, "--resolutions", answers)
    done = run("pick", *words, "--json", expect=1).json
    assert hashes(done["earlier"]) == [toy.commit_of("Add TOY_unpackedSize()")]
    run("pick", *words, "--prefer=upstream", expect=1)
    edit(answers, 'take = ""', 'take = "kernel"')
    run("pick", *words)
    assert changed_lines(toy.patch) == ["-    if (size % 2)", "+    if (size & 1)"]
    assert "- TOY_unpackedSize: conflict" in toy.patch.read_text()


@pytest.mark.parametrize(
    ("take", "result"), [("upstream", "2 * size + 2"), ("text", "size * 9"), ("kernel", "")]
)
def test_each_side_of_a_resolution_is_what_it_says(toy, run, take, result):
    fix, answers = rework_and_fix(toy)[-1], toy.root / "answers.toml"
    run("pick", fix, "-o", toy.patch, "--resolutions", answers, expect=1)
    head = answers.read_text().replace('take = ""', f'take = "{take}"').rpartition("text = ")[0]
    answers.write_text(f'{head}text = "    return size * 9;"\n')
    run("pick", fix, "-o", toy.patch, "--resolutions", answers)
    if result:
        assert changed_lines(toy.patch)[1:] == [f"+    return {result};"]
        run("review", "--patch", toy.patch)
    else:
        assert not toy.patch.exists()


def test_a_conflict_is_settled_in_the_trees_whole_file(toy, run):
    words = (rework_and_fix(toy)[-1], "-o", toy.patch, "--conflicts", toy.root / "marked")
    run("pick", *words, expect=1)
    marked = toy.root / "marked/lib/toy/pack.c"
    above, ours, below = re.split(
        r"(?s)<<<<<<< kernel.*?\n(.*?)\|{7}.*upstream\n", marked.read_text()
    )
    assert above + ours + below == (toy.kernel / "lib/toy/pack.c").read_text()
    marked.write_text(f"{above}    return size * 9;\n{below}")
    run("pick", *words)
    assert changed_lines(toy.patch) == [f"-{BOUND.rstrip()}", "+    return size * 9;"]


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("src/toy.h", "#define TOY_ERROR", "#define LIMIT 9\n#define TOY_ERROR"),
        ("src/unpack.c", "    size_t made = 0;\n", "    int LIMIT = 9;\n    size_t made = 0;\n"),
    ],
)
def test_a_name_that_the_tree_lacks_leads_to_its_commit(toy, run, path, old, new):
    brings = commit(toy, "Add a limit", (path, old, new))
    uses = commit(toy, "Use it", ("src/unpack.c", ODD, "    if (size % 2 || size > LIMIT)\n"))
    done = run("pick", uses, "-o", toy.patch, "--json", expect=1).json
    assert "LIMIT" in done["findings"][0]["message"]
    assert hashes(done["applies_as"]) == [brings, uses]


def test_the_trees_headers_judge_a_pick_and_their_error_leads_to_a_commit(toy, run):
    toy.add_kbuild()
    wider = commit(
        toy,
        "Take a limit",
        ("src/pack.c", "size_t left)", "size_t left, size_t most)"),
        ("src/pack.c", "run < TOY_LONGEST_RUN", "run < most"),
        ("src/pack.c", "size - done)", "size - done, TOY_LONGEST_RUN)"),
    )
    # In brackets, the name is no call to the merge, so only the compiler sees the fault.
    call = "    made += (TOY_runLength)(in, 0, 1) - 1;\n    return made;"
    uses = commit(toy, "Call it again", ("src/pack.c", "    return made;", call))
    done = run("pick", uses, "-o", toy.patch, "--json", expect=1).json
    assert "too many arguments" in done["findings"][0]["message"]
    assert hashes(done["applies_as"]) == [wider, uses]
    picks = run("pick", wider, uses, "-o", toy.root / "series", "--json").json["picks"]
    assert [pick["judged"]["headers"] for pick in picks] == ["tree", "tree"]


def test_the_object_list_follows_a_file_that_comes_and_goes(toy, run):
    makefile, notice = toy.kernel / "lib/toy/Makefile", "/* BSD or GPL */\n"
    before = makefile.read_text()
    (toy.upstream / "src/one.c").write_text(f"{notice}int TOY_one(void);\n")
    done = run("pick", commit_all(toy.upstream, "Add a file"), "--apply", "--json").json
    assert done["picks"][0]["files"] == ["lib/toy/Makefile", "lib/toy/one.c"]
    assert "one.o" in makefile.read_text()
    (toy.upstream / "src/one.c").unlink()
    run("pick", commit_all(toy.upstream, "Remove it"), "--apply")
    assert makefile.read_text() == before and not (toy.kernel / "lib/toy/one.c").exists()


def test_line_ends_and_code_that_the_rules_would_strip_stay(toy, run):
    path = toy.kernel / "lib/toy/unpack.c"
    edit(path, "size_t TOY_unpack(", "#ifdef TOY_TRACE\nint traced;\n#endif\nsize_t TOY_unpack(")
    path.write_bytes(before := path.read_bytes().replace(b"\n", b"\r\n"))
    commit_all(toy.kernel, "As an editor saved it")
    run("pick", toy.commit_of(ZERO), "--apply")
    assert path.read_bytes() == before.replace(b"if (run >", b"if (run == 0 || run >")


def test_the_accounting_stops_a_merge_that_loses_an_edit(toy, run, monkeypatch):
    fix = commit(
        toy,
        "Fix two",
        ("src/unpack.c", ODD, "    if (size & 1)\n"),
        ("src/pack.c", "2 * size", "4 * size"),
    )
    merge = place.merge

    def faulty_merge(*sides, **options):
        result = merge(*sides, **options)
        pieces = {
            path: [each._replace(text=each.text.replace("4 * size", "2 * size")) for each in some]
            for path, some in result.pieces.items()
        }
        return replace(result, pieces=pieces)

    monkeypatch.setattr(place, "merge", faulty_merge)
    done = run("pick", fix, "-o", toy.patch, "--json", expect=1).json
    assert {finding["kind"] for finding in done["findings"]} == {"accounting"}
    assert any("the commit's change" in finding["message"] for finding in done["findings"])
    assert not toy.patch.exists()
