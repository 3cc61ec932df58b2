import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

from freeze_tool.cli.main import main
from tests.support import inputs
from tests.support.run import Outcome
from tests.support.toy import make_toy

# Tests share one cache beside the downloads, so kernel build folders are reused. A test of
# caching itself sets FREEZE_CACHE_DIR to a folder of its own.
os.environ["FREEZE_INPUTS_DIR"] = str(inputs.root())
os.environ["FREEZE_CACHE_DIR"] = str(inputs.root() / "freeze-cache")
# `make matrix` builds more kernels than the usual size holds.
os.environ["FREEZE_CACHE_SIZE"] = "30G"
os.environ.update(inputs.GIT_ENV)
# The tests start freeze hundreds of times, and each would compile it anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# On GitHub, planted findings would end up in the summary of the job that runs the tests.
os.environ.pop("GITHUB_STEP_SUMMARY", None)
# A shell starts a background job with Ctrl-C ignored, which freeze would inherit and respect.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.register_profile("long", max_examples=5_000, deadline=None, database=None)
settings.load_profile(os.environ.get("FREEZE_FUZZ", "seeded"))

QUICK = tuple(Path(__file__).with_name("quick.txt").read_text().split())


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """In every run, so that a machine with full caches also notices."""
    inputs.forbidden = "a test in tests/quick.txt" if item.nodeid.startswith(QUICK) else ""


@pytest.fixture(scope="session")
def shared_toy(tmp_path_factory):
    return make_toy(tmp_path_factory.mktemp("toy"))


@pytest.fixture
def toy(shared_toy, tmp_path):
    """A private copy of the toy library, its recipe and its kernel."""
    return shared_toy.copy(tmp_path / "toy")


@pytest.fixture
def run(toy, capsys, monkeypatch):
    """As `toy.run`, but in this process, which saves the start of one."""
    monkeypatch.setenv("FREEZE_DEBUG", "1")
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def run(command, *words, expect=0):
        inputs = ["--rules", toy.recipe, "--upstream", toy.upstream, "--kernel", toy.kernel]
        code = main([command, *map(str, [*inputs, *words])])
        done = Outcome(code, *capsys.readouterr())
        assert code == expect, done.text
        return done

    return run
