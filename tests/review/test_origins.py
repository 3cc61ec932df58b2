import shutil

from freeze_tool.csource.align import align
from freeze_tool.review.model import LabelKind
from tests.review.support import COMMON, HIST, HOSTILE, World, origins
from tests.support.run import git


def test_an_added_line_has_the_commit_that_wrote_it(small_review, history):
    expected = (LabelKind.UPSTREAM, history[1]["addition"][:12], "Add the answer")
    assert origins(small_review, COMMON, "+    return 42") == [expected]


def test_equal_removed_lines_each_have_their_own_commit_and_not_the_merge(small_review, history):
    found = origins(small_review, HIST, "-    if (workSpaceSize < HIST_WKSP_SIZE)")
    assert [o.label for o in found] == [history[1][n][:12] for n in ("removal", "other removal")]


def test_layout_alone(small_review):
    for line in ("-    switch( code )", "+\tswitch (code)"):
        (origin,) = origins(small_review, "lib/zstd/common/error_private.c", line)
        assert origin.kind == LabelKind.FORMATTING


def test_the_log_is_of_the_imported_files_alone(small_review):
    assert {commit.subject for commit in small_review.log} == {
        "Release 1.5.3",
        "Lay a switch out",
        HOSTILE,
        "Add the answer",
        "Drop a second check",
        "Trust the workspace's size",
    }


def test_without_history_the_release_is_named(small, small_patch, tmp_path):
    git(tmp_path, "clone", "-q", "--depth=1", "-b", "v1.5.3", small.upstream.as_uri(), "shallow")
    git(tmp_path / "shallow", "fetch", "-q", "--depth=1", "origin", "tag", "v1.5.2")
    result = World(tmp_path / "shallow", small.kernel, tmp_path).review(small_patch)
    assert result.ok and result.log is None
    assert {o.label for o in result.origins() if o.kind == LabelKind.UPSTREAM} == {"v1.5.3"}


def test_a_missing_owned_file_comes_from_a_template(small, tmp_path):
    world = World(small.upstream, shutil.copytree(small.kernel, tmp_path / "k"), tmp_path)
    (world.kernel / "lib/zstd/common/mem.h").unlink()
    result = world.review(world.make("--tag", "v1.5.3", "--no-cleanups"))
    found = set(origins(result, "lib/zstd/common/mem.h", "+"))
    assert result.ok and (LabelKind.TEMPLATE, "templates/kernel/mem.h") in {o[:2] for o in found}


def test_alignment_follows_tokens_across_layouts():
    found = align("int f(int a,\n      int b);\nint x;\n", "int\nf(int a, int b);\n\nint y;\n")
    assert (found.source, found.relaid, found.changed) == ({1: 1, 2: 1}, {1, 2}, {4})


def test_white_space_in_a_string_or_a_new_comment_is_not_layout():
    assert align('f("a b");\n', 'f("a  b");\n').relaid == set()
    assert align("#endif\n", "#endif /* x */\n").relaid == set()
