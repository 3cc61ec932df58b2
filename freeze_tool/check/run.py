"""Run the stages on one state of upstream after another, and remember what each one says.

The stages are imported only when the cache lacks an answer, which keeps such runs short.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache as memoised
from pathlib import Path
from typing import TYPE_CHECKING

from freeze_tool.check.candidates import Candidate, tool_key
from freeze_tool.check.harness import Harness
from freeze_tool.check.result import CheckedState, Report, StageOutput, StageResult
from freeze_tool.git.command import GitError
from freeze_tool.libraries.program import program_of
from freeze_tool.passes.select import select
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support import cache, compilers
from freeze_tool.support.errors import Finding, FreezeError, SourceError
from freeze_tool.support.progress import Progress

if TYPE_CHECKING:
    from freeze_tool.check.kernel import KernelCheck
    from freeze_tool.check.subject import Subject

DEFAULT_STAGES = ("import", "proof", "build", "behaviour")
STAGES = (*DEFAULT_STAGES, "fuzz", "kernel")
_TOOLS = {
    "proof": ("clang",),
    "build": ("gcc", "clang", "ld.lld", "nm"),
    "behaviour": ("gcc", "clang", "ld.lld"),
    "fuzz": ("clang", "ld.lld"),
}
# The stages that run the library: what each links against, by compiler.
_SANITIZERS = {
    "behaviour": (("gcc", "address,undefined"), ("clang", "memory")),
    "fuzz": (("clang", "fuzzer,address,undefined"),),
}
_QUIET_SECONDS = 2


@dataclass(frozen=True)
class CheckOptions:
    stages: Sequence[str] = DEFAULT_STAGES
    strict: bool = False
    fail_fast: bool = False
    jobs: int = 0
    fuzz_seconds: int = 60
    artifacts: Path | None = None
    kernel: "KernelCheck | None" = None


def _subject(candidate: Candidate, recipe: Recipe) -> "Subject | StageOutput":
    """Generate a candidate's files.

    Sources that cannot be imported at all are a finding here, not a failure to run.
    """
    from freeze_tool.check.subject import Subject
    from freeze_tool.update.generate import generate

    try:
        release = candidate.load()
        for path in select(release.files, recipe).sources.values():
            release.files[path]
    except GitError:
        raise
    except FreezeError as error:
        finding = Finding("unreadable", error.message, hint=error.hint)
        return StageOutput("the sources cannot be read", (finding,), repeatable=False)
    try:
        return Subject(release, recipe, generate(release, recipe))
    except SourceError as error:
        finding = Finding("unreadable", error.problem, error.path, error.line, error.hint)
        return StageOutput("the sources cannot be read", (finding,))


def _run_stage(
    stage: str, subject: "Subject", request: CheckOptions, progress: Progress
) -> StageOutput:
    if stage == "import":
        from freeze_tool.check.subject import run_import

        return run_import(subject)
    if stage == "kernel" and request.kernel:
        return request.kernel.run(subject, progress)

    from freeze_tool.check import behaviour, build, meaning

    if stage == "proof":
        return meaning.run_proof(subject, progress, request.jobs)
    if stage == "build":
        return build.run_build(subject, progress, request.jobs)
    if stage == "behaviour":
        return behaviour.run_behaviour(subject, progress, request.jobs)
    seconds, artifacts = request.fuzz_seconds, request.artifacts
    return behaviour.run_fuzz(subject, progress, request.jobs, seconds, artifacts)


class Checker:
    def __init__(self, recipe: Recipe, request: CheckOptions, progress: Progress) -> None:
        self.recipe, self.request, self._progress = recipe, request, progress
        self._position = ""
        self._outcomes: dict[tuple[str, str], StageOutput] = {}
        places = repr([rule.place for rule in recipe])
        harness, program = Harness.of(recipe.places, request.stages), program_of(recipe.name)
        common = (recipe.digest, places, repr((harness, program)))
        self._keys = {}
        for stage in ("import", *request.stages):
            needed = list(_TOOLS.get(stage, ()))
            if program and stage in _SANITIZERS:
                needed.append(program.name)
            # This also finds a missing tool before any time is spent.
            self._keys[stage] = cache.digest(stage, *common, *map(tool_key, needed))

    def _run(self, stage: str, subject: "Subject") -> StageOutput:
        request = self.request

        def progress(message: str) -> None:
            self._progress(f"{self._position}{stage}: {message}")

        # For the later stages too, so that it is known before the earlier ones take their time.
        for later in request.stages:
            for compiler, wanted in _SANITIZERS.get(later, ()):
                compilers.require(compiler, wanted)
        return _run_stage(stage, subject, request, progress)

    def _stage(
        self, stage: str, candidate: Candidate, subject: Callable[[], "Subject | StageOutput"]
    ) -> StageResult:
        started = time.monotonic()
        outcome = self._outcomes.get((stage, candidate.key))
        cached = outcome is not None
        if outcome is None:
            kernel = self.request.kernel.key if stage == "kernel" and self.request.kernel else ""
            key = cache.digest(self._keys[stage], candidate.key, kernel)
            cached = True

            def work() -> StageOutput:
                nonlocal cached
                cached = False
                made = subject()
                return made if isinstance(made, StageOutput) else self._run(stage, made)

            outcome = cache.remember("check-stages", key, work, keep=lambda made: made.repeatable)
            self._outcomes[stage, candidate.key] = outcome
        outcome = outcome.strict() if self.request.strict else outcome
        seconds = time.monotonic() - started
        return StageResult(
            stage, "failed" if outcome.has_errors else "passed", outcome, seconds, cached
        )

    def verdict(self, candidate: Candidate) -> CheckedState:
        """Run the stages on one candidate.

        The other stages need the import's files, so an import that fails is always shown.
        """
        subject = memoised(lambda: _subject(candidate, self.recipe))
        imported = self._stage("import", candidate, subject)
        unusable = self._outcomes["import", candidate.key].has_errors
        unseen = any(finding.kind == "unchecked-name" for finding in imported.outcome.findings)
        results = [imported] if unusable or unseen or "import" in self.request.stages else []
        for stage in (name for name in STAGES[1:] if name in self.request.stages):
            failed = next((result.name for result in results if result.status == "failed"), "")
            if unusable or (failed and self.request.fail_fast):
                results.append(StageResult(stage, "skipped", StageOutput(f"as {failed} failed")))
            elif unseen and stage != "kernel":
                why = "as the sources use a kernel header that has no stand-in"
                results.append(StageResult(stage, "skipped", StageOutput(why)))
            else:
                results.append(self._stage(stage, candidate, subject))
        return CheckedState(candidate.name, candidate.commit, candidate.title, tuple(results))

    def report(self, candidates: Sequence[Candidate], span: str = "") -> Report:
        verdicts: list[CheckedState] = []
        last_shown = time.monotonic()
        for number, candidate in enumerate(candidates, 1):
            self._position = f"[{number}/{len(candidates)}] {candidate.name} " if span else ""
            verdicts.append(self.verdict(candidate))
            if span and (time.monotonic() - last_shown > _QUIET_SECONDS):
                self._progress(f"{self._position}{'passes' if verdicts[-1].ok else 'fails'}")
                last_shown = time.monotonic()
            if self.request.fail_fast and not verdicts[-1].ok:
                break
        return Report(tuple(verdicts), span, len(candidates) - len(verdicts))
