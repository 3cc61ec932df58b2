import os
import subprocess

import pytest

from freeze_tool.kbuild.build import Running, drop_unfinished

WHOLE = "savedcmd_x := gcc\n\ndeps_x := \\\n  a.h\n\nx: $(deps_x)\n\n$(deps_x):\n"


def test_only_what_a_killed_make_may_have_left_half_written_goes(tmp_path):
    written = {
        "earlier.h": (5, None, ""),
        "finished.o": (20, 21, WHOLE),
        "record-is-from-last-time.o": (20, 5, WHOLE),
        "record-cut-short.o": (20, 21, WHOLE[:37]),
        "no-record.o": (20, None, ""),
    }
    for name, (time, record_time, record) in written.items():
        for path, when in ((tmp_path / name, time), (tmp_path / f".{name}.cmd", record_time)):
            if when:
                path.write_text(record)
                os.utime(path, ns=(when, when))
    drop_unfinished(tmp_path, since=10)
    assert sorted(os.listdir(tmp_path)) == [".finished.o.cmd", "earlier.h", "finished.o"]


@pytest.mark.parametrize("variable", ["", "FREEZE_PATCH=mine"])
@pytest.mark.parametrize("ours", [True, False])
def test_a_session_is_ended_only_if_it_is_still_the_killed_runs(tmp_path, variable, ours):
    folder = tmp_path / "build"
    folder.mkdir()
    env = {**os.environ, "FREEZE_PATCH": "mine" if ours else "another"}
    where = folder if ours or variable else tmp_path
    with subprocess.Popen(["sleep", "60"], cwd=where, env=env, start_new_session=True) as orphan:
        running = Running(folder, tmp_path / "mark", variable)
        running.begin()
        running.note(orphan.pid)
        (folder / "half.o").touch()
        running.clear_up()
        ended = orphan.poll() is not None
        orphan.kill()
    assert ended == ours
    assert os.listdir(tmp_path) == ["build"] and not os.listdir(folder)
