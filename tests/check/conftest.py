import pytest

from tests.support.importing import release_copy


@pytest.fixture
def zstd(tmp_path):
    """A private copy of 1.5.7."""
    return release_copy("1.5.7", tmp_path / "zstd é copy")
