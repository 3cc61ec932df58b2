"""TOML files read into dataclasses, strictly: a misspelt key is an error."""

import tomllib
from dataclasses import fields, is_dataclass
from pathlib import Path
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin

from freeze_tool.support import files
from freeze_tool.support.errors import FreezeError

T = TypeVar("T")
SCHEMA = 1


def _convert(kind: Any, value: Any, key: str) -> Any:
    if isinstance(kind, UnionType):
        return None if value is None else _convert(get_args(kind)[0], value, key)
    if get_origin(kind) is tuple and isinstance(value, list):
        return tuple(_convert(get_args(kind)[0], item, key) for item in value)
    if get_origin(kind) is dict and isinstance(value, dict):
        return {name: _convert(get_args(kind)[1], item, name) for name, item in value.items()}
    if is_dataclass(kind) and isinstance(kind, type) and isinstance(value, dict):
        return from_table(kind, value)
    if kind is float and type(value) is int:
        return float(value)
    if type(value) is kind or value in [each for each in get_args(kind) if isinstance(each, str)]:
        return value
    raise ValueError(f"`{key}` has the wrong type")


def from_table(kind: type[T], table: dict[str, Any]) -> T:
    """The inverse of `dataclasses.asdict`. Raises ValueError."""
    known = {field.name: field.type for field in fields(kind)}  # type: ignore[arg-type]
    if unknown := sorted(table.keys() - known.keys()):
        raise ValueError(f"unknown key `{unknown[0]}`")
    values = {key: _convert(known[key], value, key) for key, value in table.items()}
    try:
        return kind(**values)
    except TypeError as error:
        raise ValueError(str(error).partition("() ")[2]) from error


def load(kind: type[T], path: Path, **given: object) -> T:
    try:
        table = tomllib.loads(files.read_text(path))
        if table.pop("schema", None) != SCHEMA:
            raise ValueError(f"it must start with `schema = {SCHEMA}`")
        return from_table(kind, {**table, **given})
    except ValueError as error:
        raise FreezeError(f"{path}: {error}", "docs/verify.md describes this file.") from error
