"""Reading patches as mail delivers them: a bare diff, one mail, an mbox or a folder."""

import re
from dataclasses import dataclass
from email import message_from_bytes
from email.errors import MessageError
from email.header import decode_header, make_header
from email.parser import BytesHeaderParser
from pathlib import Path

from freeze_tool.patch import unified
from freeze_tool.support import files, limits
from freeze_tool.support.errors import FreezeError, SourceError
from freeze_tool.support.text import decode, encode

_MBOX = re.compile(r"(?m)^From \S+ +\w{3} \w{3} +\d+ [\d:]+ .*\n")
_HEADERS = re.compile(r"(?:[!-9;-~]+:.*\n(?:[ \t].*\n)*)+\n")
_END_OF_MESSAGE = re.compile(r"(?m)^(?:---[ \t]*$|diff -|--- \S|Index: )")


@dataclass(frozen=True)
class Patch:
    subject: str
    """Without its `[PATCH n/m]`."""
    message: str
    files: tuple[unified.FilePatch, ...]
    body: str
    """The decoded text, in which `FilePatch.line` and `PatchHunk.line` count."""
    origin: str
    number: int = 0
    """Its place in a series, if the subject gives one."""
    author: str = ""
    """As `git am` would take it, and as the mail spells it."""


def _decoded(text: str) -> tuple[str, str]:
    """The subject and the body."""
    headers = _HEADERS.match(text)
    if not headers or not re.search(r"(?im)^(?:subject|from):", headers[0]):
        return "", text
    mail = message_from_bytes(encode(text))
    try:
        subject = str(make_header(decode_header(mail.get("Subject", ""))))
    except (MessageError, LookupError, ValueError):
        subject = str(mail.get("Subject", ""))
    parts = [part.get_payload(decode=True) for part in mail.walk()]
    body = "".join(_unix_lines(decode(part)) for part in parts if isinstance(part, bytes))
    return " ".join(subject.split()), body


def _author(mail: str, body: str) -> str:
    """A sender who is not the author puts a second From: at the top of the body."""
    if inner := re.match(r"\s*From: (.*)", body):
        return inner[1]
    return str(BytesHeaderParser().parsebytes(encode(mail)).get("From", ""))


def _unix_lines(text: str) -> str:
    """Undo a mailer's CRLF, but keep a CR that only the patched lines have."""
    return text.replace("\r\n", "\n") if text.partition("\n")[0].endswith("\r") else text


def parse_patches(text: str, origin: str) -> list[Patch]:
    """The mails in `text` that change something, so without a cover letter."""
    patches = []
    for mail in _MBOX.split(_unix_lines(text.removeprefix("\ufeff"))):
        try:
            subject, body = _decoded(mail)
            changed = unified.parse(body if body.endswith("\n") else body + "\n")
        except SourceError as error:
            # Count the line from the top of the file, where decoding has not changed the text.
            above = text[: text.find(mail)].count("\n") if mail in text else 0
            above += mail[: mail.find(body)].count("\n") if body in mail else 0
            raise SourceError(error.problem, error.line + above, origin, error.hint) from error
        except RecursionError as error:
            raise FreezeError(f"{origin} nests its MIME parts too deeply") from error
        if changed:
            place = re.match(r"\[[^]]*?(\d{1,6})/\d+\]", subject)
            message = _END_OF_MESSAGE.split(body, maxsplit=1)[0]
            subject = re.sub(r"^(?:\[[^]]*\]\s*)+", "", subject)
            number = int(place[1]) if place else 0
            author = _author(mail, body)
            patches.append(Patch(subject, message, tuple(changed), body, origin, number, author))
    return patches


def read_patches(path: Path) -> list[Patch]:
    """The patches in a file or in a folder of `*.patch` files, in the order to apply them."""
    names = sorted(path.glob("*.patch")) if path.is_dir() else [path]
    patches = [
        patch
        for name in names
        for patch in parse_patches(files.read_text(name, limits.PATCH_BYTES), str(name))
    ]
    if not patches:
        raise FreezeError(
            f"{path} holds no patch", "Give a file or a folder that `freeze import` or git wrote."
        )
    # A mailbox may hold a series out of order. Its numbers decide, if each has its own.
    numbers = {patch.number for patch in patches}
    in_order = len(numbers) == len(patches) and 0 not in numbers
    return sorted(patches, key=lambda patch: patch.number) if in_order else patches
