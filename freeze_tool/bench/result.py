"""Hold what `freeze bench` found, and print it as a table.

As a dictionary, a `Benchmark` is the command's JSON, which docs/bench.md describes.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from freeze_tool.kbuild.runs import table
from freeze_tool.support.errors import Finding
from freeze_tool.support.text import count

# A change is told from noise with no assumption about the shape of the noise.

RISK = 0.002
"""The chance that the true median lies outside its interval. Ten rounds are the fewest for it."""
FEWEST_ROUNDS = 10


@dataclass(frozen=True)
class SpeedChange:
    """A change of speed, in percent of the speed before. Below zero is slower."""

    percent: float
    low: float
    high: float
    real: bool
    rounds: int


def median_interval(values: Sequence[float]) -> tuple[float, float]:
    """The sign test's interval: drop as many from each end as chance could have put there."""
    ordered, size = sorted(values), len(values)
    dropped = 0
    while 2 * sum(math.comb(size, k) for k in range(dropped + 2)) <= RISK * 2**size:
        dropped += 1
    return ordered[dropped], ordered[-1 - dropped]


def paired_change(before: Sequence[float], after: Sequence[float]) -> SpeedChange:
    """The change of speed between the times of the same rounds, in which both saw one load."""
    percents = [100 * (old / new - 1) for old, new in zip(before, after, strict=True)]
    low, high = median_interval(percents)
    real = len(percents) >= FEWEST_ROUNDS and not low <= 0 <= high
    middle = statistics.median(percents)
    return SpeedChange(round(middle, 2), round(low, 2), round(high, 2), real, len(percents))


def spread(values: Sequence[float]) -> float:
    """Half the distance between the quartiles, in percent of the median."""
    lower, middle, upper = statistics.quantiles(values, n=4)
    return round(50 * (upper - lower) / middle, 2)


# The result.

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
class CaseFigures:
    """The figures of one case. A baseline, such as zlib, has only `after`."""

    workload: str
    codec: str
    level: int
    after: Figures
    before: Figures | None = None
    compress_change: SpeedChange | None = None
    decompress_change: SpeedChange | None = None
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
    rows: tuple[CaseFigures, ...] = ()
    workspaces: dict[str, dict[str, tuple[int, ...]]] | None = None
    """By workload and side, for compressing at every level from 1 up."""
    findings: tuple[Finding, ...] = ()
    note: str = USER_SPACE

    @property
    def ok(self) -> bool:
        return all(finding.severity != "error" for finding in self.findings)

    def as_json(self) -> dict[str, Any]:
        return {"ok": self.ok, **asdict(self)}


def shrinking_levels(sizes: Sequence[int]) -> list[int]:
    """The levels that need less workspace than the level below. `sizes` starts at level 1."""
    return [level for level in range(2, len(sizes) + 1) if sizes[level - 1] < sizes[level - 2]]


# The result as text.

LEGEND = "~ within the noise, ! flagged"


def format_change(change: SpeedChange | None, *, flagged: bool) -> str:
    if change is None:
        return ""
    return f"{change.percent:+z.1f}%{'!' if flagged else ' ' if change.real else '~'}"


def row_label(row: CaseFigures) -> str:
    return f"{row.codec} {row.level}" if row.level else row.codec


def _speeds(
    before: Speed | None, after: Speed, change: SpeedChange | None, flagged: bool
) -> list[str]:
    old, new = (f"{each.mb_per_s:,.0f}" if each else "" for each in (before, after))
    noise = f"±{(change.high - change.low) / 2:.1f}" if change else ""
    return [old, new, f"±{after.spread:.0f}%", format_change(change, flagged=flagged), noise]


def _cells(row: CaseFigures) -> list[str]:
    old, new = row.before, row.after
    return [
        f"  {row_label(row)}",
        f"{old.ratio:.3f}" if old else "",
        f"{new.ratio:.3f}{'!' if 'ratio' in row.flagged else ' '}",
        *_speeds(
            old.compress if old else None,
            new.compress,
            row.compress_change,
            "compress" in row.flagged,
        ),
        *_speeds(
            old.decompress if old else None,
            new.decompress,
            row.decompress_change,
            "decompress" in row.flagged,
        ),
        *(f"{each.compress_workspace >> 10:,}" if each else "" for each in (old, new)),
    ]


def render(result: Benchmark) -> str:
    errors = sum(finding.severity == "error" for finding in result.findings)
    verdict = f"{count(errors, 'finding')}." if errors else "Nothing is flagged."
    if not result.rows:
        return f"Nothing was timed. {verdict} Logs: {result.logs}"
    speeds = ["before", "after", "spread", "change ", "noise"]
    rows = [
        [
            "",
            "ratio",
            "",
            "comp.",
            "MB/s",
            "",
            "",
            "",
            "decomp.",
            "MB/s",
            "",
            "",
            "",
            "work",
            "KiB",
        ],
        ["", "before", "after ", *speeds, *speeds, "before", "after"],
    ]
    for name in dict.fromkeys(row.workload for row in result.rows):
        rows.append([name, *[""] * (len(rows[0]) - 1)])
        rows += [_cells(row) for row in result.rows if row.workload == name]
    lines = [table(rows, left=1), "", f"{LEGEND} (past {result.threshold:g}%)."]
    for name, sides in (result.workspaces or {}).items():
        old, new = (
            ", ".join(map(str, shrinking_levels(sizes))) or "none" for sizes in sides.values()
        )
        lines.append(f"The {name} workspace shrinks on going up to level: {new} (before: {old}).")
    if result.identical_code:
        lines.append("The machine code is the same before and after.")
    lines.append(
        f"{result.corpus_bytes / (1 << 20):g} MiB of {result.corpus}; "
        f"{result.toolchain}; CPU time on {result.cpu}."
    )
    return "\n".join([*lines, result.note, f"{verdict} Logs: {result.logs}"])
