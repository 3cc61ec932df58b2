"""Read patches as they arrive: a mail, an mbox, a folder, a bare diff or the output of `git show`.

What counts is what `git am` would commit, so git's own `mailsplit` and `mailinfo` decode a mail.
Its text then has these parts:

    Why the change is made.              the message
    ---
    Changes in v2: ...                   notes, which go into no commit; b4 closes each with ---
    ---
    Interdiff against v1:                an interdiff, which is indented so that git skips it
      diff --git a/x.c b/x.c
     x.c | 2 +-                          more notes: the diffstat
    diff --git a/x.c b/x.c               the files
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from email.utils import parsedate_to_datetime
from pathlib import Path

from freeze_tool.git import command
from freeze_tool.patch import diff
from freeze_tool.support import files, limits
from freeze_tool.support.errors import FreezeError, SourceError
from freeze_tool.support.text import encode, split_lines, tidy

INTERDIFF = re.compile(r"(?m)^Interdiff(?: against v\S+)?:\n((?:(?:  .*)?\n)+)")
RANGE_DIFF = re.compile(r"(?m)^Range-diff(?: \w+ v\S+)?:\n(?:(?: *(?:\d+|-): .*| {4}.*)?\n)+")
_ABOVE_A_COVERS_INTERDIFF = re.compile(r"(?m)^Interdiff(?: against v\S+)?:\n\Z")
_PLACE_IN_SERIES = re.compile(r"(?:\[[^]]*\]\s*)*?\[[^]]*?(\d{1,6})/\d+\]")
# One commit as `git show` prints it: its hash, some headers, and the message, indented.
_SHOWN = re.compile(r"(?m)^commit [0-9a-f]{7,64}\b.*\n((?:\w+: .*\n)+)\n((?:(?:    .*)?\n)*)")


@dataclass(frozen=True)
class Patch:
    subject: str
    """It is given without its `[PATCH n/m]`."""
    message: str
    rest: str
    """All that follows the message. `FilePatch.line` and `PatchHunk.line` count in this."""
    email: str
    """The author's address."""
    date: datetime | None = None
    number: int | None = None
    """Its place in a series, if the subject gives one. A cover letter has 0."""
    files: tuple[diff.FilePatch, ...] = ()
    origin: str = ""
    """What to call the text in which `rest` stands: a file's name, unless it was encoded."""
    lines_above: int = 0
    """How many lines that text has above `rest`."""
    head: str = ""
    """The lines above `rest` as they stand there, back to the previous patch. Git drops some."""

    def place(self, line: int) -> str:
        """Say where a person finds a line of `rest`."""
        return f"{self.origin}:{self.lines_above + line}"

    @property
    def above_the_diff(self) -> str:
        return "".join(split_lines(self.rest)[: self.files[0].line - 1])

    @property
    def notes(self) -> list[str]:
        """List the sections between the message and the diff, without interdiff or range-diff."""
        text = RANGE_DIFF.sub("", INTERDIFF.sub("", self.above_the_diff))
        return [section for section in re.split(r"(?m)^---[ \t]*\n", text) if section.strip()]

    @property
    def is_cover_letter(self) -> bool:
        """Git does not indent a cover letter's interdiff, so that is what `files` holds then."""
        return self.number == 0 and bool(_ABOVE_A_COVERS_INTERDIFF.search(self.message))


def _date(header: str) -> datetime | None:
    try:
        return parsedate_to_datetime(header)
    except (ValueError, OverflowError):
        return None


def _decoded(mail: Path, origin: str) -> Patch:
    folder = mail.parent
    words = ("mailinfo", "-k", "--encoding=UTF-8", "--no-scissors", "message", "rest")
    done = command.pristine(folder, *words, stdin=mail.read_bytes(), check=False)
    if done.status:
        raise FreezeError(
            f"git cannot decode a mail in {origin}: {command.reason(done.err)}",
            "`git am` would refuse it too. Ask for the patch again.",
        )
    headers: dict[str, str] = {}
    for name, value in re.findall(r"(?m)^(\w+): (.*)", done.out):
        # A subject that holds a line feed is printed as several.
        headers[name] = f"{headers.get(name, '')} {value}".strip()
    message, rest = (files.read_text(folder / n, limits.PATCH_BYTES) for n in ("message", "rest"))
    # A mailer's CRLF may be inside the base64. A CR that only some lines have is the patch's own.
    if rest.count("\r\n") == rest.count("\n"):
        rest = rest.replace("\r\n", "\n")
    subject = " ".join(headers.get("Subject", "").split())
    place = _PLACE_IN_SERIES.match(subject)
    return Patch(
        subject=re.sub(r"^(?:\[[^]]*\]\s*)+", "", subject),
        message=tidy(message),
        rest=rest,
        email=headers.get("Email", ""),
        date=_date(headers.get("Date", "")),
        number=int(place[1]) if place else None,
    )


def _from_mailbox(text: str, origin: str) -> list[Patch]:
    with files.scratch() as folder:
        split = ("mailsplit", "-b", "--keep-cr", "-d9", "-o.")
        command.pristine(folder, *split, stdin=encode(text))
        return [_decoded(mail, origin) for mail in sorted(folder.iterdir())]


def _from_git_show(text: str) -> Iterator[Patch]:
    pieces = _SHOWN.split(text)[1:]
    for headers, indented, rest in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
        subject, _, message = re.sub(r"(?m)^    ", "", indented).partition("\n\n")
        author = re.search(r"(?m)^Author: .*<(.*)>", headers)
        yield Patch(" ".join(subject.split()), message, rest, author[1] if author else "")


def parse_patches(text: str, origin: str) -> list[Patch]:
    """Read each mail or commit in `text` that holds a diff."""
    if text.startswith(("\udcff\udcfe", "\udcfe\udcff")):
        raise FreezeError(f"{origin} is UTF-16, which git does not read", "Save it as UTF-8.")
    text = text.removeprefix("\ufeff")
    if not text.strip():
        return []
    if text.partition("\n")[0].endswith("\r"):
        text = text.replace("\r\n", "\n")
    if not text.endswith("\n"):
        text += "\n"
    patches, end = [], 0
    for patch in _from_git_show(text) if _SHOWN.match(text) else _from_mailbox(text, origin):
        start = text.find(patch.rest, end)
        if start >= 0:
            name, above, head = Path(origin).name, text.count("\n", 0, start), text[end:start]
        else:
            name, above = f"the decoded text of patch {patch.number or 1}", 0
            head = patch.message
        rest = patch.rest if patch.rest.endswith("\n") else patch.rest + "\n"
        try:
            changed = tuple(diff.parse(rest))
        except SourceError as error:
            where = origin if start >= 0 else f"{origin}, {name}"
            raise SourceError(error.problem, above + error.line, where, error.hint) from error
        if changed:
            placed = replace(patch, origin=name, lines_above=above, head=head)
            patches.append(replace(placed, rest=rest, files=changed))
            end = start + len(patch.rest) if start >= 0 else end
    return patches


def read_series(path: Path) -> tuple[list[Patch], list[Patch]]:
    """Read a file or a folder. Give its patches in order, and any cover letter with a diff."""
    names = sorted([*path.glob("*.patch"), *path.glob("*.eml")]) if path.is_dir() else [path]
    mails = [
        patch
        for name in names
        for patch in parse_patches(files.read_text(name, limits.PATCH_BYTES), str(name))
    ]
    patches = [mail for mail in mails if not mail.is_cover_letter]
    if not patches:
        raise FreezeError(
            f"{path} holds no patch", "Give a file or a folder that `freeze import` or git wrote."
        )
    # A mailbox may hold a series out of order. Its numbers decide, if each has its own.
    numbers = {patch.number for patch in patches if patch.number}
    if len(numbers) == len(patches):
        patches.sort(key=lambda patch: patch.number or 0)
    return patches, [mail for mail in mails if mail.is_cover_letter]


def read_patches(path: Path) -> list[Patch]:
    """Read the patches in a file or a folder, in the order to apply them."""
    return read_series(path)[0]
