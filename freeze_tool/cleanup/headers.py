"""The macros and headers that a file sees, in any configuration.

Architecture headers are not followed, so what only they define stays unknown.
"""

import posixpath
import re
from dataclasses import dataclass
from functools import cached_property

from freeze_tool.cleanup.functions import conditions_at, top_level
from freeze_tool.csource import lexer
from freeze_tool.csource.lexer import Token
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.support.errors import FreezeError

_INCLUDE = re.compile(r'#[ \t]*include[ \t]*([<"])([^>"\n]+)')
_DEFINE = re.compile(r"#[ \t]*(?:define|undef)[ \t]+(\w+)")
_SYSTEM = re.compile(r"<(?:linux|uapi|asm|generated|trace)/|<std")
_MACRO = re.compile(r"\w+(?:\(([^)]*)\))?(.*)", re.DOTALL)
_CONTINUED = re.compile(r"(?:[^\n\\/]+|\\\r?\n|/\*.*?\*/|[\\/])*", re.DOTALL)


def is_public(path: str) -> bool:
    return path.startswith("include/")


@dataclass(frozen=True)
class Macro:
    path: str
    offset: int
    parameters: tuple[str, ...] | None
    body: tuple[Token, ...]
    undefines: bool

    @classmethod
    def at(cls, path: str, text: str, offset: int) -> "Macro":
        whole = _CONTINUED.match(text, offset)
        line = lexer.logical(whole[0] if whole else "")
        name = _DEFINE.match(line)
        parts = _MACRO.match(line, name.start(1)) if name else None
        listed, body = parts.groups() if parts else (None, "")
        names = None if listed is None else tuple(re.findall(r"\w*\.\.\.|\w+", listed))
        tokens = [token for token in lexer.lex(body) if token.kind != "space"]
        return cls(path, offset, names, tuple(tokens), line[1:].lstrip().startswith("undef"))

    @cached_property
    def words(self) -> tuple[str, ...]:
        return tuple(token.text for token in self.body)

    @cached_property
    def free(self) -> frozenset[str]:
        """The names that it takes from the place of use."""
        before = ("", *self.words)
        own = {name.rstrip(".") for name in self.parameters or ()}
        return frozenset(
            token.text
            for token, previous in zip(self.body, before, strict=False)
            if token.kind == "name" and token.text not in own
            if previous not in (".", "->", "struct", "union", "enum")
        )


class Library:
    """The headers of a tree, each read once."""

    def __init__(self, tree: KernelTree) -> None:
        self.tree = tree
        self.texts: dict[str, str] = {}
        self.defined: dict[str, list[tuple[str, int]]] = {}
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
                text = f'#include "{path} (unreadable)"'
            self.texts[path] = text
            for match in _DEFINE.finditer(text):
                self.defined.setdefault(match[1], []).append((path, match.start()))
            self._includes[path] = [
                (opener + name, self._find(path, name, opener == '"'))
                for opener, name in _INCLUDE.findall(text)
                if not name.startswith("asm-generic/")
            ]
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

    def __init__(self, library: Library, path: str) -> None:
        self.library = library
        self.path = path
        self._macros: dict[str, list[Macro]] = {}
        self._holding: dict[str, list[tuple[str, str]]] = {}
        self._settled: dict[str, Macro | None] = {}

    @cached_property
    def files(self) -> set[str]:
        return self.library.reached(self.path)

    def unseen(self) -> list[str]:
        """Private headers that were not found."""
        return sorted(
            name[1:]
            for path in self.files
            if not is_public(path)
            for name, found in self.library.includes(path)
            if not (found or _SYSTEM.match(name))
        )

    def holding(self, word: str) -> list[tuple[str, str]]:
        """The path and text of each visible file that has this string in it."""
        if word not in self._holding:
            files, texts = self.files, self.library.texts
            self._holding[word] = sorted((p, texts[p]) for p in files if word in texts[p])
        return self._holding[word]

    def macros(self, name: str) -> list[Macro]:
        """Every #define and #undef of a name."""
        if name not in self._macros:
            files, texts = self.files, self.library.texts
            self._macros[name] = [
                Macro.at(path, texts[path], offset)
                for path, offset in self.library.defined.get(name, ())
                if path in files
            ]
        return self._macros[name]

    @cached_property
    def own_functions(self) -> set[str]:
        return {function.name for function in top_level(self.library.tree.read(self.path) or "")[0]}

    def is_private_macro(self, name: str) -> bool:
        return any(not is_public(macro.path) for macro in self.macros(name))

    def settled(self, name: str, offset: int) -> Macro | None:
        """The macro's definition at a place in the file, if every configuration has the same."""
        if name not in self._settled:
            self._settled[name] = self._only_definition(name)
        macro = self._settled[name]
        return None if macro and macro.path == self.path and macro.offset > offset else macro

    def _only_definition(self, name: str) -> Macro | None:
        found = self.macros(name)
        if len(found) != 1 or found[0].undefines:
            return None
        macro, text = found[0], self.library.texts[found[0].path]
        if lexer.mask(text)[macro.offset] != "#":
            return None
        if not (conditions := conditions_at(text, macro.offset)):
            return macro
        if not is_public(macro.path) or [d.argument for d in conditions] != [name]:
            return None
        # A default, which an architecture may override.
        others = (
            Macro.at(path, header, match.start())
            for path, header in self.library.arch_headers
            if name in header
            for match in _DEFINE.finditer(header)
            if match[1] == name
        )
        return macro if all(other.words == macro.words for other in others) else None

    def behind(self, names: set[str]) -> list[Macro]:
        """Every macro that the use of these names can expand."""
        found, seen, pending = [], set(names), sorted(names)
        while pending:
            for macro in self.macros(pending.pop()):
                found.append(macro)
                pending += sorted(macro.free - seen)
                seen |= macro.free
        return found

    def is_function(self, name: str) -> bool:
        """Whether it is declared as one, and is never a macro."""
        declared = re.compile(rf"(?m)^(?:[A-Za-z_][\w \t*]*[ \t*])?{re.escape(name)}\(")
        return not self.macros(name) and any(
            declared.match(text, text.rfind("\n", 0, match.start()) + 1)
            for _, text in self.holding(f"{name}(")
            for match in re.finditer(re.escape(f"{name}("), text)
        )
