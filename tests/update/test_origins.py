"""Each line's origin, checked against the toy's own files."""

from dataclasses import replace

import pytest

from freeze_tool.kernel.tree import KernelTree
from freeze_tool.recipe.load import load_recipe
from freeze_tool.review.attention import attention
from freeze_tool.support.errors import Refusal
from freeze_tool.update.options import Options
from freeze_tool.update.origins import kernel_change
from freeze_tool.update.plan import plan_update
from freeze_tool.upstream.locate import open_source
from freeze_tool.vendored.library import Vendored
from tests.judge.importing import rename_upstream
from tests.support.toy import KERNEL_FIX

PACK = "lib/toy/pack.c"


def planned(toy, **options):
    rules = load_recipe(toy.recipe)
    source = open_source(str(toy.upstream), rules.lib)
    chosen = replace(Options(cleanups=False), **options)
    return plan_update(
        Vendored(KernelTree.open(toy.kernel), rules, [source]), source.snapshot("HEAD"), chosen
    )


def traced(update, path):
    lines = update.tree.overlaid(update.changes).read(path).splitlines(keepends=True)
    return list(zip(lines, update.origins.after(path), strict=True))


def kernels_lines(update, path):
    return "".join(line for line, origin in traced(update, path) if kernel_change(origin))


def line_in(file, number):
    return file.read_text().splitlines(keepends=True)[number - 1]


def test_every_line_is_at_the_place_that_its_origin_names(shared_toy):
    update = planned(shared_toy)
    checked = rewritten = 0
    for path in update.formatted:
        for line, origin in traced(update, path):
            if origin.tree_line:
                assert line == line_in(shared_toy.kernel / path, origin.tree_line)
            elif origin.path and origin.rules:
                rewritten += 1
            elif origin.path:
                assert line == line_in(shared_toy.upstream / origin.path, origin.line)
                checked += 1
    assert checked > 80 and rewritten > 0
    assert kernels_lines(update, PACK) == KERNEL_FIX


def test_a_discarded_change_owns_the_lines_that_go(shared_toy):
    update = planned(shared_toy, discard_local=True)
    removed = update.origins.removed(PACK)
    gone = [n for n, origin in sorted(removed.items()) if kernel_change(origin)]
    assert "".join(line_in(shared_toy.kernel / PACK, n) for n in gone) == KERNEL_FIX
    assert kernels_lines(update, PACK) == ""


def test_a_change_that_follows_its_function_is_shown_where_it_landed(toy):
    text = (toy.upstream / "src/pack.c").read_text()
    moving = text[text.index("static size_t TOY_runLength") :]
    toy.commit_upstream("Empty a file", "src/pack.c", moving, "")
    toy.commit_upstream(
        "Fill another", "src/unpack.c", "size_t TOY_unpack(", f"{moving}\nsize_t TOY_unpack("
    )
    update = planned(toy)
    assert kernels_lines(update, "lib/toy/unpack.c") == KERNEL_FIX
    assert kernels_lines(update, PACK) == ""
    (kept,) = (section for section in attention(update, update.changes) if section.id == "kept")
    point = kept.points[0]
    assert (point.path, point.side) == ("lib/toy/unpack.c", "new")
    assert traced(update, point.path)[point.line - 1][0] == "    if (!src)\n"


def test_a_finding_is_at_upstreams_line(toy):
    """The kernel's lines above it shift it, and the rules take others out."""
    toy.commit_upstream("Break it", "src/pack.c", "    return made;", "    return made + absent;")
    with pytest.raises(Refusal) as stop:
        planned(toy)
    (finding,) = stop.value.findings
    assert finding.path == "src/pack.c"
    assert line_in(toy.upstream / finding.path, finding.line) == "    return made + absent;\n"


def test_a_finding_on_a_kept_line_is_the_kernels(toy):
    toy.commit_kernel("Use it", PACK, "if (!src)", "if (!src || !TOY_LONGEST_RUN)")
    rename_upstream(toy, "TOY_LONGEST_RUN", "TOY_RUN_MAX")
    with pytest.raises(Refusal) as stop:
        planned(toy)
    (finding,) = (each for each in stop.value.findings if each.path.endswith("pack.c"))
    assert finding.path == PACK and "the kernel's own" in finding.hint
