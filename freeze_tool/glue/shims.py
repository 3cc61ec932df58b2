"""Fit a shim to the sources: add what they now need, and override what now clashes.

A shim is the kernel's version of one of upstream's headers. The tree's may lag behind:

    the tree's shim    typedef u32 U32;
    a new source       S8 delta;
    the result         typedef u32 U32; typedef s8 S8;      copied from the template

Only what is used is added, so an import of a release that needs nothing leaves the file alone.
"""

import posixpath
import re
from collections.abc import Sequence

from freeze_tool.csource import groups, includes, lexer, units
from freeze_tool.csource.items import Item, items
from freeze_tool.csource.lexer import Directive
from freeze_tool.csource.libclang import TARGETS
from freeze_tool.glue import editing
from freeze_tool.glue.editing import Adaptation, AdaptationKind
from freeze_tool.glue.symbols import analyse, standins
from freeze_tool.recipe.schema import Owned
from freeze_tool.support.text import Tree, splice

_DEFINING = ("function", "declaration", "macro")
_DIRECTIVE = re.compile(r"(?m)^[ \t]*#.*")


def _defined(text: str) -> set[str]:
    return {item.name for item in items(text) if item.kind in _DEFINING}


def mentions(tree: Tree, name: str) -> bool:
    return any(name in lexer.names(text) for text in tree.values())


def _upstream_offers(header: str) -> set[str]:
    """Name what upstream's own header defines, however tangled its conditionals are."""
    names = {macro.name for macro in groups.definitions(header)} | _defined(header)
    return names | set(re.findall(r"\btypedef\b[^;{}]*?(\w+)\s*;", lexer.mask(header)))


def _take(text: str, donor: str, item: Item) -> str:
    """Copy one definition, or the whole optional part of the donor that holds it."""
    around = (
        g for g in groups.walk(groups.parse(donor)) if g.head.start < item.start < g.endif.end
    )
    part = next((group for group in around if group != editing.guard(donor)), None)
    if part:
        return f"{text}\n{donor[part.head.start : part.endif.end]}"
    code = donor[item.start : item.end].rstrip("\n") + "\n"
    user = next((i for i in items(text) if item.name in i.tokens), None)
    if user:
        return splice(text, [(user.start, user.start, code + "\n")])
    peers = [i for i in items(text) if i.kind == item.kind == "declaration"]
    if peers and code.startswith("typedef") and peers[-1].end <= editing.end_of_code(text):
        at = len(text[: peers[-1].end].rstrip("\n")) + 1
        return splice(text, [(at, at, code)])
    return editing.append(text, code)


def add_needed(
    rule: Owned, text: str, sources: Tree, replaced: str, donors: Sequence[str]
) -> tuple[str, list[Adaptation]]:
    """Add each name of upstream's header `replaced` that the sources use and the shim lacks."""
    elsewhere = {macro.name for other in sources.values() for macro in groups.definitions(other)}
    offered = _upstream_offers(replaced) | _defined(donors[0])
    wanted = [n for n in sorted(offered - _defined(text) - elsewhere) if n and mentions(sources, n)]
    notes = []
    for name in wanted:
        definitions = ((donor, item) for donor in donors for item in items(donor))
        found = [each for each in definitions if each[1].name == name and each[1].kind in _DEFINING]
        if not found or name in _defined(text):  # it may have come along with an earlier one
            continue
        donor, item = found[0]
        before = _defined(text)
        # What the definition itself uses has to come first.
        for helper in items(donor):
            lacking = helper.kind in _DEFINING and helper.name not in _defined(text) | elsewhere
            if lacking and helper.name != name and helper.name in item.tokens:
                text = _take(text, donor, helper)
        text = _take(text, donor, item)
        what = f"adds {name}, which the sources now use"
        gained = tuple(sorted(_defined(text) - before))
        notes.append(Adaptation(rule.path, rule.id, what, AdaptationKind.SHIM_GAINS, gained))
    return text, notes


def _offered_by(header: str, shim: str, tree: Tree) -> set[str]:
    """Give the names that need an include: its own, and the macros that use those."""
    text = tree.get(header) or standins().get(f"standin/{header.removeprefix('include/')}", "")
    names = {item.name for item in items(text) if item.kind != "directive"}
    macros = [macro for other in tree.values() for macro in groups.definitions(other)]
    bodies = [(macro.name, lexer.IDENTIFIER.findall(macro.body)) for macro in macros]
    while more := {name for name, body in bodies if not names.isdisjoint(body)} - names:
        names |= more
    return names - _defined(shim)


def _relies_on(tree: Tree, source: str, shim: str, header: str, names: set[str]) -> bool:
    """Say whether a unit's code has one of these names after the shim, and before the header."""
    has_shim = False
    for path, start, end in units.spans(tree, source):
        if path == header:
            break
        has_shim = has_shim or path == shim
        if has_shim and not names.isdisjoint(lexer.names(tree.get(path, ""))):
            code = _DIRECTIVE.sub("", lexer.mask(tree[path])[start:end])
            if not names.isdisjoint(lexer.IDENTIFIER.findall(code)):
                return True
    return False


def add_includes(
    rule: Owned, tree: Tree, sources: Sequence[str], usual: str
) -> tuple[str, list[Adaptation]]:
    """Add each include of `usual`, the template, that a source does not compile without."""

    def errors(shim: str, source: str) -> int:
        found = analyse({**tree, rule.path: shim}, [source], TARGETS[0]).diagnostics
        return sum(diagnostic.is_error for diagnostic in found)

    text, notes = tree[rule.path], []
    plain = [part for part in editing.unconditional(usual) if isinstance(part, Directive)]
    for header in (directive.argument for directive in plain if directive.keyword == "include"):
        path = includes.target(rule.path, header)
        mended = editing.add_include(text, header)
        if mended == text:
            continue
        # The text alone narrows it down, and the compiler decides.
        names = _offered_by(path, text, tree)
        suspects = (each for each in sources if _relies_on(tree, each, rule.path, path, names))
        if user := next((s for s in suspects if errors(mended, s) < errors(text, s)), None):
            text = mended
            what = f"includes {header}, which {posixpath.basename(user)} now relies on"
            notes.append(
                Adaptation(rule.path, rule.id, what, AdaptationKind.INCLUDE_ADDED, (header,))
            )
    return text, notes


def remove_clashes(rule: Owned, text: str, sources: Tree) -> tuple[str, list[Adaptation]]:
    """Undefine each macro that one of upstream's headers now defines, before the shim does.

    The shim's definition has to win. Upstream's MEM_STATIC, for one, spells `__inline`, which
    lacks the attributes of the kernel's `inline`, and gcc refuses a function declared with both.
    """
    folder = posixpath.dirname(rule.path)
    headers = {
        p: t for p, t in sources.items() if posixpath.dirname(p) == folder and p[-2:] == ".h"
    }
    theirs = {macro.name: path for path in headers for macro in groups.definitions(headers[path])}
    plain = [part for part in editing.unconditional(text) if isinstance(part, Directive)]
    undefined = {directive.argument for directive in plain if directive.keyword == "undef"}
    edits, needed, notes = [], [], []
    for directive in plain:
        macro = groups.definition(directive)
        if macro and macro.name in theirs and macro.name not in undefined:
            edits.append((directive.start, directive.start, f"#undef {macro.name}\n"))
            needed.append(posixpath.basename(theirs[macro.name]))
            what = f"overrides the {macro.name} that {needed[-1]} now defines"
            notes.append(
                Adaptation(rule.path, rule.id, what, AdaptationKind.SHIM_OVERRIDES, (macro.name,))
            )
    text = splice(text, edits)
    for header in needed:
        text = editing.add_include(text, f'"{header}"')
    return text, notes
