"""The recorder ignores what changes from run to run, and sees everything else."""

import shutil
import subprocess
import sys
from pathlib import Path

from freeze_tool import __version__
from tests.support.run import edit

ROOT = Path(__file__).parents[2]


def recorded(*words):
    command = [sys.executable, "-m", "tests.recorded", *map(str, words), "toy/renamed"]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


def test_a_new_version_is_the_same_and_a_changed_patch_is_not(tmp_path):
    kept, other = tmp_path / "kept", tmp_path / "other"
    assert recorded("compare", kept).returncode == 2
    assert recorded("record", kept).returncode == 0
    for folder in ("freeze_tool", "rules", "templates", "cocci"):
        shutil.copytree(ROOT / folder, other / folder)
    edit(other / "freeze_tool/__init__.py", __version__, "99.1.0")
    same = recorded("compare", kept, "--freeze", other)
    assert (same.returncode, same.stdout) == (0, "toy/renamed: same\n")

    edit(other / "freeze_tool/patch/mail.py", "Encoding: 8bit", "Encoding: binary")
    changed = recorded("compare", kept, "--freeze", other)
    assert changed.returncode == 1
    assert "+Content-Transfer-Encoding: binary" in changed.stdout
