"""The boots of one architecture, and which of their failures are the patch's."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from freeze_tool.kbuild.arch import Board
from freeze_tool.kbuild.diagnostics import foremost
from freeze_tool.kbuild.logs import Logs
from freeze_tool.support import files, tools
from freeze_tool.support.errors import Finding, FreezeError
from freeze_tool.support.text import Changes, decode
from freeze_tool.verify.boot import images, plan, qemu
from freeze_tool.verify.boot.console import BOOT, Transcript
from freeze_tool.verify.boot.kernels import Kernel, Kernels
from freeze_tool.verify.boot.qemu import Machine
from freeze_tool.verify.result import BootResult, Check, overall

_DISKS = ("btrfs", "f2fs", "squashfs")
_KVM_PATIENCE = 15
_UNREACHED = "the guest did not get this far"
FROM_OLD, TO_OLD = "btrfs-from-old", "btrfs-to-old"


def require_tools(board: Board) -> None:
    for name in (board.qemu, "zstd", "gzip", "mkfs.btrfs", "mkfs.f2fs", "mksquashfs"):
        tools.require(name, otherwise="leave --boot out")


def _distrust(run: Transcript, check: str, proven: bool, otherwise: str) -> None:
    if check in run.passed and not proven:
        run.passed.remove(check)
        run.failed[check] = otherwise


def weigh_evidence(run: Transcript, frames_added: dict[str, int]) -> None:
    """A round trip only counts if it went through zstd, and on i386 through highmem."""
    for name, added in frames_added.items():
        _distrust(run, name, added > 0, "the data reached the disk without zstd compressing it")
    zram = [value.split() for path, value in run.values.items() if path.endswith("mm_stat")]
    shrunk = bool(zram) and all(0 < int(row[1]) < int(row[0]) * 0.75 for row in zram)
    _distrust(run, "zram", shrunk, "zram stored the data without compressing it")
    high = re.search(r"HighTotal: (\d+) kB HighFree: (\d+)", run.values.get("/proc/meminfo", ""))
    in_use = high is not None and int(high[1]) - int(high[2]) > 1024
    _distrust(run, "highmem", in_use, "the guest did not use highmem")


@dataclass
class _Campaign:
    kernels: Kernels
    changes: Changes
    logs: Logs
    machine: Machine
    checks: list[Check] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    def _logged(self, name: str, boot: Callable[[], Transcript]) -> Transcript:
        label = f"{self.kernels.toolchain.arch.name} console {name}"
        self.kernels.builder.progress(f"{label}: booting with {self.machine.accelerator}")
        said = self.machine.folder / qemu.CONSOLE
        said.write_bytes(b"")
        try:
            run = boot()
        except (FreezeError, KeyboardInterrupt):
            self.logs.keep(label, decode(said.read_bytes()))
            raise
        run.log = self.logs.keep(label, run.log)
        return run

    def _fresh(self, *disks: str) -> None:
        for name in disks:
            images.make_disk(self.machine.folder / f"{name}.img", name, self.machine.payload)

    def _frames(self, disk: str) -> int:
        return images.occurrences(self.machine.folder / f"{disk}.img")

    def write_with_old(self, old: Kernel) -> Transcript:
        self._fresh("btrfs")
        steps = {FROM_OLD: plan.btrfs_write(old, "old")}
        run = self._logged("old writes", lambda: self.machine.boot(old, steps, ["btrfs"]))
        weigh_evidence(run, {FROM_OLD: self._frames("btrfs")})
        return run

    def suite(self, kernel: Kernel, name: str, *, old_image: bool = False) -> Transcript:
        """With `old_image`, the btrfs disk is the one that the old kernel wrote."""
        self._fresh(*_DISKS[old_image:])
        steps = {"initramfs": plan.initramfs(self.machine.payload)}
        if "RD_ZSTD" not in kernel.config:
            steps = {"separate-modules": plan.separately(kernel)}
        steps |= {FROM_OLD: plan.btrfs_read(kernel, "old")} if old_image else {}
        steps |= plan.callers(kernel, self.machine.board)
        before = {disk: self._frames(disk) for disk in ("btrfs", "f2fs")}
        run = self._logged(name, lambda: self.machine.boot(kernel, steps, _DISKS))
        weigh_evidence(run, {disk: self._frames(disk) - count for disk, count in before.items()})
        return run

    def pstore(self, kernel: Kernel, name: str) -> Transcript:
        memory = self.machine.folder / qemu.MEMORY
        memory.unlink(missing_ok=True)
        write, read = ({"pstore": steps} for steps in plan.pstore(kernel, self.machine.board))
        run = self._logged(f"{name} 1", lambda: self.machine.boot(kernel, write, keep_memory=True))
        packed = memory.exists() and images.occurrences(memory, b"-C\n" + images.MAGIC) > 0
        _distrust(run, "pstore", packed, "pstore kept no record compressed with zstd")
        if run.failed:
            return run
        return self._logged(f"{name} 2", lambda: self.machine.boot(kernel, read, keep_memory=True))

    def record(self, kind: str, run: Transcript, control: Callable[[], Transcript | None]) -> None:
        """`control` does the same with the old kernel. It runs only if something failed."""
        self.checks += [Check(name, kind, "passed", log=run.log) for name in run.passed]
        self.checks += [Check(name, kind, "skipped", _UNREACHED, run.log) for name in run.unreached]
        old = control() if run.failed else None
        for name, cause in run.failed.items():
            if old and name in old.failed:
                note = f"{name} fails without the patch too: {old.failed[name]} (see {old.log})"
                self.checks.append(Check(name, kind, "unjudged", note, run.log))
                continue
            self.checks.append(Check(name, kind, "failed", cause, run.log))
            what = "the kernel does not boot" if name == BOOT else f"{name} fails in the guest"
            message = (
                f"{what}, with zstd {'built in' if kind == 'builtin' else 'as modules'}: {cause}"
            )
            self.findings.append(Finding("boot", message, hint=f"The console log is {run.log}"))

    def start_old(self, old: Kernel, accelerator: str) -> Transcript:
        """The old kernel is known to be good, so it also shows whether KVM really works."""
        patient = self.machine
        native = self.kernels.toolchain.arch.native
        trial = accelerator == "auto" and native and qemu.kvm_worth_trying(patient.board)
        if trial:
            timeout = min(patient.timeout, _KVM_PATIENCE)
            self.machine = replace(patient, accelerator="kvm", timeout=timeout)
            run = self.write_with_old(old)
            if not run.failed:
                self.machine = replace(patient, accelerator="kvm")
                return run
            self.machine = patient
        run = self.write_with_old(old)
        if trial and not run.failed:
            qemu.give_up_kvm(patient.board)
        if accelerator == "kvm" and BOOT in run.failed:
            raise FreezeError(
                f"KVM cannot boot the unpatched kernel: {run.failed[BOOT]}",
                f"Use --accel tcg. The console log is {run.log}",
            )
        return run

    def built_in(self, old: Kernel, new: Kernel, accelerator: str) -> None:
        written = None if old.errors else self.start_old(old, accelerator)
        shared = written is not None and not written.failed
        if not shared:
            cause = next(iter(written.failed.values())) if written else old.errors[0].message
            note = f"the unpatched kernel wrote no btrfs image: {cause}"
            self.checks.append(Check(FROM_OLD, "builtin", "unjudged", note))
        run = self.suite(new, "new builtin", old_image=shared)
        back = None
        if shared and "btrfs" in run.passed:
            steps = {TO_OLD: plan.btrfs_read(old, "new")}
            back = self._logged("old reads", lambda: self.machine.boot(old, steps, ["btrfs"]))
        self.record("builtin", run, lambda: None if old.errors else self.suite(old, "old builtin"))
        if back:
            self.record("builtin", back, lambda: None)
        if "PSTORE_ZSTD_COMPRESS" not in new.config:
            self.checks.append(Check("pstore", "builtin", "skipped", "it cannot use zstd here"))
        elif BOOT not in run.failed:
            stored = self.pstore(new, "new pstore")
            self.record(
                "builtin", stored, lambda: None if old.errors else self.pstore(old, "old pstore")
            )

    def modular(self, new: Kernel) -> None:
        def control() -> Transcript | None:
            old = self.kernels.get({}, "modules")
            return None if old.errors else self.suite(old, "old modules")

        self.record("modules", self.suite(new, "new modules"), control)
        if "F2FS_FS_ZSTD" not in new.config:
            self.checks.append(Check("f2fs", "modules", "skipped", "it cannot use a modular zstd"))

    def build(self, kind: str) -> Kernel | None:
        new = self.kernels.get(self.changes, kind)
        log = self.logs.keep(f"{self.kernels.toolchain.arch.name} {kind} guest after", new.log)
        if not new.errors:
            return new
        known = {error.message for error in self.kernels.get({}, kind).errors}
        if errors := [error for error in new.errors if error.message not in known]:
            self.findings += foremost(errors)
            self.checks.append(Check("build", kind, "failed", errors[0].message, log))
        else:
            note = f"the guest does not build without the patch either: {new.errors[0]} (see {log})"
            self.checks.append(Check("build", kind, "unjudged", note, log))
        return None


def boot(
    kernels: Kernels, changes: Changes, logs: Logs, accelerator: str, timeout: float
) -> tuple[BootResult, list[Finding]]:
    """`accelerator` is kvm, tcg or auto."""
    with files.scratch() as folder:
        payload = images.payload(kernels.builder.tree)
        chosen = "tcg" if accelerator == "auto" else accelerator
        machine = Machine(kernels.board, folder, payload, chosen, timeout)
        campaign = _Campaign(kernels, changes, logs, machine)
        old = kernels.get({}, "builtin")
        if builtin := campaign.build("builtin"):
            campaign.built_in(old, builtin, accelerator)
        if modular := campaign.build("modules"):
            campaign.modular(modular)
    status = overall([check.status for check in campaign.checks])
    result = BootResult(
        arch=kernels.toolchain.arch.name,
        status=status,
        note=next(check.note for check in campaign.checks if check.status == status),
        accelerator=campaign.machine.accelerator,
        zstd_kernel=builtin is not None and "KERNEL_ZSTD" in builtin.config,
        checks=tuple(campaign.checks),
    )
    return result, campaign.findings
