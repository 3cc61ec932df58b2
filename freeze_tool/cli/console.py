"""Print results on standard output, and everything else on standard error."""

import os
import re
import sys
import threading
from collections.abc import Iterable, Mapping
from typing import TextIO

from freeze_tool.support import report
from freeze_tool.support.errors import Finding, FreezeError
from freeze_tool.support.text import encode, readable

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_COLOURS = {"error": "31", "warning": "33"}


def printable(text: str) -> str:
    """Replace control characters, so that text from a file or a commit drives no terminal."""
    return _CONTROL.sub("?", readable(text))


def _discard(stream: TextIO) -> None:
    """Send a stream that has failed to /dev/null, or Python would try it again as it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


class Console:
    def __init__(self, command: str, *, as_json: bool = False, quiet: bool = False) -> None:
        self.command = command
        self.as_json = as_json
        self.quiet = quiet
        self._terminal = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._colour = self._terminal and not os.environ.get("NO_COLOR")
        self._status_shown = False
        self._lock = threading.Lock()

    def _write(self, text: str, *, status: bool = False) -> None:
        with self._lock:
            try:
                sys.stderr.write(("\r\x1b[K" if self._status_shown else "") + text)
                sys.stderr.flush()
            except OSError:
                # There is nowhere left to say so, and the exit code still tells how the run went.
                _discard(sys.stderr)
            self._status_shown = status

    def progress(self, message: str) -> None:
        """Say what is being done now. A terminal shows only the latest."""
        if self.quiet:
            return
        if self._colour:
            width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
            self._write(printable(message).replace("\n", " ")[: width - 1], status=True)
        else:
            self._write(printable(message) + "\n")

    def note(self, message: str) -> None:
        text = printable(message)
        if self._colour:
            label = re.compile(r"\b(error|warning):")
            text = label.sub(lambda m: f"\x1b[1;{_COLOURS[m[1]]}m{m[0]}\x1b[0m", text, count=1)
        self._write(text + "\n")

    def warn(self, message: str) -> None:
        self.note(f"warning: {message}")

    def findings(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            self.note(str(finding))

    def raw(self, text: str) -> None:
        """Write exactly this text to standard output."""
        self._write("")
        data = encode(text)
        try:
            # With PYTHONUNBUFFERED, a write to a disk that is filling up may take only a part.
            while data:
                data = data[sys.stdout.buffer.write(data) :]
            sys.stdout.buffer.flush()
        except OSError as error:
            _discard(sys.stdout)
            if isinstance(error, BrokenPipeError):
                raise
            raise FreezeError(
                f"cannot write to standard output: {error.strerror}",
                "What it holds is incomplete. Make room there, and run this again.",
            ) from error

    def result(self, text: str, data: Mapping[str, object]) -> None:
        """Print the command's one result, which is `text`, or `data` under --json."""
        if self.as_json:
            self.raw(report.as_text(self.command, data))
        else:
            self.raw(printable(text).rstrip("\n") + "\n" if text else "")
