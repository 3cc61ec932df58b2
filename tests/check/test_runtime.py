"""A clang whose sanitizer runtime is not installed, as without Debian's libclang-rt-dev."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.run import freeze


@pytest.fixture(params=["headers and libraries", "libraries"])
def bare_clang(request, tmp_path):
    """The environment in which `clang` has its built-in headers, and lacks those of the runtime."""
    real = shutil.which("clang")
    resources = Path(subprocess.check_output([real, "-print-resource-dir"], text=True).strip())
    (tmp_path / "include").mkdir()
    for entry in (resources / "include").iterdir():
        if entry.name != "sanitizer" or request.param == "libraries":
            (tmp_path / "include" / entry.name).symlink_to(entry)
    (tmp_path / "clang").write_text(f'#!/bin/sh\nexec {real} -resource-dir {tmp_path} "$@"\n')
    (tmp_path / "clang").chmod(0o755)
    return {"PATH": f"{tmp_path}:{os.environ['PATH']}"}


def test_check_names_the_package_before_it_builds_anything(bare_clang, toy):
    outcome = toy.run("check", env=bare_clang, expect=2)
    assert "clang's sanitizer runtime is not installed" in outcome.err
    assert "apt-get install libclang-rt-dev" in outcome.err
    assert "compiling" not in outcome.err


def test_doctor_names_it_too(bare_clang):
    advice = freeze("doctor", env=bare_clang, expect=0).out.rpartition("apt-get install")[2]
    assert "libclang-rt-dev" in advice.split()


def test_doctor_finds_it_where_it_is_installed():
    tools = {tool["package"]: tool for tool in freeze("doctor", "--json", expect=0).json["tools"]}
    assert tools["libclang-rt-dev"]["version"]
