"""Whether another version of a file makes a change too.

    base     p = alloc(n);
    left     p = alloc(n); if (!p) return NULL;
    right    p = alloc(n); if (!p) return NULL; clear(p);

The left side's edit is contained in the right side's, so taking the right side loses nothing.
"""

from collections.abc import Sequence
from functools import lru_cache

from freeze_tool.csource.statements import atoms, code_of
from freeze_tool.merge.blocks import nesting
from freeze_tool.merge.outline import Outline, aligned, outline, separately
from freeze_tool.merge.regions import patched
from freeze_tool.merge.site import Site
from freeze_tool.merge.tokens import Statements
from freeze_tool.support import linediff
from freeze_tool.support.linediff import Hunk


@lru_cache(maxsize=256)
def differences(old: str, new: str) -> Sequence[Hunk]:
    """The changed statements, in order. No hunk reaches from one definition into another."""
    if old == new or outline(old).keys == outline(new).keys:
        return []
    return separately(aligned(outline(old), outline(new)))


def code(some: Statements) -> list[str]:
    return [code_of(statement) for statement in some if statement.kind != "comment"]


def _stream(some: Statements, *, comments: bool) -> list[str]:
    """Tokens, with a mark between statements so that a match cannot straddle their ends."""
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
    """Whether the site's right makes the left side's token edits, among its own, at that place."""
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
    """Whether the right side has what the left side added only inside an `if` or a loop of its own."""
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
