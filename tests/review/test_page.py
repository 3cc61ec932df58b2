"""The page, in real Chromium."""

import json
from dataclasses import replace

import pytest

from freeze_tool.bench.result import Benchmark, CaseFigures, Figures, Speed, SpeedChange
from freeze_tool.kbuild.runs import changes_digest
from freeze_tool.review import page
from freeze_tool.review.run import review
from freeze_tool.support.errors import Finding
from freeze_tool.verify.result import BuildFigures, BuildResult, Frame, StepResult, Verification
from tests.review.support import GCC_11, HOSTILE, new_file, said, swap, with_diff
from tests.support.run import freeze

BIG = "lib/zstd/compress/zstd_compress.c"


def test_the_overview(browser, html, real_review):
    browser.open(html)
    assert browser.texts("h1")[0].startswith("Every line is explained")
    assert len(browser.texts("nav details a")) == len([*real_review.files, *real_review.untouched])
    assert any("dtable[]" in text for text in browser.texts(".excerpt"))
    # No diff is built until it is asked for, which is what makes the page open at once.
    assert browser.run("document.querySelectorAll('*').length") < 2000
    colours = browser.run("""(() => {
        const c = document.querySelector("canvas");
        const image = c.getContext("2d").getImageData(0, 0, c.width, c.height);
        const all = new Uint32Array(image.data.buffer);
        return new Set(all.filter((pixel) => pixel >>> 24 === 255)).size;
    })()""")
    assert colours >= len(real_review.kinds())
    browser.click("canvas")
    assert len(browser.texts(".row.here")) == 1


@pytest.mark.matrix
def test_a_link_to_a_line_far_down_is_in_view_in_both_layouts(browser, html, real_review):
    (file,) = (file for file in real_review.files if file.path == BIG)
    for row, side in (
        ([r for r in file.changed if r.new][-40], "R"),
        ([r for r in file.changed if r.old][-400], "L"),
    ):
        browser.open(html, f"#{BIG}:{side}{row.new or row.old}")
        for cells in (1, 2):
            assert row.text in browser.texts(".row.here .code")
            assert len(browser.texts(".row.here .code")) == cells
            assert (
                80
                < browser.run("document.querySelector('.here').getBoundingClientRect().top")
                < 860
            )
            assert row.origin.label in browser.texts("#status")[0]
            browser.press("s")


def test_a_files_rows_are_its_diff_and_are_highlighted(browser, html, real_review):
    (file,) = (file for file in real_review.files if file.path == GCC_11)
    browser.open(html)
    browser.click(f'nav a[title="{GCC_11}"]')
    assert browser.texts(".code") == [row.text for hunk in file.hunks for row in hunk]
    assert browser.texts(".code .t-directive") and browser.texts(".code mark")
    assert any("Copyright" in text for text in browser.texts(".code .t-comment"))
    browser.click('.row:has(.k-kept) a.n[href*=":R"]')
    assert "__GNUC__ >= 11" in browser.texts(".row.here")[0]


def test_filters(browser, html):
    browser.open(html)
    browser.click('[data-kind="kept"]')
    assert browser.texts("nav .name") == ["portability_macros.h"]
    browser.press("j")
    assert "kernel change DYNAMIC_BMI2" in browser.texts(".row.here")[0]
    assert ["__GNUC__ >= 11" in line for line in browser.texts(".code.add:not(.muted)")] == [True]
    assert len(browser.texts(".hunk")) == 1 and browser.texts(".code.muted")
    browser.press("a")
    assert len(browser.texts(".hunk")) > 1 and not browser.texts(".code.muted")
    browser.press("o")
    browser.click(".overview > .card:last-child a")
    assert "Release 1.5.7" in browser.texts("#filters .chosen")[0]
    assert "Release 1.5.7" in browser.texts("#status")[0]


def test_keys(browser, html, real_review):
    paths = [file.path for file in real_review.files]
    browser.open(html)
    browser.press("nnnp")
    assert browser.texts("h1") == [paths[1]]
    browser.press("j")
    first = browser.run("location.hash")
    browser.press("j")
    assert browser.run("location.hash") != first
    browser.press("kk")
    assert browser.texts("h1") == [paths[0]]
    browser.press("e")
    assert "dtable[]" in browser.texts(".row.here")[0]
    browser.press([*"/presplit.h", "Enter"])
    assert browser.texts("h1") == ["lib/zstd/compress/zstd_preSplit.h"]
    browser.press("?")
    assert browser.run("document.querySelector('dialog').open")


@pytest.mark.parametrize("fragment", ["#%zz", "#__proto__", "#<img src=x>:R1", f"#{BIG}:R99999999"])
def test_any_address_shows_a_page(browser, html, fragment):
    browser.open(html, fragment)
    assert len(browser.texts("h1")) == 1


def test_hostile_text_stays_text(browser, small, small_patch, tmp_path):
    name = "lib/zstd/<img src=x onerror=alert(1)>#%&:R1.h"
    patch = with_diff(small_patch, new_file(name, "</script><script>window.hacked=1</script>"))
    patch = swap(patch, "[PATCH] zstd:", "[PATCH] </title><script>window.hacked=1</script> zstd:")
    (tmp_path / "x.html").write_text(page.render(small.review(patch)))
    browser.open(tmp_path / "x.html")
    browser.run("document.querySelectorAll('details').forEach((node) => { node.open = true; })")
    browser.settle()
    shown = HOSTILE.replace("\u202e", "<U+202E>").replace("\x1b", "<U+001B>")
    assert shown in browser.texts("td") and browser.texts("#subject")[0].startswith("</title>")
    assert browser.texts("#badge") == ["✕ not explained"]
    count = "document.querySelectorAll('img, script').length"
    assert browser.run(count) == 2
    browser.click(".card.fails a")
    assert browser.texts("h1") == [name]
    assert browser.texts(".code.k-unexplained") == ["</script><script>window.hacked=1</script>"]
    browser.click('nav a[title$="debug.c"]')
    assert f"/* {shown} */" in browser.texts(".code")
    assert browser.run(count) == 2 and browser.run("window.hacked") is None


def test_the_policy_would_stop_a_request(started, html):
    started.open(html)
    started.run("fetch('data:,x').catch(() => null)")
    started.settle()
    assert "Content Security Policy" in str(started.complaints())


def results(digest, kernel):
    side = BuildFigures(True, 0, 300_000, (Frame("lib/zstd/a.c", "f", 900),), False, "/private/log")
    after = replace(side, code_bytes=350_000)
    build = BuildResult(
        "i386", "gcc", "modules", 1, "passed", "", side, after, 1024, False, (), {}, {}, {}
    )
    steps = (StepResult("zstd", digest),)
    figures = Figures(3.0, Speed(300, 1), Speed(900, 1), 1 << 20, 1 << 17)
    changes = SpeedChange(-2.0, -2.5, -1.5, True, 10), SpeedChange(0.2, -1.0, 1.0, False, 10)
    row = CaseFigures("<b>btrfs</b>", "zstd", 3, figures, figures, *changes)
    return {
        "verify": Verification(
            digest, kernel, steps, (build,), (), (), (), "freeze verify", "/private", "zstd"
        ),
        "bench": Benchmark(
            digest,
            kernel,
            "x86_64",
            "gcc",
            "a CPU",
            "text",
            1 << 20,
            3.0,
            "freeze bench",
            "/private",
            rows=(row,),
        ),
    }


def test_results_are_plotted_and_only_for_their_own_diff(browser, small, small_patch, tmp_path):
    submission = small.submit(small_patch)
    digest = changes_digest(submission.tree, submission.changes)
    words = [*small.words, "-o", tmp_path / "x.html"]
    for command, result in results(digest, submission.tree.version).items():
        (tmp_path / command).write_text(
            json.dumps({"schema": 1, "command": command, **result.as_json()})
        )
        words += ["--attach", tmp_path / command]
    other = small.save(swap(small_patch, "return 42", "return 43"))
    assert "another diff" in freeze("review", *words, "--patch", other, expect=2).err
    assert not (tmp_path / "x.html").exists()
    assert (
        "\nTested\n" in freeze("review", *words, "--patch", small.save(small_patch), expect=0).out
    )
    assert "/private" not in (tmp_path / "x.html").read_text()
    browser.open(tmp_path / "x.html")
    assert len(browser.texts("svg")) == 6
    wanted = {"<b>btrfs</b>, level 3", "-2.0%", "300,000 → 350,000", "limit 1,024 (900 → 900)"}
    assert wanted <= set(browser.texts("svg text"))


def test_real_results_show_their_figures_from_before_and_what_is_flagged(browser, toy):
    toy.add_kbuild()
    toy.commit_upstream("Shorten the runs", "src/toy.h", "RUN 255", "RUN 4")
    toy.run("import", "--tag", "HEAD", "--no-cleanups", "-o", toy.patch, expect=0)
    (toy.root / "corpus").write_bytes(bytes(range(256)) * 512)
    patch = "--patch", toy.patch
    verified = toy.run("verify", *patch, "--json", expect=0)
    timed = toy.run("bench", *patch, "--corpus", "corpus", "--rounds", "10", "--json", expect=1)
    (toy.root / "verify.json").write_text(verified.out)
    (toy.root / "bench.json").write_text(timed.out)
    attached = "--attach", "verify.json", "--attach", "bench.json"
    toy.run("review", *patch, *attached, "-o", "page.html", expect=1)
    browser.open(toy.root / "page.html")

    build = verified.json["builds"][0]
    sides = build["before"], build["after"]
    sizes = " → ".join(f"{side['code_bytes']:,}" for side in sides)
    frames = " → ".join(f"{max(each['bytes'] for each in side['frames']):,}" for side in sides)
    limit = f"{build['frame_limit']:,}"
    assert browser.texts(".figures tr:nth-child(2) td")[4:7] == [sizes, frames, limit]
    assert f"limit {limit} ({frames})" in browser.texts("svg text")

    rows = timed.json["rows"]
    assert len(browser.texts(".soft + .figures tr")) == 1 + len(rows)
    ratios = f"{rows[0]['before']['ratio']:.3f} → {rows[0]['after']['ratio']:.3f} flagged"
    assert ratios in browser.texts(".figures .bad") and ratios in browser.texts("svg .worse text")
    browser.resize(390, 844)
    too_wide = "[...document.querySelectorAll('.figures')].some(n => n.scrollWidth > n.clientWidth)"
    assert not browser.run(too_wide)


def test_a_failed_result_is_a_finding_of_its_own(small, small_patch):
    submission = small.submit(small_patch)
    digest = changes_digest(submission.tree, submission.changes)
    bench = results(digest, submission.tree.version)["bench"]
    slower = replace(bench, findings=(Finding("slower", "btrfs level 3 is slower"),))
    result = review(submission, small.request(), [slower])
    assert result.explained and not result.ok and "is slower" in said(result, "results")
