"""Configure a kernel and run make, in cached build folders beside its scratch copy."""

import os
import re
import shlex
import signal
import subprocess
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from freeze_tool.kbuild import diagnostics, kconfig
from freeze_tool.kbuild.toolchain import Toolchain
from freeze_tool.kbuild.view import TreeSnapshot, View, remove, workspace
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.support import cache, compilers, files, tools
from freeze_tool.support.errors import Finding, FreezeError
from freeze_tool.support.progress import Progress, silent
from freeze_tool.support.text import Changes, decode

# Making a folder trustworthy again after make, or a user's command, was killed in it.


DAMAGED = re.compile(
    r"file format not recognized|file truncated|file not recognized|malformed archive"
    r"|Exec format error|unknown file type|not an ELF|\.cmd:\d+: \*\*\*|auto\.conf\S*:\d+: \*\*\*"
    r"|objtool: .*(elf_begin|elf_getshdrnum|gelf_getehdr)|\.o: file is empty"
    r"|(?m:^(?:\./)?(?:arch/\w+/)?include/generated/\S+ error:)"
)
_TRIES = 200
_REPLACED_WHOLE = ("include/config", "include/generated")


def _recorded(target: Path, written: int) -> bool:
    """Kbuild writes `.NAME.cmd` once NAME is complete."""
    record = target.with_name(f".{target.name}.cmd")
    try:
        text = record.read_bytes()
        if record.stat().st_mtime_ns < written:
            return False
    except OSError:
        return False
    return text.endswith(b"\n") and (b"\ndeps_" not in text or b"):\n" in text)


def drop_unfinished(folder: Path, since: int) -> None:
    """Remove what was written after `since` and is not known to be whole."""
    for parent, _, names in os.walk(folder):
        if os.path.relpath(parent, folder).startswith(_REPLACED_WHOLE):
            continue
        for name in names:
            path = Path(parent, name)
            if name.startswith(".") or not path.is_file() or path.is_symlink():
                continue
            written = path.stat().st_mtime_ns
            if written >= since and not _recorded(path, written):
                path.unlink()
                path.with_name(f".{name}.cmd").unlink(missing_ok=True)


class Running:
    """A mark that stands from a program's start in `folder` until it has ended by itself.

    The mark holds the program's session, and that number may be someone else's by now. So the
    session counts only if one of its processes has `variable`, a `NAME=value`, in its
    environment, or without a variable, if one works in the folder.
    """

    def __init__(self, folder: Path, mark: Path, variable: str = "") -> None:
        self.folder, self.mark, self.variable = folder, mark, os.fsencode(variable)

    def begin(self) -> None:
        self.mark.touch()

    def note(self, session: int) -> None:
        """The mark's time stays that of the start."""
        started = self.mark.stat().st_mtime_ns
        self.mark.write_text(str(session))
        os.utime(self.mark, ns=(started, started))

    def end(self) -> None:
        self.mark.unlink(missing_ok=True)

    def _is_ours(self, process: Path) -> bool:
        if self.variable:
            return self.variable in (process / "environ").read_bytes().split(b"\0")
        return (process / "cwd").readlink().is_relative_to(self.folder.resolve())

    def _survivors(self) -> list[int]:
        session, members, ours = self.mark.read_text(errors="replace"), [], False
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if session == str(os.getsid(int(process.name))):
                    members.append(int(process.name))
                    ours = ours or self._is_ours(process)
        return members if ours else []

    def clear_up(self) -> None:
        """End what outlived a killed run, and remove what that run may have half written."""
        if not self.mark.exists():
            return
        for _ in range(_TRIES):
            survivors = self._survivors()
            if not survivors:
                break
            for pid in survivors:
                with suppress(OSError):
                    os.kill(pid, signal.SIGKILL)
            time.sleep(0.05)
        else:
            raise FreezeError(
                f"process {survivors[0]}, of an earlier run, still works in {self.folder}",
                "End it, and run this again.",
            )
        drop_unfinished(self.folder, self.mark.stat().st_mtime_ns)
        self.end()


BASE_OPTIONS = ("EXPERT=y", "MODULES=y", "CC_OPTIMIZE_FOR_PERFORMANCE=y", "SLUB=y?", "BUG=y")
_INHERITED = re.compile(
    r"PATH|HOME|TMPDIR|LC_ALL|LD_LIBRARY_PATH|PKG_CONFIG\w*|HOST\w+FLAGS|NIX_\w+"
)
_DECIDES_CONFIG = re.compile(r"Kconfig|^scripts/|^Makefile$|^arch/[^/]+/Makefile")
_STEP = re.compile(r"  ([A-Z]+)(?: \[M\])? +(\S+)$")
_MISSING_HEADER = re.compile(r"\b(g?elf|libelf|openssl/\w+)\.h(: No such file|' file not found)")
# ccache does not see the file that an `.incbin` reads, and would answer with an earlier kernel's
# image. So make leaves it out for assembly, and for C that has the word.
_CCACHE = "$(if $(filter %.S,$<)$(if $(filter %.c,$<),$(findstring incbin,$(file <$<))),,ccache )"


@dataclass(frozen=True)
class Made:
    """What one run of make did. The log starts with its command."""

    ok: bool
    log: str
    errors: tuple[Finding, ...]
    warnings: tuple[Finding, ...]


@dataclass(frozen=True)
class Purpose:
    """What a builder is for. Each has its own views, so an import never waits for a long build."""

    view: str
    lock: str
    compiles: bool
    leaves_out: str = "(?!)"
    """A pattern of the paths that its view does without."""


_NEEDED = ("Kconfig", "scripts/Makefile.build", "init/main.c")
WHOLE_TREE = "Give --kernel a whole source tree, not a sparse checkout or a part of one."
BUILDING = Purpose("build", "kbuild", compiles=True)
HEADERS = Purpose(
    "headers",
    "kbuild-headers",
    compiles=False,
    # Nine tenths of a tree is files that only their own subsystem reads.
    leaves_out=r"(?!.*(Kconfig|Makefile|Kbuild))"
    r"(Documentation|drivers(?!/firmware/efi/)|fs|net|sound|tools/(perf|testing)|arch/\w+/boot/dts)/",
)


def is_whole(tree: KernelTree) -> bool:
    return all((tree.root / needed).is_file() for needed in _NEEDED)


def check_whole(tree: KernelTree) -> None:
    for needed in _NEEDED:
        if not (tree.root / needed).is_file():
            raise FreezeError(f"{tree.root} cannot be built: it has no {needed}", WHOLE_TREE)


class Builder:
    """Builds one tree, with any changes, on any architecture."""

    def __init__(
        self,
        tree: KernelTree,
        *,
        jobs: int = 0,
        purpose: Purpose = BUILDING,
        progress: Progress = silent,
    ) -> None:
        check_whole(tree)
        self.tree = tree
        self.jobs = jobs or tools.cores()
        self.purpose = purpose
        self.progress = progress
        snapshot = TreeSnapshot.of(tree, progress, purpose.leaves_out)
        self.view = View(snapshot, purpose.view, progress=progress)

    @contextmanager
    def open(
        self, toolchain: Toolchain, changes: Changes, folder: str = "objects", label: str = ""
    ) -> Iterator["BuildFolder"]:
        """A build folder, and the view with these changes. Other runs wait for the block's end.

        Builds whose options differ in much should name different folders.
        """
        with self.view.holding(changes):
            yield BuildFolder(self, toolchain, changes, folder, label or toolchain.arch.name)


class BuildFolder:
    def __init__(
        self, builder: Builder, toolchain: Toolchain, changes: Changes, folder: str, label: str
    ) -> None:
        self.builder = builder
        self.toolchain = toolchain
        self.label = label
        self.tree = builder.tree.overlaid(changes)
        self.source = builder.view.path
        self._kconfig_digest = builder.view.digest_of(changes, _DECIDES_CONFIG)
        kind = cache.digest(*toolchain.variables, toolchain.version)[:8]
        name = re.sub(r"\W", "_", toolchain.arch.name, flags=re.ASCII)
        self.path = builder.view.home / f"{name}-{folder}-{kind}"
        self.config: dict[str, str] = {}
        self.log = ""
        self._options: list[kconfig.Option] = []
        self._running = Running(self.path, self.path / ".freeze-running")
        self.path.mkdir(exist_ok=True)
        self._running.clear_up()
        if builder.purpose.compiles:
            cache.claim(workspace() / "ccache")

    @cached_property
    def symbols(self) -> dict[str, kconfig.ConfigOption]:
        return kconfig.read_symbols(self.tree, self.toolchain.arch.source)

    def known(self, options: Iterable[str]) -> list[str]:
        """The options whose symbol this tree has. Kernels add, rename and drop them."""
        return [each for each in options if kconfig.Option.parse(each).name in self.symbols]

    def configure(self, options: Iterable[str]) -> Made:
        """Turn everything off but these. An option that kconfig drops is an error."""
        every = map(kconfig.Option.parse, (*BASE_OPTIONS, *self.toolchain.arch.options, *options))
        self._options = list({option.name: option for option in every}.values())
        made = self._configure()
        dropped = [
            Finding("config", f"CONFIG_{option.name}={option.value} did not stick: it is {value}")
            for option in self._options
            if (value := self.config.get(option.name, "n")) != option.value and not option.optional
        ]
        return Made(False, made.log, tuple(dropped), ()) if made.ok and dropped else made

    def _configure(self) -> Made:
        menu, fragment = self.tree.read("Kconfig") or "", ""
        for option in self._options:
            name = f"FREEZE_{option.name}" if option.forced else option.name
            if option.forced:
                menu += f'\nconfig {name}\n\ttristate "{name}"\n\tselect {option.name}\n'
            fragment += f"CONFIG_{name}={option.value}\n"
        self.log += f"# options: {' '.join(fragment.split())}\n"
        for name, text in (("Kconfig.freeze", menu), ("freeze.config", fragment)):
            if not (self.path / name).is_file() or files.read_text(self.path / name) != text:
                files.write_whole(self.path / name, text, durable=False)
        key = cache.digest(self.path.name, menu, fragment, self._kconfig_digest)
        result = self.path / ".config"
        made = Made(True, "", (), ())

        def run_kconfig() -> bytes:
            nonlocal made
            made = self._run(["KCONFIG_ALLCONFIG=freeze.config", "allnoconfig"])
            return result.read_bytes() if made.ok else b""

        config = cache.remember("kconfig", key, run_kconfig, keep=bool)
        # A file that is already right keeps its date, so that make has nothing to redo.
        if made.ok and (not result.is_file() or result.read_bytes() != config):
            files.write_whole(result, config, durable=False)
        self.config = kconfig.read_config(files.read_text(result)) if made.ok else {}
        return made

    def forget(self, paths: Iterable[str]) -> None:
        """Remove results, so that they are made again with their warnings, or seen to be absent."""
        for path in paths:
            remove(self.path / path)

    def make(
        self,
        *targets: str,
        checks: bool = True,
        sparse: bool = False,
        module: str = "",
        stamp: str = "",
    ) -> Made:
        """Build with W=1, past any error. Only what is compiled now can warn: see `forget`.

        `checks` runs kernel-doc, `module` is the folder of an external module, and `stamp` is the
        build number in the kernel's banner.
        """
        for target in targets:
            if not cache.PLAIN_PATH.fullmatch(target):
                raise FreezeError(f"kbuild cannot build a file named {target!r}", "Rename it.")
        words = ["-k", *targets]
        words += [] if checks else ["cmd_checkdoc="]
        words += ["C=1", "CF=-fdiagnostic-prefix"] if sparse else []
        words += [f"M={self.path / module}"] if module else []
        words += [f"KBUILD_BUILD_VERSION={stamp}"] if stamp else []
        made = self._run(words)
        if not made.ok and not module and DAMAGED.search(made.log):
            self.builder.progress(f"{self.label}: the build folder is damaged; starting afresh")
            remove(self.path)
            self.path.mkdir()
            made = self._configure()
            return self._run(words) if made.ok else made
        return made

    def ask(self, makefile: Path, target: str, variables: Mapping[str, str]) -> Made:
        """Make a target of a makefile of freeze's own, which kbuild reads before its own."""
        # The copy has a path that make can spell, wherever freeze is installed.
        copy = self.path / f"freeze-{makefile.name}"
        files.write_whole(copy, makefile.read_bytes(), durable=False)
        words = [f"{name}={value}" for name, value in variables.items()]
        return self._run([target, *words], {"MAKEFILES": str(copy)})

    def _environment(self) -> dict[str, str | None]:
        """Next to nothing is inherited: KBUILD_OUTPUT and its like point at the user's files."""
        return {
            **{name: None for name in os.environ if not _INHERITED.fullmatch(name)},
            "KBUILD_BUILD_TIMESTAMP": "Thu Jan  1 00:00:00 UTC 1970",
            "KBUILD_BUILD_VERSION": "1",
            "KBUILD_BUILD_USER": "freeze",
            "KBUILD_BUILD_HOST": "freeze",
            "GIT_CEILING_DIRECTORIES": str(self.source.parent),
            "CCACHE_DIR": str(workspace() / "ccache"),
            "CCACHE_DEPEND": "1",
            "CCACHE_MAXSIZE": "2G",
            # The view is locked during a build, so a file that is new is also complete.
            "CCACHE_SLOPPINESS": "include_file_mtime,include_file_ctime",
        }

    def _run(self, words: Sequence[str], variables: Mapping[str, str] | None = None) -> Made:
        purpose = self.builder.purpose
        argv = ["make", "-C", str(self.source), f"O={self.path}", f"-j{self.builder.jobs}"]
        argv += self.toolchain.variables
        if purpose.compiles:
            argv += ["W=1", "KCFLAGS=-fstack-usage"]
            argv += [f"CC={_CCACHE}{self.toolchain.cc}"] if tools.find("ccache") else []
        argv += ["KBUILD_KCONFIG=Kconfig.freeze", *words]
        env = {**self._environment(), **(variables or {})}
        lines, steps = [f"$ {shlex.join(argv)}\n"], 0
        with cache.lock(purpose.lock, self.builder.progress):
            self._running.begin()
            with tools.spawn(argv, env=env, stderr=subprocess.STDOUT) as process:
                self._running.note(process.pid)
                for line in map(decode, process.stdout or ()):
                    lines.append(line)
                    if (step := _STEP.match(line)) and (steps := steps + 1) % 50 == 0:
                        self.builder.progress(f"{self.label}: {steps} steps, at {step[2]}")
                status = process.wait()
        log = "".join(lines)
        self.log += log
        if trouble := compilers.machine_trouble(status, log):
            raise FreezeError(
                f"the build in {self.path} was cut short: {trouble}",
                "Free some disk space or memory, or lower -j, and run it again.",
            )
        self._running.end()
        if status and (header := _MISSING_HEADER.search(log)):
            package = "libssl-dev" if "openssl" in header[1] else "libelf-dev"
            raise tools.MissingTool(f"{header[1]}.h", package)
        found = diagnostics.parse("".join(lines[1:]), str(self.source))
        errors = [finding for finding in found if finding.severity == "error"] if status else []
        if status and not errors:
            last = [line.strip() for line in lines[1:] if not re.match(r"make|  [A-Z]", line)]
            errors = [Finding("make", f"make failed: {' / '.join(last[-3:]) or lines[-1].strip()}")]
        warnings = [finding for finding in found if finding.severity == "warning"]
        return Made(not status, log, tuple(errors), tuple(warnings))

    def sources_of(self, target: str) -> set[str]:
        """The tree's files that the compiler read for an object."""
        record = (self.path / target).with_name(f".{Path(target).name}.cmd")
        text = files.read_text(record) if record.is_file() else ""
        listed = re.findall(rf"(?m)(?:^  |:= ){re.escape(str(self.source))}/(\S+)", text)
        return set(map(os.path.normpath, listed))
