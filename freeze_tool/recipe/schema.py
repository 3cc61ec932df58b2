"""What a rules file may say. docs/rules.md is the reference."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from fnmatch import translate
from functools import cached_property, lru_cache

from freeze_tool.csource.condition import UNDEFINED, Macro
from freeze_tool.support import cache

SCHEMA = 1
Names = tuple[str, ...]


@lru_cache(maxsize=256)
def _compiled(patterns: Names) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, patterns)) or "(?!)")


def matches(name: str, patterns: Names) -> bool:
    """Whether a name fits any of these shell patterns, in which `*` also spans a slash."""
    return _compiled(patterns).match(name) is not None


@dataclass(frozen=True, kw_only=True)
class Rule:
    id: str
    reason: str
    optional: bool = False
    """It need not match in every release."""
    place: tuple[str, int] = field(default=("", 0), compare=False, repr=False)


@dataclass(frozen=True, kw_only=True)
class Library(Rule):
    """Where upstream is, and how to recognise it."""

    url: str
    roots: Names
    version_header: str
    version_macros: Names
    own_macros: Names
    folder: str


@dataclass(frozen=True, kw_only=True)
class Select(Rule):
    """One file, or with a closing slash the `.c` and `.h` files below a folder."""

    source: str
    to: str


@dataclass(frozen=True, kw_only=True)
class Drop(Rule):
    paths: Names


@dataclass(frozen=True, kw_only=True)
class Resolve(Rule):
    define: Mapping[str, str] = field(default_factory=dict)
    undefine: Names = ()
    predefined: Names = ()
    """The compiler defines these, with a value that varies."""


@dataclass(frozen=True, kw_only=True)
class Varying(Rule):
    names: Names


@dataclass(frozen=True, kw_only=True)
class Redefine(Rule):
    """Replace each macro's whole `#ifndef` block with one definition."""

    define: Mapping[str, str]


@dataclass(frozen=True, kw_only=True)
class Include(Rule):
    headers: Names
    to: str


@dataclass(frozen=True, kw_only=True)
class Rename(Rule):
    names: Mapping[str, str]


@dataclass(frozen=True, kw_only=True)
class Comment(Rule):
    """Replace the way that a comment opens."""

    openers: Mapping[str, str]


@dataclass(frozen=True, kw_only=True)
class Fallthrough(Rule):
    pattern: str
    statement: str


@dataclass(frozen=True, kw_only=True)
class Licence(Rule):
    spdx: str
    notice: Names
    """Patterns that a notice must all match to allow `spdx`."""


@dataclass(frozen=True, kw_only=True)
class Forbid(Rule):
    names: Names


@dataclass(frozen=True, kw_only=True)
class Provided(Rule):
    """What generated code may take from the kernel."""

    headers: Names = ()
    symbols: Names = ()


@dataclass(frozen=True, kw_only=True)
class Moved(Rule):
    """One header, under each name that it has had. The first is the default."""

    headers: Names


@dataclass(frozen=True, kw_only=True)
class Probe(Rule):
    """Sets `macro` for the templates: 0 if `files` exist and none matches `pattern`, else 1."""

    macro: str
    files: Names
    pattern: str
    otherwise: Mapping[str, str] = field(default_factory=dict)
    """Names to replace in a tree that lacks it."""


@dataclass(frozen=True, kw_only=True)
class Module(Rule):
    name: str
    config: str
    folder: str
    main: str
    needs: Names = ()
    preboot: Names = ()


@dataclass(frozen=True, kw_only=True)
class Owned(Rule):
    """A file that the kernel owns."""

    path: str
    template: str
    replaces: str = ""
    """For a shim, the upstream header that it stands in for."""
    shipped: str = ""
    """Where upstream keeps its own version of it, if it does."""


@dataclass(frozen=True, kw_only=True)
class Deprecated(Rule):
    function: str
    parameters: Names
    replacement: str


@dataclass(frozen=True, kw_only=True)
class Budget(Rule):
    word_bits: int
    frame_bytes: int


@dataclass(frozen=True)
class Ruleset:
    """Each field is the rules of one `[[table]]`."""

    library: tuple[Library, ...] = ()
    select: tuple[Select, ...] = ()
    drop: tuple[Drop, ...] = ()
    resolve: tuple[Resolve, ...] = ()
    varying: tuple[Varying, ...] = ()
    redefine: tuple[Redefine, ...] = ()
    include: tuple[Include, ...] = ()
    rename: tuple[Rename, ...] = ()
    comment: tuple[Comment, ...] = ()
    fallthrough: tuple[Fallthrough, ...] = ()
    licence: tuple[Licence, ...] = ()
    forbid: tuple[Forbid, ...] = ()
    provided: tuple[Provided, ...] = ()
    moved: tuple[Moved, ...] = ()
    probe: tuple[Probe, ...] = ()
    module: tuple[Module, ...] = ()
    owned: tuple[Owned, ...] = ()
    deprecated: tuple[Deprecated, ...] = ()
    budget: tuple[Budget, ...] = ()

    def __hash__(self) -> int:
        return hash(self.digest)

    def __iter__(self) -> Iterator[Rule]:
        for table in fields(self):
            yield from getattr(self, table.name)

    @property
    def lib(self) -> Library:
        return self.library[0]

    @cached_property
    def by_id(self) -> Mapping[str, Rule]:
        return {rule.id: rule for rule in self}

    @cached_property
    def digest(self) -> str:
        """Of what the rules say, not of how the files are laid out."""
        return cache.digest(*map(repr, self))[:16]

    @cached_property
    def macros(self) -> Mapping[str, Macro]:
        known: dict[str, Macro] = {}
        for rule in self.resolve:
            known |= {name: Macro(True, body) for name, body in rule.define.items()}
            known |= dict.fromkeys(rule.undefine, UNDEFINED)
            known |= dict.fromkeys(rule.predefined, Macro(True))
        return known

    @cached_property
    def rule_of_macro(self) -> Mapping[str, str]:
        return {
            name: rule.id
            for rule in self.resolve
            for name in (*rule.define, *rule.undefine, *rule.predefined)
        }

    @cached_property
    def kernel_headers(self) -> frozenset[str]:
        lists = [rule.headers for rule in self.provided] + [rule.headers for rule in self.moved]
        return frozenset(header for headers in lists for header in headers)

    def selection(self, source: str) -> tuple[Select, str] | None:
        """The rule that takes an upstream file and the file's path in the kernel, drops aside."""
        for rule in self.select:
            if source == rule.source:
                return rule, rule.to
            in_folder = rule.source.endswith("/") and source.startswith(rule.source)
            if in_folder and source.endswith((".c", ".h")):
                return rule, rule.to + source.removeprefix(rule.source)
        return None

    def upstream_path(self, path: str) -> str | None:
        """Where a file of the kernel's copy would stand upstream."""
        for rule in self.select:
            if path == rule.to or (rule.to.endswith("/") and path.startswith(rule.to)):
                return rule.source + path.removeprefix(rule.to)
        return None
