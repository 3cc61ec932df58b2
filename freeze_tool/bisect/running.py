"""A run of the user's command that was cut short must not decide the next one."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

from freeze_tool.kbuild import recovery
from freeze_tool.support.errors import FreezeError

_TRIES = 200


class Running:
    """A mark beside the view, from the command's start until it has given a verdict.

    `variable` is a `NAME=value` that only this view's command has in its environment.
    """

    def __init__(self, view: Path, variable: str) -> None:
        self.view, self.variable = view, os.fsencode(variable)
        self.mark = view.with_name("running")

    def begin(self) -> None:
        self.mark.touch()

    def note(self, session: int) -> None:
        """The mark's time stays that of the start."""
        started = self.mark.stat().st_mtime_ns
        self.mark.write_text(str(session))
        os.utime(self.mark, ns=(started, started))

    def end(self) -> None:
        self.mark.unlink(missing_ok=True)

    def _survivors(self) -> list[int]:
        """A session's number alone may be someone else's by now."""
        session, found = self.mark.read_text(errors="replace"), []
        for entry in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                ours = session == str(os.getsid(int(entry.name)))
                if ours and self.variable in (entry / "environ").read_bytes().split(b"\0"):
                    found.append(int(entry.name))
        return found

    def clear_up(self) -> None:
        """End what outlived a killed search, and remove what that run may have half written."""
        if not self.mark.exists():
            return
        for _ in range(_TRIES):
            if not (survivors := self._survivors()):
                break
            for pid in survivors:
                with suppress(OSError):
                    os.kill(pid, signal.SIGKILL)
            time.sleep(0.05)
        else:
            raise FreezeError(
                f"process {survivors[0]}, of an earlier search, still runs in {self.view}",
                "End it, and run this again.",
            )
        recovery.drop_unfinished(self.view, self.mark.stat().st_mtime_ns)
        self.end()
