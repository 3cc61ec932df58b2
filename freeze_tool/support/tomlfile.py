"""Read TOML strictly into dataclasses, so that a misspelt key is an error that gives its line.

A field's type says what its key takes. A dataclass refuses a value that has the right type and
still makes no sense by raising `Invalid` in `__post_init__`.
"""

import re
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import MISSING, dataclass, fields, is_dataclass
from difflib import get_close_matches
from pathlib import Path
from types import UnionType
from typing import Any, Literal, TypeVar, get_args, get_origin

from freeze_tool.support.errors import SourceError
from freeze_tool.support.files import read_text
from freeze_tool.support.text import line_at, readable, tidy

T = TypeVar("T")
SCHEMA = 1
_NOUNS = {
    str: ("a string", "strings"),
    int: ("a whole number", "whole numbers"),
    float: ("a number", "numbers"),
    bool: ("true or false", "true or false"),
}


class Invalid(ValueError):
    def __init__(self, problem: str, hint: str = "Correct it.", key: str = "") -> None:
        super().__init__(problem)
        self.hint, self.key = hint, key
        self.tables: list[tuple[str, int]] = []
        """Those that it lies in, outermost first: each one's name, and its index in its list."""


def require(key: str, values: Iterable[str], pattern: str, what: str) -> None:
    """Check, in a `__post_init__`, that each of a key's values fits a regular expression."""
    for value in values:
        if not re.fullmatch(pattern, value, re.ASCII):
            raise Invalid(f"bad `{key}`: {value!r} is not {what}", key=key)


def suggestion(word: str, choices: Iterable[str]) -> str:
    choices = list(choices)
    close = get_close_matches(word, choices, n=1)
    return f"Did you mean `{close[0]}`?" if close else f"The choices are: {', '.join(choices)}."


def _describe(kind: Any, *, plural: bool = False) -> str:
    origin, inner = get_origin(kind), get_args(kind)
    if origin is Literal:
        return " or ".join(f'"{choice}"' for choice in inner)
    if origin is tuple:
        return f"{'lists' if plural else 'a list'} of {_describe(inner[0], plural=True)}"
    if origin in (dict, Mapping):
        return f"{'tables' if plural else 'a table'} of {_describe(inner[1], plural=True)}"
    return _NOUNS.get(kind, ("a table", "tables"))[plural]


def _convert(kind: Any, value: Any, key: str, wanted: Any, index: int | None = None) -> Any:
    """Convert a value to `kind`. In a list, `wanted` is the type of the whole key."""
    origin, inner = get_origin(kind), get_args(kind)
    if origin is UnionType:
        return None if value is None else _convert(inner[0], value, key, inner[0])
    if origin is tuple and isinstance(value, list):
        return tuple(_convert(inner[0], item, key, wanted, n) for n, item in enumerate(value))
    if origin in (dict, Mapping) and isinstance(value, dict):
        return {name: _convert(inner[1], item, key, wanted) for name, item in value.items()}
    if isinstance(kind, type) and is_dataclass(kind) and isinstance(value, dict):
        try:
            return from_table(kind, value, f"[{key}]" if index is None else f"[[{key}]]")
        except Invalid as error:
            error.tables.insert(0, (key, index or 0))
            raise
    if kind is float and type(value) is int:
        return float(value)
    if type(value) is kind or (origin is Literal and value in inner):
        return value
    raise Invalid(f"`{key}` has the wrong type", f"Give {_describe(wanted)}.", key)


def from_table(kind: type[T], table: Mapping[str, Any], title: str = "file") -> T:
    """Make a dataclass from a table of TOML or JSON, or raise `Invalid`."""
    known = {field.name: field for field in fields(kind) if field.compare}  # type: ignore[arg-type]
    values = {}
    for key, value in table.items():
        if key not in known:
            where = "" if title == "file" else f" in {title}"
            raise Invalid(f"unknown key `{key}`{where}", suggestion(key, known), key)
        values[key] = _convert(known[key].type, value, key, known[key].type)
    for key, field in known.items():
        if key not in values and field.default is field.default_factory is MISSING:
            raise Invalid(f"this {title} lacks `{key}`", "Add it.")
    return kind(**values)


Completion = Callable[[int, str, dict[str, Any]], dict[str, Any]]
"""Given the file's schema, a table's name and its keys, adds the keys that may be left out."""


def _as_it_is(_schema: int, _table: str, keys: dict[str, Any]) -> dict[str, Any]:
    return keys


@dataclass(frozen=True)
class TomlDocument:
    path: str
    text: str

    def _head(self, table: str, index: int, start: int = 0) -> int | None:
        spelt = re.compile(rf"(?m)^[ \t]*\[\[?\s*{re.escape(table)}\s*\]")
        heads = [head.start() for head in spelt.finditer(self.text, start)]
        return heads[index] if index < len(heads) else None

    def _line_of(self, key: str, start: int) -> int:
        spelt = re.compile(rf"""(?m)^[ \t]*(?:\[+[\w.]*?)?["']?\b{re.escape(key)}["']?\s*[=.\]]""")
        found = spelt.search(self.text, start) if key else None
        return line_at(self.text, found.start() if found else start)

    def line(self, table: str = "", index: int = 0, key: str = "") -> int:
        """Find the line of a key of the nth `[[table]]`, or failing that of the table."""
        head = self._head(table, index)
        return self._line_of(key or table, 0) if head is None else self._line_of(key, head)

    def error(self, problem: str, hint: str, *place: Any) -> SourceError:
        return SourceError(problem, self.line(*place), self.path, hint)

    def _placed(self, error: Invalid) -> SourceError:
        start, dotted = 0, ""
        for table, index in error.tables:
            dotted = f"{dotted}.{table}" if dotted else table
            start = self._head(dotted, index, start) or start
        return SourceError(str(error), self._line_of(error.key, start), self.path, error.hint)

    def _load(self, newest: int) -> tuple[int, dict[str, Any]]:
        try:
            data = tomllib.loads(self.text)
        except (ValueError, RecursionError) as error:
            at = re.search(r" \(at (?:line (\d+)|end)[^)]*\)$", str(error))
            line = int(at[1]) if at and at[1] else self.text.count("\n") or 1
            problem = str(error)[: at.start()] if at else "it is too large or too deep"
            raise SourceError(
                f"this is not valid TOML: {problem}", line, self.path, "Correct the syntax."
            ) from error
        found = data.pop("schema", None)
        if type(found) is not int or not 1 <= found <= newest:
            problem = "`schema` is missing" if found is None else f"unknown schema {found!r}"
            hint = f"This freeze reads files that start with `schema = {newest}`."
            raise self.error(problem, hint, "", 0, "schema")
        return found, data

    def tables(
        self, newest: int, kinds: Mapping[str, Any], completed: Completion = _as_it_is
    ) -> Iterator[tuple[str, int, Any]]:
        """Give each table's name, its index among those of that name, and its dataclass."""
        schema, data = self._load(newest)
        for table, entries in data.items():
            if table not in kinds:
                raise self.error(f"unknown table `{table}`", suggestion(table, kinds), table)
            if not isinstance(entries, list) or not all(isinstance(e, dict) for e in entries):
                raise self.error(f"`{table}` is not a list of tables", f"Write [[{table}]].", table)
            for index, entry in enumerate(entries):
                try:
                    record = _convert(
                        kinds[table], completed(schema, table, entry), table, kinds[table], index
                    )
                except Invalid as error:
                    raise self._placed(error) from error
                yield table, index, record

    def whole(self, kind: type[T], **given: object) -> T:
        """Read the file as one dataclass. `given` are the fields that it does not hold."""
        try:
            return from_table(kind, {**self._load(SCHEMA)[1], **given})
        except Invalid as error:
            raise self._placed(error) from error


def document(path: str, text: str) -> TomlDocument:
    return TomlDocument(path, readable(tidy(text)))


def load(kind: type[T], path: Path, **given: object) -> T:
    return document(str(path), read_text(path)).whole(kind, **given)


def line_of(path: str, table_line: int, key: str) -> int:
    """Find the line of a key in the table that starts at `table_line` of a file."""
    lines = read_text(Path(path)).split("\n") if Path(path).is_file() else []
    for number, line in enumerate(lines[table_line:], table_line + 1):
        if line.partition("=")[0].strip() == key:
            return number
    return table_line
