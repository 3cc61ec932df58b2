"""Making a folder trustworthy again after make, or a user's command, was killed in it."""

import os
import re
import signal
import time
from contextlib import suppress
from pathlib import Path

from freeze_tool.support.errors import FreezeError

DAMAGED = re.compile(
    r"file format not recognized|file truncated|file not recognized|malformed archive"
    r"|Exec format error|unknown file type|not an ELF|\.cmd:\d+: \*\*\*|auto\.conf\S*:\d+: \*\*\*"
    r"|objtool: .*(elf_begin|elf_getshdrnum|gelf_getehdr)|\.o: file is empty"
    r"|(?m:^(?:\./)?(?:arch/\w+/)?include/generated/\S+ error:)"
)
_TRIES = 200
_REPLACED_WHOLE = ("include/config", "include/generated")


def _recorded(target: Path, written: int) -> bool:
    """Kbuild writes `.NAME.cmd` once NAME is complete."""
    record = target.with_name(f".{target.name}.cmd")
    try:
        text = record.read_bytes()
        if record.stat().st_mtime_ns < written:
            return False
    except OSError:
        return False
    return text.endswith(b"\n") and (b"\ndeps_" not in text or b"):\n" in text)


def drop_unfinished(folder: Path, since: int) -> None:
    """Remove what was written after `since` and is not known to be whole."""
    for parent, _, names in os.walk(folder):
        if os.path.relpath(parent, folder).startswith(_REPLACED_WHOLE):
            continue
        for name in names:
            path = Path(parent, name)
            if name.startswith(".") or not path.is_file() or path.is_symlink():
                continue
            written = path.stat().st_mtime_ns
            if written >= since and not _recorded(path, written):
                path.unlink()
                path.with_name(f".{name}.cmd").unlink(missing_ok=True)


class Running:
    """A mark that stands from a program's start in `folder` until it has ended by itself.

    The mark holds the program's session, and that number may be someone else's by now. So the
    session counts only if one of its processes has `variable`, a `NAME=value`, in its
    environment, or without a variable, if one works in the folder.
    """

    def __init__(self, folder: Path, mark: Path, variable: str = "") -> None:
        self.folder, self.mark, self.variable = folder, mark, os.fsencode(variable)

    def begin(self) -> None:
        self.mark.touch()

    def note(self, session: int) -> None:
        """The mark's time stays that of the start."""
        started = self.mark.stat().st_mtime_ns
        self.mark.write_text(str(session))
        os.utime(self.mark, ns=(started, started))

    def end(self) -> None:
        self.mark.unlink(missing_ok=True)

    def _is_ours(self, process: Path) -> bool:
        if self.variable:
            return self.variable in (process / "environ").read_bytes().split(b"\0")
        return (process / "cwd").readlink().is_relative_to(self.folder.resolve())

    def _survivors(self) -> list[int]:
        session, members, ours = self.mark.read_text(errors="replace"), [], False
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if session == str(os.getsid(int(process.name))):
                    members.append(int(process.name))
                    ours = ours or self._is_ours(process)
        return members if ours else []

    def clear_up(self) -> None:
        """End what outlived a killed run, and remove what that run may have half written."""
        if not self.mark.exists():
            return
        for _ in range(_TRIES):
            survivors = self._survivors()
            if not survivors:
                break
            for pid in survivors:
                with suppress(OSError):
                    os.kill(pid, signal.SIGKILL)
            time.sleep(0.05)
        else:
            raise FreezeError(
                f"process {survivors[0]}, of an earlier run, still works in {self.folder}",
                "End it, and run this again.",
            )
        drop_unfinished(self.folder, self.mark.stat().st_mtime_ns)
        self.end()
