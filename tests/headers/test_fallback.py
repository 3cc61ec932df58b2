"""Trees and compilers that cannot judge, and warnings that a tree had already."""

from tests.support.run import edit


def judged(toy, expect=0):
    return toy.run("import", "--no-cleanups", "--json", "-o", toy.patch, expect=expect).json


def test_a_tree_that_kbuild_cannot_prepare_imports_with_a_warning(toy):
    toy.add_kbuild()
    edit(toy.kernel / "Makefile", "VERSION", "$(error this compiler is too old)\nVERSION")
    report = judged(toy)
    assert report["judged"]["headers"] == "stand-ins"
    (warning,) = report["findings"]
    assert (warning["kind"], warning["severity"]) == ("not-judged", "warning")
    assert "this compiler is too old" in warning["message"]
