"""Read what becomes of each name of the old API, from rules/zstd/legacy/api.toml."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from freeze_tool.csource.tokens import TokenizedFile
from freeze_tool.support import files, tomlfile
from freeze_tool.support.errors import Finding
from freeze_tool.support.files import shipped
from freeze_tool.support.text import line_at


@dataclass(frozen=True)
class OldLibrary:
    header: str
    marker: str
    """A function that only the old header declares."""
    files: tuple[str, ...]
    compressor: tuple[str, ...]


@dataclass(frozen=True)
class Keep:
    reason: str
    names: tuple[str, ...]


@dataclass(frozen=True)
class Replace:
    reason: str
    names: Mapping[str, str]


@dataclass(frozen=True)
class Gone:
    reason: str
    hint: str
    names: tuple[str, ...]


@dataclass(frozen=True)
class Api:
    library: OldLibrary
    kept: frozenset[str]
    renamed: Mapping[str, str]
    constants: Mapping[str, str]
    """Each replacement has the old value, which is checked against the tree's header."""
    adapters: Mapping[str, str]
    gone: Mapping[str, Gone]

    @property
    def changed(self) -> frozenset[str]:
        return frozenset({*self.renamed, *self.constants, *self.adapters, *self.gone})


@cache
def load_api() -> Api:
    path = shipped("rules/zstd/legacy/api.toml")
    kinds = {"library": OldLibrary, "keep": Keep, "gone": Gone}
    kinds |= dict.fromkeys(("rename", "constant", "adapter"), Replace)
    tables: dict[str, list[Any]] = {name: [] for name in kinds}
    for table, _, entry in tomlfile.document(str(path), files.read_text(path)).tables(1, kinds):
        tables[table].append(entry)

    def merged(table: str) -> dict[str, str]:
        return {old: new for rule in tables[table] for old, new in rule.names.items()}

    return Api(
        tables["library"][0],
        frozenset(name for rule in tables["keep"] for name in rule.names),
        merged("rename"),
        merged("constant"),
        merged("adapter"),
        {name: rule for rule in tables["gone"] for name in rule.names},
    )


# One caller of the old API, and the findings in it.


BOM = "\ufeff"


def with_line_ends_of(old: str, new: str) -> str:
    """`new` with the line ends and the byte-order mark that `old` has."""
    crlf = old.count("\r\n") * 2 > old.count("\n")
    text = new.removeprefix(BOM)
    if old.startswith(BOM):
        text = BOM + text
    return re.sub(r"\r?\n", "\r\n", text) if crlf else text


class Caller(TokenizedFile):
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
