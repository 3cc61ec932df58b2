"""The wording of results in a commit message. A saved result is untrusted text."""

import re
from collections.abc import Iterable, Sequence

from freeze_tool.bench import report
from freeze_tool.bench.result import Benchmark, Row
from freeze_tool.kbuild.table import table
from freeze_tool.patch.mail import one_line, uncited, wrap
from freeze_tool.support.errors import Finding
from freeze_tool.support.text import count
from freeze_tool.verify.result import FROM_OLD, TO_OLD, BootResult, BuildResult, Verification

_LISTED = 8
_LEVELS_SHOWN = (1, 3, 9, 15)
_ONLY = {"builtin": " (as modules only)", "modules": " (built in only)"}
"""By the kernel in which a check was skipped."""


def _and(words: Iterable[str]) -> str:
    *first, last = list(dict.fromkeys(words)) or [""]
    return f"{', '.join(first)} and {last}" if first else last


def _cell(text: str) -> str:
    """A closing space stays: it lines a figure up with those that end in a mark."""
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
    """A configuration counts only if it passed at every patch."""
    groups: dict[tuple[str, ...], list[str]] = {}
    for arch, toolchain in dict.fromkeys((build.arch, build.toolchain) for build in builds):
        own = [build for build in builds if build.arch == arch]
        bad = {build.config for build in own if build.status != "passed"}
        if good := tuple(dict.fromkeys(build.config for build in own if build.config not in bad)):
            groups.setdefault((toolchain, *good), []).append(arch)
    return [
        wrap(f"{_and(archs)} with {toolchain}: {', '.join(configs)}", "- ")
        for (toolchain, *configs), archs in groups.items()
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


def verification(result: Verification, digests: Sequence[str]) -> list[str]:
    """`digests` are those of the patches that the message is for."""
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


def _row(row: Row) -> list[str]:
    old, new = row.before, row.after
    mark = "!" if "ratio" in row.flagged else " "
    return [
        row.workload,
        report.label(row),
        f"{new.ratio:.2f}",
        f"{100 * (new.ratio / old.ratio - 1):+z.1f}%{mark}" if old and old.ratio else "",
        f"{new.compress.mb_per_s:.0f}",
        report.percent(row.compress_change, flagged="compress" in row.flagged),
        f"{new.decompress.mb_per_s:.0f}",
        report.percent(row.decompress_change, flagged="decompress" in row.flagged),
    ]


def benchmark(result: Benchmark) -> list[str]:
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
        f"with its change; speeds are in MB/s ({report.LEGEND} "
        f"as over {result.threshold:g}% worse):"
    )
    others = [f for f in result.findings if f.kind not in ("slowdown", "ratio")]
    verdict = [] if result.findings else [f"Nothing was flagged in {count(len(timed), 'case')}."]
    return [wrap(title), _table(rows, left=2), *_findings("It also found:", others), *verdict]
