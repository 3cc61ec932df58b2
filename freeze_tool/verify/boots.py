"""Run the boots of one architecture, and decide which of their failures are the patch's."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace

from freeze_tool.kbuild.diagnostics import foremost
from freeze_tool.kbuild.runs import Logs
from freeze_tool.kbuild.toolchain import Board
from freeze_tool.libraries.program import program_of
from freeze_tool.support import files, tools
from freeze_tool.support.errors import Finding, FreezeError
from freeze_tool.support.text import Changes, decode
from freeze_tool.verify.guest import (
    Kernel,
    Kernels,
    caller_steps,
    initramfs_steps,
    make_disk,
    make_payload,
    occurrences,
    pstore_steps,
    recipe_steps,
    separate_module_steps,
)
from freeze_tool.verify.qemu import (
    BOOT,
    CONSOLE,
    MEMORY,
    Transcript,
    VirtualMachine,
    give_up_kvm,
    kvm_worth_trying,
)
from freeze_tool.verify.result import FROM_OLD, TO_OLD, BootResult, Check, overall
from freeze_tool.verify.setup import Guest, RoundTrip


def fail_unless(run: Transcript, check: str, proven: bool, otherwise: str) -> None:
    if check in run.passed and not proven:
        run.passed.remove(check)
        run.failed[check] = otherwise


def require_compression(run: Transcript, frames_added: Mapping[str, int], library: str) -> None:
    """Fail each round trip that did not go through the library, or on i386 through highmem."""
    for name, added in frames_added.items():
        fail_unless(
            run, name, added > 0, f"the data reached the disk without {library} compressing it"
        )
    zram = [value.split() for path, value in run.values.items() if path.endswith("mm_stat")]
    shrunk = bool(zram) and all(0 < int(row[1]) < int(row[0]) * 0.75 for row in zram)
    fail_unless(run, "zram", shrunk, "zram stored the data without compressing it")
    high = re.search(r"HighTotal: (\d+) kB HighFree: (\d+)", run.values.get("/proc/meminfo", ""))
    in_use = high is not None and int(high[1]) - int(high[2]) > 1024
    fail_unless(run, "highmem", in_use, "the guest did not use highmem")


_KVM_PATIENCE = 15
_UNREACHED = "the guest did not get this far"


def require_tools(board: Board, guest: Guest, library: str) -> None:
    packer = program_of(library)
    if guest.initramfs and not packer:
        raise FreezeError(
            f"freeze knows no program that compresses an initramfs with {library}",
            "Take `initramfs` out of [guest] in the recipe's commands/verify.toml.",
        )
    names = [board.qemu, *([packer.name] if packer else []), "gzip"]
    for name in (*names, *(disk.make[0] for disk in guest.disks)):
        tools.require(name, otherwise="leave --boot out")


@dataclass
class _Boots:
    kernels: Kernels
    library: str
    changes: Changes
    logs: Logs
    machine: VirtualMachine
    checks: list[Check] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    def _logged(self, name: str, boot: Callable[[], Transcript]) -> Transcript:
        label = f"{self.kernels.toolchain.arch.name} console {name}"
        self.kernels.builder.progress(f"{label}: booting with {self.machine.accelerator}")
        said = self.machine.folder / CONSOLE
        said.write_bytes(b"")
        try:
            run = boot()
        except (FreezeError, KeyboardInterrupt):
            self.logs.keep(label, decode(said.read_bytes()))
            raise
        run.log = self.logs.keep(label, run.log)
        return run

    @property
    def guest(self) -> Guest:
        return self.kernels.guest

    def _fresh(self, names: Collection[str]) -> None:
        for disk in self.guest.disks:
            if disk.name in names:
                image = self.machine.folder / f"{disk.name}.img"
                make_disk(image, disk, self.guest.algorithm, self.machine.payload)

    def _frames(self, trip: RoundTrip) -> int:
        image = self.machine.folder / f"{trip.disk}.img"
        return occurrences(image, bytes.fromhex(self.guest.magic))

    def write_with_old(self, old: Kernel) -> Transcript:
        """Boot the old kernel, and have it write the disk that the recipe exchanges, if any."""
        trip = self.guest.exchange
        steps, disks = {}, []
        if trip:
            steps[trip.name + FROM_OLD] = recipe_steps(trip.write, old, self.guest, "old")
            disks.append(trip.disk)
        self._fresh(disks)
        run = self._logged("old writes", lambda: self.machine.boot(old, steps, disks))
        if trip and trip.frames:
            require_compression(run, {trip.name + FROM_OLD: self._frames(trip)}, self.library)
        return run

    def read_with_old(self, old: Kernel, trip: RoundTrip) -> Transcript:
        steps = {trip.name + TO_OLD: recipe_steps(trip.read, old, self.guest, "new")}
        return self._logged("old reads", lambda: self.machine.boot(old, steps, [trip.disk]))

    def suite(self, kernel: Kernel, name: str, inherited: RoundTrip | None = None) -> Transcript:
        """Boot a kernel and run every check in it.

        `inherited` is the check whose disk stays as the old kernel wrote it.
        """
        guest = self.guest
        disks = [disk.name for disk in guest.disks]
        self._fresh([disk for disk in disks if not inherited or disk != inherited.disk])
        steps = {}
        if kernel.unpacks_initramfs:
            steps["initramfs"] = initramfs_steps(self.machine.payload)
        elif any(map(kernel.module, guest.alone)):
            steps["separate-modules"] = separate_module_steps(kernel, guest.alone)
        if inherited:
            steps[inherited.name + FROM_OLD] = recipe_steps(inherited.read, kernel, guest, "old")
        steps |= caller_steps(kernel, self.machine.board, guest)
        counted = [trip for trip in guest.check if trip.frames]
        before = {trip.name: self._frames(trip) for trip in counted}
        run = self._logged(name, lambda: self.machine.boot(kernel, steps, disks))
        added = {trip.name: self._frames(trip) - before[trip.name] for trip in counted}
        require_compression(run, added, self.library)
        return run

    def pstore(self, kernel: Kernel, name: str) -> Transcript:
        memory = self.machine.folder / MEMORY
        memory.unlink(missing_ok=True)
        halves = pstore_steps(kernel, self.machine.board, self.guest.algorithm)
        write, read = ({"pstore": steps} for steps in halves)
        run = self._logged(f"{name} 1", lambda: self.machine.boot(kernel, write, keep_memory=True))
        # The header of a compressed record ends in "-C".
        record = b"-C\n" + bytes.fromhex(self.guest.magic)
        packed = memory.exists() and occurrences(memory, record) > 0
        fail_unless(run, "pstore", packed, f"pstore kept no record compressed with {self.library}")
        if run.failed:
            return run
        return self._logged(f"{name} 2", lambda: self.machine.boot(kernel, read, keep_memory=True))

    def record(self, kind: str, run: Transcript, control: Callable[[], Transcript | None]) -> None:
        """Record the checks of one boot.

        `control` does the same with the old kernel. It runs only if something failed.
        """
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
            how = "built in" if kind == "builtin" else "as modules"
            message = f"{what}, with {self.library} {how}: {cause}"
            self.findings.append(Finding("boot", message, hint=f"The console log is {run.log}"))

    def start_old(self, old: Kernel, accelerator: str) -> Transcript:
        """Boot the old kernel, and choose the accelerator.

        The old kernel is known to be good, so it also shows whether KVM really works.
        """
        patient = self.machine
        native = self.kernels.toolchain.arch.native
        trial = accelerator == "auto" and native and kvm_worth_trying(patient.board)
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
            give_up_kvm(patient.board)
        if accelerator == "kvm" and BOOT in run.failed:
            raise FreezeError(
                f"KVM cannot boot the unpatched kernel: {run.failed[BOOT]}",
                f"Use --accel tcg. The console log is {run.log}",
            )
        return run

    def built_in(self, old: Kernel, new: Kernel, accelerator: str) -> None:
        written = None if old.errors else self.start_old(old, accelerator)
        trip = self.guest.exchange
        if trip and (written is None or written.failed):
            cause = next(iter(written.failed.values())) if written else old.errors[0].message
            note = f"the unpatched kernel wrote no {trip.disk} image: {cause}"
            self.checks.append(Check(trip.name + FROM_OLD, "builtin", "unjudged", note))
            trip = None
        run = self.suite(new, "new builtin", trip)
        # Before a failure's control run makes the disks anew.
        back = self.read_with_old(old, trip) if trip and trip.name in run.passed else None
        self.record("builtin", run, lambda: None if old.errors else self.suite(old, "old builtin"))
        if back:
            self.record("builtin", back, lambda: None)
        if self.guest.pstore and self.guest.pstore not in new.config:
            note = f"it cannot use {self.library} here"
            self.checks.append(Check("pstore", "builtin", "skipped", note))
        elif self.guest.pstore and BOOT not in run.failed:
            stored = self.pstore(new, "new pstore")
            self.record(
                "builtin", stored, lambda: None if old.errors else self.pstore(old, "old pstore")
            )

    def modular(self, new: Kernel) -> None:
        def control() -> Transcript | None:
            old = self.kernels.get({}, "modules")
            return None if old.errors else self.suite(old, "old modules")

        self.record("modules", self.suite(new, "new modules"), control)
        for trip in self.guest.check:
            if trip.needs and trip.needs not in new.config:
                note = f"it cannot use a modular {self.library}"
                self.checks.append(Check(trip.name, "modules", "skipped", note))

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


def run_boots(
    kernels: Kernels, library: str, changes: Changes, logs: Logs, accelerator: str, timeout: float
) -> tuple[BootResult, list[Finding]]:
    """Boot the old and the new kernels of one architecture. `accelerator` is kvm, tcg or auto."""
    with files.scratch() as folder:
        payload = make_payload(kernels.builder.tree)
        chosen = "tcg" if accelerator == "auto" else accelerator
        machine = VirtualMachine(
            kernels.board, folder, payload, chosen, timeout, program_of(library)
        )
        boots = _Boots(kernels, library, changes, logs, machine)
        old = kernels.get({}, "builtin")
        if builtin := boots.build("builtin"):
            boots.built_in(old, builtin, accelerator)
        if modular := boots.build("modules"):
            boots.modular(modular)
    status = overall([check.status for check in boots.checks])
    result = BootResult(
        arch=kernels.toolchain.arch.name,
        status=status,
        note=next((check.note for check in boots.checks if check.status == status), ""),
        accelerator=boots.machine.accelerator,
        packed_kernel=builtin is not None and kernels.guest.kernel in builtin.config,
        checks=tuple(boots.checks),
    )
    return result, boots.findings
