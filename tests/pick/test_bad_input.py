"""Each is one message, exit 2, and no file."""

import hashlib
import shutil
from itertools import count

import pytest

from tests.pick.histories import rework_and_fix
from tests.support.run import git


@pytest.fixture
def refused(toy, run):
    def refused(*words):
        done = run("pick", "-o", toy.patch, *words, expect=2)
        assert done.err.count("freeze: error:") == 1 and not toy.patch.exists()
        return done.err

    return refused


def test_commits_that_cannot_be_picked(toy, refused):
    merge = git(toy.upstream, "commit-tree", "-p", "HEAD~", "-p", "HEAD~2", "-m", "Join", "HEAD:")
    assert "brings no commit" in refused(merge)
    assert "has no commit 0123abc" in refused("0123abc")
    assert "has no commit" in refused("--", "--all")
    assert "the older commit is A" in refused("v1.1.0..v1.0.0")
    assert "three dots" in refused("v1.0.0...v1.1.0")
    assert "has no commit v9" in refused("v1.0.0..v9")
    assert "first commit" in refused("v1.0.0")
    assert "named twice" in refused("HEAD", "v1.1.0")


def test_an_only_that_matches_nothing_lists_what_would(toy, refused):
    said = refused(toy.commit_of("Refuse a run"), "--only", "TOY_unpack", "--only", "TOY_pack")
    assert "'TOY_pack' matches nothing" in said and "lib/toy/unpack.c, TOY_unpack." in said


def test_a_history_that_ends_before_a_needed_commit(toy, refused):
    rework_and_fix(toy)
    shallow = toy.root / "shallow"
    git(toy.root, "clone", "-q", "--depth=2", toy.upstream.as_uri(), shallow)
    git(shallow, "fetch", "-q", "--depth=1", "origin", "tag", "v1.0.0")
    for commits in ("HEAD", "v1.0.0..HEAD"):
        assert "--unshallow" in refused(commits, "--upstream", shallow)


def test_an_ambiguous_name_lists_its_commits(toy, refused):
    head = git(toy.upstream, "cat-file", "commit", "HEAD")
    seen = {}
    for number in count():
        text = f"{head} {number}\n"
        prefix = hashlib.sha1(f"commit {len(text)}\0{text}".encode()).hexdigest()[:4]
        if prefix in seen:
            break
        seen[prefix] = text
    for each in (text, seen[prefix]):
        (toy.root / "object").write_text(each)
        git(toy.upstream, "hash-object", "-w", "-t", "commit", toy.root / "object")
    said = refused(prefix)
    assert "is ambiguous" in said and said.count('("Release 1.1.0') >= 2


def test_an_upstream_without_history(toy, run, refused):
    shallow = toy.root / "shallow"
    git(toy.root, "clone", "-q", "--depth=1", toy.upstream.as_uri(), shallow)
    assert "--unshallow" in refused("HEAD", "--upstream", shallow)
    git(shallow, "fetch", "-q", "--depth=1", "origin", "tag", "v1.0.0")
    assert "--unshallow" in run("audit", "--missing", "--upstream", shallow, expect=2).err
    shutil.rmtree(toy.upstream / ".git")
    assert "has no history" in refused("HEAD")
    assert "has no history" in run("audit", "--missing", expect=2).err


def test_destinations(toy, run):
    assert "nowhere to put" in run("pick", "HEAD", expect=2).err
    toy.patch.write_text("mine")
    assert "give -o a folder" in run("pick", "HEAD~", "HEAD", "-o", toy.patch, expect=2).err
    assert "did not write" in run("pick", "HEAD~", "HEAD", "-o", toy.root, expect=2).err
    assert toy.patch.read_text() == "mine"


def test_a_tree_with_no_copy_to_pick_into(toy, refused):
    (toy.kernel / "include/linux/toy_lib.h").unlink()
    assert "`freeze import` first" in refused("HEAD")
