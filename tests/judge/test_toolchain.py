"""Trees and compilers that cannot judge, and warnings that a tree had already."""

from tests.judge.importing import append, judged, the_finding
from tests.support.run import edit


def error_of(toy, **how):
    return str(judged(toy, expect=2, **how)["error"])


def test_a_kbuild_that_does_not_answer_stops_the_import(whole):
    makefile = whole.kernel / "scripts/Makefile.top"
    edit(makefile, "build :=", "$(error this compiler is too old)\nbuild :=")
    assert "this compiler is too old" in error_of(whole)


def test_judging_nothing_is_no_pass(whole):
    (whole.kernel / "lib/Makefile").write_text("")
    assert "kbuild builds nothing in lib/toy/" in error_of(whole)


def test_headers_that_do_not_compile_here_are_not_held_against_the_library(whole):
    append(whole.kernel / "include/linux/types.h", "#error needs another compiler\n")
    assert "even without the patch: include/linux/types.h" in error_of(whole)


def test_a_toolchain_that_was_asked_for_must_work(whole):
    assert "nowhere-gcc" in error_of(whole, env={"CROSS_COMPILE": "nowhere-"})


def test_a_warning_that_the_tree_had_is_no_finding_and_a_new_one_is(whole):
    bound = "    return 2 * size;"
    whole.commit_kernel("Leave a variable", "lib/toy/pack.c", bound, f"    int old;\n{bound}")
    report = judged(whole)
    assert (report["judged"]["headers"], report["findings"]) == ("tree", [])
    whole.commit_upstream("Leave one too", "src/unpack.c", "size_t total", "int new; size_t total")
    finding = the_finding(whole)
    assert (finding["path"], "'new'" in finding["message"]) == ("src/unpack.c", True)


def test_a_flag_that_clashes_with_a_new_name_is_a_finding(whole):
    append(whole.kernel / "lib/toy/Makefile", "ccflags-y += -DTOY_unpackedSize=0\n")
    findings = judged(whole, expect=1)["findings"]
    assert "TOY_unpackedSize" in findings[0]["message"]


def test_a_review_runs_no_makefile(whole, tmp_path):
    """The rules that a patch carries could have written it."""
    mark = tmp_path / "ran"
    whole.commit_kernel("Leave a mark", "lib/toy/Makefile", "obj-", f"$(shell touch {mark})\nobj-")
    whole.run("import", "--no-cleanups", "-o", whole.patch, expect=0)
    mark.unlink()
    elsewhere = {"FREEZE_CACHE_DIR": str(tmp_path / "new")}
    whole.run("review", "--patch", whole.patch, env=elsewhere, expect=0)
    assert not mark.exists()
