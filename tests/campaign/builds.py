"""Import into a whole kernel that has plants, and let real kbuild say whether exit 0 was right.

The build is plain `make` and `nm`. It uses nothing of freeze, whose judge is the thing on trial.
"""

import json
import os
import random
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.campaign.plants import LIBRARY, OPTIONS, Planter, planted
from tests.campaign.run import Pair, Stopped
from tests.support import inputs
from tests.support.run import freeze

BUILT, NOT_SAMPLED, STOPPED = "built", "unsampled", "stopped"
BROKEN, FALSE_STOP, BAD_PLANT = "BROKEN", "REFUSED", "BAD PLANT"
OUTCOMES = (BUILT, NOT_SAMPLED, STOPPED, BROKEN, FALSE_STOP, BAD_PLANT)
_FILES = ("lib/zstd/**/*", "include/linux/zstd*.h", "lib/Kconfig", "lib/Makefile", "lib/planted_*")
_MODULES = ("zstd_common", "zstd_compress", "zstd_decompress")
# What the kernel cannot give a module: the library's own names, and libgcc's 64-bit division.
_NOT_THE_KERNELS = re.compile(r"(?:ZSTD|HUF|FSE|ERR|HIST)_\w+|__u?(?:div|mod|divmod)di[34]")


@dataclass
class Trial:
    number: int
    plants: list
    outcome: str
    why: str = ""

    @property
    def is_bad(self):
        return self.outcome in (BROKEN, FALSE_STOP, BAD_PLANT)


def link_faults(listings, plants):
    """What is wrong with some modules, given the output of `nm` for each."""
    text = "\n".join(listings.values())
    exported = set(re.findall(r"\b__(?:export_symbol|ksymtab)_(\w+)", text))
    faults = [
        f"{module} needs {name}, which is not exported"
        for module, listing in listings.items()
        for name in re.findall(r"\bU (\w+)", listing)
        if _NOT_THE_KERNELS.fullmatch(name) and name not in exported
    ]
    lost = [plant.mark for plant in plants if f" planted_{plant.mark}" not in text]
    return faults + [f"no object has the code of plant {mark}" for mark in lost]


def _read(root):
    paths = (path for pattern in _FILES for path in root.glob(pattern) if path.is_file())
    return {path.relative_to(root).as_posix(): path.read_text() for path in paths}


class WholeKernel:
    """A kernel and a release, as in "6.12:1.5.7". The kernel is copied to `scratch`."""

    def __init__(self, name, scratch):
        self.name, self.scratch, self.root = name, scratch, scratch / "linux"
        kernel, self.release = name.split(":")
        scratch.mkdir(parents=True, exist_ok=True)
        if not self.root.exists():
            subprocess.run(["cp", "-aT", inputs.kernel(kernel), self.root], check=True)
        self.tree = _read(inputs.kernel(kernel))
        # The diff is the same in a few folders of the kernel, and nothing is compiled there.
        with tempfile.TemporaryDirectory() as folder:
            self.clean = Pair(name, Path(folder)).oracle.clean

    def write(self, files):
        for path in _read(self.root):
            (self.root / path).unlink()
        for path, text in files.items():
            (self.root / path).write_text(text)

    def _import(self):
        words = ["--upstream", inputs.upstream(), "--tag", f"v{self.release}"]
        done = freeze("import", *words, "--kernel", self.root, "--apply", "--no-cleanups", "--json")
        if done.code:
            answer = json.loads(done.out)
            errors = [f for f in answer.get("findings", ()) if f["severity"] == "error"]
            places = [f"{f['path']}:{f['line']}: {f['message']}" for f in errors[:2]]
            raise Stopped("; ".join(places) or answer["error"]["message"], done.code)

    def _make(self, bits, *words):
        arch = "x86_64" if bits == 64 else "i386"
        argv = ["make", "-s", f"-j{os.cpu_count()}", f"O={self._output(bits)}", f"ARCH={arch}"]
        return subprocess.run([*argv, *words], cwd=self.root, capture_output=True, text=True)

    def _output(self, bits):
        return self.scratch / f"build{bits}"

    def _configure(self, bits):
        config = self._output(bits) / ".config"
        wanted = [f"CONFIG_{name}=y" for name in ("MODULES", "CRYPTO", *OPTIONS)]
        wanted += ["CONFIG_CRYPTO_ZSTD=m", *(["CONFIG_64BIT=y"] if bits == 64 else [])]
        if not config.exists():
            self._make(bits, "tinyconfig").check_returncode()
            config.write_text(config.read_text() + "\n".join(wanted) + "\n")
        self._make(bits, "olddefconfig").check_returncode()
        # Kconfig drops an option whose dependency is off, and says nothing.
        assert {*wanted, "CONFIG_ZSTD_COMPRESS=m"} <= set(config.read_text().split())

    def faults(self, plants):
        """Why the tree as it stands does not build, with the options of these plants on."""
        found = []
        for bits in sorted({plant.bits for plant in plants}):
            self._configure(bits)
            own = [path for path in _read(self.root) if re.search(r"planted_\d+\.c$", path)]
            outside = [f"{path[:-1]}o" for path in own if not path.startswith(LIBRARY)]
            # An object of an earlier trial must not stand in for one that is no longer built.
            for stale in self._output(bits).glob("lib/**/planted_*.o"):
                stale.unlink()
            done = self._make(bits, LIBRARY, *outside)
            if done.returncode:
                errors = [line for line in done.stderr.split("\n") if "error" in line]
                found.append(errors[0] if errors else done.stderr[-300:])
                continue
            objects = [f"{LIBRARY}{name}.o" for name in _MODULES] + [f"{p[:-1]}o" for p in own]
            listings = {name: self._symbols(bits, name) for name in objects}
            found += link_faults(listings, [plant for plant in plants if plant.bits == bits])
        return found

    def _symbols(self, bits, name):
        path = self._output(bits) / name
        return subprocess.check_output(["nm", path], text=True) if path.exists() else ""

    def draw(self, seed, number, families):
        """Import 0 has every harmless plant. Each later one has a single risky plant."""
        planter = Planter(self.tree, self.clean, random.Random(f"{self.name} {seed} {number}"))
        if number == 0:
            return [plant for family in families for plant in planter.harmless(family)]
        return planter.risky(families[(number - 1) % len(families)])

    def attempt(self, number, plants, *, build):
        edited = planted(self.tree, plants)
        self.write(edited)
        try:
            self._import()
        except Stopped as stop:
            why, code = stop.args
            if code == 1 and any(plant.is_risky for plant in plants):
                return Trial(number, plants, STOPPED, why)
            outcome = FALSE_STOP
        else:
            if not build:
                return Trial(number, plants, NOT_SAMPLED)
            if not (faults := self.faults(plants)):
                return Trial(number, plants, BUILT)
            outcome, why = BROKEN, "; ".join(faults)
        # freeze is at fault only if the tree built before the import.
        self.write(edited)
        if faults := self.faults(plants):
            return Trial(number, plants, BAD_PLANT, "; ".join(faults))
        return Trial(number, plants, outcome, why)
