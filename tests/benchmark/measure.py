"""Timing whole processes in turn."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass
class Work:
    name: str
    argv: list
    before: Callable = lambda: None
    """Runs before each timing, and is not timed."""
    cache: object = None
    seconds: list = field(default_factory=list)
    peak_mb: float = 0

    def run(self):
        self.before()
        # The incumbent's script must start the same Python, with no shim in front of it.
        path = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
        env = {**os.environ, "PATH": path, "FREEZE_CACHE_DIR": str(self.cache)}
        with tempfile.TemporaryFile() as log:
            began = time.perf_counter()
            process = subprocess.Popen([*map(str, self.argv)], env=env, stdout=log, stderr=log)
            _, status, usage = os.wait4(process.pid, 0)
            self.seconds.append(time.perf_counter() - began)
            process.returncode = status
            if status:
                log.seek(0)
                raise SystemExit(f"{self.name} failed:\n{log.read().decode()[-2000:]}")
        self.peak_mb = max(self.peak_mb, usage.ru_maxrss / 1024)

    @property
    def median(self):
        return statistics.median(self.seconds)


def in_turn(works, rounds):
    for _ in range(rounds):
        for work in works:
            work.run()
