import shutil

import pytest

from tests.support import inputs
from tests.support.run import commit_all, freeze, slim_kernel

PORT = ("lib/lz4", "include/linux/lz4.h", "lib/decompress_unlz4.c", "include/linux/build_bug.h")


def lz4(command, *words, expect=0):
    upstream = ("--library", "lz4", "--upstream", inputs.lz4_upstream())
    return freeze(command, *upstream, *words, expect=expect)


@pytest.fixture(scope="session")
def hand_port(tmp_path_factory):
    """Linux 6.12's LZ4 and some of its callers. Shared: `kernel` is a private copy."""
    root = slim_kernel("6.12", tmp_path_factory.mktemp("lz4") / "linux", *PORT, under_git=False)
    shutil.rmtree(root / "lib/zstd")
    commit_all(root, "Linux 6.12")
    return root


@pytest.fixture
def kernel(hand_port, tmp_path):
    return shutil.copytree(hand_port, tmp_path / "linux")


@pytest.fixture(scope="session")
def generated(tmp_path_factory):
    out = tmp_path_factory.mktemp("lz4") / "generated"
    outcome = lz4("generate", "--tag", "v1.10.0", "-o", out)
    assert "warning" not in outcome.text
    return out
