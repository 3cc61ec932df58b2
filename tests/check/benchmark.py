"""The figures of docs/check.md: `python -m tests.check.benchmark`."""

import os
import tempfile
import time
from pathlib import Path

from tests.check.planting import append, check
from tests.support.importing import release_copy
from tests.support.run import commit_all

CHANGED = (
    "lib/compress/hist.c",
    "lib/compress/zstd_compress.c",
    "lib/decompress/zstd_decompress_block.c",
    "lib/compress/zstd_lazy.c",
)


def main(scratch):
    repo = release_copy("1.5.7", scratch / "zstd")
    # Compiled modules are kept, as they are in an installed copy.
    env = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(scratch / "bytecode")}
    env["FREEZE_CACHE_DIR"] = str(scratch / "cache")

    def measure(label, *words):
        commit_all(repo, label)
        wall, cpu = time.monotonic(), sum(os.times()[2:4])
        check(repo, *words, expect=0, env=env)
        wall, cpu = time.monotonic() - wall, sum(os.times()[2:4]) - cpu
        print(f"{label:<45}{cpu:8.2f} s CPU{wall:8.2f} s wall", flush=True)

    measure("cold")
    for number, path in enumerate(CHANGED):
        append(repo, path, f"const int ZSTD_benchmark{number} = 1;", "ZSTD_benchmark")
        measure(path)
    for number in range(1000):
        (repo / "README").write_text(str(number))
        if number < 3:
            measure("an unrelated commit")
        else:
            commit_all(repo, "unrelated")
    measure("1,000 unrelated commits, as a range", "--range=HEAD~1000..HEAD")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
