"""Compiling, with objects cached by the files that the compiler really read."""

import json
import posixpath
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from freeze_tool.check import identity
from freeze_tool.support import cache, files, tools
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.progress import Progress
from freeze_tool.support.text import Tree, count

_IN_THE_SOURCE = re.compile(r"(?m)^[^\s:]+:\d+:(?:\d+:)? (?:fatal )?[Ee]rror")
# A line of source that a compiler quotes is indented, or at least names no program.
_NOT_THE_SOURCE = re.compile(
    r"(?m)^\S[^\n\"]*: [^\n\"]*(No space left|Disk quota|File too large|out of memory|Killed)"
)


@dataclass(frozen=True)
class Flavour:
    """One way to compile."""

    name: str
    compiler: str
    flags: tuple[str, ...]

    def plus(self, *flags: str) -> "Flavour":
        return Flavour(self.name, self.compiler, (*self.flags, *flags))


class Job(NamedTuple):
    flavour: Flavour
    source: str


@dataclass(frozen=True)
class Object:
    job: Job
    path: str
    """Relative to the workshop; empty if the source does not compile."""
    log: str


def check_surroundings(result: tools.Result, program: str) -> None:
    """A tool that was killed or ran out of room says nothing about the sources."""
    if result.status and (result.status < 0 or _NOT_THE_SOURCE.search(result.err)):
        reason = result.err.strip().split("\n")[0] or f"signal {-result.status}"
        raise FreezeError(f"{program} could not finish: {reason}", "Free some memory or space.")


def accepted(compiler: str, flags: Iterable[str]) -> tuple[str, ...]:
    """Those of the flags that this compiler knows, as kbuild's cc-option finds them."""
    flags = list(flags)
    key = cache.digest(identity.of_tool(compiler), *flags)
    if (known := cache.load("check-flags", key)) is not None:
        return tuple(json.loads(known))

    def works(*flags: str) -> bool:
        # gcc takes any -Wno-x in silence, so ask for -Wx.
        asked = [re.sub(r"^-Wno-", "-W", flag) for flag in flags]
        result = tools.run([compiler, "-Werror", *asked, "-fsyntax-only", "-xc", "-"])
        check_surroundings(result, compiler)
        return not result.status

    good = [flag for flag in flags if works(flag)]
    cache.store("check-flags", key, json.dumps(good).encode())
    return tuple(good)


class Workshop:
    """A scratch folder that holds a tree and the objects made from it."""

    def __init__(self, root: Path, tree: Tree, progress: Progress, jobs: int) -> None:
        self.root, self.jobs, self.progress = root, jobs, progress
        self.compiled = 0
        """How many objects the cache lacked."""
        self._hashes = {path: cache.digest(text) for path, text in tree.items()}
        self._sizes = {path: len(text) for path, text in tree.items()}
        files.write_tree(root, tree)
        (root / "objects").mkdir()

    def _recipe(self, job: Job) -> str:
        compiler = identity.of_tool(job.flavour.compiler)
        return cache.digest(compiler, *job.flavour.flags, job.source, self._hashes[job.source])

    def _key(self, recipe: str, read: Sequence[str]) -> str:
        """A new file with the name of one that was read may now be found before it."""
        names = set(map(posixpath.basename, read))
        namesakes = sorted(p for p in self._hashes if posixpath.basename(p) in names)
        return cache.digest(recipe, *read, *(self._hashes.get(p, "") for p in read), *namesakes)

    def _recall(self, job: Job) -> Object | None:
        recipe = self._recipe(job)
        read = cache.load("check-reads", recipe)
        stored = read and cache.load("check-objects", self._key(recipe, json.loads(read)))
        if not stored:
            return None
        log, _, code = zlib.decompress(stored).partition(b"\n")
        path = f"objects/{recipe[:24]}.o"
        (self.root / path).write_bytes(code)
        return Object(job, path, json.loads(log))

    def _compile(self, job: Job) -> Object:
        recipe, compiler = self._recipe(job), job.flavour.compiler
        path = f"objects/{recipe[:24]}.o"
        argv = [compiler, *job.flavour.flags, "-pipe", "-MMD", "-MF", f"{path}.d"]
        unset = dict.fromkeys(("CPATH", "C_INCLUDE_PATH", "CCC_OVERRIDE_OPTIONS"))
        result = tools.run([*argv, "-c", job.source, "-o", path], cwd=self.root, env=unset)
        check_surroundings(result, compiler)
        self.compiled += 1
        if result.status:
            if not _IN_THE_SOURCE.search(result.err) and "error in backend" not in result.err:
                reason = "\n".join(result.err.strip().split("\n")[:5])
                raise FreezeError(f"{compiler} cannot build for {job.flavour.name}: {reason}")
            return Object(job, "", result.err)
        words = files.read_text(self.root / f"{path}.d").split()
        read = sorted({posixpath.normpath(word) for word in words} & self._hashes.keys())
        stored = json.dumps(result.err).encode() + b"\n" + (self.root / path).read_bytes()
        cache.store("check-objects", self._key(recipe, read), zlib.compress(stored, 1))
        cache.store("check-reads", recipe, json.dumps(read).encode())
        return Object(job, path, result.err)

    def _make(self, job: Job) -> Object:
        # Another run that shares the cache may be making the same object.
        with cache.lock(f"check-{self._recipe(job)[:2]}"):
            return self._recall(job) or self._compile(job)

    def build(self, jobs: Iterable[Job]) -> dict[Job, Object]:
        found = {job: self._recall(job) for job in jobs}
        missing = [job for job, made in found.items() if not made]
        missing.sort(key=lambda job: -self._sizes[job.source])
        with tools.workers(self.jobs) as pool:
            results = pool.map(self._make, missing)
            for done, job in enumerate(missing):
                if done % 10 == 0:
                    self.progress(f"compiling, {count(len(missing) - done, 'object')} to go")
                found[job] = next(results)
        return {job: made for job, made in found.items() if made}


@contextmanager
def workshop(tree: Tree, progress: Progress, jobs: int) -> Iterator[Workshop]:
    with files.scratch() as root:
        yield Workshop(root, tree, progress, jobs)
