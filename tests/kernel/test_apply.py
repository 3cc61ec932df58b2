"""`--apply` says where the patch went."""

import pytest

from freeze_tool.kernel.apply import apply
from freeze_tool.kernel.tree import KernelTree
from tests.support.run import commit_all, git


@pytest.mark.parametrize(
    ("start", "patches", "words"),
    [
        ("-btopic", 1, "Committed {head} on branch topic of {root}."),
        ("--detach", 2, "Committed 2 patches, up to {head}, on the detached HEAD of {root}."),
    ],
)
def test_the_commit_and_the_branch_are_named(tmp_path, start, patches, words):
    for number in range(patches + 1):
        (tmp_path / "a.c").write_text(f"int a = {number};\n")
        commit_all(tmp_path, f"Step {number}")
    mbox = git(tmp_path, "format-patch", "--stdout", f"-{patches}") + "\n"
    git(tmp_path, "checkout", "-q", start, f"HEAD~{patches}")
    said = apply(KernelTree(tmp_path), {"a.c": f"int a = {patches};\n"}, mbox)
    assert said == words.format(head=git(tmp_path, "rev-parse", "HEAD")[:12], root=tmp_path)
