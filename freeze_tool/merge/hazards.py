"""Reasons to distrust a change that merges cleanly.

    base     n = read(p);  use(n);  close(p);
    left     n = read(p);  count++;  use(n);  close(p);
    right    n = read(p);  use(n);  close(p);  count++;

The two edits do not touch, but the merged code would count twice. Each function in `_CHECKS` looks
for one such hazard, and the first that finds one makes the change a conflict.
"""

from collections.abc import Sequence

from freeze_tool.csource.items import tokens_of
from freeze_tool.csource.statements import code_of
from freeze_tool.merge import copies, exits
from freeze_tool.merge.evidence import Evidence
from freeze_tool.merge.judge import code, occurrences
from freeze_tool.merge.site import Site
from freeze_tool.merge.verdicts import Cause, Problem
from freeze_tool.support.linediff import Hunk


def _return_differs(site: Site, evidence: Evidence, hunk: Hunk) -> Problem | None:
    """Find a new `return` that would not mean there what it meant on the left."""
    old, new = evidence.home(hunk), site.definition
    if old is None or new is None:
        return None
    known = code(evidence.old(hunk))
    gained = [statement for statement in evidence.new(hunk) if code_of(statement) not in known]
    if not exits.may_return(tuple(tokens_of(gained)), evidence.lineage):
        return None
    if exits.returns_alike(old, new, site.destination.relation, evidence.lineage):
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
    return copies.problem(site, hunk)


_CHECKS = (_return_differs, _added_elsewhere, _has_copies)


def first(site: Site, evidence: Evidence, hunks: Sequence[Hunk]) -> Problem | None:
    """Find why these changes may be wrong at a site, though their text merges there.

    A check sees the left side's change in `evidence` and the right side's edits in `site.theirs`.
    The other files of the base and of the right side are in `evidence.lineage`.
    """
    for hunk in hunks:
        if evidence.is_comment_only(hunk):
            continue
        for check in _CHECKS:
            if problem := check(site, evidence, hunk):
                return problem
    return None
