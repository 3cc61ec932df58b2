"""Slow work calls a `Progress` to tell the command line layer what it is doing."""

from collections.abc import Callable

Progress = Callable[[str], None]


def silent(_message: str) -> None:
    """Show nothing, for a caller that wants no progress."""
