"""Run a bisection from start to end, and report the first bad commit."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import IO

from freeze_tool.bisect.search import CommitGraph, Mark, Suspects, read_history
from freeze_tool.bisect.trial import (
    Command,
    Importer,
    ScratchTree,
    Unimportable,
    difference,
    without_logs,
)
from freeze_tool.git.commit import Commit
from freeze_tool.kbuild.view import TreeSnapshot
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.patch.diff import Diff
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support import cache
from freeze_tool.support.errors import FreezeError, Refusal
from freeze_tool.support.progress import Progress
from freeze_tool.support.text import Changes, count, one_line
from freeze_tool.update.options import Options
from freeze_tool.upstream.repository import GitSource
from freeze_tool.upstream.snapshot import Snapshot, Source
from freeze_tool.vendored.library import Vendored
from freeze_tool.vendored.resolutions import Conflicts


def _described(commit: Commit) -> dict[str, str]:
    return {
        "id": commit.hash,
        "subject": one_line(commit.subject),
        "author": str(commit.author),
        "date": str(commit.author.date.date()),
    }


@dataclass(frozen=True)
class TriedCommit:
    commit: Commit
    verdict: Mark
    reason: str
    status: int | None = None
    """None if the commit could not be imported."""
    ran: bool = False
    """False if the same tree had been tested before."""

    def __str__(self) -> str:
        return f"{self.verdict}: {self.commit}" + (f": {self.reason}" if self.reason else "")

    def as_json(self) -> dict[str, object]:
        return {**asdict(self), **self.commit.as_json()}


@dataclass(frozen=True)
class Bisection:
    suspects: Sequence[Commit]
    """The first bad commit alone, or all that it could be, oldest first."""
    reasons: Sequence[str]
    """For each suspect, why it was skipped."""
    is_merge: bool
    before: Commit
    diff: Diff
    """From `before` to the last suspect, in the kernel's paths."""
    trials: Sequence[TriedCommit]
    commits: int

    @property
    def found(self) -> bool:
        return len(self.suspects) == 1

    @property
    def runs(self) -> int:
        return sum(trial.ran for trial in self.trials)

    def as_text(self) -> str:
        last = self.suspects[-1]
        if self.found:
            lines = [f"{last.hash} is the first bad commit"]
            lines += [
                f"Author:  {last.author}",
                f"Date:    {last.author.date.date()}",
                f"Subject: {one_line(last.subject)}",
            ]
            if self.is_merge:
                lines += ["", "It is a merge, and its parents are good."]
        else:
            lines = [f"The first bad commit is one of these {len(self.suspects)}:"]
            for commit, reason in zip(self.suspects, self.reasons, strict=True):
                lines += [f"  {commit}", f"    {f'skipped: {reason}' if reason else 'bad'}"]
        skipped = sum(trial.verdict is Mark.SKIP for trial in self.trials)
        effort = f"{count(self.runs, 'run')} of the command, {skipped} skipped"
        lines += ["", f"Searched {count(self.commits, 'commit')}: {effort}."]
        lines += [f"The kernel changes like this from {self.before}:", ""]
        return "\n".join([*lines, self.diff.stat, self.diff.text])

    def as_json(self) -> dict[str, object]:
        return {
            "ok": self.found,
            "first_bad": _described(self.suspects[0]) if self.found else None,
            "range": [
                {**_described(commit), "skipped": reason or None}
                for commit, reason in zip(self.suspects, self.reasons, strict=True)
            ],
            "diff_from": self.before.hash,
            "diff": self.diff.text,
            "commits": self.commits,
            "runs": self.runs,
            "trials": [trial.as_json() for trial in self.trials],
        }


# The verdicts so far are kept, so that an interrupted search goes on where it stopped.


class Journal:
    """The command's exit statuses so far, by the content that was tested."""

    def __init__(self, key: str) -> None:
        self._key = key
        self.statuses: dict[str, int] = cache.load("bisect", key) or {}

    def _save(self) -> None:
        cache.store("bisect", self._key, self.statuses)

    def record(self, content: str, status: int) -> None:
        self.statuses[content] = status
        self._save()

    def clear(self) -> None:
        self.statuses = {}
        self._save()


SKIP = 125


@dataclass(frozen=True)
class BisectOptions:
    good: str
    bad: str
    command: Sequence[str]
    output: int | IO[bytes]
    """Where all that the command prints goes."""
    options: Options = field(default_factory=Options)
    restart: bool = False


class _Bisector:
    def __init__(
        self,
        importer: Importer,
        scratch: ScratchTree,
        history: CommitGraph,
        journal: Journal,
        say: Progress,
    ) -> None:
        self.importer, self.scratch, self.history = importer, scratch, history
        self.journal, self.say = journal, say
        self.baseline: Changes = {}
        self.trials: list[TriedCommit] = []
        self.imported: dict[str, Changes | Unimportable] = {}

    def candidate(self, commit: str) -> Changes | Unimportable:
        key = self.history.inputs[commit]
        if key not in self.imported:
            self.imported[key] = self.importer.attempt(commit)
        return self.imported[key]

    def end(self, flag: str, end: Snapshot) -> Changes:
        """Import one end of the range.

        An end cannot be skipped, so all that is wrong with it is shown.
        """
        try:
            changes = self.importer.changes(end.commit)
        except Refusal as refusal:
            refusal.message = f"{flag} {end.name} cannot be imported: {refusal.message}"
            if isinstance(refusal, Conflicts):
                refusal.hint = (
                    "Settle them with `freeze import --resolutions FILE` and pass that file here, "
                    "or take one side of all with --prefer upstream|kernel."
                )
            raise
        self.imported[self.history.inputs[end.commit]] = changes
        return changes

    def _run(self, commit: str, changes: Changes) -> tuple[int, bool]:
        content = self.scratch.view.digest(changes)
        if content in self.journal.statuses:
            return self.journal.statuses[content], False
        status = self.scratch.run(commit, changes, self.baseline)
        if not 0 <= status < 128:
            how = f"was killed by signal {-status}" if status < 0 else f"exited with {status}"
            raise FreezeError(
                f"the command {how} on {commit[:12]}, which stops the search",
                "Run this again to go on from here. If a crash means bad, make the command exit 1.",
            )
        self.journal.record(content, status)
        return status, True

    def judge(self, commit: str, doing: str) -> TriedCommit:
        about = self.importer.source.commit(commit)
        self.say(f"{doing}: {about}")
        changes = self.candidate(commit)
        if isinstance(changes, Unimportable):
            trial = TriedCommit(about, Mark.SKIP, f"it cannot be imported: {changes.reason}")
        else:
            status, ran = self._run(commit, changes)
            verdict = {0: Mark.GOOD, SKIP: Mark.SKIP}.get(status, Mark.BAD)
            reasons = [f"the command exited with {status}"] if status else []
            if not ran:
                reasons.append("this tree was tested before")
            trial = TriedCommit(about, verdict, "; ".join(reasons), status, ran)
        self.trials.append(trial)
        self.say(str(trial))
        return trial

    def _give_up(self, problem: str, hint: str) -> FreezeError:
        """Forget the verdicts, and make the error that ends the search.

        What the user does about it may well change the results, so none is kept.
        """
        self.journal.clear()
        return FreezeError(problem, hint)

    def check_ends(self, good: Snapshot, bad: Snapshot) -> None:
        older, newer = self.end("--good", good), self.end("--bad", bad)
        if self.scratch.view.digest(older) == self.scratch.view.digest(newer):
            raise FreezeError(
                f"{good.name} and {bad.name} give the kernel the same files",
                "The fault is elsewhere, or --base is too old and the tree keeps it as its own.",
            )
        for end, wanted in ((good, Mark.GOOD), (bad, Mark.BAD)):
            trial = self.judge(end.commit, f"checking the {wanted} end")
            if trial.verdict is not wanted:
                how = "could not be judged" if trial.status == SKIP else f"is not {wanted}"
                raise self._give_up(
                    f"--{wanted} {end.name} {how}: the command exited with {trial.status}",
                    "Check the ref, --base, and the command, "
                    f"which ran in {self.scratch.view.path}.",
                )
        for fork in self.history.forks:
            trial = self.judge(fork, "checking where the ends part")
            if trial.verdict is Mark.BAD:
                raise self._give_up(
                    f"{trial.commit}, where {good.name} and {bad.name} part, is already bad",
                    f"The fault is older, and was fixed on the way to {good.name}. "
                    "Give an older --good.",
                )
            if trial.verdict is Mark.SKIP:
                self.say(f"warning: the first bad commit may also be {fork[:12]}, or before it")

    def search(self, good: str) -> Bisection:
        search = Suspects(self.history.parents, self.history.inputs)
        for trial in self.trials:
            search.record(trial.commit.hash, trial.verdict)
        while commit := search.next():
            suspects, steps = (
                count(len(search.suspects), "suspect"),
                count(search.steps_left, "step"),
            )
            search.record(commit, self.judge(commit, f"{suspects}, about {steps} left").verdict)
        return self._outcome(search.suspects, good)

    def _outcome(self, suspects: Sequence[str], good: str) -> Bisection:
        history, source = self.history, self.importer.source
        skipped = {
            history.inputs[trial.commit.hash]: trial.reason
            for trial in self.trials
            if trial.verdict is Mark.SKIP
        }
        passed = [trial.commit.hash for trial in self.trials if trial.verdict is Mark.GOOD]
        for before in (*history.parents[suspects[0]], *passed[::-1], good):
            if not isinstance(old := self.candidate(before), Unimportable):
                break
        new = self.candidate(suspects[-1])
        assert not isinstance(old, Unimportable) and not isinstance(new, Unimportable)
        return Bisection(
            [source.commit(commit) for commit in suspects],
            [skipped.get(history.inputs[commit], "") for commit in suspects],
            len(history.parents[suspects[-1]]) > 1,
            source.commit(before),
            difference(self.scratch.tree, old, new),
            self.trials,
            len(history.parents),
        )


def bisect(
    tree: KernelTree,
    source: Source,
    base_source: Source | None,
    recipe: Recipe,
    request: BisectOptions,
    progress: Progress,
    say: Progress,
) -> Bisection:
    """Find the first bad commit between the good end and the bad end.

    `say` takes the lines that should stay on the screen: each step and its verdict.
    """
    if not isinstance(source, GitSource):
        raise FreezeError(f"{source.label} has no history", "Give --upstream a git repository.")
    command = Command.of(request.command, tree)
    good, bad = source.snapshot(request.good), source.snapshot(request.bad)
    earlier = TreeSnapshot.of(tree, progress)
    progress("reading upstream's history")
    history = read_history(source, recipe, good.commit, bad.commit)
    sources = [base_source, source] if base_source else [source]
    vendored = Vendored(tree, recipe, sources, request.options.base)
    base = vendored.base.snapshot if vendored.has_base else None
    snapshot = without_logs(earlier)
    importer = Importer.of(
        tree, snapshot.digest, (source, base_source), recipe, request.options, base, progress
    )
    variables = {"FREEZE_LIBRARY": recipe.name, "FREEZE_RULES": str(recipe.places.folder or "")}
    scratch = ScratchTree(snapshot, command, variables, request.output, progress)
    key = cache.digest(
        importer.identity, command.identity, scratch.config or "", good.commit, bad.commit
    )
    with cache.lock(f"session-{scratch.view.home.name}", progress):
        journal = Journal(key)
        if request.restart:
            journal.clear()
        elif journal.statuses:
            say(f"resuming after {count(len(journal.statuses), 'run')}; --restart forgets them")
        bisector = _Bisector(importer, scratch, history, journal, say)
        # A tree that has the fault already is no yardstick for `verify` and `bench`.
        if base and (base.digest(recipe) == bad.digest(recipe) or source.is_ancestor(bad, base)):
            bisector.baseline = bisector.end("--good", good)
        bisector.check_ends(good, bad)
        outcome = bisector.search(good.commit)
        journal.clear()
    return outcome
