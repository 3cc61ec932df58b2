"""A true conflict stops the import, and its saved resolution replays."""

import pytest

from freeze_tool.patch.provenance import read_provenance
from freeze_tool.update.options import Options
from tests.support.importing import run_import, small_upstream, statuses
from tests.support.run import commit_all, edit, git, slim_kernel

FILE = "lib/zstd/compress/zstd_compress_internal.h"
BASE, KERNEL, UPSTREAM = (f"#define ZSTD_ROW_HASH_CACHE_SIZE {n}" for n in (8, 4, 16))


@pytest.fixture(scope="module")
def upstream(tmp_path_factory):
    repo = small_upstream(tmp_path_factory.mktemp("upstream"), "1.5.2")
    edit(repo / "lib/compress/zstd_compress_internal.h", BASE, UPSTREAM)
    commit_all(repo, "Grow the cache")
    return repo


def planted(folder, lines_above=""):
    kernel = slim_kernel("6.12", folder / "linux")
    edit(kernel / FILE, BASE, KERNEL)
    edit(kernel / FILE, "#ifndef", lines_above + "#ifndef")
    commit_all(kernel, "Shrink the cache")
    return kernel


def test_it_stops_and_shows_three_sides(upstream, tmp_path):
    outcome = run_import(planted(tmp_path), "--apply", tag="HEAD", upstream=upstream, expect=1)
    for expected in (f"{FILE}:", BASE, KERNEL, UPSTREAM, "--resolutions"):
        assert expected in outcome.err
    assert not (tmp_path / "zstd.patch").exists()
    assert KERNEL in (tmp_path / "linux" / FILE).read_text()


@pytest.mark.matrix
def test_a_saved_resolution_replays_in_another_tree(upstream, tmp_path):
    saved = tmp_path / "resolutions.toml"
    words, how = ("--resolutions", saved, "--apply"), {"tag": "HEAD", "upstream": upstream}
    first = planted(tmp_path / "first")
    run_import(first, *words, **how, expect=1)
    undecided = saved.read_text()
    run_import(first, *words, **how, expect=1)
    assert saved.read_text() == undecided

    edit(saved, 'take = ""', 'take = "mine"')
    assert (
        "resolutions.toml:9: cannot take 'mine'" in run_import(first, *words, **how, expect=2).err
    )
    edit(saved, 'take = "mine"', 'take = "text"')
    edit(saved, f"text = '''\n{UPSTREAM}", "text = '''\n#define ZSTD_ROW_HASH_CACHE_SIZE 2")
    other = planted(tmp_path / "other", "\n\n\n")
    outcome = run_import(other, *words, "--json", **how)

    assert ("ZSTD_ROW_HASH_CACHE_SIZE", "resolved") in statuses(outcome)
    assert "#define ZSTD_ROW_HASH_CACHE_SIZE 2" in (other / FILE).read_text()
    recorded = Options.recorded(read_provenance(git(other, "log", "-1", "--format=%B")))
    assert ["CACHE_SIZE 2" in entry.text for entry in recorded.resolutions.values()] == [True]


@pytest.mark.parametrize(("side", "expected"), [("kernel", KERNEL), ("upstream", UPSTREAM)])
def test_prefer_takes_a_side_and_says_so(upstream, tmp_path, side, expected):
    kernel = planted(tmp_path)
    outcome = run_import(kernel, "--prefer", side, "--apply", tag="HEAD", upstream=upstream)
    assert expected in (kernel / FILE).read_text()
    assert f"--prefer {side}" in outcome.out
    assert "ZSTD_ROW_HASH_CACHE_SIZE" in git(kernel, "log", "-1", "--format=%b")


def test_a_backport_that_upstream_has_since_reworked_is_no_conflict(tmp_path):
    repo = small_upstream(tmp_path / "zstd", "1.5.2")
    commits = []
    for old, new in ((BASE, KERNEL), (KERNEL, UPSTREAM)):
        edit(repo / "lib/compress/zstd_compress_internal.h", old, new)
        commits.append(commit_all(repo, "Tune the cache"))
    kernel = planted(tmp_path)
    # The search would take the first commit for the base, and leave the merge nothing to find.
    outcome = run_import(kernel, "--apply", "--base", "v1.5.2", tag="HEAD", upstream=repo)
    assert f"g{commits[0][:12]} has it" in outcome.out
    assert UPSTREAM in (kernel / FILE).read_text()


def test_a_resolution_is_not_blamed_for_an_error_elsewhere(kernel):
    hist = kernel / "lib/zstd/compress/hist.c"
    edit(hist, "unsigned HIST_count_simple(", "int own;\nunsigned HIST_count_simple(")
    with (kernel / "lib/zstd/compress/zstd_fast.c").open("a") as stream:
        stream.write("size_t own_size(ZSTD_CCtx *cctx) { return cctx->blockSize; }\n")
    findings = run_import(kernel, "--prefer", "kernel", "--json", expect=1).json["findings"]
    (own,) = [each for each in findings if "blockSize" in each["message"]]
    assert own["hint"].startswith("This line is the kernel's own")


def test_a_resolution_that_breaks_the_build_is_named(kernel):
    edit(
        kernel / "lib/zstd/compress/hist.c",
        "unsigned HIST_count_simple(",
        "int own;\nunsigned HIST_count_simple(",
    )
    outcome = run_import(kernel, "--prefer", "kernel", expect=1)
    assert "HIST_add" in outcome.err
    assert (
        "resolution may have removed or broken this. Check lib/zstd/compress/hist.c" in outcome.err
    )
