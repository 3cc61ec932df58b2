"""A round trip that stored its data plainly has not tested the library."""

import re
from collections.abc import Mapping

from freeze_tool.verify.boot.console import Transcript


def distrust(run: Transcript, check: str, proven: bool, otherwise: str) -> None:
    if check in run.passed and not proven:
        run.passed.remove(check)
        run.failed[check] = otherwise


def weigh_evidence(run: Transcript, frames_added: Mapping[str, int], library: str) -> None:
    """A round trip only counts if it went through the library, and on i386 through highmem."""
    for name, added in frames_added.items():
        distrust(
            run, name, added > 0, f"the data reached the disk without {library} compressing it"
        )
    zram = [value.split() for path, value in run.values.items() if path.endswith("mm_stat")]
    shrunk = bool(zram) and all(0 < int(row[1]) < int(row[0]) * 0.75 for row in zram)
    distrust(run, "zram", shrunk, "zram stored the data without compressing it")
    high = re.search(r"HighTotal: (\d+) kB HighFree: (\d+)", run.values.get("/proc/meminfo", ""))
    in_use = high is not None and int(high[1]) - int(high[2]) > 1024
    distrust(run, "highmem", in_use, "the guest did not use highmem")
