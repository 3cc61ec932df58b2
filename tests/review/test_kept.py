"""A kept change is shown beside what upstream did to its function."""

from tests.review.support import said


def test_upstreams_edit_to_the_same_function_follows_the_kernels(toy, tiny):
    assert "upstream changed this function" not in said(tiny.review(tiny.make()), "kept")
    toy.commit_upstream("Want more room", "src/pack.c", "made < 2", "made < 4")
    kept = said(tiny.review(tiny.make("--tag", "main")), "kept")
    ours, theirs = kept.split("TOY_pack: upstream changed this function too")
    assert "+if (!src)" in ours
    assert "-if (room - made < 2)\n+if (room - made < 4)" in theirs
