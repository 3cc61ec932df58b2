"""Compare a tree's copy of a library before and after a patch: ratio, speed and workspace size.

Both are compiled by kbuild and run interleaved, in user space, on this machine.
"""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from freeze_tool.bench.measure import NOISY
from freeze_tool.bench.result import FEWEST_ROUNDS, Benchmark, render
from freeze_tool.bench.run import BenchOptions, bench
from freeze_tool.bench.workloads import Suite
from freeze_tool.cli import before_and_after
from freeze_tool.cli.console import Console
from freeze_tool.cli.options import open_recipe, whole_number
from freeze_tool.kbuild.runs import PatchedState
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.support.errors import FreezeError

EXAMPLE = """
freeze bench --kernel linux --patch zstd.patch -o bench.json
freeze bench --kernel linux --patch zstd.patch --corpus silesia --workload btrfs --levels 1-5,9
"""
failure_code = before_and_after.failure_code


def _levels(text: str) -> list[int]:
    spans = [re.fullmatch(r"([1-9][0-9]?)(?:-([1-9][0-9]?))?", word) for word in text.split(",")]
    ranges = [range(int(span[1]), int(span[2] or span[1]) + 1) if span else () for span in spans]
    if not all(ranges):
        raise ArgumentTypeError(f"{text!r} is not a list of levels such as 1-5,9")
    return sorted({level for each in ranges for level in each})


def _percentage(text: str) -> float:
    if not re.fullmatch(r"[0-9]{1,2}(\.[0-9]+)?%?", text):
        raise ArgumentTypeError(f"{text!r} is not a percentage from 0 to 99")
    return float(text.rstrip("%"))


def configure(parser: ArgumentParser) -> None:
    before_and_after.add_options(parser)
    add = parser.add_argument
    add("--corpus", metavar="PATH", type=Path, help="a file or a folder (default: from the tree)")
    add(
        "--size",
        metavar="MIB",
        type=whole_number,
        default=BenchOptions.size,
        help="use at most this much of the corpus, evenly sampled (default: %(default)s)",
    )
    add(
        "--workload",
        metavar="NAME",
        action="append",
        default=[],
        help="one of the recipe's; zstd has btrfs, zram and boot; may be repeated (default: all)",
    )
    add("--levels", metavar="LIST", type=_levels, default=[], help="such as 1-5,9")
    add(
        "--rounds",
        metavar="N",
        type=whole_number,
        default=BenchOptions.rounds,
        help="more rounds narrow the noise (default: %(default)s)",
    )
    add(
        "--threshold",
        metavar="PERCENT",
        type=_percentage,
        default=BenchOptions.threshold,
        help="flag a loss of speed or ratio beyond this (default: %(default)s)",
    )


def exit_code(result: Benchmark, *, bisecting: bool) -> int:
    """The exit code for a benchmark.

    In a bisection, a candidate that cannot be timed, or only in too much noise, is skipped.
    """
    noisy = result.ok and any(finding.kind == NOISY for finding in result.findings)
    return before_and_after.SKIP if bisecting and (noisy or not result.rows) else int(not result.ok)


def run(args: Namespace, console: Console) -> int:
    words = [f"--corpus={args.corpus.absolute()}"] if args.corpus else []
    words += [f"--workload={name}" for name in args.workload]
    words += [f"--levels={','.join(map(str, args.levels))}"] if args.levels else []
    words += [f"--{name}={getattr(args, name):g}" for name in ("size", "rounds", "threshold")]
    request = BenchOptions(
        corpus=args.corpus,
        size=args.size,
        workloads=args.workload,
        levels=args.levels,
        rounds=args.rounds,
        threshold=args.threshold,
        jobs=args.jobs,
        logs=args.logs,
        command=before_and_after.command_line("bench", args, *words),
    )

    def judge(tree: KernelTree, steps: list[PatchedState]) -> int:
        if args.rounds < FEWEST_ROUNDS:
            raise FreezeError(
                f"{args.rounds} rounds cannot tell a change from noise",
                f"Give --rounds {FEWEST_ROUNDS} or more.",
            )
        result = bench(tree, steps[-1], Suite.of(open_recipe(args)), request, console.progress)
        console.findings(result.findings)
        before_and_after.deliver(args, console, render(result), result)
        return exit_code(result, bisecting=before_and_after.bisecting())

    return before_and_after.run(args, console, judge)
