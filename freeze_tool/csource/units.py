"""Work out what the preprocessor would keep and include, as far as the text alone shows it."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from freeze_tool.csource import groups, includes, lexer, strip
from freeze_tool.csource.branches import with_plain_tests
from freeze_tool.csource.condition import UNDEFINED, Macro, Macros, simplify
from freeze_tool.csource.lexer import Directive
from freeze_tool.support.text import Tree, splice

_VARYING = ("_", "CONFIG_", "MODULE")
_HAS_INCLUDE = re.compile(r"\b__has_include\s*\([^()\n]*\)")


def without_dead_branches(text: str, macros: Macros) -> str:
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
            text = _HAS_INCLUDE.sub("0", with_plain_tests(text))
        result[path] = text
        tested[path] = {name for line in lexer.directives(text) for name in groups.tested(line)}
    before = _definitions(tree)
    known = {name: UNDEFINED for names in tested.values() for name in names if undefined(name)}
    news = set(known)
    while news:
        for path in (path for path in result if tested[path] & news):
            result[path] = without_dead_branches(result[path], known)
        now = _definitions(result)
        news = set()
        for name in before.keys() - known.keys():
            # A switch that is left with only `#define FAST 0` is as off as one that is undefined.
            if name not in now or (now[name] == {"0"} and before[name] != {"0"}):
                known[name] = Macro(True, "0") if name in now else UNDEFINED
                news.add(name)
    return result


class Span(NamedTuple):
    """Code that a compiler reads. That of a header outside the library is empty."""

    path: str
    start: int
    end: int


class _Reader:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.macros: dict[str, Macro] = {}
        self.unsure: set[str] = set()
        self.open: list[str] = []

    def truth(self, head: Directive) -> bool | None:
        if head.keyword == "else" or head.argument in ("0", "1"):
            return head.argument != "0"
        for name in groups.tested(head):
            if name not in self.unsure and not name.startswith(_VARYING):
                self.macros.setdefault(name, UNDEFINED)
        if not head.keyword.endswith("def"):
            return simplify(head.argument, self.macros).truth
        macro = self.macros.get(head.argument)
        return macro.defined != head.keyword.endswith("ndef") if macro else None

    def note(self, directive: Directive, is_sure: bool) -> None:
        """Follow what a #define or an #undef does."""
        macro = groups.definition(directive)
        name = macro.name if macro else directive.argument
        if not is_sure:
            self.macros.pop(name, None)
            self.unsure.add(name)
        elif macro:
            self.macros[name] = Macro(True, None if macro.parameters else macro.body)
        else:
            self.macros[name] = UNDEFINED

    def parts(self, whole: Span, parts: Sequence[groups.Part], is_sure: bool) -> Iterator[Span]:
        path, start, end = whole
        for part in parts:
            if isinstance(part, groups.Group):
                yield Span(path, start, part.head.start)
                yield from self.branches(path, part, is_sure)
                start = part.endif.end
            elif part.keyword == "include":
                yield Span(path, start, part.start)
                yield from self.file(includes.target(path, part.argument), is_sure)
                start = part.end
            elif part.keyword in ("define", "undef"):
                self.note(part, is_sure)
        yield Span(path, start, end)

    def branches(self, path: str, group: groups.Group, is_sure: bool) -> Iterator[Span]:
        for branch in group.branches:
            truth = self.truth(branch.head)
            is_sure = is_sure and truth is not None
            if truth is not False:
                inside = Span(path, branch.head.end, branch.end)
                yield from self.parts(inside, branch.inside, is_sure)
            if truth:
                return

    def file(self, path: str, is_sure: bool) -> Iterator[Span]:
        if path not in self.open:
            text = self.tree.get(path, "")
            self.open.append(path)
            yield from self.parts(Span(path, 0, len(text)), groups.parse(text), is_sure)
            self.open.pop()


def spans(tree: Tree, main: str) -> Iterator[Span]:
    """The code of one unit, in the order in which a compiler reads it.

    Where a condition is up to the compiler or the kernel's configuration, each branch is read.
    """
    return _Reader(tree).file(main, is_sure=True)
