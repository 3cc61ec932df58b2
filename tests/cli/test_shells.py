import os
import subprocess

import pytest

from tests.support.run import freeze


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("imp", "import"), ("import --pre", "--prefer"), ("import --prefer k", "kernel")],
)
def test_completion(typed, offered, tmp_path):
    def run(shell, code):
        (tmp_path / "script").write_text(freeze("completion", shell, expect=0).out)
        argv = [shell, "-c", f"source {tmp_path}/script; {code}"]
        env = {**os.environ, "HOME": str(tmp_path)}
        return subprocess.run(argv, check=True, capture_output=True, text=True, env=env).stdout

    words = f"COMP_WORDS=(freeze {typed}); COMP_CWORD={len(typed.split())}"
    assert run("bash", f'{words}; _shtab_freeze; echo "${{COMPREPLY[@]}}"').split() == [offered]
    assert run("fish", f"function freeze; end; complete -C 'freeze {typed}'").split()[0] == offered
    assert "_freeze" in run("zsh", "echo $_comps[freeze]")
