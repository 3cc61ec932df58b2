"""Each converted case is run before and after, on a mock highmem with the tree's real helpers."""

import re
import subprocess
from pathlib import Path

import pytest

from freeze_tool.cleanup.spatch import SIGNATURES
from tests.cleanup.support import HIGHMEM, function_text, labelled, real_tree

MOCK = Path(__file__).parent / "mock"
RETURNED, FAULTED, STOPPED, ASSERTED = range(4)
CONVERTED = [case for case in labelled() if case.verdict == "expect"]


def trial(text, name):
    """A line of the driver, which calls the function with pages, a buffer and edge values."""
    parameters = re.search(r"\((.*?)\)\n", function_text(text, name), re.DOTALL)[1].split(",")
    pages, numbers, arguments = iter(["pages", "pages + 1"]), 0, []
    for parameter in parameters:
        if re.search(r"struct (page|folio) \*", parameter):
            arguments.append(next(pages))
        elif "*" in parameter:
            arguments.append("(void *)buffer")
        else:
            arguments.append("aba"[numbers])
            numbers += 1
    counts = ["EDGES", "EDGES" if numbers > 1 else "1"]
    return f'TRY("{name}", {name}({", ".join(arguments)}), {", ".join(counts)})\n'


def run(folder, version, text, names, page_shift=12):
    header = real_tree(version).read(HIGHMEM)
    helpers = [function_text(header, name) for name in SIGNATURES if f" {name}(" in header]
    source = '#include "highmem.h"\n' + "\n".join(helpers) + re.sub(r"#include .*", "", text)
    source += f"int main(void)\n{{\nset_up();\n{''.join(trial(text, n) for n in names)}}}\n"
    (folder / "case.c").write_text(source)
    flags = ["-D_GNU_SOURCE", f"-DPAGE_SHIFT={page_shift}", "-fwrapv", "-fno-builtin", f"-I{MOCK}"]
    flags += ["-Werror=incompatible-pointer-types", "-Werror=implicit-function-declaration"]
    subprocess.run(["gcc", *flags, "case.c", "-o", "case"], cwd=folder, check=True)
    lines = subprocess.run([folder / "case"], capture_output=True, text=True, check=True).stdout
    return [(name, *map(int, rest)) for name, *rest in map(str.split, lines.splitlines())]


def differences(before, after):
    found = set()
    for (name, ending, data, mapped, unflushed), new in zip(before, after, strict=True):
        if new[1] != ending:
            found.add((name, "an assertion fired" if new[1] == ASSERTED else "it ends otherwise"))
        elif ending == RETURNED and new[2:4] != (data, mapped):
            found.add((name, "the bytes or the mappings differ"))
        elif ending == RETURNED and new[4] & ~unflushed:
            found.add((name, "a flush was lost"))
    return found


@pytest.mark.parametrize("page_shift", [12, 14])
@pytest.mark.parametrize("group", ["convert_", "bounds_shown", "forms", "folios"])
def test_same_behaviour(group, page_shift, outcomes, tmp_path):
    cases = [case for case in CONVERTED if case.file.startswith(group)]
    version, runs = "6.12" if group == "folios" else "6.1", []
    for side in (0, 1):
        text = "".join(outcomes[file][side] for file in sorted({case.file for case in cases}))
        runs.append(run(tmp_path, version, text, [case.name for case in cases], page_shift))
    assert differences(*runs) == set()
    assert {row[0] for row in runs[1] if row[1] == RETURNED} == {case.name for case in cases}
    # Only an unbounded `PAGE_SIZE - off` can leave its page, and it did so before as well.
    assert all(row[0].startswith("to_the_end") for row in runs[1] if row[1] == FAULTED)


@pytest.mark.parametrize(
    ("wrong", "found"),
    [
        (
            "memset_page(page, 1, off, 64); flush_dcache_page(page);",
            "the bytes or the mappings differ",
        ),
        ("memset_page(page, off, 1, 64);", "a flush was lost"),
        ("memset_page(page, off, 1, PAGE_SIZE); flush_dcache_page(page);", "an assertion fired"),
        ("char *p = kmap(page); kunmap(page); memset(p + off, 1, 64);", "it ends otherwise"),
    ],
)
def test_the_mock_catches_a_wrong_rewrite(wrong, found, tmp_path):
    right = "memset(kmap(page) + off, 1, 64); kunmap(page); flush_dcache_page(page);"
    runs = [
        run(tmp_path, "6.1", f"void f(struct page *page, u8 off)\n{{\n{body}\n}}\n", ["f"])
        for body in (right, wrong)
    ]
    assert ("f", found) in differences(*runs)
