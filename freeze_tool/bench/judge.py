"""From samples to figures, and from figures to findings."""

import statistics as plain
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from freeze_tool.bench import statistics
from freeze_tool.bench.measure import AFTER, BEFORE, VERBS, Samples
from freeze_tool.bench.result import Figures, Row, Speed
from freeze_tool.support.errors import Finding

NOISY = "noisy"


def _figures(samples: Samples, side: str) -> Figures:
    def speed(verb: str) -> Speed:
        speeds = [1000 / time for time in samples.times[verb, side]]
        typical = plain.median(speeds)
        if side == AFTER and BEFORE in samples.packed:
            # The paired change is far steadier than either side's own median.
            before = plain.median(1000 / time for time in samples.times[verb, BEFORE])
            typical = before * (1 + samples.change(verb).percent / 100)
        return Speed(round(typical, 1), statistics.spread(speeds))

    packed = samples.packed[side]
    return Figures(
        round(len(samples.case.workload.data) / packed.size, 4),
        speed("compress"),
        speed("expand"),
        packed.compress_workspace,
        packed.decompress_workspace,
    )


def judge(samples: Samples, threshold: float, *, identical: bool) -> tuple[Row, list[Finding]]:
    """Between `identical` objects, any difference is noise by definition."""
    case, after = samples.case, _figures(samples, AFTER)
    row = Row(case.workload.name, case.codec, case.level, after)
    if BEFORE not in samples.packed:
        return row, []
    before, where = _figures(samples, BEFORE), f"{case.workload.name}, level {case.level}"
    changes = [samples.change(verb) for verb in VERBS]
    changes = [replace(change, real=change.real and not identical) for change in changes]
    found: dict[str, Finding] = {}
    for name, change in zip(("compress", "decompress"), changes, strict=True):
        if change.percent < -threshold and not identical:
            text = f"{where}: {name}ion is {-change.percent:.1f}% slower "
            text += f"({change.low:+z.1f}% to {change.high:+z.1f}% over {change.rounds} rounds)"
            doubt = Finding(
                NOISY,
                f"{text}, which the noise could explain",
                hint="Use a quieter machine, or more --rounds.",
                severity="warning",
            )
            found[name] = Finding("slowdown", text) if change.real else doubt
    if (loss := 100 * (1 - after.ratio / before.ratio)) > threshold:
        text = f"{where}: the ratio is {loss:.1f}% worse ({before.ratio:.3f} to {after.ratio:.3f})"
        found["ratio"] = Finding("ratio", text)
    flagged = tuple(name for name, finding in found.items() if finding.severity == "error")
    row = replace(row, compress_change=changes[0], decompress_change=changes[1])
    return replace(row, before=before, flagged=flagged), list(found.values())


def dips(sizes: Sequence[int]) -> list[int]:
    """The levels that need less workspace than the level below. `sizes` starts at level 1."""
    return [level for level in range(2, len(sizes) + 1) if sizes[level - 1] < sizes[level - 2]]


def new_dips(workload: str, sizes: Mapping[str, Sequence[int]]) -> Iterator[Finding]:
    after = sizes[AFTER]
    for level in dips(after):
        if level not in dips(sizes[BEFORE]):
            yield Finding(
                "workspace",
                f"{workload}: the workspace now shrinks from {after[level - 2]:,} bytes at level "
                f"{level - 1} to {after[level - 1]:,} at level {level}",
                hint="A caller that reuses a higher level's workspace must take the maximum.",
            )
