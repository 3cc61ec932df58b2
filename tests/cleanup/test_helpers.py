"""What the tree has is read from the tree."""

import pytest

from freeze_tool.cleanup.spatch import find_helpers
from tests.cleanup.support import CASES, HIGHMEM, cleaned, function_text, real_tree

ZERO_TAIL = (CASES / "convert_zero_tail.c").read_text()


@pytest.mark.parametrize(
    ("version", "flushing", "others"),
    [
        ("5.10", "", "memcpy_from_page memcpy_to_page"),
        ("6.1", "memcpy_to_page memzero_page", "memcpy_from_page memcpy_page memset_page"),
        (
            "6.12",
            "memcpy_to_folio memcpy_to_page memzero_page",
            "memcpy_from_folio memcpy_from_page memcpy_page memset_page",
        ),
    ],
)
def test_real_kernels(version, flushing, others):
    found = find_helpers(real_tree(version))
    assert sorted(name for name in found if found[name].flush) == flushing.split()
    assert sorted(name for name in found if not found[name].flush) == others.split()


def with_memzero(change):
    header = real_tree("6.1").read(HIGHMEM)
    helper = function_text(header, "memzero_page")
    assert change(helper) != helper
    return cleaned(ZERO_TAIL, highmem=header.replace(helper, change(helper)))[1]


@pytest.mark.parametrize(
    "flush",
    [
        "",
        "/* flush_dcache_page(page); */",
        "if (len) flush_dcache_page(page);",
        "if (!len) return; flush_dcache_page(page);",
        "\n#ifdef CONFIG_X\nflush_dcache_page(page);\n#endif\n",
    ],
)
def test_a_flush_stays_unless_the_helper_always_flushes(flush):
    text = with_memzero(lambda helper: helper.replace("flush_dcache_page(page);", flush))
    assert "\tmemzero_page(page, off, PAGE_SIZE - off);\n\tflush_dcache_page(page);\n" in text


@pytest.mark.parametrize(
    "change",
    [
        lambda helper: "",
        lambda helper: f"#ifdef CONFIG_X\n{helper}\n#endif",
        lambda helper: helper.replace("size_t len", "u8 len"),
        lambda helper: helper.replace("kmap_local_page", "kmap"),
    ],
)
def test_memset_page_stands_in_for_an_unusable_memzero_page(change):
    expected = "\tmemset_page(page, off, 0, PAGE_SIZE - off);\n\tflush_dcache_page(page);\n"
    assert expected in with_memzero(change)


def test_an_absent_helper_is_the_reason():
    result, text = cleaned(ZERO_TAIL, "5.10")
    assert text == ZERO_TAIL
    assert [left.reason for left in result.left] == [
        "this tree has no memzero_page() or memset_page()"
    ]
    result, _ = cleaned((CASES / "folios.c").read_text(), "6.1")
    assert not result.changes
    assert result.left[0].reason == "this tree has no memcpy_to_folio()"


@pytest.mark.parametrize(
    "own",
    [
        "#define memset(p, v, n) poison(p, n)\n",
        "#undef kmap_atomic\n",
        "#define flush_dcache_page(page) count_flush()\n",
        "static void memzero_page(struct page *page)\n{\n}\n",
    ],
)
@pytest.mark.parametrize("in_header", [False, True])
def test_a_name_with_another_meaning(own, in_header):
    text = ('#include "own.h"\n' if in_header else own) + ZERO_TAIL
    result, _ = cleaned(text, files={"lib/own.h": own})
    assert "has a meaning of its own" in result.left[0].reason


def test_a_header_that_was_not_found_may_hide_a_use():
    text = '#include "gone.h"\n' + ZERO_TAIL
    assert cleaned(text)[0].rewrites
    result, _ = cleaned(text.replace("kunmap_atomic(p);", "kunmap_atomic(p);\n\tTRACE();"))
    assert result.left[0].reason == "`TRACE` may be a macro of gone.h, which was not found"


@pytest.mark.parametrize(("override", "converted"), [("64", True), ("8192", False)])
def test_an_architecture_may_override_a_default(override, converted):
    files = {
        "include/linux/line.h": "#include <linux/a.h>\n#ifndef LINE\n#define LINE 64\n#endif\n",
        "arch/odd/include/asm/line.h": f"#define LINE {override}\n",
    }
    text = "#include <linux/line.h>\n" + ZERO_TAIL.replace(
        "p + off, 0, PAGE_SIZE - off", "p, 0, LINE"
    )
    assert bool(cleaned(text, files=files)[0].rewrites) == converted
