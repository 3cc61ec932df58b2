"""The three-way merge inside one match.

    base     n = read(p);  use(p, n);
    left     n = read(p);  if (!n) return;  use(p, n);
    right    n = read(p, 0);  use(p, n);

The left side's test goes between the statements that its neighbours became. Had the right side replaced
either of them, or put a statement of its own there, nothing would say where the test belongs.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from freeze_tool.csource import lexer
from freeze_tool.csource.statements import Statement, join, keys
from freeze_tool.merge import copies, hazards, inert
from freeze_tool.merge.blocks import split_blocks
from freeze_tool.merge.evidence import Evidence
from freeze_tool.merge.judge import code
from freeze_tool.merge.outline import aligned
from freeze_tool.merge.regions import Region, patched, regions
from freeze_tool.merge.site import Site, is_telling
from freeze_tool.merge.tokens import refined
from freeze_tool.merge.verdicts import (
    VERDICT_OF,
    Cause,
    Destination,
    Problem,
    Relation,
    Verdict,
    Why,
)
from freeze_tool.merge.weave import Part, weave
from freeze_tool.support.linediff import Hunk, Pair


@dataclass(frozen=True)
class Outcome:
    """What one site makes of one or more neighbouring changes."""

    hunks: Sequence[Hunk]
    why: Why
    destination: Destination | None = None
    span: tuple[int, int] = (0, 0)
    """The statements of the destination's file that are replaced."""
    parts: Sequence[Part] = ()
    sides: tuple[str, str, str] = ("", "", "")
    """Of a conflict: the base's text, the left side's and the right side's."""
    problem: Problem | None = None
    ref: str = ""
    vanished: tuple[str, ...] = ()


def _overlap(one: Hunk, other: Hunk) -> bool:
    return one.start < other.end and other.start < one.end


def _around(hunks: Sequence[Hunk]) -> Hunk:
    first, last = min(hunks), max(hunks)
    return Hunk(first.start, last.end, first.new_start, last.new_end)


@dataclass
class SiteMerge:
    site: Site
    evidence: Evidence

    def run(self, pending: Sequence[Hunk], explained: Sequence[Hunk]) -> Iterator[Outcome]:
        """`explained` are the right side's own changes, which a conflict shows on the left side's side."""
        outcomes = list(self._each(pending, explained))
        for run in split_blocks(
            self.evidence.base.keys, self.evidence.left.keys, [*pending, *explained]
        ):
            outcomes = self._all_or_nothing(run, outcomes, explained)
        yield from outcomes
        for outcome in outcomes:
            if outcome.why == Why.UNSETTLED:
                yield from self._in_other_copies(outcome, explained)

    def _in_other_copies(self, conflict: Outcome, explained: Sequence[Hunk]) -> Iterator[Outcome]:
        """The same conflict, wherever else the function now has its code."""
        whole = _around(conflict.hunks)
        ours = sorted([*conflict.hunks, *(hunk for hunk in explained if _overlap(hunk, whole))])
        problem = copies.problem(self.site, whole)
        for site in copies.others(self.site, whole):
            there = SiteMerge(site, self.evidence)
            region = next(each for each in there._regions([whole]) if each.ours)
            other = there._conflict(replace(region, ours=ours), conflict.hunks, problem)
            if other.span[1] <= conflict.span[0] or conflict.span[1] <= other.span[0]:
                yield other

    def _each(self, pending: Sequence[Hunk], explained: Sequence[Hunk]) -> Iterator[Outcome]:
        unmade = []
        for hunk in pending:
            if self.evidence.makes_same_test(self.site, hunk):
                yield Outcome([hunk], Why.SAME_TEST)
            elif self._has(hunk):
                yield Outcome([hunk], Why.SAME_EDIT)
            else:
                unmade.append(hunk)
        for region in self._regions([*unmade, *explained]):
            if hunks := [hunk for hunk in region.ours if hunk in unmade]:
                yield from self._region(region, hunks)

    def _all_or_nothing(
        self, ends: Sequence[Hunk], outcomes: Sequence[Outcome], explained: Sequence[Hunk]
    ) -> list[Outcome]:
        """The hunks with the two `ends` of a block share one fate, or are one conflict."""
        fates = [VERDICT_OF[each.why] for each in outcomes if set(each.hunks) & set(ends)]
        if set(ends) & set(explained):
            fates.append(Verdict.SAME)
        if len(fates) == 1 or (len(set(fates)) == 1 and Verdict.CONFLICT not in fates):
            return list(outcomes)
        every = sorted({*explained, *(hunk for each in outcomes for hunk in each.hunks)})
        block = _around(ends)
        # An outcome that this conflict replaces, such as another block's, comes into it whole.
        wholes = [block, *(_around(each.hunks) for each in outcomes), *every]
        region = next(r for r in self._regions(wholes) if block in r.ours)
        region.ours = [hunk for hunk in every if hunk in region.ours]
        hunks = [hunk for hunk in region.ours if hunk not in explained]
        rest = [each for each in outcomes if not set(each.hunks) & set(hunks)]
        return [*rest, self._conflict(region, hunks, self.site.doubt or self._what_happened(hunks))]

    def _has(self, hunk: Hunk) -> bool:
        evidence = self.evidence
        if evidence.added(hunk) or evidence.removed(hunk):
            return False
        return evidence.is_made(self.site, hunk)

    def _regions(self, ours: Sequence[Hunk]) -> list[Region]:
        """Each as small as can be, so that a resolution outlives the right side's edits beside it."""
        steps = {step for hunk in ours for step in self.site.steps(hunk.start, hunk.end)}
        edits_comments = any(s.kind == "comment" for hunk in ours for s in self.evidence.new(hunk))

        def matters(step: Hunk) -> bool:
            if any(_overlap(step, hunk) for hunk in ours):
                return True
            old = self.site.base.statements[step.start : step.end]
            new = self.site.right.statements[step.new_start : step.new_end]
            return not isinstance(step, Pair) and (edits_comments or bool(code([*old, *new])))

        return regions(ours, list(filter(matters, steps)))

    def _span(self, region: Region) -> tuple[int, int]:
        """The region's statements in the right side."""
        if region.theirs:
            start = region.theirs[0].new_start - (region.theirs[0].start - region.start)
        else:
            start = self.site.position(region.start)
        growth = sum(h.new_end - h.new_start - (h.end - h.start) for h in region.theirs)
        return start, start + region.end - region.start + growth

    def _merge(self, region: Region, hunks: Sequence[Hunk]) -> list[Part] | None:
        base, left = self.evidence.base, self.evidence.left
        may_pair = aligned(base, left).may_pair
        sides = base.statements, left.statements, self.site.right.statements
        steps = [step for hunk in hunks for step in refined(*sides[:2], hunk, may_pair)]
        names = lexer.names(join(s.text for hunk in hunks for s in self.evidence.new(hunk)))
        definition = self.site.definition
        is_apart = all(map(self.evidence.added, hunks)) and all(
            map(self.site.replaces_definitions, region.theirs)
        )

        def is_inert(statement: Statement) -> bool:
            # A new definition does not depend on its neighbours. A field does: that is the layout.
            if definition is None or definition.kind != "function":
                return is_apart
            return inert.is_inert(statement, names, self.evidence.lineage)

        return weave(sides, replace(region, ours=steps), self._span(region)[0], is_inert)

    def _without_a_place(self, hunk: Hunk) -> Outcome | None:
        if self.evidence.rewords_comment(hunk):
            return Outcome([hunk], Why.COMMENT_REWRITTEN)
        names = () if self.site.doubt else self.evidence.vanished(self.site, hunk)
        return Outcome([hunk], Why.STATEMENT_GONE, vanished=names) if names else None

    def _region(self, region: Region, hunks: Sequence[Hunk]) -> Iterator[Outcome]:
        site, span = self.site, self._span(region)
        parts = self._merge(region, hunks)
        if parts is None:
            failing = [hunk for hunk in hunks if self._merge(region, [hunk]) is None]
            dropped = list(filter(None, map(self._without_a_place, failing)))
            yield from dropped
            hunks = [hunk for hunk in hunks if not any(hunk in each.hunks for each in dropped)]
            if not hunks:
                return
            parts = self._merge(region, hunks)
        if parts is not None and keys(join(p.text for p in parts)) == site.right.keys[slice(*span)]:
            if place := next(filter(None, map(self.evidence.survivor, hunks)), ""):
                yield self._conflict(region, hunks, Problem(Cause.STILL_THERE, (place,)))
            else:
                yield Outcome(hunks, Why.SAME_EDIT)
        elif site.doubt or parts is None:
            yield self._conflict(region, hunks, site.doubt or self._what_happened(hunks))
        elif problem := hazards.first(site, self.evidence, hunks):
            yield self._conflict(region, hunks, problem)
        else:
            is_near = any(site.steps(hunk.start, hunk.end) for hunk in hunks)
            why = Why.MERGED_BY_TOKENS if is_near else Why.APPLIES
            yield Outcome(hunks, why, site.destination, span, parts)

    def _what_happened(self, hunks: Sequence[Hunk]) -> Problem:
        site, to = self.site, self.site.destination
        if to.relation != Relation.SAME:
            return Problem(Cause.BOTH_CHANGED_ELSEWHERE, (to.name, to.path))
        if problem := copies.problem(site, _around(hunks)):
            return problem
        place = next(filter(None, (self.evidence.moved_to(site, hunk) for hunk in hunks)), "")
        return Problem(Cause.MOVED_AWAY, (place,)) if place else Problem(Cause.BOTH_CHANGED)

    def _conflict(self, region: Region, hunks: Sequence[Hunk], problem: Problem | None) -> Outcome:
        base, left, span = self.evidence.base, self.evidence.left, self._span(region)
        # A statement that the right side moved is settled at its new place, or it would be there twice.
        (first, *others) = region.ours
        is_one_statement = not others and first.end - first.start == 1
        at = self.site.moved_within(first.start) if is_one_statement else None
        if at is not None and is_telling(base.statements[first.start]):
            region, span = Region(first.start, first.end, [first]), (at, at + 1)
            problem = self.site.doubt or Problem(Cause.STATEMENT_MOVED)
        ours = patched(base.statements, left.statements, region.ours, region.start, region.end)
        sides = (
            base.text_of(region.start, region.end),
            join(statement.text for statement in ours),
            self.site.right.text_of(*span),
        )
        return Outcome(hunks, Why.UNSETTLED, self.site.destination, span, (), sides, problem)
