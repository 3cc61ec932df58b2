"""Merging by tokens, where both sides changed the same statements. Any doubt gives None.

    base     copy(dst, src, n);
    kernel   copy(dst, src, min(n, cap));
    target   copy(out, src, n);
    result   copy(out, src, min(n, cap));

Statements are paired up first, so that tokens never move from one statement into another. Two
edits of one statement merge only with an untouched token between them.
"""

from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from typing import NamedTuple

from freeze_tool.csource import lexer
from freeze_tool.csource.statements import Atom, Statement, atoms
from freeze_tool.merge.regions import Region, patched
from freeze_tool.support import linediff
from freeze_tool.support.linediff import Hunk, Pair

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


def _merge_statement(base: Statement, ours: Statement, theirs: Statement) -> str | None:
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


class Part(NamedTuple):
    """One statement of the merged text, with the index of each statement that it is made from."""

    text: str
    kernel: int | None = None
    target: int | None = None


class _Script:
    """What one side did to each statement of the base, and what it put before each."""

    def __init__(self, base: Statements, side: Statements, steps: Sequence[Hunk]) -> None:
        self.side = side
        self.became: dict[int, int | None] = {}
        self.before: dict[int, list[int]] = {}
        self.shaken: set[int] = set()
        """The gaps in and beside code that it removed."""
        for step in steps:
            if isinstance(step, Pair):
                self.became[step.start] = step.new_start
                continue
            self.became |= dict.fromkeys(range(step.start, step.end))
            self.before.setdefault(step.start, []).extend(range(step.new_start, step.new_end))
            if any(statement.kind != "comment" for statement in base[step.start : step.end]):
                self.shaken.update(range(step.start, step.end + 1))

    def code(self, gap: int) -> list[str]:
        added = (self.side[at] for at in self.before.get(gap, []))
        return [statement.key for statement in added if statement.kind != "comment"]


def _merge_gap(gap: int, ours: _Script, theirs: _Script) -> list[Part] | None:
    mine = [Part(ours.side[at].text, kernel=at) for at in ours.before.get(gap, [])]
    other = [Part(theirs.side[at].text, target=at) for at in theirs.before.get(gap, [])]
    our_code, their_code = ours.code(gap), theirs.code(gap)
    if our_code and their_code:
        size = len(their_code)
        if our_code == their_code:
            return other
        # The kernel took upstream's lines, and then put its own above or below them.
        is_backport = their_code in (our_code[:size], our_code[-size:])
        return mine if is_backport and (gap in ours.shaken) == (gap in theirs.shaken) else None
    if (our_code and gap in theirs.shaken) or (their_code and gap in ours.shaken):
        return None
    known = {theirs.side[at].key for at in theirs.before.get(gap, [])}
    fresh = (
        part
        for at, part in zip(ours.before.get(gap, []), mine, strict=True)
        if ours.side[at].key not in known
    )
    return [*other, *fresh]


def _depth(text: str) -> int:
    return lexer.mask(text).count("{") - lexer.mask(text).count("}")


def _braces_add_up(
    sides: tuple[Statements, Statements, Statements], region: Region, merged: Sequence[Part]
) -> bool:
    """Both sides may have removed one block, but each with a different one of its braces."""
    base, span = sides[0], (region.start, region.end)
    was, ours, theirs = (
        _depth("".join(statement.text for statement in patched(base, side, hunks, *span)))
        for side, hunks in zip(sides, ((), region.ours, region.theirs), strict=True)
    )
    depth = _depth("".join(part.text for part in merged))
    return depth == ours + theirs - was or depth == ours == theirs


def merge_tokens(
    sides: tuple[Statements, Statements, Statements], region: Region, at: int
) -> list[Part] | None:
    """The merged statements of a region of refined hunks, which starts `at` in the target."""
    base, kernel, target = sides
    ours, theirs = _Script(base, kernel, region.ours), _Script(base, target, region.theirs)
    result: list[Part] = []
    for index in range(region.start, region.end + 1):
        if (inserted := _merge_gap(index, ours, theirs)) is None:
            return None
        result += inserted
        at += len(theirs.before.get(index, []))
        if index == region.end:
            break
        other = theirs.became.get(index, at)
        at += other is not None
        if index not in ours.became:
            if other is not None:
                result.append(Part(target[other].text, target=other))
            continue
        mine = ours.became[index]
        if mine is not None and other is not None:
            if (text := _merge_statement(base[index], kernel[mine], target[other])) is None:
                return None
            result.append(Part(text, mine, other))
        elif mine is not None or (other is not None and target[other].key != base[index].key):
            return None  # One side removed what the other edited.
    return result if _braces_add_up(sides, region, result) else None
