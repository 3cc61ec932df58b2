"""Talking to a running templates/linux/bench/harness.c."""

import select
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from freeze_tool.bench.workloads import Case
from freeze_tool.support import tools
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.text import decode

_PATIENCE = 60
_PATIENCE_PER_MIB = 10


class Broken(Exception):
    """One side's code did not survive a case."""

    def __init__(self, side: str, case: Case, reason: str) -> None:
        super().__init__(f"{case.workload.name}, {case.codec} level {case.level}: {reason}")
        self.side = side


@dataclass(frozen=True)
class Harness:
    side: str
    process: "subprocess.Popen[bytes]"
    log: list[str]

    def ask(self, verb: str, case: Case, first: int = 0, count: int = 0) -> list[int]:
        load, process = case.workload, self.process
        assert process.stdin and process.stdout
        request = f"{verb} {case.number} {load.variant} {case.level} {load.unit} {load.piece} "
        request += f"{load.name} {self.side}-{case.name} {first} {count}"
        with suppress(BrokenPipeError):
            process.stdin.write(f"{request}\n".encode())
            process.stdin.flush()
        patience = _PATIENCE + _PATIENCE_PER_MIB * (len(load.data) >> 20)
        if not select.select([process.stdout], [], [], patience)[0]:
            raise Broken(self.side, case, f"it hangs (no answer in {patience} s)")
        answer = decode(process.stdout.readline()).strip()
        self.log.append(f"{self.side}: {request} -> {answer}\n")
        if answer[:1].isdigit():
            return [int(word) for word in answer.split()]
        status = process.wait()
        if answer.startswith("error "):
            raise Broken(self.side, case, answer.removeprefix("error "))
        if status < 0 and status != -signal.SIGKILL:
            raise Broken(self.side, case, f"it crashes with {signal.Signals(-status).name}")
        raise FreezeError(
            f"the benchmark program stopped: {answer or 'it was killed'}",
            "Free some memory or some space in TMPDIR, or lower --size.",
        )


@contextmanager
def start(program: Path, log: list[str]) -> Iterator[Harness]:
    with tools.spawn(
        [program], cwd=program.parent, stdin=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as process:
        yield Harness(program.name, process, log)
