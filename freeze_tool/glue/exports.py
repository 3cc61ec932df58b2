"""Keep the exports between a library's modules in line with what each one uses.

An export goes only if no branch of any file uses it, and comes only if one does. No compiler of
this machine is asked, so that every machine makes the same patch.
"""

import posixpath
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from freeze_tool.csource import groups, includes, lexer
from freeze_tool.glue import uses
from freeze_tool.glue.editing import (
    Adaptation,
    AdaptationKind,
    add_include,
    end_of_code,
    unconditional,
)
from freeze_tool.glue.symbols import Symbols
from freeze_tool.recipe.schema import Module, Recipe
from freeze_tool.support.text import Tree, splice

DEFAULT_KIND = "EXPORT_SYMBOL_GPL({})"
_EXPORT = re.compile(r"EXPORT_SYMBOL\w*\s*\(\s*(\w+)[^;\n]*;[ \t]*\n?")


class Export(NamedTuple):
    symbol: str
    statement: str
    """As it is spelt, which gives its kind and any namespace. No semicolon."""
    start: int
    end: int
    is_conditional: bool


def exports_in(text: str) -> list[Export]:
    if "EXPORT_SYMBOL" not in text:
        return []
    masked = lexer.mask(text)
    conditional = [part for part in unconditional(text) if isinstance(part, groups.Group)]
    found = []
    for match in _EXPORT.finditer(masked):
        start, end = match.span()
        inside = any(group.head.start < start < group.endif.start for group in conditional)
        found.append(Export(match[1], text[start : masked.index(";", start)], start, end, inside))
    return found


def without_exports(text: str) -> str:
    """Blank out the exports, so that one of a vanished symbol does not stop a parse."""
    blanks = [(e.start, e.end, "\n" * text.count("\n", e.start, e.end)) for e in exports_in(text)]
    return splice(text, blanks)


def declare(tree: Tree, module: Module, text: str, header: str, recipe: Recipe) -> str:
    """Make the main file include `header`."""
    if header in includes.closure({**tree, module.main: text}, [module.main]):
        return text
    if header.startswith(recipe.lib.folder):
        return add_include(text, f'"{posixpath.relpath(header, posixpath.dirname(module.main))}"')
    public = next((r.path for r in recipe.owned if r.path.startswith("include/")), header)
    return add_include(text, f"<{public.removeprefix('include/')}>")


@dataclass(frozen=True)
class Exporter:
    """Decides each module's exports, and writes them into its main file."""

    old: Tree
    """The tree's copy of the library before the import."""
    new: Tree
    """The same after it, with the kernel's own files."""
    sources: Mapping[str, Sequence[str]]
    symbols: Mapping[str, Symbols]
    """These two are by module. The symbols are those of a configuration with no option set."""
    used_outside: Callable[[str], bool]
    """Whether the rest of the tree names something. It may search the whole kernel."""
    recipe: Recipe

    @cached_property
    def _statements(self) -> dict[str, str]:
        """Every export that the tree had, as it was spelt."""
        texts = (text for path, text in self.old.items() if path.endswith(".c"))
        return {export.symbol: export.statement for text in texts for export in exports_in(text)}

    def _users(self, module: Module) -> list[Module]:
        return [other for other in self.recipe.module if module.name in other.needs]

    def _sources_of_users(self, module: Module, library: Tree) -> list[str]:
        """With the kernel's own files in their folders, which may be built only under an option."""
        users = self._users(module)
        listed = {path for user in users for path in self.sources[user.name]}
        return [
            path
            for path in library
            if path in listed or any(user.takes(path) for user in users)
            if path not in self.sources[module.name]
        ]

    def _needed(self, module: Module) -> set[str]:
        """The module's symbols that another one uses, in some configuration."""
        defined = self.symbols[module.name].defined.keys()
        seen = {name for user in self._users(module) for name in self.symbols[user.name].needed}
        sources = [path for path in self._sources_of_users(module, self.new) if path.endswith(".c")]
        unseen = self._live.reached_from(sources, defined - seen)
        return (defined & seen) | unseen

    @cached_property
    def _live(self) -> uses.LiveCode:
        return uses.LiveCode(self.new)

    def _is_defined(self, module: Module, symbol: str) -> bool:
        """Whether the module has the symbol in some configuration."""
        if owners := [name for name, own in self.symbols.items() if symbol in own.defined]:
            return module.name in owners
        return self._live.may_define(symbol)

    def _has_lost_its_users(self, module: Module, symbol: str) -> bool:
        """Whether an export served the other modules, and no branch of any file uses it now.

        One that they never used is there for someone else, who may be outside the tree.
        """
        former_users = self._sources_of_users(module, self.old)
        if not any(symbol in lexer.names(self.old[path]) for path in former_users):
            return False
        spellings = uses.spellings(symbol, self.new)
        for path, text in self.new.items():
            is_foreign = path.endswith((".c", ".S")) and path not in self.sources[module.name]
            if is_foreign and spellings & lexer.names(text):
                return False
        return not any(map(self.used_outside, sorted(spellings)))

    def _wanted(self, module: Module) -> set[str]:
        needed = self._needed(module)
        staying = {
            symbol
            for symbol in self._statements.keys() - needed
            if self._is_defined(module, symbol) and not self._has_lost_its_users(module, symbol)
        }
        return needed | staying

    def _stale(self, module: Module, wanted: Collection[str]) -> list[Export]:
        text = self.new[module.main]
        defined = self.symbols[module.name].defined
        spelt = _spelt_in(text)
        found = []
        for export in exports_in(text):
            # A symbol that the main file spells elsewhere may be defined there by a macro.
            if export.symbol in wanted or export.symbol in spelt:
                continue
            is_optional = export.is_conditional and export.symbol not in defined
            if not (is_optional and uses.may_define(export.symbol, self.new)):
                found.append(export)
        return found

    def _with_exports(self, module: Module, text: str, symbols: Sequence[str]) -> str:
        defined = self.symbols[module.name].defined
        headers = (header for path, header in self.new.items() if path.endswith(".h"))
        macros = {macro.name for header in headers for macro in groups.definitions(header)}
        has_code = bool(_spelt_in(text) & defined.keys())
        lines = ""
        for name in symbols:
            if defined[name][0].endswith(".h"):
                text = declare(self.new, module, text, defined[name][0], self.recipe)
            if name in macros:  # or the macro's expansion would be exported
                lines += f"#undef {name}\n"
            lines += f"{self._statements.get(name, DEFAULT_KIND.format(name))};\n"
        plain = [export for export in exports_in(text) if not export.is_conditional]
        if plain and not has_code:
            return splice(text, [(plain[-1].end, plain[-1].end, lines)])
        return splice(text, [(end_of_code(text), end_of_code(text), lines + "\n")])

    def update(self, module: Module) -> tuple[str, list[Adaptation]]:
        """The module's main file with its exports brought up to date, and what changed."""
        defined = self.symbols[module.name].defined.keys()
        wanted = self._wanted(module)
        stale = self._stale(module, wanted)
        texts = (text for path, text in self.new.items() if path.endswith(".c"))
        present = {export.symbol for text in texts for export in exports_in(text)}
        missing = sorted((wanted & defined) - present)

        text = splice(self.new[module.main], [(each.start, each.end, "") for each in stale])
        if missing:
            text = self._with_exports(module, text, missing)

        def note(symbol: str, what: str, kind: AdaptationKind) -> Adaptation:
            return Adaptation(module.main, module.id, what, kind, (symbol,))

        notes = []
        for name in (export.symbol for export in stale):
            why = "no module needs" if self._is_defined(module, name) else "is gone or now inline"
            notes.append(
                note(name, f"no longer exports {name}, which {why}", AdaptationKind.EXPORT_DROPPED)
            )
        notes += [note(name, f"exports {name}", AdaptationKind.EXPORT_ADDED) for name in missing]
        return text, notes


def _spelt_in(text: str) -> set[str]:
    """The names in a main file, apart from its exports and the `#undef` lines that serve them."""
    undefined = {each.argument for each in lexer.directives(text) if each.keyword == "undef"}
    return set(lexer.names(without_exports(text))) - undefined
