"""Put the results of `verify` and `bench` into a commit message.

The message says only what ran, and only for the diff that it ran on. A saved result may come from
anyone, so its text is never trusted.
"""

import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from freeze_tool.bench import run as benchmarking
from freeze_tool.bench.result import LEGEND, Benchmark, CaseFigures, format_change, row_label
from freeze_tool.bench.workloads import Suite
from freeze_tool.kbuild import toolchain
from freeze_tool.kbuild.runs import steps_of, table
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.patch.mail import uncited, wrap
from freeze_tool.recipe.places import default_library
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support.errors import Finding, FreezeError
from freeze_tool.support.progress import Progress, silent
from freeze_tool.support.text import Changes, count, one_line
from freeze_tool.verify import run as verifying
from freeze_tool.verify.result import (
    FROM_OLD,
    TO_OLD,
    BootResult,
    BuildResult,
    Result,
    Verification,
    command_of,
    load,
    store,
)
from freeze_tool.verify.setup import Setup

_LISTED = 8
_LEVELS_SHOWN = (1, 3, 9, 15)
_ONLY = {"builtin": " (as modules only)", "modules": " (built in only)"}
"""By the kernel in which a check was skipped."""


def _and(words: Iterable[str]) -> str:
    *first, last = list(dict.fromkeys(words)) or [""]
    return f"{', '.join(first)} and {last}" if first else last


def _cell(text: str) -> str:
    """Make a cell's text safe.

    A closing space stays: it lines a figure up with those that end in a mark.
    """
    return f"{one_line(text)} " if text.endswith(" ") else one_line(text)


def _table(rows: list[list[str]], left: int) -> str:
    text = table([list(map(_cell, row)) for row in rows], left)
    return "\n".join(f"  {line}" for line in text.split("\n"))


def _listed(title: str, items: Sequence[str]) -> list[str]:
    shown = [wrap(uncited(re.sub(r" \(see [^)]*\)", "", item)), "- ") for item in items[:_LISTED]]
    if len(items) > _LISTED:
        shown.append(f"- and {len(items) - _LISTED} more")
    return ["\n".join([title, *shown])] if items else []


def _findings(title: str, findings: Iterable[Finding]) -> list[str]:
    return _listed(title, [f"{f.path}: {f.message}" if f.path else f.message for f in findings])


def _builds(builds: Sequence[BuildResult]) -> list[str]:
    """List the configurations that passed at every patch."""
    groups: dict[tuple[str, ...], list[str]] = {}
    for arch, compiler in dict.fromkeys((build.arch, build.toolchain) for build in builds):
        own = [build for build in builds if build.arch == arch]
        bad = {build.config for build in own if build.status != "passed"}
        if good := tuple(dict.fromkeys(build.config for build in own if build.config not in bad)):
            groups.setdefault((compiler, *good), []).append(arch)
    return [
        wrap(f"{_and(archs)} with {compiler}: {', '.join(configs)}", "- ")
        for (compiler, *configs), archs in groups.items()
    ]


def _sizes(builds: Sequence[BuildResult]) -> list[str]:
    rows = [["", "code bytes", "largest frame", "limit"]]
    for arch in dict.fromkeys(build.arch for build in builds):
        own = [b for b in builds if b.arch == arch and b.config in ("builtin", "modules")]
        own = [build for build in own if build.config == own[0].config]
        if own and all(side.built and side.frames for side in (own[0].before, own[-1].after)):
            old, new = own[0].before, own[-1].after
            frames = f"{old.frames[0].bytes} -> {new.frames[0].bytes}"
            code = f"{old.code_bytes:,} -> {new.code_bytes:,}"
            rows.append([arch, code, frames, str(own[-1].frame_limit)])
    return [_table(rows, left=1)] if len(rows) > 1 else []


def _in_words(check: str, boot: BootResult, library: str) -> str:
    if check.endswith(FROM_OLD):
        return f"reading the old kernel's {check.removesuffix(FROM_OLD)} image"
    if check.endswith(TO_OLD):
        return f"the old kernel reading the new one's {check.removesuffix(TO_OLD)} image"
    return {
        "initramfs": f"a {library} {'kernel and ' if boot.packed_kernel else ''}initramfs",
        "separate-modules": f"loading each half of {library} alone",
        "crypto": "the crypto API",
    }.get(check, check)


def _boots(boots: Sequence[BootResult], library: str) -> list[str]:
    groups: dict[str, list[str]] = {}
    for boot in boots:
        bad = {check.name for check in boot.checks if check.status in ("failed", "unjudged")}
        good = [c.name for c in boot.checks if c.status == "passed" and c.name not in bad]
        half = {c.name: _ONLY.get(c.kernel, "") for c in boot.checks if c.status == "skipped"}
        names = [_in_words(name, boot, library) + half.get(name, "") for name in good]
        if names:
            groups.setdefault(_and(names), []).append(f"{boot.arch} ({boot.accelerator.upper()})")
    items = [wrap(f"{_and(archs)}: {checks}", "- ") for checks, archs in groups.items()]
    return ["\n".join(["Booted in QEMU, where these passed:", *items])] if items else []


def describe_verification(result: Verification, digests: Sequence[str]) -> list[str]:
    """Word a verification for a commit message. `digests` are those of the message's patches."""
    each = len(digests) > 1 and [step.digest for step in result.steps] == list(digests)
    scope = f" at each of the {len(digests)} patches" if each else ""
    scope = " at the end of the series" if len(digests) > 1 and not each else scope
    passed = [build for build in result.builds if build.status == "passed"]
    checks = "W=1 and sparse" if any(build.sparse for build in passed) else "W=1"
    compared = all(build.before.built for build in passed if build.files)
    title = f"Built on Linux {result.kernel}{scope} by `freeze verify`, with {checks}"
    title += " and no new compiler warning, in these configurations:" if compared else ":"
    items = _builds(result.builds)
    absent = sorted({path for build in passed for path in build.not_built})
    return [
        *(["\n".join([wrap(title), *items])] if items else []),
        *([wrap(f"Not compiled everywhere: {', '.join(absent)}.")] if absent else []),
        *_sizes(result.builds),
        *_boots(result.boots, result.library),
        *_findings("`freeze verify` found:", result.findings),
        *_listed("`freeze verify` could not judge:", result.unjudged),
    ]


def _row(row: CaseFigures) -> list[str]:
    old, new = row.before, row.after
    mark = "!" if "ratio" in row.flagged else " "
    return [
        row.workload,
        row_label(row),
        f"{new.ratio:.2f}",
        f"{100 * (new.ratio / old.ratio - 1):+z.1f}%{mark}" if old and old.ratio else "",
        f"{new.compress.mb_per_s:.0f}",
        format_change(row.compress_change, flagged="compress" in row.flagged),
        f"{new.decompress.mb_per_s:.0f}",
        format_change(row.decompress_change, flagged="decompress" in row.flagged),
    ]


def describe_benchmark(result: Benchmark) -> list[str]:
    if not result.rows:
        return _findings("`freeze bench` could time nothing:", result.findings)
    timed = [row for row in result.rows if row.before]
    usual = [row for row in timed if row.level in _LEVELS_SHOWN or row.flagged] or timed
    rows = [["workload", "codec", "ratio", "", "comp.", "", "decomp.", ""]]
    rows += [
        _row(row)
        for row in result.rows
        if row in usual or (not row.before and row.workload == result.rows[0].workload)
    ]
    title = (
        f"Measured by `freeze bench` in user space, on {result.corpus_bytes / (1 << 20):g} MiB of "
        f"{result.corpus} ({result.cpu}, {result.toolchain}). Each figure is after the patch, "
        f"with its change; speeds are in MB/s ({LEGEND} "
        f"as over {result.threshold:g}% worse):"
    )
    others = [f for f in result.findings if f.kind not in ("slowdown", "ratio")]
    verdict = [] if result.findings else [f"Nothing was flagged in {count(len(timed), 'case')}."]
    return [wrap(title), _table(rows, left=2), *_findings("It also found:", others), *verdict]


# Getting results, by measuring or from files.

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
    """Run verify, with boots where there is a board, and then the recipe's bench, if any.

    `patches` holds what each patch changes, on top of those before it.
    """
    steps = steps_of(tree, patches)
    toolchains = toolchain.choose(archs)
    boot = any(each.arch.boot for each in toolchains) and Setup.of(recipe).guest is not None
    # Read before the builds, so that a mistake in it wastes none.
    suite = Suite.of(recipe) if recipe.places.has_part("bench") else None
    words = [f"--arch={each.arch.name}" for each in toolchains]
    if boot:
        words.append("--boot")
    inputs = "--kernel TREE --patch FILE"
    if recipe.name != default_library():
        inputs += f" --library {recipe.name}"
    request = verifying.VerifyOptions(archs, boot=boot, jobs=jobs)
    request = replace(request, command=" ".join(["freeze verify", inputs, *words]))
    verified = verifying.verify(tree, steps, recipe, request, progress)
    has_failed = any(not b.after.built and b.status != "skipped" for b in verified.builds)
    if has_failed or suite is None:
        return [verified]
    timing = benchmarking.BenchOptions(jobs=jobs, command=f"freeze bench {inputs}")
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
    words = [word for result in results for word in ("--attach", str(store(result)))]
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
            paragraphs += describe_verification(result, digests)
        else:
            paragraphs += describe_benchmark(result)
    return "\n\n".join(paragraphs)
