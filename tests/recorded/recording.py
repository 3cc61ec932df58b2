"""Run freeze, keep what it gave in a form that repeats, and compare two such recordings."""

import difflib
import json
import re
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from tests.support import inputs
from tests.support.run import freeze, git

EPOCH = 1_700_000_000
FIXED_DATES = {
    "SOURCE_DATE_EPOCH": str(EPOCH),
    "GIT_AUTHOR_DATE": f"{EPOCH} +0000",
    "GIT_COMMITTER_DATE": f"{EPOCH} +0000",
    "TZ": "UTC",
}
_TIMINGS = ("seconds",)


def _without_timings(value):
    if isinstance(value, dict):
        return {key: _without_timings(item) for key, item in value.items() if key not in _TIMINGS}
    if isinstance(value, list):
        return [_without_timings(item) for item in value]
    return value


@dataclass
class Recorder:
    """What one scenario keeps. It works in `root`, which is its own."""

    root: Path
    inputs: Path
    """The trees that the scenario starts from. Other scenarios read them too."""
    version: str
    kept: dict[str, str] = field(default_factory=dict)
    applied: list[str] = field(default_factory=list)
    """Commits whose hashes change with freeze's version, since their trailers name it."""

    def run(self, step, *words, writes=(), text=False):
        """Run freeze, and keep its exit code, its JSON or text, and the paths in `writes`."""
        command, *rest = words
        outcome = freeze(command, "-q", *([] if text else ["--json"]), *rest, cwd=self.root)
        self.keep(f"{step}.exit", f"{outcome.code}\n")
        if text:
            self.keep(f"{step}.txt", outcome.text)
        else:
            data = _without_timings(outcome.json)
            self.keep(f"{step}.json", json.dumps(data, indent=1, sort_keys=True) + "\n")
        for name in writes:
            written = self.root / name
            for path in sorted(written.rglob("*")) if written.is_dir() else [written]:
                if path.is_file():
                    content = path.read_bytes().decode(errors="backslashreplace")
                    self.keep(f"{step}/{path.relative_to(self.root)}", content)
        return outcome

    def am(self, kernel, *patches):
        before = git(kernel, "rev-parse", "HEAD")
        git(kernel, "am", *(self.root / patch for patch in patches))
        self.applied += git(kernel, "rev-list", "--reverse", f"{before}..").split()

    def keep(self, name, text):
        places = {self.root: "<work>", self.inputs: "<inputs>", inputs.root(): "<downloads>"}
        for place, label in places.items():
            text = text.replace(str(place), label)
        for number, commit in enumerate(self.applied, 1):
            text = re.sub(rf"\b{commit[:7]}[0-9a-f]*", f"<applied-{number}>", text)
        text = re.sub(rf"(?<![\w.]){re.escape(self.version)}(?!\.?\d)", "<version>", text)
        self.kept[name] = text


def save(kept, folder):
    shutil.rmtree(folder, ignore_errors=True)
    for name, text in kept.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode(errors="backslashreplace"))


def load(folder):
    paths = [path for path in folder.rglob("*") if path.is_file()]
    return {str(path.relative_to(folder)): path.read_bytes().decode() for path in paths}


def differences(old, new):
    """Map the name of each output that differs to the lines of its diff."""
    found = {}
    for name in sorted(old.keys() | new.keys()):
        if name not in new:
            found[name] = ["It is no longer written."]
        elif name not in old:
            found[name] = ["It was not written before."]
        elif old[name] != new[name]:
            sides = old[name].split("\n"), new[name].split("\n")
            found[name] = list(difflib.unified_diff(*sides, n=2, lineterm=""))[2:]
    return found
