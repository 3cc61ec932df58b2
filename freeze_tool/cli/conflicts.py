"""Settle the conflicts of an import or a pick: from a file, by hand, or in a merge tool."""

import argparse
import shlex
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from freeze_tool.cli.console import Console
from freeze_tool.conflicts.folder import Folder, marked_files, open_in_editor, open_in_merge_tool
from freeze_tool.support.errors import FreezeError, SourceError
from freeze_tool.update.options import SIDES
from freeze_tool.vendored.resolutions import (
    Conflicts,
    Resolutions,
    load_resolutions,
    save_conflicts,
)

T = TypeVar("T")
Plan = Callable[[Resolutions], T]
"""A plan does the command's work with these answers, or raises `Conflicts`. It writes nothing."""


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--resolutions", type=Path, metavar="FILE", help="replay these, and save new conflicts here"
    )
    add(
        "--conflicts",
        type=Path,
        metavar="DIR",
        help="write files with conflict markers here, and read them back on the next run",
    )
    one = parser.add_mutually_exclusive_group().add_argument
    one("--edit", action="store_true", help="settle conflicts in your editor")
    one("--mergetool", action="store_true", help="settle conflicts with git mergetool")
    add("--prefer", choices=SIDES, help="the side to take in every other conflict")


def _in_a_file(path: Path | None, plan: Plan[T]) -> T:
    try:
        return plan(load_resolutions(path) if path else {})
    except Conflicts as stop:
        if path:
            save_conflicts(path, stop.conflicts)
            stop.hint = f"Set `take` for each in {path}, then run this command again."
        raise


def _read_edits(folder: Folder) -> list[SourceError]:
    """Save the answers in every edited file, and give the faults of those that have one."""
    faults = []
    for name in folder.edited():
        try:
            folder.read(name)
        except SourceError as fault:
            faults.append(fault)
    return faults


def _by_hand(folder: Folder, plan: Plan[T]) -> T:
    if faults := _read_edits(folder):
        raise faults[0]
    try:
        return plan(load_resolutions(folder.answers))
    except Conflicts as stop:
        marked = marked_files(stop)
        folder.write(marked)
        places = "".join(f"\n    {folder.first_conflict(name)}" for name in marked)
        stop.hint = f"Settle the conflict markers in these, then run this command again:{places}"
        raise


def _in_a_program(args: argparse.Namespace, tree: Path, folder: Folder, plan: Plan[T]) -> T:
    _read_edits(folder)  # a file with a fault is opened again, as it stands
    # One answer can bring another conflict to light.
    while True:
        try:
            return plan(load_resolutions(folder.answers))
        except Conflicts as stop:
            marked = marked_files(stop)
        folder.write(marked)
        for name in marked:
            if args.mergetool:
                open_in_merge_tool(tree, folder.root, name, folder.written[name])
            else:
                open_in_editor(tree, folder.root / name)
            folder.read(name)


def settled(args: argparse.Namespace, tree: Path, console: Console, plan: Plan[T]) -> T:
    """Give the plan's result, once its conflicts are settled in the way that the user chose."""
    is_interactive = args.edit or args.mergetool
    if not (is_interactive or args.conflicts):
        return _in_a_file(args.resolutions, plan)
    if args.conflicts and args.conflicts.resolve().is_relative_to(tree):
        problem = f"{args.conflicts} is inside the kernel tree"
        raise FreezeError(problem, "Give --conflicts a folder outside it.")
    root = args.conflicts or Path(tempfile.mkdtemp(prefix="freeze-conflicts-"))
    folder = Folder.open(root, args.resolutions)
    if not is_interactive:
        return _by_hand(folder, plan)
    try:
        result = _in_a_program(args, tree, folder, plan)
    except FreezeError as error:
        if folder.written:
            again = f"Your answers are kept: to go on, pass --conflicts {shlex.quote(str(root))}."
            error.hint = f"{error.hint} {again}".strip()
        raise
    except KeyboardInterrupt:
        if folder.written:
            console.note(f"To go on, pass --conflicts {shlex.quote(str(root))}.")
        raise
    finally:
        if not (args.conflicts or folder.written):
            shutil.rmtree(root)
    if folder.written:
        console.note(f"The answers are in {folder.answers}, which --resolutions replays.")
    if folder.written and args.resolutions and not args.conflicts:
        shutil.rmtree(root)
    return result
