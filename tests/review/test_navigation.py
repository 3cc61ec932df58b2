"""In real Chromium: keys, history, addresses, the search, and who can read the page."""

from itertools import pairwise

import pytest

from tests.review.support import GCC_11
from tests.review.test_links import MARKED, OPEN_ALL

LONG = "lib/zstd/common/fse_decompress.c"
TOP = "document.querySelector('main').scrollTop"
FOCUS = "document.activeElement.dataset.kind ?? document.activeElement.textContent"
# The worst ratio, as WCAG defines it, of any text to the colour behind it.
WORST_CONTRAST = """(() => {
    const channels = (colour) => colour.match(/[\\d.]+/g).map(Number);
    const linear = (v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4);
    const weights = [0.2126, 0.7152, 0.0722];
    const light = (c) => weights.reduce((sum, w, at) => sum + w * linear(c[at] / 255), 0.05);
    let worst = [21];
    for (const node of document.body.querySelectorAll("*")) {
        const texts = [...node.childNodes].filter((n) => n.nodeType === 3 && n.data.trim());
        if (!texts.length || !node.checkVisibility()) continue;
        let [opacity, behind] = [1, null];
        for (let each = node; each; each = each.parentElement) {
            const style = getComputedStyle(each);
            opacity *= style.opacity;
            const paint = channels(style.backgroundColor);
            if (paint[3] !== 0) behind ??= paint;
        }
        const own = channels(getComputedStyle(node)[node instanceof SVGElement ? "fill" : "color"]);
        const ink = own.map((value, at) => value * opacity + behind[at] * (1 - opacity));
        const ratio = Math.max(light(ink) / light(behind), light(behind) / light(ink));
        if (ratio < worst[0]) worst = [ratio, node.outerHTML.slice(0, 200)];
    }
    return worst;
})()"""


@pytest.mark.parametrize("key", "jk")
def test_after_scrolling_a_key_moves_from_what_is_on_screen(browser, html, key):
    browser.open(html, f"#{LONG}")
    browser.press("j")
    browser.run(f"{TOP} = 2500")
    # The first line of each change, and how far down the file it is.
    starts = browser.run("""[...document.querySelectorAll(".row")]
        .filter((row) => row.querySelector(".add, .del"))
        .filter((row) => !row.previousElementSibling?.querySelector(".add, .del"))
        .map((row) => [row.getBoundingClientRect().top, row.querySelector(".code").textContent])""")
    edge = browser.run("document.querySelector('.file-head').getBoundingClientRect().bottom")
    above = [text for top, text in starts if top < edge - 1]
    assert len(above) > 3
    browser.press(key)
    assert browser.run(MARKED)["text"] == (starts[len(above)][1] if key == "j" else above[-1])


@pytest.mark.matrix
def test_a_held_key_keeps_moving_and_the_address_catches_up(browser, html):
    """Chromium ignores changes of address beyond 200 in ten seconds."""
    browser.open(html, f"#{GCC_11}")
    marks = browser.run("""Array.from({length: 250}, (_, at) => {
        dispatchEvent(new KeyboardEvent("keydown", {key: at < 2 || at % 2 ? "j" : "k"}));
        return [...document.querySelectorAll(".here a.n")].at(-1).hash;
    })""")
    assert all(one != other for one, other in pairwise(marks))
    browser.press("j")
    browser.run("""new Promise((done) => setInterval(() => {
        if ([...document.querySelectorAll(".here a.n")].at(-1).hash === location.hash) done();
    }, 100))""")


def test_back_returns_to_the_list_open_and_at_the_same_place(browser, html):
    browser.open(html)
    browser.click("summary", "changed")
    link = "[...document.querySelectorAll('.names a')].find(a => a.text == 'ZSTD_decompressFrame')"
    browser.run(f"{link}.scrollIntoView({{block: 'center'}})")
    before = browser.run(f"{link}.getBoundingClientRect().top")
    browser.run(f"{link}.click()")
    browser.press("jjn")
    browser.back()
    assert browser.run(f"{link}.checkVisibility()")
    assert browser.run(f"{link}.getBoundingClientRect().top") == before


@pytest.mark.parametrize("key", "ejn")
def test_back_after_moving_by_key_stays_on_the_page(browser, html, key):
    browser.open(html)
    browser.press(key * 2)
    assert browser.texts(".file-head")
    browser.back()
    assert browser.texts("h1")[0].startswith("Every line")


def test_back_returns_to_the_same_place_in_a_file(browser, html):
    browser.open(html, f"#{LONG}")
    browser.run(f"{TOP} = 1500")
    browser.click(f'nav a[title="{GCC_11}"]')
    browser.back()
    assert browser.texts("h1") == [LONG] and browser.run(TOP) == 1500


def view(browser):
    """What is chosen, and where on the screen the first visible line is."""
    first = """[...document.querySelectorAll(".row, .point")]
        .map((node) => [node.textContent, Math.round(node.getBoundingClientRect().top)])
        .find(([, top]) => top > 150)"""
    return browser.texts("h1, #status, #filters [aria-pressed=true]"), browser.run(first)


@pytest.mark.parametrize("kind", ["upstream", "cleanup"], ids=["same file", "another file"])
def test_back_takes_a_filter_off_and_returns_to_the_same_place(browser, html, kind):
    browser.open(html)
    browser.click(f'nav a[title="{LONG}"]')
    browser.run(f"{TOP} = 1500")
    before = view(browser)
    browser.click(f'[data-kind="{kind}"]')
    assert view(browser) != before
    browser.back()
    assert view(browser) == before


def test_a_reload_keeps_the_place_the_item_and_the_way_back(browser, html):
    browser.open(html)
    browser.click("summary", "changed")
    browser.run(f"{TOP} += 200")
    on_the_overview = view(browser)
    browser.press("eeee")
    browser.click(".fold")
    browser.run(f"{TOP} += 700")
    before = view(browser)
    browser.reload()
    assert view(browser) == before
    browser.press("e")
    assert "Needs eyes, 5 of" in browser.texts("#status")[0]
    browser.back()
    assert view(browser) == on_the_overview


@pytest.mark.parametrize(
    ("by", "key"),
    [("mouse", "PageDown"), ("mouse", " "), ("key", "PageDown")],
)
def test_the_code_scrolls_after_a_filter_is_chosen(browser, html, by, key):
    browser.open(html, f"#{LONG}")
    if by == "mouse":
        browser.click('[data-kind="upstream"]')
    else:
        browser.run("document.querySelector('[data-kind=upstream]').focus()")
        browser.press(["Enter"])
    browser.press([key])
    assert browser.run(TOP) > 300 and "kinds=upstream" in browser.run("location.hash")


def test_a_search_for_a_function_finds_its_definition_and_its_uses(browser, html, real_review):
    name = "ZSTD_copyRawBlock"
    (file,) = (file for file in real_review.files if name in (file.after or ""))
    browser.open(html)
    browser.press(f"/{name}")
    assert browser.texts("nav .name") == [file.path.rpartition("/")[2]]
    uses = {line.strip() for line in file.after.split("\n") if name in line}
    assert len(uses) > 2 and uses <= set(browser.texts("nav details .hit .mono"))
    browser.press(["Enter"])
    assert browser.run(MARKED)["text"].startswith(f"static size_t {name}(")
    body = file.after[file.after.index(f"static size_t {name}(") :].partition("\n}")[0]
    assert body in "\n".join(browser.texts(".code:not(.del)"))
    last = browser.texts("nav details .hit .mono")[-1]
    browser.click("nav details .hit", last)
    assert browser.run(MARKED)["text"].strip() == last


# The height that is left for code, and whatever is cut off or would scroll sideways.
ROOM = """(() => {
    const box = (selector) => document.querySelector(selector).getBoundingClientRect();
    const parts = [...document.querySelectorAll("html, header, footer, main, .code, .why")];
    const sliced = (n) => !n.matches("main") && n.scrollHeight > n.clientHeight;
    const cut = parts.filter((n) => n.scrollWidth > n.clientWidth || sliced(n));
    const head = document.querySelector(".file-head")?.offsetHeight ?? 0;
    return [(box("main").height - head) / innerHeight, cut.map((n) => n.outerHTML.slice(0, 80))];
})()"""


@pytest.mark.parametrize("window", [(390, 844), (1280, 800, 2)], ids=["phone", "200%"])
def test_a_small_window_shows_code_with_nothing_cut(browser, html, window):
    browser.resize(*window)
    browser.open(html)
    assert browser.run(ROOM)[1] == []
    # The first item has the longest status.
    for keys in ("e", "s", "E"):
        browser.press(keys)
        share, cut = browser.run(ROOM)
        assert share > 0.6 and cut == [] and browser.run(MARKED)["seen"]
    browser.click("#show-files")
    browser.click('[data-kind="kept"]')
    browser.click(f'nav a[title="{GCC_11}"]')
    assert browser.texts("h1") == [GCC_11] and browser.texts("#show-files") == ["Filtered"]
    assert not browser.run("document.querySelector('nav').checkVisibility()")


def test_a_finding_is_on_a_laptops_first_screen(browser, tampered_html):
    browser.resize(1366, 650)
    browser.open(tampered_html)
    assert "return 43" in browser.texts(".card.fails .add")[0]
    finding, canvas, frame = (
        browser.run(f"document.querySelector('{selector}').getBoundingClientRect().toJSON()")
        for selector in (".card.fails", "canvas", "main")
    )
    assert finding["bottom"] < min(canvas["top"], frame["bottom"])


def test_a_copied_link_gives_the_same_view(browser, html):
    def screen():
        parts = ("nav .name", ".code:not(.muted)", ".here", "#filters [aria-pressed=true]")
        return [browser.texts(part) for part in parts]

    browser.open(html, f"#{GCC_11}")
    browser.click('[data-kind="rule"]')
    browser.press([*"s/common", "Tab"])
    browser.click('.row:has(.k-rule) a.n[href*=":R"]')
    by_kind = browser.run("document.querySelector('.here a[href*=\":R\"]').hash"), screen()
    browser.open(html)
    browser.click(".overview > .card:last-child a")
    by_commit = browser.run("location.hash"), screen()
    for address, before in (by_kind, by_commit):
        browser.open(html, address)
        assert screen() == before and before[3] != ["All origins"]


def test_a_search_for_something_absent_says_so_and_offers_a_way_out(browser, html):
    browser.open(html)
    every = browser.texts("nav .name")
    browser.press([*"/<b>nowhere", "Enter"])
    assert browser.texts(".nothing p") == ["No file has “<b>nowhere” in its path or its lines."]
    browser.click(".nothing button")
    assert browser.texts("nav .name") == every and not browser.texts(".nothing")
    # The file exists, and it is the filter that hides it.
    browser.click('[data-kind="cleanup"]')
    browser.press("/huf")
    browser.click(".nothing button", "Show all origins")
    assert "huf.h" in browser.texts("nav .name")


@pytest.mark.parametrize("place", ["", f"#{LONG}"])
def test_a_filter_used_by_keyboard_keeps_the_focus(browser, html, place):
    """In the file nothing passes, so another is shown."""
    browser.open(html, place)
    browser.run("document.querySelector('[data-kind=dropped]').focus()")
    browser.press(["Tab", "Enter"])
    assert browser.run(FOCUS) == "cleanup"
    assert browser.texts("nav .name") == ["file.c", "file_direct.c"]
    browser.press(["Enter"])
    assert browser.run(FOCUS) == "cleanup" and len(browser.texts("nav .name")) > 50


@pytest.mark.parametrize("layout", ["", "?layout=split"])
def test_a_narrow_window_still_names_the_origins(browser, html, layout):
    browser.resize(400, 800)
    browser.open(html, f"#{GCC_11}{layout}")
    cut_off = """[...document.querySelectorAll(".why:not(:empty), main, body")]
        .filter((n) => n.scrollWidth > n.clientWidth || n.clientWidth < 300).length"""
    assert len(browser.texts(".why b")) > 3 and browser.run(cut_off) == 0


def test_all_text_has_a_contrast_of_4_5_to_1(browser, html, tampered_html):
    views = [(html, ""), (html, f"#{LONG}:R20"), (html, f"#{GCC_11}?kinds=kept")]
    views += [(tampered_html, ""), (html, f"#{GCC_11}?find=DYNAMIC_BMI2")]
    for page, address in views:
        browser.open(page, address)
        browser.run(OPEN_ALL)
        for key in ("", "e"):
            browser.press(key)
            for theme in ("light", "dark"):
                browser.theme(theme)
                ratio, *where = browser.run(WORST_CONTRAST)
                assert ratio >= 4.5, (theme, where)
