import pytest

from freeze_tool.verify import qemu
from freeze_tool.verify.boots import require_compression

START = "Linux version 6\nfreeze: check zram \nfreeze: step write /dev/zram0\n"
END = "freeze: pass zram \nfreeze: done \n"


def test_a_clean_run():
    run = qemu.read_console(START + END)
    assert (run.passed, run.failed) == (["zram"], {})


@pytest.mark.parametrize(
    ("rest", "silent_for", "cause"),
    [
        ("freeze: errno 0x5 \nfreeze: fail zram \nfreeze: done \n", 0, "write /dev/zram0: EIO"),
        (f"WARNING: CPU: 0 PID: 1 at lib/zstd/a.c:1\n{END}", 0, "WARNING: CPU"),
        ("BUG: kernel NULL pointer dereference\nKernel panic - not syncing\n", 0, "NULL pointer"),
        ("", 30, "it hung (silent for 30 s) after: freeze: step write"),
        ("", 0, "the machine stopped"),
    ],
)
def test_a_failure_is_laid_at_the_running_check(rest, silent_for, cause):
    run = qemu.read_console(START + rest, silent_for=silent_for)
    assert run.passed == [] and cause in run.failed["zram"]


def test_a_kernel_that_cannot_unpack_itself():
    run = qemu.read_console(
        "Decompressing Linux...\n\nZSTD-compressed data is corrupt\n\n -- System halted"
    )
    assert "data is corrupt" in run.failed["boot"]
    assert "no output at all" in qemu.read_console("").failed["boot"]


def test_a_round_trip_that_avoided_zstd_or_highmem_does_not_pass():
    def weighed(frames, stored, high_free):
        values = {
            "/sys/block/zram0/mm_stat": f"1000 {stored} 0",
            "/proc/meminfo": f"HighTotal: 9000 kB HighFree: {high_free} kB",
        }
        run = qemu.Transcript(["btrfs", "zram", "highmem"], values=values)
        require_compression(run, {"btrfs": frames}, "zstd")
        return run

    assert weighed(7, 300, 100).failed == {}
    assert list(weighed(0, 1000, 9000).failed) == ["btrfs", "zram", "highmem"]
