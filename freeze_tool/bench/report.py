"""A benchmark, for a terminal."""

from freeze_tool.bench import judge
from freeze_tool.bench.result import Benchmark, Row, Speed
from freeze_tool.bench.statistics import Change
from freeze_tool.kbuild.table import table
from freeze_tool.support.text import count

LEGEND = "~ within the noise, ! flagged"


def percent(change: Change | None, *, flagged: bool) -> str:
    if change is None:
        return ""
    return f"{change.percent:+z.1f}%{'!' if flagged else ' ' if change.real else '~'}"


def label(row: Row) -> str:
    return f"{row.codec} {row.level}" if row.level else row.codec


def _speeds(before: Speed | None, after: Speed, change: Change | None, flagged: bool) -> list[str]:
    old, new = (f"{each.mb_per_s:,.0f}" if each else "" for each in (before, after))
    noise = f"±{(change.high - change.low) / 2:.1f}" if change else ""
    return [old, new, f"±{after.spread:.0f}%", percent(change, flagged=flagged), noise]


def _cells(row: Row) -> list[str]:
    old, new = row.before, row.after
    return [
        f"  {label(row)}",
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
        old, new = (", ".join(map(str, judge.dips(sizes))) or "none" for sizes in sides.values())
        lines.append(f"The {name} workspace shrinks on going up to level: {new} (before: {old}).")
    if result.identical_code:
        lines.append("The machine code is the same before and after.")
    lines.append(
        f"{result.corpus_bytes / (1 << 20):g} MiB of {result.corpus}; "
        f"{result.toolchain}; CPU time on {result.cpu}."
    )
    return "\n".join([*lines, result.note, f"{verdict} Logs: {result.logs}"])
