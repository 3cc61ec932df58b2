"""Running git so that neither the caller's environment nor its settings change the result."""

import os
from pathlib import Path

from freeze_tool.support import tools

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


def in_repository(path: Path, *words: str, stdin: bytes = b"", check: bool = True) -> tools.Result:
    """Git in a user's repository, with their identity and keys but no optional writes."""
    env = {**dict.fromkeys(REPOSITORY_VARIABLES), "GIT_OPTIONAL_LOCKS": "0"}
    plain = ("-c", "color.ui=never", "-c", "log.showSignature=false", "-c", "core.quotePath=false")
    return tools.run(["git", "-C", path, *plain, *words], env=env, stdin=stdin, check=check)


def pristine(cwd: Path, *words: str, stdin: bytes = b"", check: bool = True) -> tools.Result:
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
    return tools.run(["git", *words], cwd=cwd, env=env, stdin=stdin, check=check)
