"""Find the grounds on which a change may be left out. Without one, it merges or conflicts.

    base     p = alloc(n);
    left     p = alloc(n); if (!p) return NULL;
    right    p = alloc(n); if (!p) return NULL; clear(p);

The left side's edit is contained in the right side's, so taking the right side loses nothing.

    base     void *get(int n) { p = alloc(n); clear(p, n); return p; }
    left     void *get(int n) { p = alloc(n); return p; }
    right    (this file has no `get`)

A diff of the file says that the right side deleted `clear(p, n)` too. That counts only if the
statement is absent from every successor of `get`, and has not merely gone to another file.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from freeze_tool.csource import lexer
from freeze_tool.csource.items import tokens_of
from freeze_tool.csource.statements import Statement, atoms, code_of
from freeze_tool.merge import guards
from freeze_tool.merge.outline import (
    Definition,
    Outline,
    Statements,
    aligned,
    code,
    differences,
    nesting,
    outline,
    patched,
    similarity,
    split_blocks,
)
from freeze_tool.merge.site import Site, is_telling
from freeze_tool.merge.successors import Lineage, elsewhere, still_has
from freeze_tool.merge.verdicts import RIGHT, Destination
from freeze_tool.support import linediff
from freeze_tool.support.linediff import Hunk, Pair
from freeze_tool.support.text import Tree

_REWORDED = 0.7


def _stream(some: Statements, *, comments: bool) -> list[str]:
    """List the tokens, with a mark between statements so that no match straddles their ends."""
    result = ["\1"]
    for statement in some:
        words = [atom.key for atom in atoms(statement.text) if comments or atom.key[0] != "\0"]
        if comments or statement.kind != "comment":
            result += [*words, "\1"]
    return result


def occurrences(part: Sequence[str], whole: Sequence[str]) -> int:
    text, wanted = (f"\2{chr(2).join(words)}\2" for words in (whole, part))
    found, at = 0, text.find(wanted)
    while at >= 0:
        found, at = found + 1, text.find(wanted, at + 1)
    return found


def makes_edit(site: Site, left: Outline, hunk: Hunk) -> bool:
    """Say whether the right side makes a change's token edits at that place, among its own."""
    b, k, r = site.base.statements, left.statements, site.right.statements
    start, end = max(site.span.start, hunk.start - 2), min(site.span.end, hunk.end + 2)
    near = [h for h in site.theirs if h.start <= end and start <= h.end]
    if not near:
        return False
    start, end = min(start, hunk.start, near[0].start), max(end, near[-1].end)
    comments = code(b[hunk.start : hunk.end]) == code(k[hunk.new_start : hunk.new_end])
    was, ours, theirs = (
        _stream(some, comments=comments)
        for some in (
            b[start:end],
            patched(b, k, [hunk], start, end),
            patched(b, r, near, start, end),
        )
    )

    def gained(part: Sequence[str]) -> int:
        return occurrences(part, theirs) - occurrences(part, was)

    whole = _stream(k[hunk.new_start : hunk.new_end], comments=comments)
    removed = _stream(b[hunk.start : hunk.end], comments=comments)
    touching = any(h.start <= hunk.end and hunk.start <= h.end for h in near)
    if (
        touching
        and len(whole) > 1
        and gained(whole) > 0
        and (len(removed) == 1 or gained(removed) < 0)
    ):
        return True
    for edit in linediff.hunks(was, ours):
        # Two tokens on each side tie the edit to its place.
        new = ours[max(0, edit.new_start - 2) : edit.new_end + 2]
        old = was[max(0, edit.start - 2) : edit.end + 2]
        if gained(new) <= 0 or (edit.start < edit.end and gained(old) >= 0):
            return False
    return True


def is_under_new_test(site: Site, left: Outline, hunk: Hunk) -> bool:
    """Say whether the right side has the added code only inside an `if` or loop of its own."""
    added = code(left.statements[hunk.new_start : hunk.new_end])
    if not added or hunk.start < hunk.end:
        return False
    found = []
    for theirs in site.theirs:
        if theirs.start <= hunk.start + 2 and hunk.start - 2 <= theirs.end:
            # A bare block is no condition, and nor is one that the base had in some form.
            known = sum(nesting(key) > 0 for key in site.base.keys[theirs.start : theirs.end])
            is_test: list[bool] = []
            for key in code(site.right.statements[theirs.new_start : theirs.new_end]):
                if key == added[0]:
                    found.append(sum(is_test) > known)
                if nesting(key) > 0:
                    is_test.append(key != "{")
                elif nesting(key) < 0:
                    del is_test[-1:]
    return bool(found) and all(found)


def is_contained(base: str, left: str, hunk: Hunk, other: str) -> bool:
    """Say whether `other` has one of the `differences` from `base` to `left`."""
    return makes_edit(Site.of_file("", outline(base), outline(other)), outline(left), hunk)


def _neighbours(side: Outline, definition: Definition) -> tuple[str, str]:
    names = ["", *(each.name for each in side.definitions), ""]
    at = side.definitions.index(definition)
    return names[at], names[at + 2]


@dataclass(eq=False)
class Evidence:
    """Answers questions about the left side's changes to one file."""

    path: str
    base: Outline
    left: Outline
    lineage: Lineage
    history: Mapping[str, Tree]
    seeks_moves: bool = True
    tests_dependence: bool = True

    def old(self, hunk: Hunk) -> Sequence[Statement]:
        return self.base.statements[hunk.start : hunk.end]

    def new(self, hunk: Hunk) -> Sequence[Statement]:
        return self.left.statements[hunk.new_start : hunk.new_end]

    def is_comment_only(self, hunk: Hunk) -> bool:
        return code(self.old(hunk)) == code(self.new(hunk))

    def rewords_comment(self, hunk: Hunk) -> bool:
        """Say whether a change only edits the base's comments. A new one may be a warning."""
        return self.is_comment_only(hunk) and any(lexer.comments(s.text) for s in self.old(hunk))

    def home(self, hunk: Hunk) -> Definition | None:
        """Find the definition that a change is inside."""
        return aligned(self.base, self.left).homes.get(hunk)

    def added(self, hunk: Hunk) -> Definition | None:
        """Find the definition that a change adds, if it does nothing else."""
        return None if self.old(hunk) or self.home(hunk) else _only(self.left, *hunk[2:])

    def removed(self, hunk: Hunk) -> Definition | None:
        return None if self.new(hunk) or self.home(hunk) else _only(self.base, *hunk[:2])

    @cached_property
    def _block_starts(self) -> dict[Hunk, Hunk]:
        hunks = differences(self.base.text, self.left.text)
        runs = split_blocks(self.base.keys, self.left.keys, hunks)
        return {hunk: run[0] for run in runs for hunk in run[1:]}

    def is_made(self, site: Site, hunk: Hunk) -> bool:
        """Say whether the right side has the effect of a change at this site."""
        # Any `}` is like another, so the end of a block is the right side's only if its start is.
        start = self._block_starts.get(hunk)
        if start and not (site.span.start <= start.start and makes_edit(site, self.left, start)):
            return False
        if not makes_edit(site, self.left, hunk) or is_under_new_test(site, self.left, hunk):
            return False
        return not self.survivor(hunk)

    def right_has(self, hunk: Hunk) -> bool:
        return self._has_edit(hunk, outline(self.lineage.right.get(self.path, "")))

    def ref_with(self, hunk: Hunk) -> str:
        """Name the first version that has a change: the right side, or one on the way to it."""
        for has in (self._has_edit, self._has_definition):
            if has(hunk, outline(self.lineage.right.get(self.path, ""))):
                return RIGHT
            for name, files in self.history.items():
                if (text := files.get(self.path)) and has(hunk, outline(text)):
                    return name
        return ""

    def _has_edit(self, hunk: Hunk, version: Outline) -> bool:
        if self.added(hunk):
            return False
        if gone := self.removed(hunk):
            return not self.left.named(gone) and not version.named(gone) and self._is_gone(gone)
        home = self.home(hunk)
        if home is None:
            site = Site.of_file(self.path, self.base, version)
        elif partner := aligned(self.base, version).partners.get(home):
            site = Site.of_definition(self.base, home, version, partner, Destination("", ""))
        else:
            return False
        return self.is_made(site, hunk)

    def _has_definition(self, hunk: Hunk, version: Outline) -> bool:
        """Say whether a version has the whole definition as the left side has it."""
        home, gone = self.home(hunk), self.removed(hunk)
        if home:
            ours = aligned(self.base, self.left).partners[home]
        elif found := self.added(hunk) or (gone and next(iter(self.left.named(gone)), None)):
            ours = found
        else:
            return False
        same = [theirs for theirs in version.named(ours) if theirs.code == ours.code]
        comments = {statement.key for statement in self.new(hunk) if "\0" in statement.key}
        if not same or not comments <= set(version.keys):
            return False
        if home:
            return not self.is_comment_only(hunk) and all(
                d.code != ours.code for d in self.base.named(ours)
            )
        # The left side moved it. Both halves of that are the right side's, or neither.
        if self.base.named(ours):
            place = _neighbours(self.left, ours)
            return any(_neighbours(version, theirs) == place for theirs in same)
        return True

    def _is_gone(self, old: Definition) -> bool:
        """Say whether a definition has no successor but those that the left side has too."""
        for successor in self.lineage.successors(self.path, old):
            name = successor.definition.name
            is_heir = name == old.name or self.lineage.is_new(name)
            if is_heir and not self.left.named(successor.definition):
                return False
        return True

    def survivor(self, hunk: Hunk) -> str:
        """Say where the right side still has a statement that a change removes, if anywhere."""
        if self.is_comment_only(hunk):
            kept_comments = {statement.key for statement in self.new(hunk)}
            gone = (old for old in self.old(hunk) if old.key not in kept_comments)
            return next(filter(None, (still_has(self.lineage, old) for old in gone)), "")
        home = self.home(hunk)
        if home is None:
            inside = self.base.within(hunk.start, hunk.end)
            return next((each.name for each in inside if not self._is_gone(each)), "")
        taken = list(filter(is_telling, self.old(hunk)))
        if not taken:
            return ""
        ours = self.left.body(aligned(self.base, self.left).partners[home])
        kept, known = Counter(code(ours)), set(code([*ours, *self.base.body(home)]))
        # An edited statement may live on in another copy. A deleted one may be reworded, too.
        is_deletion = not code(self.new(hunk))
        for successor in self.lineage.successors(self.path, home):
            body = outline(self.lineage.right[successor.path]).body(successor.definition)
            there = Counter(code(body))
            fresh = [s for s in body if is_deletion and code_of(s) not in known]
            for old in taken:
                is_back = there[code_of(old)] > kept[code_of(old)]
                if is_back or any(similarity(old, other) >= _REWORDED for other in fresh):
                    return successor.place
        return ""

    def makes_same_test(self, site: Site, hunk: Hunk) -> bool:
        """Say whether a change only adds a test that the right side makes at that place too."""
        home = self.home(hunk)
        if code(self.old(hunk)) or site.definition is None or home is None or site.doubt:
            return False
        above = range(site.span.start, hunk.start)
        previous = [at for at in above if self.base.statements[at].kind != "comment"]
        at = site.counterpart(previous[-1]) if previous else None
        if at is None or not site.steps(previous[-1] + 1, hunk.end + 1):
            return False
        added = tuple(tokens_of(self.new(hunk)))
        following = tuple(tokens_of(site.right.statements[at + 1 : site.span.new_end]))
        if guards.returns_alike(home, site.definition, site.destination.relation, self.lineage):
            return guards.makes_same_test(added, following, self.lineage.bodies)
        return guards.makes_same_test_in_helper(
            added, following, home, site.definition, self.lineage
        )

    def vanished(self, site: Site, hunk: Hunk) -> tuple[str, ...]:
        """List the names that went when the right side removed just what a change edits.

        A statement that was moved or reworded leaves its names behind, so they are the proof.
        """
        old, new = code(self.old(hunk)), code(self.new(hunk))
        steps = [
            s
            for s in site.steps(hunk.start, hunk.end)
            if s.start <= hunk.start and hunk.end <= s.end
        ]
        if not old or len(new) > len(old) or not steps or isinstance(steps[0], Pair):
            return ()
        if code(site.right.statements[steps[0].new_start : steps[0].new_end]):
            return ()
        # A test that the left side put into a condition does not go with that condition.
        gained = Counter(tokens_of(self.new(hunk))) - Counter(tokens_of(self.old(hunk)))
        if not gained.keys().isdisjoint(("||", "&&", "?")) or self.moved_to(site, hunk):
            return ()
        home = self.home(hunk)
        successors = self.lineage.successors(self.path, home) if home else ()
        remaining = {name for successor in successors for name in successor.definition.names}
        if home is None:
            remaining = set(lexer.names(site.right.text))
        found = [set(lexer.IDENTIFIER.findall(lexer.mask(text))) - remaining for text in old]
        return tuple(sorted(set().union(*found))) if all(found) else ()

    def moved_to(self, site: Site, hunk: Hunk) -> str:
        """Say where the code at a change seems to have gone, if anywhere."""
        if not self.seeks_moves:
            return ""
        lost = (at for at in site.anchors(hunk) if site.counterpart(at) is None)
        places = (elsewhere(self.lineage, self.base.statements[at]) for at in lost)
        return next(filter(None, places), "")


def _only(side: Outline, start: int, end: int) -> Definition | None:
    """Find the definition that a stretch consists of, comments aside."""
    found = side.within(start, end)
    if len(found) == 1 and code(side.statements[start:end]) == code(side.body(found[0])):
        return found[0]
    return None
