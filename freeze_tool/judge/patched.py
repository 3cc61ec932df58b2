"""Hold the patched tree that the judge is given, and the lines that it must see compiled."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import takewhile
from posixpath import dirname

from freeze_tool.csource import includes, lexer
from freeze_tool.csource.branches import Stretch, masked_lines, stretches
from freeze_tool.csource.items import Item, items, tokens_of
from freeze_tool.judge.includes import compilers_macros
from freeze_tool.kbuild import kconfig
from freeze_tool.kbuild.toolchain import Arch, architectures
from freeze_tool.kernel import callers
from freeze_tool.kernel.remember import TreeCache
from freeze_tool.kernel.tree import NOT_KERNEL_CODE, KernelTree
from freeze_tool.recipe.schema import Recipe, matches
from freeze_tool.support import linediff
from freeze_tool.support.text import Tree, tidy

_EXPORT = re.compile(r"\bEXPORT_\w*SYMBOL\w*\s*\(\s*(\w+)")
_C = (".c", ".h")


def changed_lines(old: str, new: str) -> set[int]:
    """The lines of `new` that differ from `old`. Code that was removed counts as the next line."""
    if old == new:
        return set()
    before, after = masked_lines(old), masked_lines(new)
    lines: set[int] = set()
    for hunk in linediff.hunks(before, after):
        lines.update(range(hunk.new_start + 1, hunk.new_end + 1))
        if hunk.new_start == hunk.new_end and any(before[hunk.start : hunk.end]):
            lines.add(hunk.new_start + 1)
    return lines


def _exports(files: Tree) -> set[str]:
    texts = (text for text in files.values() if "EXPORT_" in text)
    return {name for text in texts for name in _EXPORT.findall(lexer.mask(text))}


def global_functions(text: str) -> Iterator[Item]:
    """The functions that a C file defines for the linker, except those that may be overridden."""
    for item in (item for item in items(text) if item.kind == "function"):
        head = " ".join(takewhile(item.name.__ne__, tokens_of(item.parts[:1])))
        # A macro such as FORCE_INLINE often stands for `static`.
        if not re.search(r"(?i)static|inline|weak", head):
            yield item


def _names(files: Tree) -> set[str]:
    return {name for text in files.values() for name in lexer.names(text)}


@dataclass(frozen=True)
class Patched:
    """A tree before and after a patch to one of its libraries."""

    before: KernelTree
    after: KernelTree
    recipe: Recipe
    files: Collection[str] = ()
    """The library's paths after the patch. Those in its folder are found anyway."""
    sources: Collection[str] = ()
    """The C files that freeze expects kbuild to compile."""
    generated: Tree = field(default_factory=dict)
    """What upstream and the templates alone would give. Any other line is a kept change."""
    upstreams_names: Callable[[], Collection[str]] = frozenset
    """The identifiers that the library has in a build outside the kernel."""
    _options: dict[str, set[str]] = field(default_factory=dict)

    def options_of(self, arch: Arch) -> set[str]:
        """Every option that the tree has on this architecture."""
        if arch.source not in self._options:
            self._options[arch.source] = TreeCache(self.after).remember(
                "options",
                arch.source,
                lambda tree: set(kconfig.read_symbols(tree, arch.source)),
            )
        return self._options[arch.source]

    @cached_property
    def changed(self) -> set[str]:
        def text(tree: KernelTree, path: str) -> str:
            return tidy(tree.read(path) or "")

        paths = self.after.changes
        return {path for path in paths if text(self.before, path) != text(self.after, path)}

    def _code(self, tree: KernelTree) -> Tree:
        paths = {*tree.below(self.recipe.lib.folder), *self.files}
        found = {path: tree.read(path) for path in sorted(paths) if path.endswith(_C)}
        return {path: tidy(text) for path, text in found.items() if text is not None}

    @cached_property
    def old(self) -> Tree:
        """The library's C files and headers before the patch."""
        return self._code(self.before)

    @cached_property
    def new(self) -> Tree:
        return self._code(self.after)

    @cached_property
    def names(self) -> set[str]:
        """Every identifier of the library's, before the patch or after it."""
        return _names(self.old) | _names(self.new)

    @cached_property
    def _declared(self) -> set[str]:
        headers = (text for path, text in (*self.old.items(), *self.new.items()) if path[-1] == "h")
        kinds = ("function", "prototype")
        return {item.name for text in headers for item in items(text) if item.kind in kinds}

    def is_own_name(self, name: str) -> bool:
        """Whether a name has one of the library's prefixes, or failing those is its function's."""
        prefixes = self.recipe.lib.own_macros
        return matches(name.upper(), prefixes) if prefixes else name in self._declared

    @cached_property
    def lost_exports(self) -> set[str]:
        return _exports(self.old) - _exports(self.new)

    def _globals(self, files: Tree) -> set[str]:
        """Those of the changed files only, since no other can come or go."""
        wrapped = {path for each in self.wrappers for path in self._includes.get(each, ())}
        sources = (path for path in files if path in self.changed and path.endswith(".c"))
        # What is only in a host program never meets the kernel's symbols.
        linked = (
            path for path in sources if path in wrapped or not path.startswith(NOT_KERNEL_CODE)
        )
        return {item.name for path in linked for item in global_functions(files[path])}

    @cached_property
    def _globals_before(self) -> set[str]:
        return self._globals(self.old)

    @cached_property
    def _globals_after(self) -> set[str]:
        return self._globals(self.new)

    @cached_property
    def lost_globals(self) -> set[str]:
        """Built-in code can call these with no export, and with a declaration of its own."""
        return self._globals_before - self._globals_after

    @cached_property
    def new_globals(self) -> set[str]:
        return self._globals_after - self._globals_before

    @cached_property
    def naming_symbols(self) -> Mapping[str, str]:
        """The files outside the library that name a symbol which comes or goes, with their text.

        A folder that defines one of the library's old functions holds a copy of its own.
        """
        tree, library = self.after, {*self.old, *self.new}
        wanted = self.lost_exports | self.lost_globals | self.new_globals
        paths = [path for path in callers.naming(tree, wanted) if path not in library]
        if not paths:
            return {}
        old = {item.name for text in self.old.values() for item in global_functions(text)}

        @cache
        def has_a_copy(folder: str) -> bool:
            beside = (p for p in tree.below(folder) if dirname(p) == folder and p not in library)
            texts = (tidy(tree.read(path) or "") for path in beside if path.endswith(".c"))
            return any(
                item.name in old
                for text in texts
                if not old.isdisjoint(lexer.names(text))
                for item in global_functions(text)
            )

        return {
            path: tidy(tree.read(path) or "") for path in paths if not has_a_copy(dirname(path))
        }

    @cached_property
    def _includes(self) -> Mapping[str, Sequence[str]]:
        """For each file outside the library that includes some of it, what it includes."""
        library = {**self.old, **self.new}
        found = callers.find_includers(self.after, self.recipe, library)
        return {path: read for path, read in found.items() if path not in library}

    @cached_property
    def wrappers(self) -> Sequence[str]:
        """The C files through which the library is compiled, as lib/fdt.c is for libfdt."""
        return callers.find_wrappers(self.after, self._includes, self.new)

    @cached_property
    def callers(self) -> Sequence[str]:
        """The other files outside the library that the patch changes or can break."""
        library = {**self.old, **self.new}
        found = {path for path in self.changed if path.endswith(_C)}
        lost = self.lost_exports | self.lost_globals
        found.update(p for p, text in self.naming_symbols.items() if lost & lexer.names(text))
        for path, read in self._includes.items():
            if self.changed.intersection(includes.closure(library, read)):
                found.add(path)
        found = {path for path in found - library.keys() if self.after.exists(path)}
        found.update(callers.with_users_of_headers(self.after, found, self.uses_library))
        return sorted(found - library.keys() - {*self.wrappers})

    @property
    def headers_outside(self) -> Collection[str]:
        """The headers outside the library through which a compiler may come to it."""
        return {path for path in (*self._includes, *self.callers) if path.endswith(".h")}

    def uses_library(self, text: str) -> bool:
        return any(map(self.is_own_name, lexer.names(text) & self.names))

    def _lines_that_call(self, path: str, text: str) -> set[int]:
        """The lines of a caller that the patch changes, or on which it uses the library."""
        lines = changed_lines(tidy(self.before.read(path) or ""), text)
        used = {name for name in lexer.names(text) & self.names if self.is_own_name(name)}
        used |= self.lost_exports | self.lost_globals
        for number, line in enumerate(masked_lines(text), 1):
            if used.intersection(re.findall(r"\w+", line)):
                lines.add(number)
        return lines

    @cached_property
    def to_compile(self) -> Sequence[Stretch]:
        """The kept changes and the callers' uses of the library, branch by branch."""
        found = []
        for path, text in self.new.items():
            found += stretches(path, text, changed_lines(self.generated.get(path, ""), text))
        for path in self.callers:
            text = tidy(self.after.read(path) or "")
            found += stretches(path, text, self._lines_that_call(path, text))
        return found

    @cached_property
    def for_architectures(self) -> Sequence[Stretch]:
        """The library's new lines whose conditions name a compiler's macro, such as `__arm__`."""
        macros = {
            name for arch in architectures().values() for name in compilers_macros(arch.source)
        }
        found = []
        for path, text in self.new.items():
            if path in self.changed and macros & lexer.names(text):
                every = stretches(path, text, changed_lines(self.old.get(path, ""), text))
                found += [each for each in every if macros & lexer.names(each.condition)]
        return found

    @cached_property
    def includers(self) -> Mapping[str, Sequence[str]]:
        """For each file of the library or its callers, the C files that may read it.

        The library's own come first, since every configuration builds those.
        """
        outside = (*self.wrappers, *self.callers)
        files = {**self.new, **{path: self.after.read(path) or "" for path in outside}}
        found: dict[str, list[str]] = {}
        for source in (path for path in files if path.endswith(".c")):
            for path in includes.closure(files, [source]):
                found.setdefault(path, []).append(source)
        return found
