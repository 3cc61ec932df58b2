"""One boot of one kernel. The guest has no network and sees only the images made for it."""

import os
import posixpath
import select
import shlex
import signal
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from freeze_tool.kbuild.arch import Board
from freeze_tool.libraries.program import Program
from freeze_tool.support import cache, tools
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.text import decode
from freeze_tool.verify.boot import console, images, plan
from freeze_tool.verify.boot.kernels import Kernel

_CMDLINE = "panic=-1 oops=panic printk.devkmsg=on"
_LOG_BYTES = 4 << 20
MEMORY = "memory.img"
CONSOLE = "console"
"""What the latest guest has said so far."""


def _host_key(board: Board) -> str:
    return cache.digest(board.qemu, *os.uname())


def kvm_worth_trying(board: Board) -> bool:
    """Inside a virtual machine, /dev/kvm may open and yet run no ordinary guest."""
    return os.access("/dev/kvm", os.R_OK | os.W_OK) and not cache.load("no-kvm", _host_key(board))


def give_up_kvm(board: Board) -> None:
    cache.store("no-kvm", _host_key(board), b"a kernel that boots under TCG did not boot")


@dataclass(frozen=True)
class Machine:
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
        checks: plan.Plan,
        disks: Sequence[str] = (),
        *,
        keep_memory: bool = False,
    ) -> console.Transcript:
        steps = plan.render(checks)
        modules = {posixpath.basename(path): data for path, data in kernel.modules.items()}
        contents = {name: data for name, data in modules.items() if f"/{name}".encode() in steps}
        contents |= {"init": kernel.init, "plan": steps, "payload": self.payload}
        contents["dictionary"] = self.payload[: 32 << 10]
        archive = images.initramfs(contents, self.packer if kernel.unpacks_initramfs else None)
        (self.folder / "initramfs").write_bytes(archive)
        (self.folder / "kernel").write_bytes(kernel.image)
        run = self._run(self._command(disks, keep_memory))
        if console.stamp_in(run.log) not in (None, kernel.stamp):
            raise FreezeError(
                f"the guest is build {console.stamp_in(run.log)}, not {kernel.stamp}: "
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

    def _run(self, argv: list[str]) -> console.Transcript:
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
        transcript = console.read(text, silent_for=self.timeout if hung else 0)
        transcript.log = f"$ {shlex.join(argv)}\n{text}"
        return transcript
