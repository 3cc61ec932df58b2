"""Read what the sender adds to a generated message: words of their own, links and a sign-off.

A message file is laid out as a commit message without its subject:

    Why the update is wanted.                  goes above the generated text

    Cc: Some One <one@example.org>             joins the trailers
    ---
    v2: rebased                                goes below the `---`, and into no commit
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from freeze_tool.patch.mail import Mail, paragraphs
from freeze_tool.patch.provenance import Trailer
from freeze_tool.support import files
from freeze_tool.support.errors import FreezeError, SourceError
from freeze_tool.support.text import line_at, tidy

_TRAILER = re.compile(
    r"(?i)([a-z-]+-by|cc|fixes|link|closes|bug|buglink|change-id):[ \t]+(\S.*)", re.ASCII
)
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
    trailers: Sequence[Trailer] = ()
    """For the one patch that the words are about."""
    sign_off: Sequence[Trailer] = ()
    """For every patch."""

    def onto(self, mail: Mail) -> Mail:
        """Put the sender's words first in a message, and their trailers last."""
        own = [trailer for trailer in self.trailers if trailer not in self.sign_off]
        return self.signed(
            replace(
                mail,
                body=paragraphs(self.text, mail.body),
                notes=paragraphs(self.notes, mail.notes),
                trailers=[*mail.trailers, *dict.fromkeys(own)],
            )
        )

    def signed(self, mail: Mail) -> Mail:
        return replace(mail, trailers=[*mail.trailers, *self.sign_off])


def link(url: str) -> Trailer:
    if not (re.fullmatch(r"https?://\S+", url) and url.isprintable()):
        raise FreezeError(f"{url!r} is not a web address", "Give --link one that starts https://.")
    return "Link", url


def is_misread(line: str) -> bool:
    """Tell whether git, patch(1) or freeze would take a line of a message for something else."""
    return any(re.search(pattern, line) for pattern, _, _ in _REFUSED)


def read_words(path: Path) -> OwnWords:
    whole = re.sub(r"(?m)[ \t]+$", "", tidy(files.read_text(path)))
    for pattern, problem, hint in _REFUSED:
        if found := re.search(pattern, whole, re.MULTILINE):
            raise SourceError(problem, line_at(whole, found.end() - 1), str(path), hint)
    text, *notes = re.split(r"(?m)^---\n", whole)
    if not "".join([text, *notes]).strip():
        raise FreezeError(f"{path} is empty", "Write why the change is wanted, or drop --message.")
    above, _, last = text.strip("\n").rpartition("\n\n")
    matches = [_TRAILER.fullmatch(line) for line in last.split("\n")]
    if not all(matches):
        return OwnWords(paragraphs(text), paragraphs(*notes))
    trailers = [(match[1], match[2]) for match in matches if match]
    return OwnWords(paragraphs(above), paragraphs(*notes), trailers)
