"""zstd 1.6.0 into mainline on every architecture, and 1.5.7 into the older kernels."""

from pathlib import Path

import pytest

from freeze_tool.verify import qemu
from tests.support import inputs
from tests.support.run import freeze

pytestmark = pytest.mark.matrix
EVERY_BOOT = {"initramfs", "separate-modules", "btrfs", "btrfs-from-old", "btrfs-to-old"}
EVERY_BOOT |= {"f2fs", "squashfs", "zram", "crypto"}


def imported(folder, version, *words, tag="v1.5.7"):
    given = ("--kernel", inputs.kernel(version))
    source = ("--upstream", inputs.upstream(), "--tag", tag)
    freeze("import", *source, *given, "-o", folder / "update", *words, expect=0)
    return *given, "--patch", folder / "update", "--json"


def passed(result):
    return {check["name"] for check in result["boots"][0]["checks"] if check["status"] == "passed"}


@pytest.fixture(scope="module")
def update(tmp_path_factory):
    return imported(tmp_path_factory.mktemp("update"), "mainline", tag="v1.6.0")


@pytest.mark.parametrize("arch", ["x86_64", "i386", "arm"])
def test_it_builds_and_boots(update, arch):
    result = freeze("verify", *update, "--arch", arch, "--boot", expect=0).json
    assert passed(result) == EVERY_BOOT | ({"highmem"} if arch == "i386" else set())
    logs = {check["log"] for check in result["boots"][0]["checks"] if check["status"] == "passed"}
    stamps = {qemu.stamp_in(Path(log).read_text()) for log in logs}
    assert len(stamps - {None}) == 3, "the old kernel, and the new one in its two forms"
    assert result["boots"][0]["zstd_kernel"] == (arch != "arm")
    callers = result["builds"][-1]
    assert {"fs/btrfs/zstd.c", "drivers/block/zram/backend_zstd.c"} <= set(callers["files"])
    assert all("zboot" in path for path in callers["not_built"])  # arm64 builds that


@pytest.mark.parametrize("arch", ["arm64", "powerpc"])
def test_it_builds(update, arch):
    result = freeze("verify", *update, "--arch", arch, expect=0).json
    skipped = [build["config"] for build in result["builds"] if build["status"] != "passed"]
    assert skipped == (["preboot"] if arch == "powerpc" else [])
    assert arch == "powerpc" or not result["builds"][-1]["not_built"]


def test_import_runs_both_and_writes_down_what_ran(tmp_path):
    """Whether the update is slower depends on the machine, so either exit code may be right."""
    patch = tmp_path / "update"
    given = ("--upstream", inputs.upstream(), "--kernel", inputs.kernel("6.12"))
    done = freeze("import", *given, "--tag", "v1.5.7", "-o", patch, "--verify", "--json")
    errors = {each["kind"] for each in done.json["findings"] if each["severity"] == "error"}
    assert errors <= {"slowdown"} and done.code == len(errors), done.err[-3000:]
    assert ("with: --attach" in done.err) == bool(errors)
    message = " ".join(patch.read_text().partition("\n---\n")[0].split())
    assert "builtin, preboot, modules, compress, decompress, callers" in message
    assert "a zstd kernel and initramfs" in message and "the old kernel's btrfs image" in message
    assert "in user space" in message and "btrfs zstd 3 3." in message
    freeze("review", *given, "--patch", patch, expect=0)


def test_it_builds_with_llvm(tmp_path):
    update = imported(tmp_path, "6.12", tag="v1.6.0")  # mainline refuses Debian 12's clang
    result = freeze("verify", *update, "--config", "modules", env={"LLVM": "1"}, expect=0).json
    (build,) = result["builds"]
    assert build["toolchain"].startswith("clang") and build["after"]["frames"]


def test_pstore_is_tried_where_it_can_use_zstd(tmp_path):
    update = imported(tmp_path, "6.1", "--base", "v1.4.9", "--discard-local")
    result = freeze("verify", *update, "--config", "modules", "--boot", expect=0).json
    assert passed(result) == EVERY_BOOT | {"pstore"}


def test_a_tree_whose_f2fs_builds_zstd_in(tmp_path):
    words = ("--config", "modules", "--boot")
    result = freeze("verify", *imported(tmp_path, "5.10"), *words, expect=0).json
    assert passed(result) == EVERY_BOOT | {"pstore"}
    skipped = [each for each in result["boots"][0]["checks"] if each["status"] == "skipped"]
    assert [(each["name"], each["kernel"]) for each in skipped] == [("f2fs", "modules")]
