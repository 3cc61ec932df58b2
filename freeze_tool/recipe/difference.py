"""Show how a recipe differs from the shipped one, as a diff that can travel in a patch.

Both are first written out in one fixed form, so the layout of the user's files plays no part:

    --- a/zip/rules.toml
    +++ b/zip/rules.toml
    @@ -70,2 +70,3 @@ [[resolve]] no-threads
       "ZIP_THREADS",
    +  "ZIP_TRACE",
     ]

Only the rules and the templates of the kernel's own files are in that form. They become text in
memory and nothing else. What check, verify and bench compile and run never travels.
"""

import difflib
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import MISSING, fields
from pathlib import Path

from freeze_tool.recipe import places
from freeze_tool.recipe.load import load_recipe, parse_rules
from freeze_tool.recipe.schema import TABLES, Library, Recipe, Rule
from freeze_tool.support import files
from freeze_tool.support.files import shipped
from freeze_tool.support.text import Tree, split_lines

RULES = "rules.toml"
# Stored patches hold diffs of this form, so it stays in schema 1, which can say all that 2 can.
_EMPTY = "schema = 1\n"


def _toml(value: object) -> str:
    """Write a value as TOML. JSON spells strings, numbers and booleans alike, but for DEL."""
    if isinstance(value, tuple):
        return "".join(["[\n", *(f"  {_toml(item)},\n" for item in value), "]"])
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")


def _lines(rule: Rule, *, standalone: bool) -> Iterator[str]:
    for key in fields(rule):
        value = getattr(rule, key.name)
        default = key.default if key.default_factory is MISSING else key.default_factory()
        borrowed = standalone and isinstance(rule, Library) and not key.repr
        if not key.compare or borrowed or value == default:
            continue
        if not isinstance(value, Mapping):
            yield f"{key.name} = {_toml(value)}\n"
        elif value:
            yield from (f"{key.name}.{_toml(name)} = {_toml(v)}\n" for name, v in value.items())
        else:
            yield f"{key.name} = {{}}\n"


def written_out(recipe: Recipe) -> dict[str, str]:
    """Write a recipe in the fixed form: a folder of its name that needs no other file."""
    lines = [_EMPTY]
    for table in TABLES:
        for rule in getattr(recipe, table):
            lines += [f"\n[[{table}]]\n", *_lines(rule, standalone=recipe.standalone)]
    found = {f"{recipe.name}/{RULES}": "".join(lines)}
    for rule in recipe.owned:
        found[f"{recipe.name}/templates/{rule.template}"] = recipe.template(rule.template)
    return found


def shipped_form(library: str) -> dict[str, str]:
    """Write out a shipped recipe. For any other library this is empty."""
    if library not in places.libraries_in(shipped("rules")):
        return {}
    return written_out(load_recipe(None, library))


def _rule_at(lines: list[str], number: int) -> str:
    """Name the table and id of the rule that a line of the fixed form lies in."""
    for at in range(min(number, len(lines) - 2), -1, -1):
        if lines[at].startswith("[["):
            return f" {lines[at].strip()} {lines[at + 1].removeprefix('id = ').strip()}"
    return ""


def difference(recipe: Recipe) -> str:
    """Give a unified diff, or "" if the recipe says what the shipped one says."""
    before, diff = shipped_form(recipe.name), []
    for path, text in written_out(recipe).items():
        old, new = split_lines(before.get(path, "")), split_lines(text)
        old_name = f"a/{path}" if path in before else "/dev/null"
        for line in difflib.unified_diff(old, new, old_name, f"b/{path}", n=1):
            start = re.match(r"@@ \S+ \+(\d+)", line)
            if start and path == f"{recipe.name}/{RULES}":
                diff.append(f"{line.rstrip()}{_rule_at(new, int(start[1]))}\n")
            else:
                diff.append(line)
    return "".join(diff)


def load_written_out(form: Tree, library: str, scratch: Path) -> Recipe:
    """Load and check a recipe from its fixed form. It lasts as long as `scratch`."""
    # The form has Linux's rules among the library's, so none are added.
    files.write_tree(scratch, form)
    files.write_tree(scratch / "no-linux", {RULES: _EMPTY})
    name = f"{library}/{RULES}"
    texts = {str(scratch / name): form.get(name, "")}
    return parse_rules(texts, scratch / library, library, scratch / "no-linux")
