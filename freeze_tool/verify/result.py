"""Hold what `freeze verify` found, print it, and keep it in a file.

As a dictionary, a `Verification` is the command's JSON, which docs/verify.md describes.
"""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from freeze_tool.bench.result import Benchmark
from freeze_tool.kbuild import runs
from freeze_tool.kbuild.runs import table
from freeze_tool.recipe.places import default_library
from freeze_tool.support import files, report, tomlfile
from freeze_tool.support.errors import Finding, FreezeError
from freeze_tool.support.text import count

Status = Literal["passed", "failed", "skipped", "unjudged"]
FROM_OLD, TO_OLD = "-from-old", "-to-old"
"""How the names of the two checks end in which the kernels read each other's disk."""


@dataclass(frozen=True)
class Frame:
    path: str
    function: str
    bytes: int


@dataclass(frozen=True)
class BuildFigures:
    built: bool
    warnings: int
    code_bytes: int
    frames: tuple[Frame, ...]
    """The largest."""
    cached: bool
    log: str


@dataclass(frozen=True)
class BuildResult:
    arch: str
    toolchain: str
    config: str
    step: int
    status: Status
    note: str
    before: BuildFigures
    after: BuildFigures
    frame_limit: int
    sparse: bool
    files: tuple[str, ...]
    not_built: dict[str, str]
    exports: dict[str, tuple[str, ...]]
    globals: dict[str, tuple[str, ...]]


@dataclass(frozen=True)
class Check:
    name: str
    kernel: str
    """How the library was built: builtin or modules."""
    status: Status
    note: str = ""
    log: str = ""


@dataclass(frozen=True)
class BootResult:
    arch: str
    status: Status
    note: str = ""
    accelerator: str = ""
    packed_kernel: bool = False
    """The library unpacked the kernel itself. In the JSON, this key is named for the library."""
    checks: tuple[Check, ...] = ()


@dataclass(frozen=True)
class StepResult:
    subject: str
    digest: str


@dataclass(frozen=True)
class Verification:
    digest: str
    kernel: str
    steps: tuple[StepResult, ...]
    builds: tuple[BuildResult, ...]
    boots: tuple[BootResult, ...]
    findings: tuple[Finding, ...]
    unjudged: tuple[str, ...]
    """What could not be told, and why."""
    reproduce: str
    logs: str
    library: str

    @property
    def failed(self) -> bool:
        return any(finding.severity == "error" for finding in self.findings)

    @property
    def ok(self) -> bool:
        return not self.failed and not self.unjudged

    def as_json(self) -> dict[str, Any]:
        table = {"ok": self.ok, **asdict(self)}
        for boot in table["boots"]:
            boot[f"{self.library}_kernel"] = boot.pop("packed_kernel")
        return table

    @staticmethod
    def fields_from(table: dict[str, Any]) -> dict[str, Any]:
        """Undo `as_json`. A result that names no library is from when there was only one."""
        library = table.setdefault("library", default_library())
        boots = table.get("boots")
        for boot in boots if isinstance(boots, list) else ():
            if isinstance(boot, dict) and f"{library}_kernel" in boot:
                boot["packed_kernel"] = boot.pop(f"{library}_kernel")
        return table


def overall(statuses: list[Status]) -> Status:
    order: tuple[Status, ...] = ("failed", "unjudged", "passed")
    return next((status for status in order if status in statuses), "skipped")


# The result as text.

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
    for why in dict.fromkeys(build.not_built.values()):
        paths = [path for path, reason in build.not_built.items() if reason == why]
        if len(paths) > _NAMES_SHOWN:
            paths = [f"{paths[0]} and {len(paths) - 1} more, which --json lists"]
        lines += [f"not built on {build.arch}: {path}: {why}" for path in paths]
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


# A result of `verify` or `bench` as a file.

Result = Verification | Benchmark


def command_of(result: Result) -> str:
    return "verify" if isinstance(result, Verification) else "bench"


def result_json(result: Result) -> str:
    return report.as_text(command_of(result), result.as_json())


def store(result: Result) -> Path:
    """Write a result beside its logs, and return the file."""
    path = Path(result.logs, runs.RESULT)
    files.write_whole(path, result_json(result), durable=False)
    return path


def load(path: Path) -> Result:
    """A result that `verify` or `bench` saved with -o or printed with --json."""
    try:
        table = json.loads(files.read_text(path))
        if not isinstance(table, dict) or table.get("command") not in ("verify", "bench"):
            raise ValueError("neither of them wrote it")
        if table.get("schema") != report.SCHEMA:
            raise ValueError("its schema is not this version's")
        if "error" in table:
            raise ValueError("that run ended in an error")
        command = table["command"]
        for name in ("ok", *report.common_fields(command)):
            table.pop(name, None)
        if command == "bench":
            return tomlfile.from_table(Benchmark, table)
        return tomlfile.from_table(Verification, Verification.fields_from(table))
    except (ValueError, RecursionError) as error:
        raise FreezeError(
            f"{path} is not a result of `freeze verify` or `freeze bench`: {error}",
            "Save one with -o FILE.",
        ) from error
