"""A report as text."""

from collections.abc import Iterator

from freeze_tool.check.result import Report, StageResult, Verdict
from freeze_tool.support.text import count

_LISTED = 20


def _row(stage: StageResult) -> str:
    time = "" if stage.status == "skipped" else f"{stage.seconds:.1f} s"
    if stage.cached:
        time = "cached"
    status = "FAILED" if stage.status == "failed" else stage.status
    return f"  {stage.name:<10} {status:<7} {time:>8}  {stage.outcome.summary}"


def label(verdict: Verdict) -> str:
    return f"{verdict.name} ({verdict.title})" if verdict.title else verdict.name


def _failed_stages(verdict: Verdict) -> str:
    return ", ".join(stage.name for stage in verdict.stages if stage.status == "failed")


def _conclusion(report: Report) -> Iterator[str]:
    failures = [verdict for verdict in report.verdicts if not verdict.ok]
    if not report.span:
        name = report.verdicts[0].name
        yield f"{name} fails: {_failed_stages(failures[0])}." if failures else f"{name} passes."
        return
    checked = f"{report.span}: {count(len(report.verdicts), 'commit')} checked"
    yield f"{checked}, {len(failures) or 'none'} failed" + (
        f", {report.unchecked:,} left out." if report.unchecked else "."
    )
    if failures:
        yield f"The first that fails is {label(failures[0])}."
    if report.continued and failures and failures[0] is report.verdicts[0]:
        yield "This shard starts there, so the fault may be from a commit of an earlier shard."
    for verdict in failures[1 : _LISTED + 1]:
        yield f"  also {label(verdict)}: {_failed_stages(verdict)}"
    if failures[_LISTED + 1 :]:
        yield f"  and {len(failures) - _LISTED - 1:,} more, which --json lists"
    if failures and report.verdicts[-1].ok:
        yield f"The last, {report.verdicts[-1].name}, passes again."


def summary(report: Report) -> str:
    focus = report.focus
    heading = [f"{label(focus)}:"] if focus and report.span else []
    return "\n".join([*heading, *map(_row, focus.stages if focus else ()), *_conclusion(report)])


def text(report: Report) -> str:
    findings = report.focus.findings if report.focus else []
    listed = "\n".join(map(str, findings))
    return f"{listed}\n\n{summary(report)}" if findings else summary(report)
