"""Whole imports of edits that depend on each other: the answers reach the patch and its review."""

import re

import pytest

from tests.pick.histories import changed_lines
from tests.support.run import commit_all, edit

HEAD = "size_t TOY_unpack(void *dst, size_t room, const void *src, size_t size)"
SWAPPED = "size_t TOY_unpack(void *dst, size_t size, const void *src, size_t room)"
CALLER = """\
size_t TOY_peek(void *out, const void *in);
size_t TOY_peek(void *out, const void *in)
{
    return TOY_unpack(out, 16, in, 2);
}
"""
OWN = "lib/toy/peek.c"


def in_a_file_of_the_kernels(toy):
    """Upstream swaps the parameters, and a source of the kernel's own has a call."""
    for path in "src/toy.h", "src/unpack.c":
        toy.commit_upstream("Swap them", path, HEAD, SWAPPED)
    (toy.kernel / OWN).write_text(f"#include <linux/toy_lib.h>\n\n{CALLER}")
    edit(toy.kernel / "lib/toy/Makefile", "unpack.o", "unpack.o peek.o")
    commit_all(toy.kernel, "Add TOY_peek()")
    return OWN


def in_a_file_of_upstreams(toy):
    """The kernel swaps the parameters, and upstream adds a call."""
    for path in "include/linux/toy_lib.h", "lib/toy/unpack.c":
        toy.commit_kernel("Swap them", path, HEAD, SWAPPED)
    anchor = "size_t TOY_bound("
    toy.commit_upstream("Add TOY_peek()", "src/pack.c", anchor, f"{CALLER}\n{anchor}")
    return "lib/toy/pack.c"


@pytest.mark.parametrize("plant", [in_a_file_of_the_kernels, in_a_file_of_upstreams])
def test_a_call_is_adapted_in_its_conflict(toy, run, plant):
    path, folder = plant(toy), toy.root / "marked"
    words = "--tag", "main", "-o", toy.patch, "--conflicts", folder
    assert "parameters or members of TOY_unpack" in run("import", *words, expect=1).text

    for marked in folder.rglob("*.[ch]"):
        text = re.sub(r"(?s)<{7}.*?\n(.*?)\|{7}.*?>{7}.*?\n", r"\1", marked.read_text())
        marked.write_text(text.replace("16, in, 2", "2, in, 16"))
    assert (folder / path).exists()
    run("import", *words)
    assert "+    return TOY_unpack(out, 2, in, 16);" in changed_lines(toy.patch)

    reviewed = run("review", "--patch", toy.patch, "--json").json
    assert "resolution" in {origin["kind"] for origin in reviewed["origins"]}
