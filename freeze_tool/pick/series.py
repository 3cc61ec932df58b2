"""Find the series that makes a pick safe: what the commit rests on, and what mends it.

    what it rests on  <--  the commit  -->  what mends it

    parent   n = head(t, mode);       A wrote this line, and removed the tree's
    commit   n = head(t, mode) + 1;
    tree     n = head(t);

The merge stops at this edit, so A is put in front and the series is tried again. The same goes for
an edit that merges as text, but depends on one of A's. Small commits are tried first, and once all
apply, each is left out once more to see whether it is needed after all. Then the later fixes of
every member join, and may bring earlier commits of their own.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

from freeze_tool.git.commit import Commit
from freeze_tool.pick.fixes import SMALL, LaterAs, corrected_checks, later_fixes
from freeze_tool.pick.obstacles import Obstacle
from freeze_tool.pick.plan import Blocked, Pick, PickOutcome
from freeze_tool.pick.portion import Portion, statement_name
from freeze_tool.pick.survey import Attempt, Survey

MOST_COMMITS = 12
"""Beyond this many others, a backport by hand is the smaller risk."""
_MOST_STATEMENTS = 200
"""So it is if they change more than this."""
_MOST_TRIALS = 20


class Role(StrEnum):
    NAMED = "named"
    NEEDED = "needed"
    MENDS = "mends"
    REVERTS = "reverts"


@dataclass(frozen=True)
class Member:
    portion: Portion
    role: Role = Role.NAMED
    of: Commit | None = None
    """The member that rests on this one, or that this one mends."""
    where: str = ""
    """For a commit that is needed, the definition in which that showed."""

    @property
    def commit(self) -> Commit:
        return self.portion.commit


@dataclass(frozen=True)
class PickSeries:
    members: Sequence[Member]
    """In the order to pick them. After a `stop`, these are the ones that are known to be needed."""
    steps: Mapping[Commit, Attempt]
    picks: Sequence[Pick] = ()
    """The picks themselves, if the search was in earnest."""
    first_stop: Blocked | None = None
    """What came of the commits as they were named."""
    stop: Blocked | None = None
    """Where the search gave up."""
    why_not: str = ""
    near: Sequence[Commit] = ()
    """Later fixes to other lines of the same functions."""

    @property
    def commits(self) -> list[Commit]:
        return [member.commit for member in self.members]

    def is_as_named(self, named: Sequence[Portion]) -> bool:
        return not self.stop and [member.portion for member in self.members] == list(named)


def causes(survey: Survey, obstacle: Obstacle, commit: Commit) -> list[Commit]:
    """List the commits before this one that made upstream differ from the tree at an obstacle."""
    index, where = survey.index, obstacle.where
    found = (
        [index.first_with(obstacle.needs, where if obstacle.is_local else (), commit)]
        if obstacle.needs
        else []
    )
    lacked, extra = obstacle.upstream - obstacle.tree, obstacle.tree - obstacle.upstream
    edits = [edit for edit in index.entry(commit).made.edits if edit.where in where]
    if obstacle.needs and obstacle.needs == obstacle.place:
        # The tree lacks the whole definition, so each commit that shaped these statements counts.
        lines = (line for edit in edits for line in edit.mended)
        forms = (form for line in lines for form in index.forms(line, commit))
        found += [form.added_by for form in forms if form.line.where == obstacle.place]
    elif not (lacked or extra or obstacle.needs):
        # An addition replaces nothing, so it is the statements around it that are in the way.
        beside = {line for edit in edits for line in edit.beside} - survey.holdings.lines
        lacked = frozenset(line.code for line in beside)
    for line in index.lines_like(lacked, where):
        found += index.adding(line, commit)[-1:]
    for line in index.lines_like(extra, where):
        found += [each for each in index.removing(line) if index.precedes(each, commit)][:1]
    commits = {each for each in found if each}
    if survey.picker.port:
        # A port differs mostly by the porter's hand. Only a commit that fits it can cure anything.
        small = (each for each in commits if index.entry(each).made.size <= SMALL)
        commits = {c for c in small if survey.step((), Portion(c)).outcome == PickOutcome.PICKED}
    return sorted(commits, key=index.position)


def picked(survey: Survey, steps: Sequence[Attempt]) -> list[Pick]:
    """Make the picks in earnest, with the accounting and the compiler. Raises `Blocked`."""
    portions = [step.portion for step in steps if not step.is_needless]
    made = iter(survey.picker.series(portions, survey.options))
    return [step.pick if step.pick and step.is_needless else next(made) for step in steps]


@dataclass
class _Search:
    survey: Survey
    named: Sequence[Portion]
    in_earnest: bool
    most: int
    added: dict[Commit, Member] = field(default_factory=dict)
    picks: Sequence[Pick] = ()
    is_reordered: bool = False
    first_stop: Blocked | None = None

    def __post_init__(self) -> None:
        self.index = self.survey.index
        self.trials = 0
        self.tried: set[Portion] = set()

    def members(self, without: Commit | None = None) -> list[Member]:
        added = [member for commit, member in self.added.items() if commit != without]
        found = [*map(Member, self.named), *added]
        if added or self.is_reordered:
            found.sort(key=lambda member: self.index.position(member.commit))
        return found

    def steps(self, without: Commit | None = None) -> Iterator[Attempt]:
        before: list[Portion] = []
        for member in self.members(without):
            step = self.survey.step(before, member.portion)
            yield step
            if step.stop:
                return
            if step.outcome == PickOutcome.PICKED:
                before.append(member.portion)

    def stop(self, without: Commit | None = None) -> Blocked | None:
        return next((step.stop for step in self.steps(without) if step.stop), None)

    def _pick_in_earnest(self) -> Blocked | None:
        try:
            self.picks = picked(self.survey, list(self.steps()))
        except Blocked as stop:
            return stop
        return None

    def _weight(self, commit: Commit) -> int:
        """Count the statements of a commit, and of those that it is likely to bring."""
        brought = {commit, *self.survey.footing(commit)} - self.added.keys()
        return sum(self.index.entries[each].made.size + 1 for each in brought)

    def _fits(self, commits: Collection[Commit]) -> bool:
        """A small commit is worth a trial whatever its footing, as tokens often merge without."""
        large = (each for each in commits if self.index.entries[each].made.size > SMALL)
        brought = {*self.added, *commits}.union(*map(self.survey.footing, large))
        brought -= {portion.commit for portion in self.named}
        size = sum(self.index.entries[each].made.size for each in brought)
        return len(brought) <= self.most and size <= _MOST_STATEMENTS

    def _checks_alone(self, obstacle: Obstacle, commits: Iterable[Commit]) -> Iterator[Portion]:
        """Offer just the corrected check of a fix, for when the fix as a whole does not apply.

        No other kind of edit is taken alone, as it may go with the commit's edits elsewhere.
        """
        for commit in commits if obstacle.is_dependence else ():
            for where, code in corrected_checks(self.index.entries[commit], obstacle.tree):
                if where in obstacle.where:
                    yield Portion(commit, only=(statement_name(where, code),))

    def _next_best(self, stop: Blocked) -> tuple[dict[Commit, Member], str]:
        """Choose one more commit for each obstacle, or say why there is none."""
        found: dict[Commit, Member] = {}
        too_many = "rests on too many or too large commits"
        present = {member.commit for member in self.members()}
        for obstacle in stop.obstacles:
            absent = [c for c in causes(self.survey, obstacle, stop.commit) if c not in present]
            untried = [each for each in absent if Portion(each) not in self.tried]
            fitting = sorted((each for each in untried if self._fits([each])), key=self._weight)
            given_up = (each for each in absent if each not in fitting)
            checks = (
                each for each in self._checks_alone(obstacle, given_up) if each not in self.tried
            )
            choices = [*checks, *map(Portion, fitting)]
            if absent and not choices and found.keys().isdisjoint(absent):
                return {}, too_many if untried else "does not apply"
            if choices and found.keys().isdisjoint(each.commit for each in choices):
                best = choices[0]
                found[best.commit] = Member(best, Role.NEEDED, stop.commit, obstacle.place)
        whole = [commit for commit, member in found.items() if not member.portion.only]
        return (found, "does not apply") if self._fits(whole) else ({}, too_many)

    def _give_up(self, commit: Commit) -> None:
        """Drop a commit that was only a guess, and all that joined for its sake."""
        del self.added[commit]
        for member in [member for member in self.added.values() if member.of == commit]:
            self.tried.discard(member.portion)
            self._give_up(member.commit)

    def _prune(self, guesses: Iterable[Commit]) -> None:
        for commit in sorted(guesses, key=self.index.position, reverse=True):
            if commit in self.added and not self.stop(without=commit):
                self.tried.discard(self.added[commit].portion)
                owner = self.added.pop(commit).of
                for member in [each for each in self.added.values() if each.of == commit]:
                    self.added[member.commit] = replace(member, of=owner)

    def _cure(self, stop: Blocked | None) -> tuple[Blocked | None, str]:
        """Add earlier commits until the series merges. If it never does, say where and why."""
        known, first, why_not = dict(self.added), stop, ""
        while stop:
            self.trials += 1
            fresh, problem = self._next_best(stop)
            if self.trials > _MOST_TRIALS:
                why_not = why_not or f"{_MOST_TRIALS} trials found no series"
            elif fresh:
                self.added |= fresh
                self.tried |= {member.portion for member in fresh.values()}
                stop = self.stop()
                continue
            else:
                needed = ", which it needs," if stop.commit in self.added else ""
                why_not = why_not or f"{stop.commit.hash[:12]}{needed} {problem}"
                if stop.commit in self.added and self.added[stop.commit].role == Role.NEEDED:
                    self._give_up(stop.commit)
                    stop = self.stop() or first
                    continue
            self.added = known
            return first, why_not
        return None, ""

    def _following(self) -> Iterator[tuple[Commit, LaterAs, Commit]]:
        """Give each later fix of a member that the tree does not have, with that member."""
        for step in self.steps():
            if step.outcome in (PickOutcome.IN_TREE, PickOutcome.NOT_AFFECTED):
                continue
            for later, link in later_fixes(self.index, step.portion):
                yield later, link, step.portion.commit

    def _add_later_fixes(self) -> bool:
        before, present = len(self.added), {member.commit for member in self.members()}
        for later, link, mended in list(self._following()):
            if link != LaterAs.NEAR and later not in present:
                self.added.setdefault(later, Member(Portion(later), Role(link), mended))
        return len(self.added) > before

    def _grow(self) -> tuple[Blocked | None, str]:
        """Add commits until the series is whole. If it never is, say where it stops and why.

        1. Add earlier commits until every member merges as text, and drop the needless ones.
        2. Add the members' later fixes. If there are any, start again.
        3. Make the picks in earnest. If the judge objects, start again from its errors.
        """
        by_compiler: Blocked | None = None
        while True:
            known = set(self.added)
            stop, why_not = self._cure(by_compiler or self.stop())
            if stop:
                self._add_later_fixes()
                return stop, why_not
            # What only the compiler asked for cannot be shown needless by merging.
            self._prune(() if by_compiler else self.added.keys() - known)
            by_compiler = None
            if self._add_later_fixes():
                too_many = f"with its later fixes, it needs more than {self.most} others"
                if len(self.added) > self.most and self.most < MOST_COMMITS:
                    return None, too_many
                if len(self.added) > self.most and (stop := self.stop()):
                    return stop, too_many
                continue
            if self.in_earnest:
                by_compiler = self._pick_in_earnest()
            if not by_compiler:
                return None, ""
            if not self.added and not self.first_stop:
                self.first_stop = by_compiler

    def run(self) -> PickSeries:
        stops = (step.stop_of_whole or step.stop for step in self.steps())
        self.first_stop = next(filter(None, stops), None)
        self.is_reordered = bool(self.stop())  # they may only have been named in the wrong order
        stop, why_not = self._grow()
        if why_not and not stop:
            return PickSeries((), {}, why_not=why_not)  # a short search, which has merged enough
        steps = {step.portion.commit: step for step in self.steps()}
        members = [
            replace(member, portion=steps[member.commit].portion)
            if member.commit in steps
            else member
            for member in self.members()
            if member.role == Role.NAMED
            or member.commit not in steps
            or steps[member.commit].outcome in (PickOutcome.PICKED, None)
        ]
        near = {later for later, _, _ in self._following()} - steps.keys() - self.added.keys()
        ordered = sorted(near, key=self.index.position)
        taken = {member.commit for member in members}
        picks = [pick for pick in self.picks if pick.commit in taken]
        return PickSeries(members, steps, picks, self.first_stop, stop, why_not, ordered)


def find_series(
    survey: Survey, named: Sequence[Portion], *, in_earnest: bool = False, most: int = MOST_COMMITS
) -> PickSeries:
    """With `in_earnest`, the series is also fitted and judged, and an error may add to it."""
    return _Search(survey, named, in_earnest, most).run()
