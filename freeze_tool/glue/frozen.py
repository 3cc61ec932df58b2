"""Keep an export whose function upstream has made inline, or a macro.

The module's own file gets a function of that name, which calls upstream's code. An inline function
would clash with it, so in that one file upstream's goes by another name:

    #define LIB_free LIB_free_inline
    #include "common/alloc.h"
    #undef LIB_free
    void LIB_free(void *p) { LIB_free_inline(p); }
    EXPORT_SYMBOL_GPL(LIB_free);

To a later import these lines are the kernel's own, and stay.
"""

from collections.abc import Iterator, Mapping, Sequence

from freeze_tool.csource import lexer
from freeze_tool.csource.items import Item, items
from freeze_tool.glue import editing
from freeze_tool.glue.editing import Adaptation, AdaptationKind, Amendment
from freeze_tool.glue.exports import Export, declare, exports_in
from freeze_tool.glue.interface import Prototype, read_interface
from freeze_tool.glue.symbols import Symbols
from freeze_tool.recipe.schema import Module, Recipe
from freeze_tool.support.errors import Finding
from freeze_tool.support.text import Tree, line_at, splice


def exported(tree: Tree) -> dict[str, tuple[str, Export]]:
    """Map each exported symbol to its file and its export."""
    sources = (path for path in sorted(tree) if path.endswith(".c"))
    return {export.symbol: (path, export) for path in sources for export in exports_in(tree[path])}


def _named(tree: Tree, name: str, suffix: str) -> Iterator[tuple[str, Item]]:
    for path in sorted(tree):
        if path.endswith(suffix) and name in tree[path]:
            yield from ((path, item) for item in items(tree[path]) if item.name == name)


def _has_a_symbol(tree: Tree, name: str) -> bool:
    """Say whether a C file defines this as a global, in any branch of the conditionals."""
    found = (
        item for _, item in _named(tree, name, ".c") if item.kind not in ("prototype", "macro")
    )
    return any(item.tokens[0] not in ("static", "extern") for item in found)


def _in_a_header(tree: Tree, name: str) -> tuple[str, Item] | None:
    found = [each for each in _named(tree, name, ".h") if each[1].kind in ("function", "macro")]
    return min(found, key=lambda each: each[1].kind != "function", default=None)


def _function(head: str, callee: str, signature: Prototype) -> str:
    call = f"{callee}({', '.join(name for _, name in signature.parameters)});"
    return f"{head}\n{{\n\t{call if signature.result == 'void' else f'return {call}'}\n}}\n"


def _with_definition(text: str, export: Export, signature: Prototype, *, is_macro: bool) -> str:
    name, inline = export.symbol, f"{export.symbol}_inline"
    code = f"/* Upstream has no such symbol, but modules may use {name}. */\n"
    if is_macro:
        code += _function(f"static inline {signature.head(inline)}", name, signature)
    head = signature.head(name)
    code += f"#undef {name}\n{head};\n{_function(head, inline, signature)}"
    # In front of the export, it is under the same conditions.
    if own := next((each for each in exports_in(text) if each.symbol == name), None):
        gap = "" if text.endswith("\n\n", 0, own.start) else "\n"
        text = splice(text, [(own.start, own.start, gap + code)])
    else:
        text = editing.append(text, f"{code}{export.statement};\n")
    if is_macro:
        return text
    # Any include may lead to the header.
    first = lexer.directives(text)[0].start
    return splice(text, [(first, first, f"#define {name} {inline}\n")])


def _module_of(path: str, modules: Sequence[Module]) -> Module | None:
    by_main = (module for module in modules if module.main == path)
    return next(by_main, None) or next((m for m in modules if m.takes(path)), None)


def out_of_line(before: Tree, recipe: Recipe, tree: Tree) -> Iterator[Amendment]:
    """Define each export of the old copy, `before`, that the new `tree` has only inline.

    An export that cannot be kept is passed over here, and `lost` reports it.
    """
    tree = dict(tree)
    for name, (path, export) in exported(before).items():
        module = _module_of(path, recipe.module)
        found = None if _has_a_symbol(tree, name) else _in_a_header(tree, name)
        # The pre-boot unit has read the header before it comes to the module's own file.
        if found is None or module is None or module.main not in tree or module.preboot:
            continue
        header, is_macro = found[0], found[1].kind == "macro"
        tree[module.main] = text = declare(tree, module, tree[module.main], header, recipe)
        # A macro has no types, so it gets those that the function had.
        side, source = (before, path) if is_macro else (tree, module.main)
        signature = read_interface(side, [source]).functions.get(name)
        if signature is None or signature.is_variadic:
            continue
        text = _with_definition(text, export, signature, is_macro=is_macro)
        tree[module.main] = text
        what = f"keeps exporting {name}, which is now {'a macro' if is_macro else 'inline'}"
        note = Adaptation(
            module.main, module.id, what, AdaptationKind.EXPORT_ADDED, (name, f"{name}_inline")
        )
        yield module.main, text, note


def _obstacle(tree: Tree, name: str) -> str:
    if found := _in_a_header(tree, name):
        return f"it is now inline in {found[0]}, and freeze cannot give it a definition here"
    if static := next((path for path, i in _named(tree, name, ".c") if i.kind != "macro"), ""):
        return f"it is now private to {static}"
    return "the new sources do not have it"


def lost(before: Tree, after: Tree, symbols: Mapping[str, Symbols]) -> Iterator[Finding]:
    """Find the exports of `before` that `after` lacks, changes in kind, or has no symbol for."""
    now = exported(after)
    for name, (path, export) in exported(before).items():
        is_defined = any(name in module.defined for module in symbols.values())
        if not (is_defined or _has_a_symbol(after, name)):
            problem = _obstacle(after, name)
        elif name not in now:
            problem = "freeze found no place for its export"
        elif "".join(now[name][1].statement.split()) != "".join(export.statement.split()):
            problem = f"it would become {now[name][1].statement}"
        else:
            continue
        hint = (
            "Leave out --keep-exports and define it in a commit of your own, or first take "
            "it out of the module interface."
        )
        message = f"{name} cannot stay exported: {problem}"
        yield Finding("lost-export", message, path, line_at(before[path], export.start), hint)
