"""A plain copy may hold any file, from anywhere upstream, in several places of the tree."""

import os
import shutil
import tarfile

from freeze_tool.support.files import write_tree
from tests.support.calc import KERNELS_OWN, in_tree
from tests.support.run import commit_all, edit, git

KCONFIG = "scripts/calc/Kconfig"


def held(calc, paths):
    return {path: (calc.kernel / path).read_text() for path in paths}


def test_an_import_is_verbatim_and_keeps_the_kernels_changes_to_any_file(calc):
    calc.commit_kernel("Turn the tests on", KCONFIG, '"Tests"\n', '"Tests"\n\tdefault y\n')
    calc.commit_kernel("Stop at an error", "scripts/calc/check.sh", "sh\n", "sh -e\n")
    write_tree(calc.upstream, {"new.sh": "#!/bin/sh\ntrue\n"})
    commit_all(calc.upstream, "Add a script")
    done = calc.run("import", "--tag", "HEAD", "-o", calc.patch, "--json", expect=0).json
    # Neither the header outside the library's folder nor the kernel's own files count as changes.
    assert [(c["path"], c["status"]) for c in done["kernel_changes"]] == [
        (KCONFIG, "kept"),
        ("scripts/calc/check.sh", "kept"),
    ]
    calc.run("review", "--patch", calc.patch, "-o", calc.root / "review.html", expect=0)
    git(calc.kernel, "am", calc.patch)
    wanted = in_tree(calc.upstream) | KERNELS_OWN
    wanted[KCONFIG] += "\tdefault y\n"
    wanted["scripts/calc/check.sh"] = wanted["scripts/calc/check.sh"].replace("sh\n", "sh -e\n", 1)
    assert held(calc, wanted) == wanted
    assert all(os.access(calc.kernel / f"scripts/calc/{n}.sh", os.X_OK) for n in ("check", "new"))
    assert calc.run("import", "--tag", "HEAD", "-o", "next", "--json", expect=0).json["up_to_date"]


def test_a_commit_to_kconfig_is_missing_and_then_picked_beside_the_kernels_change(calc):
    calc.commit_kernel("Make sums wide", KCONFIG, "default n", "default y")
    commit = calc.commit_of("Explain the calculator")
    missing = calc.run("audit", "--missing", "--json", expect=0).json["missing"]
    assert commit in [row["commit"] for row in missing]
    calc.run("pick", commit, "-o", calc.patch, expect=0)
    calc.run("review", "--patch", calc.patch, expect=0)
    git(calc.kernel, "am", calc.patch)
    text = (calc.kernel / KCONFIG).read_text()
    assert text == (calc.upstream / "Kconfig").read_text().replace("default n", "default y")
    assert "already has" in calc.run("pick", commit, "-o", "again", expect=0).out


def test_a_conflict_in_kconfig_is_one_line_wide_and_can_be_resolved(calc):
    calc.commit_kernel("Explain it otherwise", KCONFIG, "It adds.", "It sums.")
    saved = calc.root / "resolutions.toml"
    said = calc.run("pick", calc.commit_of("Explain"), "-o", calc.patch, expect=1).text
    assert "It sums." in said and "CALC_WIDE" not in said
    calc.run("import", "--resolutions", saved, "-o", calc.patch, expect=1)
    edit(saved, 'take = ""', 'take = "text"')
    edit(saved, "text = '''\n\t  It adds numbers.", "text = '''\n\t  It sums numbers.")
    calc.run("import", "--resolutions", saved, "--apply", expect=0)
    wanted = (calc.upstream / "Kconfig").read_text().replace("It adds", "It sums")
    assert (calc.kernel / KCONFIG).read_text() == wanted


def test_white_space_goes_to_another_kernel_and_to_upstream(calc, shared_calc):
    other = shared_calc.copy(calc.root.parent / "other")
    other.commit_kernel("Indent with spaces", KCONFIG, "\tdefault n", "  default n")
    calc.run("import", "--from-kernel", other.kernel, "--apply", expect=0)
    other.run("audit", "--export", other.root / "mails")
    git(other.upstream, "am", *(other.root / "mails").iterdir())
    assert "\n  default n" in (calc.kernel / KCONFIG).read_text()
    assert (calc.kernel / KCONFIG).read_text() == (other.upstream / "Kconfig").read_text()


def test_a_tarball_and_a_folder_give_the_same_files(calc):
    with tarfile.open(calc.root / "calc-1.1.0.tar.gz", "w:gz") as archive:
        for path in calc.upstream.glob("[!.]*"):
            archive.add(path, f"calc-1.1.0/{path.name}")
    wanted = in_tree(calc.upstream)
    (calc.upstream / ".git").rename(calc.root / "history")
    for source in (calc.root / "calc-1.1.0.tar.gz", calc.upstream):
        calc.run("generate", "--upstream", source, "-o", calc.root / "out", expect=0)
        assert {path: (calc.root / "out" / path).read_text() for path in wanted} == wanted


def test_files_come_and_go_with_upstream_and_an_empty_one_stays(calc):
    git(calc.upstream, "reset", "-q", "--hard", "v1.0.0")
    write_tree(calc.upstream, {"empty.sh": ""})
    base = commit_all(calc.upstream, "Add an empty script")
    write_tree(calc.kernel, {"scripts/calc/empty.sh": ""})
    commit_all(calc.kernel, "Take the empty script")
    git(calc.upstream, "mv", "words.l", "tokens.l")
    write_tree(calc.upstream, {"include/calc_new.h": "int calc_new;\n", "new.sh": ""})
    commit_all(calc.upstream, "Rename the lexer")
    calc.run("import", "--base", base, "--tag", "HEAD", "-o", calc.patch, expect=0)
    calc.run("review", "--patch", calc.patch, expect=0)
    git(calc.kernel, "am", calc.patch)
    assert git(calc.kernel, "show", "--format=", "--name-status", "--no-renames").split() == [
        *("A", "include/linux/calc_new.h"),
        *("A", "scripts/calc/new.sh"),
        *("A", "scripts/calc/tokens.l"),
        *("D", "scripts/calc/words.l"),
    ]


def test_a_change_to_a_file_that_upstream_removes_is_not_lost(calc):
    calc.commit_kernel("Read a star", "scripts/calc/words.l", "%%\n", '%%\n"*"\treturn STAR;\n')
    ours = (calc.kernel / "scripts/calc/words.l").read_text()
    git(calc.upstream, "rm", "-q", "words.l")
    commit_all(calc.upstream, "Do without a lexer")
    words = "import", "--tag", "HEAD", "--apply"
    assert "STAR" in calc.run(*words, "--conflicts", calc.root / "conflicts", expect=1).text
    calc.run(*words, "--prefer", "kernel", expect=0)
    assert (calc.kernel / "scripts/calc/words.l").read_text() == ours


def test_a_file_with_crlf_merges_and_keeps_its_line_ends(calc):
    path = calc.kernel / KCONFIG
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n").replace(b"t n", b"t y").rstrip())
    shutil.rmtree(calc.kernel / ".git")
    calc.run("import", "--apply", expect=0)
    wanted = (calc.upstream / "Kconfig").read_bytes().replace(b"t n", b"t y")
    assert path.read_bytes() == wanted.replace(b"\n", b"\r\n")


def test_a_bisection_finds_a_commit_to_a_script(calc):
    command = "sh", "-c", "! grep -q '\"$f\"' scripts/calc/check.sh"
    done = calc.run("bisect", "--good", "v1.0.0", "--bad", "v1.1.0", "--", *command, expect=0)
    assert calc.commit_of("Quote the test")[:12] in done.out


def test_the_exports_in_upstreams_files_follow_upstream(calc):
    ending = "\treturn total;\n}\n"
    steps = [("", "EXPORT_SYMBOL(calc_sum);\n"), ("EXPORT_SYMBOL(calc_sum);\n", "")]
    for command, (old, new) in zip(["import", "pick"], steps, strict=True):
        commit = calc.commit_upstream("Change the export", "sum.c", ending + old, ending + new)
        words = [commit] if command == "pick" else ["--tag", commit]
        calc.run(command, *words, "-o", calc.patch, expect=0)
        git(calc.kernel, "am", calc.patch)
        assert (calc.kernel / "scripts/calc/sum.c").read_text().endswith(ending + new)
