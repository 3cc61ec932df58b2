"""The checks, as steps for templates/verify/init.c."""

import posixpath
import zlib
from collections.abc import Mapping, Sequence

from freeze_tool.kbuild.arch import Board
from freeze_tool.verify.boot.kernels import TEST_MODULE, Kernel

Steps = list[tuple[str, ...]]
Plan = Mapping[str, Steps]

# One level for each family of match finders that btrfs can choose.
BTRFS_LEVELS = (1, 3, 7, 15)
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


def _load(kernel: Kernel, name: str, **parameters: str) -> Steps:
    """A module, and first the algorithms that it may ask for by name: there is no modprobe."""
    algorithms = [path for path in kernel.modules if path.startswith("crypto/")]
    return _insmod(kernel.load_order(*algorithms, kernel.module(name)), parameters)


def initramfs(payload: bytes) -> Steps:
    return [("payload", hex(zlib.adler32(payload)))]


def separately(kernel: Kernel) -> Steps:
    """Each half of the library with the other one absent."""
    steps: Steps = []
    halves = ("zstd_decompress", "zstd_compress")
    for name, other in (halves, halves[::-1]):
        order = kernel.load_order(kernel.module(name))
        steps += _insmod([path for path in order if path != kernel.module(other)], {})
        steps += [("expect", "/proc/modules", name), ("rmmod", name)]
    return steps


def btrfs_write(kernel: Kernel, writer: str) -> Steps:
    steps = _load(kernel, "btrfs")
    for level in BTRFS_LEVELS:
        steps += [("mount", "btrfs", "btrfs", f"compress-force=zstd:{level}")]
        steps += [("write", f"/mnt/{writer}-level-{level}"), ("umount",)]
    return steps


def btrfs_read(kernel: Kernel, writer: str) -> Steps:
    compare = [("compare", f"/mnt/{writer}-level-{level}") for level in BTRFS_LEVELS]
    mount = ("mount", "btrfs", "btrfs")
    return [*_load(kernel, "btrfs"), mount, _DROP_CACHES, *compare, ("umount",)]


def _zram(kernel: Kernel) -> Steps:
    steps = _load(kernel, "zram", zram="num_devices=2")
    for number in range(2 if kernel.zram_dictionaries else 1):
        settings, device = f"/sys/block/zram{number}", f"/dev/zram{number}"
        steps += [("set", f"{settings}/comp_algorithm", "zstd")]
        if number:
            steps += [("set", f"{settings}/algorithm_params", "algo=zstd level=6 dict=/dictionary")]
        steps += [("set", f"{settings}/disksize", "8M"), ("write", device), _DROP_CACHES]
        steps += [("expect", f"{settings}/comp_algorithm", "[zstd]"), ("compare", device)]
        steps += [("show", f"{settings}/mm_stat")]
    return steps


def callers(kernel: Kernel, board: Board) -> dict[str, Steps]:
    """A round trip through each caller that this kernel has."""
    f2fs = ("mount", "f2fs", "f2fs", "compress_algorithm=zstd,compress_extension=dat")
    squashfs = [("mount", "squashfs", "squashfs"), ("compare", "/mnt/payload"), ("umount",)]
    plan = {
        "btrfs": [*btrfs_write(kernel, "new"), *btrfs_read(kernel, "new")],
        "f2fs": [
            *_load(kernel, "f2fs"),
            *(f2fs, ("write", "/mnt/payload.dat"), ("umount",), _DROP_CACHES),
            *(f2fs, ("compare", "/mnt/payload.dat"), ("umount",)),
        ],
        "squashfs": [*_load(kernel, "squashfs"), *squashfs],
        "zram": _zram(kernel),
        "crypto": _load(kernel, TEST_MODULE),
    }
    if "F2FS_FS_ZSTD" not in kernel.config:
        del plan["f2fs"]
    return {**plan, "highmem": [("show", "/proc/meminfo")]} if board.highmem else plan


def pstore(kernel: Kernel, board: Board) -> tuple[Steps, Steps]:
    """For two boots on the same memory: the first one's log is compressed as it shuts down."""
    ramoops = f"mem_address={board.pstore_address:#x} mem_size=0x100000 record_size=0x4000"
    load = _load(kernel, "ramoops", pstore="compress=zstd", ramoops=f"{ramoops} max_reason=4")
    read = ("expect", "/mnt/dmesg-ramoops-0", "freeze: pass pstore")
    return load, [*load, ("mount", "none", "pstore"), read]
