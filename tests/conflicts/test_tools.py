"""A merge tool never answers for a person. Real `git mergetool` runs each tool here."""

import pytest

from freeze_tool.conflicts.folder import MarkedFile, open_in_merge_tool
from freeze_tool.support.errors import FreezeError
from freeze_tool.vendored.resolutions import Conflict
from tests.support.run import git

LONG = "".join(f"  step({number});\n" for number in range(9))
# The base, the kernel's side and upstream's. A plain three-way merge settles every one of them.
SHAPES = {
    "only the kernel edits": ("  a(1);\n", "  a(2);\n", "  a(1);\n"),
    "only upstream edits": ("  a(1);\n", "  a(1);\n", "  a(3);\n"),
    "only the kernel adds": ("", "  a(2);\n", ""),
    "only the kernel deletes": ("  a(1);\n", "", "  a(1);\n"),
    "the kernel repeats the line below": ("", "}\n", ""),
    "far apart": (LONG, f"  first();\n{LONG}", f"{LONG}  last();\n"),
    "both alike": ("  a(1);\n", "  a(2);\n", "  a(2);\n"),
}
AUTOMATIC = {
    "merge-file": 'git merge-file -p "$LOCAL" "$BASE" "$REMOTE" > "$MERGED"',
    "diff3": 'diff3 -m -E "$LOCAL" "$BASE" "$REMOTE" > "$MERGED"',
    "what hideResolved leaves": 'cmp -s "$LOCAL" "$REMOTE" && cp "$LOCAL" "$MERGED"',
}


def merged(tmp_path, sides, command, around=("void f(void) {\n", "}\n")):
    git(tmp_path, "init", "-q", "tree")
    settings = {"merge.tool": "t", "mergetool.t.cmd": command, "mergetool.hideResolved": "true"}
    for name, value in settings.items():
        git(tmp_path / "tree", "config", name, value)
    file = MarkedFile(around, [Conflict("a.c", 2, "f", *sides)])
    (tmp_path / "a.c").write_text(file.text)
    open_in_merge_tool(tmp_path / "tree", tmp_path, "a.c", file)
    (answer,) = file.answers((tmp_path / "a.c").read_text())
    return answer.apply(file.conflicts[0])


@pytest.mark.parametrize("tool", AUTOMATIC)
@pytest.mark.parametrize("shape", SHAPES)
def test_no_conflict_is_settled_unseen(tmp_path, shape, tool):
    with pytest.raises(FreezeError, match="git mergetool exited with 1"):
        merged(tmp_path, SHAPES[shape], AUTOMATIC[tool])


def test_nor_is_one_that_stands_alone_in_its_file(tmp_path):
    with pytest.raises(FreezeError, match="git mergetool exited with 1"):
        merged(tmp_path, SHAPES["only the kernel adds"], AUTOMATIC["merge-file"], ["", ""])


@pytest.mark.parametrize(("chosen", "side"), [("BASE", 0), ("LOCAL", 1), ("REMOTE", 2)])
@pytest.mark.parametrize("shape", ["only the kernel adds", "only upstream edits", "far apart"])
def test_the_side_that_is_chosen_comes_whole_and_without_labels(tmp_path, shape, chosen, side):
    assert merged(tmp_path, SHAPES[shape], f'cp "${chosen}" "$MERGED"') == SHAPES[shape][side]


def test_an_import_records_no_answer_that_nobody_gave(toy):
    """Upstream now has the code twice, so the kernel's addition is a conflict in each copy."""
    first, step = "        out[made++] = in[done];\n", "        done += run;\n"
    both = f"#ifdef CONFIG_X86\n{first}{step}#else\n{first}{step}#endif\n"
    toy.commit_upstream("Tune for x86", "src/pack.c", first + step, both)
    toy.commit_kernel("Stop on a wrap", "lib/toy/pack.c", step, f"        if (!run) break;\n{step}")
    git(toy.kernel, "config", "merge.tool", "t")
    git(toy.kernel, "config", "mergetool.t.cmd", AUTOMATIC["merge-file"])
    answers = toy.root / "answers.toml"
    words = ("--tag", "HEAD", "--mergetool", "--conflicts", toy.root / "marked")
    toy.run("import", *words, "--resolutions", answers, "-o", toy.patch, expect=2)
    assert not answers.exists() and not toy.patch.exists()
