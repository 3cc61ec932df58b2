import pytest

from tests.check.planting import check
from tests.support import inputs


@pytest.mark.parametrize(
    "version",
    [*(pytest.param(v, marks=pytest.mark.matrix) for v in ("1.5.4", "1.5.5", "1.5.6")), "1.5.7"],
)
def test_a_current_release_passes(version):
    report = check(inputs.upstream(), "--tag", f"v{version}", "--json", expect=0).json
    assert [stage["status"] for stage in report["stages"]] == ["passed"] * 4
