"""What becomes of each name of the old API, as rules/zstd/legacy/api.toml says."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from freeze_tool.support import files, tomlfile
from freeze_tool.support.resources import shipped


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
