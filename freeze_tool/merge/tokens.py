"""Merging by tokens, inside one conflict. Any doubt gives None."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from freeze_tool.csource import lexer
from freeze_tool.csource.statements import Atom, Statement, atoms
from freeze_tool.merge.regions import patched
from freeze_tool.support import linediff
from freeze_tool.support.linediff import Hunk

Statements = Sequence[Statement]


def similarity(one: Statement, other: Statement) -> float:
    if one.kind != other.kind:
        return 0
    a, b = (s.text.split() if s.kind == "comment" else s.key.split(" ") for s in (one, other))
    matcher = SequenceMatcher(None, a, b, autojunk=False)
    return 0 if matcher.quick_ratio() < 0.5 else matcher.ratio()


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


@dataclass
class _Script:
    """What one side did to each statement of the base, and what it put before each."""

    became: dict[int, Statement | None] = field(default_factory=dict)
    before: dict[int, list[Statement]] = field(default_factory=dict)

    def add(self, base: Statements, side: Statements, hunk: Hunk) -> None:
        old, new = range(hunk.start, hunk.end), range(hunk.new_start, hunk.new_end)
        pairs = ((similarity(base[i], side[j]), -i, -j) for i in old for j in new)
        score, i, j = max(pairs, default=(0, 0, 0)) if len(old) * len(new) < 2500 else (0, 0, 0)
        if score < 0.5:
            self.became |= dict.fromkeys(old)
            if new:
                self.before[hunk.start] = [side[j] for j in new]
            return
        self.became[-i] = side[-j]
        self.add(base, side, Hunk(hunk.start, -i, hunk.new_start, -j))
        self.add(base, side, Hunk(1 - i, hunk.end, 1 - j, hunk.new_end))

    def deletes_beside(self, base: Statements, gap: int) -> bool:
        gone = (i for i in (gap - 1, gap) if i in self.became and self.became[i] is None)
        return any(base[i].kind != "comment" for i in gone)


def _code(statements: Statements) -> list[str]:
    return [statement.key for statement in statements if statement.kind != "comment"]


def _merge_gap(base: Statements, gap: int, ours: _Script, theirs: _Script) -> Statements | None:
    mine, other = ours.before.get(gap, []), theirs.before.get(gap, [])
    if _code(mine) and _code(other):
        return other if _code(mine) == _code(other) else None
    if _code(mine) and theirs.deletes_beside(base, gap):
        return None
    if _code(other) and ours.deletes_beside(base, gap):
        return None
    known = {statement.key for statement in other}
    return [*other, *(statement for statement in mine if statement.key not in known)]


def _depth(text: str) -> int:
    return lexer.mask(text).count("{") - lexer.mask(text).count("}")


def merge_tokens(
    sides: tuple[Statements, Statements, Statements],
    start: int,
    end: int,
    our_hunks: Sequence[Hunk],
    their_hunks: Sequence[Hunk],
) -> list[str] | None:
    """The merged statements of `base[start:end]`.

    Statements are paired up first, so that tokens never move from one statement into another.
    """
    base = sides[0]
    ours, theirs = _Script(), _Script()
    for script, side, hunks in ((ours, sides[1], our_hunks), (theirs, sides[2], their_hunks)):
        for hunk in hunks:
            script.add(base, side, hunk)
    result: list[str] = []
    for index in range(start, end + 1):
        if (inserted := _merge_gap(base, index, ours, theirs)) is None:
            return None
        result += [statement.text for statement in inserted]
        if index == end:
            break
        old = base[index]
        mine, other = ours.became.get(index, old), theirs.became.get(index, old)
        if mine and other:
            if (text := _merge_statement(old, mine, other)) is None:
                return None
            result.append(text)
        elif (survivor := mine or other) and survivor.key != old.key:
            return None
    # Both sides may have removed one block, but each with a different one of its braces.
    was, with_ours, with_theirs = (
        _depth("".join(statement.text for statement in patched(base, side, hunks, start, end)))
        for side, hunks in ((base, ()), (sides[1], our_hunks), (sides[2], their_hunks))
    )
    allowed = {with_ours + with_theirs - was, *[with_theirs] * (with_ours == with_theirs)}
    return result if _depth("".join(result)) in allowed else None
