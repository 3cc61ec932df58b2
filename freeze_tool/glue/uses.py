"""Find out from the text alone whether code uses a symbol, in any branch of its conditionals.

    #ifdef CONFIG_DEBUG_FS
        TRACE_FRAME();          a header's macro, which calls LIB_countFrame()
    #endif

A compiler sees one configuration, and would call the export of LIB_countFrame() idle. There are two
readings here, because the two mistakes differ. Deleting an export that is in use breaks a build, so
`spellings` counts every mention. Adding one that is not widens the kernel's interface, so
`LiveCode` leaves out what no configuration compiles.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from freeze_tool.csource import groups, includes, lexer
from freeze_tool.csource.condition import Macro
from freeze_tool.csource.groups import Group, MacroDefinition
from freeze_tool.csource.items import Item, items
from freeze_tool.csource.lexer import Directive
from freeze_tool.csource.strip import strip
from freeze_tool.glue.editing import unconditional
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.support.errors import SourceError
from freeze_tool.support.text import Tree

_NOT_IN_THE_KERNEL = ("Documentation/", "scripts/", "tools/")


def _naming(name: str, texts: Iterable[str]) -> Iterator[str]:
    return (text for text in texts if name in text and name in lexer.names(text))


def _definitions(text: str) -> Iterator[tuple[str, str, bool]]:
    """Each definition's name and code, and whether it is compiled even if nothing uses it."""
    for macro in groups.definitions(text):
        yield macro.name, macro.body, False
    for item in items(text):
        if item.kind in ("function", "declaration", "invocation"):
            is_emitted = item.kind == "invocation" or _is_external(item)
            yield item.name, text[item.code_start : item.end], is_emitted


def _is_external(item: Item) -> bool:
    # A macro such as MEM_STATIC or FORCE_INLINE stands for `static`.
    in_front = item.code.partition(f" {item.name} ")[0]
    return not re.search(r"(?i)static|inline", in_front)


def spellings(symbol: str, library: Tree) -> set[str]:
    """The symbol, and each macro, inline function and table of a header that leads to it."""
    headers = [text for path, text in library.items() if path.endswith(".h")]
    found = [symbol]
    for name in found:
        for text in _naming(name, headers):
            for user, code, _ in _definitions(text):
                if user not in found and name in lexer.names(code):
                    found.append(user)
    return set(found)


def _defines(item: Item, symbol: str) -> bool:
    if item.kind == "invocation":  # such as DEFINE_PER_CPU(int, symbol)
        return not item.name.startswith("EXPORT_") and symbol in lexer.names(item.code)
    is_definition = item.kind in ("function", "declaration") and not item.code.startswith("extern ")
    return is_definition and item.name == symbol and _is_external(item)


def may_define(symbol: str, library: Tree) -> bool:
    """Whether any branch of a source could give the symbol to the linker."""
    for path, text in library.items():
        if symbol not in lexer.names(text):
            continue
        if path.endswith(".S"):
            return True
        if path.endswith(".c") and any(_defines(item, symbol) for item in items(text)):
            return True
    return False


def named_outside(tree: KernelTree, library: Tree, callers: Sequence[str], name: str) -> bool:
    """Whether kernel code other than the library's own files has this name.

    The known callers come first, since the search of a whole kernel takes seconds. That search
    finds the files that declare a symbol for themselves, or include a private header.
    """

    def has_it(path: str) -> bool:
        is_kernel_code = path not in library and not path.startswith(_NOT_IN_THE_KERNEL)
        return is_kernel_code and name in lexer.names(tree.read(path) or "")

    if any(map(has_it, callers)):
        return True
    return any(map(has_it, tree.containing(name, suffixes=(".c", ".h", ".S", ".rs"))))


def _plain_macros(text: str) -> Iterator[MacroDefinition]:
    """The macros that a file defines in every configuration, or that it gives a default."""
    for part in unconditional(text):
        if isinstance(part, Directive):
            yield from filter(None, [groups.definition(part)])
        elif isinstance(part, Group) and part.head.keyword == "ifndef":
            inside = (each for each in part.branches[0].inside if isinstance(each, Directive))
            macros = filter(None, map(groups.definition, inside))
            yield from (macro for macro in macros if macro.name == part.head.argument)


def _is_balanced(code: str) -> bool:
    """A function may start in a conditional and end outside it."""
    try:
        groups.parse(code)
    except SourceError:
        return False
    return True


class LiveCode:
    """A library without the code that none of the kernel's configurations compiles.

    #define LEVEL 0                     No other line and no Makefile sets LEVEL,
    #if LEVEL >= 2
    # define LOG(text) print(text)      so this branch is dead,
    #else
    # define LOG(text)
    #endif
    LOG(describe(error));               and this line does not use describe().
    """

    def __init__(self, library: Tree) -> None:
        self._code = {path: text for path, text in library.items() if path.endswith((".c", ".h"))}
        self._others = {path: text for path, text in library.items() if path not in self._code}
        self._live: dict[str, str] = {}
        self._macros: dict[str, list[MacroDefinition]] = {}

    @cached_property
    def _defined_in(self) -> dict[str, list[str]]:
        """The files that define each macro, once for each definition."""
        found: dict[str, list[str]] = {}
        for path, text in self._code.items():
            for macro in groups.definitions(text):
                found.setdefault(macro.name, []).append(path)
        return found

    @cached_property
    def _constants(self) -> dict[str, Macro]:
        """The numbers that a header defines and nothing else can change."""
        headers = (text for path, text in self._code.items() if path.endswith(".h"))
        return {
            macro.name: Macro(defined=True, body=macro.body)
            for text in headers
            for macro in _plain_macros(text)
            if macro.body.isdigit() and len(self._defined_in[macro.name]) == 1
            # Kconfig sets its options before any header can give them a default.
            if not macro.name.startswith("CONFIG_")
            if not any(macro.name in makefile for makefile in self._others.values())
        }

    def _text(self, path: str) -> str:
        if path not in self._live:
            self._live[path] = strip(self._code[path], self._constants)
        return self._live[path]

    def may_define(self, symbol: str) -> bool:
        """Whether some configuration could give the symbol to the linker."""
        live = {path: self._text(path) for path, text in self._code.items() if symbol in text}
        return may_define(symbol, {**live, **self._others})

    def _live_macros(self, name: str) -> list[MacroDefinition]:
        """The definitions of a macro that some configuration has."""
        if name not in self._macros:
            texts = map(self._text, dict.fromkeys(self._defined_in.get(name, ())))
            every = (macro for text in texts for macro in groups.definitions(text))
            self._macros[name] = [macro for macro in every if macro.name == name]
        return self._macros[name]

    def _drops_arguments(self, name: str, expanding: frozenset[str]) -> bool:
        if name in expanding or not (macros := self._live_macros(name)):
            return False
        for macro in macros:
            parameters = {"__VA_ARGS__", *lexer.names(macro.parameters or "")}
            if not macro.parameters or parameters & self.names_in(macro.body, expanding | {name}):
                return False
        return True

    def names_in(self, code: str, expanding: frozenset[str] = frozenset()) -> set[str]:
        """The names in some code, but for members and the arguments that a macro throws away."""
        found = set()
        words = lexer.words(code)
        depth = 0  # in the brackets of such a macro
        for before, word in zip(["", *words], words, strict=False):
            if depth:
                depth += (word == "(") - (word == ")")
            elif word == "(" and self._drops_arguments(before, expanding):
                depth = 1
            elif word.isidentifier() and before not in (".", "->"):
                found.add(word)
        return found

    def expanded(self, code: str) -> set[str]:
        """The names that some code could have once its macros are replaced."""
        found = list(self.names_in(strip(code, self._constants) if _is_balanced(code) else code))
        for name in found:
            for macro in self._live_macros(name):
                found += self.names_in(macro.body).difference(found)
        return set(found) - self._defined_in.keys()

    def _is_a_macro_for(self, symbol: str, source: str, visible: Iterable[str]) -> bool:
        """A header may turn a function into a macro for the library's own files."""
        directives = lexer.directives(self._code[source])
        if any(each.keyword == "undef" and each.argument == symbol for each in directives):
            return False
        texts = _naming(symbol, (self._code[path] for path in visible))
        return any(macro.name == symbol for text in texts for macro in _plain_macros(text))

    def _reaches(self, source: str, visible: Sequence[str], symbol: str) -> bool:
        if self._is_a_macro_for(symbol, source, visible):
            return False
        # Walk back from the symbol to something that the compiler must emit.
        found = [symbol]
        for name in found:
            for path in (path for path in visible if name in lexer.names(self._code[path])):
                for user, code, is_emitted in _definitions(self._text(path)):
                    if user in found or name not in code or name not in self.names_in(code):
                        continue
                    if is_emitted and path.endswith(".c"):
                        return True
                    found.append(user)
        return False

    def reached_from(self, sources: Sequence[str], symbols: Iterable[str]) -> set[str]:
        """The symbols that some configuration needs for the objects of these sources."""
        masked = [lexer.mask(self._code[path]) for path in includes.closure(self._code, sources)]
        # Most symbols are named just once, where they are declared.
        named = [name for name in symbols if sum(text.count(name) for text in masked) > 1]
        found = set()
        for source in sources if named else ():
            visible = includes.closure(self._code, [source])
            found |= {symbol for symbol in named if self._reaches(source, visible, symbol)}
        return found
