"""A plain copy may hold any file, from anywhere upstream, in several places of the tree."""

import os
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
