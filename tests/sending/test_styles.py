"""A pick in each tree's style, as git, checkpatch.pl and `freeze review` read it."""

import re
import shutil

import pytest

from freeze_tool.patch.words import quoted_message
from tests.sending.test_series import checkpatch
from tests.support.run import commit_all, edit, freeze, git

ZOE, SENDER = "Zoë Doe <zoe@example.org>", "freeze tests <tests@example.invalid>"
OLD, NEW = "made < 2)", "made < 2 || made > room)"
STYLES = ("mainline", "stable", "android")
WHY = "A device hung.\n\nBug: 12345\nTest: packed a file\n  and read it back\n"


def upstream_fix(toy, body="It went round.", old=OLD, new=NEW, subject="Fix a wrap"):
    edit(toy.upstream / "src/pack.c", old, new)
    git(toy.upstream, "commit", "-qa", f"--author={ZOE}", "-m", subject, "-m", body)
    return git(toy.upstream, "rev-parse", "HEAD")


def mainline_with_the_fix(toy, *, alone=False):
    """A later kernel, and its commit that brought the fix. No message speaks of the fix."""
    tree = shutil.copytree(toy.kernel, toy.root / "mainline")
    pack = tree / "lib/toy/pack.c"
    edit(pack, "2 * size;", "2 * size + 1;")
    commit_all(tree, "toy: Add a margin")
    git(tree, "checkout", "-qb", "toy-next")
    edit(pack, OLD, NEW)
    if not alone:
        edit(tree / "include/linux/toy_lib.h", "RUN 127", "RUN 255")
    brought = commit_all(tree, "toy: Update")
    git(tree, "checkout", "-q", "main")
    edit(pack, "run = 1;", "run = 1U;")
    commit_all(tree, "toy: Count without a sign")
    git(tree, "merge", "-q", "--no-ff", "-m", "Merge toy-next", "toy-next")
    edit(pack, "size + 1;", "size + 2;")
    commit_all(tree, "toy: Widen the margin")
    return tree, brought


def picked(toy, run, style):
    """Write the fix as a patch in a style, and give mainline's commit."""
    fix = upstream_fix(toy, "It went round.\n\nFixes: #12\nCc: Some One <one@example.org>")
    tree, brought = mainline_with_the_fix(toy)
    (toy.root / "why").write_text(WHY)
    words = ["--style", style, "--message", toy.root / "why", "-s", "-v", "2", "-o", toy.patch]
    if style != "mainline":
        words += ["--mainline", tree]
    assert "warning" not in run("pick", fix, *words).err
    return brought


def applied(toy, *patches):
    """Give the author, subject, body and trailers of the commit that `git am` makes."""
    git(toy.kernel, "am", *(patches or [toy.patch]))
    author, subject, body = git(toy.kernel, "log", "-1", "--format=%an <%ae>%n%s%n%b").split(
        "\n", 2
    )
    (toy.root / "message").write_text(f"{subject}\n\n{body}\n")
    trailers = git(toy.root, "interpret-trailers", "--parse", "message").split("\n")
    return author, subject, body, trailers


@pytest.mark.parametrize("style", STYLES)
def test_git_and_review_read_each_style_as_meant(toy, run, style):
    brought = picked(toy, run, style)
    text = toy.patch.read_text()
    prefix = "[PATCH 9.0.y v2]" if style == "stable" else "[PATCH v2]"
    assert f"\nSubject: {prefix} " in text
    assert f"\nbase-commit: {git(toy.kernel, 'rev-parse', 'HEAD')}\n" in text
    run("review", "--patch", toy.patch)

    author, subject, body, trailers = applied(toy)
    assert author == SENDER and f"That commit was written by {ZOE}." in body
    assert subject == ("BACKPORT: " if style == "android" else "") + "toy: Fix a wrap"
    assert body.startswith(f"commit {brought} upstream.\n\n") == (style == "stable")
    assert (f"\n(cherry picked from commit {brought})\n[" in body) == (style == "android")
    assert ("no copy of that commit" in body) == (style != "mainline")
    keys = ["Freeze-Pick", "Bug", "Test"]
    keys += ["Change-Id", "Signed-off-by"] if style == "android" else ["Signed-off-by"]
    found = [line.partition(":")[0] for line in trailers]
    assert [key for key in found if key in keys or not key.startswith("Freeze-")] == keys
    assert "Test: packed a file and read it back" in trailers
    assert trailers[-1] == f"Signed-off-by: {SENDER}"
    run("review", "--commit", "HEAD")


@pytest.mark.parametrize("style", STYLES)
def test_checkpatch_objects_only_to_the_line_that_the_tree_demands(toy, run, style):
    """Mainline's script knows neither stable's first line nor Gerrit's trailer."""
    brought = picked(toy, run, style)
    demanded = {
        "mainline": "",
        "stable": f"commit {brought} upstream.\n\n",
        "android": "".join(re.findall(r"Change-Id: I[0-9a-f]{40}\n", toy.patch.read_text())),
    }[style]
    text = toy.patch.read_text()
    assert demanded in text and bool(demanded) == (style != "mainline")
    assert checkpatch(text.replace(demanded, ""), sign_off=True) == ""


def test_checkpatch_wants_the_sign_off_of_an_author_who_is_kept(toy, run):
    run("pick", upstream_fix(toy), "--keep-author", "-s", "-o", toy.patch)
    assert "nominal patch author" in checkpatch(toy.patch.read_text(), sign_off=True)
    run("review", "--patch", toy.patch)
    author, _, body, trailers = applied(toy)
    assert author == ZOE and "written by" not in body and not any(ZOE in t for t in trailers)


def test_an_author_who_signed_off_stays_the_author(toy, run):
    run("pick", upstream_fix(toy, f"Why.\n\nSigned-off-by: {ZOE}"), "-s", "-o", toy.patch)
    assert checkpatch(toy.patch.read_text(), sign_off=True) == ""
    run("review", "--patch", toy.patch)
    author, _, _, trailers = applied(toy)
    signers = [line.partition(": ")[2] for line in trailers if line.startswith("Signed-off-by")]
    assert author == ZOE and signers == [ZOE, SENDER]


@pytest.mark.parametrize("style", ["stable", "android"])
def test_review_catches_tampering_in_a_backport(toy, run, style):
    picked(toy, run, style)
    text = toy.patch.read_text()
    for old, new in (
        ("made > room)", "made > size)"),
        ("It went round.", "It is harmless."),
        (f"That commit was written by {ZOE}.\n", ""),
        (f"written by {ZOE}", f"written by {SENDER}"),
        ("> Cc: ", "Cc: "),
    ):
        assert old in text
        toy.patch.write_text(text.replace(old, new))
        run("review", "--patch", toy.patch, expect=1)


def test_an_exact_copy_of_mainlines_commit_is_tagged_upstream(toy, run):
    fix = upstream_fix(toy)
    tree, brought = mainline_with_the_fix(toy, alone=True)
    run("pick", fix, "--style=android", "--mainline", tree, "-s", "-o", toy.patch)
    _, subject, body, _ = applied(toy)
    assert subject == "UPSTREAM: toy: Fix a wrap" and "no copy" not in body
    assert body.endswith(f"(cherry picked from commit {brought})")


def test_what_mainline_lacks_goes_there_first(toy, run):
    tree, _ = mainline_with_the_fix(toy)
    fix = upstream_fix(toy, old="return made;", new="return made + 0;")
    words = fix, "--mainline", tree, "-s", "-o", toy.patch
    assert "goes to mainline first" in run("pick", *words, "--style=stable", expect=1).err
    assert not toy.patch.exists()
    assert "needs a Bug: or Fixes: line" in run("pick", *words, "--style=android").err
    assert applied(toy)[1] == "ANDROID: toy: Fix a wrap"


def test_a_fix_that_mainline_reverted_is_not_in_mainline(toy, run):
    fix = upstream_fix(toy)
    tree, brought = mainline_with_the_fix(toy)
    git(tree, "revert", "--no-edit", brought)
    done = run("pick", fix, "--style=stable", "--mainline", tree, "-o", toy.patch, expect=1)
    assert "goes to mainline first" in done.err


@pytest.mark.parametrize("tagged", [True, False])
def test_a_fix_that_upstream_has_reworked_came_with_a_later_release(toy, run, tagged):
    fix = upstream_fix(toy)
    toy.commit_upstream("Rework it", "src/pack.c", f"room - {NEW}", "made + 2 > room)")
    toy.commit_upstream("Release 1.2.0", "src/toy.h", "MINOR 1", "MINOR 2")
    if tagged:
        git(toy.upstream, "tag", "v1.2.0")
    tree = shutil.copytree(toy.kernel, toy.root / "mainline")
    edit(tree / "lib/toy/pack.c", f"room - {OLD}", "made + 2 > room)")
    edit(tree / "include/linux/toy_lib.h", "MINOR 0", "MINOR 2")
    brought = commit_all(tree, "toy: Update")
    words = "--alone", "--style=stable", "--mainline", tree, "-o", toy.patch
    run("pick", fix, *words)
    assert f"\ncommit {brought} upstream.\n" in toy.patch.read_text()

    # A later commit with the same version is not in the release, which only the tag shows.
    edit(tree / "lib/toy/pack.c", "2 * size;", "3 * size;")
    commit_all(tree, "toy: Ask for more")
    later = upstream_fix(toy, old="2 * size;", new="4 * size;")
    done = run("pick", later, *words, expect=1 if tagged else 2)
    assert ("goes to mainline first" if tagged else "git fetch --tags") in done.err


def test_a_shallow_mainline_names_no_commit_by_guess(toy, run):
    fix = upstream_fix(toy)
    tree, _ = mainline_with_the_fix(toy)
    git(toy.root, "clone", "-q", "--depth=1", tree.as_uri(), "shallow")
    words = "--style=stable", "--mainline", toy.root / "shallow", "-o", toy.patch
    assert "--unshallow" in run("pick", fix, *words, expect=2).err


def test_each_patch_has_a_change_id_of_its_own_on_every_run(toy, run):
    fixes = upstream_fix(toy), upstream_fix(toy, old="return made;", new="return made + 0;")
    given = f"I{'1' * 40}"
    (toy.root / "why").write_text(f"Bug: 1\nChange-Id: {given}\n")

    def ids(*words):
        folder = toy.root / "series"
        folder.mkdir(exist_ok=True)
        run("pick", *words, "--alone", "--style=android", "-o", folder)
        mails = "".join(path.read_text() for path in sorted(folder.iterdir()))
        return re.findall(r"(?m)^Change-Id: (I[0-9a-f]{40})$", mails)

    first = ids(*fixes)
    assert len(set(first)) == len(first) == 2
    assert ids(*fixes, "-v2", "--message", toy.root / "why") == first
    assert ids(fixes[1], "--subject", "toy: Other words") == first[1:]
    assert ids(fixes[0], "--message", toy.root / "why") == [given]


def test_an_import_for_stable_names_the_commit_that_brought_the_release(toy, run):
    tree = shutil.copytree(toy.kernel, toy.root / "mainline")
    edit(tree / "include/linux/toy_lib.h", "MINOR 0", "MINOR 1")
    brought = commit_all(tree, "toy: Update")
    edit(tree / "include/linux/toy_lib.h", "RUN 127", "RUN 255")
    commit_all(tree, "toy: Longer runs")
    words = "--style=stable", "--mainline", tree, "--subject", "toy: Take 1.1.0", "-s"
    run("import", *words, "-o", toy.patch)
    run("review", "--patch", toy.patch)
    _, subject, body, _ = applied(toy)
    assert subject == "toy: Take 1.1.0" and body.startswith(f"commit {brought} upstream.\n")


def test_the_commit_says_which_exports_come_and_go(toy, run):
    wrapper = "int toy_old(void)\n{\n\treturn 0;\n}\n"
    with (toy.kernel / "lib/toy/pack.c").open("a") as stream:
        stream.write(f"\n{wrapper}EXPORT_SYMBOL(toy_old);\n")
    commit_all(toy.kernel, "toy: Add toy_old()")
    run("import", "--discard-local", "-o", toy.patch)
    run("review", "--patch", toy.patch)
    assert "What changes for callers:\n- no longer exported: toy_old\n" in applied(toy)[2]


def test_gits_settings_stand_in_for_the_options(toy):
    fix = upstream_fix(toy)
    _, brought = mainline_with_the_fix(toy)
    settings = {"toy.upstream": "../upstream", "style": "stable", "mainline": "../mainline"}
    for key, value in settings.items():
        git(toy.kernel, "config", f"freeze.{key}", value)
    words = "pick", fix, "--rules", toy.recipe, "--kernel", toy.kernel, "-o", toy.patch
    freeze(*words, expect=0)
    assert f"commit {brought} upstream." in toy.patch.read_text()
    freeze(*words, "--style=mainline", expect=0)
    assert brought not in toy.patch.read_text()


@pytest.mark.parametrize(
    ("setting", "words", "said"),
    [
        ("", ["--style=stable"], "Give --mainline"),
        ("", ["--mainline=."], "this style names none"),
        ("", ["--subject= "], "--subject is empty"),
        ("", ["--subject=One", "HEAD~3"], "--subject is for one patch"),
        ("style=ubuntu", [], "freeze.style is 'ubuntu'"),
        ("mainline=gone", ["--style=stable"], "freeze.mainline names"),
    ],
)
def test_a_mistake_in_the_options_writes_nothing(toy, run, setting, words, said):
    if setting:
        git(toy.kernel, "config", *f"freeze.{setting}".split("="))
    assert said in run("pick", *words, upstream_fix(toy), "-o", toy.patch, expect=2).err
    assert not toy.patch.exists()


def test_no_base_commit_is_named_for_work_that_is_not_committed(toy, run):
    edit(toy.kernel / "lib/toy/pack.c", "2 * size;", "3 * size;")
    run("pick", upstream_fix(toy), "-o", toy.patch)
    assert "base-commit" not in toy.patch.read_text()


def test_paragraphs_and_lists_are_filled_as_wholes():
    full = " ".join(["word"] * 16)
    body = f"{full}\n{full}\nend.\n\n- {full}\n  more\n- short\n10. {full}\n\n    a = b;\n    c;"
    assert quoted_message(body).split("\n") == [
        " ".join(["word"] * 15),
        " ".join(["word"] * 15),
        "word word end.",
        "",
        "- " + " ".join(["word"] * 14),
        "  word word more",
        "- short",
        "10. " + " ".join(["word"] * 14),
        "    word word",
        "",
        "    a = b;",
        "    c;",
    ]
