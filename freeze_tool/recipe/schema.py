"""These classes say what a rules file may hold. docs/rules.md is the reference."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import MISSING, dataclass, field, fields
from fnmatch import fnmatchcase, translate
from functools import cached_property, lru_cache
from pathlib import Path
from typing import get_args

from freeze_tool.csource.condition import UNDEFINED, Macro
from freeze_tool.recipe.places import Places
from freeze_tool.support import cache, files
from freeze_tool.support.text import is_c, tidy

SCHEMA = 2
TOP = "./"
"""How a rule spells upstream's top folder."""
STAMP_FIELD = re.compile(r"\{(version|commit|untagged)\}")
Names = tuple[str, ...]


@lru_cache(maxsize=256)
def _compiled(patterns: Names) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, patterns)) or "(?!)")


def matches(name: str, patterns: Names) -> bool:
    """Say whether a name fits any of these shell patterns, in which `*` also spans a slash."""
    return _compiled(patterns).match(name) is not None


@dataclass(frozen=True, kw_only=True)
class Rule:
    id: str
    reason: str
    optional: bool = False
    """It need not match in every release."""
    place: tuple[str, int] = field(default=("", 0), compare=False, repr=False)

    def later_keys(self) -> Iterator[str]:
        """Give the `repr=False` keys that this rule sets.

        Commits record a digest of each rule's repr. A key that is added to the schema stays out
        of the repr, so that rules which do not use it keep their digest.
        """
        for key in fields(self):
            if key.compare and not key.repr:
                factory = key.default_factory
                if getattr(self, key.name) != (key.default if factory is MISSING else factory()):
                    yield f"{self.id}.{key.name}={getattr(self, key.name)!r}"


@dataclass(frozen=True, kw_only=True)
class Library(Rule):
    """Where upstream is, and how to recognise it."""

    url: str = ""
    roots: Names = ()
    """The files and folders of upstream's that are read. By default, those that are selected."""
    version_header: str = ""
    version_macros: Names = ()
    own_macros: Names = ()
    folder: str
    name: str = field(default="", repr=False)
    api_headers: Names = field(default=(), repr=False)
    """Patterns of the headers that make a file a caller, as its #include spells them."""
    subject_prefix: str = field(default="", repr=False)
    links: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Upstream's page for a `commit` or a `release`, with `{}` for its name."""
    cleanups: bool = field(default=True, repr=False)
    """Whether an import also makes the kmap cleanups in its callers."""
    linux_rules: bool = field(default=True, repr=False)
    """Whether the sources are made into kernel code. Schema 2 turns this and `cleanups` off."""
    version_file: str = field(default="", repr=False)
    """A file of upstream's that holds only its version. It names a tarball, and fills stamps."""
    subject: str = field(default="", repr=False)
    """What follows the prefix in an import's subject, with `{}` for the target."""
    short_log: bool = field(default=False, repr=False)
    """Whether an import's message lists upstream's commits."""


@dataclass(frozen=True, kw_only=True)
class Select(Rule):
    """One file, or with closing slashes some files of a folder."""

    source: str
    to: str
    files: Names = field(default=(), repr=False)
    """As a shell in that folder would expand them. By default, every `.c` and `.h` below it."""
    when: str = field(default="", repr=False)
    """The macro of a probe. A tree that fails the probe does without this rule."""

    def _takes(self, name: str) -> bool:
        if not self.files:
            return is_c(name)
        return any(
            name.count("/") == pattern.count("/") and fnmatchcase(name, pattern)
            for pattern in self.files
        )

    def _moved(self, path: str, start: str, end: str) -> str | None:
        if not start.endswith("/"):
            return end if path == start else None
        start, end = start.removeprefix(TOP), end.removeprefix(TOP)
        name = path.removeprefix(start)
        return end + name if path.startswith(start) and self._takes(name) else None

    def in_tree(self, source: str) -> str | None:
        """Say where this rule puts a file of upstream's, if it takes it."""
        return self._moved(source, self.source, self.to)

    def in_upstream(self, path: str) -> str | None:
        """Say which file of upstream's this rule would put at a path of the tree."""
        return self._moved(path, self.to, self.source)

    @property
    def is_open(self) -> bool:
        """Whether it takes files that it does not name."""
        has_pattern = any(set(name) & set("*?[") for name in self.files)
        return self.source.endswith("/") and (has_pattern or not self.files)

    @property
    def roots(self) -> Names:
        """The files that it names upstream, or else its folder."""
        if self.is_open or not self.files:
            return (self.source,)
        return tuple(self.source.removeprefix(TOP) + name for name in self.files)

    @property
    def places(self) -> Names:
        """The same in the tree."""
        if self.is_open or not self.files:
            return (self.to,)
        return tuple(self.to + name for name in self.files)


@dataclass(frozen=True, kw_only=True)
class Stamp(Rule):
    """A line of the tree's that names the state of upstream, and that each import writes anew."""

    path: str
    text: str


@dataclass(frozen=True, kw_only=True)
class Flag(Rule):
    """Flags that the tree's makefiles pass to a program of the library: a prefix and a name."""

    path: str
    pattern: str
    """Its one group finds each name that the program knows, in the tree's file `path`."""
    prefixes: Names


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
    paths: Names = field(default=("*",), repr=False)
    """Patterns of the tree's files that it applies to."""


@dataclass(frozen=True, kw_only=True)
class Rename(Rule):
    names: Mapping[str, str]


@dataclass(frozen=True, kw_only=True)
class Internal(Rule):
    """Make every function of these files static."""

    paths: Names
    static_macros: Names = ()
    """Upstream's macros that say `static` already."""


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
    notice: Names = ()
    """Patterns that a notice must all match to allow `spdx`."""
    paths: Names = field(default=("*",), repr=False)
    """Patterns of the tree's files that it applies to. The first rule that fits counts."""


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
    sources: Names = field(default=(), repr=False)
    """Patterns of its files' paths, where modules share a folder."""

    def takes(self, path: str) -> bool:
        """Say whether a file of the kernel's copy belongs to this module."""
        return path.startswith(self.folder) and (not self.sources or matches(path, self.sources))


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
class Port(Rule):
    """A copy that was made by hand and has no base, which a first import replaces."""

    files: Names
    """The first is its public header."""
    notes: Names = ()
    """What its callers notice when it is replaced."""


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
class Recipe:
    """All that the engine knows of a library. Each tuple is the rules of one `[[table]]`."""

    library: tuple[Library, ...] = ()
    select: tuple[Select, ...] = ()
    drop: tuple[Drop, ...] = ()
    resolve: tuple[Resolve, ...] = ()
    varying: tuple[Varying, ...] = ()
    redefine: tuple[Redefine, ...] = ()
    include: tuple[Include, ...] = ()
    rename: tuple[Rename, ...] = ()
    internal: tuple[Internal, ...] = ()
    comment: tuple[Comment, ...] = ()
    fallthrough: tuple[Fallthrough, ...] = ()
    licence: tuple[Licence, ...] = ()
    forbid: tuple[Forbid, ...] = ()
    provided: tuple[Provided, ...] = ()
    moved: tuple[Moved, ...] = ()
    probe: tuple[Probe, ...] = ()
    module: tuple[Module, ...] = ()
    owned: tuple[Owned, ...] = ()
    port: tuple[Port, ...] = ()
    deprecated: tuple[Deprecated, ...] = ()
    budget: tuple[Budget, ...] = ()
    stamp: tuple[Stamp, ...] = ()
    flag: tuple[Flag, ...] = ()
    places: Places = field(default_factory=Places)
    standalone: bool = False
    """The rules name no library. They replace Linux's too, and borrow a shipped library's name."""
    fitted_from: "Recipe | None" = field(default=None, compare=False, repr=False)
    """The recipe as it was written, if this is what the shape of one tree made of it."""

    def __hash__(self) -> int:
        return hash(self.digest)

    def __iter__(self) -> Iterator[Rule]:
        for table in TABLES:
            yield from getattr(self, table)

    @property
    def lib(self) -> Library:
        return self.library[0]

    @property
    def name(self) -> str:
        return self.lib.name

    def subject(self, summary: str) -> str:
        """Make the subject line of a commit to the library."""
        return f"{self.lib.subject_prefix or self.name}: {summary}"

    def link(self, kind: str, name: str) -> str:
        """Give upstream's page for a "commit" or a "release", or "" if the recipe names none."""
        return self.lib.links.get(kind, "").replace("{}", name)

    def template_path(self, name: str) -> Path:
        return self.places.template(name)

    def template(self, name: str) -> str:
        return tidy(files.read_text(self.places.template(name)))

    def owns(self, path: str) -> bool:
        """Say whether a path in a kernel tree is the library's, and not a caller's.

        A folder outside the library's, such as include/linux/, is shared with the rest of the tree.
        """
        if path.startswith(self.lib.folder) or path in self.locations:
            return True
        header = path.removeprefix("include/")
        return header != path and matches(header, self.lib.api_headers)

    @cached_property
    def locations(self) -> Names:
        """The copy's main folder, and then its files and folders that lie elsewhere."""
        found = [place for rule in self.select for place in rule.places]
        found += [rule.path for rule in self.owned] + [rule.path for rule in self.stamp]
        elsewhere = (place for place in found if not place.startswith(self.lib.folder))
        return (self.lib.folder, *dict.fromkeys(elsewhere))

    @cached_property
    def by_id(self) -> Mapping[str, Rule]:
        return {rule.id: rule for rule in self}

    @cached_property
    def digest(self) -> str:
        """A digest of what the rules say, whatever the layout of their files."""
        later = [] if self.standalone else [key for rule in self for key in rule.later_keys()]
        return cache.digest(*map(repr, self), *later, *self.places.own_templates())[:16]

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
        """Find the rule that selects an upstream file, and its path in the kernel.

        A `drop` rule may still leave the file out.
        """
        for rule in self.select:
            if path := rule.in_tree(source):
                return rule, path
        return None

    def upstream_path(self, path: str) -> str | None:
        """Say where a file of the kernel's copy would stand upstream."""
        # One rule's folder may lie in another's, and the inner one is then the likelier.
        for rule in sorted(self.select, key=lambda rule: -len(rule.to)):
            if source := rule.in_upstream(path):
                return source
        return None


TABLES = {table.name: get_args(table.type)[0] for table in fields(Recipe) if get_args(table.type)}
