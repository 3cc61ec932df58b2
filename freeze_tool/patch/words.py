"""Bring other people's words into a message: the sender's own, and those of another commit.

A message file is laid out as a commit message without its subject:

    Why the update is wanted.                  goes above the generated text

    Cc: Some One <one@example.org>             joins the trailers
    ---
    v2: rebased                                goes below the `---`, and into no commit

Another project's commit message keeps all its words, and is made safe for the kernel's tools.
"""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from freeze_tool.git import command
from freeze_tool.git.commit import Author, Commit
from freeze_tool.patch.mail import WIDTH, paragraphs, wrap
from freeze_tool.support import files
from freeze_tool.support.errors import FreezeError, SourceError
from freeze_tool.support.text import encode, line_at, one_line, readable, tidy

_QUOTE = 'Start the line with "> ", or take it out.'
# Each with its problem and the way out.
_REFUSED = (
    ("[\udc80-\udcff\0]", "this is not UTF-8 text", "Save the file as UTF-8."),
    (r"[\x01-\x08\x0b-\x1f\x7f]", "this line holds a control character", "Take it out."),
    (
        r"(?m)^[ \tX]*(?:diff -|Index: |--- \S|\+\+\+ \S|@@ -\d|\*{3} \d"
        r"|\d+(?:,\d+)?[acd]\d*(?:,\d+)?$)",
        "git or patch(1) would take this line for part of a diff",
        _QUOTE,
    ),
    (r"(?m)^[ \t]*-+ ?(?:>8|8<|>%|%<)", "git would drop all that is above these scissors", _QUOTE),
    (
        r"(?i)\A\s*?^(?:(?:From|Subject|Date):|\[PATCH|>?From [0-9a-f]{40} )",
        "git would take this first line for a mail header",
        "Give only the text of the message. The subject and the author are not taken from it.",
    ),
    (r"(?m)^[ \t]*Freeze-[A-Za-z-]+:", "this line would be read as provenance", _QUOTE),
)


@dataclass(frozen=True)
class OwnWords:
    text: str = ""
    notes: str = ""
    trailers: Sequence[str] = ()
    """The lines for the patches that the words are about."""
    sign_off: str = ""
    """The line for every patch."""

    @property
    def all_trailers(self) -> list[str]:
        return [*self.trailers, self.sign_off]


def link(url: str) -> str:
    if not (re.fullmatch(r"https?://\S+", url) and url.isprintable()):
        raise FreezeError(f"{url!r} is not a web address", "Give --link one that starts https://.")
    return f"Link: {url}"


def _are_trailers(paragraph: str) -> bool:
    """Ask git whether a message's last paragraph is its trailers."""
    with files.scratch() as folder:
        message = encode(f"A subject\n\n{paragraph}\n")
        return bool(command.pristine(folder, "interpret-trailers", "--parse", stdin=message).out)


def read_words(path: Path) -> OwnWords:
    whole = re.sub(r"(?m)[ \t]+$", "", tidy(files.read_text(path)))
    for pattern, problem, hint in _REFUSED:
        if found := re.search(pattern, whole, re.MULTILINE):
            raise SourceError(problem, line_at(whole, found.end() - 1), str(path), hint)
    text, *notes = re.split(r"(?m)^---\n", whole)
    if not "".join([text, *notes]).strip():
        raise FreezeError(f"{path} is empty", "Write why the change is wanted, or drop --message.")
    above, _, last = text.strip("\n").rpartition("\n\n")
    if not _are_trailers(last):
        return OwnWords(paragraphs(text), paragraphs(*notes))
    return OwnWords(paragraphs(above), paragraphs(*notes), last.split("\n"))


# The words of another commit.

SIGN_OFF = re.compile(r"(?im)^Signed-off-by:[ \t]*((\S.*?)[ \t]*<(\S+@\S+)>)[ \t]*$\n?")
# Stable's tools would follow another commit's Fixes:, and git would mail the people in its Cc:.
_ACTED_ON = re.compile(r"(?i)\s*(?:[\w-]+-by|cc|to|fixes|closes|change-id):|#|\w+:\s*https?:|---")
_HASH = re.compile(
    r"(?i)(?:(?<=commit\s)(?=[a-f]*\d)[0-9a-f]{5,}\b|(?<!\S)[0-9a-f]{12,40}(?![\w=]))"
)
_LIST_MARK = re.compile(r"\s*(?:[-*+•]|\d{1,2}[.)])\s+")
_LAID_OUT = re.compile(r"\s*(?:[|>]|```)|.*\S(?:\t| {3})")
# At the start of a line, these words would look like a list's mark, a comment or a trailer.
_BEFORE_A_MARK = re.compile(r" (?=[-*+•#>|]|\d{1,2}[.)] |[\w-]+: |diff |From )")
_FULL_LINE = 60


def without_bare_hashes(text: str) -> str:
    """Bracket each hash, which checkpatch.pl would take for a badly cited kernel commit."""
    return _HASH.sub(r"[\g<0>]", text)


def cited(commit: Commit) -> str:
    """Cite a commit that the tree may lack. checkpatch.pl warns of one that is not in brackets.

    A subject that is very long, or that could be misread in its parentheses, is left out.
    """
    text = wrap(f'commit [{commit.hash[:12]}] ("{commit.subject}").').removesuffix(".")
    is_plain = not re.search(r"[()]", re.sub(r"\([^()]*\)", "", commit.subject))
    if not is_plain or text.count("\n") > 2 or _HASH.search(commit.subject):
        return f"its commit [{commit.hash[:12]}]"
    return text


def signed_author(commit: Commit) -> Author | None:
    """Give a commit's author as they signed it off, or None if they did not."""
    author = commit.author
    for _, name, email in SIGN_OFF.findall(commit.body):
        name = one_line(name).strip('"')
        if email.lower() == author.email.lower() or name == author.name:
            return Author(name, one_line(email), author.date)
    return None


def _needs_quoting(line: str) -> bool:
    """Tell whether git, patch(1), freeze or a kernel's tools would act on a line."""
    return bool(_ACTED_ON.match(line)) or any(re.search(each, line) for each, _, _ in _REFUSED)


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _hanging_indent(line: str) -> str:
    mark = _LIST_MARK.match(line)
    return re.sub(r"\S", " ", mark[0]) if mark else _indent(line)


def _continues(run: Sequence[str], line: str) -> bool:
    """Tell whether a line starts only because the one above it was full."""
    first, last = run[0], run[-1]
    if not (line and last) or _LIST_MARK.match(line) or _needs_quoting(line):
        return False
    if _LAID_OUT.match(line) or _LAID_OUT.match(last) or _needs_quoting(first):
        return False
    is_code = len(_indent(first).expandtabs()) >= 4 and not _LIST_MARK.match(first)
    is_aligned = _indent(line) in (_indent(first), _hanging_indent(first))
    return is_aligned and not is_code and len(last) + len(line.split()[0]) >= _FULL_LINE


def _runs(lines: Sequence[str]) -> list[list[str]]:
    """Group the lines of each paragraph and list item. Any other line is a group by itself."""
    runs: list[list[str]] = []
    fenced = False
    for line in lines:
        if runs and not fenced and _continues(runs[-1], line):
            runs[-1].append(line)
        else:
            runs.append([line])
        if line.lstrip().startswith("```"):
            fenced = not fenced
    return runs


def _rewrapped(run: Sequence[str]) -> Iterator[str]:
    width = WIDTH - len("> ") if _needs_quoting(run[0]) else WIDTH
    if max(map(len, run)) <= width:
        yield from run
        return
    # textwrap does not break a line at a NUL.
    text = _BEFORE_A_MARK.sub("\0", " ".join(" ".join(run).split()))
    for line in textwrap.wrap(
        text,
        width,
        initial_indent=_indent(run[0]),
        subsequent_indent=_hanging_indent(run[0]),
        break_long_words=False,
        break_on_hyphens=False,
    ):
        yield line.replace("\0", " ")


def quoted_message(body: str) -> str:
    """Fit another commit's message to the kernel's width, and quote what a tool would act on.

    A paragraph or list item with a line that is too long is filled anew. The rest stays as it is.
    """
    lines = [
        "".join(c if c.isprintable() or c == "\t" else " " for c in line).rstrip()
        for line in re.split(r"\r\n?|\n", without_bare_hashes(readable(body)))
    ]
    wrapped = (line for run in _runs(lines) for line in _rewrapped(run))
    return "\n".join(f"> {line}" if _needs_quoting(line) else line for line in wrapped)
