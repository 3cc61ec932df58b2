"""Whether a diffstat tells the truth about its diff, at whatever width git printed it."""

import re
from collections.abc import Sequence

from freeze_tool.patch.unified import FilePatch

TOTALS = re.compile(
    r"(?m)^ ?(\d+) files? changed(?:, (\d+) insertions?\(\+\))?(?:, (\d+) deletions?\(-\))?$"
)
_ROW = re.compile(r" ?(.+?) +\| +(\d+) ?\+*-*")


def _lines(file: FilePatch, signs: str) -> int:
    return sum(line[0] in signs for hunk in file.hunks for line in hunk.lines)


def _names(shown: str, file: FilePatch) -> bool:
    """git cuts a long path at the front, and writes a rename as `a/{old => new}`."""
    if " => " in shown:
        return None not in (file.old_path, file.new_path) and file.old_path != file.new_path
    return shown == file.path or (shown.startswith("...") and file.path.endswith(shown[3:]))


def _holds(line: str, files: Sequence[FilePatch]) -> bool:
    """For the lines below the rows."""
    if totals := TOTALS.fullmatch(line):
        added, removed = (sum(_lines(file, sign) for file in files) for sign in "+-")
        return totals.groups("0") == (str(len(files)), str(added), str(removed))
    if event := re.fullmatch(r" (create|delete) mode \d+ (.+)", line):
        file = next((file for file in files if file.path == event[2]), None)
        return bool(file and (file.old_path if event[1] == "create" else file.new_path) is None)
    return line.startswith((" rename ", " copy ")) and any(_names(line, file) for file in files)


def untrue(stat: str, files: Sequence[FilePatch]) -> list[str]:
    """Each false line after a +, and each file that it leaves out after a -."""
    found, left = [], [(file, str(_lines(file, "+-"))) for file in files]
    for line in stat.split("\n"):
        row = _ROW.fullmatch(line.rstrip())
        fitting = [each for each in left if row and each[1] == row[2] and _names(row[1], each[0])]
        if fitting:
            left.remove(fitting[0])
        elif row or not _holds(line.rstrip(), files):
            found.append(f"+{line}")
    return [*(f"- {file.path} | {lines}" for file, lines in left), *found]
