"""What a search found, for people and for scripts."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from freeze_tool.bisect.history import Commit
from freeze_tool.bisect.search import Verdict
from freeze_tool.patch.diff import Diff
from freeze_tool.support.text import count


@dataclass(frozen=True)
class Trial:
    commit: Commit
    verdict: Verdict
    reason: str
    status: int | None = None
    """None if the commit could not be imported."""
    ran: bool = False
    """False if the same tree had been tested before."""

    def __str__(self) -> str:
        return f"{self.verdict}: {self.commit}" + (f": {self.reason}" if self.reason else "")

    def as_json(self) -> dict[str, object]:
        return {**asdict(self), "commit": self.commit.id, "subject": self.commit.subject}


@dataclass(frozen=True)
class Outcome:
    suspects: Sequence[Commit]
    """The first bad commit alone, or all that it could be, oldest first."""
    reasons: Sequence[str]
    """For each suspect, why it was skipped."""
    is_merge: bool
    before: Commit
    diff: Diff
    """From `before` to the last suspect, in the kernel's paths."""
    trials: Sequence[Trial]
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
            lines = [f"{last.id} is the first bad commit"]
            lines += [
                f"Author:  {last.author}",
                f"Date:    {last.date}",
                f"Subject: {last.subject}",
            ]
            if self.is_merge:
                lines += ["", "It is a merge, and its parents are good."]
        else:
            lines = [f"The first bad commit is one of these {len(self.suspects)}:"]
            for commit, reason in zip(self.suspects, self.reasons, strict=True):
                lines += [f"  {commit}", f"    {f'skipped: {reason}' if reason else 'bad'}"]
        skipped = sum(trial.verdict is Verdict.SKIP for trial in self.trials)
        effort = f"{count(self.runs, 'run')} of the command, {skipped} skipped"
        lines += ["", f"Searched {count(self.commits, 'commit')}: {effort}."]
        lines += [f"The kernel changes like this from {self.before}:", ""]
        return "\n".join([*lines, self.diff.stat, self.diff.text])

    def as_json(self) -> dict[str, object]:
        return {
            "ok": self.found,
            "first_bad": asdict(self.suspects[0]) if self.found else None,
            "range": [
                {**asdict(commit), "skipped": reason or None}
                for commit, reason in zip(self.suspects, self.reasons, strict=True)
            ],
            "diff_from": self.before.id,
            "diff": self.diff.text,
            "commits": self.commits,
            "runs": self.runs,
            "trials": [trial.as_json() for trial in self.trials],
        }
