"""Strict reading of TOML arrays of tables into dataclasses, with errors that give the line."""

import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import MISSING, dataclass, fields
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_origin

from freeze_tool.support.errors import SourceError
from freeze_tool.support.files import read_text
from freeze_tool.support.text import line_at, readable, tidy


def suggestion(word: str, choices: Iterable[str]) -> str:
    choices = list(choices)
    close = get_close_matches(word, choices, n=1)
    return f"Did you mean `{close[0]}`?" if close else f"The choices are: {', '.join(choices)}."


def _convert(value: Any, kind: Any) -> tuple[Any, str]:
    """The value as the field holds it (None if it cannot be one), and what the field takes."""
    if get_origin(kind) is tuple:
        fits = isinstance(value, list) and all(isinstance(item, str) for item in value)
        return tuple(value) if fits else None, "a list of strings"
    if get_origin(kind) is Mapping:
        fits = isinstance(value, dict) and all(isinstance(item, str) for item in value.values())
        return value if fits else None, "a table of strings"
    wanted = {str: "a string", int: "a whole number", bool: "true or false"}[kind]
    return value if type(value) is kind else None, wanted


@dataclass(frozen=True)
class Document:
    path: str
    text: str

    def line(self, table: str = "", index: int = 0, key: str = "") -> int:
        """Where a key of the nth `[[table]]` stands, or failing that the table."""
        heads = list(re.finditer(rf"(?m)^[ \t]*\[\[?\s*{re.escape(table)}\s*\]", self.text))
        start = heads[index].start() if table and index < len(heads) else 0
        name = re.escape(key or ("" if heads else table))
        spelt = re.compile(rf"""(?m)^[ \t]*(?:\[[\w.]*\.)?["']?{name}["']?\s*[=.\]]""")
        found = spelt.search(self.text, start) if name else None
        return line_at(self.text, found.start() if found else start)

    def error(self, problem: str, hint: str, *place: Any) -> SourceError:
        return SourceError(problem, self.line(*place), self.path, hint)

    def _load(self, schema: int) -> dict[str, Any]:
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
        if type(found) is not int or found != schema:
            problem = "`schema` is missing" if found is None else f"unknown schema {found!r}"
            hint = f"This freeze reads files that start with `schema = {schema}`."
            raise self.error(problem, hint, "", 0, "schema")
        return data

    def tables(self, schema: int, kinds: Mapping[str, Any]) -> Iterator[tuple[str, int, Any]]:
        """Each table's name, its index among those of that name, and its dataclass."""
        for table, entries in self._load(schema).items():
            if table not in kinds:
                raise self.error(f"unknown table `{table}`", suggestion(table, kinds), table)
            if not isinstance(entries, list) or not all(isinstance(e, dict) for e in entries):
                raise self.error(f"`{table}` is not a list of tables", f"Write [[{table}]].", table)
            for index, entry in enumerate(entries):
                yield table, index, self._record(kinds[table], entry, table, index)

    def _record(self, kind: Any, entry: Mapping[str, Any], table: str, index: int) -> Any:
        known = {field.name: field for field in fields(kind) if field.compare}
        values = {}
        for key, value in entry.items():
            if key not in known:
                problem = f"unknown key `{key}` in [[{table}]]"
                raise self.error(problem, suggestion(key, known), table, index, key)
            values[key], wanted = _convert(value, known[key].type)
            if values[key] is None:
                raise self.error(
                    f"`{key}` has the wrong type", f"Give {wanted}.", table, index, key
                )
        for key, field in known.items():
            if key not in values and field.default is field.default_factory is MISSING:
                raise self.error(f"this [[{table}]] lacks `{key}`", "Add it.", table, index)
        return kind(**values)


def document(path: str, text: str) -> Document:
    return Document(path, readable(tidy(text)))


def line_of(path: str, table_line: int, key: str) -> int:
    """The line of a key in the table that starts at `table_line` of a file."""
    lines = read_text(Path(path)).split("\n") if Path(path).is_file() else []
    for number, line in enumerate(lines[table_line:], table_line + 1):
        if line.partition("=")[0].strip() == key:
            return number
    return table_line
