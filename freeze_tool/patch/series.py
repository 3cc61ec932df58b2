"""Turn changes into the mails that a tree's maintainers expect. Every command sends this way.

A command says what each patch does, as a `Step`. `Sending` adds what is the sender's, and what
the style asks for:

    mainline   [PATCH v2] pack: Fix a wrap
    stable     [PATCH 6.1.y v2] pack: Fix a wrap        commit <hash> upstream.
    android    [PATCH v2] BACKPORT: pack: Fix a wrap    Change-Id, (cherry picked from commit ...)

The last functions write a series into a folder, and see that no file of the user's is lost.
"""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from freeze_tool.patch import mail
from freeze_tool.patch.diff import Diff, Reader, make_diff
from freeze_tool.patch.mail import Mail, Sender, Step, paragraphs
from freeze_tool.patch.words import OwnWords, cited
from freeze_tool.support import files
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.text import Tree, encode

_ANDROID_TAG = re.compile(r"(?:UPSTREAM|BACKPORT|FROMGIT|FROMLIST|ANDROID): ")
_LONGEST_FOR_STABLE = 100


class Style(StrEnum):
    MAINLINE = "mainline"
    STABLE = "stable"
    ANDROID = "android"


def _has(trailers: Sequence[str], *keys: str) -> bool:
    return any(line.partition(":")[0].strip().lower() in keys for line in trailers)


def _edits(diff: str) -> list[str]:
    """List a diff's removed and added lines, which a plain cherry-pick leaves as they are."""
    return re.findall(r"(?m)^(?!\+\+\+ |--- )[-+].*", diff)


def _is_adapted(step: Step, diff: Diff) -> bool:
    return step.in_mainline is not None and _edits(step.in_mainline.diff) != _edits(diff.text)


@dataclass(frozen=True)
class Series:
    """The mails for some steps, in order. One patch is a series of one."""

    steps: Sequence[Step]
    mails: Sequence[Mail]
    sending: "Sending"
    base_commit: str = ""

    def _file(self, patch: Mail, number: int, name: str) -> tuple[str, str]:
        total, version = len(self.mails), self.sending.version
        reroll = f"v{version}" if version else ""
        place = "" if total == number == 1 else f"{number:0{len(str(total))}}/{total}"
        prefix = " ".join(filter(None, ["PATCH", self.sending.branch, reroll, place]))
        # A folder may be sent without its cover letter, so the first patch names the base too.
        text = mail.render(patch, prefix, self.base_commit if number <= 1 else "")
        name = re.sub(r"[^A-Za-z0-9_.]+", "-", name)[:52].strip("-.")
        return "-".join(filter(None, [reroll, f"{number:04}", f"{name}.patch"])), text

    @property
    def files(self) -> dict[str, str]:
        """Write each mail, under the name that `git format-patch` would give it."""
        return dict(self._file(each, n, each.subject) for n, each in enumerate(self.mails, 1))

    @property
    def mbox(self) -> str:
        return "".join(self.files.values())

    def cover_file(self, letter: Mail) -> tuple[str, str]:
        """Give a cover letter's name and text."""
        return self._file(letter, 0, "cover-letter")

    def warnings(self) -> Iterator[str]:
        """Say what the tree's maintainers would miss, and only the sender can mend."""
        sending, own = self.sending, self.sending.own
        if not sending.sender.known and any(step.author is None for step in self.steps):
            yield f"git has no identity here, so the patch is from {sending.sender.email}"
        if sending.shares_a_change_id(self.steps):
            yield "one Change-Id cannot stand for several patches, so each has a new one"
        if sending.style != Style.MAINLINE and not _has(own.all_trailers, "signed-off-by"):
            yield f"{sending.style} takes no patch without your sign-off; add -s"
        for number, (step, patch) in enumerate(zip(self.steps, self.mails, strict=True), 1):
            name = f"patch {number}" if len(self.mails) > 1 else "the patch"
            if sending.style == Style.STABLE and step.in_mainline is None:
                yield f"{name} names no commit of mainline's, and stable wants it there first"
            lines = patch.diff.text.count("\n")
            if sending.style == Style.STABLE and lines > _LONGEST_FOR_STABLE:
                yield f"{name} has {lines:,} lines, and stable's rules allow {_LONGEST_FOR_STABLE}"
            is_androids_own = step.main and patch.subject.startswith("ANDROID: ")
            if is_androids_own and not _has(patch.trailers, "bug", "fixes"):
                yield (
                    f"{name} is tagged ANDROID:, which needs a Bug: or Fixes: line in --message; "
                    "if Linux has the change, --mainline makes it a backport"
                )


@dataclass(frozen=True)
class Sending:
    """Who sends the patches, what they add, and which tree's habits to follow."""

    sender: Sender
    own: OwnWords = field(default_factory=OwnWords)
    style: Style = Style.MAINLINE
    branch: str = ""
    """For the subject's brackets, such as "6.1.y"."""
    version: int | None = None
    subject: str = ""

    def shares_a_change_id(self, steps: Sequence[Step]) -> bool:
        """Gerrit takes patches with one Change-Id for versions of one change."""
        return _has(self.own.trailers, "change-id") and sum(step.main for step in steps) > 1

    def _subject(self, step: Step, diff: Diff) -> str:
        subject = self.subject if self.subject and step.main else step.subject
        if self.style != Style.ANDROID or _ANDROID_TAG.match(subject):
            return subject
        if step.in_mainline is None:
            return f"ANDROID: {subject}"
        return f"{'BACKPORT' if _is_adapted(step, diff) else 'UPSTREAM'}: {subject}"

    def _preface(self, step: Step, diff: Diff) -> str:
        """Name mainline's commit. Both stable and Android want any difference from it told."""
        if step.in_mainline is None:
            return ""
        commit = step.in_mainline.commit
        first = f"commit {commit.hash} upstream." if self.style == Style.STABLE else ""
        if not _is_adapted(step, diff):
            return first
        return paragraphs(
            first,
            f"Mainline got this change with\n{cited(commit)}.\n"
            "This patch is no copy of that commit. It makes only the change that is\n"
            "described below, fitted to this tree's copy of the library.",
        )

    def _trailers(self, step: Step, diff: Diff, *, new_change_id: bool) -> list[str]:
        own = list(self.own.trailers) if step.main else []
        if new_change_id:
            own = [line for line in own if not _has([line], "change-id")]
        # A sender who also wrote upstream's commit signs once, at the end.
        own = [line for line in own if line != self.own.sign_off]
        generated = [f"{key}: {value}" for key, value in step.trailers]
        lines = [line for line in generated if line not in (*own, self.own.sign_off)] + own
        if (new_change_id or self.style == Style.ANDROID) and not _has(own, "change-id"):
            digest = hashlib.sha1(encode(step.key), usedforsecurity=False).hexdigest()
            lines.append(f"Change-Id: I{digest}")
        signed = [self.own.sign_off] if self.own.sign_off else []
        if self.style != Style.ANDROID or step.in_mainline is None:
            return lines + signed
        picked = [f"(cherry picked from commit {step.in_mainline.commit.hash})"]
        if _is_adapted(step, diff):
            picked.append("[Differs from that commit, as the message says.]")
        # Above the first sign-off, checkpatch.pl takes this line for a badly cited commit.
        return lines + (picked + signed if _has(lines, "signed-off-by") else signed + picked)

    def series(self, read: Reader, steps: Sequence[Step], base_commit: str = "") -> Series:
        """Make a mail of each step, on top of the files that `read` gives."""
        if self.subject and (several := sum(step.main for step in steps)) > 1:
            raise FreezeError(
                f"--subject is for one patch, and there are {several}",
                "Leave it out, or make each patch by itself.",
            )
        so_far: dict[str, str | None] = {}

        def read_patched(path: str) -> str | None:
            return so_far[path] if path in so_far else read(path)

        mails = []
        for step in steps:
            diff = make_diff(read_patched, step.changes)
            so_far.update(step.changes)
            own = self.own if step.main else OwnWords()
            patch = Mail(
                author=step.author or self.sender,
                subject=self._subject(step, diff),
                body=paragraphs(own.text, step.body),
                diff=diff,
                trailers=self._trailers(step, diff, new_change_id=self.shares_a_change_id(steps)),
                notes=paragraphs(own.notes, step.notes),
                preface=self._preface(step, diff),
            )
            mails.append(patch)
        return Series(steps, mails, self, base_commit)


def check_destination(path: Path, *, series: bool) -> None:
    if not series:
        if path.is_dir():
            raise FreezeError(f"{path} is a folder", "Give -o a file, or pass --series.")
        return
    hint = "With --series, give -o a folder for the patches alone."
    if path.exists() and (not path.is_dir() or path.resolve() == Path.cwd()):
        raise FreezeError(f"cannot use {path} for a series", hint)
    for entry in path.iterdir() if path.exists() else ():
        ours = re.fullmatch(r"(?:v\d+-)?\d{4}-.*\.patch", entry.name) and entry.is_file()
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
