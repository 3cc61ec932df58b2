"""File contents from a repository, through one long-lived `git cat-file`."""

import subprocess
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import git

from freeze_tool.support import gitenv, limits
from freeze_tool.support.text import decode


class Blobs:
    """GitPython's own reader takes only SHA-1 names, and drops git's reason for a failure."""

    def __init__(self, path: Path, command: git.Git) -> None:
        self._path, self._command = path, command
        self._texts: dict[str, str] = {}
        self._process: Any = None
        self._lock = threading.Lock()

    def _ask(self, name: str, blob: str) -> bytes:
        # Only a process whose last answer was read to its end is used again.
        process, self._process = self._process, None
        if process is None:
            process = self._command.cat_file("--batch", istream=subprocess.PIPE, as_process=True)
        with suppress(BrokenPipeError):
            process.stdin.write(f"{blob}\n".encode())
            process.stdin.flush()
        header = process.stdout.readline().split()
        if header[1:2] == [b"blob"]:
            size = int(header[2])
            limits.check_size(f"upstream's {name}", size)
            data: bytes = process.stdout.read(size + 1)  # a line feed follows the content
            if len(data) == size + 1:
                self._process = process
                return data[:size]
        stderr = decode(process.communicate()[1])
        raise gitenv.failure(self._path, f"{stderr}\nerror: it lacks the content of {name}")

    def read(self, name: str, blob: str) -> str:
        """`name` is the file's path, for messages."""
        with self._lock:
            if blob not in self._texts:
                self._texts[blob] = decode(self._ask(name, blob))
            return self._texts[blob]
