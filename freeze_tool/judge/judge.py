"""Whether a library compiles in a tree: each unit with the headers and flags that it will get."""

import posixpath
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from freeze_tool.judge import messages
from freeze_tool.judge.compiler import Compiler, compiler_for
from freeze_tool.judge.prepare import OTHER_TOOLCHAIN, CannotJudge, Prepared, Request, prepare
from freeze_tool.judge.stub import Stub, find_stub
from freeze_tool.kbuild import diagnostics, toolchain
from freeze_tool.kbuild.build import WHOLE_TREE, is_whole
from freeze_tool.kbuild.diagnostics import Message, foremost
from freeze_tool.kbuild.toolchain import Toolchain
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.recipe.schema import Module
from freeze_tool.support import tools
from freeze_tool.support.errors import Finding, FreezeError
from freeze_tool.support.progress import Progress
from freeze_tool.support.text import Tree, count

# The front end alone, as generating code takes twenty times as long. `verify` does that.
_FLAGS = ("-fsyntax-only", "-fno-diagnostics-color")


@dataclass(frozen=True)
class Judgement:
    """How a result was judged."""

    real_headers: bool
    arch: str = ""
    toolchain: str = ""
    units: tuple[str, ...] = ()
    reason: str = ""
    """Why only the stand-ins were used."""
    hint: str = ""

    def __str__(self) -> str:
        if self.real_headers:
            units = count(len(self.units), "unit")
            return f"the tree's own headers and flags: {units}, {self.toolchain}, {self.arch}"
        return f"stand-in headers only, which do not show that it compiles: {self.reason}"

    def as_json(self) -> dict[str, object]:
        return {"headers": "tree" if self.real_headers else "stand-ins", **vars(self)}


@dataclass(frozen=True)
class Library:
    """A copy of a library, as kbuild sees it."""

    folder: str
    modules: Sequence[Module]
    sources: Sequence[str]
    """The C files that are compiled."""
    files: Tree
    """All that it has."""
    untouched: Collection[str] = ()
    """Those of `sources` that read no file which changes, and so need no compiling."""


def request_for(library: Library, stub: Stub | None) -> Request:
    sources = {library.folder.rstrip("/"): sorted(library.sources)}
    options = [f"{module.config}=m!?" for module in library.modules]
    if stub:
        sources[posixpath.dirname(stub.path)] = [stub.path]
        options += stub.options
    return Request(sources, options)


def _compile(compiler: Compiler, units: Sequence[str]) -> Mapping[str, list[Message]]:
    def one(path: str) -> list[Message]:
        result = compiler.run(path, *_FLAGS)
        found = diagnostics.messages(result.err.replace(f"{compiler.source}/", ""))
        if result.status and not any(message.is_error for message in found):
            reason = result.err.strip().split("\n")[0]
            raise CannotJudge(f"the compiler failed on {path}: {reason}", OTHER_TOOLCHAIN)
        return found

    return dict(zip(units, tools.in_parallel(one, units), strict=True))


def _distinct(found: Mapping[str, list[Message]]) -> list[Message]:
    """A message about a header comes from every unit that includes it."""
    every = (message for unit in found.values() for message in unit)
    return list({(*message[:4], message.notes): message for message in every}.values())


def _new_messages(
    found: Mapping[str, list[Message]], before: KernelTree, prepared: Prepared, library: Library
) -> list[Message]:
    """The errors, and the warnings that the tree did not have."""
    units = [path for path in found if before.exists(path)]
    with compiler_for(before, prepared) as compiler:
        old = _distinct(_compile(compiler, units))
    errors = {message[:4] for message in _distinct(found) if message.is_error}
    for message in old:
        is_librarys = any(line.path in library.files for line in (message, *message.notes))
        if message[:4] in errors and not is_librarys:
            place = f"{message.path}:{message.line}"
            raise CannotJudge(f"its headers fail at {place}: {message.text}", OTHER_TOOLCHAIN)
    # Lines move and files are renamed, so a warning is known by its words.
    known = Counter(message.text for message in old if not message.is_error)
    new = []
    for message in _distinct(found):
        if not message.is_error and known[message.text]:
            known[message.text] -= 1
        else:
            new.append(message)
    return new


def _as_findings(
    new: Sequence[Message],
    found: Mapping[str, list[Message]],
    compiler: Compiler,
    library: Library,
    own_names: Collection[str],
) -> list[Finding]:
    @cache
    def macros_of(unit: str) -> Mapping[str, messages.Defined]:
        output = compiler.run(unit, "-E", "-dD").out
        return messages.macros_in(output.replace(f"{compiler.source}/", ""))

    findings = []
    for message in new:
        unit = next(unit for unit, said in found.items() if message in said)
        findings.append(messages.as_finding(message, library.files, macros_of(unit), own_names))
    # After a clash the compiler has lost its way, and its other errors only hide the cause.
    clashes: dict[str, Finding] = {}
    for finding in findings:
        if finding.kind == "clash":
            clashes.setdefault(finding.message, finding)
    return foremost(list(clashes.values()) or list(dict.fromkeys(findings)))


def _with_stub(tree: KernelTree, stub: Stub | None) -> KernelTree:
    return tree.overlaid({stub.path: stub.text}) if stub else tree


def _judge(
    before: KernelTree,
    after: KernelTree,
    library: Library,
    own_names: Callable[[], Collection[str]],
    chosen: Toolchain,
    progress: Progress,
) -> tuple[Judgement, list[Finding]]:
    stub = find_stub(after, chosen.arch, library.files)
    prepared = prepare(after, chosen, request_for(library, stub), progress)
    progress("compiling with the tree's own headers")
    units = [path for path in prepared.commands if path not in library.untouched]
    findings = []
    with compiler_for(_with_stub(after, stub), prepared) as compiler:
        found = _compile(compiler, units)
        if any(found.values()):
            new = _new_messages(found, _with_stub(before, stub), prepared, library)
            findings = _as_findings(new, found, compiler, library, own_names())
    return Judgement(True, chosen.arch.name, chosen.label, tuple(units)), findings


def judge(
    before: KernelTree,
    after: KernelTree,
    library: Library,
    own_names: Callable[[], Collection[str]],
    progress: Progress,
) -> tuple[Judgement, list[Finding]]:
    """Findings are in the kernel's paths and lines. `own_names` are upstream's own identifiers.

    Where the tree cannot be the judge, the judgement says why.
    """
    if not is_whole(after):
        return Judgement(False, reason="the tree is not whole", hint=WHOLE_TREE), []
    try:
        chosen = toolchain.choose()[0]
    except FreezeError as error:
        return Judgement(False, reason=error.message, hint=error.hint), []
    try:
        return _judge(before, after, library, own_names, chosen, progress)
    except CannotJudge as error:
        if f"{library.folder}Makefile" in error.message:
            return Judgement(False, reason=error.message), [Finding("make", error.message)]
        # Nobody chose this, as one chooses a partial tree, so it must not pass unseen.
        message = f"the tree's own headers were not used, as {error.message}"
        warning = Finding("not-judged", message, hint=error.hint, severity="warning")
        return Judgement(False, reason=error.message, hint=error.hint), [warning]
