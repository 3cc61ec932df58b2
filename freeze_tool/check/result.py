"""Hold what `freeze check` found, by stage, by commit and for the whole run."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

from freeze_tool.support.errors import Finding

Status = Literal["passed", "failed", "skipped"]


@dataclass(frozen=True)
class StageOutput:
    """What one stage has to say."""

    summary: str
    findings: tuple[Finding, ...] = ()
    built: tuple[str, ...] = ()
    """The sources that it compiled, in upstream's paths."""
    repeatable: bool = True
    """False if another run could end otherwise, as after a timeout. It is then not kept."""

    @property
    def has_errors(self) -> bool:
        return any(finding.severity == "error" for finding in self.findings)

    def strict(self) -> "StageOutput":
        return replace(self, findings=tuple(replace(f, severity="error") for f in self.findings))


@dataclass(frozen=True)
class StageResult:
    name: str
    status: Status
    outcome: StageOutput
    seconds: float = 0
    cached: bool = False

    def as_json(self) -> dict[str, object]:
        return {
            "name": self.name,
            "status": self.status,
            "summary": self.outcome.summary,
            "seconds": round(self.seconds, 3),
            "cached": self.cached,
            "findings": [finding.as_json() for finding in self.outcome.findings],
            **({"built": self.outcome.built} if self.outcome.built else {}),
        }


@dataclass(frozen=True)
class CheckedState:
    """The results of all stages on one commit, release or working tree."""

    name: str
    commit: str
    title: str
    stages: tuple[StageResult, ...]

    @property
    def ok(self) -> bool:
        return all(stage.status != "failed" for stage in self.stages)

    @property
    def findings(self) -> list[Finding]:
        return list(dict.fromkeys(f for stage in self.stages for f in stage.outcome.findings))

    def as_json(self) -> dict[str, object]:
        return {
            "ok": self.ok,
            "name": self.name,
            "commit": self.commit,
            "title": self.title,
            "stages": [stage.as_json() for stage in self.stages],
        }


@dataclass(frozen=True)
class Report:
    verdicts: tuple[CheckedState, ...]
    """Oldest first."""
    span: str = ""
    """The range and the shard, if a range was checked."""
    unchecked: int = 0
    """Commits left out after the first failure."""
    continued: bool = False
    """The range has earlier commits, which are in another shard."""

    @property
    def first_failure(self) -> CheckedState | None:
        return next((verdict for verdict in self.verdicts if not verdict.ok), None)

    @property
    def ok(self) -> bool:
        return self.first_failure is None

    @property
    def focus(self) -> CheckedState | None:
        """The verdict whose findings are shown: the first failure, else the newest."""
        return self.first_failure or (self.verdicts[-1] if self.verdicts else None)

    def as_json(self) -> dict[str, object]:
        focus, failure = self.focus, self.first_failure
        findings = [finding.as_json() for finding in focus.findings] if focus else []
        if focus and not self.span:
            return {**focus.as_json(), "findings": findings}
        return {
            "ok": self.ok,
            "range": self.span,
            "first_failure": failure.commit if failure else None,
            "unchecked": self.unchecked,
            "findings": findings,
            "commits": [verdict.as_json() for verdict in self.verdicts],
        }


def merged(found: Iterable[tuple[str, Finding]], most: int = 25) -> tuple[Finding, ...]:
    """One finding for each kind and place, which names the settings that it was seen in."""
    groups: dict[object, tuple[Finding, list[str]]] = {}
    for setting, finding in found:
        place = (finding.path, finding.line) if finding.line else finding
        settings = groups.setdefault((finding.kind, finding.severity, place), (finding, []))[1]
        if setting and setting not in settings:
            settings.append(setting)
    findings = [
        replace(finding, message=f"{finding.message} [{', '.join(seen)}]") if seen else finding
        for finding, seen in groups.values()
    ]
    findings.sort(key=lambda finding: finding.severity)
    if rest := findings[most:]:
        findings[most:] = [Finding("more", f"and {len(rest)} more", severity=rest[0].severity)]
    return tuple(findings)
