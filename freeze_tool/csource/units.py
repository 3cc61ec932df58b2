"""What the preprocessor would keep and include, as far as the text alone shows it."""

import re
from collections.abc import Callable, Collection, Iterator

from freeze_tool.csource import groups, includes, lexer, strip
from freeze_tool.csource.condition import UNDEFINED, Macro
from freeze_tool.csource.lexer import Directive
from freeze_tool.support.text import Tree, splice

_IS_ENABLED = re.compile(r"\bIS_ENABLED(?=\s*\()")
_HAS_INCLUDE = re.compile(r"\b__has_include\s*\([^()\n]*\)")


def _blanked(text: str, macros: dict[str, Macro]) -> str:
    """`text` without its dead branches, every line keeping its number."""
    edits = []
    for cut in strip.plan(text, macros).cuts:
        missing = text.count("\n", cut.start, cut.end) - cut.text.count("\n")
        edits.append((cut.start, cut.end, cut.text + "\n" * missing))
    return splice(text, edits)


def _definitions(tree: Tree) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    for text in tree.values():
        for macro in groups.definitions(text):
            found.setdefault(macro.name, set()).add(macro.body)
    return found


def live_code(tree: Tree, undefined: Callable[[str], bool]) -> Tree:
    """The files as a build sees them in which these macros are not defined.

    That carries from file to file. With CONFIG_X86 undefined, this makes FAST undefined too:

        #ifdef CONFIG_X86
        #define FAST
        #endif
    """
    result = {}
    tested = {}
    for path, text in tree.items():
        if "IS_ENABLED" in text or "__has_include" in text:
            text = _HAS_INCLUDE.sub("0", _IS_ENABLED.sub("defined", text))
        result[path] = text
        tested[path] = {name for line in lexer.directives(text) for name in groups.tested(line)}
    before = _definitions(tree)
    known = {name: UNDEFINED for names in tested.values() for name in names if undefined(name)}
    news = set(known)
    while news:
        for path in (path for path in result if tested[path] & news):
            result[path] = _blanked(result[path], known)
        now = _definitions(result)
        news = set()
        for name in before.keys() - known.keys():
            # A switch that is left with only `#define FAST 0` is as off as one that is undefined.
            if name not in now or (now[name] == {"0"} and before[name] != {"0"}):
                known[name] = Macro(True, "0") if name in now else UNDEFINED
                news.add(name)
    return result


def _is_guard(group: groups.Group) -> bool:
    """`#ifndef X` with `#define X` as its first directive."""
    first = next(iter(group.branches[0].inside), None)
    macro = groups.definition(first) if isinstance(first, Directive) else None
    return len(group.branches) == 1 and bool(macro and groups.tested(group.head) == [macro.name])


def certain_includes(text: str) -> list[Directive]:
    """The includes that stand under no condition but an include guard."""

    def walk(parts: Collection[groups.Part]) -> Iterator[Directive]:
        for part in parts:
            if isinstance(part, groups.Group):
                yield from walk(part.branches[0].inside) if _is_guard(part) else ()
            elif part.keyword == "include":
                yield part

    return list(walk(groups.parse(text)))


def reading_order(
    tree: Tree, main: str, followed: Callable[[str], list[Directive]] = includes.directives
) -> list[str]:
    """The files of one unit, each after those that it includes. Files outside `tree` count too."""
    order: list[str] = []
    seen = {main}

    def read(path: str) -> None:
        for directive in followed(tree.get(path, "")):
            if (other := includes.target(path, directive.argument)) not in seen:
                seen.add(other)
                read(other)
        order.append(path)

    read(main)
    return order
