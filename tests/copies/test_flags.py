"""A flag that a program of the library no longer knows leaves the tree's makefiles with it."""

import pytest

from freeze_tool.support.files import write_tree
from tests.support.run import commit_all, git

RULE = """
[[flag]]
path = "scripts/calc/words.l"
pattern = 'return (\\w+);'
prefixes = ["-W", "-Wno-"]
"""
MAKEFILES = {
    "scripts/Makefile.calc": (
        "A += -Wno-NUMBER \\\n\t-Wno-PLUS \\\n\t-Wno-PLUS_ONE\nB += -O \\\n\t-WPLUS\n",
        "A += -Wno-NUMBER \\\n\t-Wno-PLUS_ONE\nB += -O\n",
    ),
    "drivers/acme/Kbuild": ("C := -Wno-PLUS -DPLUS\n", "C := -DPLUS\n"),
    "scripts/notes.txt": ("Use -Wno-PLUS.\n", "Use -Wno-PLUS.\n"),
}


@pytest.mark.parametrize("command", ["import", "pick"])
def test_the_flag_goes_in_the_same_patch(calc, command):
    write_tree(calc.recipe, {"flags.toml": f"schema = 2\n{RULE}"})
    write_tree(calc.kernel, {path: before for path, (before, _) in MAKEFILES.items()})
    commit_all(calc.kernel, "Pass some flags")
    commit = calc.commit_upstream("Read no plus", "words.l", '"+"\treturn PLUS;\n', "")
    words = ["--tag", commit] if command == "import" else [calc.commit_of("Read a minus"), commit]
    assert "loses -Wno-PLUS" in calc.run(command, *words, "-o", calc.patch, expect=0).out
    calc.run("review", "--patch", calc.patch, expect=0)
    git(calc.kernel, "am", *(sorted(calc.patch.glob("*")) or [calc.patch]))
    for path, (_, after) in MAKEFILES.items():
        assert (calc.kernel / path).read_text() == after
