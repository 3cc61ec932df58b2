"""--keep-exports keeps every export, on the toy. test_abi.py has what old modules see."""

import subprocess

import pytest

from tests.support.run import edit, git

MODULE = "lib/toy/toy_module.c"
BOUND = "size_t TOY_bound(size_t size)\n{\n    return 2 * size;\n}\n"
DECLARED = "TOY_API size_t TOY_bound(size_t size);\n"
EXPORT = "EXPORT_SYMBOL_GPL(TOY_bound);\n"


def change_upstream(toy, header, source=""):
    edit(toy.upstream / "src/pack.c", BOUND, source)
    toy.commit_upstream("Rework TOY_bound()", "src/toy.h", DECLARED, header)


def run(toy, *words, expect=0):
    words = ("--no-cleanups", "--tag", "main", "-o", toy.patch, "--json", *words)
    return toy.run("import", *words, expect=expect)


def bound_of_21(toy):
    """As a module that was built before the import gets it: through the symbol."""
    main = toy.root / "main.c"
    main.write_text("unsigned long TOY_bound(unsigned long);\nint main() { return TOY_bound(21); }")
    flags = [f"-I{toy.kernel}/include", "-Werror=missing-prototypes", "-o", toy.root / "user"]
    subprocess.run(["gcc", *flags, main, *(toy.kernel / "lib/toy").glob("*.c")], check=True)
    return subprocess.run([toy.root / "user"], check=False).returncode


@pytest.mark.parametrize(
    ("path", "header"),
    [
        (MODULE, f"static inline {BOUND}"),
        (MODULE, "#define TOY_bound(size) (2 * (size))\n"),
        ("lib/toy/pack.c", f"static inline {BOUND}"),
    ],
)
def test_an_export_outlives_its_symbol(toy, path, header):
    below = "MODULE_DESC" if path == MODULE else "static size_t TOY_run"
    toy.commit_kernel("Export it", path, below, f"{EXPORT}\n{below}")
    change_upstream(toy, header)
    assert "no longer exports TOY_bound" in run(toy).out or path != MODULE
    run(toy, "--keep-exports")
    toy.run("review", "--patch", toy.patch, expect=0)
    git(toy.kernel, "am", toy.patch)
    assert (toy.kernel / MODULE).read_text().count(EXPORT) == 1
    assert bound_of_21(toy) == 42

    toy.commit_upstream("Less room", "src/toy.h", "2 * ", "1 * ")
    assert run(toy, "--keep-exports").json["files"] == ["include/linux/toy_lib.h"]
    git(toy.kernel, "am", toy.patch)
    assert bound_of_21(toy) == 21


def test_a_pick_keeps_an_export_too(toy):
    git(toy.upstream, "reset", "--hard", "v1.0.0")
    toy.commit_kernel("Export it", MODULE, "MODULE_DESC", f"{EXPORT}\nMODULE_DESC")
    change_upstream(toy, f"static inline {BOUND}")
    toy.run("pick", "main", "-o", toy.patch, "--keep-exports", expect=0)
    toy.run("review", "--patch", toy.patch, expect=0)
    git(toy.kernel, "am", toy.patch)
    assert (toy.kernel / MODULE).read_text().count(EXPORT) == 1
    assert bound_of_21(toy) == 42


def test_a_pick_that_removes_an_export_stops(toy):
    git(toy.upstream, "reset", "--hard", "v1.0.0")
    toy.commit_kernel("Export it", MODULE, "MODULE_DESC", f"{EXPORT}\nMODULE_DESC")
    change_upstream(toy, "", f"static {BOUND}")
    stopped = toy.run("pick", "main", "-o", toy.patch, "--keep-exports", expect=1)
    assert "TOY_bound cannot stay exported" in stopped.err and not toy.patch.exists()


def test_a_namespace_and_a_condition_stay(toy):
    export = 'EXPORT_SYMBOL_NS_GPL(TOY_bound, "TOY");\n'
    toy.commit_kernel(
        "Export", MODULE, "MODULE_DESC", f"#ifndef CONFIG_X\n{export}#endif\nMODULE_DESC"
    )
    change_upstream(toy, f"static inline {BOUND}")
    run(toy, "--keep-exports")
    git(toy.kernel, "am", toy.patch)
    inside = (toy.kernel / MODULE).read_text().partition("#ifndef CONFIG_X")[2]
    assert f"return TOY_bound_inline(size);\n}}\n{export}#endif" in inside


@pytest.mark.parametrize(
    ("source", "why"), [("", "the new sources do not have it"), (f"static {BOUND}", "private to")]
)
def test_an_export_that_cannot_stay_is_a_finding(toy, source, why):
    toy.commit_kernel("Export it", MODULE, "MODULE_DESC", f"{EXPORT}\nMODULE_DESC")
    change_upstream(toy, "", source)
    (lost,) = run(toy, "--keep-exports", expect=1).json["findings"]
    assert (lost["kind"], lost["path"]) == ("lost-export", MODULE) and why in lost["message"]
    assert not toy.patch.exists()


def test_a_new_signature_is_reported(toy):
    toy.commit_kernel("Export it", MODULE, "MODULE_DESC", f"{EXPORT}\nMODULE_DESC")
    change_upstream(toy, *(text.replace("size_t size", "int size") for text in (DECLARED, BOUND)))
    (change,) = run(toy, "--keep-exports").json["interface"]
    assert change["message"].endswith("(size_t size)`, and is `size_t TOY_bound(int size)`")
    assert change["message"] in " ".join(toy.patch.read_text().split())
