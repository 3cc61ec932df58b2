"""Time the two programs in turn, and decide which differences are findings."""

import operator
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from statistics import median

from freeze_tool.bench.programs import Linker, RunningProgram, start
from freeze_tool.bench.result import (
    CaseFigures,
    Figures,
    Speed,
    SpeedChange,
    paired_change,
    shrinking_levels,
    spread,
)
from freeze_tool.bench.workloads import Case
from freeze_tool.support.errors import Finding
from freeze_tool.support.progress import Progress

SIDES = BEFORE, AFTER = "before", "after"
VERBS = ("compress", "expand")
_SLICE_NS = 1_500_000
_PAIRS = 8
_CLOSER_LOOKS = 2


@dataclass(frozen=True)
class Packed:
    size: int
    time: int
    compress_workspace: int
    decompress_workspace: int


@dataclass
class Samples:
    case: Case
    packed: dict[str, Packed]
    times: dict[tuple[str, str], list[float]] = field(default_factory=dict)
    """Nanoseconds a byte in each round, by verb and side."""

    def change(self, verb: str) -> SpeedChange:
        return paired_change(self.times[verb, BEFORE], self.times[verb, AFTER])


@dataclass
class Timer:
    linker: Linker
    progress: Progress
    log: list[str] = field(default_factory=list)
    rounds_done: int = 0

    @contextmanager
    def _programs(self) -> Iterator[dict[str, RunningProgram]]:
        with (
            start(self.linker.link(BEFORE), self.log) as before,
            start(self.linker.link(AFTER), self.log) as after,
        ):
            yield {BEFORE: before, AFTER: after}

    def workspaces(self, case: Case) -> dict[str, list[int]]:
        """Ask each side for its compression workspace at every level from 1 up."""
        with self._programs() as programs:
            return {side: programs[side].ask("workspaces", case) for side in SIDES}

    def pack(self, cases: Sequence[Case]) -> list[Samples]:
        """Run one checked round trip of every case. The baselines run on one side only."""
        self.progress("measuring ratios and checking round trips")
        with self._programs() as programs:
            return [
                Samples(
                    case,
                    {
                        side: Packed(*programs[side].ask("pack", case))
                        for side in ((AFTER,) if case.is_baseline else SIDES)
                    },
                )
                for case in cases
            ]

    def _round(self, work: Sequence[tuple[Samples, str]]) -> None:
        self.rounds_done += 1
        with self._programs() as programs:
            cores = sorted(os.sched_getaffinity(0))
            for program in programs.values():
                os.sched_setaffinity(program.process.pid, {cores[self.rounds_done % len(cores)]})
            for samples, verb in work:
                self._sample(programs, samples, verb)

    def _sample(self, programs: dict[str, RunningProgram], samples: Samples, verb: str) -> None:
        """Time one case for one round.

        A busy neighbour changes a core's speed by a third from one moment to the next.

        So the sides take turns on one core, in slices short enough for both to meet the same
        conditions, and the median pair stands for the round.
        """
        load, sides = samples.case.workload, list(samples.packed)
        whole = max(packed.time for packed in samples.packed.values())
        share = load.units // 4 if verb == "expand" else load.units * _SLICE_NS // max(1, whole)
        count = max(1, min(load.units, share))
        slow = verb == "compress" and whole * count // load.units > 4 * _SLICE_NS
        pairs = 2 if slow or len(sides) == 1 else _PAIRS
        taken = {side: list[float]() for side in sides}
        for turn in range(pairs):
            first = (self.rounds_done * pairs + turn) // 2 % (load.units // count) * count
            for side in sides if turn % 2 else sides[::-1]:
                (time,) = programs[side].ask(verb, samples.case, first, count)
                taken[side].append(max(1, time) / (count * load.unit))
        for side in sides:
            factor = median(map(operator.truediv, taken[side], taken[sides[0]]))
            samples.times.setdefault((verb, side), []).append(median(taken[sides[0]]) * factor)

    def time(self, every: Sequence[Samples], rounds: int, threshold: float | None) -> None:
        """Time every case, with more rounds for any that might be slower by `threshold`."""
        work = [(samples, verb) for samples in every for verb in VERBS]
        for look in range(1 + _CLOSER_LOOKS):
            for number in range(1, rounds + 1):
                doing = f"a closer look at {len(work)} figures" if look else "timing"
                self.progress(f"{doing}: round {number} of {rounds}")
                self._round(work)
            if threshold is None:
                return
            work = [
                (samples, verb)
                for samples, verb in work
                if BEFORE in samples.packed and _unsettled(samples.change(verb), threshold, look)
            ]
            if not work:
                return


def _unsettled(change: SpeedChange, threshold: float, look: int) -> bool:
    """Whether a figure needs more rounds.

    Among dozens of figures one may look bad by chance, so none is flagged at first sight.
    """
    return change.low < -threshold and (not look or change.high >= -threshold)


# From samples to figures, and from figures to findings.

NOISY = "noisy"


def _figures(samples: Samples, side: str) -> Figures:
    def speed(verb: str) -> Speed:
        speeds = [1000 / time for time in samples.times[verb, side]]
        typical = median(speeds)
        if side == AFTER and BEFORE in samples.packed:
            # The paired change is far steadier than either side's own median.
            before = median(1000 / time for time in samples.times[verb, BEFORE])
            typical = before * (1 + samples.change(verb).percent / 100)
        return Speed(round(typical, 1), spread(speeds))

    packed = samples.packed[side]
    return Figures(
        round(len(samples.case.workload.data) / packed.size, 4),
        speed("compress"),
        speed("expand"),
        packed.compress_workspace,
        packed.decompress_workspace,
    )


def judge(
    samples: Samples, threshold: float, *, identical: bool
) -> tuple[CaseFigures, list[Finding]]:
    """Turn one case's samples into a row of the table, and its findings.

    Between `identical` objects, any difference is noise by definition.
    """
    case, after = samples.case, _figures(samples, AFTER)
    row = CaseFigures(case.workload.name, case.codec, case.level, after)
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


def workspace_findings(workload: str, sizes: Mapping[str, Sequence[int]]) -> Iterator[Finding]:
    after = sizes[AFTER]
    for level in shrinking_levels(after):
        if level not in shrinking_levels(sizes[BEFORE]):
            yield Finding(
                "workspace",
                f"{workload}: the workspace now shrinks from {after[level - 2]:,} bytes at level "
                f"{level - 1} to {after[level - 1]:,} at level {level}",
                hint="A caller that reuses a higher level's workspace must take the maximum.",
            )
