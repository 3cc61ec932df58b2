"""What `freeze verify` found. As a dictionary this is its JSON, which docs/verify.md describes."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from freeze_tool.recipe.places import default_library
from freeze_tool.support.errors import Finding

Status = Literal["passed", "failed", "skipped", "unjudged"]
FROM_OLD, TO_OLD = "-from-old", "-to-old"
"""How the names of the two checks end in which the kernels read each other's disk."""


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
