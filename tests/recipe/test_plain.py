"""A copy is verbatim unless a rule says otherwise, and a recipe of schema 1 keeps its meaning."""

from pathlib import Path

import pytest

from freeze_tool.passes.leftovers import leftovers
from freeze_tool.passes.run import transform
from freeze_tool.recipe.difference import load_written_out, written_out
from freeze_tool.recipe.load import load_recipe, parse_rules
from freeze_tool.support.errors import FreezeError
from tests.support.calc import RECIPE, UPSTREAM

STORED = Path(__file__).parent / "fixtures/toy-26925e9"


def recipe_of(text=RECIPE):
    return parse_rules({"calc.toml": text})


def test_only_what_a_rule_names_is_changed():
    result = transform(UPSTREAM, recipe_of())
    changed = {p for p, doc in result.documents.items() if doc.text != UPSTREAM[doc.source]}
    assert changed == {"scripts/calc/sum.c"}
    assert len(result.files) == 6
    assert leftovers(result, {}, recipe_of()) == []


def test_a_recipe_can_ask_for_the_rules_of_linux():
    recipe = recipe_of(RECIPE.replace("[[library]]", "[[library]]\nlinux_rules = true"))
    files = transform(UPSTREAM, recipe).files
    assert "<linux/types.h>" in files["include/linux/calc.h"]
    assert "fallthrough;" in files["scripts/calc/main.c"]
    assert files["scripts/calc/words.l"] == UPSTREAM["words.l"]


def test_an_include_rule_keeps_to_its_paths():
    files = transform(UPSTREAM | {"more.c": "#include <calc.h>\n"}, recipe_of()).files
    assert files["scripts/calc/more.c"] == "#include <calc.h>\n"


def test_a_folder_that_the_copy_shares_is_not_its_own():
    recipe = recipe_of(RECIPE.replace('folder = "scripts/calc/"', 'folder = "scripts/calc"'))
    assert recipe.locations == ("scripts/calc/", "include/linux/")
    assert recipe.owns("scripts/calc/Makefile")
    assert not recipe.owns("include/linux/kernel.h") and not recipe.owns("scripts/calc2/a.c")


@pytest.mark.parametrize("header", ['"/etc/passwd"', '"../../../x.h"', "<../../x.h>"])
def test_no_include_may_leave_the_tree(header):
    result = transform(UPSTREAM | {"more.c": f"#include {header}\n"}, recipe_of())
    assert [each.kind for each in leftovers(result, {}, recipe_of())] == ["foreign-include"]


def test_a_file_that_is_not_text_is_refused():
    with pytest.raises(FreezeError, match=r"words\.l is not text"):
        transform(UPSTREAM | {"words.l": "\0\1\r"}, recipe_of())


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (RECIPE.replace('name = "calc"\n', ""), "lacks `name`"),
        (RECIPE.partition("[[select]]")[0], "takes no file"),
        (RECIPE.replace("schema = 2", "schema = 1"), "lacks `id`"),
        (RECIPE.replace('to = "include/linux/"', 'to = "./"'), "not a plain relative path"),
    ],
)
def test_what_a_recipe_must_say(text, words):
    with pytest.raises(FreezeError, match=words):
        recipe_of(text)


def test_a_plain_recipe_survives_the_form_in_which_it_travels(tmp_path):
    assert load_written_out(written_out(recipe_of()), "calc", tmp_path).digest == recipe_of().digest


def test_a_stored_recipe_keeps_the_rules_of_linux_and_its_digest():
    recipe = load_recipe(STORED)
    assert recipe.lib.cleanups
    assert "libc-types" in recipe.by_id
    assert recipe.digest == "7ae7e34ef7de573d"
