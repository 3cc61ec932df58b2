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


@pytest.mark.matrix
@pytest.mark.parametrize("version", ["1.4.8", "1.4.9", "1.5.0", "1.5.2"])
def test_an_older_release_fails_only_in_place(version):
    report = check(inputs.upstream(), "--tag", f"v{version}", "--json", expect=1).json
    errors = [finding for finding in report["findings"] if finding["severity"] == "error"]
    assert errors
    assert all("in place" in finding["message"] for finding in errors)
    dtable = [f for f in report["findings"] if "dtable[1]" in f["message"]]
    assert bool(dtable) == (version >= "1.5")
