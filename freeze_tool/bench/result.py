"""What `freeze bench` found. As a dictionary this is its JSON, which docs/bench.md describes."""

from dataclasses import asdict, dataclass
from typing import Any

from freeze_tool.bench.statistics import Change
from freeze_tool.support.errors import Finding

USER_SPACE = (
    "Measured in user space, not in a running kernel: kbuild's objects are linked into a program, "
    "with libc's memcpy and memset."
)


@dataclass(frozen=True)
class Speed:
    mb_per_s: float
    spread: float


@dataclass(frozen=True)
class Figures:
    ratio: float
    compress: Speed
    decompress: Speed
    compress_workspace: int
    decompress_workspace: int


@dataclass(frozen=True)
class Row:
    """A baseline has only `after`."""

    workload: str
    codec: str
    level: int
    after: Figures
    before: Figures | None = None
    compress_change: Change | None = None
    decompress_change: Change | None = None
    flagged: tuple[str, ...] = ()


@dataclass(frozen=True)
class Benchmark:
    digest: str
    kernel: str
    arch: str
    toolchain: str
    cpu: str
    corpus: str
    corpus_bytes: int
    threshold: float
    reproduce: str
    logs: str
    identical_code: bool = False
    rows: tuple[Row, ...] = ()
    workspaces: dict[str, dict[str, tuple[int, ...]]] | None = None
    """By workload and side, for compressing at every level from 1 up."""
    findings: tuple[Finding, ...] = ()
    note: str = USER_SPACE

    @property
    def ok(self) -> bool:
        return all(finding.severity != "error" for finding in self.findings)

    def as_json(self) -> dict[str, Any]:
        return {"ok": self.ok, **asdict(self)}
