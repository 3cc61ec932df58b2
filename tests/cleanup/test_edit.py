"""What a rewritten file looks like."""

import pytest

from tests.cleanup.support import HIGHMEM, cleaned, real_tree

INCLUDE = "#include <linux/highmem.h>\n"
SITE = "\tp = kmap(page);\n\tmemset(p, 0, 64);\n\tkunmap(page);\n"
CALL = "\tmemzero_page(page, 0, 64);\n"


def source(body, head=INCLUDE):
    return f"{head}\nvoid f(struct page *page, int n)\n{{\n{body}}}\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (f"\tchar *p;\n\n{SITE}", CALL),
        (f"\tint a;\n\tchar *p;\n\n{SITE}", f"\tint a;\n\n{CALL}"),
        (f"\tchar *p = NULL, c;\n\n{SITE}", f"\tchar c;\n\n{CALL}"),
        (f"\tchar a, *p, *b;\n\n{SITE}", f"\tchar a, *b;\n\n{CALL}"),
        (f"\tchar a,\n\t     *p;\n\n{SITE}", f"\tchar a;\n\n{CALL}"),
        (
            "\tchar *p;\n\n\tn++;\n\n\tp = kmap(page);\n\n\tmemset(p, 0, 64);\n\n\tkunmap(page);\n",
            f"\tn++;\n\n{CALL}",
        ),
        (
            f"\tchar *p;\n\n\tn++;\n\n\n{SITE}\n\tflush_dcache_page(page);\n\n\tn++;\n",
            f"\tn++;\n\n\n{CALL}\n\tn++;\n",
        ),
        (
            "\tchar *p = kmap(page);\n\n\tmemset(p, 0, 64);\n\tkunmap(page);\n"
            "\tp = g();\n\th(p);\n",
            f"\tchar *p;\n\n{CALL}\tp = g();\n\th(p);\n",
        ),
        ("\tchar *p; p = kmap(page); memset(p,0,64); kunmap(page);\n", CALL),
        (
            "\tchar *p;\nout:\tp = kmap(page);\n\tmemset(p, 0, 64);\n\tkunmap(page); n++;\n",
            f"out:\n{CALL}\tn++;\n",
        ),
        (
            "\tchar *p;\n\n\t/* one */\n\tp = kmap(page); /* two */\n"
            "\tmemset(p, /* three */ 0, // four\n\t       64); /* five */\n"
            "\tkunmap(/* six */ page);\n",
            "\t/* one */\n\t/* two */\n\t/* three */\n\t// four\n"
            "\tmemzero_page(page, 0, 64); /* five */\n\t/* six */\n",
        ),
        (
            f"\tchar *p;\n\n{SITE}\t/* for the device */\n\tflush_dcache_page(page);\n",
            f"{CALL}\t/* for the device */\n\tflush_dcache_page(page);\n",
        ),
        (
            "\tif (n) {\n\t\tmemset(kmap(page)+(n&15), \n"
            "a_value_with_a_rather_long_name_that_does_not_fit_the_line, 64);\n"
            "\t\tkunmap(page);\n\t}\n",
            "\tif (n) {\n\t\tmemset_page(\n\t\t\tpage, n & 15,\n"
            "\t\t\ta_value_with_a_rather_long_name_that_does_not_fit_the_line,\n\t\t\t64);\n\t}\n",
        ),
    ],
)
def test_layout(before, after):
    assert cleaned(source(before))[1] == source(after)


def test_line_ends_and_other_bytes_survive():
    head = f"\ufeff/* caf\udce9 */  \n{INCLUDE}\n\n\nint   untouched ;\f\n"
    before, after = (source(body, head) for body in (f"\tchar *p;\n\n{SITE}", CALL))
    assert cleaned(before.replace("\n", "\r\n")[:-2])[1] == after.replace("\n", "\r\n")[:-2]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "#include <linux/fs.h>\n#include <linux/mm.h>\n",
            "#include <linux/fs.h>\n@#include <linux/mm.h>\n",
        ),
        (
            '#include <linux/mm.h>\n#include <linux/fs.h>\n#include "a.h"\n',
            '#include <linux/mm.h>\n#include <linux/fs.h>\n@#include "a.h"\n',
        ),
        (
            "#include <linux/fs.h>\n#ifdef A\n#include <linux/gfp.h>\n#endif\n",
            "#include <linux/fs.h>\n@#ifdef A\n#include <linux/gfp.h>\n#endif\n",
        ),
        ("// licence\nint a;\n", "// licence\n@\nint a;\n"),
        ('#include "brings.h"\n', '#include "brings.h"\n'),
    ],
)
def test_the_include_is_added_only_if_needed(before, after):
    files = {"lib/a.h": "", "lib/brings.h": INCLUDE}
    _, text = cleaned(source(f"\tchar *p;\n\n{SITE}", before), files=files)
    assert text == source(CALL, after.replace("@", INCLUDE))


def test_a_helper_in_another_header_brings_that_header():
    files = {"include/linux/pagemap.h": real_tree("6.1").read(HIGHMEM)}
    _, text = cleaned(source(f"\tchar *p;\n\n{SITE}"), highmem="\n", files=files)
    assert text == source(CALL, INCLUDE + "#include <linux/pagemap.h>\n")
