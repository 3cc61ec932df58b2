"""Where each open conflict stands in the merged files.

An open conflict takes upstream's side between two directives. They pass through the rest of the
merge like any statement, and never reach a patch, since an open conflict stops the run.
"""

import re

from freeze_tool.merge.resolutions import Conflict
from freeze_tool.support.text import tidy

_MARK = "#pragma freeze_conflict"
_MARKED = re.compile(rf"(?ms)^[ \t]*{_MARK} (\w+)\n.*?{_MARK} end_\1\n")


def marked(conflict: Conflict) -> str:
    return f"{_MARK} {conflict.key}\n{tidy(conflict.upstream)}{_MARK} end_{conflict.key}\n"


def holds_a_mark(conflict: Conflict) -> bool:
    return _MARK in conflict.kernel or _MARK in conflict.upstream


def split(text: str) -> tuple[list[str], list[str]]:
    """The text around the conflicts, and their keys. The first list is longer by one."""
    parts = _MARKED.split(text) if _MARK in text else [text]
    return parts[::2], parts[1::2]
