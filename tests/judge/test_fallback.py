"""Trees and compilers that cannot judge, and warnings that a tree had already."""

from tests.support.run import edit


def judged(toy, *words, expect=0):
    words = ("--no-cleanups", "--json", "-o", toy.patch, *words)
    return toy.run("import", *words, expect=expect).json


def test_a_tree_that_kbuild_cannot_prepare_imports_with_a_warning(toy):
    toy.add_kbuild()
    edit(
        toy.kernel / "scripts/Makefile.top",
        "build :=",
        "$(error this compiler is too old)\nbuild :=",
    )
    report = judged(toy)
    assert report["judged"]["headers"] == "stand-ins"
    (warning,) = report["findings"]
    assert (warning["kind"], warning["severity"]) == ("not-judged", "warning")
    assert "this compiler is too old" in warning["message"]


def test_a_warning_that_the_tree_had_is_no_finding_and_a_new_one_is(toy):
    toy.add_kbuild()
    bound = "    return 2 * size;"
    toy.commit_kernel("Leave a variable", "lib/toy/pack.c", bound, f"    int old;\n{bound}")
    report = judged(toy)
    assert (report["judged"]["headers"], report["findings"]) == ("tree", [])
    toy.commit_upstream("Leave one too", "src/unpack.c", "size_t total", "int new; size_t total")
    (finding,) = judged(toy, "--tag", "HEAD", expect=1)["findings"]
    assert (finding["path"], "'new'" in finding["message"]) == ("src/unpack.c", True)


def test_headers_that_do_not_compile_here_are_not_held_against_the_library(toy):
    toy.add_kbuild()
    with (toy.kernel / "include/linux/types.h").open("a") as stream:
        stream.write("#error needs another compiler\n")
    (warning,) = judged(toy)["findings"]
    assert warning["kind"] == "not-judged"
    assert "include/linux/types.h" in warning["message"]


def test_a_review_runs_no_makefile(toy, tmp_path):
    """The rules that a patch carries could have written it."""
    toy.add_kbuild()
    mark = tmp_path / "ran"
    toy.commit_kernel("Leave a mark", "lib/toy/Makefile", "obj-", f"$(shell touch {mark})\nobj-")
    judged(toy)
    mark.unlink()
    toy.run(
        "review", "--patch", toy.patch, env={"FREEZE_CACHE_DIR": str(tmp_path / "new")}, expect=0
    )
    assert not mark.exists()
