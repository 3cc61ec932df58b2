"""Planting edits in a kernel, importing a release, and asking the oracle."""

import io
import json
import random
import re
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from unittest.mock import patch

from freeze_tool.cli.main import main
from freeze_tool.update import accounts
from tests.campaign import edits as editing
from tests.campaign.oracle import LOST, MISPLACED, UNDERMINED, Oracle
from tests.campaign.reading import definitions
from tests.support import inputs
from tests.support.run import slim_kernel

REFUSED = "refused"
_LIBRARY = ("lib/zstd/**/*", "include/linux/zstd*.h")


class Stopped(Exception):
    """The import gave no result."""


@dataclass
class Judged:
    edit: editing.Edit
    outcome: str
    why: str
    batch: int
    line: int
    caught: bool = False
    """For a lost or misplaced edit: whether the accounting would have stopped the import."""

    @property
    def is_bad(self):
        return self.outcome in (LOST, MISPLACED, UNDERMINED)


@dataclass
class Imported:
    files: dict
    report: list
    alarms: list = field(default_factory=list)
    """The accounting's findings, which here do not stop the import."""


class Pair:
    """A kernel and a release, as in "6.12:1.5.7". The kernel is copied to `scratch`."""

    def __init__(self, name, scratch):
        self.name = name
        kernel, self.release = name.split(":")
        self.root = slim_kernel(kernel, scratch, under_git=False)
        self.tree = self._read()
        self.kconfig = (self.root / "lib/Kconfig").read_bytes()
        clean = self._import(self.tree)
        self.false_alarms = [(None, alarm) for alarm in clean.alarms]
        self.oracle = Oracle(self.tree, clean.files)
        self.possible = editing.possible(self.tree, clean.files)

    def _read(self):
        paths = (path for pattern in _LIBRARY for path in self.root.glob(pattern) if path.is_file())
        return {path.relative_to(self.root).as_posix(): path.read_text() for path in paths}

    def write(self, files):
        for path in self._read():
            (self.root / path).unlink()
        for path, text in files.items():
            (self.root / path).write_text(text)
        (self.root / "lib/Kconfig").write_bytes(self.kconfig)

    def _import(self, files):
        self.write(files)
        words = ["import", "--upstream", inputs.upstream(), "--tag", f"v{self.release}"]
        words += ["--kernel", self.root, "--apply", "--no-cleanups", "--json"]
        # This shows every conflict, and still gives a result for the other edits.
        words += ["--prefer", "upstream"]
        alarms = []
        out, err = (io.TextIOWrapper(io.BytesIO(), write_through=True) for _ in range(2))

        listening = patch.object(accounts, "refuse", lambda found, *_: alarms.extend(found))
        with redirect_stdout(out), redirect_stderr(err), listening:
            code = main([str(word) for word in words])
        answer = json.loads(out.buffer.getvalue())
        if code:
            errors = [f for f in answer["findings"] if f["severity"] == "error"]
            places = [f"{f['path']}:{f['line']}: {f['message']}" for f in errors[:2]]
            raise Stopped("; ".join(places) or answer["error"]["message"])
        return Imported(self._read(), answer["kernel_changes"], alarms)

    def draw(self, seed, batch, size):
        generator = random.Random(f"{self.name} {seed} {batch}")
        return editing.draw(self.possible, generator, size, self.oracle.family)

    def _line(self, edit):
        return self.tree[edit.path].count("\n", 0, edit.start) + 1

    def attempt(self, edits, batch):
        """Judge each edit. If the import stops, halve the edits until the cause is alone."""
        try:
            done = self._import(editing.planted(self.tree, edits))
        except Stopped as stop:
            if len(edits) == 1:
                return [Judged(edits[0], REFUSED, str(stop), batch, self._line(edits[0]))]
            half = len(edits) // 2
            return self.attempt(edits[:half], batch) + self.attempt(edits[half:], batch)
        result = definitions(done.files)
        outcomes = {e: self.oracle.judge(e, done.files, result, done.report) for e in edits}
        for edit, why in self.oracle.strays(edits, result, done.report):
            outcomes[edit] = MISPLACED, why
        judged = [Judged(edit, *outcomes[edit], batch, self._line(edit)) for edit in edits]
        self._match_alarms(judged, done.alarms, batch)
        return judged

    def _match_alarms(self, judged, alarms, batch):
        """An alarm is true if it names a lost or misplaced edit, by its mark or its definition."""
        for alarm in alarms:
            words = {alarm.path, *re.findall(r"\w+", alarm.message)}
            culprits = [each for each in judged if each.is_bad and words & self._signs(each.edit)]
            for each in culprits:
                each.caught = True
            if not culprits:
                self.false_alarms.append((batch, alarm))

    def _signs(self, edit):
        if edit.place == "Makefile":
            return {edit.path}
        return {edit.mark, *self.oracle.family(edit)}
