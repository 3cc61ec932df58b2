"""Sending each of the left side's changes to one file after the code that it changed.

    left     void *get(int n) { if (!n) return NULL; return alloc(n); }     in common.c
    right    void *get(int n) { return alloc(n); }                          in alloc.h

The change is inside `get`, so it is merged into the successors of `get` and nowhere else. Only
what lies between definitions, such as an `#include`, is merged by its place in the file.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from freeze_tool.merge.evidence import Evidence
from freeze_tool.merge.inside import Outcome, SiteMerge
from freeze_tool.merge.judge import code
from freeze_tool.merge.outline import Definition, aligned, outline
from freeze_tool.merge.site import Site
from freeze_tool.merge.successors import Successor
from freeze_tool.merge.verdicts import RIGHT, Cause, Destination, Problem, Relation, Why
from freeze_tool.support.linediff import Hunk


@dataclass
class FileMerge:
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
        """The definition that a change must follow."""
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
        """Those of a definition's successors that the change concerns."""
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

    def _rival(self, hunk: Hunk) -> Outcome | None:
        """For a definition that the left side added, and that the right side has in another form."""
        ours = self.evidence.added(hunk)
        if ours is None or any(
            ours.name in text and outline(text).named(ours) for text in self.lineage.base.values()
        ):
            return None
        rivals = [
            (path, new)
            for path, new in self.lineage.defining(ours.name)
            if new.kind == ours.kind and (path == self.path or path.endswith(".h"))
        ]
        if not rivals:
            return None
        path, theirs = min(
            rivals, key=lambda found: (found[1].code != ours.code, found[0] != self.path)
        )
        if theirs.code == ours.code and path != self.path:
            return Outcome([hunk], Why.SAME_EDIT, ref=RIGHT)
        span = theirs.top, theirs.end
        their_text = outline(self.lineage.right[path]).text_of(*span)
        sides = "", self.evidence.left.text_of(hunk.new_start, hunk.new_end), their_text
        problem = Problem(Cause.BOTH_ADD, (ours.name, path))
        to = Destination(path, ours.name, Relation.SAME if path == self.path else Relation.MOVED)
        return Outcome([hunk], Why.UNSETTLED, to, span, (), sides, problem)

    def _orphan(self, hunk: Hunk, owner: Definition) -> Outcome:
        """For a change to a definition that has no successor."""
        is_gone = not self.lineage.successors(self.path, owner)
        if self.evidence.rewords_comment(hunk):
            return Outcome([hunk], Why.DEFINITION_GONE if is_gone else Why.COMMENT_REWRITTEN)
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
            return Outcome([hunk], Why.DEFINITION_GONE, vanished=(owner.name,))
        # Taking the left side's side brings the whole definition back, where it stood.
        steps = self._whole_file.steps(owner.start, owner.start)
        at = next((s.new_start for s in steps if s.start <= owner.start < s.end), None)
        at = self._whole_file.position(owner.start) if at is None else at
        if inside := self._whole_file.right.owners[at : at + 1]:
            at = inside[0].start if inside[0] else at
        ours = aligned(self.base, self.evidence.left).partners.get(owner)
        our_text = self.evidence.left.text_of(ours.start, ours.end) if ours else ""
        sides = self.base.text_of(owner.start, owner.end), our_text, ""
        to = Destination(self.path, owner.name)
        return Outcome([hunk], Why.UNSETTLED, to, (at, at), (), sides, problem)

    def outcomes(self, hunks: Sequence[Hunk]) -> Iterator[Outcome]:
        """At least one for each change, and one for each site that it goes to."""
        pending: dict[Site, list[Hunk]] = {}
        explained = []
        orphans: dict[Definition, Outcome] = {}
        for hunk in hunks:
            # This goes first, since it spares reading every ref on the way to the right side.
            if self._is_same_test(hunk):
                yield Outcome([hunk], Why.SAME_TEST)
            elif ref := self.evidence.ref_with(hunk):
                explained.append(hunk)
                yield Outcome([hunk], Why.SAME_EDIT, ref=ref)
            elif rival := self._rival(hunk):
                yield rival
            elif (owner := self._owner(hunk)) is None:
                pending.setdefault(self._whole_file, []).append(hunk)
            elif sites := self._sites_for(hunk, owner):
                for site in sites:
                    pending.setdefault(site, []).append(hunk)
            elif (orphan := self._orphan(hunk, owner)).why != Why.UNSETTLED:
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
