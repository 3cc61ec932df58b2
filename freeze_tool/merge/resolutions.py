"""Conflicts, and the file in which people settle them."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from freeze_tool.csource.statements import keys
from freeze_tool.support import cache, files, tomlfile
from freeze_tool.support.errors import Finding, Refusal
from freeze_tool.support.text import count, readable, tidy

SCHEMA = 1
CHOICES = ("upstream", "kernel", "text")
_HEADER = f"""\
# Resolutions for `freeze import --resolutions`. Set each `take` to "upstream", "kernel", or
# "text" for what you write in `text`. The key is made from the three sides, so an entry
# applies wherever the same conflict comes up. Commit this file.
schema = {SCHEMA}
"""


@dataclass(frozen=True)
class Conflict:
    path: str
    line: int
    where: str
    base: str
    kernel: str
    upstream: str
    why: str = "the kernel and upstream both changed this"
    in_target: tuple[str, int] = ("", 0)
    """The path and line of upstream's side, after the passes."""

    @property
    def key(self) -> str:
        sides = ("\n".join(keys(side)) for side in (self.base, self.kernel, self.upstream))
        return cache.digest(self.path, *sides)[:16]

    def finding(self) -> Finding:
        sides = (
            ("<<<<<<< kernel", self.kernel),
            ("||||||| base", self.base),
            ("=======", self.upstream),
        )
        shown = "".join(f"{mark}\n{tidy(text.rstrip())}" for mark, text in sides)
        message = f"conflict {self.key}{f' in {self.where}' if self.where else ''}: {self.why}"
        return Finding("conflict", f"{message}\n{shown}>>>>>>> upstream", self.path, self.line)


@dataclass(frozen=True)
class Resolution:
    key: str
    take: str
    text: str = ""
    # The rest is for whoever reads the file.
    path: str = ""
    base: str = ""
    kernel: str = ""
    upstream: str = ""

    def apply(self, conflict: Conflict) -> str:
        return {"upstream": conflict.upstream, "kernel": conflict.kernel}.get(
            self.take, tidy(self.text)
        )


Resolutions = Mapping[str, Resolution]


class Conflicts(Refusal):
    def __init__(self, conflicts: Iterable[Conflict]) -> None:
        self.conflicts = tuple(conflicts)
        super().__init__(
            f"{count(len(self.conflicts), 'conflict')} with the kernel's own changes",
            (conflict.finding() for conflict in self.conflicts),
            "Run again with --resolutions FILE, which saves them there for you to settle, "
            "or take one side of all with --prefer upstream|kernel.",
        )


def load_resolutions(path: Path) -> dict[str, Resolution]:
    """Every entry, undecided ones too. A file that is absent has none yet."""
    if not path.exists() or not (text := files.read_text(path)).strip():
        return {}
    document = tomlfile.document(str(path), text)
    found: dict[str, Resolution] = {}
    for table, index, entry in document.tables(SCHEMA, {"resolution": Resolution}):
        if entry.take not in ("", *CHOICES):
            hint = tomlfile.suggestion(entry.take, CHOICES)
            raise document.error(f"cannot take {entry.take!r}", hint, table, index, "take")
        if entry.key in found:
            problem = f"{entry.key} has two entries"
            raise document.error(problem, "Keep one of them.", table, index, "key")
        if entry.take == "text" and re.search(r"(?m)^(?:<{7}|={7}|>{7}|\|{7})", entry.text):
            problem = "`text` still holds a conflict marker"
            raise document.error(problem, "Remove the markers.", table, index, "text")
        found[entry.key] = entry
    return found


def _quoted(text: str) -> str:
    text = readable(text)
    if "'''" in text or re.search(r"[\x00-\x08\x0b-\x1f\x7f]", text):
        return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
    return f"'''\n{tidy(text.rstrip())}'''"


def save_conflicts(path: Path, conflicts: Iterable[Conflict]) -> None:
    """Add an undecided entry for each conflict that has none, keeping all that is there."""
    known = set(load_resolutions(path))
    old = files.read_text(path) if path.exists() else ""
    text = tidy(old) if old.strip() else _HEADER
    for conflict in conflicts:
        if conflict.key not in known:
            known.add(conflict.key)
            text += (
                f'\n[[resolution]]\nkey = "{conflict.key}"\npath = {json.dumps(conflict.path)}\n'
            )
            text += 'take = ""\n'
            for name in ("base", "kernel", "upstream"):
                text += f"{name} = {_quoted(getattr(conflict, name))}\n"
            text += f"text = {_quoted(conflict.upstream)}\n"
    if text != tidy(old):
        files.write_whole(path, text)
