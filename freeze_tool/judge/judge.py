"""Compile everything that a patch keeps or changes, and say what could not be compiled.

The library and the pre-boot unit are compiled for 64 and for 32 bits, and the callers once. Kept
changes and calls that those builds leave out get configurations of their own. What is left after
that has its names checked, and is reported as not compiled.
"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from freeze_tool.csource.branches import Stretch
from freeze_tool.judge import link, unreached
from freeze_tool.judge.build import Comparison
from freeze_tool.judge.patched import Patched
from freeze_tool.judge.prepare import CannotJudge, Configuration, Kbuild
from freeze_tool.kbuild import kconfig, toolchain
from freeze_tool.kbuild.build import WHOLE_TREE, is_whole
from freeze_tool.kbuild.toolchain import Arch, Toolchain, architectures, find_arch
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.support import files, tools
from freeze_tool.support.errors import Finding, FreezeError
from freeze_tool.support.progress import Progress
from freeze_tool.support.text import count


@dataclass(frozen=True)
class Record:
    """What became of a kept change, or of a caller's use of the library."""

    path: str
    line: int
    condition: str
    unit: str = ""
    configuration: str = ""

    def __str__(self) -> str:
        return f"{self.path}:{self.line}" + (f", under {self.condition}" if self.condition else "")


@dataclass(frozen=True)
class Judgement:
    """How a result was judged."""

    real_headers: bool
    arch: str = ""
    toolchain: str = ""
    units: tuple[str, ...] = ()
    reason: str = ""
    """Why only the stand-ins were used."""
    hint: str = ""
    configurations: tuple[str, ...] = ()
    compiled: tuple[Record, ...] = ()
    not_compiled: tuple[Record, ...] = ()

    def __str__(self) -> str:
        if self.real_headers:
            units, built = count(len(self.units), "unit"), "; ".join(self.configurations)
            return f"the tree's own headers and flags: {units}, {self.toolchain}, {built}"
        return f"stand-in headers only, which do not show that it compiles: {self.reason}"

    def lines(self) -> list[str]:
        """For a summary on the terminal."""
        more = [self.hint] if self.hint else []
        more += [f"not compiled, names checked: {record}" for record in self.not_compiled]
        return [f"Judged by: {self}", *(f"           {line}" for line in more)]

    def as_json(self) -> dict[str, object]:
        return {"headers": "tree" if self.real_headers else "stand-ins", **asdict(self)}


def _has_errors(findings: Sequence[Finding]) -> bool:
    return any(finding.severity == "error" for finding in findings)


def _has_arch(tree: KernelTree, arch: Arch) -> bool:
    """Some vendors delete the architectures that they do not ship."""
    return not (tree.root / "arch").is_dir() or (tree.root / "arch" / arch.source).is_dir()


def _installed(tree: KernelTree, wanted: Sequence[Arch]) -> Iterator[Toolchain]:
    for arch in wanted:
        try:
            if _has_arch(tree, arch):
                yield Toolchain.find(arch)
        except tools.MissingTool:
            continue


def _first_toolchain(tree: KernelTree) -> Toolchain:
    chosen = toolchain.choose()[0]
    if toolchain.is_chosen_by_user() or _has_arch(tree, chosen.arch):
        return chosen
    for other in _installed(tree, list(architectures().values())):
        return other
    problem = "this machine has no compiler for any architecture that the tree has"
    raise FreezeError(problem, "Install one, and set ARCH and CROSS_COMPILE.")


class _Trial:
    """The builds of one patched tree, and what they have reached so far."""

    def __init__(self, patched: Patched, scratch: Path, progress: Progress) -> None:
        self.patched, self.scratch, self.progress = patched, scratch, progress
        self.kbuild = Kbuild(patched.after, progress)
        self.builds: dict[str, Comparison] = {}
        self.waiting = list(patched.to_compile)
        self.compiled: list[Record] = []
        self.findings: list[Finding] = []

    def configuration(
        self, chosen: Toolchain, settings: unreached.Settings, callers: Sequence[str] = ()
    ) -> Configuration:
        recipe = self.patched.recipe
        how = "m" if settings.get("MODULE", True) else "y"
        options = [f"{module.config}={how}!?" for module in recipe.module]
        wanted = {name: is_on for name, is_on in settings.items() if name != "MODULE"}
        options += [f"{name}=n?" for name, is_on in wanted.items() if not is_on]
        turned_on = tuple(name for name, is_on in wanted.items() if is_on)
        return Configuration(chosen, recipe.lib.folder, tuple(options), turned_on, tuple(callers))

    def build(self, name: str, asked: Configuration) -> None:
        """Raise `CannotJudge` if kbuild gives no answer."""
        if _has_errors(self.findings) or name in self.builds:
            return
        comparison = Comparison(self.kbuild, self.patched, asked, self.scratch, not self.builds)
        if not comparison.after.sources:
            problem = f"kbuild builds nothing in {asked.folder} for {name}, so nothing was judged"
            raise CannotJudge(problem, "Check that lib/Makefile and lib/Kconfig lead there.")
        self.progress(f"compiling for {name}")
        self.builds[name] = comparison
        found = [*comparison.check_objects(), *comparison.compile()]
        after = comparison.after
        if not _has_errors(found) and not any(after.units[path].failed for path in after.sources):
            found += link.check_symbols(comparison)
        suffix = "" if comparison.is_first else f" (for {name})"
        self.findings += [replace(each, message=each.message + suffix) for each in found]
        for stretch in list(self.waiting):
            if unit := unreached.reached_in(after, stretch):
                self.waiting.remove(stretch)
                self.compiled.append(replace(_record(stretch), unit=unit, configuration=name))

    def build_with_callers(self, first: Toolchain) -> None:
        patched = self.patched
        sources = [path for path in patched.callers if path.endswith(".c")]
        needed = kconfig.needed_by(patched.after, patched.callers, f"(?i){patched.recipe.name}")
        # COMPILE_TEST lets a driver be built without the platform that it is for.
        asked = self.configuration(first, dict.fromkeys(["COMPILE_TEST", *needed], True), sources)
        try:
            self.build(first.arch.name, asked)
        except CannotJudge as error:
            if not self.builds and self._kbuild_answered_before(asked):
                self.findings.append(Finding("make", error.message))
            else:
                raise

    def _kbuild_answered_before(self, asked: Configuration) -> bool:
        try:
            comparison = Comparison(self.kbuild, self.patched, asked, self.scratch, True)
            return bool(comparison.before.sources)
        except CannotJudge:
            return False

    def build_other_word_size(self, first: Toolchain) -> Toolchain | None:
        others = [find_arch(name) for name in first.arch.other_word_size]
        for other in _installed(self.patched.after, others):
            self.build(other.arch.name, self.configuration(other, {}))
            return other
        if others:
            message = f"the library was not compiled for {others[0].bits} bits"
            hint = f"That takes {others[0].package}, and arch/{others[0].source} in the tree."
            self.findings.append(Finding("not-compiled", message, hint=hint, severity="warning"))
        return None

    def build_if_possible(
        self, chosen: Toolchain, settings: unreached.Settings, callers: Sequence[str] = ()
    ) -> None:
        """An option can need a program or a platform that this machine lacks."""
        usual = next(iter(self.builds.values())).after.prepared.config
        modules = {module.config for module in self.patched.recipe.module}
        shown = [
            ("" if is_on else "no ") + (name if name == "MODULE" else f"CONFIG_{name}")
            for name, is_on in sorted(settings.items())
            if name not in modules and (is_on or name in usual or name == "MODULE")
        ]
        name = chosen.arch.name + (f" with {', '.join(shown)}" if shown else "")
        name += f" and {count(len(callers), 'caller')}" if callers else ""
        try:
            self.build(name, self.configuration(chosen, settings, callers))
        except (CannotJudge, tools.MissingTool) as error:
            message = f"nothing was compiled for {name}: {error.message}"
            self.findings.append(Finding("not-compiled", message, severity="warning"))

    def build_makefiles_options(self, toolchains: Sequence[Toolchain]) -> None:
        """A Makefile can add an object or a flag under an option."""
        patched = self.patched
        names = ("Makefile", "Kbuild")
        paths = [p for p in patched.after.below(patched.recipe.lib.folder) if p.endswith(names)]
        named = kconfig.named_in("\n".join(patched.after.read(path) or "" for path in paths))
        for chosen in toolchains:
            configs = [each.after.prepared.config for each in self.builds.values()]
            off = [name for name in named if not any(name in config for config in configs)]
            if not off:
                return
            known = patched.options_of(chosen.arch)
            if wanted := [name for name in off if name in known]:
                self.build_if_possible(chosen, dict.fromkeys(wanted, True))

    def worth_a_build(self) -> list[Stretch]:
        """A caller that the first build asked for in vain belongs to some other platform."""
        first = next(iter(self.builds.values())).after
        read = {path for unit in first.units.values() if not unit.failed for path in unit.lines}
        return [each for each in self.waiting if each.path in self.patched.new or each.path in read]

    def build_waiting(self, chosen: Toolchain, is_usual: bool) -> None:
        patched, arch = self.patched, chosen.arch
        wanted = {}
        for stretch in self.worth_a_build():
            if is_usual or unreached.is_meant_for(patched, arch, stretch):
                settings = unreached.settings_for(patched, arch, stretch)
                if settings is not None and not self._was_tried(arch, stretch, settings):
                    wanted[stretch] = settings
        for settings, members in unreached.grouped(wanted):
            members = [stretch for stretch in members if stretch in self.waiting]
            outside = (stretch.path for stretch in members if stretch.path not in patched.new)
            callers = {unit for path in outside for unit in patched.includers.get(path, ())[:1]}
            if members:
                self.build_if_possible(chosen, settings, sorted(callers))

    def _was_tried(self, arch: Arch, stretch: Stretch, settings: unreached.Settings) -> bool:
        """Whether a build had these settings already, so that something else keeps the code out."""
        for each in self.builds.values():
            has_settings = all(each.after.has(name) == is_on for name, is_on in settings.items())
            has_file = stretch.path in self.patched.new or each.after.callers
            if each.asked.toolchain.arch == arch and has_settings and has_file:
                return True
        return False


def _record(stretch: Stretch) -> Record:
    return Record(stretch.path, stretch.lines[0], " && ".join(stretch.conditions))


def _try(trial: _Trial, first: Toolchain) -> None:
    patched = trial.patched
    trial.build_with_callers(first)
    if _has_errors(trial.findings):
        return
    usual = [first, *filter(None, [trial.build_other_word_size(first)])]
    rest = [arch for arch in architectures().values() if arch not in [each.arch for each in usual]]
    trial.build_makefiles_options(usual)
    for each in usual:
        trial.build_waiting(each, is_usual=True)
    for arch in rest:
        if any(unreached.is_meant_for(patched, arch, stretch) for stretch in trial.worth_a_build()):
            for each in _installed(patched.after, [arch]):
                trial.build_waiting(each, is_usual=False)
    if not _has_errors(trial.findings):
        trial.findings += unreached.check_names(trial.builds[first.arch.name], trial.waiting)


def judge(patched: Patched, progress: Progress) -> tuple[Judgement, list[Finding]]:
    """Findings are in the kernel's paths and lines. Raise `CannotJudge` if kbuild does not answer.

    A partial tree, or a machine with no toolchain, cannot be the judge. The judgement then says so.
    """
    if not is_whole(patched.after):
        return Judgement(False, reason="the tree is not whole", hint=WHOLE_TREE), []
    try:
        first = _first_toolchain(patched.after)
    except FreezeError as error:
        if toolchain.is_chosen_by_user():
            raise
        return Judgement(False, reason=error.message, hint=error.hint), []
    with files.scratch() as scratch:
        trial = _Trial(patched, scratch, progress)
        _try(trial, first)
    units = dict.fromkeys(unit for each in trial.builds.values() for unit in each.after.units)
    judgement = Judgement(
        True,
        first.arch.name,
        first.label,
        tuple(units),
        configurations=tuple(trial.builds),
        compiled=tuple(trial.compiled),
        not_compiled=tuple(map(_record, trial.waiting)),
    )
    return judgement, trial.findings
