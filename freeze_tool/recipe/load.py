"""Loading rules files, and refusing rules that contradict each other or could do harm."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, get_args

from freeze_tool.recipe import schema
from freeze_tool.recipe.schema import Rule, Ruleset
from freeze_tool.support import files, limits, tomlfile
from freeze_tool.support.errors import FreezeError, SourceError
from freeze_tool.support.resources import shipped

_TABLES = {table.name: get_args(table.type)[0] for table in fields(Ruleset)}
_PATH = re.compile(r"\w[\w./+-]*", re.ASCII)


def _strings(value: Any) -> list[str]:
    return [value] if isinstance(value, str) else list(value)


def _problems(rule: Rule) -> Iterator[tuple[str, str]]:
    """Keys whose value has the right type and still makes no sense."""
    for key in ("id", "reason"):
        if not getattr(rule, key).strip():
            yield key, "it is empty"
    paths = ["folder", "main", "path", "template", "version_header", "preboot", "files", "roots"]
    names = [
        "define",
        "undefine",
        "predefined",
        "macro",
        "function",
        "parameters",
        "name",
        "config",
    ]
    names += ["version_macros", "otherwise", *["names"] * isinstance(rule, schema.Rename)]
    for key in [*paths, *(["source", "to"] if isinstance(rule, schema.Select) else [])]:
        for path in _strings(getattr(rule, key, ())):
            if not _PATH.fullmatch(path) or not limits.is_safe_path(path.removesuffix("/")):
                yield key, f"{path!r} is not a plain relative path"
    for key in names:
        for name in _strings(getattr(rule, key, ())):
            if not (name.isidentifier() and name.isascii()):
                yield key, f"{name!r} is not a C identifier"
    for key in ("pattern", "notice"):
        for pattern in _strings(getattr(rule, key, ())):
            try:
                re.compile(pattern)
            except (re.error, RecursionError, OverflowError) as error:
                yield key, f"it is not a regular expression: {error}"
    if isinstance(rule, schema.Select) and rule.source.endswith("/") != rule.to.endswith("/"):
        yield "to", "`source` and `to` must both be files, or both end with a slash"
    if isinstance(rule, schema.Include) and not re.fullmatch(r'|<[^\n>]+>|"[^\n"]+"', rule.to):
        yield "to", 'give <header>, "header", or an empty string to drop the include'
    if isinstance(rule, schema.Owned) and not shipped("templates", rule.template).is_file():
        yield "template", f"there is no template {rule.template}"
    if isinstance(rule, schema.Comment):
        for opener in (*rule.openers, *rule.openers.values()):
            if not opener.startswith("/*") or "*/" in opener[2:] or opener.endswith("/"):
                yield "openers", f"{opener!r} does not open a comment"


def _check_together(rules: Ruleset, origin: str) -> None:
    if len(rules.library) != 1:
        raise FreezeError(
            f"the rules in {origin} have {len(rules.library)} [[library]] tables, not one",
            f"--rules replaces all the shipped rules; start from a copy of {shipped('rules')}.",
        )
    owners: dict[str, Rule] = {}
    modules = {module.name for module in rules.module}
    for rule in rules:
        claims = [f"the id `{rule.id}`"]
        if isinstance(rule, schema.Resolve):
            claims += [f"the macro {n}" for n in (*rule.define, *rule.undefine, *rule.predefined)]
        elif isinstance(rule, schema.Rename):
            claims += [f"the name {name}" for name in rule.names]
        elif isinstance(rule, schema.Module) and (absent := set(rule.needs) - modules):
            problem = f"there is no module {min(absent)}"
            raise SourceError(problem, rule.place[1], rule.place[0], "Correct `needs`.")
        for claim in claims:
            if first := owners.get(claim):
                problem = f"{claim} is already used at {first.place[0]}:{first.place[1]}"
                raise SourceError(problem, rule.place[1], rule.place[0], "Keep one of the two.")
            owners[claim] = rule


def parse_rules(texts: Mapping[str, str], origin: str = "") -> Ruleset:
    tables: dict[str, list[Any]] = {name: [] for name in _TABLES}
    for path, text in texts.items():
        document = tomlfile.document(path, text)
        for table, index, rule in document.tables(schema.SCHEMA, _TABLES):
            for key, problem in _problems(rule):
                raise document.error(f"bad `{key}`: {problem}", "Correct it.", table, index, key)
            tables[table].append(replace(rule, place=(path, document.line(table, index))))
    rules = Ruleset(**{name: tuple(found) for name, found in tables.items()})
    _check_together(rules, origin)
    return rules


def load_rules(path: Path | None = None) -> Ruleset:
    """The rules in one file, or in the `*.toml` of a folder. By default, the shipped ones."""
    path = path or shipped("rules")
    names = sorted(path.glob("*.toml")) if path.is_dir() else [path]
    if not names:
        raise FreezeError(f"{path} holds no *.toml file", "Give --rules a rules file or folder.")
    return parse_rules({str(name): files.read_text(name) for name in names}, str(path))
