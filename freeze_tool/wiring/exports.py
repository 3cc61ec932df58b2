"""The exports between the modules, computed from what each one uses."""

import posixpath
import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from freeze_tool.csource import groups, includes, lexer
from freeze_tool.csource.items import items
from freeze_tool.recipe.schema import Module, Recipe
from freeze_tool.support.text import Tree, splice
from freeze_tool.wiring.editing import add_include, end_of_code, unconditional
from freeze_tool.wiring.note import Adaptation, Kind
from freeze_tool.wiring.symbols import Symbols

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
    """The same lines with no export, so that one of a vanished symbol does not stop a parse."""
    blanks = [(e.start, e.end, "\n" * text.count("\n", e.start, e.end)) for e in exports_in(text)]
    return splice(text, blanks)


def declare(tree: Tree, module: Module, text: str, header: str, rules: Recipe) -> str:
    """Make the main file include `header`."""
    if header in includes.closure({**tree, module.main: text}, [module.main]):
        return text
    if header.startswith(rules.lib.folder):
        return add_include(text, f'"{posixpath.relpath(header, posixpath.dirname(module.main))}"')
    public = next((r.path for r in rules.owned if r.path.startswith("include/")), header)
    return add_include(text, f"<{public.removeprefix('include/')}>")


def _follows_a_condition(export: Export, tree: Tree, defined: Collection[str]) -> bool:
    """Whether its symbol may be there in another configuration than the one that was read."""
    if not export.is_conditional or export.symbol in defined:
        return False
    sources = (text for path, text in tree.items() if path.endswith(".c") and export.symbol in text)
    found = (item for text in sources for item in items(text) if item.name == export.symbol)
    return any(item.kind != "prototype" and not item.code.startswith("static ") for item in found)


def update_exports(
    tree: Tree,
    module: Module,
    symbols: Mapping[str, Symbols],
    before: Mapping[str, str],
    internal: Collection[str],
    rules: Recipe,
) -> tuple[str, list[Adaptation]]:
    """The module's main file with its exports brought up to date.

    `before` is every export that the tree had, by symbol. Those in `internal` served only the
    other modules, and go once none needs them. The rest stay for as long as their symbol does.
    """
    text = tree[module.main]
    defined = symbols[module.name].defined
    users = [other.name for other in rules.module if module.name in other.needs]
    needed = {name for user in users for name in symbols[user].needed}
    wanted = defined.keys() & (needed | (before.keys() - set(internal)))
    # A symbol that the main file spells elsewhere may be defined under a condition.
    spelt = set(lexer.IDENTIFIER.findall(lexer.mask(without_exports(text))))
    spelt -= {d.argument for d in lexer.directives(text) if d.keyword == "undef"}
    stale = [e for e in exports_in(text) if e.symbol not in wanted and e.symbol not in spelt]
    stale = [e for e in stale if not _follows_a_condition(e, tree, defined)]
    text = splice(text, [(export.start, export.end, "") for export in stale])
    notes = [
        Adaptation(
            module.main,
            module.id,
            f"no longer exports {export.symbol}, which "
            + ("no module needs" if export.symbol in defined else "is gone or now inline"),
            Kind.EXPORT_DROPPED,
            (export.symbol,),
        )
        for export in stale
    ]
    present = {e.symbol for p in tree if p.endswith(".c") for e in exports_in(tree[p])}
    shadowed = {m.name for p in tree if p.endswith(".h") for m in groups.definitions(tree[p])}
    lines = ""
    for name in sorted(wanted - present):
        if defined[name][0].endswith(".h"):
            text = declare(tree, module, text, defined[name][0], rules)
        if name in shadowed:  # or the macro's expansion would be exported
            lines += f"#undef {name}\n"
        lines += f"{before.get(name, DEFAULT_KIND.format(name))};\n"
        notes.append(
            Adaptation(module.main, module.id, f"exports {name}", Kind.EXPORT_ADDED, (name,))
        )
    plain = [export for export in exports_in(text) if not export.is_conditional]
    if lines and plain and not spelt & defined.keys():
        text = splice(text, [(plain[-1].end, plain[-1].end, lines)])
    elif lines:
        text = splice(text, [(end_of_code(text), end_of_code(text), lines + "\n")])
    return text, notes
