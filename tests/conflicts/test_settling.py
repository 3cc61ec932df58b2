"""Conflicts settled in marked files, by hand, in an editor and through `git mergetool`."""

import re
import shlex

import pytest

from tests.support.run import edit, git, snapshot

HEADER, UNPACK = "include/linux/toy_lib.h", "lib/toy/unpack.c"
BLOCK = re.compile(r"(?ms)^<{7} .*?^>{7} upstream\n")
RUN = "#define TOY_LONGEST_RUN 200\n"
TEST = "        if (run < 1 || run >= room - made)\n            return TOY_ERROR;\n"


@pytest.fixture
def clashing(toy):
    """A conflict in each of two files."""
    toy.commit_kernel("Shorter runs", HEADER, "RUN 127", "RUN 100")
    toy.commit_kernel("Spare a byte", UNPACK, "if (run > room", "if (run < 1 || run >= room")
    (toy.root / "tmp").mkdir()
    return toy


def run(toy, *words, expect, **env):
    env["TMPDIR"] = str(toy.root / "tmp")
    return toy.run("import", "--no-cleanups", "-o", toy.patch, *words, expect=expect, env=env)


def settle(path, text):
    path.write_text(BLOCK.sub(text, path.read_text()))


def script(toy, body):
    path = toy.root / "a tool.sh"
    path.write_text(body)
    return f"sh {shlex.quote(str(path))}"


def test_a_folder_is_written_and_read_back(clashing):
    toy, folder = clashing, clashing.root / "marked"
    before = snapshot(toy.kernel)
    assert f"{folder / HEADER}:" in run(toy, "--conflicts", folder, expect=1).err
    text = (folder / HEADER).read_text()
    assert "TOY_unpackedSize" in text and "pragma" not in text
    assert re.search(r"(?s)<{7} kernel.*RUN 100.*\|{7} base.*RUN 127.*={7}.*RUN 255", text)

    settle(folder / HEADER, RUN)
    edit(folder / UNPACK, "<<<<<<< ", "/* ")
    line = (folder / UNPACK).read_text().split("\n").index("||||||| base") + 1
    failed = run(toy, "--conflicts", folder, expect=2)
    assert f"{folder / UNPACK}:{line}: a conflict marker is left" in failed.err
    assert RUN in (folder / "resolutions.toml").read_text()

    edit(folder / UNPACK, "/* kernel (", "<<<<<<< kernel (")
    settle(folder / UNPACK, TEST)
    run(toy, "--conflicts", folder, expect=0)
    assert snapshot(toy.kernel) == before
    toy.run("review", "--patch", toy.patch, expect=0)
    git(toy.kernel, "am", toy.patch)
    assert RUN in (toy.kernel / HEADER).read_text()
    assert TEST in (toy.kernel / UNPACK).read_text()


def test_a_merge_tool_settles_and_the_answers_replay_on_another_target(clashing):
    toy, answers = clashing, clashing.root / "answers.toml"
    tool = script(toy, 'grep -q 127 "$1" && sed s/100/200/ "$2" > "$4" || cp "$3" "$4"\n')
    git(toy.kernel, "config", "merge.tool", "Mine")
    git(toy.kernel, "config", "mergetool.Mine.cmd", f'{tool} "$BASE" "$LOCAL" "$REMOTE" "$MERGED"')
    outcome = run(toy, "--mergetool", "--resolutions", answers, "--json", expect=0)
    assert [c["status"] for c in outcome.json["kernel_changes"]].count("resolved") == 2
    assert f"+{RUN}" in toy.patch.read_text()
    assert "+        if (run == 0 || run > room" in toy.patch.read_text()
    assert not list((toy.root / "tmp").iterdir())

    # Upstream goes on to edit the lines next to both conflicts.
    toy.commit_upstream("Widen", "src/toy.h", "((size_t)-1)", "(~(size_t)0)")
    toy.commit_upstream("Const", "src/unpack.c", "size_t run = in", "size_t const run = in")
    run(toy, "--tag", "main", "--resolutions", answers, expect=0)
    assert f"+{RUN}" in toy.patch.read_text()
    assert "+        size_t const run" in toy.patch.read_text()


@pytest.mark.parametrize("how", ["--edit", "--mergetool"])
def test_a_program_that_fails_loses_no_answer(clashing, how):
    toy = clashing
    kernels_side = "sed -i -e '/^<<<<<<</d' -e '/^|||||||/,/^>>>>>>>/d' \"$1\"\n"
    tool = script(toy, f'case "$1" in *.c) exit 3;; esac\n{kernels_side}')
    git(toy.kernel, "config", "merge.tool", "mine")
    git(toy.kernel, "config", "mergetool.mine.cmd", f'{tool} "$MERGED"')
    failed = run(toy, how, expect=2, GIT_EDITOR=tool)
    assert re.search(r"exited with \d on .*unpack.c", failed.err)
    assert not toy.patch.exists()

    folder = re.search(r"--conflicts (\S+)\.", failed.err)[1]
    script(toy, f'case "$1" in *.h) exit 3;; esac\n{kernels_side}')
    run(toy, how, "--conflicts", folder, expect=0, GIT_EDITOR=tool)
    assert toy.patch.read_text().count("=kernel\n") == 2


def test_an_editor_that_changes_nothing_is_not_opened_for_ever(clashing):
    failed = run(clashing, "--edit", expect=2, GIT_EDITOR="true")
    assert re.search(r"toy_lib.h:\d+: a conflict marker is left", failed.err)


def test_the_folder_is_neither_in_the_tree_nor_someone_elses(toy):
    assert "inside the kernel" in run(toy, "--conflicts", toy.kernel / "x", expect=2).err
    assert "in use for something else" in run(toy, "--conflicts", toy.recipe, expect=2).err


def test_a_pick_is_settled_in_the_same_way(clashing):
    toy = clashing
    git(toy.kernel, "config", "merge.tool", "mine")
    git(toy.kernel, "config", "mergetool.mine.cmd", 'sed s/255/200/ "$REMOTE" > "$MERGED"')
    words = (toy.commit_of("Allow runs"), "--mergetool", "--conflicts", toy.root / "marked")
    toy.run("pick", *words, "-o", toy.patch, expect=0)
    assert f"-#define TOY_LONGEST_RUN 100\n+{RUN}" in toy.patch.read_text()
    assert "TOY_VERSION_MAJOR" in (toy.root / "marked" / HEADER).read_text()


def test_code_that_upstream_copied_into_two_branches_is_settled_in_both(toy):
    first, step = "        out[made++] = in[done];\n", "        done += run;\n"
    test = "        if (!run)\n            return 0;\n"
    both = f"#ifdef CONFIG_X86\n{first}{step}#else\n{first}{step}#endif\n"
    toy.commit_upstream("Tune for x86", "src/pack.c", first + step, both)
    toy.commit_kernel("Stop on a wrap", "lib/toy/pack.c", step, test + step)
    words = ("--tag", "HEAD", "--conflicts", toy.root / "conflicts")
    assert "1 conflict with" in run(toy, *words, expect=1).err
    settle(toy.root / "conflicts/lib/toy/pack.c", test)
    run(toy, *words, expect=0)
    git(toy.kernel, "am", toy.patch)
    assert (toy.kernel / "lib/toy/pack.c").read_text().count(first + test + step) == 2
