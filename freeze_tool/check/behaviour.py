"""The behaviour stage: the wrapper API under the sanitizers, with assertions on."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from freeze_tool.check import crashes, flavours, programs, samples
from freeze_tool.check.compiler import workshop
from freeze_tool.check.result import Outcome, merged
from freeze_tool.check.subject import Subject
from freeze_tool.libraries.program import Program
from freeze_tool.support import tools
from freeze_tool.support.errors import Finding, FreezeError
from freeze_tool.support.progress import Progress
from freeze_tool.support.text import count

CPU_SECONDS = 30
_WALL_SECONDS = 600


def _refused_by_program(folder: Path, subject: Subject, program: Program) -> Iterator[Finding]:
    """Each frame is named for the function that wrote it."""
    for frame in sorted(folder.glob(f"*{program.suffix}")):
        dictionary = folder.parent / "dictionary" if "dict" in frame.stem else None
        if why := samples.refusal(program, frame, folder / "plain", dictionary):
            message = f"the {program.name} program cannot read what {frame.stem} writes: {why}"
            place = crashes.place_of(frame.stem, subject)
            yield subject.placed(Finding("wrong-result", message, *place))


def _try(subject: Subject, program: Path, case: str) -> list[Finding]:
    folder = program.with_name(f"{program.name}-{case}")
    if case == subject.harness.image_case:
        samples.write_image(program.parent, subject.program)
    result = programs.start(program, [case, str(CPU_SECONDS)], folder, _WALL_SECONDS)
    found = crashes.findings(result, folder, subject)
    if case == subject.harness.writing_case and subject.program and not result.status:
        found += _refused_by_program(folder, subject, subject.program)
    steps = re.findall(r"(?m)^DOING (?!done)(.*)", result.err)[-1:] if result.status else []
    context = ": ".join([case.replace("_", " "), *steps])
    return [replace(f, message=f"{f.message} (in the case {context})") for f in found]


def _check_it_starts(program: Path, name: str) -> None:
    result = programs.start(program, ["nothing", "0"], program.with_name("start"), _WALL_SECONDS)
    if result.status:
        said = result.err.strip().partition("\n")[0] or f"status {result.status}"
        raise FreezeError(
            f"{name} cannot run on this machine: {said}",
            "Lift any `ulimit -v`, or try `sysctl vm.mmap_rnd_bits=28`. --stage leaves it out.",
        )


def run(subject: Subject, progress: Progress, jobs: int) -> Outcome:
    harness = subject.harness
    address, memory = flavours.address(harness.flags), flavours.memory(harness.flags)
    plans = {f: programs.jobs(subject, f, "check/cases.c") for f in (address, memory)}
    found: list[tuple[str, Finding]] = []
    with workshop(subject.tree, progress, jobs) as shop:
        made = shop.build(job for plan in plans.values() for job in plan)
        ready = {}
        for flavour, plan in plans.items():
            program = programs.assemble(shop, subject, [made[j] for j in plan], flavour.compiler)
            if isinstance(program, Path):
                ready[flavour] = program
            else:
                found += [(flavour.name, finding) for finding in program]
        if found:
            return Outcome("it does not build with assertions on", merged(found))
        samples.write_small(shop.root, subject.program)
        for flavour, program in ready.items():
            _check_it_starts(program, flavour.name)
        # With a broken assert(), every other case would fail at its first assertion.
        first = [harness.assertion_case] if harness.assertion_case else []
        for case in first:
            if broken := _try(subject, ready[address], case):
                return Outcome("assert() is broken", tuple(broken))
        # The image has nothing to tell MSan that a small frame does not.
        every = [(flavour, case) for case in harness.cases for flavour in ready]
        runs = [run for run in every if run != (memory, harness.image_case)]
        progress("running the cases under each sanitizer")
        with tools.workers(jobs) as pool:
            results = pool.map(lambda run: _try(subject, ready[run[0]], run[1]), runs)
            for (flavour, _), findings in zip(runs, results, strict=True):
                found += [(flavour.name, finding) for finding in findings]
                if any(finding.kind == "timeout" for finding in findings):
                    break  # The other cases would each take as long to say the same.
    return Outcome(
        f"{count(len(first) + len(harness.cases), 'case')} under ASan, UBSan and MSan",
        merged(found),
        repeatable=all(finding.kind != "timeout" for _, finding in found),
    )
