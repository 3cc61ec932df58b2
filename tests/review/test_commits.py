"""Commits in the tree, a series, and the cover letter."""

import shutil

import pytest

from freeze_tool.patch.reader import parse_patches
from freeze_tool.review.run import review
from freeze_tool.review.submission import from_commit
from freeze_tool.support.errors import FreezeError
from tests.review.support import COMMON, HIST, failing, said
from tests.support.run import commit_all, edit, freeze, git, snapshot


@pytest.fixture
def tree(small, tmp_path):
    return shutil.copytree(small.kernel, tmp_path / "linux")


@pytest.fixture(scope="module")
def series(small, tmp_path_factory):
    folder = tmp_path_factory.mktemp("series")
    words = "--tag", "v1.5.3", "--series", "-o", folder / "patches"
    freeze("import", *small.words, *words, "--cover-letter", folder / "cover", expect=0)
    return folder


def reviewed(small, tree, spec):
    with from_commit(tree, spec) as submission:
        return review(submission, small.request())


def test_a_commit_is_reviewed_against_its_parent_whatever_the_work_tree_holds(small, series, tree):
    git(tree, "am", *sorted((series / "patches").glob("000[12]*")))
    git(tree, "tag", "update")
    edit(tree / "fs/squashfs/file.c", "memzero_page(page, 0, PAGE_SIZE);", "later();")
    commit_all(tree, "Later work")
    shutil.rmtree(tree / "lib")
    (tree / "include/linux/zstd.h").write_text("junk\n")
    before, state = snapshot(tree), git(tree, "status", "--short")
    words = "-q", "--upstream", small.upstream, "--kernel", tree, "--json"
    done = freeze("review", *words, "--commit", "update~2..update", expect=0).json
    assert done["kinds"]["cleanup"] > 10 and done["base"] == "v1.5.2"
    assert (snapshot(tree), git(tree, "status", "--short")) == (before, state)
    alone = reviewed(small, tree, "update~1")
    assert alone.ok and "cleanups is not among these" in said(alone, "choices")


def test_an_edit_and_a_mode_in_a_merged_branch_are_found(small, small_patch, tree):
    git(tree, "checkout", "-qb", "pull")
    git(tree, "am", small.save(small_patch))
    edit(tree / COMMON, "return 42", "return 43")
    (tree / HIST).chmod(0o755)
    commit_all(tree, "Tidy")
    git(tree, "checkout", "-q", "main")
    git(tree, "merge", "-q", "--no-ff", "-m", "Merge pull", "pull")
    result = reviewed(small, tree, "HEAD")
    assert failing(result) == ["form", "unexplained"]
    assert "return 43" in said(result, "unexplained") and HIST in said(result, "form")


@pytest.mark.parametrize("spec", ["HEAD", "nothing", "--output=x", "HEAD..HEAD", ""])
def test_a_bad_commit_is_bad_input(small, spec):
    with pytest.raises(FreezeError, match="no commit"), from_commit(small.kernel, spec):
        pytest.fail("it was accepted")


def test_a_series_in_an_mbox_out_of_order(small, series):
    mails = [path.read_text() for path in sorted((series / "patches").iterdir(), reverse=True)]
    result = small.review("".join(mails))
    assert len(mails) == 3 and result.ok and result.kinds()["cleanup"] > 10


def test_the_cover_letter(series):
    letter = (series / "cover").read_text()
    assert "Subject: [PATCH 0/2] zstd: Import upstream v1.5.3\n" in letter
    parts = ["Update zstd from v1.5.2", "Needs eyes", "| +memzero_page(", " files changed, "]
    assert sorted(parts, key=letter.index) == parts
    assert "--commit HEAD~2..HEAD" in letter and parse_patches(letter, "cover") == []


def test_the_page_may_not_overwrite_the_patch(small, small_patch):
    path = small.save(small_patch)
    done = freeze("review", *small.words, "--patch", path, "-o", path, expect=2)
    assert "overwrite" in done.err and path.read_text() == small_patch
