"""Choosing the base among several refs of one version."""

import pytest

from tests.support.importing import run_import, small_upstream
from tests.support.run import commit_all, edit, git, slim_kernel

SHARED = ("ZSTD_memcpy(dst, src, srcSize);", "ZSTD_memmove(dst, src, srcSize);")


@pytest.mark.parametrize(("later", "expected"), [(False, "v1.5.2-kernel"), (True, "v1.5.2")])
def test_the_closest_ref_wins_unless_it_is_newer_than_the_tree(tmp_path, later, expected):
    repo, kernel = (
        small_upstream(tmp_path / "zstd", "1.5.2"),
        slim_kernel("6.12", tmp_path / "linux"),
    )
    edit(repo / "lib/decompress/zstd_decompress.c", *SHARED)
    for root in (repo / "lib", kernel / "lib/zstd"):
        edit(
            root / "common/debug.c",
            "int g_debuglevel",
            "int one;\nint two;\nint three;\nint g_debuglevel",
        )
    if later:
        edit(
            repo / "lib/common/zstd_common.c",
            "return ZSTD_VERSION_NUMBER;",
            "return ZSTD_VERSION_NUMBER + 0;",
        )
    commit_all(repo, "Fixes for the kernel")
    git(repo, "tag", "v1.5.2-kernel")
    outcome = run_import(kernel, "--json", tag="v1.5.2-kernel", upstream=repo)
    assert outcome.json["base"]["name"] == expected


def test_history_names_a_base_that_has_no_tag(tmp_path):
    repo, kernel = (
        small_upstream(tmp_path / "zstd", "1.5.2"),
        slim_kernel("6.12", tmp_path / "linux"),
    )
    edit(repo / "lib/common/debug.c", "int g_debuglevel", "int passing_idea;\nint g_debuglevel")
    middle = commit_all(repo, "An idea")
    git(repo, "revert", "--no-edit", "HEAD")
    run_import(kernel, "--apply", tag=middle, upstream=repo)

    assert "is older than" in run_import(kernel, tag="v1.5.2", upstream=repo, expect=2).err
    assert middle[:12] in run_import(kernel, expect=2).err
    outcome = run_import(kernel, "--apply", "--json", tag="HEAD", upstream=repo)
    assert outcome.json["base"]["commit"] == middle
    assert "passing_idea" not in (kernel / "lib/zstd/common/debug.c").read_text()
