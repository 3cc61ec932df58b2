"""Find the macros and headers that a file sees, in any configuration.

No `#if` is evaluated, so a name can have several definitions at once:

    #ifdef CONFIG_BIG
    #define LEN 8192        macros("LEN") gives both, and each must be harmless.
    #else                   sole_definition("LEN") gives none, so LEN bounds nothing.
    #define LEN 64
    #endif

Architecture headers are not followed, so what only they define stays unknown.
"""

import posixpath
import re
from dataclasses import dataclass
from functools import cached_property

from freeze_tool.cleanup.parser import conditions_at, function_names
from freeze_tool.csource import groups, lexer
from freeze_tool.csource.lexer import Directive, Token
from freeze_tool.csource.tokens import code_tokens
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.support.errors import FreezeError

_HEADER = re.compile(r'([<"])([^>"]+)')
_SYSTEM = re.compile(r"<(?:linux|uapi|asm|generated|trace)/|<std")


def is_public(path: str) -> bool:
    """Whether it is one of the kernel's shared headers, and not a driver's own."""
    return path.startswith("include/")


def _macro_name(directive: Directive) -> str:
    """The name that a directive defines or undefines, or ""."""
    name = lexer.IDENTIFIER.match(directive.argument)
    return name[0] if name and directive.keyword in ("define", "undef") else ""


@dataclass(frozen=True)
class VisibleMacro:
    path: str
    offset: int
    parameters: tuple[str, ...] | None
    body: tuple[Token, ...]
    undefines: bool

    @classmethod
    def read(cls, path: str, directive: Directive) -> "VisibleMacro":
        """Read a macro from a #define or an #undef."""
        defined = groups.definition(directive)
        if not defined:
            return cls(path, directive.start, None, (), undefines=True)
        names = None
        if defined.parameters is not None:
            names = tuple(re.findall(r"\w*\.\.\.|\w+", defined.parameters))
        return cls(path, directive.start, names, tuple(code_tokens(defined.body)), undefines=False)

    @cached_property
    def words(self) -> tuple[str, ...]:
        return tuple(token.text for token in self.body)

    @cached_property
    def free_names(self) -> frozenset[str]:
        """The names that it takes from the place of use."""
        before = ("", *self.words)
        own = {name.rstrip(".") for name in self.parameters or ()}
        return frozenset(
            token.text
            for token, previous in zip(self.body, before, strict=False)
            if token.kind == "name" and token.text not in own
            if previous not in (".", "->", "struct", "union", "enum")
        )


class TreeHeaders:
    """The headers of a tree, each read once."""

    def __init__(self, tree: KernelTree) -> None:
        self.tree = tree
        self.texts: dict[str, str] = {}
        self.defined: dict[str, list[tuple[str, Directive]]] = {}
        self._includes: dict[str, list[tuple[str, str | None]]] = {}
        self._public: dict[str, str | None] = {}

    def _find(self, source: str, name: str, quoted: bool) -> str | None:
        if name not in self._public:
            places = (f"include/{name}", f"include/uapi/{name}")
            self._public[name] = next(filter(self._inside, places), None)
        if not quoted and (self._public[name] or is_public(source) or name.startswith("asm")):
            return self._public[name]
        # Makefiles add -I for folders near the file.
        folder = posixpath.dirname(source)
        while folder:
            for place in (f"{folder}/{name}", f"{folder}/include/{name}"):
                if self._inside(place):
                    return posixpath.normpath(place)
            folder = posixpath.dirname(folder)
        return self._public[name] or (name if self._inside(name) else None)

    def _inside(self, path: str) -> bool:
        path = posixpath.normpath(path)
        return not path.startswith(("/", "../")) and self.tree.exists(path)

    def includes(self, path: str) -> list[tuple[str, str | None]]:
        """Each include as written, and the file that it names if that was found."""
        if path not in self._includes:
            try:
                text = self.tree.read(path) or ""
            except FreezeError:
                # It then counts as a header that was not found, which may define anything.
                text = f'#include "{path} (unreadable)"'
            self.texts[path] = text
            self._includes[path] = []
            for directive in lexer.directives(text):
                if name := _macro_name(directive):
                    self.defined.setdefault(name, []).append((path, directive))
                elif directive.keyword == "include":
                    header = _HEADER.match(directive.argument)
                    # An architecture may use its own header in place of a generic one.
                    if header and not header[2].startswith("asm-generic/"):
                        found = self._find(path, header[2], quoted=header[1] == '"')
                        self._includes[path].append((header[0], found))
        return self._includes[path]

    def reached(self, path: str) -> set[str]:
        """A file and all that it includes."""
        found, pending = {path}, [path]
        while pending:
            for _, header in self.includes(pending.pop()):
                if header and header not in found:
                    found.add(header)
                    pending.append(header)
        return found

    @cached_property
    def arch_headers(self) -> list[tuple[str, str]]:
        paths = [p for p in self.tree.below("arch") if "/include/" in p and p.endswith(".h")]
        return [(path, self.tree.read(path) or "") for path in paths]


class Visible:
    """What one file sees."""

    def __init__(self, headers: TreeHeaders, path: str) -> None:
        self.headers = headers
        self.path = path
        self._macros: dict[str, list[VisibleMacro]] = {}
        self._containing: dict[str, list[tuple[str, str]]] = {}
        self._sole: dict[str, VisibleMacro | None] = {}

    @cached_property
    def files(self) -> set[str]:
        return self.headers.reached(self.path)

    def missing_headers(self) -> list[str]:
        """Private headers that were not found."""
        return sorted(
            name[1:]
            for path in self.files
            if not is_public(path)
            for name, found in self.headers.includes(path)
            if not (found or _SYSTEM.match(name))
        )

    def files_containing(self, word: str) -> list[tuple[str, str]]:
        """The path and text of each visible file that has this string in it."""
        if word not in self._containing:
            files, texts = self.files, self.headers.texts
            self._containing[word] = sorted((p, texts[p]) for p in files if word in texts[p])
        return self._containing[word]

    def macros(self, name: str) -> list[VisibleMacro]:
        """Every #define and #undef of a name."""
        if name not in self._macros:
            files = self.files  # Reading them is what fills `defined`.
            self._macros[name] = [
                VisibleMacro.read(path, directive)
                for path, directive in self.headers.defined.get(name, ())
                if path in files
            ]
        return self._macros[name]

    @cached_property
    def own_functions(self) -> set[str]:
        return function_names(self.headers.tree.read(self.path) or "")

    def is_private_macro(self, name: str) -> bool:
        return any(not is_public(macro.path) for macro in self.macros(name))

    def sole_definition(self, name: str, offset: int) -> VisibleMacro | None:
        """The macro's definition at a place in the file, if every configuration has the same."""
        if name not in self._sole:
            self._sole[name] = self._only_definition(name)
        macro = self._sole[name]
        return None if macro and macro.path == self.path and macro.offset > offset else macro

    def _only_definition(self, name: str) -> VisibleMacro | None:
        found = self.macros(name)
        if len(found) != 1 or found[0].undefines:
            return None
        macro, text = found[0], self.headers.texts[found[0].path]
        if not (conditions := conditions_at(text, macro.offset)):
            return macro
        if not is_public(macro.path) or [d.argument for d in conditions] != [name]:
            return None
        # `#ifndef NAME` gives a default, which an architecture may override.
        others = (
            VisibleMacro.read(path, directive)
            for path, header in self.headers.arch_headers
            if name in header
            for directive in lexer.directives(header)
            if _macro_name(directive) == name
        )
        return macro if all(other.words == macro.words for other in others) else None

    def expanded_from(self, names: set[str]) -> list[VisibleMacro]:
        """Every macro that the use of these names can expand."""
        found, seen, pending = [], set(names), sorted(names)
        while pending:
            for macro in self.macros(pending.pop()):
                found.append(macro)
                pending += sorted(macro.free_names - seen)
                seen |= macro.free_names
        return found

    def is_function(self, name: str) -> bool:
        """Whether it is declared as one, and is never a macro."""
        # In kernel style, a declaration starts in the first column and a call does not.
        declared = re.compile(rf"(?m)^(?:[A-Za-z_][\w \t*]*[ \t*])?{re.escape(name)}\(")
        return not self.macros(name) and any(
            declared.match(text, text.rfind("\n", 0, match.start()) + 1)
            for _, text in self.files_containing(f"{name}(")
            for match in re.finditer(re.escape(f"{name}("), text)
        )
