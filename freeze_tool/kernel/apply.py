"""`--apply`: the one place that writes to a user's tree, wholly or not at all."""

import fcntl
import json
import os
import pickle
import shutil
import signal
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from freeze_tool.kernel.tree import KernelTree
from freeze_tool.support import files, gitenv, limits
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.text import Changes, encode

STAGE = ".freeze-apply"
_UNCHANGED = "The tree is as it was."


def _to_the_end(root: Path, work: Callable[[], None]) -> None:
    """Do `work` in a process of its own session, which finishes even if this one is killed."""
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        failure: FreezeError | None = FreezeError(f"could not apply the patch to {root}")
        try:
            os.setsid()
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                signal.signal(number, signal.SIG_IGN)
            fcntl.flock(os.open(root, os.O_RDONLY), fcntl.LOCK_EX)
            work()
            failure = None
        except FreezeError as error:
            failure = error
        except OSError as error:
            failure = FreezeError(f"cannot write to {root}: {error.strerror}", _UNCHANGED)
        finally:
            with suppress(OSError):
                os.write(writer, pickle.dumps(failure))
            os._exit(0)
    os.close(writer)
    with os.fdopen(reader, "rb") as stream:
        answer = stream.read()
    os.waitpid(child, 0)
    if not answer:
        raise FreezeError("--apply was killed part of the way", "Run the same command again.")
    if reported := pickle.loads(answer):
        raise reported


def _roll_forward(root: Path) -> None:
    """Finish what the journal promises, or forget a stage that has none. Only renames."""
    stage = root / STAGE
    if (stage / "journal").is_file():
        for number, (name, keep) in enumerate(json.loads((stage / "journal").read_text())):
            if limits.is_safe_path(name) and not keep:
                (root / name).unlink(missing_ok=True)
            elif limits.is_safe_path(name) and (stage / str(number)).exists():
                (stage / str(number)).replace(root / name)
    shutil.rmtree(stage, ignore_errors=True)


def _patch_files(tree: KernelTree, changes: Changes, expected: Changes) -> None:
    root, stage = tree.root, tree.root / STAGE
    if any(tree.read(path) != text for path, text in expected.items()):
        raise FreezeError(f"{root} changed while freeze was running", "Run it again.")
    made: list[Path] = []
    try:
        stage.mkdir()
        for number, (name, text) in enumerate(changes.items()):
            target = root / name
            for folder in reversed([p for p in target.parents if not p.exists()]):
                folder.mkdir()
                made.append(folder)
            if not os.access(target.parent, os.W_OK) or not target.parent.resolve().is_relative_to(
                root
            ):
                raise FreezeError(f"{target.parent} is read-only or outside the tree", _UNCHANGED)
            if text is not None:
                files.write_whole(stage / str(number), text)
                if target.exists():
                    shutil.copymode(target, stage / str(number))
        journal = [(name, text is not None) for name, text in changes.items()]
        files.write_whole(stage / "journal", json.dumps(journal))
    except BaseException:
        shutil.rmtree(stage, ignore_errors=True)
        for folder in reversed(made):
            folder.rmdir()
        raise
    _roll_forward(root)


def _refuse_dirty(root: Path) -> None:
    status = gitenv.in_repository(root, "status", "--porcelain", "--untracked-files=no").out
    if status:
        raise FreezeError(
            f"{root} has uncommitted changes, such as {status[3:].partition(chr(10))[0]}",
            "Commit or stash them, or leave out --apply.",
        )
    for state in ("rebase-apply", "rebase-merge", "MERGE_HEAD", "CHERRY_PICK_HEAD"):
        if _in_progress(root, state):
            raise FreezeError(
                f"{root} is in the middle of a git am, rebase, merge or cherry-pick",
                "Finish or abort that, or leave out --apply.",
            )


def _in_progress(root: Path, state: str) -> bool:
    place = gitenv.in_repository(root, "rev-parse", "--git-path", state).out.strip()
    return (root / place).exists()


def _go_back(root: Path, head: str, new_files: Iterable[str]) -> str:
    """Undo a `git am` that failed, and say truly what state the tree is in."""
    try:
        if _in_progress(root, "rebase-apply"):
            gitenv.in_repository(root, "am", "--quit")
        gitenv.in_repository(root, "reset", "--hard", head)
    except gitenv.GitError as error:
        return (
            f"Undoing it failed too ({error.message}). Mend that, then `git reset --hard {head}`."
        )
    for name in new_files:
        (root / name).unlink(missing_ok=True)
    return _UNCHANGED


def _commit(root: Path, mbox: str, new_files: Iterable[str]) -> None:
    _refuse_dirty(root)
    head = gitenv.in_repository(root, "rev-parse", "HEAD").out.strip()
    exact = ("--keep-cr", "--whitespace=nowarn", "--no-3way", "--no-scissors", "--no-message-id")
    quiet = ("-c", "gc.auto=0", "-c", "maintenance.auto=false")
    result = gitenv.in_repository(root, *quiet, "am", *exact, stdin=encode(mbox), check=False)
    if result.status:
        problem = f"git am failed: {gitenv.reason(result.err)}"
        raise FreezeError(problem, _go_back(root, head, new_files))


def _committed_since(root: Path, start: str) -> str:
    listing = ("rev-list", "--abbrev-commit", "--abbrev=12", f"{start}..HEAD", "--")
    commits = gitenv.in_repository(root, *listing).out.split()
    what = commits[0] if len(commits) == 1 else f"{len(commits)} patches, up to {commits[0]},"
    branch = gitenv.in_repository(root, "branch", "--show-current").out.strip()
    where = f"branch {branch}" if branch else "the detached HEAD"
    return f"Committed {what} on {where} of {root}."


def prepare(tree: KernelTree, *, identity_known: bool) -> None:
    """Refuse, before any work, a tree that cannot take the patch."""
    if (tree.root / STAGE).exists():
        _to_the_end(tree.root, lambda: _roll_forward(tree.root))
    if tree.under_git:
        if not tree.has_history:
            raise FreezeError(
                f"{tree.root} has no commit yet", "Commit the tree, or leave out --apply."
            )
        _refuse_dirty(tree.root)
        if not identity_known:
            raise FreezeError(
                "--apply needs a git identity", "Set user.name and user.email in git."
            )


def apply(tree: KernelTree, changes: Changes, mbox: str) -> str:
    """Commit `mbox` to a git tree, or make the same `changes` in a plain one. Says which."""
    before = {path: tree.read(path) for path in changes}
    new_files = [path for path, text in before.items() if text is None]
    if not tree.under_git:
        _to_the_end(tree.root, lambda: _patch_files(tree, changes, before))
        return f"Patched {tree.root}."
    start = gitenv.in_repository(tree.root, "rev-parse", "HEAD").out.strip()
    _to_the_end(tree.root, lambda: _commit(tree.root, mbox, new_files))
    return _committed_since(tree.root, start)
