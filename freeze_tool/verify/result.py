"""What `freeze verify` found. As a dictionary this is its JSON, which docs/verify.md describes."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from freeze_tool.support.errors import Finding

Status = Literal["passed", "failed", "skipped", "unjudged"]


@dataclass(frozen=True)
class Frame:
    path: str
    function: str
    bytes: int


@dataclass(frozen=True)
class Side:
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
    before: Side
    after: Side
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
    """How zstd was built: builtin or modules."""
    status: Status
    note: str = ""
    log: str = ""


@dataclass(frozen=True)
class BootResult:
    arch: str
    status: Status
    note: str = ""
    accelerator: str = ""
    zstd_kernel: bool = False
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

    @property
    def failed(self) -> bool:
        return any(finding.severity == "error" for finding in self.findings)

    @property
    def ok(self) -> bool:
        return not self.failed and not self.unjudged

    def as_json(self) -> dict[str, Any]:
        return {"ok": self.ok, **asdict(self)}


def overall(statuses: list[Status]) -> Status:
    order: tuple[Status, ...] = ("failed", "unjudged", "passed")
    return next((status for status in order if status in statuses), "skipped")
