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
_NO_INLINING = ("-fno-inline", "-Dalways_inline=unused")
QUICK = {32: ("-c", "-Os", *_NO_INLINING), 64: ("-c", "-Og", *_NO_INLINING)}
"""For each word size, code with next to nothing inlined, in a quarter of the time or less.

It needs every symbol that the real code needs, and may need more. So whatever this objects to must
be compiled again with `EXACT`. The kernel spells the attribute `__always_inline__`, and keeps it,
because its headers do not compile without it.

-O0 would keep unused static functions, with all that they call. -Og will not do for 32 bits. It
does a 64-bit division by a constant without libgcc, where the real build calls libgcc once that
code is inlined on a cold path.
"""

Watched = Mapping[str, bool]
"""The files to look out for, and for each whether it matters which of its branches are taken."""

_PREREQUISITE = re.compile(r"(?:\\.|[^\s\\])+")
_LINE_MARKER = re.compile(r'(?m)^# (\d+) "(.*)".*\n')
_EXPORT_MARK = re.compile(r"(?:__export_symbol|__ksymtab)_(\w+)")


@dataclass(frozen=True)
class Compiled:
    """What came of one C file."""

    messages: Sequence[Message]
    lines: Mapping[str, Sequence[int]]
    """For each watched file that was read, the lines that got past the preprocessor, if wanted."""
    needs: Sequence[str] = ()
    defines: Sequence[str] = ()
    exports: Sequence[str] = ()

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
    # The deepest come first, or a folder's parent would make a link in its place.
    for folder in sorted({Path(), *changed, *asked}, reverse=True):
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
    """Files that may include some of the library, besides those that kbuild compiles."""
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

    def _live_lines(self, path: str, among: Collection[str]) -> dict[str, list[int]]:
        # -dD and -dI keep the #define and #include lines, which are all that some branches hold.
        pieces = _LINE_MARKER.split(self.run(path, "-E", "-dD", "-dI").out)
        top = f"{self.source}/"
        read = {name: os.path.normpath(name.removeprefix(top)) for name in set(pieces[2::3])}
        lines: dict[str, list[int]] = {name: [] for name in among}
        for first, name, code in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
            if read[name] in among:
                numbered = enumerate(code.split("\n"), int(first))
                lines[read[name]] += [number for number, line in numbered if line.strip()]
        return lines

    def _run_noting_reads(
        self, path: str, flags: Sequence[str], folder: str, text: str | None = None
    ) -> tuple[tools.Result, set[str] | None]:
        """Also give the tree's files that were read, or None if the compiler did not get so far."""
        record = Path(folder, "unit.d")
        options = ("-fno-diagnostics-color", "-MD", "-MF", str(record))
        result = self.run(path, *flags, *options, text=text)
        if not record.exists() or "fatal error" in result.err:
            return result, None
        # The record is a rule for make, so a space has a backslash and a dollar sign is doubled.
        words = _PREREQUISITE.findall(files.read_text(record))
        names = (re.sub(r"\\(.)|\$(\$)", r"\1\2", word) for word in words)
        top = f"{self.source}/"
        read = {os.path.normpath(name.removeprefix(top)) for name in names if name.startswith(top)}
        return result, {path, *read}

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

    def _compile(
        self, path: str, mode: Sequence[str], watched: Watched
    ) -> tuple[Compiled, set[str] | None]:
        """Also give the files that decide the result, or None if something else may."""
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            result, read = self._run_noting_reads(path, [*mode, "-o", f"{folder}/unit.o"], folder)
            has_object = result.status == 0 and "-c" in mode
            symbols = self._symbols(f"{folder}/unit.o") if has_object else {}
        said = self.in_trees_paths(result.err)
        lines: dict[str, list[int]] = {name: [] for name in watched if name in (read or [path])}
        if branching := [name for name in lines if watched[name]]:
            lines |= self._live_lines(path, branching)
        compiled = Compiled(diagnostics.messages(said), lines, **symbols)
        if result.status and not compiled.failed:
            # An error that names no line, such as the assembler's or one about a flag.
            return Compiled([Message("", 0, True, compilers.reason(said))], lines), None
        return compiled, None if "internal compiler error" in said else read

    def compile(self, path: str, mode: Sequence[str], watched: Watched) -> Compiled:
        """Compile one file. The result is cached by the content of all that was read."""
        command = self.prepared.commands[path]
        question = cache.digest(
            self.prepared.digest,
            repr((self.toolchain, path, command, mode, sorted(watched.items()))),
        )
        known: Compiled | None = self.cached.load("compiled", question)
        if known:
            return known
        compiled, read = self._compile(path, mode, watched)
        if read:
            self.cached.store("compiled", question, read, compiled)
        return compiled

    def errors(self, path: str, flags: Sequence[str], text: str | None) -> list[Message]:
        """The front end's errors, for code that is expected to have some. They are cached."""
        command = self.prepared.commands[path]
        question = cache.digest(self.prepared.digest, repr((self.toolchain, command, flags, text)))
        known: tuple[list[Message]] | None = self.cached.load("errors", question + path)
        if known:
            return known[0]
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            result, read = self._run_noting_reads(path, [*FRONT_END, *flags], folder, text)
        found = [m for m in diagnostics.messages(self.in_trees_paths(result.err)) if m.is_error]
        if read:
            self.cached.store("errors", question + path, read, (found,))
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
