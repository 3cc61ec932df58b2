"""A pick brings what it rests on, and what mends it."""

import pytest

from tests.pick.histories import BOUND, ODD, changed_lines, commit, hashes, rework_and_fix
from tests.support.run import git

UNPACK, PACK = "src/unpack.c", "src/pack.c"


def stopped(toy, run, *words):
    done = run("pick", *words, "-o", toy.patch, "--json", expect=1)
    assert not toy.patch.exists()
    return done


def roles(done):
    return [(member["commit"], member["role"]) for member in done.json["members"]]


def test_a_later_fix_stops_the_pick_and_so_does_the_fix_of_that(toy, run):
    rework, _, fix = rework_and_fix(toy)
    again = commit(toy, "Fix an overflow", (PACK, "2 * size + 2", "2 * size + 4"))
    done = stopped(toy, run, rework)
    assert roles(done) == [(rework, "named"), (fix, "mends"), (again, "mends")]
    assert done.json["series"] == hashes(done.json["applies_as"]) == [rework, fix, again]
    assert f"it fixes code that {fix[:12]} wrote" in done.err

    run("pick", rework, "--complete", "-o", toy.patch)
    assert len(list(toy.patch.iterdir())) == 3
    git(toy.kernel, "am", *sorted(toy.patch.iterdir()))
    assert "2 * size + 4;" in (toy.kernel / "lib/toy/pack.c").read_text()


def test_a_check_that_is_put_back_mends_the_commit_that_moved_it(toy, run):
    odd = f"{ODD}        return TOY_ERROR;\n"
    loses = commit(toy, "Be lenient", (UNPACK, odd, "    if (size == 1)\n        return 0;\n"))
    restores = commit(
        toy,
        "Detect a stray byte",
        (UNPACK, "    for (at = 0; at < size", f"{odd}    for (at = 0; at < size"),
    )
    assert stopped(toy, run, loses).json["series"] == [loses, restores]


def test_a_revert_is_found_by_its_content(toy, run):
    first = commit(toy, "Leave room", (PACK, "2 * size", "3 * size"))
    back = commit(toy, "Second thoughts", (PACK, "3 * size", "2 * size"))
    assert roles(stopped(toy, run, first)) == [(first, "named"), (back, "reverts")]


def test_a_check_that_a_cleanup_deletes_is_reverted(toy, run):
    check = "    if (!dst) return 0;\n"
    first = commit(toy, "Check more", (UNPACK, ODD, check + ODD))
    back = commit(toy, "Tidy", (UNPACK, check, ""), (PACK, "        done += run;\n", ""))
    assert roles(stopped(toy, run, first)) == [(first, "named"), (back, "reverts")]


def test_a_fix_elsewhere_in_the_function_is_named_and_not_taken(toy, run):
    first = commit(toy, "Test a bit", (UNPACK, ODD, "    if (size & 1)\n"))
    near = commit(toy, "Fix the filling", (UNPACK, "in[at + 1], run)", "in[at + 1] & 255, run)"))
    done = run("pick", first, "--complete", "-o", toy.patch)
    assert near[:12] in done.out and len(changed_lines(toy.patch)) == 2


def tighten_and_move(toy):
    """The second commit merges as text, and is right only after the first."""
    test = "        if (room - made < 2)\n"
    tighten = commit(toy, "Count first", (PACK, test, "        if (room - made < 3)\n"))
    last = "        done += run;\n"
    return tighten, commit(toy, "Add a marker", (PACK, last, f"{last}        out[made++] = 0;\n"))


def test_a_commit_that_merges_but_depends_on_another_brings_it(toy, run):
    tighten, marker = tighten_and_move(toy)
    done = stopped(toy, run, marker)
    assert roles(done) == [(tighten, "needed"), (marker, "named")]
    assert f"{marker[:12]} rests on it in TOY_pack" in done.err


@pytest.mark.parametrize("kind", ["struct", "union"])
def test_a_member_that_only_the_compiler_misses_brings_its_commit(toy, run, kind):
    head, end = "size_t TOY_unpack(", "    return made;\n}\n"
    state = f"{kind} state {{\n    int a;\n}};\n\n"
    run("pick", commit(toy, "Add a state", ("src/unpack.c", head, state + head)), "--apply")
    # The tree has the name `size` elsewhere, so the text shows nothing amiss.
    member = commit(toy, "Add a size", ("src/unpack.c", "int a;\n", "int a;\n    size_t size;\n"))
    getter = f"static inline size_t get(const {kind} state *s)\n{{\n    return s->size;\n}}\n"
    use = commit(toy, "Add a getter", ("src/unpack.c", end, f"{end}\n{getter}"))
    assert roles(stopped(toy, run, use)) == [(member, "needed"), (use, "named")]


def test_alone_lists_what_it_leaves_out_and_a_review_repeats_that(toy, run):
    tighten, marker = tighten_and_move(toy)
    fix = commit(toy, "Fix the marker", (PACK, "out[made++] = 0;", "out[made++] = 1;"))
    done = run("pick", marker, "--alone", "-o", toy.patch, "--json").json
    assert hashes(done["picks"][0]["left_out"]) == [tighten, fix]
    assert changed_lines(toy.patch) == ["+        out[made++] = 0;"]
    text = toy.patch.read_text()
    assert f"that it needs,\ncommit [{tighten[:12]}]" in text
    assert f"A later fix,\ncommit [{fix[:12]}]" in text
    said = " ".join(run("review", "--patch", toy.patch).out.split())
    assert f"was mended by {fix[:12]}" in said and "picked with --alone" in said


def test_alone_does_not_pass_over_a_change_of_the_kernels(toy, run):
    toy.commit_kernel("Ours", "lib/toy/pack.c", "room - made < 2", "room - made < 1")
    last = "        done += run;\n"
    marker = commit(toy, "Add a marker", (PACK, last, f"{last}        out[made++] = 0;\n"))
    assert "kernel's own changes" in stopped(toy, run, marker, "--alone").err


def test_a_later_fix_that_cannot_be_taken_stops_even_complete(toy, run):
    first = commit(toy, "Test a bit", (UNPACK, ODD, "    if (size & 1)\n"))
    fix = commit(toy, "Fix both", (UNPACK, "size & 1", "size & 3"), (PACK, "2 * size", "4 * size"))
    toy.commit_kernel("Ours", "lib/toy/pack.c", "2 * size", "3 * size")
    done = stopped(toy, run, first, "--complete")
    assert done.json["blocked"]["commit"] == fix and done.json["series"] == []


def test_a_later_fix_that_the_tree_has_is_not_asked_for(toy, run):
    rework, _, fix = rework_and_fix(toy)
    toy.commit_kernel("By hand", "lib/toy/pack.c", BOUND, "    return 2 * size + 2;\n")
    done = run("pick", rework, fix, "-o", toy.root / "series", "--json").json
    assert [pick["outcome"] for pick in done["picks"]] == ["in-tree", "in-tree"]


def test_commits_in_the_wrong_order_are_put_right(toy, run):
    rework, _, fix = rework_and_fix(toy)
    assert stopped(toy, run, fix, rework).json["series"] == [rework, fix]


def test_a_fix_to_code_that_the_tree_lacks_does_not_ask_for_the_bug(toy, run):
    fix = commit(toy, "Fix the sum", (UNPACK, "total += in[at];", "total += in[at] & 255;"))
    (pick,) = run("pick", fix, "--complete", "-o", toy.patch, "--json").json["picks"]
    assert pick["outcome"] == "not-affected" and not toy.patch.exists()
    feature = toy.commit_of("Add TOY_unpackedSize()")
    assert feature[:12] in pick["evidence"]
    run("pick", feature, fix, "--apply")
    assert "& 255" in (toy.kernel / "lib/toy/unpack.c").read_text()


def test_the_part_of_a_fix_that_is_for_newer_code_is_left_out_only_on_request(toy, run):
    total = "        total += in[at];\n"
    fix = commit(
        toy,
        "Fix both",
        (UNPACK, "    size_t total = 0;\n", "    size_t total = 0;\n    if (!src) return 0;\n"),
        (UNPACK, total, total.replace("]", "] & 255")),
        (PACK, "2 * size", "4 * size"),
    )
    done = stopped(toy, run, fix)
    assert toy.commit_of("Add TOY_unpackedSize()")[:12] in done.err
    assert "kernel's own changes" not in done.err
    run("pick", fix, "--complete", "-o", toy.patch)
    assert changed_lines(toy.patch) == ["-    return 2 * size;", "+    return 4 * size;"]
    assert "TOY_unpackedSize: left out" in toy.patch.read_text()
    run("review", "--patch", toy.patch)


def test_a_corrected_check_is_taken_alone_if_the_rest_of_its_fix_does_not_apply(toy, run):
    check = "    if (size > room) return TOY_ERROR;\n"
    commit(toy, "Check the room", (UNPACK, ODD, check + ODD))
    git(toy.upstream, "tag", "-f", "v1.1.0")
    run("import", "--no-cleanups", "--apply")
    toy.commit_kernel("Ours", "lib/toy/pack.c", "2 * size", "3 * size")
    fix = commit(
        toy,
        "Fix two bounds",
        (UNPACK, "size > room", "size >= room"),
        (PACK, "2 * size", "4 * size"),
    )
    uses = commit(
        toy, "Add an end", (UNPACK, "    return made;", "    out[room - 1] = 0;\n    return made;")
    )
    done = stopped(toy, run, uses)
    assert done.json["series"] == [fix, uses] and "one check in TOY_unpack" in done.err
    run("pick", uses, "--complete", "-o", toy.patch)
    first = min(toy.patch.iterdir())
    assert changed_lines(first) == [f"-{check.rstrip()}", f"+{check.rstrip().replace('>', '>=')}"]
    run("review", "--patch", toy.patch)


@pytest.mark.parametrize("whose", ["upstream's", "the kernel's"])
def test_only_a_comment_of_upstreams_is_written_over(toy, run, whose):
    commit(toy, "Explain", (PACK, BOUND, f"    /* Two bytes each. */\n{BOUND}"))
    git(toy.upstream, "tag", "-f", "v1.1.0")
    run("import", "--no-cleanups", "--apply")
    commit(toy, "Reword", (PACK, "Two bytes each.", "A pair for each."))
    last = commit(
        toy, "Widen", (PACK, f"    /* A pair for each. */\n{BOUND}", "    return size << 2;\n")
    )
    if whose == "the kernel's":
        toy.commit_kernel("Ours", "lib/toy/pack.c", "Two bytes each.", "Two bytes for each.")
        stopped(toy, run, last)
    else:
        run("pick", last, "-o", toy.patch)
        assert changed_lines(toy.patch)[-1] == "+    return size << 2;"
