"""Send each of the left side's changes after the code that it changed, and merge it there.

    base     void *get(int n) { return alloc(n); }                          in common.c
    left     void *get(int n) { if (!n) return NULL; return alloc(n); }     in common.c
    right    void *get(int n) { return alloc(n); }                          in alloc.h

The change is inside `get`, so it is merged into the successors of `get` and nowhere else. Only
what lies between definitions, such as an `#include`, is merged by its place in the file.
`FileMerge` chooses the sites of each change, and `SiteMerge` merges at one of them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from freeze_tool.csource import lexer
from freeze_tool.csource.statements import Statement, join, keys
from freeze_tool.merge import dependence, hazards, signatures
from freeze_tool.merge.evidence import Evidence
from freeze_tool.merge.outline import (
    Definition,
    Region,
    aligned,
    code,
    differences,
    edit_at,
    outline,
    patched,
    refined,
    regions,
    split_blocks,
)
from freeze_tool.merge.site import Site, is_telling
from freeze_tool.merge.statements import MergedStatement, is_inert, merge_region
from freeze_tool.merge.successors import Lineage, Successor
from freeze_tool.merge.takeovers import takers
from freeze_tool.merge.verdicts import (
    RIGHT,
    VERDICT_OF,
    Cause,
    Destination,
    Edit,
    Problem,
    Relation,
    Side,
    Verdict,
    Why,
)
from freeze_tool.support.linediff import Hunk, Pair


@dataclass(frozen=True)
class SiteOutcome:
    """What one site makes of one or more neighbouring changes."""

    hunks: Sequence[Hunk]
    why: Why
    destination: Destination | None = None
    span: tuple[int, int] = (0, 0)
    """The statements of the destination's file that are replaced."""
    parts: Sequence[MergedStatement] = ()
    sides: tuple[str, str, str] = ("", "", "")
    """The base's text, the left side's and the right side's, if it is a conflict."""
    problem: Problem | None = None
    ref: str = ""
    vanished: tuple[str, ...] = ()
    alongside: tuple[Edit, ...] = ()


def _cause(outcome: SiteOutcome) -> Cause | None:
    return outcome.problem.cause if outcome.problem else None


def _only_meetings(outcomes: Sequence[SiteOutcome]) -> Problem | None:
    """Join the problems of some outcomes, if each is one of edits that depend on each other."""
    problems = [outcome.problem for outcome in outcomes if outcome.problem]
    if not all(problem.meetings for problem in problems):
        return None
    return Problem.of(meeting for problem in problems for meeting in problem.meetings)


def at_new_uses(outcome: SiteOutcome, lineage: Lineage) -> Iterator[SiteOutcome]:
    """Repeat a conflict over the left side's signature at each use that the right side adds.

    Whoever keeps the signature has to adapt those, and an answer reaches only its own conflict.
    """
    for meeting in outcome.problem.meetings if outcome.problem else ():
        if (meeting.cause, meeting.actor) != (Cause.SIGNATURE_CHANGED, Side.LEFT):
            continue
        for path, use in signatures.new_uses(lineage, meeting.name):
            right = outline(lineage.right[path])
            if right.lines(path, use.start, use.end) == meeting.right.new:
                owner, text = right.owners[use.start], right.text_of(use.start, use.end)
                yield replace(
                    outcome,
                    destination=Destination(path, owner.name if owner else ""),
                    span=(use.start, use.end),
                    sides=("", text, text),
                    problem=Problem.of([meeting]),
                )


def _is_linked(definition: Definition) -> bool:
    """Say whether this is a function that would clash with a namesake in any other source."""
    head = definition.code.partition(f"{definition.name} (")[0].lower()
    return definition.kind == "function" and "static" not in head and "inline" not in head


def _overlap(one: Hunk, other: Hunk) -> bool:
    return one.start < other.end and other.start < one.end


def _around(hunks: Sequence[Hunk]) -> Hunk:
    first, last = min(hunks), max(hunks)
    return Hunk(first.start, last.end, first.new_start, last.new_end)


@dataclass
class SiteMerge:
    """The three-way merge inside one site.

        base     n = read(p);  use(p, n);
        left     n = read(p);  if (!n) return;  use(p, n);
        right    n = read(p);  use(p, n, 0);

    The test goes between the statements that its neighbours became. Had the right side replaced
    either of them, or put a statement of its own there, nothing would say where the test belongs.
    """

    site: Site
    evidence: Evidence

    def run(self, pending: Sequence[Hunk], explained: Sequence[Hunk]) -> Iterator[SiteOutcome]:
        """Merge the `pending` changes. The `explained` ones are only shown in conflicts."""
        outcomes = list(self._each(pending, explained))
        for run in split_blocks(
            self.evidence.base.keys, self.evidence.left.keys, [*pending, *explained]
        ):
            outcomes = self._all_or_nothing(run, outcomes, explained)
        yield from self._with_whole_pairs(outcomes, explained)
        for outcome in outcomes:
            if outcome.why == Why.UNSETTLED:
                yield from self._in_other_copies(outcome, explained)

    def _in_other_copies(
        self, conflict: SiteOutcome, explained: Sequence[Hunk]
    ) -> Iterator[SiteOutcome]:
        """Repeat a conflict wherever else the function now has its code."""
        whole = _around(conflict.hunks)
        ours = sorted([*conflict.hunks, *(hunk for hunk in explained if _overlap(hunk, whole))])
        problem = hazards.copied(self.site, whole)
        for site in hazards.other_copies(self.site, whole):
            there = SiteMerge(site, self.evidence)
            region = next(each for each in there._regions([whole]) if each.ours)
            other = there._conflict(replace(region, ours=ours), conflict.hunks, problem)
            if other.span[1] <= conflict.span[0] or conflict.span[1] <= other.span[0]:
                yield other

    def _each(self, pending: Sequence[Hunk], explained: Sequence[Hunk]) -> Iterator[SiteOutcome]:
        unmade = []
        for hunk in pending:
            if self.evidence.makes_same_test(self.site, hunk):
                yield SiteOutcome([hunk], Why.SAME_TEST)
            elif self._has(hunk):
                yield SiteOutcome([hunk], Why.SAME_EDIT)
            else:
                unmade.append(hunk)
        for region in self._regions([*unmade, *explained]):
            if hunks := [hunk for hunk in region.ours if hunk in unmade]:
                yield from self._region(region, hunks)

    def _all_or_nothing(
        self, ends: Sequence[Hunk], outcomes: Sequence[SiteOutcome], explained: Sequence[Hunk]
    ) -> list[SiteOutcome]:
        """Make one conflict of the hunks with the two `ends` of a block, unless they fare alike."""
        fates = [VERDICT_OF[each.why] for each in outcomes if set(each.hunks) & set(ends)]
        if set(ends) & set(explained):
            fates.append(Verdict.SAME)
        if len(fates) == 1 or (len(set(fates)) == 1 and Verdict.CONFLICT not in fates):
            return list(outcomes)
        region, hunks = self._region_around(_around(ends), outcomes, explained)
        rest = [each for each in outcomes if not set(each.hunks) & set(hunks)]
        problem = _only_meetings([each for each in outcomes if each not in rest])
        problem = problem or self.site.doubt or self._what_happened(hunks)
        return [*rest, self._conflict(region, hunks, problem)]

    def _region_around(
        self, stretch: Hunk, outcomes: Sequence[SiteOutcome], explained: Sequence[Hunk]
    ) -> tuple[Region, list[Hunk]]:
        """Find the region of one conflict over a stretch of the base, and the changes in it."""
        every = sorted({*explained, *(hunk for each in outcomes for hunk in each.hunks)})
        # An outcome that this conflict replaces, such as another block's, comes into it whole.
        wholes = [stretch, *(_around(each.hunks) for each in outcomes), *every]
        region = next(r for r in self._regions(wholes) if stretch in r.ours)
        region.ours = [hunk for hunk in every if hunk in region.ours]
        return region, [hunk for hunk in region.ours if hunk not in explained]

    def _with_whole_pairs(
        self, outcomes: list[SiteOutcome], explained: Sequence[Hunk]
    ) -> list[SiteOutcome]:
        """Make one conflict of a pair and the exit inside it, so that an answer can mend any part.

        A conflict of another kind is never taken in, since users have stored its key.
        """
        for outcome in [each for each in outcomes if each.problem]:
            if outcome not in outcomes or _cause(outcome) != Cause.EXIT_BETWEEN:
                continue
            each = [dependence.stretch_of_pairs(self.site, self.evidence, h) for h in outcome.hunks]
            stretch = Hunk(min(s.start for s in each), max(s.end for s in each), 0, 0)
            region, hunks = self._region_around(stretch, outcomes, explained)
            inside = [other for other in outcomes if set(other.hunks) & set(hunks)]
            if problem := _only_meetings([outcome, *inside]):
                rest = [other for other in outcomes if other not in inside]
                outcomes = [*rest, self._conflict(region, hunks, problem)]
        return outcomes

    def _has(self, hunk: Hunk) -> bool:
        evidence = self.evidence
        if evidence.added(hunk) or evidence.removed(hunk):
            return False
        return evidence.is_made(self.site, hunk)

    def _regions(self, ours: Sequence[Hunk]) -> list[Region]:
        """Make each region small, so that a resolution outlives later edits beside it."""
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
        """Find a region's statements on the right."""
        if region.theirs:
            start = region.theirs[0].new_start - (region.theirs[0].start - region.start)
        else:
            start = self.site.position(region.start)
        growth = sum(h.new_end - h.new_start - (h.end - h.start) for h in region.theirs)
        return start, start + region.end - region.start + growth

    def _merge(self, region: Region, hunks: Sequence[Hunk]) -> list[MergedStatement] | None:
        base, left = self.evidence.base, self.evidence.left
        may_pair = aligned(base, left).may_pair
        sides = base.statements, left.statements, self.site.right.statements
        steps = [step for hunk in hunks for step in refined(*sides[:2], hunk, may_pair)]
        names = lexer.names(join(s.text for hunk in hunks for s in self.evidence.new(hunk)))
        definition = self.site.definition
        is_apart = all(map(self.evidence.added, hunks)) and all(
            map(self.site.replaces_definitions, region.theirs)
        )

        def can_go_either_way(statement: Statement) -> bool:
            # A new definition does not depend on its neighbours. A field does: that is the layout.
            if definition is None or definition.kind != "function":
                return is_apart
            return is_inert(statement, names, self.evidence.lineage)

        return merge_region(
            sides, replace(region, ours=steps), self._span(region)[0], can_go_either_way
        )

    def _without_a_place(self, hunk: Hunk) -> SiteOutcome | None:
        if self.evidence.rewords_comment(hunk):
            return SiteOutcome([hunk], Why.COMMENT_REWRITTEN)
        names = () if self.site.doubt else self.evidence.vanished(self.site, hunk)
        return SiteOutcome([hunk], Why.STATEMENT_GONE, vanished=names) if names else None

    def _region(self, region: Region, hunks: Sequence[Hunk]) -> Iterator[SiteOutcome]:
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
                yield SiteOutcome(hunks, Why.SAME_EDIT)
        elif site.doubt or parts is None:
            yield self._conflict(region, hunks, site.doubt or self._what_happened(hunks))
        elif problem := hazards.first(site, self.evidence, hunks):
            yield self._conflict(region, hunks, problem)
        else:
            is_near = any(site.steps(hunk.start, hunk.end) for hunk in hunks)
            why = Why.MERGED_BY_TOKENS if is_near else Why.APPLIES
            yield SiteOutcome(
                hunks, why, site.destination, span, parts, alongside=self._their_edits
            )

    @cached_property
    def _their_edits(self) -> tuple[Edit, ...]:
        """List what the right side did to the code of a function, unless the left side did too."""
        site, left = self.site, self.evidence.left
        if site.definition is None or site.definition.kind != "function":
            return ()
        ours = [
            (hunk.start, hunk.end, code(left.statements[hunk.new_start : hunk.new_end]))
            for hunk in differences(site.base.text, left.text)
            if site.span.start <= hunk.start <= site.span.end
        ]
        found = []
        for hunk in site.theirs:
            new = code(site.right.statements[hunk.new_start : hunk.new_end])
            if new != code(self.evidence.old(hunk)) and (hunk.start, hunk.end, new) not in ours:
                paths = self.evidence.path, site.destination.path
                found.append(edit_at(paths, site.base, site.right, hunk))
        return tuple(found)

    def _what_happened(self, hunks: Sequence[Hunk]) -> Problem:
        site, to = self.site, self.site.destination
        if to.relation != Relation.SAME:
            return Problem(Cause.BOTH_CHANGED_ELSEWHERE, (to.name, to.path))
        if problem := hazards.copied(site, _around(hunks)):
            return problem
        place = next(filter(None, (self.evidence.moved_to(site, hunk) for hunk in hunks)), "")
        return Problem(Cause.MOVED_AWAY, (place,)) if place else Problem(Cause.BOTH_CHANGED)

    def _conflict(
        self, region: Region, hunks: Sequence[Hunk], problem: Problem | None
    ) -> SiteOutcome:
        base, left, span = self.evidence.base, self.evidence.left, self._span(region)
        # A statement that has moved is settled at its new place, or it would be there twice.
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
        return SiteOutcome(hunks, Why.UNSETTLED, self.site.destination, span, (), sides, problem)


@dataclass
class FileMerge:
    """Chooses the sites for the changes to one file."""

    evidence: Evidence

    def __post_init__(self) -> None:
        self.path = self.evidence.path
        self.base = self.evidence.base
        self.lineage = self.evidence.lineage
        self._sites: dict[tuple[Definition, Successor], Site] = {}

    @cached_property
    def _whole_file(self) -> Site:
        return Site.of_file(self.path, self.base, outline(self.lineage.right.get(self.path, "")))

    def _site(self, old: Definition, successor: Successor) -> Site:
        if (old, successor) not in self._sites:
            right, new = outline(self.lineage.right[successor.path]), successor.definition
            to = Destination(successor.path, new.name, successor.relation)
            site = Site.of_definition(self.base, old, right, new, to)
            if successor.doubt:
                site.doubt = Problem(successor.doubt, (successor.place,))
            self._sites[old, successor] = site
        return self._sites[old, successor]

    def _owner(self, hunk: Hunk) -> Definition | None:
        """Find the definition that a change must follow."""
        if home := self.evidence.home(hunk):
            return home
        # A removed definition, and a comment above one, go by their place while that has it.
        owner = self.evidence.removed(hunk)
        if self.evidence.is_comment_only(hunk):
            below = (
                d for d in self.base.definitions if d.top <= hunk.start and hunk.end <= d.start
            )
            owner = next(below, None)
        stays = owner in aligned(self.base, self._whole_file.right).partners
        return None if stays or (owner and hunk.start < owner.top) else owner

    def _sites_for(self, hunk: Hunk, owner: Definition) -> list[Site]:
        """Choose those of a definition's successors that a change concerns."""
        sites = [self._site(owner, each) for each in self.lineage.successors(self.path, owner)]
        if self.evidence.rewords_comment(hunk):
            sites = [site for site in sites if not site.doubt]
        # Three kinds: those with its name, those that surely have its code, and those that may.
        named = [s for s in sites if s.destination.relation in (Relation.SAME, Relation.MOVED)]
        heirs = [site for site in sites if site not in named and not site.doubt]
        possible = [s for s in sites if s not in named and s.doubt and s.holds(hunk)]
        if not named and not heirs:
            return possible or sites[:1]
        if not self.evidence.home(hunk):
            return named or heirs

        # A helper shares a statement or two with anything, so it must have more of the change's
        # place than the others do. For a copy, as much is enough.
        best = max(site.holds(hunk) for site in (*named, *heirs))
        doubtful = [
            site
            for site in possible
            if site.holds(hunk) > best
            or (site.destination.relation == Relation.SPLIT and site.holds(hunk) == best)
        ]
        holding = [site for site in named if site.holds(hunk)]
        if heirs and (not holding or any(site.holds(hunk) for site in heirs)):
            # The old name keeps a change only if it kept the very statements too.
            unchanged = [site for site in holding if self._has_as_they_were(site, hunk)]
            return [*unchanged, *heirs, *doubtful]
        return [*holding, *doubtful] or named[:1]

    def _is_same_test(self, hunk: Hunk) -> bool:
        home, added = self.evidence.home(hunk), code(self.evidence.new(hunk))
        if home is None or not added or not added[0].startswith("if (") or self.evidence.old(hunk):
            return False
        if self.evidence.right_has(hunk):
            return False
        sites = self._sites_for(hunk, home)
        return bool(sites) and all(self.evidence.makes_same_test(site, hunk) for site in sites)

    def _has_as_they_were(self, site: Site, hunk: Hunk) -> bool:
        pairs = [(at, site.counterpart(at)) for at in site.anchors(hunk)]
        return all(j is not None and self.base.keys[i] == site.right.keys[j] for i, j in pairs)

    def _rival(self, hunk: Hunk) -> SiteOutcome | None:
        """Judge a definition that the left side adds, if the right side adds it too."""
        ours = self.evidence.added(hunk)
        if ours is None or any(
            ours.name in text and outline(text).named(ours) for text in self.lineage.base.values()
        ):
            return None
        rivals = [
            (path, new)
            for path, new in self.lineage.defining(ours.name)
            if new.kind == ours.kind
            if path == self.path or path.endswith(".h") or (_is_linked(ours) and _is_linked(new))
        ]
        if not rivals:
            return None
        path, theirs = min(
            rivals, key=lambda found: (found[1].code != ours.code, found[0] != self.path)
        )
        if theirs.code == ours.code and path != self.path:
            return SiteOutcome([hunk], Why.SAME_EDIT, ref=RIGHT)
        span = theirs.top, theirs.end
        their_text = outline(self.lineage.right[path]).text_of(*span)
        sides = "", self.evidence.left.text_of(hunk.new_start, hunk.new_end), their_text
        problem = Problem(Cause.BOTH_ADD, (ours.name, path))
        to = Destination(path, ours.name, Relation.SAME if path == self.path else Relation.MOVED)
        return SiteOutcome([hunk], Why.UNSETTLED, to, span, (), sides, problem)

    def _orphan(self, hunk: Hunk, owner: Definition) -> SiteOutcome:
        """Judge a change to a definition that has no successor."""
        is_gone = not self.lineage.successors(self.path, owner)
        if self.evidence.rewords_comment(hunk):
            return SiteOutcome([hunk], Why.DEFINITION_GONE if is_gone else Why.COMMENT_REWRITTEN)
        site = replace(
            self._whole_file,
            span=Hunk(owner.start, owner.end, 0, 0),
            theirs=[Hunk(owner.start, owner.end, 0, 0)],
            definition=owner,
        )
        # A macro call with no semicolon reads as part of the head below it, and may outlive that.
        first, second = owner.tokens[:2]
        names = [owner.name, first] if hunk.start <= owner.start and second == "(" else [owner.name]
        if used := next(filter(self.lineage.mentions, names), ""):
            problem = Problem(Cause.STILL_USED, (used,))
        elif place := self.evidence.moved_to(site, hunk):
            problem = Problem(Cause.MOVED_AWAY, (place,))
        else:
            return SiteOutcome([hunk], Why.DEFINITION_GONE, vanished=(owner.name,))
        # Taking the left side brings the whole definition back, where it stood.
        steps = self._whole_file.steps(owner.start, owner.start)
        at = next((s.new_start for s in steps if s.start <= owner.start < s.end), None)
        at = self._whole_file.position(owner.start) if at is None else at
        if inside := self._whole_file.right.owners[at : at + 1]:
            at = inside[0].start if inside[0] else at
        ours = aligned(self.base, self.evidence.left).partners.get(owner)
        our_text = self.evidence.left.text_of(ours.start, ours.end) if ours else ""
        sides = self.base.text_of(owner.start, owner.end), our_text, ""
        to = Destination(self.path, owner.name)
        return SiteOutcome([hunk], Why.UNSETTLED, to, (at, at), (), sides, problem)

    def outcomes(self, hunks: Sequence[Hunk]) -> Iterator[SiteOutcome]:
        """Yield at least one outcome for each change, and one for each site that it goes to."""
        pending: dict[Site, list[Hunk]] = {}
        explained = []
        orphans: dict[Definition, SiteOutcome] = {}
        for hunk in hunks:
            # This goes first, since it spares reading every ref on the way to the right side.
            if self._is_same_test(hunk):
                yield SiteOutcome([hunk], Why.SAME_TEST)
            elif ref := self.evidence.ref_with(hunk):
                explained.append(hunk)
                yield SiteOutcome([hunk], Why.SAME_EDIT, ref=ref)
            elif rival := self._rival(hunk):
                yield rival
            elif (owner := self._owner(hunk)) is None:
                pending.setdefault(self._whole_file, []).append(hunk)
            elif sites := self._sites_for(hunk, owner):
                for site in sites:
                    pending.setdefault(site, []).append(hunk)
            elif (orphan := self._orphan(hunk, owner)).why != Why.UNSETTLED:
                is_edit = self.evidence.home(hunk) and not self.evidence.is_comment_only(hunk)
                others = list(takers(self.lineage, self.path, owner)) if is_edit else []
                for other in others:
                    pending.setdefault(self._site(owner, other), []).append(hunk)
                if not others:
                    yield orphan
            else:
                # One conflict holds all the changes to the definition.
                earlier = orphans[owner].hunks if owner in orphans else ()
                orphans[owner] = replace(orphan, hunks=[*earlier, hunk])
        yield from orphans.values()
        for site, some in pending.items():
            home = self.evidence.home(some[0])
            beside = [
                h
                for h in explained
                if self.evidence.home(h) is home
                and site.span.start <= h.start
                and h.end <= site.span.end
            ]
            yield from SiteMerge(site, self.evidence).run(some, beside)
