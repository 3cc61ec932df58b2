"""A verification, for a terminal."""

from freeze_tool.kbuild.table import table
from freeze_tool.support.text import count
from freeze_tool.verify.result import BootResult, BuildResult, Verification

_NAMES_SHOWN = 8


def _change(before: int, after: int) -> str:
    return f"{after:,}" if before in (0, after) else f"{before:,} -> {after:,}"


def _figures(build: BuildResult) -> list[str]:
    before, after = build.before, build.after
    if not after.built or not build.files:
        return ["", "", ""]
    frames = [side.frames[0].bytes if side.frames else 0 for side in (before, after)]
    return [
        f"{before.warnings} -> {after.warnings}",
        f"{_change(*frames)} / {build.frame_limit:,}" if after.frames else "",
        _change(before.code_bytes, after.code_bytes),
    ]


def _details(build: BuildResult) -> list[str]:
    lines = []
    for noun, names in (("export", build.exports), ("global symbol", build.globals)):
        for verb, listed in names.items():
            more = ", ... (see --json)" if len(listed) > _NAMES_SHOWN else ""
            shown = ", ".join(listed[:_NAMES_SHOWN])
            lines += [f"{count(len(listed), noun)} {verb}: {shown}{more}"] if listed else []
    if build.after.frames and build.after.built and build.config != "callers":
        largest = ", ".join(f"{frame.function} {frame.bytes:,}" for frame in build.after.frames[:3])
        lines += [f"largest frames on {build.arch}: {largest}"]
    lines += [f"not built on {build.arch}: {p}: {why}" for p, why in build.not_built.items()]
    if build.note and build.status in ("passed", "skipped"):
        lines += [f"{build.arch} {build.config}: {build.note}"]
    return lines


def _boot(boot: BootResult, library: str) -> str:
    if not boot.accelerator:
        return f"{boot.arch} boot: {boot.status}: {boot.note}"
    packed = "kernel and initramfs" if boot.packed_kernel else "initramfs only"
    lines = [f"{boot.arch} boot ({boot.accelerator}; {library} {packed}): {boot.status}"]
    for kind, status in dict.fromkeys((check.kernel, check.status) for check in boot.checks):
        names = [each.name for each in boot.checks if (each.kernel, each.status) == (kind, status)]
        lines.append(f"  {kind}, {status}: {', '.join(names)}")
    return "\n".join(lines)


def render(result: Verification) -> str:
    parts = []
    for number, step in enumerate(result.steps, 1):
        builds = [build for build in result.builds if build.step == number]
        rows = [["arch", "configuration", "result", "warnings", "frame / limit", "code bytes"]]
        rows += [[build.arch, build.config, build.status, *_figures(build)] for build in builds]
        title = f"[{number}/{len(result.steps)}] {step.subject}\n" if len(result.steps) > 1 else ""
        parts.append(title + table(rows, left=3))
        parts.append("\n".join(dict.fromkeys(line for build in builds for line in _details(build))))
    parts += [_boot(boot, result.library) for boot in result.boots]
    errors = sum(finding.severity == "error" for finding in result.findings)
    verdict = "The patch makes nothing worse." if result.ok else "Not everything could be judged."
    if result.ok and result.findings:
        verdict = f"Passed, with {count(len(result.findings), 'warning')}."
    verdict = f"{count(errors, 'finding')}." if errors else verdict
    parts.append(f"{verdict} Logs: {result.logs}")
    return "\n\n".join(filter(None, parts))
