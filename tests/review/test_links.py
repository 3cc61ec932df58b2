"""In real Chromium: from each item and each function to its line."""

import re
import shutil
from dataclasses import replace

import pytest

from freeze_tool.audit.excerpt import visible
from freeze_tool.kbuild.runs import changes_digest
from freeze_tool.review.run import review
from freeze_tool.support.errors import Finding
from tests.review.support import GCC_11, HIST, points, saved_page, swap
from tests.review.test_page import results
from tests.support.run import freeze
from tests.support.toy import Toy

PACK = "lib/toy/pack.c"
# What is marked, and whether a reader can see it.
MARKED = """(() => {
    const node = document.querySelector(".here"), frame = document.querySelector("main");
    const [box, around] = [node, frame].map((each) => each?.getBoundingClientRect());
    return {
        file: document.querySelector(".file-head h1")?.textContent ?? "",
        numbers: [...node?.querySelectorAll(".n") ?? []].map((n) => Number(n.textContent)),
        text: (node?.querySelector(".code") ?? node)?.textContent,
        seen: Boolean(box) && box.bottom > around.top + 40 && box.top < around.bottom,
        status: document.querySelector("#status").textContent,
    };
})()"""
# A macro, a function or a type, as its definition names it.
DEFINES = r"^\s*#\s*define {0}\b|^(\w.*\W)?{0}\s*\(|\}} {0};"
OPEN_ALL = "document.querySelectorAll('details').forEach((node) => { node.open = true; })"


def follow_all(browser, html):
    """Each link to a line on the overview, and a sample: its text, its place and what it marks."""
    browser.open(html)
    browser.run(OPEN_ALL)
    browser.settle()
    # Each link is put back in the page to be clicked, which saves drawing the overview each time.
    # Layout and the browser's history are what costs, so only the sample has them.
    return browser.run(f"""(() => {{
        const links = [...document.querySelectorAll("main a")].filter((a) => /:[LR]/.test(a.hash));
        links.sort((a, b) => a.hash.localeCompare(b.hash));
        const follow = (a) => {{
            document.querySelector("header").append(a);
            a.click();
            a.remove();
            return [a.textContent, a.hash, {MARKED}];
        }};
        document.body.style.display = "none";
        history.pushState = history.replaceState = () => {{}};
        const all = links.map(follow);
        delete history.pushState, delete history.replaceState;
        document.body.style.display = "";
        const step = Math.ceil(links.length / 12);
        return [all, links.filter((a, at) => at % step === 0).map(follow)];
    }})()""")


def check_links(browser, html, result):
    """The marked row must be that line of the real file, and hold the name that was clicked."""
    files = {file.path: file for file in (*result.files, *result.untouched)}
    # A kernel change is named for its function too, but links to its own line.
    api = [link for point in points(result, "api") for link in point.links]
    definitions = {(each.name, each.path, each.line) for each in (*result.functions, *api)}
    backported = {
        (link.name, link.path, link.line)
        for point in points(result, "dropped")
        for link in point.links
        if link.name.isidentifier()
    }
    followed, sample = follow_all(browser, html)
    assert sample and [address for _, address, marked in sample if not marked["seen"]] == []
    for label, address, marked in followed:
        path, side, line = re.match(r"#(.*):([LR])(\d+)", address).groups()
        text = files[path].before if side == "L" else files[path].after
        assert marked["file"] == path, address
        assert marked["numbers"][side == "R"] == int(line), address
        assert marked["text"] == visible(text.split("\n")[int(line) - 1]), address
        # A macro may paste a function's name together, and then the line is the macro's use.
        if (label, path, int(line)) in definitions and re.search(rf"\b{label}\s*[(;,=)]", text):
            assert label in marked["text"] or re.match(r"\s*[A-Z][A-Z_0-9]+\(", marked["text"])
        if (label, path, int(line)) in backported:
            assert re.search(DEFINES.format(label), marked["text"]), (label, marked["text"])
    return followed


def walk(browser, html, result):
    """What each press of `e` marks, once round."""
    total = sum(len(p.links) or 1 for section in result.sections for p in section.points)
    browser.open(html)
    seen = []
    for number in range(1, total + 1):
        browser.press("e")
        seen.append(browser.run(MARKED))
        assert seen[-1]["seen"] and f"{number} of {total}." in seen[-1]["status"], seen[-1]
    return seen


def test_every_link_lands_on_the_line_that_it_names(browser, html, real_review):
    followed = check_links(browser, html, real_review)
    assert len(followed) > len(real_review.functions) > 500
    assert sum("not changed by the patch" in marked["status"] for *_, marked in followed) > 80


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("ZSTD_BT_SEARCH_FN", "#define ZSTD_BT_SEARCH_FN(dictMode, mls)"),
        ("searchMethod_e", "typedef enum { search_hashChain=0"),
        ("ZSTD_searchMax", "FORCE_INLINE_TEMPLATE size_t ZSTD_searchMax("),
        ("ZSTD_LazyVTable", "already upstream, where it is gone: searchMax_f, ZSTD_LazyVTable"),
    ],
)
def test_a_backported_name_opens_at_its_definition_or_says_it_is_gone(browser, html, name, line):
    browser.open(html)
    browser.click(".point a", name)
    marked = browser.run(MARKED)
    assert marked["file"].endswith("zstd_lazy.c") and marked["seen"] and line in marked["text"]


def test_the_status_bar_calls_each_item_what_the_overview_does(browser, html, real_review):
    browser.open(html)
    browser.press("e")
    assert "Kernel changes dropped: FSE_DecompressWksp: superseded" in browser.texts("#status")[0]
    names = [link.name for point in points(real_review, "dropped") for link in point.links]
    said = browser.run(f"""Array.from({{length: {len(names)}}}, () => {{
        dispatchEvent(new KeyboardEvent("keydown", {{key: "e"}}));
        return document.querySelector("#status div").textContent;
    }})""")
    assert len(names) > 20
    for name, status in zip(names, said, strict=True):
        assert re.search(rf"\. Already upstream(, where it is gone)?: {name}$", status)


def test_a_line_outside_the_diff_is_shown_in_its_context(browser, small_review, tmp_path):
    (file,) = (file for file in small_review.files if file.path == HIST)
    assert all(row.new != 40 for hunk in file.hunks for row in hunk)
    browser.open(saved_page(small_review, tmp_path), f"#{HIST}:R40")
    lines = file.after.split("\n")
    assert browser.texts(".hunk:has(.here) .code") == lines[27:52]
    assert browser.run(MARKED)["text"] == lines[39]
    browser.click(".fold")
    assert browser.texts(".code")[:52] == lines[:52]


@pytest.mark.parametrize("place", [f"{HIST}:R9999", "lib/absent.c"])
def test_a_line_that_does_not_exist_marks_no_other(browser, small_review, tmp_path, place):
    browser.open(saved_page(small_review, tmp_path), f"#{place}")
    assert not browser.texts(".here")
    assert f"There is no {place.replace('R', '')}" in browser.texts("#status")[0]


def test_a_kept_change_opens_at_the_kernels_line(browser, html, small_review, tmp_path):
    """The line is in the first patch's diff, and outside the second's."""
    for page in (html, saved_page(small_review, tmp_path)):
        browser.open(page)
        browser.click(f'.point a[href^="#{GCC_11}"]')
        assert "__GNUC__ >= 11" in browser.run(MARKED)["text"]
        assert browser.texts(".here .why.k-kept")[0].startswith("kernel change DYNAMIC_BMI2")


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("zstd_cctx_set_param", "size_t zstd_cctx_set_param("),
        ("ZSTD_customFree", "EXPORT_SYMBOL_GPL(ZSTD_customFree);"),
    ],
)
def test_a_new_wrapper_and_a_removed_export_can_be_clicked(browser, html, name, line):
    browser.open(html)
    browser.click(".point a", name)
    assert browser.run(MARKED)["text"].startswith(line)


def test_the_keys_walk_every_item_even_in_a_file_that_the_patch_omits(browser, tiny):
    result = tiny.review(tiny.make("--no-cleanups"))
    assert PACK not in [file.path for file in result.files]
    seen = walk(browser, saved_page(result, tiny.scratch), result)
    assert any(each["file"] == PACK and "if (!src)" in each["text"] for each in seen)
    # An item with no file is shown where it is listed.
    assert any(not each["file"] and "--no-cleanups" in each["text"] for each in seen)
    browser.press("e")
    assert browser.run(MARKED) == seen[0]
    browser.press("E")
    assert browser.run(MARKED) == seen[-1]


def test_a_resolution_opens_at_the_authors_text(browser, toy, tiny):
    toy.commit_kernel("Want more room", PACK, "made < 2", "made < 3")
    toy.commit_upstream("Want even more", "src/pack.c", "made < 2", "made < 4")
    answers = toy.root / "resolutions.toml"
    words = "--tag", "HEAD", "--no-cleanups", "--resolutions", answers
    toy.run("import", *words, "-o", toy.patch, expect=1)
    head, mark, text = answers.read_text().partition("\ntext = ")
    answers.write_text(swap(head, 'take = ""', 'take = "text"') + mark + swap(text, "< 4", "< 5"))
    result = tiny.review(tiny.make(*words))
    page = saved_page(result, toy.root)
    check_links(browser, page, result)
    seen = [each for each in walk(browser, page, result) if "Resolutions" in each["status"]]
    assert "made < 3" in seen[0]["text"] and "made < 5" in seen[1]["text"]
    assert "resolution TOY_pack" in seen[1]["status"]


def test_another_kernels_change_opens_at_its_line(browser, toy, tiny):
    other = Toy(toy.root / "other")
    shutil.copytree(toy.kernel, other.kernel)
    other.commit_kernel("Linux 9.5", "Makefile", "PATCHLEVEL = 0", "PATCHLEVEL = 5")
    other.commit_kernel("Leave some slack", PACK, "return 2 * size;", "return 2 * size + 16;")
    result = tiny.review(tiny.make("--no-cleanups", "--from-kernel", other.kernel))
    page = saved_page(result, toy.root)
    check_links(browser, page, result)
    (seen,) = (each for each in walk(browser, page, result) if "another kernel" in each["status"])
    assert seen["text"].strip() == "return 2 * size + 16;" and "from Linux 9.5" in seen["status"]


def test_a_series_is_one_page_and_its_cleanups_open_at_their_lines(browser, small, tmp_path):
    freeze("import", *small.words, "--tag", "v1.5.3", "--series", "-o", tmp_path / "s", expect=0)
    result = small.review("".join(mail.read_text() for mail in sorted(tmp_path.glob("s/*.patch"))))
    page = saved_page(result, tmp_path)
    followed = check_links(browser, page, result)
    cleanups = [marked for label, _, marked in followed if label.startswith("fs/")]
    assert len(cleanups) == 2 and all("kmap" in marked["text"] for marked in cleanups)
    subjects = [subject for subject, _ in result.patches]
    assert len(subjects) > 1 and all(subjects[0] not in marked["status"] for marked in cleanups)
    browser.open(page)
    assert browser.texts(".patches a") == subjects
    browser.click(".patches a", subjects[-1])
    assert browser.texts("nav details a") and browser.texts("h1")[0].startswith("fs/")
    assert not browser.texts('nav a[title^="lib/"]')


def test_a_failed_results_line_and_an_unexplained_one(browser, small, small_patch, tmp_path):
    submission = small.submit(swap(small_patch, "return 42", "return 43"))
    digest = changes_digest(submission.tree, submission.changes)
    findings = (
        Finding("warning", "unused variable", "lib/zstd/common/cpu.h", 20),
        Finding("warning", "outside the tree", "../../../../../../../../etc/hostname", 1),
    )
    failed = replace(results(digest, submission.tree.version)["verify"], findings=findings)
    result = review(submission, small.request(), [failed])
    assert not any(".." in file.path for file in result.untouched)
    followed = check_links(browser, saved_page(result, tmp_path, [failed]), result)
    marked = {label.partition(":")[0]: each for label, _, each in followed}
    assert "unused variable" in marked["lib/zstd/common/cpu.h"]["status"]
    assert "return 43" in marked["lib/zstd/common/zstd_common.c"]["text"]
