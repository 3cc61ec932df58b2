"""Write rules as a person would: each with its reason, and without what goes without saying."""

import json
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import MISSING, fields

from freeze_tool.recipe.schema import SCHEMA, TABLES, Library, Rule

_WIDTH = 100
_TABLE_OF = {kind: table for table, kind in TABLES.items()}


def _comment(text: str) -> list[str]:
    return textwrap.wrap(text, _WIDTH, initial_indent="# ", subsequent_indent="# ")


def _key(name: str) -> str:
    return name if name.isidentifier() and name.isascii() else _value(name)


def _value(value: object) -> str:
    if isinstance(value, Mapping):
        pairs = (f"{_key(name)} = {_value(each)}" for name, each in value.items())
        return f"{{ {', '.join(pairs)} }}"
    if isinstance(value, tuple):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, str) and value.isprintable() and "'" not in value and {*value} & {*'"\\'}:
        return f"'{value}'"
    return json.dumps(value)


def _assignment(key: str, value: object) -> list[str]:
    line = f"{key} = {_value(value)}"
    if len(line) > _WIDTH and isinstance(value, Mapping):
        return [f"{key}.{_key(name)} = {_value(each)}" for name, each in value.items()]
    if len(line) <= _WIDTH or not isinstance(value, tuple):
        return [line]
    rows = [""]
    for item in map(_value, value):
        if len(rows[-1]) + len(item) > _WIDTH - 6:
            rows.append("")
        rows[-1] += f" {item},"
    return [f"{key} = [", *(f"   {row}" for row in rows if row), "]"]


def _keys(rule: Rule) -> Iterator[str]:
    # The name goes first, and `optional` last.
    for key in sorted(fields(rule), key=lambda key: (key.name != "name", key.name == "optional")):
        value = getattr(rule, key.name)
        default = key.default if key.default_factory is MISSING else key.default_factory()
        if key.compare and key.name not in ("id", "reason") and value != default:
            yield from _assignment(key.name, value)


def recipe_text(heading: str, library: Library, rules: Sequence[Rule]) -> str:
    """Rules in a row that have one reason stand together below it."""
    lines = [*_comment(heading), f"schema = {SCHEMA}", "[[library]]", *_keys(library)]
    reason = None
    for rule in rules:
        if rule.reason != reason:
            reason = rule.reason
            lines += ["", *_comment(reason)]
        lines += [f"[[{_TABLE_OF[type(rule)]}]]", *_keys(rule)]
    return "\n".join(lines) + "\n"
