"""What is made of a QEMU that says the wrong thing or dies. A script stands in for it."""

from dataclasses import replace

import pytest

from freeze_tool.kbuild.runs import Logs
from freeze_tool.kbuild.toolchain import find_arch
from freeze_tool.support.errors import FreezeError
from freeze_tool.verify.guest import Kernel
from freeze_tool.verify.qemu import VirtualMachine

BANNER = "echo 'Linux version 6.12.1 (freeze@freeze) (gcc 12) #{} SMP Thu Jan  1 1970'\n"


def boot(folder, script):
    program = folder / "qemu"
    program.write_text(f"#!/bin/sh\n{script}")
    program.chmod(0o755)
    board = replace(find_arch("arm").boot, qemu=str(program))
    machine = VirtualMachine(board, folder, b"payload", "tcg", 60)
    return machine.boot(Kernel("", stamp="abc123"), {"btrfs": [], "zram": []})


def test_a_guest_that_is_another_build_proves_nothing(tmp_path):
    with pytest.raises(FreezeError, match="the guest is build 0ld, not abc123"):
        boot(tmp_path, BANNER.format("0ld") + "echo freeze: done")


def test_what_a_dead_guest_did_not_reach_is_named(tmp_path):
    run = boot(tmp_path, BANNER.format("abc123") + "echo freeze: check btrfs")
    assert (list(run.failed), run.unreached) == (["btrfs"], ["zram"])


@pytest.mark.parametrize("end", ["kill -9 $$", "echo 'qemu: terminating on signal 15 from pid 1'"])
def test_a_qemu_that_is_killed_is_not_the_patchs_fault(tmp_path, end):
    with pytest.raises(FreezeError, match="killed from outside"):
        boot(tmp_path, f"echo freeze: check btrfs; {end}")
    assert "check btrfs" in (tmp_path / "console").read_text()


def test_a_new_run_drops_the_last_ones_result(tmp_path):
    (tmp_path / "result.json").write_text("{}")
    Logs("verify", "digest", "freeze verify", tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["command.txt"]
