"""Kills, full disks, races and a damaged cache. Nothing is left half done."""

import fcntl
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from freeze_tool.kernel import apply
from freeze_tool.kernel.tree import KernelTree
from tests.support import inputs
from tests.support.run import freeze, slim_kernel, snapshot
from tests.verify import plants

IMPORT = ["import", "--kernel", "linux", "--no-cleanups"]
COMMANDS = {
    "generate": ["generate", "-o", "out"],
    "import": [*IMPORT, "-o", "out"],
    "series": [*IMPORT, "--series", "-o", "out"],
    "apply-plain": [*IMPORT, "--apply"],
    "apply-git": [*IMPORT, "--apply"],
    "cleanup": ["cleanup", "--kernel", "linux", "-o", "out"],
}
ROUNDS = [1, pytest.param(12, marks=pytest.mark.matrix)]


@pytest.fixture(autouse=True)
def fixed_date(monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1700000000")


def words_of(name):
    return COMMANDS[name] + ([] if name == "cleanup" else ["--upstream", inputs.upstream()])


def start(words, folder, **how):
    argv = [sys.executable, "-m", "freeze_tool", *map(str, words)]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    return subprocess.Popen(argv, cwd=folder, start_new_session=True, **pipes, **how)


def place(folder, name):
    return slim_kernel("6.12", folder / "linux", under_git=name == "apply-git").parent


def state(folder):
    """What the user sees, once an --apply that outlived its parent has finished."""
    tree = os.open(folder / "linux", os.O_RDONLY)
    fcntl.flock(tree, fcntl.LOCK_EX)
    found = {path: data for path, data in snapshot(folder).items() if not path.startswith(".out.")}
    os.close(tree)
    return found


def has_started_writing(folder):
    marks = (".out.*", "out", "linux/.freeze-apply", "linux/.git/rebase-apply")
    return any(any(folder.glob(mark)) for mark in marks)


@pytest.mark.parametrize("rounds", ROUNDS)
@pytest.mark.parametrize("name", COMMANDS)
def test_a_kill_leaves_the_old_state_or_the_new(tmp_path, name, rounds):
    """Even rounds kill just after the first write, and odd ones at any moment."""
    rng = random.Random(name)
    before = state(place(tmp_path / "whole", name))
    began = time.monotonic()
    freeze(*words_of(name), cwd=tmp_path / "whole", expect=0)
    duration, after = time.monotonic() - began, state(tmp_path / "whole")
    assert after != before
    for number in range(rounds):
        folder = place(tmp_path / str(number), name)
        with start(words_of(name), folder) as process:
            while not number % 2 and process.poll() is None and not has_started_writing(folder):
                time.sleep(0.001)
            time.sleep(rng.random() * (duration if number % 2 else 0.004))
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
        assert state(folder) in (before, after)
        freeze(*words_of(name), cwd=folder, expect=0)
        assert state(folder) == after


@pytest.mark.parametrize("name", COMMANDS)
def test_a_write_that_fails_changes_nothing(tmp_path, name):
    before = state(place(tmp_path, name))
    limit = 1000 if name == "cleanup" else 200_000

    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    with start(words_of(name), tmp_path, preexec_fn=small_files) as process:
        message = process.stderr.read().decode()
    assert process.returncode == 2
    assert "internal error" not in message
    assert snapshot(tmp_path) == before


@pytest.mark.matrix
@pytest.mark.parametrize("name", COMMANDS)
def test_a_disk_that_is_really_full(tmp_path, name):
    """In a mount namespace of its own, the work folder is a tmpfs with no room left."""
    before = state(place(tmp_path / "before", name))
    (tmp_path / "disk").mkdir()
    script = """
        mount -t tmpfs -o size=16m none disk && cp -a before/linux disk && cd disk || exit 99
        git -C linux status >/dev/null 2>&1; cat /dev/zero >filler 2>/dev/null
        truncate -s "-$0" filler; "$@"; status=$?; rm filler; cp -a . ../after; exit $status
    """
    room = "0" if name == "cleanup" else "100K"
    argv = ["unshare", "-rm", "sh", "-c", script, room, sys.executable, "-m", "freeze_tool"]
    done = subprocess.run([*argv, *words_of(name)], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2, done.stderr
    assert "internal error" not in done.stderr
    assert snapshot(tmp_path / "after") == before


def test_a_power_cut_during_apply_is_finished_by_the_next_run(tmp_path, monkeypatch):
    tree = KernelTree.open(place(tmp_path, "apply-plain") / "linux")
    changes = {"lib/zstd/new/a.c": "new\n", "lib/zstd/Makefile": None, "lib/Kconfig": "changed\n"}

    def cut_after_one_file(root):
        if (root / apply.STAGE / "journal").exists():
            (root / "lib/zstd/Makefile").unlink()

    with monkeypatch.context() as patched:
        patched.setattr(apply, "_roll_forward", cut_after_one_file)
        apply.apply(tree, [changes], "")
    assert tree.read("lib/Kconfig") != "changed\n"
    apply.prepare(tree, identity_known=False)
    assert {path: tree.read(path) for path in changes} == changes
    assert not (tree.root / apply.STAGE).exists()


@pytest.mark.matrix
def test_two_runs_share_an_empty_cache_and_then_a_damaged_one(tmp_path, monkeypatch):
    monkeypatch.setenv("FREEZE_CACHE_DIR", str(tmp_path / "cache"))
    place(tmp_path, "import")
    words = ["import", "--kernel", "linux", "--upstream", f"file://{inputs.upstream()}", "-o"]
    for process in [start([*words, name], tmp_path) for name in ("one", "two")]:
        with process:
            message = process.stderr.read()
        assert process.returncode == 0, message
    entries = [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]
    assert len(entries) > 10
    for path in entries:
        path.chmod(0o644)
        path.write_bytes(path.read_bytes()[:-9] + b"\xff" * 5)
    freeze(*words, "three", cwd=tmp_path, expect=0)
    assert len({(tmp_path / name).read_bytes() for name in ("one", "two", "three")}) == 1


def test_ctrl_c_leaves_no_spatch_behind(tmp_path, monkeypatch):
    """A spatch that has a child of its own and never ends."""
    (tmp_path / "bin").mkdir()
    script = f'#!/bin/sh\n[ "$1" = --version ] && exec {shutil.which("spatch")} "$1"\n'
    (tmp_path / "bin/spatch").write_text(f"{script}sleep 600 &\necho $! >>{tmp_path}/pids\nwait\n")
    (tmp_path / "bin/spatch").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("FREEZE_CACHE_DIR", str(tmp_path / "cache"))

    with start(words_of("cleanup"), place(tmp_path, "cleanup")) as process:
        while process.poll() is None and not (tmp_path / "pids").exists():
            time.sleep(0.01)
        os.killpg(process.pid, signal.SIGINT)
        assert "interrupted" in process.stderr.read().decode()
    assert process.returncode == 130
    for pid in (tmp_path / "pids").read_text().split():
        status = Path(f"/proc/{pid}/stat")
        assert not status.exists() or status.read_text().split()[2] in "ZX"
    assert not (tmp_path / "out").exists()


def test_a_signal_that_the_main_thread_misses_still_ends_the_programs():
    """The handler does nothing here, which is what a missed signal amounts to."""
    code = """if True:
        import signal
        from freeze_tool.support import tools
        signal.signal(signal.SIGINT, lambda *_: None)
        tools.end_programs_on_signals()
        tools.in_parallel(tools.run, [["sh", "-c", "kill -INT $PPID; sleep 600"]])
    """
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=120)
    assert b"KeyboardInterrupt" in done.stderr


@pytest.mark.matrix
def test_ctrl_c_leaves_no_qemu_behind(tmp_path):
    patch = plants.patch(tmp_path / "p", plants.COMMENT)
    words = ["verify", "-q", "--kernel", plants.linux().root, "--patch", patch]
    words += ["--config", "modules", "--boot", "--accel", "tcg"]
    with start(words, tmp_path) as process:
        guests = []
        while not guests:
            assert process.poll() is None
            time.sleep(0.05)
            search = ["pgrep", "-P", str(process.pid), "-f", "qemu-system.* -kernel "]
            guests = subprocess.run(search, capture_output=True, text=True).stdout.split()
        os.killpg(process.pid, signal.SIGINT)
        assert "interrupted" in process.stderr.read().decode()
    assert not any(Path(f"/proc/{pid}").exists() for pid in guests)
