"""Run the build stage: compile with the kernel's flags, and link with only its symbols."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from freeze_tool.check import link, messages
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
from freeze_tool.recipe.schema import Budget
from freeze_tool.support import tools
from freeze_tool.support.errors import Finding
from freeze_tool.support.progress import Progress
from freeze_tool.support.text import count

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
    stubs = {p: [p] for m in subject.rules.module for p in m.preboot if p in subject.tree}
    for family in ("gcc", "clang"):
        for bits in WORD_BITS:
            budgets = [rule for rule in subject.rules.budget if rule.word_bits == bits]
            budget = min(budgets, key=lambda rule: rule.frame_bytes, default=None)
            notable = max(1, min([_NOTABLE_FRAME, *(rule.frame_bytes for rule in budgets)]))
            flavour = freestanding(family, bits).plus(f"-Wframe-larger-than={notable}")
            yield _Build(flavour, bits, budget, subject.modules)
            if (family, bits) in _PREBOOT:
                yield _Build(for_preboot(flavour), bits, None, stubs, preboot=True)


def _over_budget(frame: messages.Frame, budget: Budget, subject: Subject) -> Finding:
    message = (
        f"the stack frame of {frame.function} is {frame.size:,} bytes, "
        f"over the budget of {budget.frame_bytes:,}"
    )
    hint = f"Move large locals into a context or a workspace. The rule {budget.id} sets the budget."
    return subject.placed(Finding("stack-frame", message, frame.path, frame.line, hint))


def _over_budgets(
    measured: Sequence[tuple[_Build, messages.Frame]], subject: Subject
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
    provided = {name for rule in subject.rules.provided for name in rule.symbols}
    objects = {
        unit: [made[Job(build.flavour, path)] for path in paths]
        for unit, paths in build.units.items()
        if paths
    }
    needs = {module.name: module.needs for module in subject.rules.module}
    found = []
    for unit, own in objects.items():
        below = [item for other in needs.get(unit, ()) for item in objects.get(other, ())]
        offered = provided | (link.exports(shop, below) if below else set())
        found += link.link(shop, subject, unit, own, offered)
    if not found and len(objects) > 1 and not build.preboot:
        everything = [item for own in objects.values() for item in own]
        found += link.link(
            shop, subject, "a kernel with every module built in", everything, provided
        )
    yield from found


def _examine(
    shop: Workshop, subject: Subject, build: _Build, made: Mapping[Job, Object]
) -> tuple[list[Finding], list[messages.Frame]]:
    """The findings, and the frames that a budget applies to."""
    objects = [made[job] for job in build.jobs]
    found = [finding for item in objects for finding in messages.compile_findings(item, subject)]
    frames = [frame for item in objects for frame in messages.stack_frames(item, subject)]
    if all(item.path for item in objects):
        found += _link(shop, subject, build, made)
        for item in objects if build.preboot else ():
            found += link.relocations(shop, subject, item)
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
