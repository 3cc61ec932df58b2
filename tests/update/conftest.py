from types import SimpleNamespace

import pytest

from tests.support.importing import library, run_import
from tests.support.run import git, slim_kernel


@pytest.fixture
def kernel(tmp_path):
    return slim_kernel("6.12", tmp_path / "linux")


@pytest.fixture(scope="session")
def reference(tmp_path_factory):
    """1.5.7 into Linux 6.12, made once. Tests only read it."""
    tree = slim_kernel("6.12", tmp_path_factory.mktemp("reference") / "linux")
    outcome = run_import(tree, "--json", env={"SOURCE_DATE_EPOCH": "1700000000"})
    git(tree, "am", "../zstd.patch")
    return SimpleNamespace(
        tree=tree, outcome=outcome, patch=tree.parent / "zstd.patch", files=library(tree)
    )
