"""Small results, for tests of what is done with one."""

from freeze_tool.bench.result import Benchmark, CaseFigures, Figures, Speed, SpeedChange
from freeze_tool.verify.result import BuildFigures, BuildResult, Frame, StepResult, Verification


def build(arch="x86_64", config="modules", status="passed", step=1):
    side = BuildFigures(True, 0, 500_000, (Frame("a.c", "f", 900),), False, "/cache/a.log")
    return BuildResult(
        arch, "gcc 12.2.0", config, step, status, "", side, side, 2048, False, ("a.c",), {}, {}, {}
    )


def verification(digests, builds, boots=(), findings=(), unjudged=()):
    steps = tuple(StepResult("subject", digest) for digest in digests)
    return Verification(
        digests[-1],
        "9.1.0",
        steps,
        tuple(builds),
        tuple(boots),
        findings,
        unjudged,
        "",
        "/cache",
        "zstd",
    )


def benchmark(digest, findings=(), *, timed=True):
    figures = Figures(3.5, Speed(12345.0, 1.0), Speed(12345.0, 1.0), 1 << 20, 1 << 17)
    slow, same = SpeedChange(-12.5, -14.0, -11.0, True, 20), SpeedChange(0.4, -1.0, 1.0, False, 10)
    rows = (
        CaseFigures("zram-sparse", "zstd", 3, figures, figures, slow, same, ("compress",)),
        CaseFigures("zram-sparse", "lzo-rle", 0, figures),
    )
    machine = ("x86_64", "gcc 12.2.0", "a CPU", "the kernel tree", 4 << 20, 3.0, "", "/cache")
    return Benchmark(digest, "9.1.0", *machine, rows=rows if timed else (), findings=findings)
