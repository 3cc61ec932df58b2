"""A patch cites a recipe that is in the tree. Any other travels below the ---."""

import shutil

import pytest

from freeze_tool.patch.citation import enclosed, enclosure
from tests.support.run import commit_all, edit, git


@pytest.fixture
def review(calc, freeze):
    """Review as someone who has only upstream, the tree and the patch."""
    inputs = "--upstream", calc.upstream, "--kernel", calc.kernel
    return lambda *words, expect: freeze("review", *inputs, *words, expect=expect).text


def last_message(calc):
    return git(calc.kernel, "log", "-1", "--format=%B")


def test_a_recipe_from_elsewhere_is_in_the_mail_and_not_in_the_commit(calc, review):
    calc.run("pick", calc.commit_of("Read a minus"), "-o", calc.root / "pick.patch", expect=0)
    calc.run("import", "-o", calc.patch, expect=0)
    for patch in (calc.root / "pick.patch", calc.patch):
        said = review("--patch", patch, expect=0)
        assert "not the shipped ones" in said and "other rules" not in said
    git(calc.kernel, "am", calc.patch)
    assert last_message(calc).count("\nFreeze-") < 10 and "[[select]]" not in last_message(calc)
    assert "--rules" in review("--commit", "HEAD", expect=2)


def test_a_recipe_in_the_tree_is_cited_by_path_and_digest(calc, review):
    recipe = shutil.move(calc.recipe, calc.kernel / "scripts/calc/recipe")
    calc.run("import", "--rules", recipe, "-o", calc.patch, expect=0)
    assert "[[select]]" in calc.patch.read_text(), "no reviewer has it before it is committed"
    commit_all(calc.kernel, "Add a recipe")
    calc.run("import", "--rules", recipe, "-o", calc.patch, expect=0)
    assert "[[select]]" not in calc.patch.read_text()
    git(calc.kernel, "am", calc.patch)
    assert "Freeze-Recipe: calc path=scripts/calc/recipe\n" in last_message(calc)
    assert "tree's recipe in scripts/calc/recipe" in review("--commit", "HEAD", expect=0)

    git(calc.kernel, "reset", "-q", "--hard", "HEAD^")
    edit(recipe / "calc.toml", '"*.l", ', "")
    assert "made with other rules" in review("--patch", calc.patch, expect=1)
    shutil.rmtree(recipe)
    assert "which the tree lacks" in review("--patch", calc.patch, expect=2)


def test_any_text_survives_the_mail():
    diff = "--- a\n+100% \t\n \n+\udce9 é \x0c\n+diff --git\n"
    text = enclosure(diff)
    assert enclosed(f"v2: rebased\n\n{text}\n\n a | 1 +\n") == diff
    assert all(line == line.rstrip() and line.isprintable() for line in text.split("\n"))
