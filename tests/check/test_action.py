"""The Action's steps, run as GitHub runs them: each a script, in an environment of its own."""

import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from tests.check.junit_schema import validated
from tests.check.planting import HIST, plant
from tests.support.run import commit_all, git

TOP = Path(__file__).parents[2]
ACTION = (TOP / "action.yml").read_text()
DEFAULTS = dict(re.findall(r'(?m)^  (\w+):\n    description: .*\n    default: "?(.*?)"?$', ACTION))
STEPS = {
    step.partition("\n")[0]: step for step in ACTION.split("\n    - name: ")[1:] if "run: |" in step
}
INSTALL = "Install freeze and its tools"
PACKAGES = " ".join(re.findall(r"(?m)^ +packages\+?=\((.*)\)", ACTION)).split()


class Runner:
    """Its PATH holds the programs of the given Debian packages, and no others."""

    def __init__(self, folder, workspace, packages):
        self.workspace, self.temp, self.bin = workspace, folder / "temp", folder / "bin"
        self.summary = folder / "summary.md"
        for made in (self.temp, self.bin):
            made.mkdir()
        listing = ["dpkg-query", "-L", "bash", "coreutils", "findutils", "grep", *packages]
        for path in map(Path, subprocess.check_output(listing, text=True).split("\n")):
            if path.parent.name == "bin" and not os.path.lexists(self.bin / path.name):
                (self.bin / path.name).symlink_to(path)
        self.env = {
            "PATH": str(self.bin),
            "HOME": str(folder),
            "RUNNER_TEMP": str(self.temp),
            "GITHUB_ACTION_PATH": str(workspace / ".freeze"),
            "GITHUB_STEP_SUMMARY": str(self.summary),
        }

    def stand_in(self, name, script):
        (self.bin / name).unlink(missing_ok=True)
        (self.bin / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.bin / name).chmod(0o755)

    def run(self, name, **inputs):
        head, _, script = STEPS[name].partition("run: |\n")
        context = {f"inputs.{key}": value for key, value in (DEFAULTS | inputs).items()}
        context["runner.temp"] = str(self.temp)
        settings = re.findall(r"(\w+): \$\{\{ (\S+) \}\}(.*)", head)
        env = {variable: context[key] + rest for variable, key, rest in settings}
        argv = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", textwrap.dedent(script)]
        how = {"cwd": self.workspace, "env": self.env | env, "capture_output": True, "text": True}
        return subprocess.run(argv, **how)


def test_a_bare_runner_gets_what_it_lacks(tmp_path):
    """The package manager is a stand-in, since a test must not change the machine."""
    runner = Runner(tmp_path, tmp_path, [])
    assert "needs a Debian or Ubuntu runner" in runner.run(INSTALL).stdout

    states = "*gcc) echo 'installed ';; *lld) echo 'config-files ';; *) exit 1;;"
    runner.stand_in("dpkg-query", f'case "$*" in {states} esac')
    runner.stand_in("sudo", 'exec "$@"')
    runner.stand_in("apt-get", 'echo "$@"')
    installed = runner.run(INSTALL, kernel="linux").stdout.split()
    assert {"coccinelle", "git", "lld", "flex"} <= {*installed} and "gcc" not in installed


def test_a_failure_is_annotated_and_summed_up(zstd, tmp_path):
    base = commit_all(zstd, "base")
    path, line = plant(zstd, HIST, '#include "hist.h"', "#include <stdio.h>")
    commit_all(zstd, "print")
    runner = Runner(tmp_path, zstd, PACKAGES)
    (runner.temp / "freeze").symlink_to(sys.prefix)
    runner.env["PYTHONPATH"] = str(TOP)
    inputs = {"range": f"{base}..HEAD", "shard": "1/1", "stages": "import", "strict": "true"}
    result = runner.run("Check", **inputs, junit="a b.xml")
    assert result.returncode == 1, result.stderr
    assert f"::error file={path},line={line}," in result.stdout
    assert f"    {path}:{line}: error: " in runner.summary.read_text()
    assert validated((zstd / "a b.xml").read_text())[0].get("failures") == "1"


@pytest.mark.matrix
def test_every_step_from_a_path_with_only_the_actions_own_packages(zstd, tmp_path):
    commit_all(zstd, "base")
    for name in git(TOP, "ls-files", "--", ":!tests", ":!docs").split("\n"):
        (zstd / ".freeze" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(TOP / name, zstd / ".freeze" / name)
    runner = Runner(tmp_path, zstd, ["dpkg", "python3-minimal", *PACKAGES])
    runner.env |= {name: value for name, value in os.environ.items() if name.startswith("PIP_")}
    for name in STEPS:
        result = runner.run(name)
        assert result.returncode == 0, f"{name}\n{result.stdout}{result.stderr}"
    summary = runner.summary.read_text()
    assert summary.startswith("### freeze check passed") and "behaviour  passed" in summary
