"""Refusing code that would not compile or link in a kernel."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from freeze_tool import tools
from freeze_tool.csource import groups, lexer
from freeze_tool.csource.libclang import TARGETS, Target
from freeze_tool.errors import Finding
from freeze_tool.ruleset.schema import Forbid, Ruleset, matches
from freeze_tool.text import Tree, line_at
from freeze_tool.wiring.symbols import Symbols, analyse_for, line_of_use

_UNDECLARED = re.compile(r"(?:undeclared[\w ]*|unknown type name) '(\w+)'")


def _forbidding(name: str, rules: Ruleset) -> Forbid | None:
    return next((rule for rule in rules.forbid if matches(name, rule.names)), None)


def _forbidden_mentions(tree: Tree, rules: Ruleset) -> Iterator[tuple[str, int, str]]:
    """Calls of forbidden names, and any use of a forbidden family, in every branch."""
    names = [name for rule in rules.forbid for name in rule.names]
    calls = {name for name in names if name.isidentifier()}
    families = [re.escape(name).replace(r"\*", r"\w*") for name in names if "*" in name]
    pattern = re.compile(r"(?<![\w.])(?<!->)(?:(\w+)\s*\(|" + "|".join([*families, "(?!)"]) + ")")
    stems = [name.strip("*") for name in names]
    for path, text in tree.items():
        masked = lexer.mask(text)
        for stem in (stem for stem in stems if stem in masked):
            for found in re.finditer(re.escape(stem), masked):
                match = pattern.match(masked, found.start())
                name = (match[1] or match[0]) if match else ""
                family = name and name not in calls and _forbidding(name, rules)
                if name not in rules.macros and (name in calls or family):
                    yield path, line_at(text, found.start()), name


def _guarded_names(text: str, guards: Collection[str]) -> set[str]:
    """The names inside groups that test a compiler's macro or one of `guards`."""
    names: set[str] = set()
    for group in groups.walk(groups.parse(text)):
        tests = (name for branch in group.branches for name in groups.tested(branch.head))
        if any(name.startswith("__") or name in guards for name in tests):
            names.update(
                lexer.IDENTIFIER.findall(lexer.mask(text), group.head.end, group.endif.start)
            )
    return names


def _depends_on_target(tree: Tree, symbols: Mapping[str, Symbols], rules: Ruleset) -> bool:
    """Whether another architecture or compiler could need a symbol that this one does not."""
    if any(_forbidden_mentions(tree, rules)):
        return True
    macros = {macro.name for text in tree.values() for macro in groups.definitions(text)}
    switches = macros & {name for text in tree.values() for name in _guarded_names(text, ())}
    settled = macros | {name for module in symbols.values() for name in module.needed}
    for rule in rules.module:
        foreign = {n for m in symbols if m != rule.name for n in symbols[m].defined} - settled
        own = (text for path, text in tree.items() if path.startswith(rule.folder))
        if any(foreign & _guarded_names(text, switches) for text in own):
            return True
    return False


def survey(tree: Tree, modules: Mapping[str, Sequence[str]], rules: Ruleset) -> dict[str, Symbols]:
    """Each module's symbols. Other targets are read only if the text shows that they matter."""

    def read(targets: Sequence[Target]) -> dict[str, Symbols]:
        found = tools.in_parallel(
            lambda sources: analyse_for(tree, sources, targets), modules.values()
        )
        return dict(zip(modules, found, strict=True))

    symbols = read(TARGETS[:1])
    return read(TARGETS) if _depends_on_target(tree, symbols, rules) else symbols


def _missing(name: str, path: str, line: int, rules: Ruleset) -> Finding:
    rule = _forbidding(name, rules)
    why = f" ({rule.id}: {rule.reason})" if rule else ""
    return Finding(
        "forbidden-name" if rule else "undefined-name",
        f"{name} is used here, and neither the sources nor the kernel provide it{why}",
        path,
        line,
        f'Add a [[rename]] rule with names = {{ {name} = "<the kernel\'s equivalent>" }}, '
        "or a [[resolve]] rule for the macro that guards it.",
    )


def _unlinkable(tree: Tree, symbols: Mapping[str, Symbols], rules: Ruleset) -> Iterator[Finding]:
    provided = {name for rule in rules.provided for name in rule.symbols}
    for module in rules.module:
        for name, (path, line) in symbols[module.name].needed.items():
            owner = next((other for other in symbols if name in symbols[other].defined), None)
            plain = name.removeprefix("__builtin_")
            harmless = plain != name and not _forbidding(plain, rules)
            if harmless or name in provided or owner in module.needs:
                continue
            line = line_of_use(tree.get(path, ""), name, line)
            if owner is None:
                yield _missing(plain, path, line, rules)
            else:
                message = f"{module.name} uses {name} from {owner}, and must build without it"
                hint = "Move it to the common code, or add that module to `needs` in the rules."
                yield Finding("module-dependency", message, path, line, hint)


def problems(tree: Tree, symbols: Mapping[str, Symbols], rules: Ruleset) -> list[Finding]:
    found = list(_unlinkable(tree, symbols, rules))
    for path, line, message, is_error in (d for s in symbols.values() for d in s.diagnostics):
        if match := _UNDECLARED.search(message):
            found.append(_missing(match[1], path, line, rules))
        else:
            found.append(
                Finding("compile", message, path, line, "", "error" if is_error else "warning")
            )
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
            for path, line, name in _forbidden_mentions(tree, rules)
        ]
    return list(dict.fromkeys(found))
