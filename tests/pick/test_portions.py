"""Commits are picked as fixes are cited: by a range, by a merge, or in part."""

import pytest

from tests.pick.histories import ODD, changed_lines, commit, hashes
from tests.support.run import git

BIT = ("src/unpack.c", ODD, "    if (size & 1)\n")
WIDER = ("src/pack.c", "2 * size", "4 * size")
FIRST = ("src/pack.c", "size_t run = 1;", "size_t run = 1U;")


def test_a_range_is_its_commits_to_the_library(toy, run):
    done = run("pick", "v1.0.0..v1.1.0~2", "-o", toy.patch, "--json").json
    assert hashes(done["picks"]) == [toy.commit_of(s) for s in ("Refuse a run", "Allow runs")]
    assert len(list(toy.patch.iterdir())) == 2


def test_a_merge_is_the_commits_that_it_brought(toy, run):
    git(toy.upstream, "checkout", "-qb", "topic")
    brought = [commit(toy, "Test a bit", BIT), commit(toy, "Widen", WIDER)]
    git(toy.upstream, "checkout", "-q", "-")
    commit(toy, "Meanwhile", ("src/toy.h", "These two", "Both"))
    git(toy.upstream, "merge", "-q", "--no-ff", "-m", "Merge pull request #7", "topic")
    done = run("pick", "HEAD", "-o", toy.patch, "--json")
    assert hashes(done.json["picks"]) == brought and "warning" not in done.err


@pytest.mark.parametrize(
    ("only", "added"),
    [
        (["TOY_bound"], ["return 4 * size;"]),
        (["src/unpack.c"], ["if (size & 1)"]),
        (["lib/toy/unpack.c", "TOY_runLength"], ["size_t run = 1U;", "if (size & 1)"]),
    ],
)
def test_only_takes_files_and_functions(toy, run, only, added):
    fix = commit(toy, "Fix three", BIT, WIDER, FIRST)
    run("pick", fix, *(f"--only={name}" for name in only), "-o", toy.patch)
    assert [line[1:].strip() for line in changed_lines(toy.patch) if line[0] == "+"] == added
    assert "only the changes to" in toy.patch.read_text()
    run("review", "--patch", toy.patch)


def test_only_a_fix_to_the_part_that_is_taken_is_asked_for(toy, run):
    both = commit(toy, "Change two", BIT, WIDER)
    fix = commit(toy, "Fix the bound", ("src/pack.c", "4 * size", "5 * size"))
    done = run("pick", both, "--only", "TOY_bound", "-o", toy.patch, "--json", expect=1)
    assert done.json["series"] == [both, fix]
    run("pick", both, "--only", "TOY_unpack", "-o", toy.patch)


def test_a_part_that_needs_the_rest_of_its_commit_stops(toy, run):
    wider = commit(
        toy,
        "Swap",
        (
            "src/pack.c",
            "const unsigned char *in, size_t left)",
            "size_t left, const unsigned char *in)",
        ),
        ("src/pack.c", "(in + done, size - done)", "(size - done, in + done)"),
    )
    for only in ("TOY_pack", "TOY_runLength"):
        assert (
            "than --only names" in run("pick", wider, "--only", only, "-o", toy.patch, expect=1).err
        )
