"""The questions that freeze asks of a history, and the settings that must not change an answer."""

import pytest

from freeze_tool.git.repository import Repository
from tests.support.run import commit_all, freeze, git


@pytest.fixture
def repo(tmp_path):
    root = tmp_path / "repo"
    root.mkdir()
    (root / "a.c").write_text("one\n\ntwo\n")
    commit_all(root, "Begin")
    (root / "a.c").write_text("one\n\ntwo\nthree\n")
    (root / "b.c").write_text("other\n")
    commit_all(root, "Add\x1b a\nthird line\n\n  Because.\n\nIt was missing.")
    (root / "a.c").write_text("ONE\n\ntwo\nthree\n")
    commit_all(root, "Shout")
    return Repository(root)


def test_a_commit_has_its_whole_message_and_is_cited_safely(repo):
    last, middle, first = repo.log()
    assert (last.parents, first.parents) == ((middle.hash,), ())
    assert middle.subject == "Add\x1b a third line"
    assert middle.body == "  Because.\n\nIt was missing.\n"
    assert str(middle) == f'{middle.hash[:12]} ("Add a third line")' and last.body == ""


def test_history_is_searched_by_text_and_by_blob(repo):
    last, middle, first = repo.log()
    assert repo.log(changing="one") == [last, first]
    assert repo.log(changing="one", among=[first.hash, middle.hash]) == [first]
    assert repo.log(changing="one", among=[]) == []
    (file,) = repo.entries(middle.hash, ["a.c"])
    assert repo.read(file) == "one\n\ntwo\nthree\n"
    assert repo.log("--all", f"--find-object={file.blob}") == [last, middle]


def test_blame_names_the_commit_behind_each_line(repo):
    last, middle, first = repo.hashes("HEAD")
    assert repo.blame("a.c", "HEAD") == {1: last, 2: first, 3: first, 4: middle}
    assert repo.blame("a.c", f"{first}..HEAD") == {1: last, 4: middle}
    assert repo.blame("a.c", "HEAD", lines=[1], ignoring=[last]) == {1: first}
    (repo.path / "a.c").write_text("ONE\n\nedited\nthree\n")
    assert repo.blame("a.c", lines=range(3, 5)) == {3: "", 4: middle}


def answers(repo):
    return (
        repo.blame("a.c", "HEAD"),
        repo.log(changing="one", paths=["a.c"]),
        repo.log_with_diffs(paths=["a.c", "b.c"], context=1),
        repo.log_with_files(paths=["b.c"]),
    )


@pytest.mark.parametrize(
    "setting",
    [
        "blame.ignoreRevsFile=.git-blame-ignore-revs",
        "blame.ignoreRevsFile={listed}",
        "color.ui=always",
        "diff.mnemonicPrefix=true",
        "diff.orderFile=missing",
        "diff.suppressBlankEmpty=true",
        "format.pretty=oneline",
        "log.showRoot=false",
    ],
)
def test_no_global_setting_changes_an_answer(repo, tmp_path, monkeypatch, setting):
    expected = answers(repo)
    (tmp_path / "listed").write_text(repo.hash_of("HEAD") + "\n")
    name, value = setting.format(listed=tmp_path / "listed").split("=")
    git(tmp_path, "config", "--file", "settings", name, value)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "settings"))
    assert answers(repo) == expected


def test_a_hooks_variables_do_not_point_git_elsewhere(repo, tmp_path, monkeypatch):
    expected = repo.log()
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "elsewhere"))
    assert repo.log() == expected


def test_a_git_that_does_not_run_gets_a_message(repo, tmp_path):
    (tmp_path / "git").write_text("#!/bin/sh\nexit 1\n")
    (tmp_path / "git").chmod(0o755)
    words = ("--upstream", repo.path, "-o", tmp_path / "out")
    assert "git version" in freeze("generate", *words, env={"PATH": str(tmp_path)}, expect=2).err
