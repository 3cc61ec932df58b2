"""The trailers of an import: enough to regenerate its diff. docs/import.md has the format."""

import base64
import binascii
import re
from dataclasses import dataclass

from freeze_tool.support.errors import FreezeError
from freeze_tool.support.text import decode, encode

FORMAT = 1
MARK = "Freeze-Format"
_LINE = re.compile(r"(?m)^[ \t]*Freeze-([A-Za-z]+):[ \t]*(.*?)[ \t\r]*$")


@dataclass(frozen=True)
class Ref:
    name: str
    commit: str
    """Empty for a tarball or a folder."""
    digest: str
    """Of the imported files, so the same release is recognised in any source."""

    def __str__(self) -> str:
        return f"{self.name} {self.commit or '-'} {self.digest}"


@dataclass(frozen=True)
class Provenance:
    target: Ref
    base: Ref | None
    """None for a tree from before the wrapper API, which has no base."""
    tool: str
    rules: str
    options: tuple[str, ...] = ()
    resolutions: tuple[tuple[str, str, str], ...] = ()
    """Each one's key, the side taken, and its text."""

    def trailers(self) -> list[tuple[str, str]]:
        found = [(MARK, str(FORMAT)), ("Freeze-Version", self.tool), ("Freeze-Rules", self.rules)]
        found += [("Freeze-Base", str(self.base or "none")), ("Freeze-Target", str(self.target))]
        if self.options:
            found.append(("Freeze-Options", " ".join(self.options)))
        for key, take, text in self.resolutions:
            data = base64.b64encode(encode(text)).decode()
            pieces = [data[at : at + 32] for at in range(0, len(data), 32)] or [""]
            found += [("Freeze-Resolution", f"{key} {take} {piece}".strip()) for piece in pieces]
        return found


def _ref(text: str) -> Ref:
    name, commit, digest = text.split()
    if not re.fullmatch(r"-|[0-9a-f]{40}|[0-9a-f]{64}", commit):
        raise ValueError(commit)
    return Ref(name, commit.strip("-"), digest)


def read_provenance(message: str) -> Provenance | None:
    """The provenance in a commit message, or None if it has none."""
    lines = _LINE.findall(message)
    values = dict(lines)
    if "Format" not in values:
        return None
    if values["Format"] != str(FORMAT):
        raise FreezeError(
            f"this import records its provenance in format {values['Format'][:20]!r}",
            f"This freeze reads format {FORMAT}; upgrade it.",
        )
    try:
        texts: dict[tuple[str, str], str] = {}
        for key, take, *data in (value.split() for name, value in lines if name == "Resolution"):
            texts[key, take] = texts.get((key, take), "") + "".join(data)
        return Provenance(
            _ref(values["Target"]),
            None if values["Base"] == "none" else _ref(values["Base"]),
            values["Version"],
            values["Rules"],
            tuple(values.get("Options", "").split()),
            tuple(
                (*head, decode(base64.b64decode(data, validate=True)))
                for head, data in texts.items()
            ),
        )
    except (KeyError, ValueError, binascii.Error) as error:
        raise FreezeError(
            "the Freeze-* trailers of this import are damaged",
            "Name the releases yourself, with --base and --tag.",
        ) from error
