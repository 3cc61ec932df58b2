"""Find a file's subsystem, the usual prefix of its commits, and its maintainers."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath

from freeze_tool.kernel.tree import KernelTree
from freeze_tool.support import tools
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.text import encode

GET_MAINTAINER = "scripts/get_maintainer.pl"
_SECONDS = 120
_COMMITS = 40
_PREFIX = re.compile(r"[\w/.+-]+(?=: )", re.ASCII)
# Android, ChromeOS and Ubuntu put a tag of their own before the subsystem's.
_TREE_TAGS = re.compile(
    r"^(?:(?:UPSTREAM|BACKPORT|FROMGIT|FROMLIST|ANDROID|CHROMIUM|UBUNTU|SAUCE): )+"
)


def subsystem(path: str) -> str:
    """Name a file's subsystem, which is its folder, its filesystem, or a driver of one file."""
    file = PurePosixPath(path)
    top, depth = file.parts[0], len(file.parts)
    if top == "fs" and depth > 2:
        return f"fs/{file.parts[1]}"
    if top == "drivers" and depth == 3:
        return str(file.with_suffix(""))
    return str(file.parent)


def plain_prefix(paths: Sequence[str]) -> str:
    """Make a subject prefix from the names of the files alone."""
    areas = {subsystem(path) for path in paths}
    name = PurePosixPath(areas.pop()).name if len(areas) == 1 else ""
    return name or "treewide"


def usual_prefix(tree: KernelTree, paths: Sequence[str]) -> str:
    """Find the prefix that most of the files' latest commits have, such as "mm/zswap"."""
    if not tree.under_git:
        return plain_prefix(paths)
    selection = ("--no-merges", f"-{_COMMITS}", "--ignore-missing", "HEAD")
    commits = tree.repository.log(*selection, paths=paths)
    subjects = [_TREE_TAGS.sub("", commit.subject) for commit in commits]
    levels: list[str] = []
    while found := Counter(match[0] for match in map(_PREFIX.match, subjects) if match):
        name, times = found.most_common(1)[0]
        # One commit is no habit. A further level, as in "wifi: ath11k", needs a majority.
        if times < 2 or name == "treewide" or (levels and times * 2 <= len(subjects)):
            break
        levels.append(name)
        subjects = [s.removeprefix(f"{name}: ") for s in subjects if s.startswith(f"{name}: ")]
    return ": ".join(levels) or plain_prefix(paths)


def _in_few_lines(diff: str) -> str:
    """Join a diff's lines, because the script compiles every K: pattern again for each line."""
    lines = []
    for part in re.split(r"(?m)^(?=diff --git )", diff):
        head, _, hunks = part.partition("\n@@ ")
        body = hunks.split("\n")
        lines.append(head)
        # No pattern's \s or \w takes this for part of a match that spans two lines.
        for signs in (("+", "-"), (" ",)):
            lines.append("\x01".join(line for line in body if line.startswith(signs)))
    return "\n".join(lines) + "\n"


def maintainers(tree: KernelTree, diff: str) -> list[str]:
    """Ask the tree's own script whom to send a diff to. Raise if it cannot say."""
    if not (tree.root / GET_MAINTAINER).is_file():
        raise FreezeError(f"the tree has no {GET_MAINTAINER}")
    argv = ["perl", GET_MAINTAINER, "--nointeractive", "--multiline"]
    done = tools.run(argv, cwd=tree.root, stdin=encode(_in_few_lines(diff)), timeout=_SECONDS)
    if done.timed_out:
        raise FreezeError(f"{GET_MAINTAINER} took more than {_SECONDS} seconds")
    names = [line for line in done.out.split("\n") if line.strip()]
    # It also exits 0 after some complaints, as of input that it takes for no patch.
    if done.status or (done.err.strip() and not names):
        reason = done.err.strip().split("\n")[0] or f"exit {done.status}"
        raise FreezeError(f"{GET_MAINTAINER} failed: {reason.replace(str(tree.root), '.')}")
    return names
