"""Run `freeze verify`: build each patch in each configuration of each architecture, then boot."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from freeze_tool.kbuild import toolchain
from freeze_tool.kbuild.build import Builder
from freeze_tool.kbuild.runs import Logs, PatchedState
from freeze_tool.kbuild.toolchain import Toolchain
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support.errors import Finding, FreezeError
from freeze_tool.support.progress import Progress, silent
from freeze_tool.verify.boots import require_tools, run_boots
from freeze_tool.verify.guest import Kernels
from freeze_tool.verify.result import (
    BootResult,
    BuildFigures,
    BuildResult,
    Check,
    Frame,
    Status,
    StepResult,
    Verification,
)
from freeze_tool.verify.setup import Setup, VerifyConfiguration
from freeze_tool.verify.survey import (
    MeasuredBuild,
    difference,
    survey,
    unexported,
    watched_files,
    worsened,
)

_FRAMES_KEPT = 5
_NOT_NEEDED = MeasuredBuild(skipped="it was not needed")
State = dict[str, MeasuredBuild]


@dataclass(frozen=True)
class VerifyOptions:
    archs: Sequence[str] = ()
    configs: Sequence[str] = ()
    boot: bool = False
    accelerator: str = "auto"
    timeout: float = 120
    jobs: int = 0
    logs: Path | None = None
    command: str = "freeze verify"


@dataclass
class _Run:
    builder: Builder
    recipe: Recipe
    setup: Setup
    steps: Sequence[PatchedState]
    configs: Sequence[VerifyConfiguration]
    request: VerifyOptions
    logs: Logs
    builds: list[BuildResult] = field(default_factory=list)
    boots: list[BootResult] = field(default_factory=list)
    findings: dict[Finding, list[str]] = field(default_factory=dict)
    unjudged: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.states = [{}, *(step.changes for step in self.steps)]
        self.watched: list[str] = []
        if any(config.kind == "callers" for config in self.configs):
            tree = self.builder.tree
            lists = [watched_files(tree, step.changes, self.recipe) for step in self.steps]
            self.watched = sorted({path for paths in lists for path in paths})

    def name(self, number: int) -> str:
        if number and len(self.steps) > 1:
            return f"patch {number}"
        return "after" if number else "before"

    def build(self, tools: Toolchain, config: VerifyConfiguration, number: int) -> MeasuredBuild:
        if config.archs and tools.arch.name not in config.archs:
            return MeasuredBuild(skipped=f"it is only for --arch {' or '.join(config.archs)}")
        label = f"{tools.arch.name} {config.name} {self.name(number)}"
        self.builder.progress(f"{label}: building")
        made = survey(
            self.builder, tools, self.states[number], config, self.recipe, self.watched, label
        )
        return replace(made, log=self.logs.keep(label, made.log))

    def architecture(self, tools: Toolchain) -> None:
        arch = tools.arch
        kernels = None
        if self.request.boot and arch.boot:
            kernels = Kernels(self.builder, tools, self.setup, self.recipe.places)
        baseline: State = {}
        for number, changes in enumerate(self.states):
            state: State = {}
            for config in self.configs:
                # Where only the link counts, the unpatched tree matters only after a failure.
                if not number and config.kind == "library" and not config.measure:
                    continue
                made = state[config.name] = self.build(tools, config, number)
                if made.errors and number and config.name not in baseline:
                    baseline[config.name] = self.build(tools, config, 0)
                booted = number == len(self.steps) or (not number and config.name == "builtin")
                if kernels and booted and config.name in kernels.KINDS and not made.errors:
                    # Now, while the library's objects are the right ones.
                    kernels.get(changes, config.name)
            for config in self.configs if number else ():
                self.judge(tools, config, number, baseline, state)
            # A patch is compared with the last state that built, whose figures are whole.
            baseline |= {name: made for name, made in state.items() if not (number and made.errors)}
        if kernels:
            self.boot(kernels)
        elif self.request.boot:
            self.boots.append(BootResult(arch.name, "skipped", "its data file describes no board"))

    def boot(self, kernels: Kernels) -> None:
        request, arch = self.request, kernels.toolchain.arch.name
        for done in self.builds:
            last = (done.arch, done.step) == (arch, len(self.steps))
            if (
                last
                and done.config in kernels.KINDS
                and done.status == "failed"
                and not done.after.built
            ):
                check = Check("build", done.config, "failed", done.note, done.after.log)
                self.boots.append(BootResult(arch, "failed", "it does not build", checks=(check,)))
                return
        result, findings = run_boots(
            kernels,
            self.recipe.name,
            self.states[-1],
            self.logs,
            request.accelerator,
            request.timeout,
        )
        self.boots.append(result)
        for finding in findings:
            self.findings.setdefault(finding, []).append(f"{arch} boot")
        doubts = dict.fromkeys(check.note for check in result.checks if check.status == "unjudged")
        self.unjudged += [f"{arch} boot: {note}" for note in doubts]

    def judge(
        self, tools: Toolchain, config: VerifyConfiguration, number: int, old: State, new: State
    ) -> None:
        before, after = old.get(config.name, _NOT_NEEDED), new[config.name]
        tree = self.builder.tree.overlaid(self.states[number])
        found = worsened(before, after, tree, self.recipe)
        library = next((name for name in new if new[name].exports and not new[name].errors), "")
        if config.kind == "callers" and library:
            known = (
                unexported(old[library], before, tree, self.recipe) if old[library].exports else []
            )
            missing = unexported(new[library], after, tree, self.recipe)
            found += [finding for finding in missing if finding not in known]
        where = f"{tools.arch.name} {config.name}"
        where += f", patch {number}" if len(self.steps) > 1 else ""
        for finding in found:
            self.findings.setdefault(finding, []).append(where)
        status: Status = "skipped" if after.skipped else "passed"
        note = after.skipped
        if errors := [finding for finding in found if finding.severity == "error"]:
            status, note = "failed", errors[0].message
        elif after.errors:
            status = "unjudged"
            note = f"it does not build without the patch either: {after.errors[0]}"
            self.unjudged.append(f"{where}: {note} (see {before.log})")
        elif before.errors:
            note = "it did not build before the patch, so nothing is compared"
        comparable = not before.errors and not after.errors
        self.builds.append(
            BuildResult(
                arch=tools.arch.name,
                toolchain=tools.label,
                config=config.name,
                step=number,
                status=status,
                note=note,
                before=_side(before),
                after=_side(after),
                frame_limit=after.frame_limit,
                sparse=after.sparse,
                files=after.built,
                not_built=after.not_built,
                exports=difference(before.exports, (after if comparable else before).exports),
                globals=difference(before.defined, (after if comparable else before).defined),
            )
        )


def _side(made: MeasuredBuild) -> BuildFigures:
    largest = sorted(made.frames.items(), key=lambda item: (-item[1], item[0]))[:_FRAMES_KEPT]
    frames = tuple(Frame(*place.rpartition(":")[::2], size) for place, size in largest)
    built = not made.errors and not made.skipped
    return BuildFigures(built, len(made.warnings), made.code, frames, made.cached, made.log)


def _prepare(
    request: VerifyOptions, setup: Setup, library: str
) -> tuple[list[Toolchain], list[VerifyConfiguration]]:
    """Everything that can be refused before the first build is refused here."""
    configs, toolchains = setup.choose(request.configs), toolchain.choose(request.archs)
    boards = [each.arch.boot for each in toolchains if each.arch.boot]
    if request.boot and not boards:
        names = ", ".join(each.arch.name for each in toolchains)
        raise FreezeError(f"--boot has no board for {names}", "Add --arch x86_64, i386 or arm.")
    for board in boards if request.boot else ():
        if setup.guest is None:
            raise FreezeError(
                "the recipe's commands/verify.toml lacks [guest], which --boot needs",
                "Add it; docs/rules.md describes it. Or leave --boot out.",
            )
        require_tools(board, setup.guest, library)
    return toolchains, configs


def verify(
    tree: KernelTree,
    steps: Sequence[PatchedState],
    recipe: Recipe,
    request: VerifyOptions,
    progress: Progress = silent,
) -> Verification:
    setup = Setup.of(recipe)
    toolchains, configs = _prepare(request, setup, recipe.name)
    builder = Builder(tree, jobs=request.jobs, progress=progress)
    logs = Logs("verify", steps[-1].digest, request.command, request.logs)
    run = _Run(builder, recipe, setup, steps, configs, request, logs)
    for each in toolchains:
        run.architecture(each)
    if all(done.status == "skipped" for done in run.builds) and not run.boots:
        run.unjudged.append(f"nothing was built: {run.builds[0].note}")
    findings = [
        replace(finding, message=f"{finding.message} [{'; '.join(dict.fromkeys(places))}]")
        for finding, places in run.findings.items()
    ]
    return Verification(
        digest=steps[-1].digest,
        kernel=tree.version,
        steps=tuple(StepResult(step.subject, step.digest) for step in steps),
        builds=tuple(run.builds),
        boots=tuple(run.boots),
        findings=tuple(findings),
        unjudged=tuple(run.unjudged),
        reproduce=request.command,
        logs=str(logs.folder),
        library=recipe.name,
    )
