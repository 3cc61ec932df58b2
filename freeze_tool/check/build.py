"""Run the build stage: compile with the kernel's flags, and link with only its symbols."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from freeze_tool.check.compiler import (
    WORD_BITS,
    Flavour,
    Job,
    Object,
    Workshop,
    for_preboot,
    freestanding,
    workshop,
)
from freeze_tool.check.declarations import read_declarations, visible
from freeze_tool.check.meaning import MACHINES
from freeze_tool.check.result import StageOutput, merged
from freeze_tool.check.subject import Subject
from freeze_tool.csource import includes
from freeze_tool.kbuild.diagnostics import DIVISION, messages
from freeze_tool.recipe.schema import Budget
from freeze_tool.support import compilers, tools
from freeze_tool.support.errors import Finding
from freeze_tool.support.progress import Progress
from freeze_tool.support.text import count, line_at

# The kernel's bounds checks take a trailing array of one or no element at its word.

_ARRAY_HINT = (
    "If it is indexed past its size, declare it with []: the kernel's UBSAN reports each access."
)
_TRAILING = re.compile(r"struct\b.*\b(\w+)\[([01])\];\n\}[^}]*", re.DOTALL)


def array_finding(subject: Subject, message: str, path: str, line: int) -> Finding:
    """Report a trailing array.

    Upstream builds without strict flexible arrays, so its own are only a warning.
    """
    own = subject.origin(subject.known(path))
    found = Finding(
        "flexible-array", message, path, line, _ARRAY_HINT, "warning" if own else "error"
    )
    return subject.placed(found)


def trailing_arrays(subject: Subject, sources: list[str]) -> Iterator[Finding]:
    tree = visible(subject.tree, sources, subject.sources)
    for entity in read_declarations(tree, sources, MACHINES[0].flags).entities:
        if match := _TRAILING.fullmatch(entity.text):
            lines = tree.get(entity.path, "").split("\n")[entity.line - 1 :]
            field = re.compile(rf"\b{match[1]}\s*\[")
            offset = next((n for n, line in enumerate(lines) if field.search(line)), 0)
            message = f"a struct ends in {match[1]}[{match[2]}], which is not a flexible array"
            yield array_finding(subject, message, entity.path, entity.line + offset)


# Reading what gcc and clang print.

FLOAT_HINT = "Kernel code may not use floating point: compute it in fixed point."
_FRAME = re.compile(r"(?:the frame size of|stack frame size(?: of)?) \(?(\d+)(?:.*'(\w+)[\w.]*')?")
_FLOAT = re.compile(r"(SSE|x87|X87|FP)\w* (register|disabled)|requires .* 'double' type support")


class ReportedFrame(NamedTuple):
    size: int
    function: str
    path: str
    line: int


def _head_of(function: str, text: str, end: int) -> int:
    """gcc reports a frame at the function's closing brace."""
    lines = text.split("\n")[:end]
    head = re.compile(rf"\b{function}\s*\(")
    starts = [n for n, line in enumerate(lines, 1) if line[:1].strip() and head.search(line)]
    return starts[-1] if starts else end


def stack_frames(made: Object, subject: Subject) -> Iterator[ReportedFrame]:
    for said in messages(made.log):
        if frame := _FRAME.match(said.text):
            path, line = subject.known(said.path), said.line
            if not frame[2] and path:
                line = _head_of(said.function, subject.tree[path], line)
            yield ReportedFrame(
                int(frame[1]), frame[2] or said.function, path or made.job.source, line
            )


def compile_findings(made: Object, subject: Subject) -> list[Finding]:
    """Errors and warnings, frame sizes aside."""
    found = []
    for said in messages(made.log):
        path, line, text = said.path, said.line, said.text
        if _FLOAT.search(text):
            found.append(Finding("float", f"floating point: {text}", path, line, FLOAT_HINT))
        elif said.is_error:
            found.append(Finding("compile", text, path, line))
        elif not _FRAME.match(text):
            hint = "A kernel with CONFIG_WERROR stops here."
            found.append(Finding("compile", text, path, line, hint, "warning"))
    if not made.path and not any(finding.severity == "error" for finding in found):
        reason = compilers.reason(made.log)
        kind, hint = ("float", FLOAT_HINT) if _FLOAT.search(reason) else ("compile", "")
        found.append(Finding(kind, reason, made.job.source, hint=hint))
    return list(map(subject.placed, found))


# Linking against nothing but a given list of symbols.

_EXPORTED = re.compile(r"(?m)^__ksymtab_(\w+) ")
_RELOCATED = re.compile(r"(?m)^(?:\w+\.)?([A-Za-z_]\w*)[.\d]* *\|.*\|\.data\.rel[.\w]*$")
_PROBLEM = re.compile(r"(undefined|duplicate) (?:hidden )?symbol: (\S+)")
_SOFT_FLOAT = re.compile(r"__\w*([sdxt]f[23]|[sdxt]f[sdt]i|[sdt]i[sdxt]f|[sdxt]c3)")
_WIDE_DIVISION = re.compile(r"__u?(div|mod|divmod)ti[34]")
_PLACE = re.compile(r">>> (?:referenced by|defined at) (\S+):(\d+)(?: \((.*):\d+\))?\n")
_FUNCTION = re.compile(r"\.o:\((\w+)")
_NARROWER = "Use a shift, a mask or narrower operands."


def exports(shop: Workshop, objects: Sequence[Object]) -> set[str]:
    paths = [made.path for made in objects]
    return set(_EXPORTED.findall(tools.run(["nm", "-Pg", *paths], cwd=shop.root, check=True).out))


def relocations(shop: Workshop, subject: Subject, made: Object) -> Iterator[Finding]:
    """Nothing fixes up addresses before boot, so the stub's link refuses data that holds one."""
    listing = tools.run(["nm", "--format=sysv", made.path], cwd=shop.root, check=True).out
    code = includes.closure(subject.tree, [made.job.source])
    for name in _RELOCATED.findall(listing):
        pattern = re.compile(rf"\b{name}\b[^;=(){{}}]*=")
        uses = ((p, m.start()) for p in code if (m := pattern.search(subject.tree[p])))
        path, offset = next(uses, (made.job.source, 0))
        message = f"{name} holds an address, which the pre-boot stub cannot relocate"
        hint = "Use a switch, or fill it in at run time."
        line = line_at(subject.tree[path], offset)
        yield subject.placed(Finding("relocation", message, path, line, hint))


def _complaints(shop: Workshop, objects: Sequence[Object], offered: Collection[str]) -> list[str]:
    argv = ["ld.lld", "-static", "-e0", "--error-limit=0", "--threads=1", "-o", "/dev/null"]
    argv += [f"--defsym={name}=0x1000" for name in sorted(offered)]
    result = compilers.run([*argv, *(made.path for made in objects)], cwd=shop.root)
    return result.err.split("ld.lld: error: ")[1:] or [result.err] if result.status else []


def _explained(symbol: str, user: str, unit: str, subject: Subject) -> tuple[str, str, str]:
    """The kind, the message and the hint."""
    if DIVISION.fullmatch(symbol) or _WIDE_DIVISION.fullmatch(symbol):
        bits = 64 if DIVISION.fullmatch(symbol) else 128
        hint = _NARROWER
        if bits == 64 and "mod" not in symbol:
            hint = f"{hint} {subject.harness.division_hint}".strip()
        return "division", f"{bits}-bit division in {user}: the kernel has no {symbol}", hint
    if _SOFT_FLOAT.fullmatch(symbol):
        return "float", f"floating point in {user}: the kernel has no {symbol}", FLOAT_HINT
    for owner, symbols in subject.generated.wired.symbols.items():
        if symbol in symbols.defined:
            message = f"{user} uses {symbol}, which {owner} does not export to {unit}"
            return "unexported", message, "Move it to the common code and declare it in a header."
    hint = "Do without it. If every kernel has it, add it to a [[provided]] rule."
    return "undefined", f"{user} needs {symbol}, which the kernel does not give {unit}", hint


def _link_findings(complaint: str, unit: str, subject: Subject) -> Iterator[Finding]:
    problem = _PROBLEM.match(complaint)
    if not problem:
        yield Finding("link", f"{unit} does not link: {complaint.strip().splitlines()[0]}")
        return
    places = [(p[3] or p[1], int(p[2])) for p in _PLACE.finditer(complaint)] or [("", 0)]
    if problem[1] == "duplicate":
        hint = "Make one of them static, or rename it."
        yield Finding("duplicate", f"{problem[2]} is defined twice in {unit}", *places[-1], hint)
        return
    users = _FUNCTION.findall(complaint)
    for index, place in enumerate(places):
        user = users[index] if index < len(users) else unit
        kind, message, hint = _explained(problem[2], user, unit, subject)
        yield Finding(kind, message, *place, hint)


def link_unit(
    shop: Workshop, subject: Subject, unit: str, objects: Sequence[Object], offered: Collection[str]
) -> list[Finding]:
    complaints = _complaints(shop, objects, offered)
    if not complaints:
        return []
    # Line tables cost time, so only the objects at fault get them.
    said = "".join(complaints)
    again = {o: Job(o.job.flavour.plus("-g"), o.job.source) for o in objects if o.path in said}
    rebuilt = shop.build(again.values())
    objects = [rebuilt[again[made]] if made in again else made for made in objects]
    complaints = _complaints(shop, objects, offered) or complaints
    return [subject.placed(f) for text in complaints for f in _link_findings(text, unit, subject)]


# The builds.

# Every frame above this size is reported, so that a new budget needs no new object.
_NOTABLE_FRAME = 256
# The pre-boot unit repeats the decompressor, so each compiler takes one word size.
_PREBOOT = (("gcc", 32), ("clang", 64))


@dataclass(frozen=True)
class _Build:
    flavour: Flavour
    bits: int
    budget: Budget | None
    units: Mapping[str, list[str]]
    """The sources of each thing that is linked."""
    preboot: bool = False

    @property
    def jobs(self) -> list[Job]:
        return [Job(self.flavour, path) for paths in self.units.values() for path in paths]


def _builds(subject: Subject) -> Iterator[_Build]:
    stubs = {p: [p] for m in subject.recipe.module for p in m.preboot if p in subject.tree}
    for family in ("gcc", "clang"):
        for bits in WORD_BITS:
            budgets = [rule for rule in subject.recipe.budget if rule.word_bits == bits]
            budget = min(budgets, key=lambda rule: rule.frame_bytes, default=None)
            notable = max(1, min([_NOTABLE_FRAME, *(rule.frame_bytes for rule in budgets)]))
            flavour = freestanding(family, bits).plus(f"-Wframe-larger-than={notable}")
            yield _Build(flavour, bits, budget, subject.modules)
            if (family, bits) in _PREBOOT:
                yield _Build(for_preboot(flavour), bits, None, stubs, preboot=True)


def _over_budget(frame: ReportedFrame, budget: Budget, subject: Subject) -> Finding:
    message = (
        f"the stack frame of {frame.function} is {frame.size:,} bytes, "
        f"over the budget of {budget.frame_bytes:,}"
    )
    hint = f"Move large locals into a context or a workspace. The rule {budget.id} sets the budget."
    return subject.placed(Finding("stack-frame", message, frame.path, frame.line, hint))


def _over_budgets(
    measured: Sequence[tuple[_Build, ReportedFrame]], subject: Subject
) -> Iterator[tuple[str, Finding]]:
    """The frames that exceed a budget, each with the name of its build.

    Where builds differ, each gives the figure of the one that is furthest over.
    """
    over = [(b, f, b.budget) for b, f in measured if b.budget and f.size > b.budget.frame_bytes]
    ranked = sorted(over, key=lambda each: each[1].size - each[2].frame_bytes)
    worst = {(f.path, f.line or f.function): (f, budget) for _, f, budget in ranked}
    for build, f, _ in over:
        yield build.flavour.name, _over_budget(*worst[f.path, f.line or f.function], subject)


def _link(
    shop: Workshop, subject: Subject, build: _Build, made: Mapping[Job, Object]
) -> Iterator[Finding]:
    """Link each unit alone, as a module, and then all of them together, as built in."""
    provided = {name for rule in subject.recipe.provided for name in rule.symbols}
    objects = {
        unit: [made[Job(build.flavour, path)] for path in paths]
        for unit, paths in build.units.items()
        if paths
    }
    needs = {module.name: module.needs for module in subject.recipe.module}
    found = []
    for unit, own in objects.items():
        below = [item for other in needs.get(unit, ()) for item in objects.get(other, ())]
        offered = provided | (exports(shop, below) if below else set())
        found += link_unit(shop, subject, unit, own, offered)
    if not found and len(objects) > 1 and not build.preboot:
        everything = [item for own in objects.values() for item in own]
        found += link_unit(
            shop, subject, "a kernel with every module built in", everything, provided
        )
    yield from found


def _examine(
    shop: Workshop, subject: Subject, build: _Build, made: Mapping[Job, Object]
) -> tuple[list[Finding], list[ReportedFrame]]:
    """The findings, and the frames that a budget applies to."""
    objects = [made[job] for job in build.jobs]
    found = [finding for item in objects for finding in compile_findings(item, subject)]
    frames = [frame for item in objects for frame in stack_frames(item, subject)]
    if all(item.path for item in objects):
        found += _link(shop, subject, build, made)
        for item in objects if build.preboot else ():
            found += relocations(shop, subject, item)
    return found, frames if build.budget else []


def run_build(subject: Subject, progress: Progress, jobs: int) -> StageOutput:
    builds = list(_builds(subject))
    with workshop(subject.tree, progress, jobs) as shop:
        made = shop.build(job for build in builds for job in build.jobs)
        results = [_examine(shop, subject, build, made) for build in builds]
    found = []
    measured = []
    for build, (findings, own) in zip(builds, results, strict=True):
        found += [(build.flavour.name, finding) for finding in findings]
        measured += [(build, frame) for frame in own]
    found += _over_budgets(measured, subject)
    largest = {
        bits: max((frame.size for build, frame in measured if build.bits == bits), default=0)
        for bits in sorted(WORD_BITS)
    }
    trailing = tools.in_parallel(
        lambda sources: list(trailing_arrays(subject, sources)), subject.modules.values()
    )
    found += [("", finding) for findings in trailing for finding in findings]
    frames = ", ".join(f"{size:,} bytes on {bits}-bit" for bits, size in largest.items() if size)
    summary = f"{count(len(made), 'object')}, {shop.compiled} compiled"
    built = tuple(subject.origin(path) or path for path in subject.sources)
    return StageOutput(
        summary + (f"; largest frame {frames}" if frames else ""), merged(found), built
    )
