import pytest

from freeze_tool.cli.main import main
from tests.support.run import Outcome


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
