import os
import signal
import subprocess
import sys

import pytest

from tests.check.planting import HIST, append, check, plant
from tests.support import inputs
from tests.support.importing import release_copy
from tests.support.run import commit_all, edit, git, snapshot


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """A repository, and its commits by title. The third after `base` is the first that fails."""
    repo = release_copy("1.5.7", tmp_path_factory.mktemp("history") / "zstd repo")
    commits = {}

    def commit(title):
        commits[title] = commit_all(repo, title)

    commit("base")
    git(repo, "tag", "base")
    append(repo, HIST, "/* a remark */", "remark")
    commit("remark")
    for path in ("README", "lib/README.md", "lib/dictBuilder/cover.c", "lib/common/pool.c"):
        (repo / path).write_text("Not imported.\n")
    commit("unrelated")
    plant(repo, HIST, '#include "hist.h"', '#include "hist.h"\n#include <stdio.h>')
    commit("print ::error::é")
    commit("empty")
    edit(repo / HIST, "\n#include <stdio.h>", "")
    commit("revert")
    return repo, commits


def over(repo, span, *words, expect, **how):
    return check(repo, "--range", span, "--stage", "import", *words, expect=expect, **how)


def test_the_first_commit_that_fails_is_named(history):
    repo, commits = history
    before = snapshot(repo)
    text = over(repo, "base..HEAD", expect=1).out
    assert f"The first that fails is {commits['print ::error::é'][:12]} (print ::error::é)" in text
    assert "5 commits checked, 2 failed" in text
    assert f"{HIST}:" in text
    assert "passes again" in text
    assert snapshot(repo) == before


def test_only_a_new_state_of_the_imported_files_costs_anything(history, tmp_path):
    repo, commits = history
    env = {"FREEZE_CACHE_DIR": str(tmp_path)}
    report = over(repo, "base..", "--json", expect=1, env=env).json
    assert [(c["ok"], c["stages"][0]["cached"]) for c in report["commits"]] == [
        (True, False),
        (True, True),
        (False, False),
        (False, True),
        (True, True),
    ]
    assert report["first_failure"] == commits["print ::error::é"]
    same_files = check(repo, "--stage", "import", "--json", expect=0, env=env).json
    assert same_files["stages"][0]["cached"]


def test_shards_cover_the_range_once(history):
    repo, commits = history
    reports = [over(repo, "base..HEAD", "--json", f"--shard={n}/3", expect=None) for n in (1, 2, 3)]
    assert [c["commit"] for r in reports for c in r.json["commits"]] == [*commits.values()][1:]
    assert [report.code for report in reports] == [0, 1, 1]
    assert "0 commits checked" in over(repo, "base..HEAD", "--shard=1/9", expect=0).out


def test_a_shard_that_starts_with_a_failure_does_not_blame_that_commit(history):
    doubt = "may be from a commit of an earlier shard"
    assert doubt in over(history[0], "base..HEAD", "--shard=3/3", expect=1).out
    assert doubt not in over(history[0], "base..HEAD", "--shard=2/3", expect=1).out


def test_fail_fast(history):
    report = over(history[0], "base..HEAD", "--fail-fast", "--json", expect=1).json
    assert (len(report["commits"]), report["unchecked"]) == (3, 2)


def test_a_title_cannot_command_the_runner(history):
    lines = over(history[0], "base..HEAD", "--format=github", expect=1).out.split("\n")
    assert [line[:13] for line in lines if "::" in line] == ["::error file="]


def test_the_default_is_the_working_tree_and_a_tag_is_not(history, tmp_path):
    git(tmp_path, "clone", "-q", history[0], "clone")
    plant(tmp_path / "clone", HIST, '#include "hist.h"', "#include <stdio.h>")
    assert "The working tree" in check(tmp_path / "clone", "--stage=import", expect=1).out
    check(tmp_path / "clone", "--stage=import", "--tag=HEAD", expect=0)


def test_a_commit_without_the_library_fails_and_the_range_goes_on(history, tmp_path):
    git(tmp_path, "clone", "-q", history[0], "clone")
    git(tmp_path / "clone", "rm", "-rq", "lib")
    commit_all(tmp_path / "clone", "gone")
    git(tmp_path / "clone", "revert", "--no-edit", "HEAD")
    report = over(tmp_path / "clone", "HEAD~2..", "--json", expect=1).json
    assert [commit["ok"] for commit in report["commits"]] == [False, True]


def test_first_parent_leaves_out_a_merged_branch(history, tmp_path):
    repo = tmp_path / "clone"
    git(tmp_path, "clone", "-q", history[0], repo)
    git(repo, "checkout", "-qb", "trunk", "base")
    git(repo, "merge", "-q", "--no-ff", "-m", "merge", "main")
    over(repo, "base..trunk", expect=1)
    assert "1 commit checked" in over(repo, "base..trunk", "--first-parent", expect=0).out


@pytest.mark.parametrize(
    "how", [pytest.param(signal.SIGINT, marks=pytest.mark.matrix), signal.SIGKILL]
)
def test_an_interrupted_run_goes_on_where_it_stopped(tmp_path, how):
    span = ("--range", "v1.5.4..v1.5.7", "--stage", "import,proof", "--json")
    env = {"FREEZE_CACHE_DIR": str(tmp_path / "cache"), "TMPDIR": str(tmp_path)}
    argv = [sys.executable, "-m", "freeze_tool", "check", "--upstream", inputs.upstream(), *span]
    with subprocess.Popen(argv, env=os.environ | env, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr.readline().startswith("[1/3] ")
        process.send_signal(how)
        process.communicate()
    assert process.returncode in (130, -signal.SIGKILL)
    report = over(inputs.upstream(), "v1.5.4..v1.5.6", "--json", expect=0, env=env).json
    assert [commit["stages"][0]["cached"] for commit in report["commits"]] == [True, False]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--range=base"], "is not a range"),
        (["--range=base...HEAD"], "is not a range"),
        (["--range=HEAD..base"], "Put the older ref first"),
        (["--range=nowhere..HEAD"], "has no tag or commit nowhere"),
        (["--range=--all..HEAD"], "has no tag or commit --all"),
        (["--range=base..HEAD", "--tag=base"], "not allowed with"),
        (["--range=base..HEAD", "--shard=0/2"], "I from 1 to N"),
        (["--shard=1/2"], "--shard needs --range"),
        (["--stage=lint"], "there is no stage 'lint'"),
        (["--stage=kernel"], "needs a tree"),
        (["--fuzz=0"], "above 0"),
        (["--json", "--format=junit"], "both set the output"),
    ],
)
def test_bad_usage(history, words, message):
    assert message in check(history[0], *words, expect=2).err


def test_a_folder_has_no_range():
    assert "has no history" in over(inputs.release("1.5.7"), "a..b", expect=2).err


def test_a_missing_compiler_is_named_before_any_work(history, tmp_path):
    env = {"PATH": str(tmp_path)}
    assert "clang is not installed" in check(inputs.release("1.5.7"), expect=2, env=env).err
    check(inputs.release("1.5.7"), "--stage=import", expect=0, env=env)
