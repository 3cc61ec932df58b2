"""The GitHub Action, its sample workflow and the pre-commit hook."""

import os
import re
import shlex
import shutil
import subprocess
import textwrap
from pathlib import Path

import pytest

from tests.check.planting import HIST, plant
from tests.support import inputs
from tests.support.run import commit_all, freeze, git

TOP = Path(__file__).parents[2]
ACTION = (TOP / "action.yml").read_text()
WORKFLOW = (TOP / "docs/check-workflow.yml").read_text()


@pytest.fixture(scope="module")
def actionlint():
    def make(scratch):
        out = scratch / "out"
        if shutil.which("micromamba"):
            argv = ["micromamba", "create", "-qy", "-p", out, "-c", "conda-forge", "actionlint"]
        else:  # The last release that Debian 12's Go can build.
            argv = ["go", "install", "github.com/rhysd/actionlint/cmd/actionlint@v1.6.26"]
        subprocess.run(argv, env=os.environ | {"GOBIN": str(out / "bin")}, check=True)
        return out

    return shutil.which("actionlint") or inputs.cached("actionlint", make) / "bin/actionlint"


def lint(actionlint, folder, workflow):
    (folder / ".github/workflows").mkdir(parents=True)
    (folder / ".github/workflows/test.yml").write_text(workflow)
    (folder / ".freeze").mkdir()
    (folder / ".freeze/action.yml").write_text(ACTION)
    git(folder, "init", "-q")
    return subprocess.run([actionlint], cwd=folder, capture_output=True, text=True)


def as_workflow():
    """actionlint reads the steps of workflows only, so the action's are put into one."""
    declared = re.findall(r"(?m)^  (\w+):\n    description", ACTION)
    parameters = "".join(f"      {name}: {{type: string}}\n" for name in declared)
    steps = textwrap.indent(ACTION.partition("  using: composite\n")[2], "  ")
    head = f"on:\n  workflow_call:\n    inputs:\n{parameters}"
    return f"{head}jobs:\n  all:\n    runs-on: ubuntu-latest\n{steps}"


@pytest.mark.parametrize("workflow", [WORKFLOW, as_workflow()], ids=["sample", "steps"])
def test_actionlint_passes(actionlint, tmp_path, workflow):
    result = lint(actionlint, tmp_path, workflow)
    assert (result.returncode, result.stdout) == (0, "")


def test_actionlint_would_notice_a_wrong_input(actionlint, tmp_path):
    assert '"stage"' in lint(actionlint, tmp_path, WORKFLOW.replace("stages:", "stage:")).stdout


def test_the_hook_stops_a_bad_commit(zstd):
    hook = (TOP / ".pre-commit-hooks.yaml").read_text()
    program, *words = shlex.split(re.search(r"entry: (.*)", hook)[1])
    assert program == "freeze"
    assert re.search(re.search(r"files: (.*)", hook)[1], HIST)
    commit_all(zstd, "base")
    as_in_a_hook = {"GIT_INDEX_FILE": ".git/index", "GIT_DIR": ".git"}
    freeze(*words, cwd=zstd, env=as_in_a_hook, expect=0)
    plant(zstd, HIST, '#include "hist.h"', "#include <stdio.h>")
    assert f"{HIST}:" in freeze(*words, cwd=zstd, env=as_in_a_hook, expect=1).out
