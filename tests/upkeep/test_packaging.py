import os
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

from tests.support import inputs

TOP = Path(__file__).parents[2]


def test_the_oldest_hatchling_that_is_allowed_builds_the_wheel(tmp_path):
    (requirement,) = tomllib.loads((TOP / "pyproject.toml").read_text())["build-system"]["requires"]
    oldest = inputs.python_package(*requirement.split(">="))
    # -S hides the newer hatchling that is installed.
    argv = [sys.executable, "-S", "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(argv, cwd=TOP, env=os.environ | {"PYTHONPATH": str(oldest)}, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert "freeze_tool/data/rules/zstd/kernel.toml" in wheel.namelist()
        (metadata,) = (name for name in wheel.namelist() if name.endswith("/METADATA"))
        assert b"License-File: LICENSE" in wheel.read(metadata)
