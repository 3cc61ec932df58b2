"""What a stage's result depends on, as keys that are cheap to compute."""

import hashlib
import os
from collections.abc import Iterable
from functools import cache as memoised

from freeze_tool.recipe.schema import Recipe, matches
from freeze_tool.support import cache, tools
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.gitenv import GitError
from freeze_tool.support.resources import shipped
from freeze_tool.support.text import encode
from freeze_tool.upstream.snapshot import Snapshot

UNREADABLE = "unreadable"
"""In place of the hash of a link, or of a file that is too large."""


def matters(path: str, rules: Recipe) -> bool:
    """Whether any stage reads this file of upstream's. The proof reads dropped headers too."""
    if not rules.selection(path):
        return any(path == rule.shipped for rule in rules.owned)
    return path.endswith(".h") or not any(matches(path, rule.paths) for rule in rules.drop)


def entry(path: str, blob: str, rules: Recipe) -> str:
    """One file's part in the key. A dropped source counts by name, as it keeps a rule alive."""
    if matters(path, rules):
        return f"{path} {blob}"
    return path if rules.selection(path) else ""


def of_entries(entries: Iterable[str]) -> str:
    return cache.digest("\0".join(sorted(filter(None, entries))))


def of_snapshot(snapshot: Snapshot, rules: Recipe) -> str:
    """The same key that a commit with these files gets from git's own hashes."""

    def blob(path: str) -> str:
        try:
            data = encode(snapshot.files[path]) if matters(path, rules) else b""
        except GitError:
            raise
        except FreezeError:
            return UNREADABLE
        stored = b"blob %d\0%s" % (len(data), data)
        return hashlib.new(snapshot.object_format, stored, usedforsecurity=False).hexdigest()

    return of_entries(entry(path, blob(path), rules) for path in snapshot.files)


@memoised
def of_freeze() -> str:
    folders = [shipped("templates"), shipped("rules", "linux", "generated")]
    paths = sorted(path for folder in folders for path in folder.rglob("*") if path.is_file())
    packages = ("check", "csource", "judge", "passes", "pipeline", "recipe", "wiring")
    code = cache.code_digest(*packages)
    return cache.digest(code, *(path.read_bytes() for path in paths))


@memoised
def of_tool(name: str) -> str:
    """Changes when the program does. Asking for its version would cost more than a cached check."""
    path = os.path.realpath(tools.require(name))
    if name.rpartition("-")[2] not in os.path.basename(path):  # a wrapper, such as ccache
        return tools.run([name, "--version"]).out
    status = os.stat(path)
    return f"{path} {status.st_size} {status.st_mtime_ns}"
