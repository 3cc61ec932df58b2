"""Tell git's answers from its failures, and run it in a scratch folder.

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

YES_OR_NO = (0, 1)
"""For the commands that exit with 1 to say "no" or "none", such as grep and merge-base."""

# `grep` and `for-each-ref` skip what they cannot read, say so, and exit as if all were well.
_COMPLAINT = re.compile(r"(?m)^(?:fatal: |error: |warning: (?=ignoring broken ref))(.*)")


class GitError(FreezeError):
    """Git could not answer. That says nothing about the code, so it is never a finding."""


def reason(stderr: str) -> str:
    """Pick the line of git's complaint that matters."""
    complaint = _COMPLAINT.search(stderr)
    return complaint[1] if complaint else stderr.strip().partition("\n")[0]


def answered(result: tools.Result, answers: Collection[int]) -> bool:
    return result.status in answers and not _COMPLAINT.search(result.err)


def pristine(
    cwd: Path, *words: str, stdin: bytes = b"", answers: Collection[int] = (0,), check: bool = True
) -> tools.Result:
    """Run git in a scratch folder, with no settings or attributes at all."""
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
