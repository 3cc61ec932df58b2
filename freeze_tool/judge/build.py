"""Compile a tree in one configuration, and hold what the compiler says against the old tree."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from tempfile import mkdtemp

from freeze_tool.judge import messages
from freeze_tool.judge.compiler import EXACT, FRONT_END, QUICK, Compiled, Compiler, Watched
from freeze_tool.judge.patched import Patched
from freeze_tool.judge.prepare import OTHER_TOOLCHAIN, CannotJudge, Configuration, Kbuild
from freeze_tool.judge.stub import find_stub
from freeze_tool.kbuild.diagnostics import Message, foremost
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.support import tools
from freeze_tool.support.errors import Finding

CHANGE_THE_CALLER = "This caller does not fit the new library. Change it in the tree."
# A compiler calls these for what the processor cannot do, and the kernel has only a few of them.
FROM_LIBGCC = re.compile(r"__[a-z]+[sdtx][if]\d?|__aeabi_\w+")


class Build:
    """One tree in one configuration: the library, the pre-boot unit and the callers."""

    def __init__(
        self,
        kbuild: Kbuild,
        tree: KernelTree,
        library: Collection[str],
        headers: Collection[str],
        asked: Configuration,
        scratch: Path,
    ) -> None:
        stub = find_stub(tree, asked.toolchain.arch, library)
        self.stubs = tuple(filter(tree.exists, (*asked.stubs, *([stub.path] if stub else []))))
        self.callers = tuple(p for p in asked.callers if tree.exists(p) and p not in self.stubs)
        asked = replace(
            asked,
            options=(*asked.options, *(stub.options if stub else ())),
            callers=self.callers,
            wrappers=tuple(filter(tree.exists, asked.wrappers)),
            stubs=self.stubs,
        )
        self.prepared = kbuild.prepare(tree, asked)
        compiled = tree.overlaid({stub.path: stub.text}) if stub else tree
        folder = Path(mkdtemp(dir=scratch))
        cached = kbuild.cache_of(compiled)
        self.compiler = Compiler(cached, asked.toolchain, self.prepared, folder, headers)
        self.sources = [
            path
            for path in self.prepared.commands
            if path.startswith(asked.folder) or path in library or path in asked.wrappers
        ]
        self.units: dict[str, Compiled] = {}
        self.may_need_libgcc = False
        """The quick compile did. Here the optimiser may spare it, but not on every machine."""
        self._watched: Watched = {}

    def has(self, option: str) -> bool:
        """Whether an option is on. `MODULE` is on if the library is built as modules."""
        if option == "MODULE":
            return any("-DMODULE" in self.prepared.commands[path] for path in self.sources[:1])
        return option in self.prepared.config

    def _compile(self, path: str) -> Compiled:
        if path in self.stubs:
            return self.compiler.compile(path, FRONT_END, self._watched)
        if path in self.sources:
            quick = self.compiler.compile(
                path, QUICK[self.compiler.toolchain.arch.bits], self._watched
            )
            if any(map(FROM_LIBGCC.fullmatch, quick.needs)):
                self.may_need_libgcc = True
            if not quick.messages:
                return quick
        return self._compile_exactly(path)

    def _compile_exactly(self, path: str) -> Compiled:
        return self.compiler.compile(path, EXACT, self._watched)

    def compile(self, paths: Iterable[str], watched: Watched | None = None) -> None:
        """Compile those of `paths` that kbuild builds here. The results are in `units`."""
        self._watched = watched or {}
        wanted = [p for p in paths if p in self.prepared.commands and p not in self.units]
        # The library's files are quick, and so best fill the cores at the end.
        ordered = sorted(wanted, key=self.sources.__contains__)
        results = dict(zip(ordered, tools.in_parallel(self._compile, ordered), strict=True))
        self.units.update((path, results[path]) for path in wanted)

    def compile_exactly(self, paths: Sequence[str]) -> None:
        self.units.update(zip(paths, tools.in_parallel(self._compile_exactly, paths), strict=True))

    def messages(self, units: Iterable[str]) -> dict[Message, str]:
        """Each message once, with the first of `units` that gave it."""
        found: dict[object, tuple[Message, str]] = {}
        for unit in (unit for unit in units if unit in self.units):
            for message in self.units[unit].messages:
                found.setdefault((*message[:4], message.notes), (message, unit))
        return dict(found.values())


@dataclass
class Comparison:
    """The tree after the patch in one configuration, and on demand the tree before it."""

    kbuild: Kbuild
    patched: Patched
    asked: Configuration
    scratch: Path
    is_first: bool
    """The first configuration is the user's own, so it must build whatever it did before."""

    def _build(self, tree: KernelTree, library: Collection[str]) -> Build:
        headers = self.patched.headers_outside
        return Build(self.kbuild, tree, library, headers, self.asked, self.scratch)

    @cached_property
    def after(self) -> Build:
        return self._build(self.patched.after, self.patched.new)

    @cached_property
    def before(self) -> Build:
        return self._build(self.patched.before, self.patched.old)

    def compile(self, only: Collection[str] = ()) -> list[Finding]:
        """The errors, and the warnings that the tree did not have, in all units or `only` some."""
        after, patched = self.after, self.patched
        stretches = (*patched.to_compile, *patched.for_architectures)
        watched = {each.path: False for each in stretches}
        watched |= {each.path: True for each in stretches if each.conditions}
        after.compile(only or after.prepared.commands, watched)
        said = after.messages([*after.sources, *after.stubs, *after.callers])
        if not said:
            return []
        # Code moves between the library's files, so all of those are compared.
        noisy = set(said.values())
        self.before.compile(noisy.union(self.before.sources if noisy & {*after.sources} else ()))
        old = self.before.messages(self.before.units)
        # Lines move and files are renamed, so a message is known by its words.
        known = Counter((message.is_error, message.text) for message in old)
        new, warnings = {}, []
        for message, unit in said.items():
            known[message.is_error, message.text] -= 1
            if known[message.is_error, message.text] < 0:
                new[message] = unit
            elif message.is_error and self.is_first and unit not in after.callers:
                self._refuse_foreign_error(message, unit)
                new[message] = unit
            elif message.is_error and unit not in after.callers:
                text = f"this did not compile before the patch either: {message.text}"
                place = message.path, message.line
                warnings.append(Finding("not-compiled", text, *place, severity="warning"))
        # An error often brings warnings in its unit that only follow from it.
        broken = {unit for message, unit in new.items() if message.is_error}
        told = {each: unit for each, unit in new.items() if each.is_error or unit not in broken}
        return self._as_findings(told) or warnings[:1]

    def _refuse_foreign_error(self, message: Message, unit: str) -> None:
        """An old error outside the library says that this compiler does not suit the tree."""
        if not any(line.path in self.patched.new for line in (message, *message.notes)):
            place = f"{message.path}:{message.line}" if message.line else unit
            problem = f"the tree does not compile here even without the patch: {place}: "
            raise CannotJudge(problem + message.text, OTHER_TOOLCHAIN)

    def _as_findings(self, new: Mapping[Message, str]) -> list[Finding]:
        compiler, patched = self.after.compiler, self.patched

        @cache
        def macros_of(unit: str) -> Mapping[str, messages.Defined]:
            return messages.macros_in(compiler.in_trees_paths(compiler.run(unit, "-E", "-dD").out))

        names = patched.upstreams_names() if new else ()
        findings = []
        for message, unit in new.items():
            if message.path in patched.callers and unit not in self.after.sources:
                place = message.path, message.line
                findings.append(Finding("caller", message.text, *place, CHANGE_THE_CALLER))
            else:
                placed = message if message.path else message._replace(path=unit)
                findings.append(messages.as_finding(placed, patched.new, macros_of(unit), names))
        # After a clash the compiler has lost its way, and its other errors only hide the cause.
        clashes: dict[str, Finding] = {}
        for finding in findings:
            if finding.kind == "clash":
                clashes.setdefault(finding.message, finding)
        return foremost(list(clashes.values()) or list(dict.fromkeys(findings)))

    def check_objects(self) -> Iterator[Finding]:
        """Whether the Makefiles, as kbuild reads them, list what the patch meant them to."""
        after, patched = self.after, self.patched
        makefile = f"{self.asked.folder}Makefile"
        for name in after.prepared.others:
            is_assembly = patched.after.exists(f"{name[:-2]}.S")
            # One that had no source before either is made by a rule of the Makefile's own.
            if not is_assembly and name not in self.before.prepared.others:
                yield Finding("make", f"kbuild wants {name}, which has no source", makefile)
        if not self.is_first:
            return
        folders = set(map(posixpath.dirname, after.sources))
        for path in sorted({*patched.sources} - {*after.sources, *patched.old}):
            if posixpath.dirname(path) in folders:
                hint = f"Add it to {makefile}, beside its neighbours, in the tree."
                yield Finding("make", "kbuild does not build this new source", path, hint=hint)
        if any(not path.endswith((".c", ".h")) for path in patched.changed):
            for path in sorted({*self.before.sources} - {*after.sources}):
                if path in patched.new and len(patched.includers[path]) == 1:
                    yield Finding("make", f"kbuild no longer builds {path}", makefile)
