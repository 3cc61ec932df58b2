"""Run the behaviour and fuzz stages, which call the wrapper API under the sanitizers."""

import re
import signal
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache as memoised
from pathlib import Path
from typing import NamedTuple

from freeze_tool.check.build import array_finding, compile_findings
from freeze_tool.check.compiler import (
    Flavour,
    Job,
    Object,
    Workshop,
    hosted,
    with_asan,
    with_fuzzer,
    with_msan,
    workshop,
)
from freeze_tool.check.harness import (
    compressed,
    decoding_problem,
    noise_sample,
    text_sample,
    write_image,
    write_small,
)
from freeze_tool.check.result import StageOutput, merged
from freeze_tool.check.subject import Subject
from freeze_tool.libraries.program import Program
from freeze_tool.support import cache, compilers, files, tools
from freeze_tool.support.errors import Finding, FreezeError
from freeze_tool.support.progress import Progress
from freeze_tool.support.text import Tree, count, line_at

_COMMON = "allocator_may_return_null=0:handle_abort=0:color=never:symbolize=1"
_ENVIRONMENT = {
    # The harness itself stops at the first report, unless it is tracing a wrong byte.
    "ASAN_OPTIONS": f"{_COMMON}:detect_leaks=0:halt_on_error=0:suppress_equal_pcs=0"
    ":quarantine_size_mb=16:max_malloc_fill_size=4096",
    "UBSAN_OPTIONS": f"{_COMMON}:print_stacktrace=1",
    "MSAN_OPTIONS": _COMMON,
    "LD_PRELOAD": None,
}


def program_jobs(subject: Subject, flavour: Flavour, main: str) -> list[Job]:
    shared = [f"check/{name}" for name in subject.harness.sources]
    return [
        *(Job(flavour, path) for path in (*subject.sources, *shared, main)),
        Job(flavour.plus("-O2"), "check/runtime.c"),
        Job(hosted(flavour), "check/host.c"),
    ]


def assemble(
    shop: Workshop, subject: Subject, objects: Sequence[Object], name: str
) -> Path | list[Finding]:
    """The program, or why the sources do not make one."""
    if broken := [made for made in objects if not made.path]:
        if broken[0].job.source == "check/host.c":
            problem = f"the harness does not compile: {broken[0].log.strip().splitlines()[0]}"
            raise FreezeError(problem, "Install libc's headers (on Debian: libc6-dev).")
        return [finding for made in broken for finding in compile_findings(made, subject)]
    flavour = objects[0].job.flavour
    flags = [flag for flag in flavour.flags if flag.startswith("-fsanitize=")]
    argv = [flavour.compiler, *flags, "-fuse-ld=lld", "-o", name, *(o.path for o in objects)]
    result = compilers.run(argv, cwd=shop.root)
    if not result.status:
        return shop.root / name
    said = [line.removeprefix("ld.lld: error: ") for line in result.err.strip().split("\n")]
    if problems := [line for line in said if line.startswith(("undefined sym", "duplicate sym"))]:
        hint = "The build stage names the place."
        return [Finding("link", f"with assertions on, {line}", hint=hint) for line in problems]
    hint = "`freeze doctor` says what is missing."
    raise FreezeError(f"cannot link for {flavour.name}: {said[0]}", hint)


@memoised
def _launcher() -> tuple[str, ...]:
    """The words that start a program without address randomisation, where that is allowed.

    Older sanitizers crash at random where the kernel randomises 32 bits of each address.
    """
    usable = tools.find("setarch") and not tools.run(["setarch", "-R", "true"]).status
    return ("setarch", "-R") if usable else ()


def run_program(
    program: Path,
    words: Sequence[str | Path],
    folder: Path,
    timeout: float,
    environment: Mapping[str, str] | None = None,
) -> tools.Result:
    folder.mkdir(exist_ok=True)
    argv = [*_launcher(), program, *words]
    return tools.run(argv, cwd=folder, env=_ENVIRONMENT | dict(environment or {}), timeout=timeout)


# What the harness and the sanitizers print.

_FRAME = re.compile(r"(?m)^\s+#(\d+) 0x\w+ in (\w+)\S* (.+?):(\d+)(?::\d+)?$")
_UNDEFINED = re.compile(r"(?m)^(.+?):(\d+):\d+: runtime error: (.*)")
_SANITIZER = re.compile(r"(?:ERROR|WARNING): (\w+Sanitizer|libFuzzer): ([\w-]+(?: signal)?)")
_TRAILING = re.compile(r"index \d+ out of bounds for type '[^']*\[[01]\]'")
_ASSERT = re.compile(r"(?m)^ASSERT (.+):(\d+)$")
_FAULT = re.compile(r"(?m)^FAULT (\w+) (.*)$")


class _Call(NamedTuple):
    function: str
    path: str
    line: int


def _stack(report: str, subject: Subject) -> list[_Call]:
    """The first stack in a report, from the innermost function of the library's."""
    frames: list[_Call] = []
    depth = -1
    for number, function, spelt, line in _FRAME.findall(report):
        if int(number) <= depth:
            break
        depth = int(number)
        if (path := subject.known(spelt)) in subject.generated.files:
            frames.append(_Call(function, path, int(line)))
    return [frame for frame in frames if subject.origin(frame.path)] or frames


def _chain(stack: list[_Call]) -> str:
    return ", called from ".join(frame.function for frame in stack[:3])


def _definition(name: str, subject: Subject) -> tuple[str, int, str] | None:
    """The path, line and body of a function whose braces close in the first column."""
    pattern = re.compile(rf"(?m)^(?:\w[^\n;(]*[ *])?{name}\s*\([^;{{]*\{{((?s:.*?))^\}}")
    for path in subject.sources:
        if name in subject.tree[path] and (match := pattern.search(subject.tree[path])):
            return path, line_at(subject.tree[path], match.start()), match[1]
    return None


def assert_shim(owned: Tree) -> tuple[str, int]:
    for path, text in owned.items():
        if match := re.search(r"#\s*define\s+assert\b", text):
            return path, line_at(text, match.start())
    return "", 0


def place_of(wrapper: str, subject: Subject) -> tuple[str, int]:
    """The function of upstream's that a wrapper hands its work to, else the wrapper."""
    if wrapper == "assert":
        return assert_shim(subject.generated.wired.files)
    if not (own := _definition(wrapper, subject)):
        return "", 0
    last = re.findall(r"\breturn\b[^;]*?\b([A-Z]\w+)\s*\(", own[2])[-1:]
    return ((last and _definition(last[0], subject)) or own)[:2]


def _frame_is_bad(folder: Path, program: Program) -> bool:
    """Whether the library's program, too, cannot get the original out of the kept frame."""
    frame, dictionary = folder / f"suspect{program.suffix}", folder / "suspect.dictionary"
    if not frame.exists():
        return False
    used = dictionary if dictionary.exists() else None
    return bool(decoding_problem(program, frame, folder / "suspect", used))


def _fault(function: str, what: str, log: str, folder: Path, subject: Subject) -> Finding:
    program, harness = subject.program, subject.harness
    if program and _frame_is_bad(folder, program):
        function = harness.compressors.get(function, harness.compressor or function)
        message = "the compressor writes a frame that does not hold its input"
        hint = f"The {program.name} program agrees, so the decoder is not at fault."
        return Finding("wrong-result", message, *place_of(function, subject), hint)
    if stack := _stack(log.partition("\nWRITER\n")[2], subject):
        message = f"{function} {what}; it was written by {_chain(stack)}"
        return Finding("wrong-result", message, stack[0].path, stack[0].line)
    return Finding("wrong-result", f"{function} {what}", *place_of(function, subject))


def _findings(result: tools.Result, folder: Path, subject: Subject) -> Iterator[Finding]:
    log = result.err
    if trouble := re.search(r"(?m)^TROUBLE (.*)", log):
        raise FreezeError(
            f"the harness could not go on: {trouble[1]}", "Free some memory or space."
        )
    if unknown := re.search(r"(?m)^UNKNOWN (.*)", log):
        raise FreezeError(
            f"the recipe's check/cases.c has no case {unknown[1]}",
            "Add it there, or take it out of commands/check.toml.",
        )
    before = log.partition("WATCHING\n")[0]
    for match in _UNDEFINED.finditer(before):
        if not _TRAILING.match(match[3]):
            stack = _stack(before[match.end() :], subject)
            place = stack[0][1:] if stack else (match[1], int(match[2]))
            yield Finding("undefined-behaviour", f"UBSan: {match[3]}", *place)
    if failed := _ASSERT.search(before):
        path, line = subject.known(failed[1]), int(failed[2])
        code = subject.tree[path].split("\n")[line - 1].strip() if path else ""
        yield Finding("assertion", f"an assertion fails: {code}", failed[1], line)
    elif fault := _FAULT.search(log):
        yield _fault(fault[1], fault[2], log, folder, subject)
    elif "\nHANG\n" in f"\n{log}":
        stack = _stack(log.rpartition("HANG\n")[2], subject)
        message = "it does not finish" + (f", and was in {_chain(stack)}" if stack else "")
        yield Finding("timeout", message, *(stack[0][1:] if stack else ("", 0)))
    elif report := _SANITIZER.search(before):
        stack = _stack(before[report.end() :], subject)
        message = f"{report[1]}: {report[2]}" + (f" in {_chain(stack)}" if stack else "")
        yield Finding("memory", message, *(stack[0][1:] if stack else ("", 0)))


def crash_findings(result: tools.Result, folder: Path, subject: Subject) -> list[Finding]:
    """The findings of one run in `folder`. A run that ends badly always gives an error."""
    found = list(map(subject.placed, _findings(result, folder, subject)))
    if result.timed_out and not found:
        found.append(Finding("timeout", "it does not finish"))
    elif result.status == -signal.SIGKILL and not found:
        raise FreezeError("the harness was killed", "It may have run out of memory.")
    elif result.status and not found:
        last = result.err.strip().rpartition("\n")[2]
        found.append(Finding("crash", f"the harness ends with status {result.status}: {last}"))
    return found + [
        array_finding(subject, f"UBSan: {match[3]}", match[1], int(match[2]))
        for match in _UNDEFINED.finditer(result.err)
        if _TRAILING.match(match[3])
    ]


# The behaviour stage runs the recipe's cases, with assertions on.

CPU_SECONDS = 30
_WALL_SECONDS = 600


def _refused_by_program(folder: Path, subject: Subject, program: Program) -> Iterator[Finding]:
    """Have the library's own program read each frame that a case wrote.

    Each frame is named for the function that wrote it.
    """
    for frame in sorted(folder.glob(f"*{program.suffix}")):
        dictionary = folder.parent / "dictionary" if "dict" in frame.stem else None
        if why := decoding_problem(program, frame, folder / "plain", dictionary):
            message = f"the {program.name} program cannot read what {frame.stem} writes: {why}"
            place = place_of(frame.stem, subject)
            yield subject.placed(Finding("wrong-result", message, *place))


def _try(subject: Subject, program: Path, case: str) -> list[Finding]:
    folder = program.with_name(f"{program.name}-{case}")
    if case == subject.harness.image_case:
        write_image(program.parent, subject.program)
    result = run_program(program, [case, str(CPU_SECONDS)], folder, _WALL_SECONDS)
    found = crash_findings(result, folder, subject)
    if case == subject.harness.writing_case and subject.program and not result.status:
        found += _refused_by_program(folder, subject, subject.program)
    steps = re.findall(r"(?m)^DOING (?!done)(.*)", result.err)[-1:] if result.status else []
    context = ": ".join([case.replace("_", " "), *steps])
    return [replace(f, message=f"{f.message} (in the case {context})") for f in found]


def _check_it_starts(program: Path, name: str) -> None:
    result = run_program(program, ["nothing", "0"], program.with_name("start"), _WALL_SECONDS)
    if result.status:
        said = result.err.strip().partition("\n")[0] or f"status {result.status}"
        raise FreezeError(
            f"{name} cannot run on this machine: {said}",
            "Lift any `ulimit -v`, or try `sysctl vm.mmap_rnd_bits=28`. --stage leaves it out.",
        )


def run_behaviour(subject: Subject, progress: Progress, jobs: int) -> StageOutput:
    harness = subject.harness
    address, memory = with_asan(harness.flags), with_msan(harness.flags)
    plans = {f: program_jobs(subject, f, "check/cases.c") for f in (address, memory)}
    found: list[tuple[str, Finding]] = []
    with workshop(subject.tree, progress, jobs) as shop:
        made = shop.build(job for plan in plans.values() for job in plan)
        ready = {}
        for flavour, plan in plans.items():
            program = assemble(shop, subject, [made[j] for j in plan], flavour.compiler)
            if isinstance(program, Path):
                ready[flavour] = program
            else:
                found += [(flavour.name, finding) for finding in program]
        if found:
            return StageOutput("it does not build with assertions on", merged(found))
        write_small(shop.root, subject.program)
        for flavour, program in ready.items():
            _check_it_starts(program, flavour.name)
        # With a broken assert(), every other case would fail at its first assertion.
        first = [harness.assertion_case] if harness.assertion_case else []
        for case in first:
            if broken := _try(subject, ready[address], case):
                return StageOutput("assert() is broken", tuple(broken))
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
    return StageOutput(
        f"{count(len(first) + len(harness.cases), 'case')} under ASan, UBSan and MSan",
        merged(found),
        repeatable=all(finding.kind != "timeout" for _, finding in found),
    )


# The fuzz stage runs libFuzzer on each of the recipe's targets.

_SLOW_INPUT = 30
_FUZZ_ENVIRONMENT = {"ASAN_OPTIONS": "detect_leaks=0:color=never:quarantine_size_mb=16"}


def _seeds(kind: str, program: Program | None) -> list[bytes]:
    text = text_sample(4000)
    if kind == "text" or program is None:
        # A target may take its choices, such as the level, from the first two bytes.
        return [bytes([n, n * 11 % 64]) + text[: 100 * n + 20] for n in range(28)]
    plains = (text, text[:200], noise_sample(100), bytes(5000))
    return [compressed(program, words, p) for p in plains for words in program.seeds]


def _fuzz(
    subject: Subject, program: Path, seconds: int, artifacts: Path
) -> tuple[list[Finding], int]:
    """The findings, and how many inputs were tried. Old reproducers are tried first."""
    target = program.name
    folder, seeds = (program.with_name(f"{target}-{part}") for part in ("run", "seeds"))
    seeds.mkdir()
    old = [path.read_bytes() for path in sorted(artifacts.glob(f"{target}-*")) if path.is_file()]
    fresh = _seeds(subject.harness.fuzz[target], subject.program)
    for number, data in enumerate((*old, *fresh)):
        (seeds / str(number)).write_bytes(data)
    words = [f"-max_total_time={seconds}", f"-timeout={_SLOW_INPUT}", "-max_len=8192"]
    words += ["-print_final_stats=1", "-verbosity=0", "-exact_artifact_path=reproducer"]
    corpus = cache.claim(cache.root() / "check-corpus" / f"{subject.recipe.name}-{target}")
    corpus.mkdir(parents=True, exist_ok=True)
    result = run_program(
        program, [*words, corpus, seeds], folder, 3 * seconds + 600, _FUZZ_ENVIRONMENT
    )
    found = crash_findings(result, folder, subject)
    if (folder / "reproducer").exists():
        data = (folder / "reproducer").read_bytes()
        kept = artifacts / f"{target}-{cache.digest(data)[:16]}"
        files.write_whole(kept, data)
        hint = f"The input is kept as {kept}. Each later run with that folder tries it first."
        found = [replace(f, hint=hint) if f.severity == "error" else f for f in found]
    tried = re.search(r"number_of_executed_units: (\d+)", result.err)
    return found, int(tried[1]) if tried else 0


def run_fuzz(
    subject: Subject, progress: Progress, jobs: int, seconds: int, artifacts: Path | None
) -> StageOutput:
    """Fuzz each of the recipe's targets for `seconds`."""
    folder = artifacts.absolute() if artifacts else cache.claim(cache.root() / "check-reproducers")
    targets, flavour = subject.harness.fuzz, with_fuzzer(subject.harness.flags)
    plans = {name: program_jobs(subject, flavour, f"check/fuzz_{name}.c") for name in targets}
    with workshop(subject.tree, progress, jobs) as shop:
        made = shop.build(job for plan in plans.values() for job in plan)
        ready = []
        for name, plan in plans.items():
            program = assemble(shop, subject, [made[job] for job in plan], name)
            if not isinstance(program, Path):
                return StageOutput(
                    "it does not build", merged(("", finding) for finding in program)
                )
            ready.append(program)
        progress(f"fuzzing each target for {seconds} s")
        results = tools.in_parallel(lambda p: _fuzz(subject, p, seconds, folder), ready, jobs)
    by_name = dict(zip(targets, results, strict=True))
    summary = ", ".join(f"{tried:,} inputs to {name}" for name, (_, tried) in by_name.items())
    found = [(name, finding) for name, (findings, _) in by_name.items() for finding in findings]
    return StageOutput(summary, merged(found), repeatable=False)
