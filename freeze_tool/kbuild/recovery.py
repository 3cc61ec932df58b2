"""Making a build folder trustworthy again after make was killed in it."""

import os
import re
import signal
import time
from contextlib import suppress
from pathlib import Path

DAMAGED = re.compile(
    r"file format not recognized|file truncated|file not recognized|malformed archive"
    r"|Exec format error|unknown file type|not an ELF|\.cmd:\d+: \*\*\*|auto\.conf\S*:\d+: \*\*\*"
    r"|objtool: .*(elf_begin|elf_getshdrnum|gelf_getehdr)|\.o: file is empty"
    r"|(?m:^(?:\./)?(?:arch/\w+/)?include/generated/\S+ error:)"
)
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


def _working_in(folder: Path, session: int) -> list[int]:
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            pid = int(entry.name)
            if os.getsid(pid) == session and (entry / "cwd").readlink().is_relative_to(folder):
                found.append(pid)
    return found


def end_orphans(folder: Path, session: str) -> None:
    """End the make that outlived a killed run, if its session still works in this folder."""
    for _ in range(100):
        if not session.isdecimal() or not _working_in(folder.resolve(), int(session)):
            return
        with suppress(OSError):
            os.killpg(int(session), signal.SIGKILL)
        time.sleep(0.05)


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
