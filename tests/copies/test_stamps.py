"""A stamp names the target, and tells the next import where the copy came from."""

import pytest

from freeze_tool.support.files import write_tree
from tests.support.run import commit_all, edit, git

PATH = "scripts/calc/version.h"
RULE = f"""
[[stamp]]
path = "{PATH}"
text = '#define VERSION "calc {{version}}{{untagged}}"'
"""


def stamp(calc, version):
    write_tree(calc.kernel, {PATH: f'/* Generated */\n#define VERSION "calc {version}"\n'})
    commit_all(calc.kernel, "Stamp it")


@pytest.fixture
def calc(calc):
    rules = calc.recipe / "calc.toml"
    edit(rules, "folder =", 'subject = "Update to {}"\nshort_log = true\nfolder =')
    rules.write_text(rules.read_text() + RULE)
    return calc


def test_it_is_written_from_the_target_and_keeps_what_the_tree_adds(calc):
    stamp(calc, "1.0.0 (acme)")
    commit = calc.commit_of("Explain the calculator")
    calc.run("import", "--tag", commit, "--apply", expect=0)
    wanted = f'/* Generated */\n#define VERSION "calc 1.0.0-g{commit[:8]} (acme)"\n'
    assert (calc.kernel / PATH).read_text() == wanted
    assert (
        git(calc.kernel, "log", "-1", "--format=%s") == f"calc: Update to v1.0.0-2-g{commit[:12]}"
    )

    calc.run("import", "-o", calc.patch, expect=0)
    patch = calc.patch.read_text()
    assert '+#define VERSION "calc 1.1.0 (acme)"' in patch
    assert git(calc.upstream, "log", "--format=%h %s", "--abbrev=7", f"{commit}..") in patch
    calc.run("review", "--patch", calc.patch, expect=0)
    edit(calc.patch, " Read a minus\n", " Read a plus\n")
    assert "Read a plus" in calc.run("review", "--patch", calc.patch, expect=1).out


def test_a_file_without_the_line_is_not_overwritten(calc):
    write_tree(calc.kernel, {PATH: "#define RELEASE 1\n"})
    assert "has no line like" in calc.run("import", "-o", calc.patch, expect=2).err
    assert not calc.patch.exists()


def test_it_decides_between_commits_with_the_same_files(calc):
    git(calc.upstream, "reset", "-q", "--hard", "v1.0.0")
    commit = calc.commit_upstream("Reword the README", "README", "A calc", "The calc")
    stamp(calc, f"1.0.0-g{commit[:8]}")
    assert calc.run("audit", "--json").json["base"]["commit"] == commit


def test_a_source_that_lacks_the_stamped_state_is_not_taken_for_the_base(calc):
    stamp(calc, "1.0.0")
    (calc.upstream / ".git").rename(calc.root / "history")
    folder = calc.upstream.rename(calc.root / "calc-1.1.0")
    said = calc.run("import", "--upstream", folder, "-o", calc.patch, expect=2).err
    assert "1.0.0" in said and "--base" in said
