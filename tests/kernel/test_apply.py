"""`--apply` says where the patch went, and loses nothing that others did meanwhile."""

import shutil
import sys

import pytest

from freeze_tool.kernel import apply
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.support.errors import FreezeError
from tests.support.run import commit_all, edit, git, snapshot

HEADER = "include/linux/toy_lib.h"


@pytest.mark.parametrize(
    ("start", "patches", "words"),
    [
        ("-btopic", 1, "Committed {head} on branch topic of {root}."),
        ("--detach", 2, "Committed 2 patches, up to {head}, on the detached HEAD of {root}."),
    ],
)
def test_the_commit_and_the_branch_are_named(tmp_path, start, patches, words):
    for number in range(patches + 1):
        (tmp_path / "a.c").write_text(f"int a = {number};\n")
        commit_all(tmp_path, f"Step {number}")
    mbox = git(tmp_path, "format-patch", "--stdout", f"-{patches}") + "\n"
    git(tmp_path, "checkout", "-q", start, f"HEAD~{patches}")
    said = apply.apply(KernelTree(tmp_path), [{"a.c": f"int a = {patches};\n"}], mbox)
    assert said == words.format(head=git(tmp_path, "rev-parse", "HEAD")[:12], root=tmp_path)


# The commands, with someone else at work between their last read and their first write.


def run_interrupted(toy, command, meanwhile, *, expect):
    """`meanwhile` is a shell command. It runs in the kernel tree once the patch is made."""
    hooks = toy.root / "hooks"
    hooks.mkdir()
    (hooks / "sitecustomize.py").write_text(
        "import os, subprocess\n"
        "from freeze_tool.kernel import apply\n"
        "real = apply.apply\n"
        "def late(tree, *rest):\n"
        "    if words := os.environ.pop('MEANWHILE', ''):\n"
        "        subprocess.run(words, shell=True, cwd=tree.root, check=True)\n"
        "    return real(tree, *rest)\n"
        "apply.apply = late\n"
    )
    words = ["--no-cleanups"] if command == "import" else [toy.commit_of("Allow runs")]
    # The copy shows what the tree must still be if the run stops.
    meanwhile += f" && cp -a . {toy.root / 'theirs'}"
    env = {"PYTHONPATH": ":".join([str(hooks), *sys.path]), "MEANWHILE": meanwhile}
    return toy.run(command, *words, "--apply", env=env, expect=expect)


@pytest.mark.parametrize(
    ("command", "under_git", "meanwhile", "named"),
    [
        ("import", False, f"echo '/* mine */' >> {HEADER}", HEADER),
        ("pick", False, f"echo '/* mine */' >> {HEADER}", HEADER),
        ("import", False, "echo '/* read, not written */' >> fs/toyfs/file.c", "fs/toyfs/file.c"),
        ("import", False, "echo 'int mine;' > lib/toy/mine.c", "sources in lib/toy/"),
        ("import", True, "echo '#include <linux/toy.h>' > fs/new.c", "files that name"),
        ("pick", True, "echo '#define X' >> lib/toy/pack.c && git commit -qam X", "pack.c"),
        ("import", True, "git checkout -qb other", "the current branch"),
    ],
)
def test_a_change_to_what_was_read_stops_it(toy, command, under_git, meanwhile, named):
    if not under_git:
        shutil.rmtree(toy.kernel / ".git")
    stopped = run_interrupted(toy, command, meanwhile, expect=2)
    assert "changed while freeze was running" in stopped.err and named in stopped.err
    assert snapshot(toy.kernel) == snapshot(toy.root / "theirs")


def test_a_build_and_an_edit_elsewhere_do_not_stop_it(toy):
    shutil.rmtree(toy.kernel / ".git")
    meanwhile = "touch lib/toy/pack.o lib/toy/toy.mod.c && echo 'int mine;' > fs/mine.c"
    run_interrupted(toy, "import", meanwhile, expect=0)
    assert "RUN 255" in (toy.kernel / HEADER).read_text()


@pytest.mark.parametrize("under_git", [True, False])
def test_the_loser_of_two_runs_leaves_the_winners_files(tmp_path, under_git):
    tree, patches, mbox = two_patches(tmp_path)
    if not under_git:
        shutil.rmtree(tmp_path / ".git")
    real = apply._to_the_end

    def after_the_winner(root, work):
        """The winner holds the lock first."""
        patched.undo()
        apply.apply(KernelTree(root), patches, mbox)
        return real(root, work)

    with pytest.MonkeyPatch.context() as patched:
        patched.setattr(apply, "_to_the_end", after_the_winner)
        with pytest.raises(FreezeError, match="changed while freeze was running"):
            apply.apply(tree, patches, mbox)
    assert snapshot(tmp_path) == {"a.c": b"int a2;\n", "new/b.c": b"int b;\n", "other.c": b"\n"}


# A `git am` that fails on the second of two patches.


def two_patches(root):
    patches = [{"a.c": "int a1;\n", "new/b.c": "int b;\n", "gone.c": None}, {"a.c": "int a2;\n"}]
    for changes in ({"a.c": "int a;\n", "gone.c": "int gone;\n", "other.c": "\n"}, *patches):
        for name, text in changes.items():
            (root / name).parent.mkdir(exist_ok=True)
            if text is None:
                (root / name).unlink()
            else:
                (root / name).write_text(text)
        commit_all(root, "Step")
    mbox = git(root, "format-patch", "--stdout", "-2") + "\n"
    git(root, "reset", "-q", "--hard", "HEAD~2")
    return KernelTree(root), patches, mbox


def fail_with_a_hook(root, meanwhile, *, sparse=False):
    """Returns the error, the files as they were, and the commit that was checked out."""
    tree, patches, mbox = two_patches(root)
    if sparse:
        git(root, "sparse-checkout", "set", "--no-cone", "/other.c")
    before, head = snapshot(root), git(root, "rev-parse", "HEAD")
    hook = root / ".git/hooks/pre-applypatch"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(f"#!/bin/sh\ngrep -q a2 a.c || exit 0\n{meanwhile}\nexit 1\n")
    hook.chmod(0o755)
    with pytest.raises(FreezeError, match="git am failed") as failure:
        apply.apply(tree, patches, mbox)
    assert not (root / ".git/rebase-apply").exists()
    return failure.value, before, head


@pytest.mark.parametrize("meanwhile", ["", "printf 'int a' > a.c"], ids=["whole", "cut short"])
def test_a_failure_takes_back_its_own_commits_and_files(tmp_path, meanwhile):
    error, before, head = fail_with_a_hook(tmp_path, meanwhile)
    assert error.hint == "The tree is as it was."
    assert (snapshot(tmp_path), git(tmp_path, "rev-parse", "HEAD")) == (before, head)
    assert not git(tmp_path, "status", "--porcelain") and not (tmp_path / "new").exists()


def test_a_failure_in_a_sparse_checkout_is_undone_too(tmp_path):
    error, _, head = fail_with_a_hook(tmp_path, "", sparse=True)
    assert error.hint == "The tree is as it was."
    assert git(tmp_path, "rev-parse", "HEAD") == head and not git(tmp_path, "status", "--porcelain")


@pytest.mark.parametrize("path", ["other.c", "a.c", "new/b.c"])
def test_a_failure_leaves_a_file_that_was_saved_meanwhile(tmp_path, path):
    error, before, head = fail_with_a_hook(tmp_path, f"echo mine > {path}")
    assert snapshot(tmp_path) == {**before, path: b"mine\n"}
    assert git(tmp_path, "rev-parse", "HEAD") == head
    assert (path in error.hint) == (path != "other.c")


def test_a_failure_leaves_a_commit_that_was_made_meanwhile(tmp_path):
    error, _, _ = fail_with_a_hook(tmp_path, "echo mine > other.c; git commit -qam Mine")
    assert "nothing was undone" in error.hint
    assert git(tmp_path, "log", "-1", "--format=%s") == "Mine"


def test_finishing_after_a_power_cut_spares_a_later_edit(tmp_path, monkeypatch):
    tree, patches, _ = two_patches(tmp_path)
    shutil.rmtree(tmp_path / ".git")
    with monkeypatch.context() as patched:
        patched.setattr(apply, "_roll_forward", lambda root: None)
        apply.apply(tree, patches, "")
    edit(tmp_path / "a.c", "int a", "long a")
    with pytest.raises(FreezeError, match=r"would overwrite .*a\.c"):
        apply.prepare(tree, identity_known=False)
    assert (tmp_path / "a.c").read_text() == "long a;\n"
    (tmp_path / "a.c").unlink()
    apply.prepare(tree, identity_known=False)
    assert snapshot(tmp_path) == {"a.c": b"int a2;\n", "new/b.c": b"int b;\n", "other.c": b"\n"}
