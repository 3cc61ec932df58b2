"""A full disk is one message that says where, and exit 2. It never reads as a finding."""

import os
import resource
import subprocess
import sys

import pytest

from tests.support.run import commit_all

FULL = "freeze: error: cannot write to standard output: No space left on device"


def run(*words, env=None, **how):
    argv = [sys.executable, "-m", "freeze_tool", *map(str, words)]
    how = {"stderr": subprocess.PIPE, "text": True, **how}
    return subprocess.run(argv, env=os.environ | (env or {}), **how)


def limited_to(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.fixture
def full():
    with open("/dev/full", "w") as stream:
        yield stream


@pytest.mark.parametrize("words", ["rules", "rules --json", "--version", "strip --help"])
def test_on_standard_output(full, words):
    done = run(*words.split(), stdout=full)
    assert done.returncode == 2
    assert done.stderr.startswith(FULL) and len(done.stderr.splitlines()) == 2


def test_when_a_finding_cannot_be_printed(toy, full):
    toy.commit_kernel("Shorter runs", "include/linux/toy_lib.h", "RUN 127", "RUN 63")
    trees = ("--rules", toy.recipe, "--upstream", toy.upstream, "--kernel", toy.kernel)
    done = run("import", *trees, "-o", toy.patch, "--json", stdout=full)
    assert "conflict" in done.stderr and "Traceback" not in done.stderr
    assert (done.returncode, done.stderr.count(FULL)) == (2, 1)


def test_on_both_streams(full):
    assert run("rules", stdout=full, stderr=full).returncode == 2


def test_output_that_is_cut_short_is_no_success(tmp_path):
    unbuffered = {"PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    with (tmp_path / "out").open("w") as out:
        done = run("--help", stdout=out, env=unbuffered, preexec_fn=limited_to(100))
    assert done.returncode == 2 and "cannot write to standard output" in done.stderr


def test_no_part_of_a_kernels_copy_is_left(toy, tmp_path):
    toy.add_kbuild()
    (toy.kernel / "include/linux/zz_large.h").write_text("/* Large. */\n" * 30_000)
    commit_all(toy.kernel, "Add a large file")
    toy.run("import", "-o", toy.patch, expect=0)
    words = ("verify", "--rules", toy.recipe, "--kernel", toy.kernel, "--patch", toy.patch)
    env = {"FREEZE_CACHE_DIR": str(tmp_path / "cache")}
    done = run(*words, env=env, preexec_fn=limited_to(300_000))
    assert done.returncode == 2
    assert f"cannot copy the kernel to {tmp_path}/cache/kbuild/" in done.stderr
    assert not list((tmp_path / "cache/kbuild").glob("*/linux"))
