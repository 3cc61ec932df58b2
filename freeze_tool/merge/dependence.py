"""Find two edits to one function that merge as text, though one changes what the other relies on.

    base     if (n > max) return ERR;   store(n);   n++;
    left     if (n >= max) return ERR;  store(n);   n++;        changes a test of n
    right    if (n > max) return ERR;   n++;        store(n);   moves what sets n

    base     a();  b();
    left     lock();  a();  b();  unlock();
    right    a();  if (failed) return;  b();                    leaves with the lock held

Each side's edits are reduced to the effects that the function gains and loses by them. So a new
name for a variable, or braces around a statement, is no edit of anything else. Both rules treat
the two sides alike, and neither is exact: they err toward a conflict.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from freeze_tool.csource.items import tokens_of
from freeze_tool.merge.effects import Act, Callees, Declared, Effect, FunctionVersion, root
from freeze_tool.merge.evidence import Evidence
from freeze_tool.merge.outline import Definition, aligned, edit_at, nesting, refined
from freeze_tool.merge.site import Site
from freeze_tool.merge.verdicts import Cause, Edit, Meeting, Problem, Side
from freeze_tool.support import linediff
from freeze_tool.support.linediff import Hunk, Pair

_ON_A_VARIABLE = (Act.DECLARES, Act.READS, Act.SETS, Act.TESTS)


@dataclass(frozen=True)
class _Difference:
    """An effect that one side's function has and the base's lacks, or the other way round."""

    effect: Effect
    is_gained: bool
    at: int
    """Its statement: the side's if it is gained, and else the base's."""
    hunk: Hunk
    step: Hunk
    """The part of the hunk that has the statement."""
    is_new_guard: bool = False
    """It is a test that leaves, and stands where the base had no test of that variable."""

    @property
    def place(self) -> float:
        """Say where it stands among the base's statements. An addition is between two."""
        if not self.is_gained:
            return self.at
        return self.step.start if isinstance(self.step, Pair) else self.step.start - 0.5


def _unmatched(effects: Sequence[tuple[int, Effect]], others: Counter[Effect]) -> Iterator[int]:
    """Give the index of each effect for which `others` has no equal left."""
    spare = others.copy()
    for index, (_, effect) in enumerate(effects):
        spare[effect] -= 1
        if spare[effect] < 0:
            yield index


@dataclass
class _Version:
    """What one side made of a function."""

    who: Side
    paths: tuple[str, str]
    """Of the base's file, and of this side's."""
    old: FunctionVersion
    new: FunctionVersion
    hunks: Sequence[Hunk]
    is_renamed: Callable[[str, str], bool]
    """Says whether this side's library has the second name in place of the first."""

    def __post_init__(self) -> None:
        self.new = replace(self.new, old_names=dict(self._renames()))

    @cached_property
    def _steps(self) -> dict[Hunk, list[Hunk]]:
        sides = self.old.side.statements, self.new.side.statements
        return {hunk: refined(*sides, hunk, lambda i, j: True) for hunk in self.hunks}

    def _renames(self) -> Iterator[tuple[str, str]]:
        """Find each name that only takes the place of one of the base's, and give both."""
        before, after = self.old.definition.names, self.new.definition.names
        for step in (s for some in self._steps.values() for s in some if isinstance(s, Pair)):
            was = tokens_of([self.old.side.statements[step.start]])
            now = tokens_of([self.new.side.statements[step.new_start]])
            for edit in linediff.hunks(was, now):
                olds, news = was[edit.start : edit.end], now[edit.new_start : edit.new_end]
                for old, new in zip(olds, news, strict=True) if len(olds) == len(news) else ():
                    is_local = old in self.old.locals and new in self.new.locals
                    is_swapped = old in before - after and new in after - before
                    if is_swapped and (is_local or self.is_renamed(old, new)):
                        yield new, old

    def _in_hunk(self, hunk: Hunk) -> Iterator[_Difference]:
        was = [(at, each) for at in range(*hunk[:2]) for each in self.old.effects(at)]
        now = [(at, each) for at in range(*hunk[2:]) for each in self.new.effects(at)]
        for is_gained, some, others in (True, now, was), (False, was, now):
            function, other = (self.new, self.old) if is_gained else (self.old, self.new)
            span = slice(*hunk[2:]) if is_gained else slice(*hunk[:2])
            is_whole = not sum(map(nesting, function.side.keys[span]))
            exits, other_exits = (sum(e.act is Act.EXITS for _, e in s) for s in (some, others))
            tested = {effect.name for _, effect in others if effect.act is Act.TESTS}
            for index in _unmatched(some, Counter(effect for _, effect in others)):
                at, effect = some[index]
                # Such a test comes or goes with its whole block, and so changes no other.
                is_own_test = effect.act is Act.TESTS and is_whole and effect.name not in tested
                match effect.act:
                    case Act.DECLARES:
                        counts = Declared(effect.name, effect.how) not in other.declarations
                    case Act.EXITS:
                        counts = is_gained and exits > other_exits
                    case Act.READS:
                        counts = is_gained
                    case _:
                        counts = not is_own_test or exits > 0
                if counts:
                    spans = ((s, s[2:] if is_gained else s[:2]) for s in self._steps[hunk])
                    step = next(s for s, (start, end) in spans if start <= at < end)
                    yield _Difference(effect, is_gained, at, hunk, step, is_own_test and is_gained)

    @cached_property
    def differences(self) -> list[_Difference]:
        return [each for hunk in self.hunks for each in self._in_hunk(hunk)]

    def _identity(self, difference: _Difference) -> tuple[Effect, bool, str]:
        """Give what is equal for one difference on both sides, but not for two that look alike."""
        effect, is_gained = difference.effect, difference.is_gained
        is_common = is_gained and effect.act in (Act.READS, Act.CALLS, Act.EXITS)
        return effect, is_gained, self.new.side.keys[difference.at] if is_common else ""

    def beyond(self, other: "_Version") -> list[_Difference]:
        """List the differences that the other side lacks. Both sides have those of a backport."""
        theirs: dict[tuple[Effect, bool, str], list[Hunk]] = defaultdict(list)
        for each in other.differences:
            theirs[other._identity(each)].append(each.hunk)

        def is_shared(each: _Difference) -> bool:
            hunks, ours = theirs[self._identity(each)], each.hunk
            # Any `return -1;` is like another, so only its place tells.
            is_near = any(hunk.start <= ours.end and ours.start <= hunk.end for hunk in hunks)
            return is_near if each.effect.act is Act.EXITS else bool(hunks)

        return [each for each in self.differences if not is_shared(each)]

    def skips(self, leaving: _Difference, place: float) -> bool:
        """Say whether this side's exit jumps over a place of the base."""
        passed = (hunk for hunk in self.hunks if hunk.end <= place + 0.5)
        last = max(passed, default=leaving.hunk)
        return last.new_end + place - last.end < self.new.lands(leaving.at)

    def edit(self, difference: _Difference) -> Edit:
        """Give the lines of a difference. Of a run of statements, only its own is given."""
        step, at = difference.step, difference.at
        if not isinstance(step, Pair):
            step = (
                Hunk(*step[:2], at, at + 1) if difference.is_gained else Hunk(at, at + 1, *step[2:])
            )
        return edit_at(self.paths, self.old.side, self.new.side, step)


def _is_same_variable(changed: str, used: str) -> bool:
    """Say whether they overlap, as a structure and its member do. A pointer has no members."""
    longer, shorter = sorted((changed, used), key=len, reverse=True)
    return longer == shorter or (
        longer.startswith(f"{shorter}.") and "->" not in longer[len(shorter) :]
    )


@dataclass
class _Edits:
    """Both sides' edits to one function."""

    left: _Version
    right: _Version

    @cached_property
    def _own(self) -> dict[Side, list[_Difference]]:
        return {Side.LEFT: self.left.beyond(self.right), Side.RIGHT: self.right.beyond(self.left)}

    @cached_property
    def _locals(self) -> set[str]:
        return self.left.old.locals | self.left.new.locals | self.right.new.locals

    def _meeting(
        self, cause: Cause, name: str, actor: _Version, act: _Difference, other: _Difference
    ) -> Meeting:
        ours, theirs = (act, other) if actor is self.left else (other, act)
        return Meeting(cause, name, actor.who, self.left.edit(ours), self.right.edit(theirs))

    def _disturbs(self, change: _Difference, use: _Difference) -> bool:
        """Say whether one changes how a variable is set or tested, and the other relies on that."""
        act = change.effect.act
        if act is Act.READS or not _is_same_variable(change.effect.name, use.effect.name):
            return False
        if act is Act.DECLARES or use.effect.act is Act.SETS:
            return True
        # A test vouches for a value, so it minds a new one wherever that is set.
        if act is Act.SETS and use.effect.act is not Act.READS:
            return True
        # Code below a new guard sees only values that it could see before. Code above is unguarded.
        if change.is_new_guard:
            return use.place <= change.place
        places = use.place, change.place
        loops = self.left.old.loops
        in_one_loop = any(loop[0] <= min(places) and max(places) <= loop[-1] for loop in loops)
        return change.place <= use.place or in_one_loop

    def by_variable(self, hunk: Hunk) -> Iterator[Meeting]:
        every = [*self._own[Side.LEFT], *self._own[Side.RIGHT]]
        # A name that is neither declared nor set here is a constant or a type.
        variables = self._locals | {root(d.effect.name) for d in every if d.effect.act is Act.SETS}
        ours, theirs = (
            [d for d in some if d.effect.act in _ON_A_VARIABLE and root(d.effect.name) in variables]
            for some in ([d for d in self._own[Side.LEFT] if d.hunk == hunk], self._own[Side.RIGHT])
        )
        for actor, changes, uses in (self.right, theirs, ours), (self.left, ours, theirs):
            for change in changes:
                cause = Cause.TEST_CHANGED if change.effect.act is Act.TESTS else Cause.SET_CHANGED
                for use in (use for use in uses if self._disturbs(change, use)):
                    yield self._meeting(cause, change.effect.name, actor, change, use)

    def _lasts(self, effect: Effect) -> bool:
        """Say whether an effect outlives the function, so that an exit may leave it half done."""
        if effect.act is Act.SETS:
            is_elsewhere = "->" in effect.name or "[]" in effect.name
            return is_elsewhere or root(effect.name) not in self._locals
        return effect.act is Act.CALLS

    def _are_a_pair(self, first: Effect, second: Effect) -> bool:
        if first.act is second.act is Act.SETS and first.name == second.name:
            return True
        return self._lasts(first) and self._lasts(second)

    @cached_property
    def exits(self) -> list[tuple[Hunk, list[Hunk], Meeting]]:
        """List each new exit inside a pair: the base's stretch, and the left side's hunks in it."""
        found = []
        for actor, other in (self.right, self.left), (self.left, self.right):
            halves = self._own[other.who]
            for leaving in (d for d in self._own[actor.who] if d.effect.act is Act.EXITS):
                above = [d for d in halves if d.place <= leaving.place]
                below = [d for d in halves if d.place >= leaving.place]
                pairs = [
                    (first, second)
                    for first in above
                    for second in below
                    if first.place < second.place
                    and self._are_a_pair(first.effect, second.effect)
                    and actor.skips(leaving, second.place)
                ]
                if actor is self.left:
                    pairs = sorted(pairs, key=lambda pair: pair[1].place - pair[0].place)[:1]
                for first, second in pairs:
                    ours = [leaving.hunk] if actor is self.left else [first.hunk, second.hunk]
                    stretch = Hunk(first.step.start, second.step.end, 0, 0)
                    name = leaving.effect.name
                    found += [
                        (
                            stretch,
                            ours,
                            self._meeting(Cause.EXIT_BETWEEN, name, actor, leaving, end),
                        )
                        for end in (first, second)
                    ]
        return found


@lru_cache(maxsize=1)
def _edits(site: Site, evidence: Evidence, home: Definition) -> _Edits | None:
    """Read a site's edits. The changes to one function are judged in a row, so one is kept."""
    if home.kind != "function" or site.definition is None or site.definition.kind != "function":
        return None
    if not site.theirs:
        return None
    lineage, alignment = evidence.lineage, aligned(evidence.base, evidence.left)
    callees = Callees(lineage)
    base = FunctionVersion(evidence.base, home, callees)
    left = _Version(
        Side.LEFT,
        (evidence.path, evidence.path),
        base,
        FunctionVersion(evidence.left, alignment.partners[home], callees),
        [hunk for hunk, owner in alignment.homes.items() if owner is home],
        lambda old, new: lineage.is_renamed(old, new, lineage.left),
    )
    right = _Version(
        Side.RIGHT,
        (evidence.path, site.destination.path),
        base,
        FunctionVersion(site.right, site.definition, callees),
        site.theirs,
        lambda old, new: lineage.is_renamed(old, new, lineage.right),
    )
    return _Edits(left, right)


def _edits_around(site: Site, evidence: Evidence, hunk: Hunk) -> _Edits | None:
    home = evidence.home(hunk)
    return _edits(site, evidence, home) if home else None


def shared_variable(site: Site, evidence: Evidence, hunk: Hunk) -> Problem | None:
    """Find a variable that one side sets or tests otherwise, and that the other's edit uses."""
    edits = _edits_around(site, evidence, hunk)
    return Problem.of(edits.by_variable(hunk)) if edits else None


def exit_between(site: Site, evidence: Evidence, hunk: Hunk) -> Problem | None:
    """Find an exit that one side adds between two of the other's edits."""
    edits = _edits_around(site, evidence, hunk)
    return Problem.of(met for _, ours, met in edits.exits if hunk in ours) if edits else None


def stretch_of_pairs(site: Site, evidence: Evidence, hunk: Hunk) -> Hunk:
    """Find the base's statements from the start to the end of the pairs that a change is in."""
    edits = _edits_around(site, evidence, hunk)
    stretches = [hunk, *(each for each, ours, _ in (edits.exits if edits else ()) if hunk in ours)]
    return Hunk(min(s.start for s in stretches), max(s.end for s in stretches), 0, 0)
