"""Conflicts, and the file in which people settle them."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from freeze_tool.csource.statements import keys
from freeze_tool.support import cache, files, tomlfile
from freeze_tool.support.errors import Finding, Refusal
from freeze_tool.support.text import Tree, count, readable, tidy

SCHEMA = 1
CHOICES = ("upstream", "kernel", "text")
MARKER = re.compile(r"(?m)^(?:<{7}|={7}|>{7}|\|{7})(?!\S)")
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
    def __init__(self, conflicts: Iterable[Conflict], files: Tree | None = None) -> None:
        """`files` are the merged ones, with the marks of merge/marks.py."""
        self.conflicts, self.files = tuple(conflicts), files or {}
        # Two copies of the same code have the same conflict, and one answer settles both.
        findings = list(dict.fromkeys(conflict.finding() for conflict in self.conflicts))
        super().__init__(
            f"{count(len(findings), 'conflict')} with the kernel's own changes",
            findings,
            "Run again with --edit, --mergetool, --conflicts DIR or --resolutions FILE to settle "
            "them, or take one side of all with --prefer upstream|kernel.",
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
        if entry.take == "text" and MARKER.search(entry.text):
            problem = "`text` still holds a conflict marker"
            raise document.error(problem, "Remove the markers.", table, index, "text")
        found[entry.key] = entry
    return found


def _quoted(text: str) -> str:
    text = readable(text)
    if "'''" in text or re.search(r"[\x00-\x08\x0b-\x1f\x7f]", text):
        return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
    return f"'''\n{tidy(text)}'''"


def _entry(entry: Resolution) -> str:
    text = f'\n[[resolution]]\nkey = "{entry.key}"\npath = {json.dumps(entry.path)}\n'
    text += f'take = "{entry.take}"\n'
    for name in ("base", "kernel", "upstream"):
        text += f"{name} = {_quoted(getattr(entry, name).rstrip())}\n"
    return f"{text}text = {_quoted(entry.text)}\n"


def _text_of(path: Path) -> str:
    old = files.read_text(path) if path.exists() else ""
    return tidy(old) if old.strip() else _HEADER


def save_conflicts(path: Path, conflicts: Iterable[Conflict]) -> None:
    """Add an undecided entry for each conflict that has none, keeping all that is there."""
    known = load_resolutions(path)
    new = {
        c.key: Resolution(c.key, "", c.upstream.rstrip(), c.path, c.base, c.kernel, c.upstream)
        for c in conflicts
        if c.key not in known
    }
    if new:
        files.write_whole(path, _text_of(path) + "".join(map(_entry, new.values())))


def save_answers(path: Path, answers: Iterable[Resolution]) -> None:
    """Each takes the place of any entry with its key. All else stays, comments included."""
    new = {answer.key: answer for answer in answers}
    replaced = new.keys() & load_resolutions(path).keys()
    kept = ""
    # An entry starts at its header, or at the comments directly above that.
    for block in re.findall(r"(?ms).+?(?=(?:^#[^\n]*\n)*^\[\[resolution\]\]|\Z)", _text_of(path)):
        key = re.search(r"""(?m)^[ \t]*key[ \t]*=[ \t]*["'](\w+)""", block)
        if not (key and key[1] in replaced):
            kept += block
    files.write_whole(path, tidy(kept.rstrip()) + "".join(map(_entry, new.values())))
