import os

from freeze_tool.kbuild.recovery import drop_unfinished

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
