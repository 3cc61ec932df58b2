"""What a guest's console log says happened."""

import errno
import re
from dataclasses import dataclass, field

CRASH = re.compile(
    r"Kernel panic.*|BUG: .*|kernel BUG at.*|Oops.*|WARNING: (CPU|at |\S+:\d).*|Unable to handle.*"
    r"|general protection fault.*|Internal error.*|UBSAN: .*|Initramfs unpacking failed.*"
    r"|rootfs image is not initramfs.*|.*-- System halted"
)
_REPORT = re.compile(r"freeze: (\w+) ?(.*)")
BOOT = "boot"
"""Stands for a check while none is running."""


@dataclass
class Transcript:
    passed: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    """The cause, by check."""
    values: dict[str, str] = field(default_factory=dict)
    log: str = ""
    unreached: list[str] = field(default_factory=list)
    """The checks that the guest did not live to start."""


def stamp_in(log: str) -> str | None:
    """The build number in the kernel's banner."""
    banner = re.search(r"Linux version .* #(\w+) ", log)
    return banner[1] if banner else None


def read(log: str, *, silent_for: float = 0) -> Transcript:
    """`silent_for` is the time after which a guest that had fallen silent was stopped."""
    result = Transcript(log=log)
    check, step, last, done = BOOT, "", "", False
    for line in filter(None, map(str.strip, log.split("\n"))):
        report = _REPORT.search(line)
        verb, text = report.groups() if report else ("", "")
        doing = f"{step}: " if step else ""
        if verb == "check":
            check, step = text, ""
        elif verb == "step":
            step = text
        elif verb == "value":
            path, _, result.values[path] = text.partition(" ")
        elif verb == "problem":
            result.failed.setdefault(check, doing + text)
        elif verb == "errno" and re.fullmatch("0x[0-9a-f]+", text):
            result.failed.setdefault(check, doing + errno.errorcode.get(int(text, 16), text))
        elif verb in ("pass", "fail"):
            if verb == "fail":
                result.failed.setdefault(check, f"{step} failed")
            elif check not in result.failed:
                result.passed.append(check)
            check, step = BOOT, ""
        elif verb == "done":
            done = True
        elif crash := CRASH.search(line):
            said = f"{last} {crash[0]}" if "System halted" in line else crash[0]
            result.failed.setdefault(check, f"{doing}the kernel says: {said.strip()}")
        last = line
    if not done:
        how = f"it hung (silent for {silent_for:g} s)" if silent_for else "the machine stopped"
        result.failed.setdefault(check, f"{how} after: {last or 'no output at all'}")
    return result
