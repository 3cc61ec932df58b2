"""The folder in which a run keeps its logs and the command that repeats it."""

import re
from pathlib import Path

from freeze_tool.support import cache, files

RESULT = "result.json"


class Logs:
    def __init__(self, kind: str, digest: str, command: str, folder: Path | None = None) -> None:
        name = f"{kind}-{digest[:12]}-{cache.digest(command)[:6]}"
        self.folder = folder.absolute() if folder else cache.claim(cache.root() / "logs" / name)
        self.command = command
        # If this run is cut short, an earlier one's result must not pass for its own.
        (self.folder / RESULT).unlink(missing_ok=True)
        self.keep("command", f"{command}\n", ".txt")

    def keep(self, name: str, text: str, suffix: str = ".log") -> str:
        """Returns the file's path."""
        path = self.folder / (re.sub(r"[^\w.-]+", "-", name) + suffix)
        files.write_whole(path, text, durable=False)
        return str(path)
