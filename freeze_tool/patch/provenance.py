"""Write and read the trailers from which an import is made again. docs/sending.md has the format.

They stand above the `---`, since later imports and reviews read them from the commit. So they
have to suit checkpatch.pl, which takes a bare hash for a badly cited kernel commit and allows 75
columns. Format 2 therefore joins each hash to a word, and cuts long data into several trailers:

    format 1    Freeze-Target: v1.5.7 1aba313261968832104121131da9a82c68b27a12 bb6ab2c947059463
    format 2    Freeze-Target: v1.5.7 files=bb6ab2c947059463
                Freeze-Target-Commit: id=1aba313261968832104121131da9a82c68b27a12

To record something more, add a field, write it in `trailers` and read it in `_format_2`.
"""

import base64
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from freeze_tool.patch.citation import Citation
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.text import decode, encode

FORMAT = 2
MARK = "Freeze-Format"
TRAILER = re.compile(r"(?m)^[ \t]*Freeze-([A-Za-z-]+):[ \t]*(.*?)[ \t\r]*$")
_REPEATABLE = ("Resolution", "Rules-Diff", "From-Kernel")
_SERIES = "--series"

Trailer = tuple[str, str]
Fields = dict[str, list[str]]
"""The values of each trailer, by its name without `Freeze-`."""


@dataclass(frozen=True)
class Ref:
    name: str
    commit: str
    """Empty for a tarball or a folder."""
    digest: str
    """Of the imported files, so the same release is recognised in any source."""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"|[0-9a-f]{40}|[0-9a-f]{64}", self.commit):
            raise ValueError(self.commit)

    def trailers(self, name: str) -> list[Trailer]:
        found = [(f"Freeze-{name}", f"{self.name} files={self.digest}")]
        if self.commit:
            found.append((f"Freeze-{name}-Commit", f"id={self.commit}"))
        return found

    @classmethod
    def read(cls, fields: Fields, name: str) -> "Ref":
        release, digest = fields[name][-1].split()
        commit = fields.get(f"{name}-Commit", ["id="])[-1]
        return cls(release, _after("id=", commit), _after("files=", digest))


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
    series: bool = False
    rules_diff: str = ""
    """From the shipped rules to those that were used. Only older commits have it in trailers."""
    recipe: Citation | None = None
    results: str = ""
    """A digest of what the message says of tests, which nobody else can regenerate."""
    from_kernel: str = ""
    """Another kernel's changes, as from_kernel/record.py packs them."""
    format: int = FORMAT
    """The one that it was read from."""

    def trailers(self) -> list[Trailer]:
        found = [(MARK, str(FORMAT)), ("Freeze-Version", self.tool)]
        found.append(("Freeze-Rules", f"digest={self.rules}"))
        found += [self.recipe.trailer] if self.recipe else []
        found += self.base.trailers("Base") if self.base else [("Freeze-Base", "none")]
        found += self.target.trailers("Target")
        options = " ".join([*self.options, _SERIES] if self.series else self.options)
        for line in textwrap.wrap(options, 59, break_on_hyphens=False, break_long_words=False):
            found.append(("Freeze-Options", line))
        if self.results:
            found.append(("Freeze-Results", f"digest={self.results}"))
        found += resolution_trailers(self.resolutions)
        for number, piece in enumerate(_pieces(self.rules_diff, 48), 1):
            found.append(("Freeze-Rules-Diff", f"{number}:{piece}"))
        for number, piece in enumerate(textwrap.wrap(self.from_kernel, 48), 1):
            found.append(("Freeze-From-Kernel", f"{number}:{piece}"))
        return found


def resolution_trailers(resolutions: Sequence[tuple[str, str, str]]) -> list[Trailer]:
    found = []
    for key, take, text in resolutions:
        pieces = [f"{key}={take}:{piece}" for piece in _pieces(text, 32)]
        found += [("Freeze-Resolution", piece) for piece in pieces or [f"{key}={take}"]]
    return found


def _pieces(text: str, size: int) -> list[str]:
    data = base64.b64encode(encode(text)).decode()
    return [data[at : at + size] for at in range(0, len(data), size)]


def _joined(pieces: Sequence[str]) -> str:
    return decode(base64.b64decode("".join(pieces), validate=True))


def _after(label: str, value: str) -> str:
    if not value.startswith(label):
        raise ValueError(value)
    return value.removeprefix(label)


def _numbered(fields: Fields, name: str) -> list[str]:
    return [_after(f"{number}:", piece) for number, piece in enumerate(fields.get(name, []), 1)]


def read_resolutions(fields: Fields, separator: str) -> tuple[tuple[str, str, str], ...]:
    pieces: dict[tuple[str, str], list[str]] = {}
    for value in fields.get("Resolution", []):
        key, take, *data = re.split(separator, value, maxsplit=2)
        pieces.setdefault((key, take), []).extend(data)
    return tuple((key, take, _joined(data)) for (key, take), data in pieces.items())


def _format_1(fields: Fields) -> Provenance:
    def ref(name: str) -> Ref:
        release, commit, digest = fields[name][-1].split()
        return Ref(release, "" if commit == "-" else commit, digest)

    return Provenance(
        ref("Target"),
        None if fields["Base"][-1] == "none" else ref("Base"),
        fields["Version"][-1],
        fields["Rules"][-1],
        tuple(fields.get("Options", [""])[-1].split()),
        read_resolutions(fields, r"\s+"),
        format=1,
    )


def _format_2(fields: Fields) -> Provenance:
    options = " ".join(fields.get("Options", [])).split()
    return Provenance(
        Ref.read(fields, "Target"),
        None if fields["Base"][-1] == "none" else Ref.read(fields, "Base"),
        fields["Version"][-1],
        _after("digest=", fields["Rules"][-1]),
        tuple(option for option in options if option != _SERIES),
        read_resolutions(fields, "[=:]"),
        series=_SERIES in options,
        rules_diff=_joined(_numbered(fields, "Rules-Diff")),
        recipe=Citation.read(fields),
        from_kernel="".join(_numbered(fields, "From-Kernel")),
        results=_after("digest=", fields.get("Results", ["digest="])[-1]),
    )


def read_fields(message: str) -> Fields:
    fields: Fields = {}
    for name, value in TRAILER.findall(message):
        fields.setdefault(name, []).append(value)
    return fields


def repeated(message: str) -> dict[str, int]:
    """Count each trailer that is repeated though it may stand only once, as the last would win."""
    fields = read_fields(message)
    allowed = _REPEATABLE if fields.get("Format") == ["1"] else (*_REPEATABLE, "Options")
    return {
        f"Freeze-{name}": len(values)
        for name, values in fields.items()
        if len(values) > 1 and name not in allowed
    }


def read_provenance(message: str) -> Provenance | None:
    """Read the provenance in a commit message, or give None if it has none."""
    fields = read_fields(message)
    if "Format" not in fields:
        return None
    reader = {"1": _format_1, "2": _format_2}.get(fields["Format"][-1])
    if reader is None:
        raise FreezeError(
            f"this import records its provenance in format {fields['Format'][-1][:20]!r}",
            f"This freeze reads formats up to {FORMAT}; upgrade it.",
        )
    try:
        return reader(fields)
    except (KeyError, ValueError) as error:
        raise FreezeError(
            "the Freeze-* trailers of this import are damaged",
            "Name the releases yourself, with --base and --tag.",
        ) from error


def base_of_pick(message: str) -> Ref | None:
    """Read the base in a pick's message. Any other message has none, and nor has an old pick's."""
    fields = read_fields(message)
    if "Pick" not in fields or "Base" not in fields:
        return None
    try:
        return Ref.read(fields, "Base")
    except ValueError as error:
        raise FreezeError(
            "the Freeze-Base trailers of a pick are damaged", "Name the base yourself, with --base."
        ) from error
