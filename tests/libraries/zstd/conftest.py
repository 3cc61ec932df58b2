import pytest

from freeze_tool.kernel.tree import KernelTree
from tests.libraries.zstd.support import old_kernel
from tests.support import inputs


@pytest.fixture(scope="session")
def old(tmp_path_factory):
    """The parts of Linux 5.10 that an upgrade reads. Lay changes over it; do not write to it."""
    return KernelTree.open(old_kernel(tmp_path_factory.mktemp("old") / "linux", under_git=False))


@pytest.fixture(scope="session")
def bare(tmp_path_factory):
    """The old header and a token of the library, with no callers."""
    names = ("include/linux/zstd.h", "lib/zstd/Makefile", "lib/zstd/zstd_common.c")
    files = {name: (inputs.kernel("5.10") / name).read_text() for name in names}
    return KernelTree(tmp_path_factory.mktemp("bare"), files)
