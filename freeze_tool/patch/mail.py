"""Define a change to send and its mail, and write that in the shape of `git format-patch`.

A command describes each change as a `Step`. series.py makes a `Mail` of it.
"""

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

from freeze_tool.git.commit import Author, Commit
from freeze_tool.git.repository import Repository
from freeze_tool.patch.diff import Diff
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.text import Changes, one_line, readable


@dataclass(frozen=True)
class InMainline:
    """The Linux commit that brought a change."""

    commit: Commit
    diff: str


@dataclass(frozen=True)
class Step:
    """One patch of a series. Its changes build on those of the steps before it."""

    subject: str
    body: str
    changes: Changes
    notes: str = ""
    """For below the `---`."""
    trailers: Sequence[tuple[str, str]] = ()
    author: Author | None = None
    """None stands for the sender."""
    main: bool = True
    """The sender's words and subject are about this step, and not about those that help it."""
    key: str = ""
    """It tells this change from all others, and is the same in each version of the patch."""
    in_mainline: InMainline | None = None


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

    def sign_off(self) -> str:
        if not self.known:
            raise FreezeError("-s needs a git identity", "Set user.name and user.email in git.")
        return f"Signed-off-by: {self}"


@dataclass(frozen=True)
class Mail:
    """One patch to send: its message and its diff."""

    author: Author
    subject: str
    body: str
    diff: Diff
    trailers: Sequence[str] = ()
    """The lines of the last paragraph. One that starts with a space continues the one above."""
    notes: str = ""
    """For below the `---`, which `git am` leaves out of the commit."""
    preface: str = ""
    """What the tree's rules want above everything else."""

    @property
    def description(self) -> str:
        """Write the message below the subject."""
        trailers = "\n".join(
            f" {one_line(line)}" if line[:1].isspace() else one_line(line) for line in self.trailers
        )
        return _inert(paragraphs(self.preface, self.body, trailers)) + "\n"


def _headers(author: Author, subject: str, prefix: str) -> str:
    subject = one_line(subject)
    if not subject.isascii():
        subject = Header(subject, "utf-8").encode()
    email = author.email.encode("ascii", "replace").decode()
    return (
        f"From {'0' * 40} Mon Sep 17 00:00:00 2001\n"
        f"From: {formataddr((author.name, email))}\n"
        f"Date: {format_datetime(author.date)}\n"
        f"Subject: [{prefix}] {subject}\n"
        "MIME-Version: 1.0\n"
        "Content-Type: text/plain; charset=UTF-8\n"
        "Content-Transfer-Encoding: 8bit\n\n"
    )


def render(mail: Mail, prefix: str = "PATCH", base_commit: str = "") -> str:
    """Write the whole mail. `prefix` goes into the subject's brackets."""
    head = _headers(mail.author, mail.subject, prefix)
    below = paragraphs(_inert(mail.notes), mail.diff.stat)
    base = f"\nbase-commit: {base_commit}\n" if base_commit else ""
    return f"{head}{mail.description}---\n{below}\n\n{mail.diff.text}{base}-- \nfreeze\n\n"
