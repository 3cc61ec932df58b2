"""The fuzz stage: libFuzzer on each of the recipe's targets."""

import re
from dataclasses import replace
from pathlib import Path

from freeze_tool.check import crashes, flavours, programs, samples
from freeze_tool.check.compiler import workshop
from freeze_tool.check.result import Outcome, merged
from freeze_tool.check.subject import Subject
from freeze_tool.libraries.program import Program
from freeze_tool.support import cache, files, tools
from freeze_tool.support.errors import Finding
from freeze_tool.support.progress import Progress

_SLOW_INPUT = 30
_ENVIRONMENT = {"ASAN_OPTIONS": "detect_leaks=0:color=never:quarantine_size_mb=16"}


def _seeds(kind: str, program: Program | None) -> list[bytes]:
    text = samples.text(4000)
    if kind == "text" or program is None:
        # A target may take its choices, such as the level, from the first two bytes.
        return [bytes([n, n * 11 % 64]) + text[: 100 * n + 20] for n in range(28)]
    plains = (text, text[:200], samples.noise(100), bytes(5000))
    return [samples.compressed(program, words, p) for p in plains for words in program.seeds]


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
    corpus = cache.folder("check-corpus", f"{subject.rules.name}-{target}")
    result = programs.start(
        program, [*words, corpus, seeds], folder, 3 * seconds + 600, _ENVIRONMENT
    )
    found = crashes.findings(result, folder, subject)
    if (folder / "reproducer").exists():
        data = (folder / "reproducer").read_bytes()
        kept = artifacts / f"{target}-{cache.digest(data)[:16]}"
        files.write_whole(kept, data)
        hint = f"The input is kept as {kept}. Each later run with that folder tries it first."
        found = [replace(f, hint=hint) if f.severity == "error" else f for f in found]
    tried = re.search(r"number_of_executed_units: (\d+)", result.err)
    return found, int(tried[1]) if tried else 0


def run(
    subject: Subject, progress: Progress, jobs: int, seconds: int, artifacts: Path | None
) -> Outcome:
    """Each target runs for `seconds`."""
    folder = artifacts.absolute() if artifacts else cache.root() / "check-reproducers"
    targets, flavour = subject.harness.fuzz, flavours.fuzzing(subject.harness.flags)
    plans = {name: programs.jobs(subject, flavour, f"check/fuzz_{name}.c") for name in targets}
    with workshop(subject.tree, progress, jobs) as shop:
        made = shop.build(job for plan in plans.values() for job in plan)
        ready = []
        for name, plan in plans.items():
            program = programs.assemble(shop, subject, [made[job] for job in plan], name)
            if not isinstance(program, Path):
                return Outcome("it does not build", merged(("", finding) for finding in program))
            ready.append(program)
        progress(f"fuzzing each target for {seconds} s")
        results = tools.in_parallel(lambda p: _fuzz(subject, p, seconds, folder), ready, jobs)
    by_name = dict(zip(targets, results, strict=True))
    summary = ", ".join(f"{tried:,} inputs to {name}" for name, (_, tried) in by_name.items())
    found = [(name, finding) for name, (findings, _) in by_name.items() for finding in findings]
    return Outcome(summary, merged(found), repeatable=False)
