"""Write a series into a folder, without overwriting anything of the user's."""

import re
from pathlib import Path

from freeze_tool.support import files
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.text import Tree


def check_destination(path: Path, *, series: bool) -> None:
    if not series:
        if path.is_dir():
            raise FreezeError(f"{path} is a folder", "Give -o a file, or pass --series.")
        return
    hint = "With --series, give -o a folder for the patches alone."
    if path.exists() and (not path.is_dir() or path.resolve() == Path.cwd()):
        raise FreezeError(f"cannot use {path} for a series", hint)
    for entry in path.iterdir() if path.exists() else ():
        ours = re.fullmatch(r"\d{4}-.*\.patch", entry.name) and entry.is_file()
        if not (ours and "\n-- \nfreeze\n" in entry.read_text(errors="replace")[-40:]):
            raise FreezeError(f"{path} holds {entry.name}, which freeze did not write", hint)


def spare_sources(path: Path | None, tree: Path) -> None:
    """Refuse to write a mail over a file of the kernel tree that is not one."""
    if path and path.is_file() and path.resolve().is_relative_to(tree):
        with path.open("rb") as stream:
            if not b"From ".startswith(stream.read(5)):
                raise FreezeError(f"{path} is a file of the kernel tree", "Name a new file.")


def write_series(path: Path, mails: Tree) -> None:
    """The folder is replaced whole, so no patch of an earlier series stays in it."""
    check_destination(path, series=True)
    files.replace_folder(path, mails)
