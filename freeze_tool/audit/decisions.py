"""Keep a maintainer's "not for us" in a file, so that later audits do not ask again."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from freeze_tool.git.commit import Commit
from freeze_tool.support import files, tomlfile
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.text import one_line, readable

FILE_NAME = "not-for-us.toml"
_SCHEMA = 1
_HEADER = f"""\
# Upstream commits that this tree does not want. `freeze audit --missing` only counts them.
schema = {_SCHEMA}
"""


@dataclass(frozen=True)
class Decision:
    commit: str
    reason: str
    subject: str = ""
    """Only for whoever reads the file."""

    def __post_init__(self) -> None:
        tomlfile.require("commit", [self.commit], r"[0-9a-f]{7,64}", "at least 7 digits of a hash")
        if not self.reason.strip():
            raise tomlfile.Invalid("`reason` is empty", "Say why it is not wanted.", "reason")


@dataclass(frozen=True)
class Decisions:
    not_for_us: tuple[Decision, ...] = ()

    def reason(self, commit: str) -> str:
        """Say why a commit is not wanted, or give "" if nobody said so."""
        found = (each.reason for each in self.not_for_us if commit.startswith(each.commit))
        return one_line(next(found, ""))


def load(path: Path) -> Decisions:
    return tomlfile.load(Decisions, path)


def _quoted(text: str) -> str:
    return json.dumps(one_line(readable(text)), ensure_ascii=False)


def record(path: Path, commits: Sequence[Commit], reason: str) -> None:
    """Add to the file, and keep what it holds as it is. A commit that it has keeps its reason."""
    if not one_line(reason).strip():
        raise FreezeError("a decision needs its reason", "Give --reason some words.")
    known = load(path) if path.exists() else Decisions()
    text = files.read_text(path) if path.exists() else _HEADER
    for commit in (each for each in commits if not known.reason(each.hash)):
        text += (
            f'\n[[not_for_us]]\ncommit = "{commit.hash}"\n'
            f"subject = {_quoted(commit.subject)}\nreason = {_quoted(reason)}\n"
        )
    files.write_whole(path, text)
