"""A recipe needs only the parts for the commands that are used, and is told which it lacks."""

import pytest

from tests.support.run import edit, freeze

PATCH = "--- a/lib/Kconfig\n+++ b/lib/Kconfig\n@@ -1,2 +1,3 @@\n config TOY\n \ttristate\n+\n"


@pytest.mark.parametrize(
    ("part", "words"),
    [
        ("commands/check.toml", ["check"]),
        ("templates/check/cases.c", ["check"]),
        ("templates/check/fuzz_unpack.c", ["check", "--fuzz", "1"]),
        ("commands/bench.toml", ["bench", "--patch", "toy.patch"]),
        ("templates/bench/library.c", ["bench", "--patch", "toy.patch"]),
        ("templates/kernel/toy.h", ["generate", "-o", "out"]),
    ],
)
def test_the_missing_part_is_named(toy, part, words):
    toy.patch.write_text(PATCH)
    (toy.recipe / part).unlink(missing_ok=True)
    assert part.removeprefix("templates/") in toy.run(*words, expect=2).err


def test_templates_of_its_own_need_a_name(toy):
    edit(toy.recipe / "toy.toml", 'name = "toy"\nurl', "url")
    assert "give [[library]] a `name`" in toy.run("generate", "-o", "out", expect=2).err


def test_the_stages_that_run_nothing_need_no_harness(toy):
    (toy.recipe / "commands/check.toml").unlink()
    assert "passes" in toy.run("check", "--stage", "import,proof", expect=0).text


def test_a_case_that_the_harness_lacks_is_named(toy):
    edit(toy.recipe / "commands/check.toml", '"no_room"', '"no_rom"')
    assert "has no case no_rom" in toy.run("check", "--stage", "behaviour", expect=2).err


def test_a_boot_needs_a_guest(toy):
    toy.patch.write_text(PATCH)
    words = ["--patch", toy.patch, "--arch", "x86_64", "--boot"]
    assert "lacks [guest]" in toy.run("verify", *words, expect=2).err


@pytest.mark.parametrize("words", [["generate", "-o", "out"], ["check"]])
def test_an_unknown_library_names_the_choices(words, tmp_path):
    message = freeze(*words, "--library", "zsdt", cwd=tmp_path, expect=2).err
    assert "unknown library 'zsdt'" in message
    assert "zstd" in message.partition("Choose from")[2]


def test_a_recipe_for_another_library_is_refused(toy):
    assert "is for toy, not zstd" in toy.run("check", "--library", "zstd", expect=2).err
