"""The GitHub Action, its sample workflow and the pre-commit hook."""

import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from tests.check.planting import HIST, plant
from tests.support import inputs
from tests.support.run import commit_all, git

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


def test_no_step_runs_on_node_20():
    """Each number is the first major version whose own action.yml says `using: node24`."""
    first = {"cache/restore": 5, "cache/save": 5, "checkout": 5, "upload-artifact": 6}
    texts = ACTION + WORKFLOW + (TOP / "docs/check.md").read_text()
    used = re.findall(r"uses: actions/(\S+)@v(\d+)", texts)
    assert {name for name, _ in used} == first.keys()
    assert [(name, major) for name, major in used if int(major) < first[name]] == []


def test_the_hook_stops_a_bad_commit_even_if_that_only_deletes_a_file(zstd, tmp_path):
    """pre-commit itself runs the hook, with this freeze in place of one that it would install."""
    hook = (
        (TOP / ".pre-commit-hooks.yaml").read_text().replace("language: python", "language: system")
    )
    hook = hook.replace("entry: freeze", f"entry: {sys.executable} -m freeze_tool")
    config = "repos:\n- repo: local\n  hooks:\n" + textwrap.indent(hook, "  ")
    (zstd / ".pre-commit-config.yaml").write_text(config)
    commit_all(zstd, "base")
    path = f"{inputs.python_package('pre-commit', '4.0.1')}:{TOP}"
    env = os.environ | {"PYTHONPATH": path, "PRE_COMMIT_HOME": str(tmp_path / "pre-commit")}
    subprocess.run([sys.executable, "-m", "pre_commit", "install"], cwd=zstd, env=env, check=True)

    def commit():
        how = {"cwd": zstd, "env": env, "capture_output": True, "text": True}
        return subprocess.run(["git", "commit", "-am", "Change"], **how)

    plant(zstd, HIST, '#include "hist.h"', '#include "hist.h" /* counts */')
    assert commit().returncode == 0
    (zstd / "lib/compress/hist.h").unlink()
    refused = commit()
    assert refused.returncode == 1 and f"{HIST}:" in refused.stderr
