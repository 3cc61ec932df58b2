"""Write a diff and its message as a mail, in the shape of `git format-patch`."""

import os
import re
import textwrap
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from email.header import Header
from email.utils import format_datetime, formataddr
from pathlib import Path

from freeze_tool.git.commit import Author
from freeze_tool.git.repository import Repository
from freeze_tool.patch.diff import Diff
from freeze_tool.support import files
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.text import Changes, Tree, one_line, readable


@dataclass(frozen=True)
class Step:
    """One patch of a series. Its changes build on those of the steps before it."""

    subject: str
    body: str
    changes: Changes
    notes: str = ""
    """For below the `---`."""


WIDTH = 75
# `git am` ends the message at the first of these, and would apply what follows. A "From " line
# with a date starts another mail.
_BREAKS_MESSAGE = re.compile(r"(?m)^(?=---|diff -|Index: |From .*\d)")


def wrap(text: str, first: str = "", rest: str | None = None) -> str:
    """Wrap a paragraph at the kernel's width. `wrap(text, "- ")` makes a list item."""
    return textwrap.fill(
        one_line(text),
        WIDTH,
        initial_indent=first,
        subsequent_indent=" " * len(first) if rest is None else rest,
        break_long_words=False,
        break_on_hyphens=False,
    )


def uncited(text: str) -> str:
    """Bracket each bare hash, which checkpatch.pl would take for a badly cited kernel commit."""
    return re.sub(r'(?<!\S)[0-9a-f]{12,40}(?![\w=])(?! \(")', r"[\g<0>]", text)


def paragraphs(*texts: str) -> str:
    """Join the texts that are not empty, with a blank line between them."""
    return "\n\n".join(text.strip("\n") for text in texts if text.strip())


def _inert(text: str) -> str:
    return _BREAKS_MESSAGE.sub(" ", readable(text))


@dataclass(frozen=True)
class Sender(Author):
    """Whoever runs freeze. If git has no identity for them, a stand-in is not `known`."""

    known: bool = True

    @classmethod
    def of(cls, tree: Path) -> "Sender":
        """Find the git identity in force in `tree`, and date it now or at `SOURCE_DATE_EPOCH`."""
        epoch = os.environ.get("SOURCE_DATE_EPOCH")
        try:
            date = datetime.fromtimestamp(int(epoch or time.time()), UTC)
        except (ValueError, OverflowError, OSError) as error:
            raise FreezeError(
                f"SOURCE_DATE_EPOCH is {epoch!r}", "Set it to seconds since 1970, or unset it."
            ) from error
        ident = Repository(tree).run("var", "GIT_AUTHOR_IDENT", check=False).out
        if match := re.match(r"(.*) <(.*)> ", ident):
            return cls(one_line(match[1]), one_line(match[2]), date if epoch else date.astimezone())
        return cls("freeze", "freeze@example.invalid", date, known=False)

    def sign_off(self) -> tuple[str, str]:
        if not self.known:
            raise FreezeError("-s needs a git identity", "Set user.name and user.email in git.")
        return "Signed-off-by", f"{self.name} <{self.email}>"


@dataclass(frozen=True)
class Mail:
    """One patch to send: its message and its diff."""

    subject: str
    body: str
    diff: Diff
    trailers: Sequence[tuple[str, str]] = ()
    notes: str = ""
    """For below the `---`, which `git am` leaves out of the commit."""

    @property
    def description(self) -> str:
        """Write the message below the subject."""
        trailers = "\n".join(f"{key}: {one_line(value)}" for key, value in self.trailers)
        return paragraphs(_inert(self.body), trailers) + "\n"

    def file_name(self, number: int) -> str:
        return f"{number:04}-{re.sub(r'[^A-Za-z0-9_.]+', '-', self.subject)[:52].strip('-.')}.patch"


def envelope(author: Author, subject: str, number: int = 1, total: int = 1) -> str:
    """Write the mail's headers and the blank line below them. A cover letter is number 0."""
    prefix = "[PATCH]" if total == number == 1 else f"[PATCH {number}/{total}]"
    subject = one_line(subject)
    if not subject.isascii():
        subject = Header(subject, "utf-8").encode()
    email = author.email.encode("ascii", "replace").decode()
    return (
        f"From {'0' * 40} Mon Sep 17 00:00:00 2001\n"
        f"From: {formataddr((author.name, email))}\n"
        f"Date: {format_datetime(author.date)}\n"
        f"Subject: {prefix} {subject}\n"
        "MIME-Version: 1.0\n"
        "Content-Type: text/plain; charset=UTF-8\n"
        "Content-Transfer-Encoding: 8bit\n\n"
    )


def render(mail: Mail, author: Author, number: int = 1, total: int = 1) -> str:
    head = envelope(author, mail.subject, number, total)
    below = paragraphs(_inert(mail.notes), mail.diff.stat)
    return f"{head}{mail.description}---\n{below}\n\n{mail.diff.text}-- \nfreeze\n\n"


# Write a series into a folder, without overwriting anything of the user's.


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
