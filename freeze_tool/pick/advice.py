"""Say why a pick stops, and which series would go through: for the terminal, and as JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass

from freeze_tool.git.commit import Commit
from freeze_tool.merge.verdicts import Verdict
from freeze_tool.pick.plan import Blocked, LeftOut
from freeze_tool.pick.series import Member, PickSeries, Role, causes
from freeze_tool.pick.survey import Survey
from freeze_tool.support.errors import Finding
from freeze_tool.support.text import count, one_line

_MOST_NEAR = 8


def reason(member: Member) -> str:
    other = member.of.hash[:12] if member.of else ""
    place = f" in {member.where}" if member.where else ""
    return {
        Role.NAMED: "you named it",
        Role.NEEDED: f"{other} rests on it{place}",
        Role.MENDS: f"it fixes code that {other} wrote",
        Role.REVERTS: f"it reverts {other}",
    }[member.role]


@dataclass(frozen=True)
class AdvisedMember:
    """A member of a series in plain values, for JSON and for the cache."""

    commit: str
    subject: str
    role: Role
    of: str | None
    reason: str
    only: Sequence[str]
    without: Sequence[str]

    @classmethod
    def about(cls, member: Member) -> "AdvisedMember":
        commit, other = member.commit, member.of.hash if member.of else None
        rest = member.role, other, reason(member), member.portion.only, member.portion.without
        return cls(commit.hash, one_line(commit.subject), *rest)


def listing(series: PickSeries) -> Iterator[str]:
    for member in series.members:
        yield f"  {member.commit}"
        yield f"      {reason(member)}"
        if member.of and member.portion.only:
            yield f"      only {member.portion.described} is taken, as the rest does not apply"
        step = series.steps.get(member.commit)
        for each in step.unneeded if step and member.portion.without else ():
            yield f"      a part is left out, since {each.evidence}"


def nearby(series: PickSeries) -> Iterator[str]:
    if series.near:
        yield "Later fixes to other lines of the same functions, which are not taken:"
        yield from (f"  {commit}" for commit in series.near[:_MOST_NEAR])
    if rest := series.near[_MOST_NEAR:]:
        yield f"  and {len(rest)} more, which --json lists"


def behind(survey: Survey, stop: Blocked | None) -> list[Commit]:
    """List the earlier commits that made upstream differ from the tree where a pick stops."""
    found = (
        {c for each in stop.obstacles for c in causes(survey, each, stop.commit)} if stop else ()
    )
    return sorted(found, key=survey.index.position)


def left_out(survey: Survey, series: PickSeries) -> dict[Commit, list[LeftOut]]:
    """For each commit that was named, list the others that --alone does without."""
    members = {member.commit: member for member in series.members}
    found: dict[Commit, list[LeftOut]] = {commit: [] for commit in members}
    for member in (each for each in series.members if each.of):
        root = member
        while root.of:
            root = members[root.of]
        found[root.commit].append(LeftOut(member.commit, is_earlier=member.role == Role.NEEDED))
    if series.stop and series.stop.commit in found:
        earlier = (commit for commit in behind(survey, series.stop) if commit not in members)
        found[series.stop.commit][:0] = [LeftOut(commit, is_earlier=True) for commit in earlier]
    return found


def findings(series: PickSeries, stop: Blocked | None) -> list[Finding]:
    later = (member for member in series.members if member.role in (Role.MENDS, Role.REVERTS))
    found = [Finding("later-fix", f"{each.commit} is missing: {reason(each)}") for each in later]
    return [*(stop.findings if stop else ()), *found]


def blocked(series: PickSeries, stop: Blocked | None) -> Commit:
    """Name the commit that cannot be taken as it was named."""
    mended = (member.of for member in series.members if member.of)
    return stop.commit if stop else next(mended)


def headline(series: PickSeries, stop: Blocked | None) -> str:
    return stop.message if stop else f"{blocked(series, stop)} was mended by a later commit"


def _merging(stop: Blocked) -> list[str]:
    """Name the definitions in which all of a commit's edits merge, if they are few."""
    parts = [part for part in stop.placed.parts if part.where and not part.comment_only]
    merging = {part.where for part in parts if part.verdict == Verdict.MERGES}
    merging -= {conflict.where for conflict in stop.placed.conflicts}
    return sorted(merging) if stop.placed.conflicts and len(merging) <= _MOST_NEAR else []


def _no_series(
    series: PickSeries, stop: Blocked, earlier: Sequence[Commit], base: str
) -> Iterator[str]:
    if earlier:
        yield f"{stop.commit.hash[:12]} rests on {count(len(earlier), 'earlier commit')}:"
        yield from (f"  {commit}" for commit in earlier)
        yield f"They do not make it apply: {series.why_not}."
    elif any(member.portion.only for member in series.members if member.commit == stop.commit):
        yield "It may need more of the commit than --only names. Or see the kernel's own changes."
    else:
        yield f"No upstream commit since {base} explains that. See the kernel's own changes."
    if earlier and stop.merges_as_text:
        yield "Its text merges. If it is right without those, --alone takes it and says so."
    if clean := _merging(stop):
        yield f"Its other edits merge. To take just those: --only {' --only '.join(clean)}"
    if any(member.of for member in series.members):
        yield "So far the series is:"
        yield from listing(series)
        yield "--alone takes only what you named, and says in the patch what it leaves out."


def _for_a_port(survey: Survey, stop: Blocked) -> Iterator[str]:
    found = survey.assess(stop.commit)
    yield f"The tree's copy is a port by hand. Affects it: {found.affects}, since {found.evidence}."
    if stop.merges_as_text:
        yield "The text merges. If those differences do not matter to the fix, --alone takes it."
    else:
        yield "Make the change by hand, or replace the port with `freeze import`."


def way_out(survey: Survey, series: PickSeries) -> list[str]:
    if series.stop and survey.picker.port:
        return list(_for_a_port(survey, series.stop))
    if series.stop:
        earlier = behind(survey, series.stop)
        return list(_no_series(series, series.stop, earlier, survey.picker.base.name))
    lines = ["It applies as this series:", *listing(series)]
    if not any(member.portion.without or member.portion.only for member in series.members):
        lines.append(f"Pick these: {' '.join(commit.hash[:12] for commit in series.commits)}")
    lines.append("--complete takes the series. --alone takes only what you named, if that merges.")
    return [*lines, *nearby(series)]


def as_json(series: PickSeries) -> dict[str, object]:
    return {
        "series": [] if series.stop else [commit.hash for commit in series.commits],
        "members": [asdict(AdvisedMember.about(member)) for member in series.members],
        "nearby_fixes": [commit.as_json() for commit in series.near],
    }
