"""Apply a patch to a user's tree, wholly or not at all. Nothing else writes there.

People and other runs may write to the tree while a patch is being made. So a run takes the tree's
lock, confirms that all it has read is still true, and after a failure undoes only its own work.
"""

import fcntl
import json
import os
import pickle
import shutil
import signal
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from freeze_tool.git import command
from freeze_tool.git.repository import Repository
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.support import cache, files, limits
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.text import Changes, encode, is_script

STAGE = ".freeze-apply"
_UNCHANGED = "The tree is as it was."


def _to_the_end(root: Path, work: Callable[[], str | None]) -> str:
    """Do `work` under the tree's lock, in a process that finishes even if this one is killed."""
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        outcome: FreezeError | str = FreezeError(f"could not apply the patch to {root}")
        try:
            os.setsid()
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                signal.signal(number, signal.SIG_IGN)
            fcntl.flock(os.open(root, os.O_RDONLY), fcntl.LOCK_EX)
            outcome = work() or ""
        except FreezeError as error:
            outcome = error
        except OSError as error:
            outcome = FreezeError(f"cannot write to {root}: {error.strerror}", _UNCHANGED)
        finally:
            with suppress(OSError):
                os.write(writer, pickle.dumps(outcome))
            os._exit(0)
    os.close(writer)
    with os.fdopen(reader, "rb") as stream:
        answer = stream.read()
    os.waitpid(child, 0)
    if not answer:
        raise FreezeError("--apply was killed part of the way", "Run the same command again.")
    reported = pickle.loads(answer)
    if isinstance(reported, FreezeError):
        raise reported
    return str(reported)


def _refuse_changed(tree: KernelTree, written: Iterable[str]) -> None:
    # The files to be written come last, which leaves the least time for one to be saved unseen.
    if what := tree.readings.first_changed(last=list(written)):
        raise FreezeError(
            f"{tree.root} changed while freeze was running: {what} is not what it was",
            "Nothing was applied. Run the command again.",
        )


def _missing_folders(root: Path, names: Iterable[str]) -> list[Path]:
    """List the folders that these files still need, each before those inside it."""
    return sorted({each for name in names for each in (root / name).parents if not each.exists()})


def _remove_if_empty(folders: Sequence[Path]) -> None:
    for folder in reversed(folders):
        with suppress(OSError):
            folder.rmdir()


def _digest(path: Path) -> str:
    return cache.digest(path.read_bytes()) if path.is_file() else ""


def _roll_forward(root: Path) -> None:
    """Finish the renames that the journal promises, or forget a stage that has no journal."""
    stage = root / STAGE
    journal = json.loads((stage / "journal").read_text()) if (stage / "journal").is_file() else []
    pending = []
    # A journal from before the digests were kept has none to compare.
    for number, (name, keep, *digest) in enumerate(journal):
        staged = stage / str(number)
        if not limits.is_safe_path(name) or (keep and not staged.exists()):
            continue
        if digest and _digest(root / name) not in ("", *digest):
            raise FreezeError(
                f"an unfinished --apply would overwrite {root / name}, which was edited since",
                "Move that file out of the tree, run the command again, and then redo your edit.",
            )
        pending.append((staged if keep else None, root / name))
    for source, target in pending:
        if source:
            source.replace(target)
        else:
            target.unlink(missing_ok=True)
    shutil.rmtree(stage, ignore_errors=True)


def _patch_files(tree: KernelTree, changes: Changes) -> str:
    root, stage = tree.root, tree.root / STAGE
    _roll_forward(root)  # another run may have been cut short since this one began
    stage.mkdir()
    new_folders = _missing_folders(root, changes)
    try:
        for number, (name, text) in enumerate(changes.items()):
            target = root / name
            existing = next(folder for folder in target.parents if folder.exists())
            if not os.access(existing, os.W_OK) or not existing.resolve().is_relative_to(root):
                raise FreezeError(f"{existing} is read-only or outside the tree", _UNCHANGED)
            target.parent.mkdir(parents=True, exist_ok=True)
            if text is not None:
                files.write_whole(stage / str(number), text)
                if target.exists():
                    shutil.copymode(target, stage / str(number))
                elif is_script(text):
                    (stage / str(number)).chmod(0o755)
        journal = [(name, text is not None, _digest(root / name)) for name, text in changes.items()]
        _refuse_changed(tree, changes)
        files.write_whole(stage / "journal", json.dumps(journal))
    except BaseException:
        shutil.rmtree(stage, ignore_errors=True)
        _remove_if_empty(new_folders)
        raise
    _roll_forward(root)
    return f"Patched {root}."


def _refuse_dirty(root: Path) -> None:
    status = Repository(root).run("status", "--porcelain", "--untracked-files=no").out
    if status:
        raise FreezeError(
            f"{root} has uncommitted changes, such as {status[3:].partition(chr(10))[0]}",
            "Commit or stash them, or leave out --apply.",
        )
    for state in ("rebase-apply", "rebase-merge", "MERGE_HEAD", "CHERRY_PICK_HEAD"):
        if _git_path(root, state).exists():
            raise FreezeError(
                f"{root} is in the middle of a git am, rebase, merge or cherry-pick",
                "Finish or abort that, or leave out --apply.",
            )


def _git_path(root: Path, name: str) -> Path:
    return Repository(root).git_path(name)


def _branch(root: Path) -> str:
    return Repository(root).run("branch", "--show-current").out.strip()


def _commits_since(root: Path, start: str) -> list[str]:
    return Repository(root).hashes("--abbrev-commit", "--abbrev=12", f"{start}..HEAD")


def _end_own_am(root: Path, mbox: str) -> int:
    """Close the session that a failed `git am` left, and say how many commits it had made."""
    session = _git_path(root, "rebase-apply")

    def recorded(name: str) -> str:
        path = session / name
        return files.read_text(path, limits.PATCH_BYTES) if path.is_file() else ""

    # git keeps each mail under its number. Other mails mean that this am never started.
    if not session.exists() or recorded("0001") not in mbox:
        return 0
    number = int(recorded("next").strip() or 1)
    Repository(root).run("am", "--quit")
    return number - 1


def _is_own_work(text: str | None, path: str, patches: Sequence[Changes]) -> bool:
    """Say whether `git am` may have left a file so. On a full disk it writes only a part."""
    if text is None:
        return True
    versions = (patch.get(path) for patch in patches)
    # git may have changed the line ends on the way.
    text = text.replace("\r", "")
    return any(new is not None and new.replace("\r", "").startswith(text) for new in versions)


def _go_back(
    tree: KernelTree, head: str, before: Changes, patches: Sequence[Changes], mbox: str
) -> str:
    """Undo a `git am` that failed, and say truly what state the tree is in.

    `git reset --hard` would also take whatever someone saved or committed meanwhile.
    """
    root = tree.root

    def git(*words: str) -> str:
        return Repository(root).run("--literal-pathspecs", *words).out

    own_commits = _end_own_am(root, mbox)
    if len(_commits_since(root, head)) != own_commits:
        return f"Someone else committed meanwhile, so nothing was undone. See `git log {head}..`."
    # A sparse checkout would answer from the index for a file that git am has deleted.
    now = {path: tree.read_now(path) if (root / path).exists() else None for path in before}
    differing = [path for path in before if now[path] != before[path]]
    own = [path for path in differing if _is_own_work(now[path], path, patches)]
    # The new files go first, since git needs room for the rest.
    for path in own:
        if before[path] is None:
            (root / path).unlink(missing_ok=True)
    if own_commits:
        git("reset", "--soft", head)
    if git("diff-index", "--cached", "--name-only", head, "--", *before):
        git("reset", "-q", head, "--", *before)
    # git names no file that a sparse checkout leaves out.
    unrestored = git("diff-files", "--name-only", "-z", "--", *before).split("\0")
    if old := [path for path in own if path in unrestored]:
        git("checkout-index", "--force", "--index", "--", *old)
    if saved := [path for path in differing if path not in own]:
        return f"The patch is undone, except in what was saved meanwhile: {', '.join(saved)}."
    return _UNCHANGED


def _commit(tree: KernelTree, before: Changes, patches: Sequence[Changes], mbox: str) -> str:
    root = tree.root
    _refuse_changed(tree, before)
    _refuse_dirty(root)
    head = Repository(root).run("rev-parse", "HEAD").out.strip()
    new_folders = _missing_folders(root, before)
    exact = ("--keep-cr", "--whitespace=nowarn", "--no-3way", "--no-scissors", "--no-message-id")
    quiet = ("-c", "gc.auto=0", "-c", "maintenance.auto=false")
    result = Repository(root).run(*quiet, "am", *exact, stdin=encode(mbox), check=False)
    if result.status:
        try:
            state = _go_back(tree, head, before, patches, mbox)
        except command.GitError as error:
            state = f"Undoing it failed too ({error.message}). See `git diff {head}`."
        _remove_if_empty(new_folders)
        raise FreezeError(f"git am failed: {command.reason(result.err)}", state)
    commits, branch = _commits_since(root, head), _branch(root)
    what = commits[0] if len(commits) == 1 else f"{len(commits)} patches, up to {commits[0]},"
    where = f"branch {branch}" if branch else "the detached HEAD"
    return f"Committed {what} on {where} of {root}."


def prepare(tree: KernelTree, *, identity_known: bool) -> None:
    """Refuse, before any work, a tree that cannot take the patch."""
    root = tree.root
    if (root / STAGE).exists():
        _to_the_end(root, lambda: _roll_forward(root))
    if not tree.under_git:
        return
    if not tree.has_history:
        raise FreezeError(f"{root} has no commit yet", "Commit the tree, or leave out --apply.")
    # Under the lock, or another run's `git am` would be taken for one that the user left open.
    _to_the_end(root, lambda: _refuse_dirty(root))
    if not identity_known:
        raise FreezeError("--apply needs a git identity", "Set user.name and user.email in git.")
    tree.readings.take("the current branch", lambda: _branch(root))


def apply(tree: KernelTree, patches: Sequence[Changes], mbox: str) -> str:
    """Commit `mbox` to a git tree, or make the changes of its `patches` in a plain one.

    `tree` is the one from which they were made, since it knows what was read. Says what was done.
    """
    changes = {path: text for patch in patches for path, text in patch.items()}
    before = {path: tree.read(path) for path in changes}
    if tree.under_git:
        return _to_the_end(tree.root, lambda: _commit(tree, before, patches, mbox))
    return _to_the_end(tree.root, lambda: _patch_files(tree, changes))
