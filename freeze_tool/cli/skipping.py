"""In a bisection, a run of `verify` or `bench` that gives no verdict must not be read as "bad"."""

import os

SKIP = 125
_JUDGES = ("verify", "bench")


def bisecting() -> bool:
    return os.environ.get("FREEZE_BISECT") == "1"


def failure_code(command: str, usual: int) -> int:
    """The exit code of a command that could not run."""
    return SKIP if command in _JUDGES and bisecting() else usual
