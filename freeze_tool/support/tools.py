"""Find and run outside programs, and end them when freeze ends."""

import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TypeVar

from freeze_tool.support.errors import FreezeError
from freeze_tool.support.text import decode

T = TypeVar("T")
R = TypeVar("R")
Argv = Sequence[str | Path]


@dataclass(frozen=True)
class Tool:
    name: str
    package: str
    used_for: str
    version_flag: str = "--version"


TOOLS = (
    Tool("git", "git", "every command"),
    Tool("grep", "grep", "import, cleanup"),
    Tool("spatch", "coccinelle", "import, cleanup"),
    Tool("gpg", "gnupg", "tag signatures"),
    Tool("gcc", "gcc", "check, verify, bench"),
    Tool("clang", "clang", "check, verify with LLVM=1"),
    Tool("ld.lld", "lld", "check, verify with LLVM=1"),
    Tool("nm", "binutils", "check, verify"),
    Tool("ar", "binutils", "verify, bench"),
    Tool("make", "make", "verify, bench"),
    Tool("flex", "flex", "verify, bench"),
    Tool("bison", "bison", "verify, bench"),
    Tool("bc", "bc", "verify, bench"),
    Tool("arm-linux-gnueabihf-gcc", "gcc-arm-linux-gnueabihf", "verify --arch arm"),
    Tool("aarch64-linux-gnu-gcc", "gcc-aarch64-linux-gnu", "verify --arch arm64"),
    Tool("powerpc-linux-gnu-gcc", "gcc-powerpc-linux-gnu", "verify --arch powerpc"),
    Tool("ccache", "ccache", "verify, bench (optional)"),
    Tool("sparse", "sparse", "verify (optional)"),
    Tool("qemu-system-x86_64", "qemu-system-x86", "verify --boot"),
    Tool("qemu-system-i386", "qemu-system-x86", "verify --boot"),
    Tool("qemu-system-arm", "qemu-system-arm", "verify --boot"),
    Tool("mkfs.btrfs", "btrfs-progs", "verify --boot"),
    Tool("mkfs.f2fs", "f2fs-tools", "verify --boot", "-V"),
    Tool("mkfs.erofs", "erofs-utils", "verify --boot", "--help"),
    Tool("mksquashfs", "squashfs-tools", "verify --boot", "-version"),
)


class MissingTool(FreezeError):
    def __init__(self, name: str, package: str = "", otherwise: str = "") -> None:
        package = package or next((tool.package for tool in TOOLS if tool.name == name), name)
        hint = f"Install it (on Debian: apt-get install {package})"
        super().__init__(
            f"{name} is not installed", f"{hint}, or {otherwise}." if otherwise else f"{hint}."
        )


@dataclass(frozen=True)
class Result:
    status: int
    stdout: bytes
    stderr: bytes
    timed_out: bool = False

    @property
    def out(self) -> str:
        return decode(self.stdout)

    @property
    def err(self) -> str:
        return decode(self.stderr)


def find(name: str) -> str | None:
    return shutil.which(name) or shutil.which(name, path="/usr/sbin:/sbin")


def require(name: str, package: str = "", otherwise: str = "") -> str:
    """Give the program's path. `otherwise` is a second way out, such as "pass --no-cleanups"."""
    if path := find(name):
        return path
    raise MissingTool(name, package, otherwise)


_running: set["subprocess.Popen[bytes]"] = set()
_interrupted = threading.Event()


def _kill(process: "subprocess.Popen[bytes]") -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)


def _end_all() -> None:
    _interrupted.set()
    for process in list(_running):
        _kill(process)


def end_programs_on_signals() -> None:
    """Let any signal that has a handler end the running programs, from a thread of its own.

    The handler alone is not enough: the main thread can miss a signal that comes just as it
    starts to wait for a worker, and would then wait for as long as the program runs.
    """
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)

    def watch() -> None:
        os.read(reader, 1)
        _end_all()

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def supervised(process: "subprocess.Popen[bytes]") -> Iterator["subprocess.Popen[bytes]"]:
    """End a program that has a session of its own when the block ends, or on Ctrl-C."""
    with process:
        _running.add(process)
        try:
            if _interrupted.is_set():
                raise KeyboardInterrupt
            yield process
        finally:
            _kill(process)
            _running.discard(process)
    if _interrupted.is_set():
        raise KeyboardInterrupt


@contextmanager
def spawn(
    argv: Argv,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str | None] | None = None,
    stdin: int | IO[bytes] = subprocess.DEVNULL,
    stdout: int | IO[bytes] = subprocess.PIPE,
    stderr: int | IO[bytes] = subprocess.PIPE,
) -> Iterator["subprocess.Popen[bytes]"]:
    """Start a program in the C locale. It and its children end with the block.

    `env` is laid over the environment, and None unsets a variable.
    """
    merged = {**os.environ, "LC_ALL": "C", **(env or {})}
    program = str(argv[0]) if "/" in str(argv[0]) else require(str(argv[0]))
    try:
        process = subprocess.Popen(
            [program, *map(str, argv[1:])],
            cwd=cwd,
            env={name: value for name, value in merged.items() if value is not None},
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )
    except OSError as error:
        raise FreezeError(f"cannot run {program}: {error.strerror}") from error
    with supervised(process):
        yield process


def run(
    argv: Argv,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str | None] | None = None,
    stdin: bytes = b"",
    timeout: float | None = None,
    check: bool = False,
) -> Result:
    """Run a program to its end. With `check`, a failure is a `FreezeError`."""
    with spawn(argv, cwd=cwd, env=env, stdin=subprocess.PIPE) as process:
        try:
            stdout, stderr = process.communicate(stdin, timeout)
            result = Result(process.returncode, stdout, stderr)
        except subprocess.TimeoutExpired:
            _kill(process)
            result = Result(-signal.SIGKILL, *process.communicate(), timed_out=True)
    if check and result.status:
        reason = "\n".join(result.err.strip().split("\n")[-10:]) or f"exit {result.status}"
        raise FreezeError(f"{Path(argv[0]).name} failed: {reason}")
    return result


def interact(argv: Argv, cwd: Path | None = None) -> int:
    """Run a program for the user, on their terminal and in their locale, and give its status.

    Standard output is kept for the result, so the program writes to standard error.
    """
    words = [require(str(argv[0])), *map(str, argv[1:])]
    return subprocess.run(words, cwd=cwd, stdout=sys.stderr, check=False).returncode


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextmanager
def workers(jobs: int = 0) -> Iterator[ThreadPoolExecutor]:
    """Give a pool of threads for work that waits on programs. Ctrl-C ends those programs too."""
    pool = ThreadPoolExecutor(jobs or cores())
    try:
        yield pool
        # Work that has not started is cancelled only on a failure, as its result may be read later.
        pool.shutdown()
    except KeyboardInterrupt:
        _end_all()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def in_parallel(work: Callable[[T], R], items: Iterable[T], jobs: int = 0) -> list[R]:
    with workers(jobs) as pool:
        return list(pool.map(work, items))
