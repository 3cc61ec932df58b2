import pytest

from tests.support.importing import release_copy


@pytest.fixture
def zstd(tmp_path):
    """A private copy of 1.6.0, to plant faults in."""
    return release_copy("1.6.0", tmp_path / "zstd")
