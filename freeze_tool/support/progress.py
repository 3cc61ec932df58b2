"""How long work tells the command line layer what it is doing."""

from collections.abc import Callable

Progress = Callable[[str], None]


def silent(_message: str) -> None:
    """A `Progress` that shows nothing."""
