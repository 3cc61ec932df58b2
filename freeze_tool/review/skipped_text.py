"""Text in a mail that is neither its message nor its diff. git skips it, and so do readers."""

import re
from collections.abc import Iterator
from itertools import groupby

from freeze_tool.patch.reader import Patch
from freeze_tool.review.model import Point
from freeze_tool.support.text import split_lines

_HEADER = re.compile(
    r"diff |--- |\+\+\+ |index |(?:old|new|new file|deleted file) mode |(?:rename|copy) \w+ "
    r"|(?:dis)?similarity index "
)
_USUAL = re.compile(
    r"\s*$|-- ?$|(?:base-commit|prerequisite-patch-id|change-id): \S+$|Index: |={20}"
)
_CODE = re.compile(r"[-+](?![-+\s]*$)|@@|[<>!] |\s*#\s*[a-z]|.*[;{}]\s*$")
# patch(1) also applies a diff that is indented, and the kinds of diff that git does not read.
_OTHER_DIFF = re.compile(
    r"(?m)^(?:[ \tX]+@@ -\d+\S* \+\d+\S* @@|[ \tX]*(?:\*{3} \d+(?:,\d+)? \*{4}"
    r"|\d+(?:,\d+)?[acd]\d*(?:,\d+)?)[ \t\r]*$)"
)


def _of_the_diff(patch: Patch, lines: list[str]) -> set[int]:
    taken: set[int] = set()
    for file in patch.files:
        at = file.line
        while at <= len(lines) and _HEADER.match(lines[at - 1]):
            taken.add(at)
            at += 1
        if lines[file.line - 2].startswith("diff "):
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


def _is_usual(lines: list[str], number: int) -> bool:
    text = lines[number - 1].rstrip("\r\n")
    # The signature is the name or version of what wrote the mail.
    is_signature = lines[number - 2].rstrip() == "--" and re.fullmatch(r"\w[\w.() -]*", text)
    return bool(is_signature or _USUAL.match(text))


def skipped_text(patch: Patch, name: str, above: int) -> Iterator[tuple[Point, bool]]:
    """Each stretch, and whether it looks like code or a diff. A list's footer does not."""
    lines = split_lines(patch.body)
    taken = _of_the_diff(patch, lines)
    head = "".join(lines[: patch.files[0].line - 1])
    if other := _OTHER_DIFF.search(head):
        line = above + head.count("\n", 0, other.start()) + 1
        text = f"{name}:{line} starts a diff that git skips and patch(1) would apply"
        yield Point(text, lines=[f" {other[0]}"]), True
    numbers = range(patch.files[0].line, len(lines) + 1)
    for outside, run in groupby(numbers, lambda number: number not in taken):
        if not outside:
            continue
        shown = [(n, lines[n - 1].rstrip("\r\n")) for n in run if not _is_usual(lines, n)]
        if shown:
            acts = any(_CODE.match(text) or _OTHER_DIFF.match(text) for _, text in shown)
            text = f"{name}:{above + shown[0][0]} is no part of the message or of the diff"
            yield Point(text, lines=[f" {line}" for _, line in shown]), acts
