import os
import pty
import shlex
import shutil
import subprocess
import sys

import pytest

from freeze_tool.cli.main import COMMANDS, _module, command_parser
from tests.support.run import freeze


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example_that_parses(command):
    parser = command_parser(command)
    assert f"freeze {command}" in parser.format_help().partition("example:")[2]
    for line in _module(command).EXAMPLE.replace("\\\n", " ").strip().split("\n"):
        if line.startswith(f"freeze {command} ") and "|" not in line:
            assert parser.parse_args(shlex.split(line, comments=True)[2:])


@pytest.mark.parametrize(
    "words", [(), ("imprt",), ("import",), ("strip", "-D1", "a.c"), ("strip", "absent.c")]
)
def test_misuse_is_exit_2_with_one_json_object(words):
    outcome = freeze(*words, "--json", expect=2)
    assert outcome.json["error"]["hint"]
    assert outcome.err.startswith("freeze: error: ")


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_needs_a_terminal_and_no_no_color(no_color, coloured):
    assert "\x1b" not in freeze("strip", "\x1b[31m", expect=2).text
    reader, writer = pty.openpty()
    env = {**os.environ, "TERM": "xterm", "NO_COLOR": no_color}
    subprocess.run([sys.executable, "-m", "freeze_tool", "nothing"], stderr=writer, env=env)
    assert (b"\x1b" in os.read(reader, 4096)) == coloured


def test_doctor_names_what_is_missing(tmp_path):
    assert freeze("doctor", "--json", expect=0).json["ok"]
    for name in ("git", "grep"):
        (tmp_path / name).symlink_to(shutil.which(name))
    outcome = freeze("doctor", env={"PATH": str(tmp_path)}, expect=1)
    assert {"coccinelle", "zstd"} <= set(outcome.out.rpartition("apt-get install")[2].split())


def test_completion_offers_every_command():
    script = freeze("completion", "bash", expect=0).out
    typed = 'COMP_WORDS=(freeze ""); COMP_CWORD=1; _shtab_freeze; echo "${COMPREPLY[@]}"'
    offered = subprocess.check_output(["bash"], input=f"{script}\n{typed}", text=True)
    assert set(COMMANDS) <= set(offered.split())
