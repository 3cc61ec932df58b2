"""`freeze review` of what `freeze pick` wrote."""

import pytest

from tests.pick.histories import RUN_LENGTH, commit, rework_and_fix
from tests.review.support import World, points, saved_page, swap
from tests.review.test_links import MARKED, PACK, check_links, walk
from tests.support.run import git


@pytest.fixture(scope="module")
def picked(shared_toy, tmp_path_factory):
    """Three picks as one mailbox. The second edits the first's line, and the third is adapted."""
    toy = shared_toy.copy(tmp_path_factory.mktemp("picked") / "toy")
    rework, _, fix = rework_and_fix(toy)
    commit(toy, "Rename", *[("src/pack.c", "TOY_runLength", "TOY_countRun")] * 2)
    guard = "    if (!left)\n        return 0;\n"
    last = commit(
        toy, "Fix an empty run\n\nIt read on.", ("src/pack.c", RUN_LENGTH, guard + RUN_LENGTH)
    )
    toy.run("pick", rework, fix, last, "-o", toy.root / "series", "-s", expect=0)
    mbox = "".join(path.read_text() for path in sorted((toy.root / "series").iterdir()))
    return toy, World(toy.upstream, toy.kernel, toy.root, toy.recipe), mbox


def test_each_line_is_explained_by_its_commit_and_the_links_land(picked, browser, tmp_path):
    _, world, mbox = picked
    result = world.review(mbox)
    assert result.ok and not result.caveats
    assert [(row.sign, row.text.strip(), row.origin.detail) for row in result.files[0].changed] == [
        ("-", "return 2 * size;", "Add a margin"),
        ("+", "return 2 * size + 2;", "Fix the margin"),
        ("+", "if (!left)", "Fix an empty run"),
        ("+", "return 0;", "Fix an empty run"),
    ]
    html = saved_page(result, tmp_path)
    followed = check_links(browser, html, result)
    assert {"TOY_bound", "TOY_runLength"} <= {label for label, _, _ in followed}
    browser.open(html)
    browser.click(f'.point a[href^="#{PACK}"]')
    (point,) = points(result, "adapted")
    assert point.lines[0] == "+if (!left)" == "+" + browser.run(MARKED)["text"].strip()
    assert "not changed by the patch" not in browser.run(MARKED)["status"]


def test_the_page_says_which_of_the_patches_to_one_file_each_line_is_in(picked, browser, tmp_path):
    _, world, mbox = picked
    browser.open(saved_page(world.review(mbox), tmp_path))
    assert browser.texts("#subject") == ["A series of 3 patches"]
    subjects = ["Add a margin", "Fix the margin", "Fix an empty run"]
    listed = browser.texts(".patches a")
    assert [each.rpartition(": ")[2] for each in listed] == subjects
    lines = [["return 2 * size;"], ["return 2 * size + 2;"], ["if (!left)", "return 0;"]]
    for number, (subject, own) in enumerate(zip(listed, lines, strict=True), 1):
        browser.click(".patches a", subject)
        shown = browser.texts(":is(.code.add, .code.del):not(.muted)")
        assert [line.strip() for line in shown] == own
        assert browser.texts(".here .patch") == [f"{number}/3"]
        assert subject in browser.texts("#status")[0]
        browser.back()


def test_side_by_side_the_origin_is_that_of_the_filtered_line(picked, browser, tmp_path):
    """The first pick removes the line on the left, and the second writes the one on the right."""
    _, world, mbox = picked
    browser.open(saved_page(world.review(mbox), tmp_path), "#?layout=split")
    for subject in ("Add a margin", "Fix the margin"):
        browser.click(".overview > .card:last-child tr:has(a) a", picked[0].commit_of(subject)[:12])
        # The marked line always names its own origin, so the mark is taken off.
        browser.click(f'nav a[title="{PACK}"]')
        (why,) = browser.texts(".row:has(.del):has(.add) .why")
        assert why.endswith(subject)
        browser.press("o")


def test_a_picks_resolution_opens_at_the_authors_text(browser, toy, tiny):
    toy.commit_kernel("Want more room", PACK, "made < 2", "made < 3")
    fix = toy.commit_upstream("Want even more", "src/pack.c", "made < 2", "made < 4")
    answers = toy.root / "resolutions.toml"
    words = fix, "--resolutions", answers, "-o", toy.patch
    toy.run("pick", *words, expect=1)
    head, mark, text = answers.read_text().partition("\ntext = ")
    answers.write_text(swap(head, 'take = ""', 'take = "text"') + mark + swap(text, "< 4", "< 5"))
    toy.run("pick", *words, expect=0)
    result = tiny.review(toy.patch.read_text())
    seen = walk(browser, saved_page(result, toy.root), result)
    resolved = [each["text"] for each in seen if "Resolutions" in each["status"]]
    assert len(resolved) == 2 and all("made < 5" in text for text in resolved)


@pytest.mark.parametrize(
    ("old", "new", "section", "said"),
    [
        ("+    if (!left)", "+    if (left)", "unexplained", "+    if (left)"),
        # The next patch takes this line out again, but it would be in the history.
        ("size + 1;", "size + 7;", "unexplained", "+    return 2 * size + 7;"),
        ("It read on.", "It is harmless.", "claims", "+It is harmless."),
        ("\nFrom: ", "\nFrom: Other <other@example.org>\nX-Was: ", "claims", "other@example.org"),
        ("Freeze-Version", "Freeze-Options: --no-cleanups\nFreeze-Version", "claims", "lacks"),
    ],
)
def test_tampering_is_found(picked, old, new, section, said):
    _, world, mbox = picked
    assert old in mbox
    result = world.review(mbox.replace(old, new))
    assert not result.ok
    assert any(said in "\n".join([p.text, *p.lines]) for p in points(result, section))


def test_a_patch_that_names_another_commit_or_none(picked):
    toy, _, mbox = picked
    named = f"Freeze-Pick: id={toy.commit_of('Fix an empty run')}\n"
    other = f"Freeze-Pick: id={toy.commit_of('Count from two')}\n"
    for trailer in (other, ""):
        toy.patch.write_text(swap(mbox, named, trailer))
        done = toy.run("review", "--patch", toy.patch, "--json", expect=1).json
        assert done["kinds"]["unexplained"] == 2


def test_picks_that_are_committed(picked, tmp_path):
    toy = picked[0].copy(tmp_path / "toy")
    git(toy.kernel, "am", *sorted((toy.root / "series").iterdir()))
    done = toy.run("review", "--commit", "HEAD~3..HEAD", expect=0)
    assert "regenerating the pick gives the same files" in " ".join(done.out.split())


def test_a_small_fix_is_given_no_share_of_over_100_percent(picked):
    toy, _, _ = picked
    text = toy.run("review", "--patch", toy.root / "series", expect=0).text
    assert "Needs eyes: " in text and "% of the patch" not in text
