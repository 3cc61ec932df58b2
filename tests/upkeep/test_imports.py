"""No import runs in a circle, even one that is only for types."""

import graphlib
import shutil
import subprocess
import sys
from pathlib import Path

import grimp

TOP = Path(__file__).parents[2]
FOR_TYPES = """
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from freeze_tool.support.cache import Use
"""


def test_lint_catches_a_circle_of_two_modules_that_is_only_for_types(tmp_path):
    shutil.copy(TOP / "pyproject.toml", tmp_path)
    unwanted = shutil.ignore_patterns("__pycache__")
    shutil.copytree(TOP / "freeze_tool", tmp_path / "freeze_tool", ignore=unwanted)
    with (tmp_path / "freeze_tool/support/errors.py").open("a") as module:
        module.write(FOR_TYPES)
    argv = [Path(sys.executable).with_name("lint-imports"), "--no-cache"]
    done = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert "No cycles are allowed in freeze_tool.support" in done.stdout


def test_no_circle_runs_through_a_packages_own_module():
    """The lint compares siblings only, so it would miss a circle through an __init__.py."""
    graph = grimp.build_graph("freeze_tool", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    # Sorting raises an error that lists the circle, if there is one.
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(imports)
