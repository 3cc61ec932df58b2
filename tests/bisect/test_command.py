"""freeze bisect on real releases and a slim kernel. The command is a script that looks."""

import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.bisect.histories import (
    FAULT,
    LIBC,
    Graph,
    code,
    prose,
    repository,
    stripped,
    two_hundred,
)
from tests.support import inputs
from tests.support.run import commit_all, edit, freeze, git, slim_kernel, snapshot

OWN_FIX = "#define KERNELS_OWN_FIX 1\n"
# It stops the search if the kernel's own change is lost, or if the patch is not the candidate.
SCRIPT = """#!/bin/sh
echo "$FREEZE_COMMIT" >> "$LOG"
echo "output of the command"
grep -q KERNELS_OWN_FIX lib/zstd/compress/zstd_fast.c && test "$FREEZE_BISECT" = 1 || exit 200
rm -rf "$LOG.tree" && mkdir "$LOG.tree" && cp -r "$FREEZE_KERNEL/lib" "$LOG.tree" || exit 201
patch -s -p1 -d "$LOG.tree" < "$FREEZE_PATCH" && diff -r lib "$LOG.tree/lib" || exit 202
eval "$ALSO"
! grep -q PLANTED_FAULT lib/zstd/decompress/zstd_decompress.c
"""


def small():
    graph = Graph()
    graph.chain("start", one=code(1), notes=prose(2), hidden=stripped(3), fault=FAULT, last=code(4))
    graph.commit("broken", "one", add=[LIBC, FAULT])
    graph.commit("mended", "broken", remove=[LIBC])
    graph.commit("merge", "one", graph.commit("topic", "start", add=[code(4)]), add=[FAULT])
    graph.commit("fixed", "fault", remove=[FAULT])
    graph.commit("rival", "fault", add=[(code(3)[0], "kStepIncr = (1 <<", "kStepIncr = (3 <<")])
    return graph


@dataclass
class World:
    folder: Path
    kernel: Path
    upstream: Path

    @property
    def env(self):
        return {"FREEZE_CACHE_DIR": str(self.folder / "cache"), "LOG": str(self.folder / "log")}

    def words(self, good, bad, *more, kernel=None, upstream=None, command=None):
        places = ("--upstream", upstream or self.upstream, "--kernel", kernel or self.kernel)
        command = command or [self.folder / "test it.sh"]
        return ["bisect", *places, "--good", good, "--bad", bad, *more, "--", *command]

    def bisect(self, *words, expect=0, also="", cwd=None, **places):
        (self.folder / "log").write_text("")
        env = {**self.env, "ALSO": also}
        return freeze(*self.words(*words, **places), env=env, expect=expect, cwd=cwd)

    @property
    def runs(self):
        return (self.folder / "log").read_text().split()

    def id(self, *names):
        return git(self.upstream, "rev-parse", *names).split()


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bisect")
    kernel = slim_kernel("6.12", folder / "línux tree")
    words = ("--kernel", kernel, "--tag=v1.5.7", "--apply", "--no-cleanups")
    freeze("import", "--upstream", inputs.upstream(), *words, expect=0)
    fast = kernel / "lib/zstd/compress/zstd_fast.c"
    edit(fast, '#include "zstd_fast.h"\n', f'#include "zstd_fast.h"\n{OWN_FIX}')
    edit(fast, "kStepIncr = (1 <<", "kStepIncr = (2 <<")
    commit_all(kernel, "zstd: A fix of our own")
    (folder / "test it.sh").write_text(SCRIPT)
    (folder / "test it.sh").chmod(0o755)
    return World(folder, kernel, repository(folder / "up stream.git", small()))


def everything(root):
    return {p: (p.read_bytes(), p.stat().st_mtime_ns) for p in root.rglob("*") if p.is_file()}


@pytest.mark.matrix
def test_two_hundred_commits(world):
    upstream = repository(world.folder / "long.git", two_hundred(fault_at=111))
    assert git(upstream, "rev-list", "--count", "v1.5.7..c199") == "200"
    assert git(upstream, "rev-list", "--count", "--merges", "v1.5.7..c199") == "10"
    before = everything(upstream), everything(world.kernel)
    done = world.bisect("v1.5.7", "c199", "--json", upstream=upstream)
    assert done.json["first_bad"]["id"] == git(upstream, "rev-parse", "c111")
    assert done.json["runs"] == len(world.runs) == len(set(world.runs)) <= 12
    changed = [line for line in done.json["diff"].split("\n") if line[:1] in ("+", "-")]
    assert changed[1:] == ["+++ b/lib/zstd/decompress/zstd_decompress.c", f"+{FAULT[1].strip()}"]
    assert "about 8 steps left" in done.err
    assert (everything(upstream), everything(world.kernel)) == before


@pytest.mark.matrix
def test_the_same_tree_is_tested_once(world):
    done = world.bisect("start", "last")
    assert done.out.startswith(f"{world.id('fault')[0]} is the first bad commit")
    assert "Subject: Change fault" in done.out and "+#define ZSTD_PLANTED_FAULT" in done.out
    assert world.runs[:2] == world.id("start", "last")
    assert len(set(world.runs) & set(world.id("one", "notes", "hidden"))) == 1
    assert "output of the command" in done.err and "output of the command" not in done.out


@pytest.mark.matrix
def test_a_fault_that_a_merge_brings(world):
    done = world.bisect("start", "merge")
    assert done.out.startswith(world.id("merge")[0]) and "its parents are good" in done.out


def test_a_range_that_cannot_be_split(world):
    result = world.bisect("start", "mended", "--json", expect=1).json
    assert [commit["id"] for commit in result["range"]] == world.id("broken", "mended")
    assert result["first_bad"] is None and not result["ok"]
    assert "lib/compress/hist.c" in result["range"][0]["skipped"]
    assert "stdio.h" in result["range"][0]["skipped"]
    assert "+#define ZSTD_PLANTED_FAULT" in result["diff"]


def test_125_skips(world):
    also = f'test "$FREEZE_COMMIT" != {world.id("fault")[0]} || exit 125'
    done = world.bisect("start", "last", also=also, expect=1)
    assert "one of these 2" in done.out and "skipped: the command exited with 125" in done.out


@pytest.mark.parametrize("stop", ["exit 130", "kill -SEGV $$"])
def test_128_and_signals_stop_and_the_search_resumes(world, stop):
    also = f'test "$(wc -l < "$LOG")" != 3 || {stop}'
    assert "stops the search" in world.bisect("start", "last", also=also, expect=2).err
    done = world.bisect("start", "last")
    assert "resuming after 2 runs" in done.err and done.out.startswith(world.id("fault")[0])
    assert not set(world.runs) & set(world.id("start", "last"))


def test_a_run_that_outlives_a_kill_does_not_decide_the_next(world):
    stay = 'echo $$ > "$LOG.pid"; exec > /dev/null 2>&1; echo half > product.o; kill -9 $PPID'
    stay += "; cd /; while sleep 0.1; do echo late > $PWD0/late; done"
    also = f'PWD0=$PWD; test "$(wc -l < "$LOG")" != 3 || {{ {stay}; }}'
    world.bisect("start", "last", also=also, expect=-9)
    status = Path("/proc", (world.folder / "log.pid").read_text().strip(), "environ")
    assert status.read_bytes()
    done = world.bisect(
        "start", "last", also="sleep 0.3; ! ls product.o || exit 200; ! ls late || exit 201"
    )
    assert "resuming after 2 runs" in done.err and done.out.startswith(world.id("fault")[0])


@pytest.mark.matrix
def test_restart_and_an_edited_script_forget(world):
    script = world.folder / "test it.sh"
    for words, change in ((["--restart"], ""), ([], "# edited\n")):
        world.bisect("start", "last", also='test "$(wc -l < "$LOG")" != 2 || exit 255', expect=2)
        if change:
            script.write_text(SCRIPT + change)
        world.bisect("start", "last", *words)
        assert world.runs[0] == world.id("start")[0]


def test_an_interruption_leaves_no_child_and_no_verdict(world):
    (world.folder / "log").write_text("")
    mark = world.folder / "pid"
    also = f'test "$(wc -l < "$LOG")" != 2 || {{ sleep 600 & echo $! > "{mark}"; wait; }}'
    argv = [sys.executable, "-m", "freeze_tool", *world.words("start", "last", "-q")]
    with subprocess.Popen(argv, env={**os.environ, **world.env, "ALSO": also}) as process:
        while not (mark.exists() and mark.read_text().strip()):
            assert process.poll() is None
            time.sleep(0.05)
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 130
    world.bisect("start", "last")
    assert world.runs[0] == world.id("last")[0]
    status = Path(f"/proc/{mark.read_text().strip()}/stat")
    assert not status.exists() or status.read_text().split()[2] == "Z"


def test_output_and_untouched_files_stay_between_candidates(world):
    """What make needs to rebuild only what changed. The tree's .config comes along."""
    (world.kernel / ".config").write_text("CONFIG_MINE=y\n")
    also = """grep -q MINE .config || exit 203
    test ! -e built.o || find . -name '*.[ch]' -newer built.o >> "$LOG.rebuilt"; touch built.o"""
    try:
        world.bisect("start", "last", also=also)
    finally:
        (world.kernel / ".config").unlink()
    rebuilt = {Path(path).name for path in (world.folder / "log.rebuilt").read_text().split()}
    assert rebuilt == {"zstd_decompress.c", "zstd_ldm.c"}


@pytest.mark.matrix
@pytest.mark.parametrize("history", [True, False], ids=["provenance", "plain"])
def test_a_tree_that_is_already_at_the_bad_end(world, history):
    kernel = world.folder / "updated"
    if not kernel.exists():
        shutil.copytree(world.kernel, kernel)
        words = ("--tag", "last", "--kernel", kernel, "--apply", "--no-cleanups")
        freeze("import", "--upstream", world.upstream, *words, expect=0, env=world.env)
    if not history:
        kernel = shutil.copytree(kernel, world.folder / "plain", ignore=lambda *_: [".git"])
    before = snapshot(kernel)
    # The yardstick of `verify` and `bench` has to be free of the fault.
    also = '! grep -rq PLANTED_FAULT "$FREEZE_KERNEL/lib" || exit 204'
    done = world.bisect("start", "last", also=also, kernel=kernel)
    assert done.out.startswith(world.id("fault")[0])
    assert snapshot(kernel) == before


@pytest.mark.matrix
def test_a_conflict_at_an_end_needs_a_choice(world):
    done = world.bisect("start", "rival", expect=1)
    assert "<<<<<<< kernel" in done.err and "--prefer" in done.err and not world.runs
    assert world.bisect("start", "rival", "--prefer=kernel").out.startswith(world.id("fault")[0])


def test_a_log_inside_the_tree_does_no_harm(world):
    log = world.kernel / "bisect.log"
    argv = [sys.executable, "-m", "freeze_tool", *world.words("one", "fault")]
    try:
        with log.open("w") as stream:
            subprocess.run(argv, env={**os.environ, **world.env}, stdout=stream, stderr=stream)
        assert "is the first bad commit" in log.read_text()
    finally:
        log.unlink()


@pytest.mark.matrix
def test_a_tree_from_before_the_wrapper_api(world):
    kernel = slim_kernel("5.10", world.folder / "old", under_git=False)
    command = ["sh", "-c", "grep -q zstd_init_cctx crypto/zstd.c && ! grep -rq PLANTED_FAULT lib"]
    done = world.bisect("one", "fault", "--json", kernel=kernel, command=command)
    assert done.json["first_bad"]["id"] == world.id("fault")[0]
    assert done.json["diff"].count("diff --git") == 1


def test_a_relative_program_is_found_from_where_freeze_runs(world):
    world.bisect("one", "fault", command=["./test it.sh"], cwd=world.folder)
    assert world.runs == world.id("one", "fault")


@pytest.mark.parametrize(
    ("good", "bad", "also", "message", "runs"),
    [
        ("fault", "last", "", "is not good: the command exited with 1", 1),
        ("start", "one", "", "is not bad: the command exited with 0", 2),
        ("start", "last", "exit 125", "could not be judged", 1),
        ("fixed", "last", "", "part, is already bad", 3),
        ("one", "hidden", "", "give the kernel the same files", 0),
        ("last", "start", "", "the wrong way round", 0),
        ("last", "last", "", "the same commit", 0),
        ("start", "nowhere", "", "has no tag or commit nowhere", 0),
    ],
)
def test_the_ends_are_checked_first(world, good, bad, also, message, runs):
    assert message in world.bisect(good, bad, also=also, expect=2).err
    assert len(world.runs) == runs


def test_bad_input(world):
    assert "no such program" in world.bisect("start", "last", command=["./absent"], expect=2).err
    assert "not executable" in world.bisect("start", "last", command=["./Makefile"], expect=2).err
    plain = world.bisect("start", "last", upstream=inputs.release("1.5.7"), expect=2)
    assert "has no history" in plain.err
    missing = world.bisect("start", "last", "--resolutions", world.folder / "none", expect=2)
    assert "does not exist" in missing.err
    shallow = world.folder / "shallow"
    git(
        world.folder,
        "clone",
        "-q",
        "--bare",
        "--depth=1",
        "--no-single-branch",
        world.upstream.as_uri(),
        shallow,
    )
    assert "--unshallow" in world.bisect("start", "rival", upstream=shallow, expect=2).err


@pytest.mark.parametrize("command", ["verify", "bench"])
def test_a_judge_that_cannot_build_does_not_say_bad(world, command):
    """The slim tree cannot be built, which has nothing to do with the candidate."""
    done = world.bisect("one", "last", command=["freeze", command], expect=2)
    assert "could not be judged: the command exited with 125" in done.err
