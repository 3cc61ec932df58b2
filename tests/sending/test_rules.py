"""The rules that travel in a patch."""

import re
import shutil
from dataclasses import replace
from types import SimpleNamespace

import pytest

from freeze_tool.cli import review
from freeze_tool.csource.libclang import Unit
from freeze_tool.patch.citation import enclosed
from freeze_tool.recipe.difference import difference, written_out
from freeze_tool.recipe.load import load_recipe
from freeze_tool.review.carried import carried_recipe
from freeze_tool.review.submission import Part, Submission
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.files import shipped
from tests.sending.test_series import EVERYTHING
from tests.support.run import edit, freeze


def carried(diff, scratch):
    trailers = replace(EVERYTHING, rules_diff=diff).trailers()
    message = "".join(f"{key}: {value}\n" for key, value in trailers)
    return carried_recipe(Submission(None, [Part("", message, {})]), scratch / "scratch")


@pytest.fixture
def rules(tmp_path):
    return shutil.copytree(shipped("rules/zstd"), tmp_path / "rules")


def test_only_what_the_rules_say_differently_travels(rules, tmp_path):
    (rules / "files.toml").write_text("# Mine\r\n" + (rules / "files.toml").read_text())
    (rules / "templates/bench").mkdir(parents=True)
    (rules / "templates/bench/library.c").write_text("int run_me;\n")
    assert difference(load_recipe(rules)) == ""
    edit(rules / "files.toml", '"MEM_*"', '"MEM_*", "É\\u007f\\n"')
    (rules / "templates/kernel").mkdir()
    template = shipped("templates/zstd/kernel/mem.h").read_text()
    (rules / "templates/kernel/mem.h").write_text(f"{template}/* mine */\n")
    mine = load_recipe(rules)
    diff = difference(mine)
    assert re.findall(r"(?m)^[-+](?![-+]).*", diff) == ['+  "É\\u007f\\n",', "+/* mine */"]
    assert '@@ [[library]] "zstd"' in diff
    again = carried(diff, tmp_path)
    assert list(again) == list(mine) and written_out(again) == written_out(mine)


def test_rules_that_name_no_library_travel_too(rules, tmp_path):
    edit(rules / "files.toml", 'name = "zstd"\n', "")
    edit(rules / "files.toml", "schema = 2", "schema = 1")
    mine = load_recipe(rules)
    again = carried(difference(mine), tmp_path)
    assert again.standalone and list(again) == list(mine)


def new_file(path):
    return f"--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+x\n"


@pytest.mark.parametrize(
    ("diff", "cause"),
    [
        ("no diff\n", "name no library"),
        (new_file("../x"), "not a file inside"),
        (new_file("zstd/commands/check.toml"), "is no template of a file"),
        (new_file("zstd/templates/check/cases.c"), "is no template of a file"),
        (new_file("zstd/rules.toml/x"), "cannot use the rules"),
        ("--- a/zstd/rules.toml\n+++ b/zstd/rules.toml\n@@ -1 +1 @@\n-a\n+b\n", "does not apply"),
    ],
)
def test_anything_but_rules_is_refused(diff, cause, tmp_path):
    with pytest.raises(FreezeError, match=cause):
        carried(diff, tmp_path)
    assert {path.name for path in tmp_path.iterdir()} <= {"scratch"}


@pytest.mark.parametrize("old", ["kernel/toy.h", "include/linux/toy_lib.h", "src/toy.h"])
def test_a_path_that_leads_outside_is_refused(sent, tmp_path, old):
    diff = enclosed(sent.patch.read_text())
    with pytest.raises(FreezeError, match="not a plain relative path"):
        carried(diff.replace(f'"{old}"', '"a/../../private"'), tmp_path)


@pytest.mark.parametrize("line", ['%:include "{}"', '#include "../private.h"', "\r#import <{}>"])
def test_no_spelling_of_an_include_leaves_the_scratch_folder(tmp_path, line):
    (tmp_path / "private.h").write_text("int private;\n")
    (tmp_path / "root").mkdir()
    (tmp_path / "root/a.c").write_text(line.format(tmp_path / "private.h") + "\n")
    unit = Unit(tmp_path / "root", "a.c", [])
    assert not list(unit.declarations()) and "not found" in unit.diagnostics()[0].message


def test_a_machine_without_the_rules_reviews_with_them_and_shows_them(toy):
    edit(toy.recipe / "toy.toml", '["TOY_TRACE"]', '["TOY_TRACE", "TOY_MINE"]')
    edit(toy.recipe / "toy.toml", "https://example.invalid/toy.git", str(toy.upstream))
    toy.run("import", "--no-cleanups", "-o", toy.patch, expect=0)
    shutil.rmtree(toy.recipe)
    words = "review", "--kernel", toy.kernel, "--patch", toy.patch
    text = freeze(*words, "--upstream", toy.upstream, expect=0).out
    assert "not the shipped ones" in text and '"TOY_MINE"' in text and "other rules" not in text
    assert "address is not trusted" in freeze(*words, expect=2).err


def test_the_address_in_a_patchs_rules_is_never_opened(rules, tmp_path, monkeypatch):
    edit(rules / "files.toml", load_recipe().lib.url, str(tmp_path / "theirs"))
    theirs = carried(difference(load_recipe(rules)), tmp_path)
    monkeypatch.setattr(review, "carried_recipe", lambda *_: theirs)
    monkeypatch.setattr(review, "open_source", lambda spec, *_: spec)
    args = SimpleNamespace(rules=None, library=None, upstream=None)
    console = SimpleNamespace(progress=None, warn=None)
    assert review._open_upstream(args, None, tmp_path, console) == (theirs, load_recipe().lib.url)
