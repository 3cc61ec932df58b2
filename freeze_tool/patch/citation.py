"""Say in a patch where its recipe is, if that is not a shipped one.

    Freeze-Recipe: calc path=lib/calc/recipe     it is in the tree, and Freeze-Rules has its digest
    Freeze-Recipe: calc in-mail                  it is below the `---`, so the commit stays clean
    ---
    The recipe, for freeze review. It is left out of the commit:
    | --- /dev/null
    | +++ b/calc/rules.toml

Each line below the `---` is quoted, so that git does not take it for a part of the patch.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import quote, unquote

from freeze_tool.support import limits
from freeze_tool.support.text import encode, split_lines

_HEADING = "The recipe, for freeze review. It is left out of the commit:"
_IN_MAIL = "in-mail"
_VALUE = re.compile(rf"(\w[\w+-]*)(?: path=([\w./+-]+))?( {_IN_MAIL})?", re.ASCII)
ENCLOSURE = re.compile(rf"(?m)^{re.escape(_HEADING)}\n((?:\| .*\n)+)")


def is_citable(path: str) -> bool:
    return bool(_VALUE.fullmatch(f"name path={path}")) and limits.is_safe_path(path)


def _escaped(line: str) -> str:
    """Write as %XX what a mail would not keep, which includes white space at the end."""
    kept = (c if (c.isprintable() or c == "\t") and c != "%" else quote(encode(c)) for c in line)
    return re.sub(r"[ \t]$", lambda last: quote(last[0]), "".join(kept))


@dataclass(frozen=True)
class Citation:
    library: str
    path: str = ""
    """The recipe's file or folder in the tree, if it lies there."""
    in_mail: bool = False

    @property
    def trailer(self) -> tuple[str, str]:
        words = [self.library, self.path and f"path={self.path}", _IN_MAIL if self.in_mail else ""]
        return "Freeze-Recipe", " ".join(filter(None, words))

    @classmethod
    def read(cls, fields: Mapping[str, Sequence[str]]) -> "Citation | None":
        """Read it from a message's trailers. Raise `ValueError` if it is malformed."""
        if "Recipe" not in fields:
            return None
        found = _VALUE.fullmatch(fields["Recipe"][-1])
        if not found or not (is_citable(found[2]) if found[2] else found[3]):
            raise ValueError(fields["Recipe"])
        return cls(found[1], found[2] or "", bool(found[3]))


def enclosure(diff: str) -> str:
    """Write the paragraph for below the `---`, from a recipe's difference to the shipped one."""
    lines = (_escaped(line.removesuffix("\n")) for line in split_lines(diff))
    return "\n".join([_HEADING, *(f"| {line}" for line in lines)])


def enclosed(notes: str) -> str:
    """Read that difference back from the text below a mail's `---`."""
    lines = (line for block in ENCLOSURE.findall(notes) for line in split_lines(block))
    return "".join(unquote(line[2:], errors="surrogateescape") for line in lines)
