"""The GitHub Action, its sample workflow and the pre-commit hook."""

import os
import re
import shlex
import shutil
import subprocess
import sys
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
    (folder / "action.yml").write_text(ACTION)
    git(folder, "init", "-q")
    return subprocess.run([actionlint], cwd=folder, capture_output=True, text=True)


def as_workflow():
    """actionlint reads the steps of workflows only, so the action's are put into one."""
    declared = re.findall(r"(?m)^  (\w+):\n    description", ACTION)
    parameters = "".join(f"      {name}: {{type: string}}\n" for name in declared)
    steps = textwrap.indent(ACTION.partition("  using: composite\n")[2], "  ")
    head = f"on:\n  workflow_call:\n    inputs:\n{parameters}"
    return f"{head}jobs:\n  all:\n    runs-on: ubuntu-latest\n{steps}"


LOCAL = WORKFLOW.replace("OWNER/freeze@main", "./")


@pytest.mark.parametrize(
    "workflow", [WORKFLOW, LOCAL, as_workflow()], ids=["as is", "local", "steps"]
)
def test_actionlint_passes(actionlint, tmp_path, workflow):
    result = lint(actionlint, tmp_path, workflow)
    assert (result.returncode, result.stdout) == (0, "")


def test_actionlint_would_notice_a_wrong_input(actionlint, tmp_path):
    assert '"stage"' in lint(actionlint, tmp_path, LOCAL.replace("stages:", "stage:")).stdout


def test_the_actions_own_script_annotates_a_failure(zstd, tmp_path):
    base = commit_all(zstd, "base")
    path, line = plant(zstd, HIST, '#include "hist.h"', "#include <stdio.h>")
    commit_all(zstd, "print")
    step = ACTION.partition("- name: Check\n")[2].partition("\n\n")[0]
    (tmp_path / "freeze").symlink_to(sys.prefix)
    env = dict.fromkeys(re.findall(r"(\w+): \$\{\{ inputs", step), "")
    env |= {"UPSTREAM": str(zstd), "RANGE": f"{base}..HEAD", "SHARD": "1/1", "STAGES": "import"}
    env |= {"STRICT": "true", "JUNIT": str(tmp_path / "a b.xml"), "RUNNER_TEMP": str(tmp_path)}
    argv = ["bash", "-eo", "pipefail", "-c", step.partition("run: |")[2]]
    result = subprocess.run(argv, env=os.environ | env, capture_output=True, text=True)
    assert result.returncode == 1, result.stderr
    assert f"::error file={path},line={line}," in result.stdout
    assert (tmp_path / "a b.xml").is_file()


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
