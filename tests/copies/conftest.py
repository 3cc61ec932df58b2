import pytest

from freeze_tool.cli.main import main
from tests.support.calc import make_calc
from tests.support.run import Outcome


@pytest.fixture
def freeze(capfd, monkeypatch):
    """Run freeze in this process, which saves the start of one. `calc.run` then does so too."""
    monkeypatch.setenv("FREEZE_DEBUG", "1")
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def run(*words, cwd=None, env=None, expect=None):
        monkeypatch.chdir(cwd or ".")
        for name, value in (env or {}).items():
            monkeypatch.setenv(name, value)
        done = Outcome(main(list(map(str, words))), *capfd.readouterr())
        assert expect in (None, done.code), done.text
        return done

    monkeypatch.setattr("tests.support.toy.freeze", run)
    return run


@pytest.fixture(scope="session")
def shared_calc(tmp_path_factory):
    return make_calc(tmp_path_factory.mktemp("calc"))


@pytest.fixture
def calc(shared_calc, tmp_path, freeze):
    return shared_calc.copy(tmp_path / "calc")
