"""Refuse code that would not compile or link in a kernel.

    static void dump(void) { printf("x"); }       harmless while nothing calls it
    int api(void) { return helper(); }            a finding if helper() is another module's,
                                                  and this one must build without that

So only what an external function can reach is an error, and the rest is a warning.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import combinations
from typing import Literal, NamedTuple

from freeze_tool.csource import groups, includes, lexer
from freeze_tool.csource.libclang import TARGETS, Diagnostic, Target
from freeze_tool.glue.symbols import Place, Symbols, analyse_for, line_of_use, undeclared
from freeze_tool.recipe.schema import Forbid, Recipe, matches
from freeze_tool.support import tools
from freeze_tool.support.errors import Finding
from freeze_tool.support.text import Tree, line_at


class Problems(NamedTuple):
    certain: list[Finding]
    by_standins: list[Finding]
    """These may be only for want of the real headers, so a compile with those overrules them."""


def _forbidding(name: str, rules: Sequence[Forbid]) -> Forbid | None:
    return next((rule for rule in rules if matches(name, rule.names)), None)


@lru_cache(maxsize=1024)
def _forbidden_in(text: str, recipe: Recipe) -> list[tuple[int, str]]:
    """Find calls of forbidden names, and any use of a forbidden family, in every branch."""
    patterns = tuple(name for rule in recipe.forbid for name in rule.names)
    names = (name for name in lexer.names(text) - recipe.macros.keys() if matches(name, patterns))
    return sorted(
        (line_at(text, match.start()), name)
        for name in names
        for match in re.finditer(
            rf"(?<![\w.])(?<!->){re.escape(name)}\b" + (r"\s*\(" if name in patterns else ""),
            lexer.mask(text),
        )
    )


def _forbidden_mentions(tree: Tree, recipe: Recipe) -> Iterator[tuple[str, int, str]]:
    return ((path, *found) for path, text in tree.items() for found in _forbidden_in(text, recipe))


@lru_cache(maxsize=2048)
def _guarded_names(text: str, guards: frozenset[str]) -> set[str]:
    """Collect the names inside groups that test a compiler's macro or one of `guards`."""
    names: set[str] = set()
    for group in groups.walk(groups.parse(text)):
        tests = (name for branch in group.branches for name in groups.tested(branch.head))
        if any(name.startswith("__") or name in guards for name in tests):
            names.update(
                lexer.IDENTIFIER.findall(lexer.mask(text), group.head.end, group.endif.start)
            )
    return names


def _behind_macros(tree: Tree, sources: Sequence[str], foreign: set[str]) -> dict[str, Place]:
    """Find the uses that one unit hides, as an earlier file turns the symbol into a macro."""
    found: dict[str, Place] = {}
    for source in sources:
        if spelt := foreign & lexer.names(tree[source]):
            visible = includes.closure(tree, [source])
            spelt -= {macro.name for path in visible for macro in groups.definitions(tree[path])}
            found |= dict.fromkeys(sorted(spelt), (source, 1))
    return found


def _depends_on_target(tree: Tree, symbols: Mapping[str, Symbols], recipe: Recipe) -> bool:
    """Say whether another architecture or compiler could need a symbol that this one does not."""
    if any(_forbidden_mentions(tree, recipe)):
        return True
    macros = {macro.name for text in tree.values() for macro in groups.definitions(text)}
    guarded = (name for text in tree.values() for name in _guarded_names(text, frozenset()))
    switches = frozenset(macros.intersection(guarded))
    settled = macros | {name for module in symbols.values() for name in module.needed}
    for rule in recipe.module:
        foreign = {n for m in symbols if m != rule.name for n in symbols[m].defined} - settled
        own = (text for path, text in tree.items() if path.startswith(rule.folder))
        if any(foreign & _guarded_names(text, switches) for text in own):
            return True
    return False


def survey(tree: Tree, modules: Mapping[str, Sequence[str]], recipe: Recipe) -> dict[str, Symbols]:
    """Read each module's symbols. Other targets are read only if the text shows they matter."""

    def read(targets: Sequence[Target]) -> dict[str, Symbols]:
        found = tools.in_parallel(
            lambda sources: analyse_for(tree, sources, targets), modules.values()
        )
        return dict(zip(modules, found, strict=True))

    symbols = read(TARGETS[:1])
    if _depends_on_target(tree, symbols, recipe):
        symbols = read(TARGETS)
    macros = {macro.name for text in tree.values() for macro in groups.definitions(text)}
    for name, own in list(symbols.items()):
        foreign = macros & {n for other in symbols if other != name for n in symbols[other].defined}
        hidden = _behind_macros(tree, modules[name], foreign)
        symbols[name] = replace(own, needed={**hidden, **own.needed})
    return symbols


def _missing(name: str, path: str, line: int, forbidden: Sequence[Forbid]) -> Finding:
    rule = _forbidding(name, forbidden)
    why = f" ({rule.id}: {rule.reason})" if rule else ""
    return Finding(
        "forbidden-name" if rule else "undefined-name",
        f"{name} is used here, and neither the sources nor the kernel provide it{why}",
        path,
        line,
        f'Add a [[rename]] rule with names = {{ {name} = "<the kernel\'s equivalent>" }}, '
        "or a [[resolve]] rule for the macro that guards it.",
    )


def _unlinkable(tree: Tree, symbols: Mapping[str, Symbols], recipe: Recipe) -> Iterator[Finding]:
    provided = {name for rule in recipe.provided for name in rule.symbols}
    for module in recipe.module:
        for name, (path, line) in symbols[module.name].needed.items():
            owner = next((other for other in symbols if name in symbols[other].defined), None)
            plain = name.removeprefix("__builtin_")
            harmless = plain != name and not _forbidding(plain, recipe.forbid)
            if harmless or name in provided or owner in module.needs:
                continue
            line = line_of_use(tree.get(path, ""), name, line)
            if owner is None:
                yield _missing(plain, path, line, recipe.forbid)
            else:
                message = f"{module.name} uses {name} from {owner}, and must build without it"
                hint = "Move it to the common code, or add that module to `needs` in the rules."
                yield Finding("module-dependency", message, path, line, hint)


def _defined_twice(symbols: Mapping[str, Symbols]) -> Iterator[Finding]:
    """Two modules that include one source each get its globals, and cannot both be built in."""
    for one, other in combinations(symbols, 2):
        for name, place in symbols[one].defined.items():
            path, line = place
            if path.endswith(".c") and symbols[other].defined.get(name) == place:
                message = f"{name} is defined in both {one} and {other}"
                hint = "Make it static. An [[internal]] rule does that for upstream's functions."
                yield Finding("duplicate", message, path, line, hint)


def _finding(diagnostic: Diagnostic, module: Symbols, recipe: Recipe) -> tuple[Finding, bool]:
    """Turn a diagnostic into a finding, and say whether the real headers could mend it."""
    path, line, message, is_error = diagnostic
    name = undeclared(diagnostic)
    if not name:
        severity: Literal["error", "warning"] = "error" if is_error else "warning"
        return Finding("compile", message, path, line, "", severity), True
    if _forbidding(name, recipe.forbid) or matches(name, recipe.lib.own_macros):
        return _missing(name, path, line, recipe.forbid), False
    if name not in module.unread:
        return _missing(name, path, line, recipe.forbid), True
    message = f"{name} may come from {module.unread[name]}, which only a whole tree can confirm"
    return Finding("unchecked-name", message, path, line, "Give --kernel one.", "warning"), True


def problems(tree: Tree, symbols: Mapping[str, Symbols], recipe: Recipe) -> Problems:
    found = [*_unlinkable(tree, symbols, recipe), *_defined_twice(symbols)]
    doubtful = []
    for module in symbols.values():
        for diagnostic in module.diagnostics:
            finding, is_doubtful = _finding(diagnostic, module, recipe)
            if is_doubtful and diagnostic not in module.elsewhere:
                doubtful.append(finding)
            else:
                found.append(finding)
    if not any(finding.severity == "error" for finding in found):
        found += [
            Finding(
                "forbidden-name",
                f"{name} is named here, though no default kernel build reaches it",
                path,
                line,
                "Add a [[resolve]] rule for the macro that guards it, or a [[rename]] rule.",
                "warning",
            )
            for path, line, name in _forbidden_mentions(tree, recipe)
        ]
    return Problems(list(dict.fromkeys(found)), list(dict.fromkeys(doubtful)))
