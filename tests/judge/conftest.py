import pytest

from tests.support.importing import release_copy
from tests.support.run import edit


@pytest.fixture
def zstd(tmp_path):
    """A private copy of 1.6.0, to plant faults in."""
    return release_copy("1.6.0", tmp_path / "zstd")


@pytest.fixture
def whole(toy):
    """The toy, with a kernel that kbuild can build and that has an option to spare."""
    toy.add_kbuild()
    edit(toy.kernel / "lib/Kconfig", "config TOY\n", 'config DEBUG_FS\n\tbool "x"\n\nconfig TOY\n')
    return toy
