"""One caller of the old API, and the findings in it."""

import re
from typing import Literal

from freeze_tool.csource.tokens import TokenizedFile
from freeze_tool.support.errors import Finding
from freeze_tool.support.text import line_at

BOM = "\ufeff"


def with_line_ends_of(old: str, new: str) -> str:
    """`new` with the line ends and the byte-order mark that `old` has."""
    crlf = old.count("\r\n") * 2 > old.count("\n")
    text = new.removeprefix(BOM)
    if old.startswith(BOM):
        text = BOM + text
    return re.sub(r"\r?\n", "\r\n", text) if crlf else text


class Source(TokenizedFile):
    def __init__(self, path: str, text: str) -> None:
        super().__init__(text.removeprefix(BOM))
        self.path = path

    def finding(
        self,
        index: int,
        kind: str,
        message: str,
        hint: str,
        severity: Literal["error", "warning"] = "error",
    ) -> Finding:
        line = line_at(self.text, self.tokens[index].start)
        return Finding(kind, message, self.path, line, hint, severity)
