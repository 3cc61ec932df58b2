"""Read advisories: the CVEs that a recipe lists, and records in the OSV format.

All that counts in one is which commits it names. A version number says little about a tree that
takes backports.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from freeze_tool.recipe.schema import Recipe
from freeze_tool.support import files, tomlfile
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.text import one_line, readable, tidy

T = TypeVar("T")

_ID = r"[A-Za-z][\w.:-]*"
_HASH = r"[0-9a-f]{7,64}"
_COMMIT_PAGE = re.compile(rf"(?:/commits?/|[?&;](?:id|h)=)({_HASH})\b")
_YAML = (".yaml", ".yml")
_OSV_HINT = "Give a record in the OSV format, as JSON or YAML, or a folder of them."


@dataclass(frozen=True)
class Advisory:
    id: str
    commits: tuple[str, ...]
    """The hashes of the commits that fix it."""
    link: str = ""
    summary: str = ""
    aliases: tuple[str, ...] = ()
    fixed_at: tuple[str, ...] = ()
    """Where an OSV record's ranges end. Each is the fix, or only the first release that has it."""
    withdrawn: bool = False

    def __post_init__(self) -> None:
        tomlfile.require("id", [self.id], _ID, "an advisory's id")
        tomlfile.require("commits", [*self.commits, *self.fixed_at], _HASH, "a commit's hash")

    @property
    def names(self) -> set[str]:
        return {name.upper() for name in (self.id, *self.aliases)}

    def joined(self, other: "Advisory") -> "Advisory":
        """Add what another account of the same fault knows."""
        return replace(
            self,
            commits=tuple(dict.fromkeys(self.commits + other.commits)),
            fixed_at=tuple(dict.fromkeys(self.fixed_at + other.fixed_at)),
            link=self.link or other.link,
            summary=self.summary or other.summary,
        )


@dataclass(frozen=True)
class _Listed:
    advisory: tuple[Advisory, ...] = ()


def of_recipe(recipe: Recipe) -> Sequence[Advisory]:
    """Read the recipe's own list. It is no rule, so a new CVE does not change the rules' digest."""
    if not recipe.places.has_part("audit"):
        return ()
    return tomlfile.load(_Listed, recipe.places.part("audit")).advisory


def _field(table: dict[str, Any], key: str, kind: type[T]) -> T:
    value = table.get(key)
    if value is not None and not isinstance(value, kind):
        raise tomlfile.Invalid(f"`{key}` has the wrong type")
    return value or kind()


def _list(table: dict[str, Any], key: str, kind: type[T]) -> list[T]:
    found = _field(table, key, list)
    if not all(isinstance(each, kind) for each in found):
        raise tomlfile.Invalid(f"an entry of `{key}` has the wrong type")
    return found


def _ends_of_ranges(record: dict[str, Any]) -> Iterator[str]:
    for package in _list(record, "affected", dict):
        for span in _list(package, "ranges", dict):
            for event in _list(span, "events", dict) if span.get("type") == "GIT" else ():
                # A bisection that could not narrow it down gives "last bad:first good".
                yield _field(event, "fixed", str).rpartition(":")[2].lower()


def _from_osv(record: object) -> Advisory:
    if not isinstance(record, dict) or not _field(record, "id", str):
        raise tomlfile.Invalid("it has no `id`")
    if "modified" not in record and "affected" not in record:
        raise tomlfile.Invalid("it has neither `modified` nor `affected`")
    references = _list(record, "references", dict)
    links = [(each.get("type"), _field(each, "url", str)) for each in references]
    fixes = (name for kind, url in links if kind == "FIX" for name in _COMMIT_PAGE.findall(url))
    ends = tuple(dict.fromkeys(filter(None, _ends_of_ranges(record))))
    if not all(re.fullmatch(_HASH, end) for end in ends):
        raise tomlfile.Invalid("`fixed` in a range of type GIT is not a commit's hash")
    return Advisory(
        record["id"],
        tuple(dict.fromkeys(fixes)),
        one_line(next((url for kind, url in links if kind in ("ADVISORY", "REPORT")), "")),
        one_line(_field(record, "summary", str)),
        tuple(dict.fromkeys(map(one_line, _list(record, "aliases", str)))),
        ends,
        bool(record.get("withdrawn")),
    )


def _parsed(path: Path) -> object:
    text = readable(tidy(files.read_text(path)))
    if path.suffix.lower() not in _YAML:
        return json.loads(text)
    import yaml  # only these files need it, and it is slow to load

    try:
        # The plainest loader keeps each value a string. A hash may look like a number.
        return yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise ValueError(one_line(str(error))) from error


def _in_file(path: Path) -> list[Advisory]:
    """A file holds one record, a list of them, or OSV's answer to a query."""
    try:
        data = _parsed(path)
        if isinstance(data, dict) and "vulns" in data:
            data = data["vulns"]
        return list(map(_from_osv, data if isinstance(data, list) else [data]))
    except (ValueError, RecursionError) as error:
        raise FreezeError(f"{path} is not an OSV record: {error}", _OSV_HINT) from error


def _files_at(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    found = (each for each in path.rglob("*") if each.suffix.lower() in (".json", *_YAML))
    # A checkout of a database has settings of its own in hidden folders.
    return sorted(each for each in found if "/." not in f"/{each.relative_to(path).as_posix()}")


def read_osv(path: Path, recipe: Recipe) -> list[Advisory]:
    """Read a file or folder. A record of a CVE that the recipe lists also gets those commits."""
    found: dict[str, Advisory] = {}
    for advisory in (each for file in _files_at(path) for each in _in_file(file)):
        found[advisory.id] = found.get(advisory.id, advisory).joined(advisory)
    if not found:
        raise FreezeError(f"{path} holds no OSV record", _OSV_HINT)
    for listed in of_recipe(recipe):
        for name, advisory in found.items():
            if listed.names & advisory.names:
                found[name] = advisory.joined(listed)
    return list(found.values())
