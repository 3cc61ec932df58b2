"""Running git so that neither the caller's environment nor its settings change the result.

Git says "no" and "I cannot tell" in much the same way: with no output. So a call names the exit
codes that are answers to its question, and anything else is a `GitError`.
"""

import os
import re
from collections.abc import Collection
from pathlib import Path

from freeze_tool.support import tools
from freeze_tool.support.errors import FreezeError

# A hook leaves these behind, and they would point git at the wrong repository.
REPOSITORY_VARIABLES = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_NAMESPACE",
    "GIT_PREFIX",
    "GIT_GRAFT_FILE",
    "GIT_SHALLOW_FILE",
    "GIT_QUARANTINE_PATH",
    "GIT_EXTERNAL_DIFF",
    "GIT_DIFF_OPTS",
)

# A partial clone fetches what it lacks as soon as it is read. The first setting stops that. A git
# from before May 2024 does not know it, and is left with no protocol to fetch by.
NO_FETCHING = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}

YES_OR_NO = (0, 1)
"""For the commands that exit with 1 to say "no" or "none", such as grep and merge-base."""

# `grep` and `for-each-ref` skip what they cannot read, say so, and exit as if all were well.
_COMPLAINT = re.compile(r"(?m)^(?:fatal: |error: |warning: (?=ignoring broken ref))(.*)")


class GitError(FreezeError):
    """Git could not answer. That says nothing about the code, so it is never a finding."""


def reason(stderr: str) -> str:
    """The line of git's complaint that matters."""
    complaint = _COMPLAINT.search(stderr)
    return complaint[1] if complaint else stderr.strip().partition("\n")[0]


def is_bare(path: Path) -> bool:
    looks_like_one = (path / "HEAD").is_file() and (path / "objects").is_dir()
    return looks_like_one and not (path / ".git").exists()


def _run(path: Path, *words: str, stdin: bytes = b"") -> tools.Result:
    env = {**dict.fromkeys(REPOSITORY_VARIABLES), **NO_FETCHING, "GIT_OPTIONAL_LOCKS": "0"}
    settings = ["color.ui=never", "log.showSignature=false", "core.quotePath=false"]
    if is_bare(path):
        # This one was named, not stumbled upon. `--git-dir` says that too, but would also skip
        # git's check of the owner.
        settings.append("safe.bareRepository=all")
    if is_bare(path) or (path / ".git").exists():
        # Git passes over a damaged repository, and would answer for one that lies around it.
        env["GIT_CEILING_DIRECTORIES"] = str(path.resolve().parent)
    options = [word for setting in settings for word in ("-c", setting)]
    return tools.run(["git", "-C", path, *options, *words], env=env, stdin=stdin)


def failure(path: Path, stderr: str) -> GitError:
    """Git's reason for not reading a repository, with the way out."""
    problem = f"git cannot read {path}: {reason(stderr) or 'it gave no reason'}"
    if exception := re.search(r"git config .*safe\.directory .*", stderr):
        return GitError(problem, f"If you trust its owner, run `{exception[0]}`.")
    promisors = r"^(remote\..*\.promisor|extensions\.partialclone)$"
    if _run(path, "config", "--get-regexp", promisors).out:
        return GitError(
            problem,
            "It is a partial clone, and freeze fetches nothing into your repository. "
            "Run `git fetch --refetch --no-filter` there, or give a full clone.",
        )
    return GitError(problem, "Check it with `git fsck`, or clone it again.")


def answered(result: tools.Result, answers: Collection[int]) -> bool:
    return result.status in answers and not _COMPLAINT.search(result.err)


def in_repository(
    path: Path, *words: str, stdin: bytes = b"", answers: Collection[int] = (0,), check: bool = True
) -> tools.Result:
    """Git in a user's repository, with their identity and keys but no optional writes.

    Without `check`, it is for the caller to tell a failure from an answer.
    """
    result = _run(path, *words, stdin=stdin)
    if check and not answered(result, answers):
        raise failure(path, result.err)
    return result


def commit_of(path: Path, name: str) -> str | None:
    """The commit that a name stands for, or None if the repository has no such commit."""
    question = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
    found = in_repository(path, "--no-replace-objects", *question, answers=YES_OR_NO).out.strip()
    return found if found.isalnum() else None  # "^A" and "A..B" give more than a hash


def pristine(
    cwd: Path, *words: str, stdin: bytes = b"", answers: Collection[int] = (0,), check: bool = True
) -> tools.Result:
    """Git in a scratch folder, with no settings or attributes at all."""
    env: dict[str, str | None] = {name: None for name in os.environ if name.startswith("GIT_")}
    env |= {
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_ATTR_NOSYSTEM": "1",
        "GIT_CEILING_DIRECTORIES": str(cwd.resolve().parent),
        "HOME": str(cwd),
        "XDG_CONFIG_HOME": None,
    }
    result = tools.run(["git", *words], cwd=cwd, env=env, stdin=stdin)
    if check and not answered(result, answers):
        raise GitError(
            f"git failed in a scratch folder: {reason(result.err) or f'exit {result.status}'}",
            "Check the free space in TMPDIR, and that your clone is neither partial nor damaged.",
        )
    return result
