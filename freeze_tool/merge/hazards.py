"""Reasons to distrust a change that merges cleanly.

    base     n = read(p);  use(n);  close(p);
    left     n = read(p);  count++;  use(n);  close(p);
    right    n = read(p);  use(n);  close(p);  count++;

The two edits do not touch, but the merged code would count twice. Each function in `_CHECKS` looks
for one such hazard, and the first that finds one makes the change a conflict.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from freeze_tool.csource.items import tokens_of
from freeze_tool.csource.statements import code_of
from freeze_tool.merge import dependence, guards, signatures
from freeze_tool.merge.evidence import Evidence, occurrences
from freeze_tool.merge.outline import Outline, block_diff, code, nesting
from freeze_tool.merge.site import Site
from freeze_tool.merge.verdicts import Cause, Problem
from freeze_tool.support.linediff import Hunk

_NEXT_BRANCH = ("# else", "# elif")


def _conditionals(side: Outline, start: int, end: int) -> list[list[int]]:
    """List where the directives stand, for each whole conditional in a stretch."""
    found, unclosed = [], []
    for at in range(start, end):
        key = side.keys[at]
        if not key.startswith("# "):
            continue
        if nesting(key) > 0:
            unclosed.append([at])
        elif unclosed and key.startswith(_NEXT_BRANCH):
            unclosed[-1].append(at)
        elif unclosed and nesting(key) < 0:
            found.append([*unclosed.pop(), at])
    return found


def _places(site: Site, hunk: Hunk) -> list[int]:
    """Find where the diff puts the statements that place a change."""
    return [site.counterpart(at) or site.position(at) for at in site.anchors(hunk)]


def _new_branches(site: Site, hunk: Hunk) -> list[range]:
    """List the branches of a conditional around a change, if the right side added an `#else`."""
    was, now = site.base.keys[slice(*site.span[:2])], site.right.keys[slice(*site.span[2:])]
    before, after = (sum(key.startswith(_NEXT_BRANCH) for key in keys) for keys in (was, now))
    if after <= before:
        return []
    added = {at for theirs in site.theirs for at in range(theirs.new_start, theirs.new_end)}
    places = _places(site, hunk)
    for directives in _conditionals(site.right, *site.span[2:]):
        first, *between, last = directives
        if added.intersection(between) and any(first < at < last for at in places):
            return [range(above + 1, below) for above, below in pairwise(directives)]
    return []


def _occurrences(wanted: Sequence[str], side: Outline, start: int, end: int) -> list[range]:
    """Find where these statements follow one another, comments and braces aside."""
    code = {
        at: code_of(side.statements[at])
        for at in range(start, end)
        if side.statements[at].kind != "comment"
    }
    places = [at for at, text in code.items() if len(text) > 1]
    runs = (places[first : first + len(wanted)] for first in range(len(places)))
    return [range(run[0], run[-1] + 1) for run in runs if [code[at] for at in run] == wanted]


def _repeats(site: Site, hunk: Hunk) -> list[range]:
    """List each copy of a change's anchors with the room around it, if they have multiplied."""
    anchors = [code_of(site.base.statements[at]) for at in site.anchors(hunk)]
    if not anchors:
        return []
    now = _occurrences(anchors, site.right, *site.span[2:])
    if len(now) <= max(1, len(_occurrences(anchors, site.base, *site.span[:2]))):
        return []
    starts = [site.span.new_start, *(each.stop for each in now[:-1])]
    ends = [*(each.start for each in now[1:]), site.span.new_end]
    return list(map(range, starts, ends))


def copied(site: Site, hunk: Hunk) -> Problem | None:
    """Find code that a function had once, and now has several times.

        base     n = read(p);  use(n);
        left     n = read(p);  if (!n) return;  use(n);
        right    #if FAST  n = read(p);  use(n);  #else  n = slow_read(p);  use(n);  #endif

    A diff pairs the base with one branch, and the test would be lost wherever the other is built.
    So each copy gets a conflict, since an answer reaches only as far as its own conflict.
    """
    if site.definition is None:
        return None
    if branches := _new_branches(site, hunk):
        opening = site.right.statements[branches[0].start - 1].text.strip().partition("\n")[0]
        return Problem(Cause.NEW_BRANCH, (opening,))
    if found := _repeats(site, hunk):
        return Problem(Cause.REPEATED, (str(len(found)),))
    return None


def _narrowed(site: Site, stretch: range) -> Site:
    """Match one stretch of the right side with the part of the base that it resembles."""
    span = site.span._replace(new_start=stretch.start, new_end=stretch.stop)
    theirs = block_diff(site.base.keys, site.right.keys, span)
    # What differs at either end is the rest of the function.
    if theirs and theirs[0].start == span.start:
        first = theirs.pop(0)
        span = span._replace(start=first.end, new_start=first.new_end)
    if theirs and theirs[-1].end == span.end:
        last = theirs.pop()
        span = span._replace(end=last.start, new_end=last.new_start)
    return replace(site, span=span, theirs=theirs)


def other_copies(site: Site, hunk: Hunk) -> list[Site]:
    """Make a site of each copy that has a change's place, but for the one that the diff chose."""
    if site.definition is None:
        return []
    places = _places(site, hunk)
    stretches = _new_branches(site, hunk) or _repeats(site, hunk)
    sites = [_narrowed(site, each) for each in stretches if not set(each).intersection(places)]
    return [each for each in sites if each.span.start <= hunk.start and hunk.end <= each.span.end]


def _return_differs(site: Site, evidence: Evidence, hunk: Hunk) -> Problem | None:
    """Find a new `return` that would not mean there what it meant on the left."""
    old, new = evidence.home(hunk), site.definition
    if old is None or new is None:
        return None
    known = code(evidence.old(hunk))
    gained = [statement for statement in evidence.new(hunk) if code_of(statement) not in known]
    if not guards.may_return(tuple(tokens_of(gained)), evidence.lineage):
        return None
    if guards.returns_alike(old, new, site.destination.relation, evidence.lineage):
        return None
    return Problem(Cause.RETURN_DIFFERS, (new.name,))


def _added_elsewhere(site: Site, evidence: Evidence, hunk: Hunk) -> Problem | None:
    """Find added lines that the right side adds too, at another place in the definition."""
    if site.definition is None or hunk.start < hunk.end:
        return None
    before = site.base.statements[site.span.start : site.span.end]
    sides = evidence.new(hunk), before, site.right.body(site.definition)
    added, was, now = ([key for key in code(side) if len(key) > 1] for side in sides)
    if added and occurrences(added, now) > occurrences(added, was):
        return Problem(Cause.ADDED_ELSEWHERE)
    return None


def _has_copies(site: Site, _evidence: Evidence, hunk: Hunk) -> Problem | None:
    return copied(site, hunk)


_CHECKS = (_return_differs, _added_elsewhere, _has_copies)
_OF_DEPENDENCE = (signatures.changed_signature, dependence.exit_between, dependence.shared_variable)


def first(site: Site, evidence: Evidence, hunks: Sequence[Hunk]) -> Problem | None:
    """Find why these changes may be wrong at a site, though their text merges there.

    A check sees the left side's change in `evidence` and the right side's edits in `site.theirs`.
    The other files of the base and of the right side are in `evidence.lineage`.
    """
    of_code = [hunk for hunk in hunks if not evidence.is_comment_only(hunk)]
    checks = (*_CHECKS, *(_OF_DEPENDENCE if evidence.tests_dependence else ()))
    found = (check(site, evidence, hunk) for hunk in of_code for check in checks)
    problems = list(filter(None, found))
    plain = next((problem for problem in problems if not problem.meetings), None)
    return plain or Problem.of(meeting for each in problems for meeting in each.meetings)
