"""Run the tree's compiler, with kbuild's flags, on files that are not in the tree."""

import os
import posixpath
import re
import tempfile
import threading
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from freeze_tool.judge.prepare import SOURCE, Prepared
from freeze_tool.kbuild import diagnostics
from freeze_tool.kbuild.diagnostics import Message
from freeze_tool.kbuild.toolchain import Toolchain
from freeze_tool.kernel.remember import TreeCache
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.support import cache, compilers, files, tools

FRONT_END = ("-fsyntax-only",)
EXACT = ("-c",)
"""kbuild's own command."""
QUICK = ("-c", "-Os", "-fno-inline", "-Dalways_inline=unused")
"""Code with next to nothing inlined, in a quarter of the time.

It needs every symbol that the real code needs, and may need more. So whatever this objects to must
be compiled again with `EXACT`. The kernel spells the attribute `__always_inline__`, and keeps it,
because its headers do not compile without it.

A lower level would be faster and no use. At -O0, gcc keeps unused static functions with all that
they call. At -Og, it does a 64-bit division by a constant without libgcc, although the real build
calls libgcc once that code is inlined on a cold path.
"""

_LINE_MARKER = re.compile(r'(?m)^# (\d+) "(.*)".*\n')
_EXPORT_MARK = re.compile(r"(?:__export_symbol|__ksymtab)_(\w+)")


@dataclass(frozen=True)
class Compiled:
    """What came of one C file."""

    messages: Sequence[Message]
    lines: Mapping[str, Sequence[int]]
    """For each watched file that was read, the lines that got past the preprocessor."""
    needs: Sequence[str] = ()
    defines: Sequence[str] = ()
    exports: Sequence[str] = ()
    may_pass_later: bool = False
    """It failed for a reason that is in no file that it read, such as a missing header."""

    @property
    def failed(self) -> bool:
        return any(message.is_error for message in self.messages)


def _mirror(tree: KernelTree, top: Path, folders: Collection[str]) -> None:
    """Write the tree's pending changes, and link to everything else.

    The `folders` are made anew too, and only their entries are links. The compiler writes nothing
    below `top`, so the links cannot harm the tree.
    """
    files.write_tree(top, {path: text for path, text in tree.changes.items() if text is not None})
    changed = {parent for path in tree.changes for parent in Path(path).parents}
    asked = {parent for name in folders for parent in (Path(name), *Path(name).parents)}
    for folder in {Path(), *changed, *asked}:
        if not (tree.root / folder).is_dir():
            continue
        (top / folder).mkdir(parents=True, exist_ok=True)
        taken = set(os.listdir(top / folder))
        for name in os.listdir(tree.root / folder):
            path = posixpath.normpath(f"{folder}/{name}")
            # A build in the tree itself leaves these behind, for another configuration.
            is_output = name in ("generated", "config") and folder.name == "include"
            if name not in taken and path not in tree.changes and not is_output:
                os.symlink(f"{tree.root}/{path}", f"{top}/{path}")


@dataclass
class Compiler:
    cached: TreeCache
    toolchain: Toolchain
    prepared: Prepared
    scratch: Path
    users: Collection[str]
    """The files outside the library that include some of it."""
    _is_laid_out: bool = False
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def __post_init__(self) -> None:
        self.source, self.build = self.scratch / "linux", self.scratch / "build"
        self.tree = self.cached.tree

    def _lay_out(self) -> None:
        """Write the files that the compiler reads. A run that the cache answers needs none."""
        with self._lock:
            if self._is_laid_out:
                return
            self.build.mkdir()
            files.write_tree(self.build, self.prepared.generated)
            # Each folder that could hold a stale generated/ must be one of the mirror's own.
            folders = {path.partition("generated/")[0] for path in self.prepared.generated}
            # From a folder that is a link, `#include "../a.h"` would lead to the unpatched tree.
            folders.update(map(posixpath.dirname, (*self.prepared.commands, *self.users)))
            _mirror(self.tree, self.source, folders)
            self._is_laid_out = True

    def run(self, path: str, *flags: str, text: str | None = None) -> tools.Result:
        """Run the command for `path` on that file, or on `text` in its place."""
        self._lay_out()
        top = str(self.source)
        command = [word.replace(SOURCE, top) for word in (*self.prepared.commands[path], *flags)]
        source: Sequence[str] = [f"{top}/{path}"] if text is None else ["-xc", "-"]
        stdin = (text or "").replace(SOURCE, top).encode()
        return compilers.run([*command, *source], cwd=self.build, stdin=stdin)

    def in_trees_paths(self, output: str) -> str:
        return output.replace(f"{self.source}/", "")

    def _preprocess(
        self, path: str, watched: Collection[str], *flags: str, text: str | None = None
    ) -> dict[str, list[int]]:
        """Every file of the tree that is read, with the live lines of those that are watched."""
        # -dD and -dI keep the #define and #include lines, which are all that some branches hold.
        pieces = _LINE_MARKER.split(self.run(path, *flags, "-E", "-dD", "-dI", text=text).out)
        top = f"{self.source}/"
        read = {name: os.path.normpath(name.removeprefix(top)) for name in set(pieces[2::3])}
        lines: dict[str, list[int]] = {read[name]: [] for name in read if name.startswith(top)}
        for first, name, code in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
            if read[name] in watched:
                numbered = enumerate(code.split("\n"), int(first))
                lines[read[name]] += [number for number, line in numbered if line.strip()]
        return lines

    def _symbols(self, object_file: str) -> dict[str, list[str]]:
        listing = tools.run([self.toolchain.nm, "-P", object_file], check=True).out
        symbols = [line.split()[:2] for line in listing.splitlines()]
        marks = (_EXPORT_MARK.fullmatch(name) for name, _ in symbols)
        return {
            "needs": [name for name, kind in symbols if kind == "U"],
            # Weak symbols are left out, since two objects may both define one.
            "defines": [name for name, kind in symbols if kind in "BDGRST"],
            "exports": [mark[1] for mark in marks if mark],
        }

    def _compile(self, path: str, mode: Sequence[str], lines: dict[str, list[int]]) -> Compiled:
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            result = self.run(path, *mode, "-fno-diagnostics-color", "-o", f"{folder}/unit.o")
            has_object = result.status == 0 and "-c" in mode
            symbols = self._symbols(f"{folder}/unit.o") if has_object else {}
        said = self.in_trees_paths(result.err)
        was_cut_short = "fatal error" in said or "internal compiler error" in said
        messages = diagnostics.messages(said)
        compiled = Compiled(messages, lines, may_pass_later=was_cut_short, **symbols)
        if result.status and not compiled.failed:
            # An error that names no line, such as the assembler's or one about a flag.
            reason = Message("", 0, True, compilers.reason(said))
            return Compiled([reason], lines, may_pass_later=True)
        return compiled

    def compile(self, path: str, mode: Sequence[str], watched: Collection[str] = ()) -> Compiled:
        """Compile one file. The result is cached by the content of all that was read."""
        question = cache.digest(
            self.prepared.digest,
            repr((self.toolchain, path, self.prepared.commands[path], mode, sorted(watched))),
        )
        known: Compiled | None = self.cached.load("compiled", question)
        if known:
            return known
        read = self._preprocess(path, watched)
        compiled = self._compile(path, mode, {name: read[name] for name in watched if name in read})
        if not compiled.may_pass_later:
            self.cached.store("compiled", question, {path, *read}, compiled)
        return compiled

    def errors(self, path: str, flags: Sequence[str], text: str | None) -> list[Message]:
        """The front end's errors, for code that is expected to have some. They are cached."""
        command = self.prepared.commands[path]
        question = cache.digest(self.prepared.digest, repr((self.toolchain, command, flags, text)))
        known: tuple[list[Message]] | None = self.cached.load("errors", question + path)
        if known:
            return known[0]
        result = self.run(path, *FRONT_END, *flags, "-fno-diagnostics-color", text=text)
        found = [m for m in diagnostics.messages(self.in_trees_paths(result.err)) if m.is_error]
        # A header that is missing is not among the files that were read, and may yet appear.
        if "fatal error" not in result.err:
            read = self._preprocess(path, (), *flags, text=text)
            self.cached.store("errors", question + path, {path, *read}, (found,))
        return found

    def place_of_use(self, path: str, symbol: str, among: Collection[str]) -> tuple[str, int]:
        """The line in one of the files `among` for which the code of `path` needs a symbol."""
        assembly = self.in_trees_paths(self.run(path, "-S", "-g1", "-o", "-").out)
        names, place = {}, (path, 0)
        for line in assembly.splitlines():
            if match := re.match(r'\s*\.file\s+(\d+)\s.*?"([^"]*)"(?: md5 \w+)?$', line):
                names[match[1]] = posixpath.normpath(match[2])
            elif match := re.match(r"\s*\.loc\s+(\d+)\s+(\d+)", line):
                if names.get(match[1]) in among:
                    place = names[match[1]], int(match[2])
            elif symbol in re.findall(r"\w+", line) and not line.lstrip().startswith("."):
                return place
        return path, 0
