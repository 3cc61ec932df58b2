"""Run `freeze bench` from start to end: build both sides, time them, and judge the figures."""

import platform
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from freeze_tool.bench import workloads
from freeze_tool.bench.measure import AFTER, BEFORE, Timer, judge, workspace_findings
from freeze_tool.bench.programs import CaseFailed, Linker, compile_objects
from freeze_tool.bench.result import FEWEST_ROUNDS, Benchmark
from freeze_tool.bench.workloads import Suite
from freeze_tool.kbuild.build import Builder
from freeze_tool.kbuild.diagnostics import foremost
from freeze_tool.kbuild.runs import Logs, PatchedState
from freeze_tool.kbuild.toolchain import Toolchain, architectures
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.support import files, tools
from freeze_tool.support.errors import Finding, FreezeError
from freeze_tool.support.progress import Progress, silent


@dataclass(frozen=True)
class BenchOptions:
    corpus: Path | None = None
    size: int = 4
    """Of the corpus, in MiB."""
    workloads: Sequence[str] = ()
    levels: Sequence[int] = ()
    rounds: int = 2 * FEWEST_ROUNDS
    threshold: float = 3.0
    jobs: int = 0
    logs: Path | None = None
    command: str = "freeze bench"


def _cpu() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"(?m)^model name\s*: (.+)", info.read_text() if info.exists() else "")
    return model[1] if model else platform.machine()


def _toolchain() -> Toolchain:
    host = next(iter(architectures().values()))
    if not host.native:
        raise FreezeError(
            f"no data file describes {platform.machine()}", "Add one to rules/linux/arch/."
        )
    tools.require("ar", "binutils")
    return Toolchain.find(host)


def _measure(
    timer: Timer, suite: Suite, corpus: bytes, request: BenchOptions, result: Benchmark
) -> Benchmark:
    cases = []
    sizes: dict[str, dict[str, list[int]]] = {}
    for shape in suite.choose(request.workloads):
        load = workloads.workload(corpus, shape, request.levels)
        (timer.linker.folder / load.name).write_bytes(load.data)
        own = workloads.cases(load, shape.codec or suite.codecs[0], suite.codecs)
        spaces = timer.workspaces(own[0])
        top = min(map(len, spaces.values()))
        if max(load.levels) > top:
            problem = f"{own[0].codec} has no level {max(load.levels)}"
            raise FreezeError(problem, f"Its highest is {top}.")
        sizes.setdefault(shape.caller, spaces)
        cases += own
    every = timer.pack(cases)
    timer.time(every, request.rounds, None if result.identical_code else request.threshold)
    judged = [judge(s, request.threshold, identical=result.identical_code) for s in every]
    findings = [finding for _, found in judged for finding in found]
    findings += [dip for name, sides in sizes.items() for dip in workspace_findings(name, sides)]
    return replace(
        result,
        rows=tuple(row for row, _ in judged),
        workspaces={n: {s: tuple(v) for s, v in sides.items()} for n, sides in sizes.items()},
        findings=tuple(findings),
    )


def bench(
    tree: KernelTree,
    step: PatchedState,
    suite: Suite,
    request: BenchOptions,
    progress: Progress = silent,
) -> Benchmark:
    """Compares the tree as it is with the tree at `step`."""
    suite.choose(request.workloads)  # A misspelt name is refused before the builds.
    toolchain, size = _toolchain(), request.size << 20
    corpus = workloads.user_corpus(request.corpus, size) if request.corpus else b""
    builder = Builder(tree, jobs=request.jobs, progress=progress)
    corpus = corpus or workloads.kernel_corpus(builder.view.source, size)
    logs = Logs("bench", step.digest, request.command, request.logs)
    result = Benchmark(
        digest=step.digest,
        kernel=tree.version,
        arch=toolchain.arch.name,
        toolchain=toolchain.label,
        cpu=_cpu(),
        corpus=request.corpus.absolute().name if request.corpus else "the kernel tree",
        corpus_bytes=len(corpus),
        threshold=request.threshold,
        reproduce=request.command,
        logs=str(logs.folder),
    )
    sides = {}
    for side, changes in ((BEFORE, {}), (AFTER, step.changes)):
        objects = sides[side] = compile_objects(builder, toolchain, suite, changes, side)
        log = logs.keep(f"build {side}", objects.log)
        if objects.errors and side == BEFORE:
            problem = f"{suite.library} does not build without the patch: {objects.errors[0]}"
            raise FreezeError(problem, f"The log is {log}")
        if objects.errors:
            return replace(result, findings=tuple(foremost(objects.errors)))
    result = replace(result, identical_code=sides[BEFORE].contents == sides[AFTER].contents)
    with files.scratch() as folder:
        timer = Timer(Linker(toolchain, folder, suite.sources, sides), progress)
        try:
            return _measure(timer, suite, corpus, request, result)
        except CaseFailed as error:
            if error.side == BEFORE:
                problem = f"{suite.library} is broken without the patch: {error}"
                raise FreezeError(problem, f"The logs are in {logs.folder}") from error
            return replace(result, findings=(Finding("round-trip", str(error)),))
        finally:
            logs.keep("samples", "".join(timer.log))
