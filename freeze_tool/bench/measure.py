"""Running both sides turn and turn about."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from freeze_tool.bench import harness, statistics
from freeze_tool.bench.harness import Harness
from freeze_tool.bench.objects import Linker
from freeze_tool.bench.workloads import Case
from freeze_tool.progress import Progress

SIDES = BEFORE, AFTER = "before", "after"
VERBS = ("compress", "expand")
_SAMPLE_NS = 12_000_000
_CLOSER_LOOKS = 3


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

    def change(self, verb: str) -> statistics.Change:
        return statistics.change(self.times[verb, BEFORE], self.times[verb, AFTER])


@dataclass
class Session:
    linker: Linker
    progress: Progress
    log: list[str] = field(default_factory=list)
    rounds_done: int = 0

    @contextmanager
    def _programs(self) -> Iterator[dict[str, Harness]]:
        with (
            harness.start(self.linker.link(BEFORE), self.log) as before,
            harness.start(self.linker.link(AFTER), self.log) as after,
        ):
            yield {BEFORE: before, AFTER: after}

    def workspaces(self, case: Case) -> dict[str, list[int]]:
        """For compressing at every level from 1 up."""
        with self._programs() as programs:
            return {side: programs[side].ask("workspaces", case) for side in SIDES}

    def pack(self, cases: Sequence[Case]) -> list[Samples]:
        """One checked round trip of everything. The baselines run on one side only."""
        self.progress("measuring ratios and checking round trips")
        with self._programs() as programs:
            return [
                Samples(
                    case,
                    {
                        side: Packed(*programs[side].ask("pack", case))
                        for side in (SIDES if case.codec == "zstd" else (AFTER,))
                    },
                )
                for case in cases
            ]

    def _round(self, work: Sequence[tuple[Samples, str]]) -> None:
        self.rounds_done += 1
        with self._programs() as programs:
            for samples, verb in work:
                load, sides = samples.case.workload, list(samples.packed)
                count = load.units
                if verb == "compress":
                    # A short sample sees the same load as its partner. Slow levels take a
                    # different part of the data in each round.
                    whole = max(packed.time for packed in samples.packed.values())
                    count = max(1, min(count, count * _SAMPLE_NS // whole))
                order = sides if self.rounds_done % 2 else sides[::-1]
                first, taken = self.rounds_done * count, {side: list[int]() for side in sides}
                for side in order + order[::-1]:
                    taken[side] += programs[side].ask(verb, samples.case, first, count)
                for side, times in taken.items():
                    each_byte = max(1, min(times)) / (count * load.unit)
                    samples.times.setdefault((verb, side), []).append(each_byte)

    def time(self, every: Sequence[Samples], rounds: int, threshold: float | None) -> None:
        """What might be slower by `threshold` gets more rounds, until that is settled."""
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


def _unsettled(change: statistics.Change, threshold: float, look: int) -> bool:
    """Among dozens of figures one may look bad by chance, so none is flagged at first sight."""
    return change.low < -threshold and (not look or change.high >= -threshold)
