"""Choose the configurations that a patched tree is built in, and note what each one reaches."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from freeze_tool.csource import lexer
from freeze_tool.csource.branches import Stretch
from freeze_tool.judge import link, unreached
from freeze_tool.judge.build import Comparison
from freeze_tool.judge.includes import compilers_macros
from freeze_tool.judge.patched import Patched
from freeze_tool.judge.prepare import CannotJudge, Configuration, Kbuild
from freeze_tool.kbuild import kconfig, toolchain
from freeze_tool.kbuild.diagnostics import foremost
from freeze_tool.kbuild.host import host_folder
from freeze_tool.kbuild.toolchain import Arch, Toolchain, architectures, find_arch
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.support import tools
from freeze_tool.support.errors import Finding, FreezeError
from freeze_tool.support.progress import Progress
from freeze_tool.support.text import count


@dataclass(frozen=True)
class Coverage:
    """What became of a kept change, or of a caller's use of the library."""

    path: str
    line: int
    condition: str
    unit: str = ""
    configuration: str = ""

    def __str__(self) -> str:
        return f"{self.path}:{self.line}" + (f", under {self.condition}" if self.condition else "")


def record_of(stretch: Stretch) -> Coverage:
    return Coverage(stretch.path, stretch.lines[0], " && ".join(stretch.conditions))


def _has_errors(findings: Sequence[Finding]) -> bool:
    return any(finding.severity == "error" for finding in findings)


def _is_boot_code(path: str) -> bool:
    return path.startswith("arch/") and path.split("/")[2] == "boot"


def _is_built_for(arch: Arch, path: str) -> bool:
    """kbuild would compile another architecture's file if asked, but with the wrong headers."""
    return path.startswith(f"arch/{arch.source}/") or not path.startswith("arch/")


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


def first_toolchain(tree: KernelTree) -> Toolchain:
    chosen = toolchain.choose()[0]
    if toolchain.is_chosen_by_user() or _has_arch(tree, chosen.arch):
        return chosen
    for other in _installed(tree, list(architectures().values())):
        return other
    problem = "this machine has no compiler for any architecture that the tree has"
    raise FreezeError(problem, "Install one, and set ARCH and CROSS_COMPILE.")


class Trial:
    """The builds of one patched tree, and what they have reached so far."""

    def __init__(self, patched: Patched, scratch: Path, progress: Progress) -> None:
        self.patched, self.scratch, self.progress = patched, scratch, progress
        self.kbuild = Kbuild(patched.after, progress)
        self.builds: dict[str, Comparison] = {}
        self.waiting = list(patched.to_compile)
        self.compiled: list[Coverage] = []
        self.findings: list[Finding] = []
        self.host_folder = host_folder(patched.after, patched.recipe.lib.folder)
        self.is_host_only = self.host_folder.startswith("scripts/")
        self.host_units: list[str] = []

    def configuration(
        self, chosen: Toolchain, settings: unreached.Settings, callers: Sequence[str] = ()
    ) -> Configuration:
        recipe = self.patched.recipe
        how = "m" if settings.get("MODULE", True) else "y"
        options = [f"{module.config}={how}!?" for module in recipe.module]
        wanted = {name: is_on for name, is_on in settings.items() if name != "MODULE"}
        options += [f"{name}=n?" for name, is_on in wanted.items() if not is_on]
        turned_on = [*self.librarys_options, *(name for name, is_on in wanted.items() if is_on)]
        wrappers = self.wrappers_for(chosen.arch)
        return Configuration(
            toolchain=chosen,
            folder=recipe.lib.folder,
            options=tuple(options),
            turned_on=tuple(turned_on),
            callers=tuple(path for path in callers if _is_built_for(chosen.arch, path)),
            wrappers=tuple(path for path in wrappers if not _is_boot_code(path)),
            stubs=tuple(filter(_is_boot_code, wrappers)),
        )

    def wrappers_for(self, arch: Arch) -> list[str]:
        """The wrappers, and those of the library's own C files that lie outside its folder."""
        patched, folder = self.patched, self.patched.recipe.lib.folder
        outside = [p for p in patched.new if p.endswith(".c") and not p.startswith(folder)]
        return [path for path in (*outside, *patched.wrappers) if _is_built_for(arch, path)]

    @cached_property
    def librarys_options(self) -> list[str]:
        """The options that the Makefiles ask for, where no module of the recipe names them."""
        patched = self.patched
        paths = list(patched.wrappers)
        if not patched.recipe.module and not self.is_host_only:
            paths += [path for path in patched.new if path.endswith(".c")]
        named = (name for path in paths for name in kconfig.asked_for(patched.after, path))
        return list(dict.fromkeys(named))

    def build_host_programs(self, chosen: Toolchain) -> None:
        patched, folder = self.patched, self.host_folder
        after = self.kbuild.build_programs(patched.after, chosen, folder)
        if after.errors or after.warnings:
            before = self.kbuild.build_programs(patched.before, chosen, folder)
            if before.errors:
                problem = f"{folder} does not build even without the patch: {before.errors[0]}"
                raise CannotJudge(problem, "Mend that first.")
            known = {warning.message for warning in before.warnings}
            new = after.errors or [each for each in after.warnings if each.message not in known]
            self.findings += foremost([replace(each, severity="error") for each in new])
        self.host_units = list(after.read)
        readers = {path: unit for unit, paths in after.read.items() for path in paths}
        for stretch in list(self.waiting):
            if stretch.path in readers and not stretch.conditions:
                self.reached(stretch, readers[stretch.path], "host")

    def reached(self, stretch: Stretch, unit: str, configuration: str) -> None:
        self.waiting.remove(stretch)
        self.compiled.append(replace(record_of(stretch), unit=unit, configuration=configuration))

    def build(self, name: str, asked: Configuration, only: Collection[str] = ()) -> None:
        """Raise `CannotJudge` if kbuild gives no answer. With `only`, no symbol is resolved."""
        if _has_errors(self.findings) or name in self.builds:
            return
        comparison = Comparison(self.kbuild, self.patched, asked, self.scratch, not self.builds)
        if not comparison.after.sources and not self.host_units:
            problem = f"kbuild builds nothing in {asked.folder} for {name}, so nothing was judged"
            raise CannotJudge(problem, "Check that lib/Makefile and lib/Kconfig lead there.")
        self.progress(f"compiling for {name}")
        self.builds[name] = comparison
        found = [*comparison.check_objects(), *comparison.compile(only)]
        after = comparison.after
        if not (only or _has_errors(found) or any(after.units[p].failed for p in after.sources)):
            found += link.check_symbols(comparison)
        # A caller may have made the first build take the library in, and then this differs too.
        first = next(iter(self.builds.values())).after
        as_modules = ", as modules" if after.has("MODULE") and not first.has("MODULE") else ""
        suffix = "" if comparison.is_first else f" (for {name}{as_modules})"
        self.findings += [replace(each, message=each.message + suffix) for each in found]
        for stretch in list(self.waiting):
            if unit := unreached.reached_in(after, stretch):
                self.reached(stretch, unit, name)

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
        self,
        chosen: Toolchain,
        settings: unreached.Settings,
        callers: Sequence[str] = (),
        only: Collection[str] = (),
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
            self.build(name, self.configuration(chosen, settings, callers), only)
        except (CannotJudge, tools.MissingTool) as error:
            message = f"nothing was compiled for {name}: {error.message}"
            self.findings.append(Finding("not-compiled", message, severity="warning"))

    def build_makefiles_options(self, toolchains: Sequence[Toolchain]) -> None:
        """A Makefile can add an object or a flag under an option."""
        patched = self.patched
        names = ("Makefile", "Kbuild")
        below = [] if self.is_host_only else patched.after.below(patched.recipe.lib.folder)
        paths = [path for path in below if path.endswith(names)]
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
        first = next(iter(self.builds.values()))
        units = first.after.units.values()
        read = {path for unit in units if not unit.failed for path in unit.lines}

        def is_worth_it(path: str) -> bool:
            if _is_built_for(first.asked.toolchain.arch, path):
                return path in self.patched.new or path in read
            return not _is_boot_code(path)

        return [each for each in self.waiting if is_worth_it(each.path)]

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

    def build_upstreams_lines(self, arch: Arch) -> None:
        """Compile what upstream wrote for this architecture, and divisions that may stay there."""
        builds = [each.after for each in self.builds.values()]
        own = compilers_macros(arch.source)
        stretches = [
            each
            for each in self.patched.for_architectures
            if own & lexer.names(each.condition)
            if not any(unreached.reached_in(build, each) for build in builds)
            if unreached.can_hold(self.patched, arch, each)
        ]
        units = {unreached.reader_of(builds[0], self.patched, each) for each in stretches}
        divides = arch.bits == 32 and any(build.may_need_libgcc for build in builds)
        for chosen in _installed(self.patched.after, [arch] if units or divides else []):
            # It takes all of the library to resolve symbols, and that matters for 32 bits.
            self.build_if_possible(chosen, {}, only=() if arch.bits == 32 else units)

    def run(self, first: Toolchain) -> None:
        """Make every build that is called for, up to the first that has an error."""
        patched = self.patched
        if self.host_folder:
            self.build_host_programs(first)
        self.build_with_callers(first)
        if _has_errors(self.findings):
            return
        usual = [first, *filter(None, [self.build_other_word_size(first)])]
        rest = [
            arch for arch in architectures().values() if arch not in [each.arch for each in usual]
        ]
        self.build_makefiles_options(usual)
        for each in usual:
            self.build_waiting(each, is_usual=True)
        for arch in rest:
            boot_code = [path for path in self.wrappers_for(arch) if _is_boot_code(path)]
            for each in _installed(patched.after, [arch] if boot_code else []):
                self.build_if_possible(each, {})
            if any(
                unreached.is_meant_for(patched, arch, stretch) for stretch in self.worth_a_build()
            ):
                for each in _installed(patched.after, [arch]):
                    self.build_waiting(each, is_usual=False)
            self.build_upstreams_lines(arch)
        if not _has_errors(self.findings):
            self.findings += unreached.check_names(self.builds[first.arch.name], self.waiting)
