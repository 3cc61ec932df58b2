"""Keep the marked files in a folder until they are answered, in an editor or a merge tool.

Its index records how each file was written, so that a later run can read the answers whatever it
then imports. A file whose edits have not been read is never written over.
"""

import json
import posixpath
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path

from freeze_tool.csource.statements import keys
from freeze_tool.git import command
from freeze_tool.git.repository import Repository
from freeze_tool.support import cache, files, limits, linediff, tools
from freeze_tool.support.errors import FreezeError, SourceError
from freeze_tool.support.text import encode, line_at, split_lines, tidy
from freeze_tool.vendored.resolutions import (
    MARKER,
    Conflict,
    Conflicts,
    Resolution,
    save_answers,
    split_at_marks,
)

# Write a file with conflict markers, and read the answers from what a person made of it.
#
#     written                  edited              answer
#     n = read(p);             n = read(p);
#     <<<<<<< kernel           limit = 6;          limit = 6;
#     limit = 4;               use(p, n);
#     ||||||| base
#     limit = 8;
#     =======
#     limit = 16;
#     >>>>>>> upstream
#     use(p, n);
#
# An answer is what stands between the lines that were written around its conflict. Only answers
# replay, so an edit to those lines is refused: it would be lost.


SIDES = ("base", "kernel", "upstream")
_LABEL = re.compile(r"\s*@@@ (?:base|kernel|upstream)(?: side of conflict \w+)?\s*")
_OF_BASE = "@@@ base: "


def _solid(text: str) -> list[str]:
    """Give the lines that count. Editors trim white space at the ends of lines and files."""
    return [line.rstrip() for line in split_lines(text) if line.strip()]


def _with_markers(conflict: Conflict) -> str:
    why = " ".join(conflict.why.split())
    return (
        f"<<<<<<< kernel ({conflict.key}: {why})\n{tidy(conflict.kernel)}"
        f"||||||| base\n{tidy(conflict.base)}"
        f"=======\n{tidy(conflict.upstream)}>>>>>>> upstream\n"
    )


def _for_a_tool(conflict: Conflict, side: str) -> str:
    """Write one side in a form that no three-way merge can settle.

    A tool takes whichever side differs from the base, line by line. But freeze also stops where
    only one side changed these lines, because the other changed what they mean. So each side gets
    a label of its own, and no line of the base matches a line of either side.
    """
    label = f"@@@ {side} side of conflict {conflict.key}\n"
    lines = split_lines(tidy(getattr(conflict, side)))
    if side != "base":
        return label + "".join(lines)
    # kdiff3 accepts a line that stands opposite none of the base, as an addition by one side.
    longest = max(len(split_lines(text)) for text in (conflict.kernel, conflict.upstream))
    padding = "@@@ base\n" * (longest - len(lines))
    return label + "".join(_OF_BASE + line for line in lines) + padding


def _without_labels(line: str) -> str:
    """Remove the labels that came along with a side that was chosen in a merge tool."""
    return "" if _LABEL.fullmatch(line) else re.sub(rf"^{_OF_BASE}?", "", line)


def _resolution(conflict: Conflict, text: str) -> Resolution:
    sides = conflict.path, conflict.base, conflict.kernel, conflict.upstream
    for take, side in (("upstream", conflict.upstream), ("kernel", conflict.kernel)):
        if keys(text) == keys(side):
            return Resolution(conflict.key, take, "", *sides)
    return Resolution(conflict.key, "text", text, *sides)


@dataclass(frozen=True)
class MarkedFile:
    around: Sequence[str]
    """The merged text above, between and below the conflicts."""
    conflicts: Sequence[Conflict]

    def _joined(self, fillings: Sequence[str]) -> str:
        return "".join(a + b for a, b in zip_longest(self.around, fillings, fillvalue=""))

    @property
    def text(self) -> str:
        return self._joined([_with_markers(conflict) for conflict in self.conflicts])

    def for_a_tool(self, side: str) -> str:
        """Write the file with one of the `SIDES` of each conflict, labelled for a merge tool."""
        return self._joined([_for_a_tool(conflict, side) for conflict in self.conflicts])

    def _refuse_markers(self, lines: Sequence[str]) -> None:
        """Raise if a marker is left. A comment of the file that only looks like one may stay."""
        if not any(map(MARKER.match, lines)):
            return
        around = [line.rstrip() for line in split_lines("".join(self.around))]
        written = linediff.matches(around, [line.rstrip() for line in lines])
        for number, line in enumerate(lines, 1):
            if MARKER.match(line) and number - 1 not in written:
                hint = "Settle this conflict, and remove its markers."
                raise SourceError("a conflict marker is left", number, hint=hint)

    def _gaps(self, edited: Sequence[str]) -> list[tuple[int, int]] | None:
        """Find where each answer lies in `edited`, or None if the text around them changed."""
        first, *middle, last = map(_solid, self.around)
        at, end = len(first), len(edited) - len(last)
        if at > end or edited[:at] != first or edited[end:] != last:
            return None
        gaps = []
        for conflict, below in zip(self.conflicts, middle, strict=False):
            # What lies between two conflicts may be just `}`, which a side can hold too.
            sides = sorted(map(_solid, (conflict.kernel, conflict.upstream)), key=len, reverse=True)
            likely = [at + len(side) for side in sides if edited[at : at + len(side)] == side]
            places = (p for p in (*likely, *range(at, end + 1)) if p + len(below) <= end)
            found = next((p for p in places if edited[p : p + len(below)] == below), None)
            if found is None:
                return None
            gaps.append((at, found))
            at = found + len(below)
        return [*gaps, (at, end)]

    def _stray_edit(self, edited: Sequence[str]) -> int:
        """Find the index of the first edited line that is not part of a conflict."""
        written: list[str | None] = []
        for text in self.around:
            written += [*_solid(text), None]
        written.pop()
        for hunk in linediff.hunks(written, edited):
            replaced = written[hunk.start : hunk.end]
            if not replaced or replaced[0] is not None:
                return hunk.new_start
            if any(replaced):
                return max(hunk.new_start, hunk.new_end - 1)
        return 0

    def answers(self, text: str) -> list[Resolution]:
        """Read an answer for each conflict, or raise a `SourceError` without the file's name."""
        lines = split_lines(tidy(text))
        self._refuse_markers(lines)
        lines = [_without_labels(line) for line in lines]
        rows = [row for row, line in enumerate(lines) if line.strip()]
        edited = [lines[row].rstrip() for row in rows]
        rows.append(len(lines))
        gaps = self._gaps(edited)
        if gaps is None:
            raise SourceError(
                "this edit is outside the conflicts, so no resolution can hold it",
                min(rows[self._stray_edit(edited)] + 1, max(1, len(lines))),
                hint="Undo it here, and make it in a commit of its own.",
            )
        return [
            _resolution(conflict, "".join(lines[rows[start] : rows[end]]))
            for conflict, (start, end) in zip(self.conflicts, gaps, strict=True)
        ]


def marked_files(stop: Conflicts) -> dict[str, MarkedFile]:
    """Make a marked file for each path of the result that has a conflict."""
    by_key = {conflict.key: conflict for conflict in stop.conflicts}
    found = {}
    for path, text in sorted(stop.files.items()):
        around, some = split_at_marks(text)
        if some:
            found[path] = MarkedFile(around, [by_key[key] for key in some])
    placed = {conflict.key for file in found.values() for conflict in file.conflicts}
    # Where two changes want the same lines, one of them has no place yet. It stands alone.
    for key in sorted(by_key.keys() - placed):
        stem, suffix = posixpath.splitext(by_key[key].path)
        found[f"{stem}.{key}{suffix}"] = MarkedFile(["", ""], [by_key[key]])
    return found


ANSWERS = "resolutions.toml"
_INDEX = ".freeze-conflicts.json"


def _as_stored(conflict: Conflict) -> dict[str, object]:
    """Leave out the edits that meet, which `why` has put into words."""
    return {name: value for name, value in vars(conflict).items() if name != "meetings"}


def _digest(text: str) -> str:
    return cache.digest(tidy(text))


@dataclass
class Folder:
    root: Path
    answers: Path
    """The file of resolutions that receives what is read."""
    written: dict[str, MarkedFile] = field(default_factory=dict)
    seen: dict[str, str] = field(default_factory=dict)
    """A digest of each file as it was written, or last read."""

    @classmethod
    def open(cls, root: Path, answers: Path | None) -> "Folder":
        folder = cls(root, answers or root / ANSWERS)
        if (root / _INDEX).exists():
            folder._load()
        elif root.exists():
            ours = folder.answers.resolve()
            if not root.is_dir() or any(entry.resolve() != ours for entry in root.iterdir()):
                hint = "Give --conflicts a new or empty folder."
                raise FreezeError(f"{root} is in use for something else", hint)
        return folder

    def _load(self) -> None:
        try:
            index = json.loads(files.read_text(self.root / _INDEX, limits.PATCH_BYTES))
            for name, entry in index.items():
                conflicts = [Conflict(**conflict) for conflict in entry["conflicts"]]
                if not limits.is_safe_path(name):
                    raise ValueError(name)
                self.written[name] = MarkedFile(entry["around"], conflicts)
                self.seen[name] = entry["seen"]
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            hint = "Give --conflicts a new folder, and copy your edits into the files there."
            raise FreezeError(f"{self.root / _INDEX} is damaged", hint) from error

    def _save(self) -> None:
        index = {
            name: {
                "around": file.around,
                "conflicts": list(map(_as_stored, file.conflicts)),
                "seen": self.seen[name],
            }
            for name, file in self.written.items()
        }
        files.write_whole(self.root / _INDEX, json.dumps(index))

    def is_edited(self, name: str) -> bool:
        path = self.root / name
        if name not in self.written or not path.exists():
            return False
        return _digest(files.read_text(path)) != self.seen[name]

    def edited(self) -> list[str]:
        return list(filter(self.is_edited, self.written))

    def read(self, name: str) -> None:
        """Save the answers in one file: all of them, or none if it has a fault."""
        path = self.root / name
        text = files.read_text(path)
        try:
            found = self.written[name].answers(text)
        except SourceError as error:
            raise error.in_file(str(path)) from error
        answers: dict[str, Resolution] = {}
        for answer in found:
            other = answers.setdefault(answer.key, answer)
            if (other.take, other.text.split()) != (answer.take, answer.text.split()):
                raise FreezeError(
                    f"{path} has conflict {answer.key} twice, with different answers",
                    "A resolution holds wherever its conflict comes up. Give both the same.",
                )
        save_answers(self.answers, answers.values())
        self.seen[name] = _digest(text)
        self._save()

    def write(self, marked: Mapping[str, MarkedFile]) -> None:
        self._save()  # from here on the folder is known as freeze's
        for name, file in marked.items():
            if not self.is_edited(name):
                files.write_tree(self.root, {name: file.text})
                self.written[name], self.seen[name] = file, _digest(file.text)
        self._save()

    def first_conflict(self, name: str) -> str:
        """Give the place of a file's first conflict, as path:line."""
        above = self.written[name].around[0]
        return f"{self.root / name}:{line_at(above, len(above))}"


def open_in_editor(tree: Path, path: Path) -> None:
    """Open a file in the editor that git would choose in the kernel tree."""
    chosen = Repository(tree).run("var", "GIT_EDITOR", check=False)
    if chosen.status:
        reason = command.reason(chosen.err) or "none is set"
        raise FreezeError(f"git names no editor: {reason}", "Set EDITOR, or core.editor.")
    editor = chosen.out.strip()
    # The setting is a shell command, and may have arguments of its own.
    if status := tools.interact(["sh", "-c", f'{editor} "$@"', editor, path.absolute()]):
        raise FreezeError(f"the editor, {editor}, exited with {status} on {path}")


def _tool_settings(tree: Path) -> dict[str, str]:
    """Read the tree's settings for merge tools, which the scratch repository would not see."""
    question = ("config", "-z", "--get-regexp", r"^(merge\.(gui)?tool$|mergetool\.)")
    settings = {}
    for entry in Repository(tree).run(*question, answers=command.YES_OR_NO).out.split("\0"):
        name, has_value, value = entry.partition("\n")
        if name:
            settings[name] = value if has_value else "true"
    if tool := settings.get("merge.tool"):
        # Otherwise git goes by the file's date, and takes a tool that crashed for one that is done.
        settings.setdefault(f"mergetool.{tool}.trustexitcode", "true")
    elif not sys.stdin.isatty():
        raise FreezeError(
            "git has no merge.tool, and there is no terminal on which to choose one",
            "Set it with `git config --global merge.tool NAME`.",
        )
    return settings | {"mergetool.keepbackup": "false"}


def open_in_merge_tool(tree: Path, folder: Path, name: str, file: MarkedFile) -> None:
    """Run `git mergetool` on a file, in a scratch repository whose index has its three sides."""
    settings = [word for item in _tool_settings(tree).items() for word in ("-c", "=".join(item))]
    with files.scratch() as scratch:
        command.pristine(scratch, "init", "-q")
        entries = ""
        # A tool knows the stages 1, 2 and 3 as $BASE, $LOCAL and $REMOTE.
        for stage, side in enumerate(SIDES, 1):
            content = encode(file.for_a_tool(side))
            blob = command.pristine(scratch, "hash-object", "-w", "--stdin", stdin=content).out
            entries += f"100644 {blob.strip()} {stage}\t{name}\0"
        command.pristine(scratch, "update-index", "-z", "--index-info", stdin=encode(entries))
        places = [f"--git-dir={scratch / '.git'}", f"--work-tree={folder.absolute()}"]
        if status := tools.interact(["git", *places, *settings, "mergetool"], cwd=folder):
            raise FreezeError(f"git mergetool exited with {status} on {folder / name}")
