"""Check the form of a mail: what stands around its diff, and whether git reads the diff alike.

Git skips any text that is neither the message nor a diff, and so do most readers. But patch(1)
acts on more than git does, and a person may paste what looks like code. So such text is a fault,
unless it is one of the things that honest mail has: a signature, a range-diff, or an interdiff
that leads to the patch's own result.
"""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from freeze_tool.git import command
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.patch import diff
from freeze_tool.patch.reader import INTERDIFF, RANGE_DIFF, Patch
from freeze_tool.review.model import Point
from freeze_tool.support import files
from freeze_tool.support.errors import SourceError
from freeze_tool.support.text import encode, is_script, line_at, split_lines

_HEADER = re.compile(
    r"diff |--- |\+\+\+ |index |(?:old|new|new file|deleted file) mode |(?:rename|copy) \w+ "
    r"|(?:dis)?similarity index "
)
_USUAL = re.compile(
    r"\s*$|---? *$|(?:base-commit|change-id|prerequisite-[a-z-]+): \S+$|Best regards,$"
    r"|Index: |={20}"
)
# Below "-- " stands the version of what wrote the mail, or the sender's name and address.
_SIGNATURE = re.compile(r"\w[\w.() -]*(?:<\S+@\S+>)?")
_PGP_SIGNATURE = re.compile(
    r"(?m)^-----BEGIN PGP SIGNATURE-----\r?\n(?:(?:Version|Comment): .*\n)*"
    r"(?:[A-Za-z0-9+/=]*\r?\n)+-----END PGP SIGNATURE-----\r?\n"
)
_CODE = re.compile(r"[-+](?![-+\s]*$)|@@|[<>!] |\s*#\s*[a-z]|.*[;{}]\s*$")
# patch(1) also applies a diff that is indented, and the kinds of diff that git does not read.
_OTHER_DIFF = re.compile(
    r"[ \tX]+@@ -\d+\S* \+\d+\S* @@|[ \tX]*(?:\*{3} \d+(?:,\d+)? \*{4}"
    r"|\d+(?:,\d+)?[acd]\d*(?:,\d+)?)[ \t\r]*$"
)

DIFFSTAT_TOTALS = re.compile(
    r"(?m)^ ?(\d+) files? changed(?:, (\d+) insertions?\(\+\))?(?:, (\d+) deletions?\(-\))?$"
)
_DIFFSTAT_ROW = re.compile(r" ?(.+?) +\| +(\d+) ?\+*-*")


# Text around the diff


def _lines_of_diffs(changed: Sequence[diff.FilePatch], lines: Sequence[str]) -> set[int]:
    taken: set[int] = set()
    for file in changed:
        at = file.line
        while at <= len(lines) and _HEADER.match(lines[at - 1]):
            taken.add(at)
            at += 1
        if file.line > 1 and lines[file.line - 2].startswith("diff "):
            taken.add(file.line - 1)
        for hunk in file.hunks:
            at, left = hunk.line, len(hunk.lines)
            while left or "".join(lines[at : at + 1]).startswith("\\ "):
                # "\ No newline at end of file" is the hunk's, but is not counted in its size.
                if not lines[at].startswith("\\ "):
                    left -= 1
                at += 1
            taken.update(range(hunk.line, at + 1))
    return taken


def _lines_of(match: re.Match[str]) -> range:
    return range(line_at(match.string, match.start()), line_at(match.string, match.end()))


def _has_had_its_effect(hunk: diff.PatchHunk, lines: Sequence[str]) -> bool:
    old, new = hunk.side("-"), hunk.side("+")
    start = max(0, hunk.new_start - 1)
    if lines[start : start + len(new)] != new:
        return False
    # Lines that were added at either end of a file leave the old ones standing as they were.
    signs = "".join(line[0] for line in hunk.lines)
    if start == 0:
        signs = signs.lstrip("+")
    if start + len(new) == len(lines):
        signs = signs.rstrip("+")
    return not signs.strip() or "".join(["\n", *old]) not in "".join(["\n", *lines])


def leads_to(result: KernelTree, interdiff: Sequence[diff.FilePatch]) -> bool:
    """Tell whether an interdiff ends in `result`, as one from an earlier version does.

    Each hunk's new lines must stand there, and its old lines must be gone. Then it brings no
    line that the review has not seen, and has nothing left to change.
    """
    for file in interdiff:
        text = result.read(file.path)
        if file.new_mode not in ("", "100644") or (text is None) != (file.new_path is None):
            return False
        if file.old_path not in (None, file.path) and result.exists(file.old_path or ""):
            return False
        lines = split_lines(text or "")
        if not all(_has_had_its_effect(hunk, lines) for hunk in file.hunks):
            return False
    return True


def _honest_interdiffs(patch: Patch, result: KernelTree) -> set[int]:
    """Find the lines of `patch.rest` that belong to such interdiffs."""
    numbers: set[int] = set()
    for block in INTERDIFF.finditer(patch.rest):
        text = re.sub(r"(?m)^  ", "", block[1])
        try:
            interdiff = diff.parse(text)
        except SourceError:
            continue
        if interdiff and leads_to(result, interdiff):
            heading = line_at(patch.rest, block.start())
            numbers.add(heading)
            numbers.update(heading + n for n in _lines_of_diffs(interdiff, split_lines(text)))
    return numbers


def _is_usual(lines: Sequence[str], number: int) -> bool:
    text = lines[number - 1].rstrip("\r\n")
    is_signature = lines[number - 2].rstrip() == "--" and _SIGNATURE.fullmatch(text)
    return bool(is_signature or _USUAL.match(text))


def skipped_text(patch: Patch, result: KernelTree) -> Iterator[tuple[Point, bool]]:
    """Give each stretch that git skips, and whether it is a fault. A list's footer is none.

    `result` is the tree after this patch.
    """
    lines = split_lines(patch.rest)
    known = _lines_of_diffs(patch.files, lines) | _honest_interdiffs(patch, result)
    for block in (*_PGP_SIGNATURE.finditer(patch.rest), *RANGE_DIFF.finditer(patch.rest)):
        known.update(n for n in _lines_of(block) if not _OTHER_DIFF.match(lines[n - 1]))

    # Above the diff a sender may write anything but another diff.
    first = patch.files[0].line
    above = [("a line of the message or its headers", line) for line in split_lines(patch.head)]
    above += [(patch.place(n), lines[n - 1]) for n in range(1, first) if n not in known]
    for place, line in above:
        if other := _OTHER_DIFF.match(line):
            text = f"{place} starts a diff that git skips and patch(1) would apply"
            yield Point(text, lines=[f" {other[0]}"]), True
            break

    for is_known, run in groupby(range(first, len(lines) + 1), known.__contains__):
        if is_known:
            continue
        shown = [(n, lines[n - 1].rstrip("\r\n")) for n in run if not _is_usual(lines, n)]
        if shown:
            is_fault = any(_CODE.match(line) or _OTHER_DIFF.match(line) for _, line in shown)
            text = f"{patch.place(shown[0][0])} is no part of the message or of the diff"
            yield Point(text, lines=[f" {line}" for _, line in shown]), is_fault


# What git makes of the diff


def applied_differently(
    tree: KernelTree, patches: Sequence[Patch], result: KernelTree
) -> list[Point]:
    """List the files that `git apply` leaves other than `result` has them."""
    named = {p for patch in patches for f in patch.files for p in (f.old_path, f.new_path) if p}
    with files.scratch() as folder:
        files.write_tree(folder, {p: text for p in named if (text := tree.read(p)) is not None})
        for patch in patches:
            words = ("apply", "--whitespace=nowarn")
            done = command.pristine(folder, *words, stdin=encode(patch.rest), check=False)
            if done.status:
                return [Point(f"git cannot apply the patch: {done.err.strip()[:300]}")]
        made = {str(p.relative_to(folder)) for p in folder.rglob("*") if not p.is_dir()}
        return [
            Point("git makes something else of this file than its diff seems to say", path)
            for path in sorted(made | named)
            if (folder / path).is_symlink()
            or (os.access(folder / path, os.X_OK) and not is_script(result.read(path)))
            or (files.read_text(folder / path) if path in made else None) != result.read(path)
        ]


# The diffstat, at whatever width git printed it


def _count(file: diff.FilePatch, signs: str) -> int:
    return sum(line[0] in signs for hunk in file.hunks for line in hunk.lines)


def _names(shown: str, file: diff.FilePatch) -> bool:
    """Git cuts a long path at the front, and writes a rename as `a/{old => new}`."""
    if " => " in shown:
        return None not in (file.old_path, file.new_path) and file.old_path != file.new_path
    return shown == file.path or (shown.startswith("...") and file.path.endswith(shown[3:]))


def _summary_holds(line: str, changed: Sequence[diff.FilePatch]) -> bool:
    """Check one of the lines below a diffstat's rows."""
    if totals := DIFFSTAT_TOTALS.fullmatch(line):
        added, removed = (sum(_count(file, sign) for file in changed) for sign in "+-")
        return totals.groups("0") == (str(len(changed)), str(added), str(removed))
    if event := re.fullmatch(r" (create|delete) mode \d+ (.+)", line):
        file = next((file for file in changed if file.path == event[2]), None)
        return bool(file and (file.old_path if event[1] == "create" else file.new_path) is None)
    return line.startswith((" rename ", " copy ")) and any(_names(line, file) for file in changed)


def untrue_in_diffstat(stat: str, changed: Sequence[diff.FilePatch]) -> list[str]:
    """List each false line after a +, and each file that the diffstat leaves out after a -."""
    found, left = [], [(file, str(_count(file, "+-"))) for file in changed]
    for line in stat.split("\n"):
        row = _DIFFSTAT_ROW.fullmatch(line.rstrip())
        fitting = [each for each in left if row and each[1] == row[2] and _names(row[1], each[0])]
        if fitting:
            left.remove(fitting[0])
        elif row or not _summary_holds(line.rstrip(), changed):
            found.append(f"+{line}")
    return [*(f"- {file.path} | {lines}" for file, lines in left), *found]
