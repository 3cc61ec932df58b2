"""The checks, as steps for templates/linux/verify/init.c."""

import posixpath
import zlib
from collections.abc import Mapping, Sequence

from freeze_tool.kbuild.arch import Board
from freeze_tool.verify.boot.kernels import Kernel
from freeze_tool.verify.setup import Guest, Words

Steps = list[tuple[str, ...]]
Plan = Mapping[str, Steps]

_DROP_CACHES = ("set", "/proc/sys/vm/drop_caches", "3")


def render(plan: Plan) -> bytes:
    lines = [
        "\t".join(step) + "\n"
        for name, steps in plan.items()
        for step in (("check", name), *steps, ("end", name))
    ]
    return "".join(lines).encode()


def _insmod(paths: Sequence[str], parameters: Mapping[str, str]) -> Steps:
    names = map(posixpath.basename, paths)
    return [("insmod", f"/{name}", parameters.get(name[:-3], "")) for name in names]


def _load(kernel: Kernel, name: str, parameters: Mapping[str, str]) -> Steps:
    """A module, and first the algorithms that it may ask for by name: there is no modprobe."""
    algorithms = [path for path in kernel.modules if path.startswith("crypto/")]
    return _insmod(kernel.load_order(*algorithms, kernel.module(name)), parameters)


def initramfs(payload: bytes) -> Steps:
    return [("payload", hex(zlib.adler32(payload)))]


def separately(kernel: Kernel, names: Sequence[str]) -> Steps:
    """Each of these modules with the others absent."""
    steps: Steps = []
    for name in names:
        others = {kernel.module(other) for other in names if other != name}
        order = kernel.load_order(kernel.module(name))
        steps += _insmod([path for path in order if path not in others], {})
        steps += [("expect", "/proc/modules", name), ("rmmod", name)]
    return steps


def spelt_out(steps: Sequence[Words], kernel: Kernel, guest: Guest, writer: str) -> Steps:
    """A recipe's steps, as this kernel's init takes them. `writer` is "old" or "new"."""
    plain: Steps = []
    for step in steps:
        if step[0] == "load":
            plain += _load(kernel, step[1], guest.parameters)
        elif step[0] == "drop-caches":
            plain.append(_DROP_CACHES)
        else:
            plain.append(tuple(word.replace("{writer}", writer) for word in step))
    return plain


def callers(kernel: Kernel, board: Board, guest: Guest) -> dict[str, Steps]:
    """A round trip through each caller that this kernel has."""
    plan: dict[str, Steps] = {}
    for index in kernel.checks:
        trip = guest.check[index]
        steps = spelt_out([*trip.write, *trip.read], kernel, guest, "new")
        plan.setdefault(trip.name, []).extend(steps)
    return {**plan, "highmem": [("show", "/proc/meminfo")]} if board.highmem else plan


def pstore(kernel: Kernel, board: Board, algorithm: str) -> tuple[Steps, Steps]:
    """For two boots on the same memory: the first one's log is compressed as it shuts down."""
    ramoops = f"mem_address={board.pstore_address:#x} mem_size=0x100000 record_size=0x4000"
    parameters = {"pstore": f"compress={algorithm}", "ramoops": f"{ramoops} max_reason=4"}
    load = _load(kernel, "ramoops", parameters)
    read = ("expect", "/mnt/dmesg-ramoops-0", "freeze: pass pstore")
    return load, [*load, ("mount", "none", "pstore"), read]
