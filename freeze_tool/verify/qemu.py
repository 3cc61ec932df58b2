"""Boot one kernel in QEMU, and read from its console what happened.

The guest has no network, and sees only the images that were made for it.
"""

import errno
import os
import posixpath
import re
import select
import shlex
import signal
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from freeze_tool.kbuild.toolchain import Board
from freeze_tool.libraries.program import Program
from freeze_tool.support import cache, tools
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.text import decode
from freeze_tool.verify.guest import Kernel, Plan, make_initramfs, render_plan

CRASH = re.compile(
    r"Kernel panic.*|BUG: .*|kernel BUG at.*|Oops.*|WARNING: (CPU|at |\S+:\d).*|Unable to handle.*"
    r"|general protection fault.*|Internal error.*|UBSAN: .*|Initramfs unpacking failed.*"
    r"|rootfs image is not initramfs.*|.*-- System halted"
)
_REPORT = re.compile(r"freeze: (\w+) ?(.*)")
BOOT = "boot"
"""Stands for a check while none is running."""


@dataclass
class Transcript:
    passed: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    """The cause, by check."""
    values: dict[str, str] = field(default_factory=dict)
    log: str = ""
    unreached: list[str] = field(default_factory=list)
    """The checks that the guest did not live to start."""


def stamp_in(log: str) -> str | None:
    """The build number in the kernel's banner."""
    banner = re.search(r"Linux version .* #(\w+) ", log)
    return banner[1] if banner else None


def read_console(log: str, *, silent_for: float = 0) -> Transcript:
    """Read from a guest's console which checks passed.

    `silent_for` is the time after which a guest that had fallen silent was stopped.
    """
    result = Transcript(log=log)
    check, step, last, done = BOOT, "", "", False
    for line in filter(None, map(str.strip, log.split("\n"))):
        report = _REPORT.search(line)
        verb, text = report.groups() if report else ("", "")
        doing = f"{step}: " if step else ""
        if verb == "check":
            check, step = text, ""
        elif verb == "step":
            step = text
        elif verb == "value":
            path, _, result.values[path] = text.partition(" ")
        elif verb == "problem":
            result.failed.setdefault(check, doing + text)
        elif verb == "errno" and re.fullmatch("0x[0-9a-f]+", text):
            result.failed.setdefault(check, doing + errno.errorcode.get(int(text, 16), text))
        elif verb in ("pass", "fail"):
            if verb == "fail":
                result.failed.setdefault(check, f"{step} failed")
            elif check not in result.failed:
                result.passed.append(check)
            check, step = BOOT, ""
        elif verb == "done":
            done = True
        elif crash := CRASH.search(line):
            said = f"{last} {crash[0]}" if "System halted" in line else crash[0]
            result.failed.setdefault(check, f"{doing}the kernel says: {said.strip()}")
        last = line
    if not done:
        how = f"it hung (silent for {silent_for:g} s)" if silent_for else "the machine stopped"
        result.failed.setdefault(check, f"{how} after: {last or 'no output at all'}")
    return result


# Running QEMU.

_CMDLINE = "panic=-1 oops=panic printk.devkmsg=on"
_LOG_BYTES = 4 << 20
MEMORY = "memory.img"
CONSOLE = "console"
"""What the latest guest has said so far."""


def _host_key(board: Board) -> str:
    return cache.digest(board.qemu, *os.uname())


def kvm_worth_trying(board: Board) -> bool:
    """Whether KVM is there and has not failed before.

    Inside a virtual machine, /dev/kvm may open and yet run no ordinary guest.
    """
    return os.access("/dev/kvm", os.R_OK | os.W_OK) and not cache.load("no-kvm", _host_key(board))


def give_up_kvm(board: Board) -> None:
    cache.store("no-kvm", _host_key(board), "a kernel that boots under TCG did not boot")


@dataclass(frozen=True)
class VirtualMachine:
    board: Board
    folder: Path
    """Holds the disks, as NAME.img."""
    payload: bytes
    accelerator: str
    timeout: float
    packer: Program | None = None
    """Compresses the initramfs of a kernel that can unpack it."""

    def boot(
        self,
        kernel: Kernel,
        checks: Plan,
        disks: Sequence[str] = (),
        *,
        keep_memory: bool = False,
    ) -> Transcript:
        steps = render_plan(checks)
        modules = {posixpath.basename(path): data for path, data in kernel.modules.items()}
        contents = {name: data for name, data in modules.items() if f"/{name}".encode() in steps}
        contents |= {"init": kernel.init, "plan": steps, "payload": self.payload}
        contents["dictionary"] = self.payload[: 32 << 10]
        archive = make_initramfs(contents, self.packer if kernel.unpacks_initramfs else None)
        (self.folder / "initramfs").write_bytes(archive)
        (self.folder / "kernel").write_bytes(kernel.image)
        run = self._run(self._command(disks, keep_memory))
        if stamp_in(run.log) not in (None, kernel.stamp):
            raise FreezeError(
                f"the guest is build {stamp_in(run.log)}, not {kernel.stamp}: "
                "its image holds a kernel that was made from other sources",
                f"Take any compiler cache but freeze's own off PATH, and delete {cache.root()}.",
            )
        run.unreached = [name for name in checks if name not in (*run.passed, *run.failed)]
        return run

    def _command(self, disks: Sequence[str], keep_memory: bool) -> list[str]:
        board = self.board
        cmdline = f"{board.cmdline} {_CMDLINE}"
        argv = [board.qemu, "-nodefaults", "-no-user-config", "-no-reboot", "-nic", "none"]
        argv += ["-display", "none", "-serial", "stdio", "-machine", board.machine]
        argv += ["-accel", self.accelerator, "-cpu", board.cpu, "-m", str(board.memory)]
        if keep_memory:
            cmdline += f" {board.pstore_cmdline}"
            backend = f"memory-backend-file,id=ram,size={board.memory}M,mem-path={MEMORY},share=on"
            argv += ["-object", backend, "-machine", "memory-backend=ram"]
        for name in disks:
            argv += ["-drive", f"if=none,format=raw,cache=unsafe,id={name},file={name}.img"]
            argv += ["-device", f"virtio-blk-device,drive={name},serial={name}"]
        return [*argv, "-kernel", "kernel", "-initrd", "initramfs", "-append", cmdline]

    def _run(self, argv: list[str]) -> Transcript:
        output, hung, heard, deadline = b"", False, -1, 0.0
        with (
            (self.folder / CONSOLE).open("wb", buffering=0) as record,
            tools.spawn(argv, cwd=self.folder, stderr=subprocess.STDOUT) as process,
        ):
            assert process.stdout
            while len(output) < _LOG_BYTES and b"System halted" not in output[-200:]:
                # Once init runs, only its reports are signs of life: a stuck kernel may chatter.
                report = output.rfind(b"freeze: ")
                if report < 0 or report > heard:
                    heard, deadline = report, time.monotonic() + self.timeout
                patience = deadline - time.monotonic()
                if (
                    hung := patience <= 0
                    or not select.select([process.stdout], [], [], patience)[0]
                ):
                    break
                if not (piece := os.read(process.stdout.fileno(), 1 << 16)):
                    process.wait()
                    break
                output += piece
                record.write(piece)
            status = process.poll()
        text = decode(output).replace("\r", "")
        if status == -signal.SIGKILL or "terminating on signal" in text[-300:]:
            raise FreezeError(
                "QEMU was killed from outside, which says nothing about the patch",
                "Check that the machine has memory to spare, and run it again.",
            )
        if status and self.accelerator == "tcg" and text.startswith("qemu"):
            raise FreezeError(
                f"QEMU could not run the guest: {text.strip().splitlines()[-1]}",
                "Check its version against the board in the architecture's data file.",
            )
        transcript = read_console(text, silent_for=self.timeout if hung else 0)
        transcript.log = f"$ {shlex.join(argv)}\n{text}"
        return transcript
