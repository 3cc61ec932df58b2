"""A file as definitions and what stands between them, and a diff that respects both.

A diff of statements aligns whatever looks alike. When the right side deletes `one()` and edits `two()`,

    int one(char *p) { n = read(p); return decode1(p, n); }
    int two(char *p) { n = read(p); return decode2(p, n); }

it may well align the body of `one` with the new `two`. Here definitions are paired first, and
statements are aligned only within a pair.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import pairwise

from freeze_tool.csource import items
from freeze_tool.csource.statements import Statement, code_of, join, statements
from freeze_tool.merge.blocks import block_diff, diff, marked, nesting
from freeze_tool.support import linediff
from freeze_tool.support.linediff import Hunk
from freeze_tool.support.text import line_at

_NAMED = ("function", "prototype", "declaration", "macro")
_RENAMED_IN_PLACE = 0.6

Tokens = tuple[str, ...]


def words(statement: Statement) -> list[str]:
    """Cut a statement into the words by which likeness is measured.

    These are its tokens, except that a string counts by its words, so that a reworded message is
    still alike. Likeness decides how far a conflict reaches, and so the keys that users store.
    """
    return code_of(statement).split()


@dataclass(frozen=True, eq=False)
class Definition:
    """A function, prototype, type, variable or macro. The numbers count statements."""

    kind: str
    name: str
    top: int
    """Where the comment above it starts."""
    start: int
    end: int
    code: str
    parts: Sequence[Statement]
    """The statements that `code` is made of. They leave out comments and directives in a body."""

    @cached_property
    def tokens(self) -> Tokens:
        return tuple(items.tokens_of(self.parts))

    @cached_property
    def words(self) -> list[str]:
        return [word for statement in self.parts for word in words(statement)]

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(word for word in self.words if word.isidentifier())

    @cached_property
    def shape(self) -> Counter[tuple[str, str]]:
        """Its pairs of neighbouring words, whatever it is called."""
        return Counter(pairwise("" if word == self.name else word for word in self.words))


def likeness(one: Definition, other: Definition) -> float:
    """From 0 to 1: how much of their code two definitions share."""
    if one.kind != other.kind:
        return 0
    shared = sum(min(one.shape[pair], other.shape[pair]) for pair in one.shape.keys() & other.shape)
    return 2 * shared / max(1, len(one.words) + len(other.words) - 2)


class Outline:
    def __init__(self, text: str) -> None:
        self.text = text
        self.statements = statements(text)
        self.keys = [statement.key for statement in self.statements]

    @cached_property
    def definitions(self) -> list[Definition]:
        index = {statement.start: at for at, statement in enumerate(self.statements)}
        found = []
        for item in items.items(self.text):
            if item.kind in _NAMED and item.name:
                end = index.get(item.end, len(self.statements))
                while self.statements[end - 1].kind == "comment":
                    end -= 1
                span = index[item.start], index[item.code_start], end
                found.append(Definition(item.kind, item.name, *span, item.code, item.parts))
        return found

    @cached_property
    def owners(self) -> list[Definition | None]:
        """For each statement, the definition that it is part of."""
        found: list[Definition | None] = [None] * len(self.statements)
        for each in self.definitions:
            found[each.start : each.end] = [each] * (each.end - each.start)
        return found

    @cached_property
    def units(self) -> list[int]:
        """Where each definition starts, and each statement outside one, and then the end."""
        starts = [at for at, owner in enumerate(self.owners) if not owner or owner.start == at]
        return [*starts, len(self.statements)]

    def named(self, like: Definition) -> list[Definition]:
        if like.name not in self.text:
            return []
        return [d for d in self.definitions if d.name == like.name and d.kind == like.kind]

    def within(self, start: int, end: int) -> list[Definition]:
        return [each for each in self.definitions if start <= each.start and each.end <= end]

    def body(self, definition: Definition) -> Sequence[Statement]:
        return self.statements[definition.start : definition.end]

    def text_of(self, start: int, end: int) -> str:
        return join(statement.text for statement in self.statements[start:end])

    def line(self, index: int) -> int:
        offset = self.statements[index].start if index < len(self.statements) else len(self.text)
        return line_at(self.text, offset)


@lru_cache(maxsize=512)
def outline(text: str) -> Outline:
    return Outline(text)


@dataclass
class Alignment:
    """Two versions of one file."""

    old: Outline
    new: Outline
    hunks: list[Hunk] = field(default_factory=list)
    partners: dict[Definition, Definition] = field(default_factory=dict)
    """Definitions that stand in the same place."""
    homes: dict[Hunk, Definition] = field(default_factory=dict)
    """For a hunk inside a pair of partners, the old one."""

    def may_pair(self, old: int, new: int) -> bool:
        """Whether one statement can be an edited form of the other."""
        was, now = self.old.owners[old], self.new.owners[new]
        return now is None if was is None else now is not None and self.partners.get(was) is now


def _unit_keys(side: Outline, exact: set[str]) -> list[str]:
    """A definition counts by its name, and by its code too if its name is in `exact`."""
    found = []
    for at in side.units[:-1]:
        if owner := side.owners[at]:
            found.append(f"{owner.kind} {owner.name} ({owner.code if owner.name in exact else ''})")
        else:
            found.append(side.keys[at])
    return found


def _unpaired_units(old: Outline, new: Outline) -> Iterator[Hunk]:
    """Runs of units that have no partner."""
    # A name with a definition in each branch of a conditional does not say which is which.
    counts = [Counter((d.kind, d.name) for d in side.definitions) for side in (old, new)]
    repeated = {name for count in counts for (_, name), times in count.items() if times > 1}
    by_name = _unit_keys(old, set()), _unit_keys(new, set())
    was, now = ({name for _, name in count} for count in counts)

    def renamed(i: int, j: int) -> float:
        one, other = old.owners[old.units[i]], new.owners[new.units[j]]
        if one and other and one.name not in now and other.name not in was:
            return likeness(one, other)
        return 0

    exact = _unit_keys(old, repeated), _unit_keys(new, repeated)
    first = linediff.hunks(*exact)
    by_name = marked(*by_name, first)
    for run in linediff.hunks(*marked(*exact, first)):
        for rest in diff(*by_name, run):
            parts = linediff.paired(rest, renamed, _RENAMED_IN_PLACE)
            yield from (part for part in parts if not isinstance(part, linediff.Pair))


@lru_cache(maxsize=512)
def aligned(old: Outline, new: Outline) -> Alignment:
    result = Alignment(old, new)
    ends = len(old.units) - 1, len(new.units) - 1
    i = j = 0
    for run in [*_unpaired_units(old, new), Hunk(ends[0], ends[0], ends[1], ends[1])]:
        for a, c in zip(old.units[i : run.start], new.units[j : run.new_start], strict=True):
            was, now = old.owners[a], new.owners[c]
            if was and now:
                result.partners[was] = now
                inside = block_diff(
                    old.keys, new.keys, Hunk(was.start, was.end, now.start, now.end)
                )
                result.hunks += inside
                result.homes |= dict.fromkeys(inside, was)
        i, j = run.end, run.new_end
        if run.start < i or run.new_start < j:
            span = old.units[run.start], old.units[i], new.units[run.new_start], new.units[j]
            result.hunks.append(Hunk(*span))
    return result


def _chunks(side: Outline, start: int, end: int) -> list[tuple[int, int]] | None:
    """A run of units, cut after each definition. None if it holds part of a conditional."""
    cuts, depth = [start], 0
    for at in range(start, end):
        owner, key = side.owners[at], side.keys[at]
        if not owner and depth == 0 and key.startswith(("# el", "# endif")):
            return None
        depth += 0 if owner else nesting(key)
        is_last = owner.end == at + 1 if owner else side.statements[at].kind == "directive"
        if depth == 0 and is_last:
            cuts.append(at + 1)
    return None if depth else list(pairwise(dict.fromkeys([*cuts, end])))


def separately(alignment: Alignment) -> list[Hunk]:
    """The hunks, with each definition that is added or removed in a hunk of its own."""
    old, new = alignment.old, alignment.new
    found = []
    for hunk in alignment.hunks:
        removed = added = None
        if hunk not in alignment.homes and (old.within(*hunk[:2]) or new.within(*hunk[2:])):
            removed, added = _chunks(old, *hunk[:2]), _chunks(new, *hunk[2:])
        if removed is None or added is None:
            found.append(hunk)
        else:
            found += [Hunk(*span, hunk.new_start, hunk.new_start) for span in removed]
            found += [Hunk(hunk.end, hunk.end, *span) for span in added]
    return found
