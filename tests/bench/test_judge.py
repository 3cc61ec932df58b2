import random

from freeze_tool.bench import measure, result
from freeze_tool.bench.measure import Packed, Samples
from freeze_tool.bench.workloads import Case, Workload

CASE = Case(Workload("btrfs", bytes(4000), 4000, 0, [3]), "zstd", 3)


def kinds(factor=1.0, noise=0.005, size=1000, *, identical=False):
    """Times under a load that changes from round to round, and that both sides see."""
    rng = random.Random(1)
    load = [rng.uniform(1, 3) for _ in range(20)]
    after = [time * factor * (1 + noise * (-1) ** turn) for turn, time in enumerate(load)]
    times = {("compress", "after"): after, ("compress", "before"): load}
    times |= {("expand", "after"): load, ("expand", "before"): load}
    packed = {"before": Packed(1000, 1, 1, 1), "after": Packed(size, 1, 1, 1)}
    _, found = measure.judge(Samples(CASE, packed, times), 3.0, identical=identical)
    return [finding.kind for finding in found]


def test_a_slowdown_must_pass_both_the_threshold_and_the_noise():
    assert kinds(1.05) == ["slowdown"]
    assert kinds(1.02) == kinds(0.8) == kinds(1.05, identical=True) == []
    assert kinds(1.08, noise=0.15) == ["noisy"]


def test_a_worse_ratio():
    assert kinds(size=1040) == ["ratio"]
    assert kinds(size=1020) == kinds(size=900) == []


def test_only_a_new_dip_in_the_workspace():
    sizes = {"before": [1, 5, 4, 6, 7], "after": [1, 6, 3, 8, 7]}
    (found,) = measure.workspace_findings("btrfs", sizes)
    assert "8 bytes at level 4 to 7 at level 5" in found.message


def test_pure_noise_is_called_real_about_as_rarely_as_promised():
    rng = random.Random(0)
    for rounds in (10, 20, 40):
        runs = [
            [[1 + rng.expovariate(5) for _ in range(rounds)] for _ in "ab"] for _ in range(3000)
        ]
        assert sum(result.paired_change(*run).real for run in runs) <= 2.5 * result.RISK * 3000


def test_an_outlier_hides_nothing_once_there_are_rounds_to_spare():
    change = result.paired_change([1.0] * 20, [1.1] * 19 + [0.1])
    assert change.real and change.high < -9


def test_a_change_that_rounds_to_nothing_has_no_minus_sign():
    assert (
        result.format_change(result.SpeedChange(-0.01, -1, 1, False, 20), flagged=False) == "+0.0%~"
    )
