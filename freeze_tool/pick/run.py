"""Pick the commits that a user names: with the others that they need, or without them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from freeze_tool.pick import advice
from freeze_tool.pick.plan import Blocked, Pick
from freeze_tool.pick.portion import Portion
from freeze_tool.pick.series import PickSeries, causes, find_series, picked
from freeze_tool.pick.survey import Attempt, Survey
from freeze_tool.support.errors import Refusal


class Others(Enum):
    """What to do if the named commits need others."""

    STOP = auto()
    TAKE = auto()
    LEAVE_OUT = auto()


class Incomplete(Refusal):
    """The commits cannot be taken as they were named."""

    def __init__(self, series: PickSeries, stop: Blocked | None) -> None:
        self.series, self.stop = series, stop
        super().__init__(advice.headline(series, stop), advice.findings(series, stop))


@dataclass(frozen=True)
class PickResult:
    series: PickSeries
    picks: Sequence[Pick]


def _only_rests_on_others(survey: Survey, stop: Blocked) -> bool:
    """A dependence on the kernel's own change is no upstream commit that could be left out."""
    if survey.picker.port:
        return stop.merges_as_text  # every line of it is its own
    return all(each.is_dependence and causes(survey, each, stop.commit) for each in stop.obstacles)


def _alone(survey: Survey, named: Sequence[Portion]) -> PickResult:
    series = find_series(survey, named)
    steps: list[Attempt] = []
    before: list[Portion] = []
    for portion in named:
        step = survey.step(before, portion)
        if step.portion != portion:
            step = survey.merge(portion, survey.copy_after(before))
        if step.stop and _only_rests_on_others(survey, step.stop):
            step = survey.step(before, replace(portion, alone=True))
        if step.stop:
            raise Incomplete(series, step.stop)
        steps.append(step)
        before.append(step.portion)
    try:
        picks = picked(survey, steps)
    except Blocked as stop:
        raise Incomplete(find_series(survey, named, in_earnest=True), stop) from None
    omitted = advice.left_out(survey, series)
    return PickResult(series, [replace(pick, left_out=omitted[pick.commit]) for pick in picks])


def pick_named(survey: Survey, named: Sequence[Portion], others: Others) -> PickResult:
    """Raises `Incomplete`, or another `Refusal`."""
    if others == Others.LEAVE_OUT:
        return _alone(survey, named)
    series = find_series(survey, named, in_earnest=True)
    if series.is_as_named(named) or (others == Others.TAKE and not series.stop):
        return PickResult(series, series.picks)
    # With --complete, it is the conflict that no commit cures which the user has to settle.
    stop = series.stop if others == Others.TAKE else series.first_stop or series.stop
    raise Incomplete(series, stop)
