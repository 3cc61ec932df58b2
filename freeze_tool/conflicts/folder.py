"""Keep the marked files in a folder until they are answered, in an editor or a merge tool.

Its index records how each file was written, so that a later run can read the answers whatever it
then imports. A file whose edits have not been read is never written over.
"""

import json
import sys
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

from freeze_tool.conflicts.marked import SIDES, MarkedFile
from freeze_tool.git.repository import Repository
from freeze_tool.merge.resolutions import Conflict, Resolution, save_answers
from freeze_tool.support import cache, files, gitenv, limits, tools
from freeze_tool.support.errors import FreezeError, SourceError
from freeze_tool.support.text import encode, line_at, tidy

ANSWERS = "resolutions.toml"
_INDEX = ".freeze-conflicts.json"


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
        index = {n: {**asdict(file), "seen": self.seen[n]} for n, file in self.written.items()}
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
        reason = gitenv.reason(chosen.err) or "none is set"
        raise FreezeError(f"git names no editor: {reason}", "Set EDITOR, or core.editor.")
    editor = chosen.out.strip()
    # The setting is a shell command, and may have arguments of its own.
    if status := tools.interact(["sh", "-c", f'{editor} "$@"', editor, path.absolute()]):
        raise FreezeError(f"the editor, {editor}, exited with {status} on {path}")


def _tool_settings(tree: Path) -> dict[str, str]:
    """Read the tree's settings for merge tools, which the scratch repository would not see."""
    question = ("config", "-z", "--get-regexp", r"^(merge\.(gui)?tool$|mergetool\.)")
    settings = {}
    for entry in Repository(tree).run(*question, answers=gitenv.YES_OR_NO).out.split("\0"):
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
        gitenv.pristine(scratch, "init", "-q")
        entries = ""
        # A tool knows the stages 1, 2 and 3 as $BASE, $LOCAL and $REMOTE.
        for stage, side in enumerate(SIDES, 1):
            content = encode(file.for_a_tool(side))
            blob = gitenv.pristine(scratch, "hash-object", "-w", "--stdin", stdin=content).out
            entries += f"100644 {blob.strip()} {stage}\t{name}\0"
        gitenv.pristine(scratch, "update-index", "-z", "--index-info", stdin=encode(entries))
        places = [f"--git-dir={scratch / '.git'}", f"--work-tree={folder.absolute()}"]
        if status := tools.interact(["git", *places, *settings, "mergetool"], cwd=folder):
            raise FreezeError(f"git mergetool exited with {status} on {folder / name}")
