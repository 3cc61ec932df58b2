"""Merging by tokens, where both sides changed the same statements. Any doubt gives None.

    base     copy(dst, src, n);
    left     copy(dst, src, min(n, cap));
    right    copy(out, src, n);
    result   copy(out, src, min(n, cap));

Statements are paired up first, so that tokens never move from one statement into another. Two
edits of one statement merge only with an untouched token between them.
"""

from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from functools import lru_cache

from freeze_tool.csource.statements import Atom, Statement, atoms
from freeze_tool.support import linediff
from freeze_tool.support.linediff import Hunk

Statements = Sequence[Statement]
_MOST_PAIRS = 2500


@lru_cache(maxsize=1 << 14)
def similarity(one: Statement, other: Statement) -> float:
    if one.kind != other.kind:
        return 0
    a, b = (s.text.split() if s.kind == "comment" else s.key.split(" ") for s in (one, other))
    matcher = SequenceMatcher(None, a, b, autojunk=False)
    return 0 if matcher.quick_ratio() < 0.5 else matcher.ratio()


def refined(
    old: Statements, new: Statements, hunk: Hunk, may_pair: Callable[[int, int], bool]
) -> list[Hunk]:
    """A hunk cut into edited statements, and the runs that are removed or added between them."""
    olds, news = range(hunk.start, hunk.end), range(hunk.new_start, hunk.new_end)
    if sum(may_pair(i, j) for i in olds for j in news) >= _MOST_PAIRS:
        return [hunk]

    def score(i: int, j: int) -> float:
        return similarity(old[i], new[j]) if may_pair(i, j) else 0

    return linediff.paired(hunk, score, 0.5)


def _reach(hunk: Hunk, old: Sequence[str], new: Sequence[str]) -> tuple[int, int]:
    """All the places where an edit could equally be said to be, since tokens repeat."""
    start, end, i, j = hunk.start, hunk.end, hunk.new_start, hunk.new_end
    if start != end and i != j:
        return start, end
    text, low, high = (new, i, j) if start == end else (old, start, end)
    left = right = 0
    while low - left > 0 and text[low - left - 1] == text[high - left - 1]:
        left += 1
    while high + right < len(text) and text[low + right] == text[high + right]:
        right += 1
    return start - left, end + right


def _includes(theirs: Hunk, their_text: Sequence[str], ours: Hunk, text: Sequence[str]) -> bool:
    """Whether their edit is ours, but for tokens beside it that they swap one for one."""
    before, after = ours.start - theirs.start, theirs.end - ours.end
    if before < 0 or after < 0 or len(their_text) != before + len(text) + after:
        return False
    return their_text[before : before + len(text)] == text and (bool(text) or not their_text)


def merge_statement(base: Statement, ours: Statement, theirs: Statement) -> str | None:
    if ours.key in (base.key, theirs.key):
        return theirs.text
    if theirs.key == base.key:
        return ours.text
    sides = [atoms(statement.text) for statement in (base, ours, theirs)]
    b, k, t = ([atom.key for atom in side] for side in sides)
    their_hunks = linediff.hunks(b, t)
    position = {old: new for new, old in linediff.matches(b, t).items()}
    result: list[Atom] = list(sides[2])
    for hunk in reversed(linediff.hunks(b, k)):
        new = k[hunk.new_start : hunk.new_end]
        if any(_includes(h, t[h.new_start : h.new_end], hunk, new) for h in their_hunks):
            continue
        low, high = _reach(hunk, b, k)
        if any(a <= high and low <= z for a, z in (_reach(h, b, t) for h in their_hunks)):
            return None
        at = position.get(hunk.start, len(t))
        result[at : at + hunk.end - hunk.start] = sides[1][hunk.new_start : hunk.new_end]
    tail = theirs.text[sum(len(atom.lead + atom.text) for atom in sides[2]) :]
    for gap in ("", " "):
        text = "".join((atom.lead or gap) + atom.text for atom in result) + tail
        if [atom.key for atom in atoms(text)] == [atom.key for atom in result]:
            return text if not gap or base.kind == "code" else None
    return None
