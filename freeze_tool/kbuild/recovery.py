"""Making a build folder trustworthy again after make was killed in it."""

import os
import re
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
