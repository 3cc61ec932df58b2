from dataclasses import replace
from functools import partial
from pathlib import Path

from freeze_tool.kernel.tree import KernelTree
from freeze_tool.recipe.load import load_recipe
from freeze_tool.support.errors import Finding
from freeze_tool.verify import survey
from freeze_tool.verify.survey import MeasuredBuild

API = "/* zstd_gone */ int zstd_run(void); int zstd_later(void);"
TREE = KernelTree(Path("/absent"), {"a.c": "", "b.c": "", "include/linux/zstd.h": API})
worsened = partial(survey.worsened, recipe=load_recipe())
unexported = partial(survey.unexported, recipe=load_recipe())


def warning(path, line, message="unused variable 'x'"):
    return Finding("compile", message, path, line, severity="warning")


def kinds(before, after):
    return [finding.kind for finding in worsened(before, after, TREE)]


def test_a_warning_that_moved_is_old_and_a_second_one_is_new():
    before = MeasuredBuild(warnings=(warning("a.c", 5), warning("deleted.c", 1, "other")))
    assert (
        kinds(before, MeasuredBuild(warnings=(warning("a.c", 9), warning("b.c", 3, "other")))) == []
    )
    (new,) = worsened(before, MeasuredBuild(warnings=(warning("a.c", 2), warning("a.c", 5))), TREE)
    assert (new.line, new.severity) == (2, "error")
    assert kinds(before, MeasuredBuild(warnings=(warning("b.c", 5),))) == ["warning"]


def test_sparse_fails_the_run_only_outside_upstreams_files():
    paths = ("lib/zstd/compress/hist.c", "lib/zstd/zstd_common_module.c", "fs/btrfs/zstd.c")
    remarks = tuple(replace(warning(path, 1), kind="sparse") for path in paths)
    found = worsened(
        MeasuredBuild(), MeasuredBuild(warnings=(*remarks, warning(paths[0], 2))), TREE
    )
    assert [finding.severity for finding in found] == ["warning", "error", "error", "error"]


def test_a_frame_counts_only_if_it_is_over_the_limit_and_grew():
    def frames(size, path="a.c"):
        return MeasuredBuild(frames={f"{path}:f": size}, frame_limit=1024)

    assert kinds(frames(500), frames(1024)) == []
    assert kinds(frames(2000), frames(1500, "b.c")) == []
    assert kinds(frames(500), frames(1025)) == ["stack-frame"]
    assert kinds(frames(2000), frames(2008)) == ["stack-frame"]


def test_an_error_that_was_there_before_is_not_the_patchs():
    broken = MeasuredBuild((Finding("compile", "no", "a.c", 1),))
    assert kinds(broken, broken) == []
    assert kinds(broken, MeasuredBuild(warnings=(warning("a.c", 1),))) == []
    assert kinds(broken, MeasuredBuild((*broken.errors, Finding("compile", "new", "a.c", 2)))) == [
        "compile"
    ]


def test_an_export_may_go_only_with_its_declaration():
    names = ("zstd_run", "zstd_gone")
    before = MeasuredBuild(defined=names, exports=dict.fromkeys(names, "EXPORT_SYMBOL"))
    assert kinds(before, replace(before, exports={"zstd_run": "EXPORT_SYMBOL"})) == []
    assert kinds(before, replace(before, exports={})) == ["missing-export"]
    assert kinds(before, replace(before, exports={"zstd_run": "EXPORT_SYMBOL_GPL"})) == [
        "export-kind"
    ]


def test_what_a_caller_needs_must_be_exported():
    library = MeasuredBuild(
        defined=("zstd_run", "HUF_inner"), exports={"zstd_run": "EXPORT_SYMBOL"}
    )
    callers = MeasuredBuild(
        needs={"a.c": ("kfree", "zstd_run", "zstd_its_own", "HUF_inner", "zstd_later")}
    )
    assert [finding.message for finding in unexported(library, callers, TREE)] == [
        "it calls `HUF_inner`, which lib/zstd does not export",
        "it calls `zstd_later`, which lib/zstd does not define",
    ]
    assert kinds(callers, MeasuredBuild(needs={"a.c": ("__udivdi3",)})) == ["division"]


def test_what_stops_being_built_is_a_finding():
    assert kinds(MeasuredBuild(built=("a.c",)), MeasuredBuild(not_built={"a.c": "off"})) == [
        "not-built"
    ]
    assert kinds(MeasuredBuild(), MeasuredBuild(skipped="no zstd stub")) == ["config"]
    assert kinds(MeasuredBuild(skipped="no zstd stub"), MeasuredBuild(skipped="no zstd stub")) == []
