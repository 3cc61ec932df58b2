"""Results of `verify` and `bench` in a commit message: what ran, and only on the diff it ran on."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from freeze_tool.bench import run as benchmarking
from freeze_tool.bench.suite import Suite
from freeze_tool.kbuild import toolchain
from freeze_tool.kbuild.series import steps_of
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.recipe.places import default_library
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support.errors import Finding, FreezeError
from freeze_tool.support.progress import Progress, silent
from freeze_tool.support.text import Changes
from freeze_tool.verify import message, stored
from freeze_tool.verify import run as verifying
from freeze_tool.verify.result import Verification
from freeze_tool.verify.setup import Setup
from freeze_tool.verify.stored import Result, command_of, load

__all__ = ["Result", "describe", "findings", "keep", "load", "measure", "saved"]

_TRADE_OFFS = ("slowdown", "ratio", "workspace")


def measure(
    tree: KernelTree,
    patches: Sequence[Changes],
    recipe: Recipe,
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
    boot = any(each.arch.boot for each in toolchains) and Setup.of(recipe).guest is not None
    suite = Suite.of(recipe)  # Before the builds, so that a recipe that lacks it wastes none.
    words = [f"--arch={each.arch.name}" for each in toolchains]
    if boot:
        words.append("--boot")
    inputs = "--kernel TREE --patch FILE"
    if recipe.name != default_library():
        inputs += f" --library {recipe.name}"
    request = verifying.Request(archs, boot=boot, jobs=jobs)
    request = replace(request, command=" ".join(["freeze verify", inputs, *words]))
    verified = verifying.verify(tree, steps, recipe, request, progress)
    if any(not build.after.built and build.status != "skipped" for build in verified.builds):
        return [verified]
    timing = benchmarking.Request(jobs=jobs, command=f"freeze bench {inputs}")
    return [verified, benchmarking.bench(tree, steps[-1], suite, timing, progress)]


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


def keep(results: Sequence[Result]) -> list[Finding]:
    """Save fresh results. If only their figures stand against the patch, say how to accept them."""
    words = [word for result in results for word in ("--attach", str(stored.keep(result)))]
    errors = {finding.kind for finding in findings(results) if finding.severity == "error"}
    if not errors or not errors.issubset(_TRADE_OFFS):
        return []
    cause = "only the benchmark's figures stand against this patch"
    hint = f"To accept them, replace --verify (and --arch) with: {shlex.join(words)}"
    return [Finding("trade-off", cause, hint=hint, severity="warning")]


def _refuse_foreign(result: Result, tree: KernelTree, digest: str) -> None:
    kind = command_of(result)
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
