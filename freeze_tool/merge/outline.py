"""Read a file as definitions and what stands between them, and diff two files that way.

A plain diff aligns whatever looks alike. When one side deletes `one()` and edits `two()`,

    int one(char *p) { n = read(p); return decode1(p, n); }
    int two(char *p) { n = read(p); return decode2(p, n); }

it may well align the body of `one` with the new `two`. Here definitions are paired first, and
statements are aligned only within a pair. Every number counts statements, not lines.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import TypeVar

from freeze_tool.csource import items
from freeze_tool.csource.statements import Statement, code_of, join, statements
from freeze_tool.merge.verdicts import Edit, Lines
from freeze_tool.support import linediff
from freeze_tool.support.linediff import Hunk
from freeze_tool.support.text import is_c, line_at, split_lines

Keys = Sequence[str]
T = TypeVar("T")
_NAMED = ("function", "prototype", "declaration", "macro")
_RENAMED_IN_PLACE = 0.6
_MOST_PAIRS = 2500

Statements = Sequence[Statement]

Tokens = tuple[str, ...]


def nesting(key: str) -> int:
    """Give 1 for a statement that opens a block or a conditional, and -1 for its end."""
    code = key.partition("\0")[0]
    if code.startswith("# "):
        return int(code.startswith("# if")) - int(code.startswith("# endif"))
    return int(code.endswith("{")) - int(code.endswith("}"))


def diff(old: Sequence[Hashable], new: Sequence[Hashable], span: Hunk) -> list[Hunk]:
    """Find the differences within `span`, numbered as in the whole."""
    a, c = span.start, span.new_start
    found = linediff.hunks(old[a : span.end], new[c : span.new_end])
    return [Hunk(a + h.start, a + h.end, c + h.new_start, c + h.new_end) for h in found]


def _left_open(keys: Keys, start: int, end: int) -> int:
    """Count the blocks that a stretch opens and does not close."""
    depth = 0
    for key in keys[start:end]:
        depth = max(0, depth + nesting(key))
    return depth


def _mark_ends(keys: list[str], at: int, blocks: int, mark: str) -> None:
    """Mark the ends of the innermost `blocks` that are open at a place."""
    depth = 0
    for index in range(at, len(keys)):
        depth += nesting(keys[index])
        if depth < 0:
            keys[index] += f"\0{mark}"
            depth, blocks = 0, blocks - 1
        if not blocks:
            return


def marked(old: Keys, new: Keys, hunks: Sequence[Hunk]) -> tuple[list[str], list[str]]:
    """Mark the end of each block whose start the other side lacks, and give both sides."""
    was, now = list(old), list(new)
    for hunk in hunks:
        removed, added = _left_open(old, *hunk[:2]), _left_open(new, *hunk[2:])
        if removed and not added:
            _mark_ends(was, hunk.end, removed, "removed")
        elif added and not removed:
            _mark_ends(now, hunk.new_end, added, "added")
    return was, now


def block_diff(old: Keys, new: Keys, span: Hunk) -> list[Hunk]:
    """Diff as `diff` does, but keep the two ends of a block together.

        old   {  step();  }
        new   {  if (ready) {  step();  }  }

    Every `}` and `#endif` looks the same, so a plain diff may say that the last brace is the new
    one. Whatever the other side adds after `step()` would then land under the test. The end of a
    block is new if its start is, so it is given a mark that matches nothing.
    """
    if old[span.start : span.end] == new[span.new_start : span.new_end]:
        return []
    first = diff(old, new, span)
    if not any(_left_open(old, *hunk[:2]) != _left_open(new, *hunk[2:]) for hunk in first):
        return first
    return diff(*marked(old[: span.end], new[: span.new_end], first), span)


def split_blocks(old: Keys, new: Keys, hunks: Sequence[Hunk]) -> Iterator[list[Hunk]]:
    """Find each run of hunks that balances only as a whole, such as `#if X` and `#endif`."""
    run, depth = [], 0
    for hunk in sorted(hunks):
        gained = sum(map(nesting, new[hunk.new_start : hunk.new_end]))
        if change := gained - sum(map(nesting, old[hunk.start : hunk.end])):
            run.append(hunk)
            depth += change
        if run and not depth:
            yield run
            run = []


@dataclass
class Region:
    """A stretch of the base in which the left side's hunks (ours) meet the right side's."""

    start: int
    end: int
    ours: list[Hunk] = field(default_factory=list)
    theirs: list[Hunk] = field(default_factory=list)


def regions(ours: Sequence[Hunk], theirs: Sequence[Hunk]) -> list[Region]:
    """Gather the hunks that overlap or touch."""
    found: list[Region] = []
    for hunk, is_ours in sorted([*((h, True) for h in ours), *((h, False) for h in theirs)]):
        if not found or hunk.start > found[-1].end:
            found.append(Region(hunk.start, hunk.end))
        found[-1].end = max(found[-1].end, hunk.end)
        (found[-1].ours if is_ours else found[-1].theirs).append(hunk)
    return found


def patched(
    base: Sequence[T], side: Sequence[T], hunks: Sequence[Hunk], start: int, end: int
) -> list[T]:
    """Make these hunks of `side` in `base[start:end]`."""
    result: list[T] = []
    for hunk in hunks:
        result += [*base[start : hunk.start], *side[hunk.new_start : hunk.new_end]]
        start = hunk.end
    return [*result, *base[start:end]]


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
        """Count its pairs of neighbouring words, whatever it is called."""
        return Counter(pairwise("" if word == self.name else word for word in self.words))


def likeness(one: Definition, other: Definition) -> float:
    """Measure how much of their code two definitions share, from 0 to 1."""
    if one.kind != other.kind:
        return 0
    shared = sum(min(one.shape[pair], other.shape[pair]) for pair in one.shape.keys() & other.shape)
    return 2 * shared / max(1, len(one.words) + len(other.words) - 2)


class Outline:
    """The statements and definitions of one version of a file."""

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
        """Give each statement the definition that it is part of, if any."""
        found: list[Definition | None] = [None] * len(self.statements)
        for each in self.definitions:
            found[each.start : each.end] = [each] * (each.end - each.start)
        return found

    @cached_property
    def units(self) -> list[int]:
        """List where each definition starts, and each statement outside one, and then the end."""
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

    def lines(self, path: str, start: int, end: int) -> Lines:
        first, text = self.line(start), self.text_of(start, end).rstrip()
        return Lines(path, first, first + text.count("\n") if text else first - 1, text)


def edit_at(paths: tuple[str, str], old: Outline, new: Outline, hunk: Hunk) -> Edit:
    return Edit(old.lines(paths[0], *hunk[:2]), new.lines(paths[1], *hunk[2:]))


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
        """Say whether one statement can be an edited form of the other."""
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
    """Find the runs of units that have no partner."""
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
    """Cut a run of units after each definition. Give None if it splits a conditional."""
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
    """List the hunks, with each definition that is added or removed in a hunk of its own."""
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


@lru_cache(maxsize=256)
def differences(old: str, new: str) -> Sequence[Hunk]:
    """List the changed statements. No hunk reaches from one definition into another."""
    if old == new or outline(old).keys == outline(new).keys:
        return []
    return separately(aligned(outline(old), outline(new)))


def differences_in(path: str, old: str, new: str) -> Sequence[Hunk]:
    """List the changed statements of a C file, or the changed lines of any other."""
    if is_c(path):
        return differences(old, new)
    return linediff.hunks(split_lines(old), split_lines(new))


def code(some: Statements) -> list[str]:
    """List the code of each statement, leaving out the comments."""
    return [code_of(statement) for statement in some if statement.kind != "comment"]


@lru_cache(maxsize=1 << 14)
def similarity(one: Statement, other: Statement) -> float:
    """Measure how alike two statements are, from 0 to 1."""
    if one.kind != other.kind:
        return 0
    a, b = (s.text.split() if s.kind == "comment" else s.key.split(" ") for s in (one, other))
    matcher = SequenceMatcher(None, a, b, autojunk=False)
    return 0 if matcher.quick_ratio() < 0.5 else matcher.ratio()


def refined(
    old: Statements, new: Statements, hunk: Hunk, may_pair: Callable[[int, int], bool]
) -> list[Hunk]:
    """Cut a hunk into edited statements, and the runs that are removed or added between them."""
    olds, news = range(hunk.start, hunk.end), range(hunk.new_start, hunk.new_end)
    if sum(may_pair(i, j) for i in olds for j in news) >= _MOST_PAIRS:
        return [hunk]

    def score(i: int, j: int) -> float:
        return similarity(old[i], new[j]) if may_pair(i, j) else 0

    return linediff.paired(hunk, score, 0.5)
