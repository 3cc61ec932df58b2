"""Code that one function had once, and now has several times.

    base     n = read(p);  use(n);
    left     n = read(p);  if (!n) return;  use(n);
    right    #if FAST  n = read(p);  use(n);  #else  n = slow_read(p);  use(n);  #endif

A diff pairs the base with one branch, and the test would be lost wherever the other is compiled.
So the change is a conflict, and each copy gets one, since an answer only reaches as far as that.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from freeze_tool.csource.statements import code_of
from freeze_tool.merge.blocks import block_diff, nesting
from freeze_tool.merge.outline import Outline
from freeze_tool.merge.site import Site
from freeze_tool.merge.verdicts import Cause, Problem
from freeze_tool.support.linediff import Hunk

_NEXT_BRANCH = ("# else", "# elif")


def _conditionals(side: Outline, start: int, end: int) -> list[list[int]]:
    """For each whole conditional in a stretch, where its directives stand."""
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
    """Where the diff puts the statements that place the change."""
    return [site.counterpart(at) or site.position(at) for at in site.anchors(hunk)]


def _new_branches(site: Site, hunk: Hunk) -> list[range]:
    """The branches of a conditional around the change, if the right side added an `#else` to it."""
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
    """Where these statements follow one another, comments and braces aside."""
    code = {
        at: code_of(side.statements[at])
        for at in range(start, end)
        if side.statements[at].kind != "comment"
    }
    places = [at for at, text in code.items() if len(text) > 1]
    runs = (places[first : first + len(wanted)] for first in range(len(places)))
    return [range(run[0], run[-1] + 1) for run in runs if [code[at] for at in run] == wanted]


def _repeats(site: Site, hunk: Hunk) -> list[range]:
    """If the statements that place the change have multiplied: each, with the room around it."""
    anchors = [code_of(site.base.statements[at]) for at in site.anchors(hunk)]
    if not anchors:
        return []
    now = _occurrences(anchors, site.right, *site.span[2:])
    if len(now) <= max(1, len(_occurrences(anchors, site.base, *site.span[:2]))):
        return []
    starts = [site.span.new_start, *(each.stop for each in now[:-1])]
    ends = [*(each.start for each in now[1:]), site.span.new_end]
    return list(map(range, starts, ends))


def problem(site: Site, hunk: Hunk) -> Problem | None:
    """Why one place may not be enough for the change."""
    if site.definition is None:
        return None
    if branches := _new_branches(site, hunk):
        opening = site.right.statements[branches[0].start - 1].text.strip().partition("\n")[0]
        return Problem(Cause.NEW_BRANCH, (opening,))
    if found := _repeats(site, hunk):
        return Problem(Cause.REPEATED, (str(len(found)),))
    return None


def _narrowed(site: Site, stretch: range) -> Site:
    """The match between one stretch of the right side and the part of the base that it resembles."""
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


def others(site: Site, hunk: Hunk) -> list[Site]:
    """A match for each copy that has the change's place, but for the one that the diff chose."""
    if site.definition is None:
        return []
    places = _places(site, hunk)
    stretches = _new_branches(site, hunk) or _repeats(site, hunk)
    sites = [_narrowed(site, each) for each in stretches if not set(each).intersection(places)]
    return [each for each in sites if each.span.start <= hunk.start and hunk.end <= each.span.end]
