"""The user's editor and merge tool, as git would choose them in the kernel tree."""

import sys
from pathlib import Path

from freeze_tool.conflicts.marked import SIDES, MarkedFile
from freeze_tool.support import files, gitenv, tools
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.text import encode


def edit(tree: Path, path: Path) -> None:
    """Open a file in the editor that git would choose in the kernel tree."""
    chosen = gitenv.in_repository(tree, "var", "GIT_EDITOR", check=False)
    if chosen.status:
        reason = gitenv.reason(chosen.err) or "none is set"
        raise FreezeError(f"git names no editor: {reason}", "Set EDITOR, or core.editor.")
    editor = chosen.out.strip()
    # The setting is a shell command, and may have arguments of its own.
    if status := tools.interact(["sh", "-c", f'{editor} "$@"', editor, path.absolute()]):
        raise FreezeError(f"the editor, {editor}, exited with {status} on {path}")


def _settings(tree: Path) -> dict[str, str]:
    """Read the tree's settings for merge tools, which the scratch repository would not see."""
    question = ("config", "-z", "--get-regexp", r"^(merge\.(gui)?tool$|mergetool\.)")
    settings = {}
    for entry in gitenv.in_repository(tree, *question, answers=gitenv.YES_OR_NO).out.split("\0"):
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


def merge(tree: Path, folder: Path, name: str, file: MarkedFile) -> None:
    """Run `git mergetool` on a file, in a scratch repository whose index has its three sides."""
    settings = [word for item in _settings(tree).items() for word in ("-c", "=".join(item))]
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
