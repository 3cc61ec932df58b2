"""Compile with the flags of each build, and cache objects by the files that were really read."""

import platform
import posixpath
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from freeze_tool.check.candidates import tool_key
from freeze_tool.support import cache, compilers, files, tools
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.progress import Progress
from freeze_tool.support.text import Tree, count

_IN_THE_SOURCE = re.compile(r"(?m)^[^\s:]+:\d+:(?:\d+:)? (?:fatal )?[Ee]rror")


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


def accepted(compiler: str, flags: Iterable[str]) -> tuple[str, ...]:
    """Those of the flags that this compiler knows, as kbuild's cc-option finds them."""
    flags = list(flags)

    def works(*flags: str) -> bool:
        # gcc takes any -Wno-x in silence, so ask for -Wx.
        asked = [re.sub(r"^-Wno-", "-W", flag) for flag in flags]
        return not compilers.run([compiler, "-Werror", *asked, "-fsyntax-only", "-xc", "-"]).status

    key = cache.digest(tool_key(compiler), *flags)
    return cache.remember("check-flags", key, lambda: tuple(filter(works, flags)))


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
        compiler = tool_key(job.flavour.compiler)
        return cache.digest(compiler, *job.flavour.flags, job.source, self._hashes[job.source])

    def _key(self, recipe: str, read: Sequence[str]) -> str:
        """The cache key of an object, given the files that were read for it.

        A new file with the name of one that was read may now be found before it.
        """
        names = set(map(posixpath.basename, read))
        namesakes = sorted(p for p in self._hashes if posixpath.basename(p) in names)
        return cache.digest(recipe, *read, *(self._hashes.get(p, "") for p in read), *namesakes)

    def _recall(self, job: Job) -> Object | None:
        recipe = self._recipe(job)
        read = cache.load("check-reads", recipe)
        stored = read and cache.load("check-objects", self._key(recipe, read))
        if not stored:
            return None
        log, code = stored
        path = f"objects/{recipe[:24]}.o"
        files.write_bytes(self.root / path, zlib.decompress(code))
        return Object(job, path, log)

    def _compile(self, job: Job) -> Object:
        recipe, compiler = self._recipe(job), job.flavour.compiler
        path = f"objects/{recipe[:24]}.o"
        argv = [compiler, *job.flavour.flags, "-pipe", "-MMD", "-MF", f"{path}.d"]
        result = compilers.run([*argv, "-c", job.source, "-o", path], cwd=self.root)
        self.compiled += 1
        if result.status:
            if not _IN_THE_SOURCE.search(result.err) and "error in backend" not in result.err:
                reason = compilers.reason(result.err)
                raise FreezeError(f"{compiler} cannot build for {job.flavour.name}: {reason}")
            return Object(job, "", result.err)
        words = files.read_text(self.root / f"{path}.d").split()
        read = sorted({posixpath.normpath(word) for word in words} & self._hashes.keys())
        code = zlib.compress((self.root / path).read_bytes(), 1)
        cache.store("check-objects", self._key(recipe, read), (result.err, code))
        cache.store("check-reads", recipe, read)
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


# The flags of each build.

# kbuild also reads the compiler's header before each file.
_KERNEL = (
    *("-std=gnu11", "-nostdinc", "-Iinclude", "-Istandin", "-include", "linux/compiler.h"),
    *("-D__KERNEL__", "-funsigned-char", "-fshort-wchar", "-fno-common", "-fno-strict-aliasing"),
    "-fno-delete-null-pointer-checks",
)
_CODE = (
    *("-O2", "-fno-PIE", "-fno-strict-overflow", "-fno-stack-protector", "-fno-stack-check"),
    *("-fno-asynchronous-unwind-tables", "-mno-sse", "-mno-mmx", "-mno-sse2", "-mno-avx"),
    "-msoft-float",
)
_WARNINGS = (
    *("-Wall", "-Wextra", "-Wundef", "-Wvla", "-Wmissing-declarations", "-Wmissing-prototypes"),
    *("-Werror=implicit-function-declaration", "-Werror=implicit-int", "-Werror=return-type"),
    *("-Werror=strict-prototypes", "-Werror=date-time", "-Werror=incompatible-pointer-types"),
    *("-Wno-format-security", "-Wno-trigraphs", "-Wno-pointer-sign", "-Wno-sign-compare"),
    *("-Wno-unused-parameter", "-Wno-missing-field-initializers", "-Wno-type-limits"),
    *("-Wno-shift-negative-value", "-Wno-override-init", "-Wno-unused-const-variable"),
)
_WHERE_KNOWN = (
    *("-fstrict-flex-arrays=3", "-fconserve-stack", "-fno-allow-store-data-races"),
    *("-Wimplicit-fallthrough=5", "-Wcast-function-type", "-Wenum-conversion", "-Wno-gnu"),
    *("-Wno-unused-but-set-variable", "-Wno-maybe-uninitialized", "-Wno-dangling-pointer"),
    *("-Wno-array-bounds", "-Wno-stringop-overflow", "-Wno-address-of-packed-member"),
    *("-Wno-tautological-constant-out-of-range-compare", "-Wno-enum-enum-conversion"),
)
_WORDS = {
    64: ("-m64", "-mno-80387", "-mno-red-zone", "-mcmodel=kernel"),
    32: ("-m32", "-march=i686", "-mregparm=3", "-freg-struct-return", "-ffreestanding"),
}
_OWN = {
    "gcc": ("-mno-fp-ret-in-387",),
    "clang": ("--target=x86_64-linux-gnu", "-Wimplicit-fallthrough"),
}
_STACK = {
    "gcc": {64: "-mpreferred-stack-boundary=3", 32: "-mpreferred-stack-boundary=2"},
    "clang": {64: "-mstack-alignment=8", 32: "-mstack-alignment=4"},
}
WORD_BITS = tuple(_WORDS)
_CHECKED = (*_KERNEL, "-w", "-g1", "-fno-omit-frame-pointer")
# Compressors wrap pointers on purpose, which the kernel's -fno-strict-overflow allows.
_UNDEFINED = ("-fno-sanitize=pointer-overflow", "-fno-sanitize-recover=undefined")


def x86_gcc() -> str:
    """The name of a gcc that builds for x86.

    The builds are for x86 on any host, so that a frame has the same size everywhere.
    """
    if platform.machine() in ("x86_64", "AMD64"):
        return "gcc"
    tools.require("x86_64-linux-gnu-gcc", "gcc-x86-64-linux-gnu")
    return "x86_64-linux-gnu-gcc"


def freestanding(family: str, bits: int) -> Flavour:
    """The flags with which kbuild compiles for x86."""
    compiler = x86_gcc() if family == "gcc" else family
    flags = (*_KERNEL, *_CODE, *_OWN[family], *_WORDS[bits], _STACK[family][bits], *_WARNINGS)
    return Flavour(f"{family} {bits}-bit", compiler, flags + accepted(compiler, _WHERE_KNOWN))


def for_preboot(flavour: Flavour) -> Flavour:
    """The flags of the pre-boot stub, which is position-independent and has no exports."""
    flags = tuple(flag for flag in flavour.flags if flag not in ("-fno-PIE", "-mcmodel=kernel"))
    own: tuple[str, ...] = ("-xc", "-fPIE", "-ffreestanding", "-include", "check/hidden.h")
    own += ("-D__DISABLE_EXPORTS", "-DSTATIC=static")
    return Flavour(f"{flavour.name} pre-boot", flavour.compiler, flags + own)


def with_asan(own: Sequence[str]) -> Flavour:
    """The flags for gcc's ASan and UBSan.

    Array bounds are as strict as the kernel's, and an address fault can be stepped over.

    Here and below, `own` are the library's flags.
    """
    flags = ("-O0", "-fsanitize=address,undefined,bounds-strict", *_UNDEFINED)
    recover = "-fsanitize-recover=address,bounds,bounds-strict"
    return Flavour("ASan and UBSan", "gcc", (*_CHECKED, *own, *flags, recover))


def with_msan(own: Sequence[str]) -> Flavour:
    return Flavour("MSan", "clang", (*_CHECKED, *own, "-O0", "-fsanitize=memory"))


def with_fuzzer(own: Sequence[str]) -> Flavour:
    flags = ("-O1", "-fsanitize=fuzzer,address,undefined", *_UNDEFINED)
    return Flavour(
        "libFuzzer", "clang", (*_CHECKED, *own, *flags, "-fsanitize-recover=array-bounds")
    )


def hosted(flavour: Flavour) -> Flavour:
    """The flags for the one file of the harness that talks to libc."""
    flags = (flag for flag in flavour.flags if flag.startswith(("-fsanitize", "-fno-sanitize")))
    return Flavour(flavour.name, flavour.compiler, (*flags, "-O1", "-g1"))
