import pytest

from tests.check.planting import HIST, append, check, function, only
from tests.support import inputs


@pytest.mark.matrix
@pytest.mark.parametrize("version", ["1.5.4", "1.5.5", "1.5.6", "1.5.7", "1.6.0"])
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


@pytest.mark.matrix
def test_awkward_sources_and_folders(zstd, tmp_path):
    code = function("U64 HIST_x(U64 a, U64 b)", "return a % b;")
    place = append(zstd, HIST, code, "a % b")
    for path in (zstd / HIST, zstd / "lib/common/error_private.h"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    with (zstd / HIST).open("ab") as stream:
        stream.write(b'/* caf\xe9 */ _Static_assert(1, "plain");\r\n')
    (tmp_path / "link").symlink_to(zstd)
    (scratch := tmp_path / "temp é: files").mkdir()
    report = check(tmp_path / "link", "--json", expect=1, env={"TMPDIR": str(scratch)}).json
    assert report["findings"] == [only(report["findings"], "division", place)]
    assert not any(scratch.iterdir())
