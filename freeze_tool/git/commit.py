"""Hold a commit as git has it, whether it is upstream's or the kernel's."""

import re
from dataclasses import dataclass, field
from datetime import datetime

from freeze_tool.support.text import one_line

_BLANK_LINES = re.compile(r"\n(?:[ \t\r]*\n)+")


@dataclass(frozen=True)
class Author:
    name: str
    email: str
    date: datetime

    def __str__(self) -> str:
        return f"{self.name} <{self.email}>"


@dataclass(frozen=True)
class Commit:
    """Two of these are equal if their hashes are."""

    hash: str
    parents: tuple[str, ...] = field(compare=False)
    """There are none for the first commit, nor for the one at which a shallow clone ends."""
    author: Author = field(compare=False)
    message: str = field(compare=False)
    """The subject and the body, exactly as they were committed."""

    @property
    def subject(self) -> str:
        """The first paragraph on one line. It is a stranger's text: print it by `one_line`."""
        paragraph = _BLANK_LINES.split(self.message.lstrip(), maxsplit=1)[0]
        return " ".join(line.rstrip() for line in paragraph.rstrip().split("\n"))

    @property
    def body(self) -> str:
        return "".join(_BLANK_LINES.split(self.message.lstrip(), maxsplit=1)[1:])

    def __str__(self) -> str:
        """The form in which the kernel cites a commit."""
        return f'{self.hash[:12]} ("{one_line(self.subject)}")'

    def as_json(self) -> dict[str, object]:
        return {"commit": self.hash, "subject": one_line(self.subject)}
