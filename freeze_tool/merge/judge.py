"""Whether upstream already has a kernel change, or has removed what it edited."""

from collections.abc import Sequence
from functools import cached_property, lru_cache

from freeze_tool.csource import items, lexer
from freeze_tool.csource.statements import Statement, atoms, code_of, keys, statements
from freeze_tool.merge.regions import patched
from freeze_tool.merge.tokens import Statements, similarity
from freeze_tool.support import linediff
from freeze_tool.support.linediff import Hunk
from freeze_tool.support.text import Tree, line_at


@lru_cache(maxsize=256)
def differences(old: str, new: str) -> Sequence[Hunk]:
    return [] if old == new else linediff.hunks(keys(old), keys(new))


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


def _occurrences(part: Sequence[str], whole: Sequence[str]) -> int:
    text, wanted = (f"\2{chr(2).join(words)}\2" for words in (whole, part))
    found, at = 0, text.find(wanted)
    while at >= 0:
        found, at = found + 1, text.find(wanted, at + 1)
    return found


def is_contained(base: str, kernel: str, hunk: Hunk, other: str) -> bool:
    """Whether `other` makes the kernel's token edits, among its own, at the same place."""
    b, k, r = statements(base), statements(kernel), statements(other)
    start, end = max(0, hunk.start - 2), min(len(b), hunk.end + 2)
    near = [h for h in differences(base, other) if h.start <= end and start <= h.end]
    if not near:
        return False
    start, end = min(start, near[0].start), max(end, near[-1].end)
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
        return _occurrences(part, theirs) - _occurrences(part, was)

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


def has_same_function(base: str, kernel: str, hunk: Hunk, other: str) -> bool:
    """Whether `other` has the whole function as the kernel has it, however the diffs align."""
    old, new = (
        statements(base)[hunk.start : hunk.end],
        statements(kernel)[hunk.new_start : hunk.new_end],
    )
    names = {
        items.name_at(text, s.start) for text, some in ((base, old), (kernel, new)) for s in some
    }
    if len(names) != 1 or code(old) == code(new):
        return False

    def bodies(text: str) -> list[list[str]]:
        found = (i for i in items.items(text) if i.kind == "function" and i.name in names)
        return [code(statements(text[item.start : item.end])) for item in found]

    return [] != bodies(kernel) == bodies(other) != bodies(base)


class Arrivals:
    """What is new in the target, to tell code that is gone from code that has moved."""

    def __init__(self, base: Tree, target: Tree) -> None:
        self.base, self.target = base, target

    def _added(self, path: str) -> list[Statement]:
        new = statements(self.target[path])
        hunks = differences(self.base.get(path, ""), self.target[path])
        return [s for h in hunks for s in new[h.new_start : h.new_end] if s.kind != "comment"]

    @cached_property
    def _everywhere(self) -> list[tuple[str, Statement]]:
        return [(path, statement) for path in self.target for statement in self._added(path)]

    def _names(self, name: str) -> bool:
        return any(name in t and name in lexer.words(t) for t in self.target.values())

    def elsewhere(self, edited: Statements) -> str:
        """Where something much like one of these statements now stands, if anywhere."""
        for statement in edited:
            names = set(lexer.IDENTIFIER.findall(code_of(statement)))
            for path, other in self._everywhere if names else ():
                shared = sum(name in other.key for name in names)
                if shared * 2 > len(names) and similarity(statement, other) >= 0.8:
                    return f"{path}:{line_at(self.target[path], other.start)}"
        return ""

    def is_gone(self, path: str, hunk: Hunk, theirs: Sequence[Hunk]) -> bool:
        """Whether upstream deleted all that the hunk edits, with nothing in its place."""
        base = self.base.get(path, "")
        b, t = statements(base), statements(self.target.get(path, ""))
        # An insertion edits nothing, so it goes only with the statements on both sides.
        start, end = (
            (hunk.start, hunk.end)
            if code(b[hunk.start : hunk.end])
            else (hunk.start - 1, hunk.end + 1)
        )
        cover = next((h for h in theirs if h.start <= start and end <= h.end), None)
        edited = [statement for statement in b[max(0, start) : end] if statement.kind != "comment"]
        if cover is None or not edited or self.elsewhere(edited):
            return False
        owners = {items.name_at(base, statement.start) for statement in edited}
        vanished = all(name and not self._names(name) for name in owners)
        replaced = bool(code(t[cover.new_start : cover.new_end]))
        return vanished if replaced or start != hunk.start else True

    def repeats(self, path: str, kernel: str, hunk: Hunk) -> bool:
        """Whether upstream adds the same statements to the same function, at another place."""
        added = statements(kernel)[hunk.new_start : hunk.new_end]
        wanted = [key for key in code(added) if len(key) > 1]
        if hunk.start < hunk.end or not wanted or path not in self.target:
            return False
        owner = items.name_at(kernel, added[0].start)
        there = [s for s in self._added(path) if items.name_at(self.target[path], s.start) == owner]
        return bool(_occurrences(wanted, [key for key in code(there) if len(key) > 1]))
