"""Load rules files, and refuse rules that contradict each other or could do harm."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from freeze_tool.recipe import places, schema
from freeze_tool.recipe.places import Places
from freeze_tool.recipe.schema import Recipe, Rule
from freeze_tool.support import files, limits, tomlfile
from freeze_tool.support.errors import FreezeError, SourceError
from freeze_tool.support.files import shipped

_PATH = re.compile(r"\w[\w./+-]*", re.ASCII)
_FILE_PATTERN = re.compile(r"[\w*?\[][\w./+*?!\[\]-]*", re.ASCII)
_NO_PATH = {
    ("source", schema.TOP),
    ("roots", schema.TOP),
    ("version_header", ""),
    ("version_file", ""),
}


def is_plain_path(path: str) -> bool:
    """Say whether a rule may name this file or folder."""
    return bool(_PATH.fullmatch(path)) and limits.is_safe_path(path.removesuffix("/"))


def _strings(value: Any) -> list[str]:
    return [value] if isinstance(value, str) else list(value)


def _select_problems(rule: schema.Select) -> Iterator[tuple[str, str]]:
    if rule.source.endswith("/") != rule.to.endswith("/"):
        yield "to", "`source` and `to` must both be files, or both end with a slash"
    if rule.files and not rule.source.endswith("/"):
        yield "files", "it needs a `source` that is a folder"
    for name in rule.files:
        if not _FILE_PATTERN.fullmatch(name) or not limits.is_safe_path(name):
            yield "files", f"{name!r} is not a file's name or a pattern"


def _problems(rule: Rule) -> Iterator[tuple[str, str]]:
    """Find the keys whose value has the right type and still makes no sense."""
    if not rule.id.strip():
        yield "id", "it is empty"
    paths = [
        "folder",
        "main",
        "path",
        "template",
        "version_header",
        "version_file",
        "preboot",
        "roots",
    ]
    paths += ["source", "to"] if isinstance(rule, schema.Select) else ["files"]
    names = [
        "define",
        "undefine",
        "predefined",
        "macro",
        "function",
        "parameters",
        "config",
    ]
    names += ["version_macros", "otherwise"]
    if isinstance(rule, schema.Rename):  # in other tables, `names` are patterns
        names.append("names")
    if isinstance(rule, schema.Module):
        names.append("name")
    for key in paths:
        for path in _strings(getattr(rule, key, ())):
            if (key, path) in _NO_PATH:
                continue
            if not is_plain_path(path):
                yield key, f"{path!r} is not a plain relative path"
    for key in names:
        for name in _strings(getattr(rule, key, ())):
            if not (name.isidentifier() and name.isascii()):
                yield key, f"{name!r} is not a C identifier"
    for key in ("pattern", "notice"):
        for pattern in _strings(getattr(rule, key, ())):
            try:
                if re.compile(pattern).groups != 1 and isinstance(rule, schema.Flag):
                    yield key, "it needs one group, for the name"
            except (re.error, RecursionError, OverflowError) as error:
                yield key, f"it is not a regular expression: {error}"
    if isinstance(rule, schema.Select):
        yield from _select_problems(rule)
    if isinstance(rule, schema.Flag) and not (rule.prefixes and all(rule.prefixes)):
        yield "prefixes", 'give what stands before the name, such as "-W"'
    if isinstance(rule, schema.Stamp):
        if not rule.text.replace("\t", " ").isprintable():
            yield "text", "it must be one line"
        if not schema.STAMP_FIELD.search(rule.text):
            yield "text", "it has none of {version}, {commit} and {untagged}"
    if isinstance(rule, schema.Include) and not re.fullmatch(r'|<[^\n>]+>|"[^\n"]+"', rule.to):
        yield "to", 'give <header>, "header", or an empty string to drop the include'
    if isinstance(rule, schema.Library):
        for header in rule.api_headers:
            if not re.fullmatch(r"\w[\w./*+-]*", header, re.ASCII):
                yield "api_headers", f"{header!r} is not a header's name, such as linux/name*.h"
        if not re.fullmatch(r"(\w[\w+-]*)?", rule.name, re.ASCII):
            yield "name", "give letters, digits and _ + -"
        if bool(rule.version_header) != bool(rule.version_macros):
            yield "version_header", "give it together with `version_macros`, or neither"
        for key in ("subject_prefix", "subject"):
            if not getattr(rule, key).isprintable():
                yield key, "it must be one line"
        for kind, link in rule.links.items():
            if kind not in ("commit", "release") or not re.fullmatch(r"https?://\S*{}\S*", link):
                yield "links", "give `commit` and `release` an address with {} in it"
    if isinstance(rule, schema.Port) and not rule.files:
        yield "files", "it is empty"
    if isinstance(rule, schema.Comment):
        for opener in (*rule.openers, *rule.openers.values()):
            if not opener.startswith("/*") or "*/" in opener[2:] or opener.endswith("/"):
                yield "openers", f"{opener!r} does not open a comment"


def shipped_libraries() -> list[schema.Library]:
    folders = map(places.shipped_recipe, places.libraries_in(shipped("rules")))
    return [_the_library(_read_rules(_texts(folder)), folder) for folder in folders]


def _check_together(recipe: Recipe) -> None:
    if recipe.module and not recipe.lib.api_headers:
        problem = "a recipe with a [[module]] must name the headers that its callers include"
        raise SourceError(problem, recipe.lib.place[1], recipe.lib.place[0], "Add `api_headers`.")
    owners: dict[str, Rule] = {}
    modules = {module.name for module in recipe.module}
    probes = {rule.macro for rule in recipe.probe}
    for rule in recipe:
        taken = [f"the id `{rule.id}`"]
        if isinstance(rule, schema.Resolve):
            taken += [f"the macro {n}" for n in (*rule.define, *rule.undefine, *rule.predefined)]
        elif isinstance(rule, schema.Rename):
            taken += [f"the name {name}" for name in rule.names]
        elif isinstance(rule, schema.Module) and (absent := set(rule.needs) - modules):
            problem = f"there is no module {min(absent)}"
            raise SourceError(problem, rule.place[1], rule.place[0], "Correct `needs`.")
        elif isinstance(rule, schema.Select) and rule.when and rule.when not in probes:
            problem = f"no [[probe]] sets {rule.when}"
            raise SourceError(problem, rule.place[1], rule.place[0], "Correct `when`.")
        elif isinstance(rule, schema.Owned) and not recipe.places.find_template(rule.template):
            hint = f"Correct `template`, or put the file in {recipe.places.templates[0]}."
            if recipe.standalone:
                hint = "Correct `template`, or give [[library]] a `name` to use your own templates."
            line = tomlfile.line_of(*rule.place, "template")
            raise SourceError(f"there is no template {rule.template}", line, rule.place[0], hint)
        for thing in taken:
            if first := owners.get(thing):
                problem = f"{thing} is already used at {first.place[0]}:{first.place[1]}"
                raise SourceError(problem, rule.place[1], rule.place[0], "Keep one of the two.")
            owners[thing] = rule


def _read_rules(texts: Mapping[str, str]) -> list[Rule]:
    found = []
    seen: Counter[str] = Counter()

    def completed(version: int, table: str, keys: dict[str, Any]) -> dict[str, Any]:
        """Schema 2 differs from schema 1 only in what a rule may leave unsaid."""
        seen[table] += 1
        if version == 1:
            return keys
        defaults: dict[str, Any] = {"id": f"{table}-{seen[table]}", "reason": ""}
        if table == "library":
            if not keys.get("name"):
                raise tomlfile.Invalid("this [[library]] lacks `name`", "Add it.")
            defaults |= {"id": keys["name"], "linux_rules": False, "cleanups": False}
            if isinstance(keys.get("folder"), str):
                keys = keys | {"folder": keys["folder"].removesuffix("/") + "/"}
        return defaults | keys

    for path, text in texts.items():
        document = tomlfile.document(path, text)
        for table, index, rule in document.tables(schema.SCHEMA, schema.TABLES, completed):
            for key, problem in _problems(rule):
                raise document.error(f"bad `{key}`: {problem}", "Correct it.", table, index, key)
            found.append(replace(rule, place=(path, document.line(table, index))))
    return found


def _texts(path: Path) -> dict[str, str]:
    names = sorted(path.glob("*.toml")) if path.is_dir() else [path]
    if not names:
        raise FreezeError(f"{path} holds no *.toml file", "Give --rules a rules file or folder.")
    return {str(name): files.read_text(name) for name in names}


def _the_library(rules: Sequence[Rule], origin: object) -> schema.Library:
    found = [rule for rule in rules if isinstance(rule, schema.Library)]
    if len(found) != 1:
        raise FreezeError(
            f"the rules in {origin} have {len(found)} [[library]] tables, not one",
            "--rules replaces a whole recipe; start from the copy that `freeze rules --copy DIR` "
            "makes.",
        )
    return found[0]


def linux_rules() -> list[Rule]:
    """Read what is true of the kernel, whatever the library."""
    return _read_rules(_texts(shipped("rules", places.LINUX)))


def _with_linux(own: Sequence[Rule], linux: Path) -> list[Rule]:
    """Put Linux's rules before the recipe's, except those whose id the recipe uses too."""
    replaced = {(type(rule), rule.id) for rule in own}
    shared = [rule for rule in _read_rules(_texts(linux)) if (type(rule), rule.id) not in replaced]
    # No library has a use for all of Linux's rules, so one that matches nothing is not stale.
    return [*(replace(rule, optional=True) for rule in shared), *own]


def _with_roots(rules: Sequence[Rule], library: schema.Library) -> list[Rule]:
    """Unless the recipe says what to read of upstream, read what its rules name."""
    named = [root for rule in rules if isinstance(rule, schema.Select) for root in rule.roots]
    if not named:
        problem, hint = "the recipe takes no file", "Add a [[select]] rule."
        raise SourceError(problem, library.place[1], library.place[0], hint)
    owned = [rule for rule in rules if isinstance(rule, schema.Owned)]
    named += [path for rule in owned for path in (rule.replaces, rule.shipped)]
    named += [library.version_header, library.version_file]
    roots = library.roots or tuple(dict.fromkeys(filter(None, named)))
    return [replace(library, roots=roots) if rule is library else rule for rule in rules]


def _lend_name(rules: Sequence[Rule], library: str) -> list[Rule]:
    """Give rules that name no library the name and wording of a shipped one."""
    folder = places.shipped_recipe(library)
    lender = _the_library(_read_rules(_texts(folder)), folder)
    keys = {key.name: getattr(lender, key.name) for key in fields(lender) if not key.repr}
    del keys["place"]
    return [replace(rule, **keys) if isinstance(rule, schema.Library) else rule for rule in rules]


def parse_rules(
    texts: Mapping[str, str],
    origin: Path | None = None,
    library: str | None = None,
    linux: Path | None = None,
) -> Recipe:
    """Make a recipe of rules files. `origin` is the file or folder that they came from."""
    rules = _read_rules(texts)
    own = _the_library(rules, origin)
    name, rules = own.name, _with_roots(rules, own)
    if name and library not in (None, name):
        raise FreezeError(
            f"the recipe in {origin} is for {name}, not {library}", "Leave out --library."
        )
    if name:
        if own.linux_rules:
            rules = _with_linux(rules, linux or shipped("rules", places.LINUX))
        where = Places.of(name, origin)
    else:
        library = library or places.default_library()
        rules = _lend_name(rules, library)
        where = Places.of(library, places.shipped_recipe(library))
    tables: dict[str, Any] = {
        table: tuple(rule for rule in rules if type(rule) is kind)
        for table, kind in schema.TABLES.items()
    }
    recipe = Recipe(**tables, places=where, standalone=not name)
    _check_together(recipe)
    return recipe


def load_recipe(path: Path | None = None, library: str | None = None) -> Recipe:
    """Load the recipe in a file or folder. With no path, load a shipped library's."""
    linux, added, given = None, {}, path and path.resolve()
    if path is None:
        path = places.shipped_recipe(library or places.default_library())
    elif (path / places.LINUX).is_dir():
        # A copy of the whole of rules/: Linux's data, one folder a library, and maybe more rules.
        linux = path / places.LINUX
        added = _texts(path) if any(path.glob("*.toml")) else {}
        path = places.recipe_in(path, library or places.default_library())
    recipe = parse_rules({**_texts(path), **added}, path, library, linux)
    return replace(recipe, places=replace(recipe.places, given=given))
