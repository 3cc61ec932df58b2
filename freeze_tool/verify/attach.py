"""Results of `verify` and `bench` in a commit message: what ran, and only on the diff it ran on."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from freeze_tool import files
from freeze_tool.bench import run as benchmarking
from freeze_tool.bench.result import Benchmark
from freeze_tool.errors import Finding, FreezeError
from freeze_tool.kbuild import datafile, toolchain
from freeze_tool.kbuild.series import steps_of
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.progress import Progress, silent
from freeze_tool.text import Changes
from freeze_tool.verify import message
from freeze_tool.verify import run as verifying
from freeze_tool.verify.result import Verification

Result = Verification | Benchmark
_KINDS: dict[str, type[Result]] = {"verify": Verification, "bench": Benchmark}
_TRADE_OFFS = ("slowdown", "ratio", "workspace")


def measure(
    tree: KernelTree,
    patches: Sequence[Changes],
    *,
    archs: Sequence[str] = (),
    jobs: int = 0,
    progress: Progress = silent,
) -> list[Result]:
    """Run verify, with boots where there is a board, and then bench if the patch builds.

    `patches` holds what each patch changes, on top of those before it.
    """
    steps = steps_of(tree, patches)
    toolchains = toolchain.choose(archs)
    boot = any(each.arch.boot for each in toolchains)
    words = [f"--arch={each.arch.name}" for each in toolchains] + ["--boot"] * boot
    inputs = "--kernel TREE --patch FILE"
    request = verifying.Request(archs, boot=boot, jobs=jobs)
    request = replace(request, command=" ".join(["freeze verify", inputs, *words]))
    verified = verifying.verify(tree, steps, request, progress)
    if any(not build.after.built and build.status != "skipped" for build in verified.builds):
        return [verified]
    timing = benchmarking.Request(jobs=jobs, command=f"freeze bench {inputs}")
    return [verified, benchmarking.bench(tree, steps[-1], timing, progress)]


def load(path: Path) -> Result:
    """A result that `verify` or `bench` saved with -o or printed with --json."""
    try:
        table = json.loads(files.read_text(path))
        if not isinstance(table, dict) or table.get("command") not in list(_KINDS):
            raise ValueError("neither of them wrote it")
        if table.pop("schema", None) != datafile.SCHEMA:
            raise ValueError("its schema is not this version's")
        if "error" in table:
            raise ValueError("that run ended in an error")
        table.pop("ok", None)
        return datafile.from_table(_KINDS[table.pop("command")], table)
    except (ValueError, RecursionError) as error:
        raise FreezeError(
            f"{path} is not a result of `freeze verify` or `freeze bench`: {error}",
            "Save one with -o FILE.",
        ) from error


def findings(results: Sequence[Result]) -> list[Finding]:
    """What the results hold against the patch, and as warnings what they could not judge."""
    doubts = [
        reason for each in results if isinstance(each, Verification) for reason in each.unjudged
    ]
    return [
        *(finding for each in results for finding in each.findings),
        *(
            Finding("unjudged", f"could not judge {reason}", severity="warning")
            for reason in doubts
        ),
    ]


def _refuse_foreign(result: Result, tree: KernelTree, digest: str) -> None:
    kind = "verify" if isinstance(result, Verification) else "bench"
    if result.digest != digest:
        raise FreezeError(
            f"this {kind} result was measured on another diff "
            f"({result.digest[:12]}, not {digest[:12]})",
            f"Run `freeze {kind}` again on the patch as it is now.",
        )
    if result.kernel != tree.version:
        raise FreezeError(
            f"this {kind} result was measured on Linux {result.kernel}, not {tree.version}",
            f"Run `freeze {kind}` again on this tree.",
        )


def saved(
    tree: KernelTree, patches: Sequence[Changes], paths: Sequence[Path]
) -> tuple[list[Result], list[Finding]]:
    """The results in these files, each once, and their findings.

    To attach a benchmark is to accept its figures, so those are warnings. A failure stays one.
    """
    results: list[Result] = []
    found = []
    digest = steps_of(tree, patches)[-1].digest
    for path in paths:
        if (result := load(path)) in results:
            continue
        try:
            _refuse_foreign(result, tree, digest)
        except FreezeError as error:
            raise FreezeError(f"{path}: {error.message}", error.hint) from error
        results.append(result)
        for finding in findings([result]):
            severity = "warning" if finding.kind in _TRADE_OFFS else finding.severity
            message = f"{finding.message} (from {path})"
            found.append(replace(finding, message=message, severity=severity))
    return results, found


def describe(tree: KernelTree, patches: Sequence[Changes], results: Sequence[Result]) -> str:
    """Paragraphs for the commit message, at 75 columns. Failures are told too."""
    digests = [step.digest for step in steps_of(tree, patches)]
    paragraphs = []
    for result in results:
        _refuse_foreign(result, tree, digests[-1])
        if isinstance(result, Verification):
            paragraphs += message.verification(result, digests)
        else:
            paragraphs += message.benchmark(result)
    return "\n\n".join(paragraphs)
