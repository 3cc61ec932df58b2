"""Match a stretch of the base with the stretch of the right side that it became.

Such a match is a site, and the left side's changes are merged into sites. It pairs a definition
with one of its successors, or two whole files for what lies between definitions. Every number
counts statements, from the start of its file.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from freeze_tool.csource.statements import Statement
from freeze_tool.merge.outline import (
    Definition,
    Outline,
    aligned,
    block_diff,
    diff,
    refined,
    similarity,
    words,
)
from freeze_tool.merge.verdicts import Destination, Problem
from freeze_tool.support.linediff import Hunk, Pair

_MUCH_ALIKE = 0.8


@lru_cache(maxsize=1 << 14)
def is_telling(statement: Statement) -> bool:
    """Say whether a statement can mark a place. Braces and `#endif` stand everywhere."""
    own = set(words(statement)) - {"else", "endif", "break", "do"}
    return any(word.isidentifier() for word in own)


@dataclass(eq=False)
class Site:
    base: Outline
    right: Outline
    span: Hunk
    theirs: Sequence[Hunk]
    """What the right side changed in it."""
    may_pair: Callable[[int, int], bool]
    destination: Destination
    definition: Definition | None = None
    """The right side's. None for a whole file."""
    doubt: Problem | None = None
    """Why every change here is a conflict."""

    @classmethod
    def of_file(cls, path: str, base: Outline, right: Outline) -> "Site":
        alignment = aligned(base, right)
        span = Hunk(0, len(base.keys), 0, len(right.keys))
        return cls(base, right, span, alignment.hunks, alignment.may_pair, Destination(path, ""))

    @classmethod
    def of_definition(
        cls, base: Outline, old: Definition, right: Outline, new: Definition, to: Destination
    ) -> "Site":
        above = diff(base.keys, right.keys, Hunk(old.top, old.start, new.top, new.start))
        inside = block_diff(base.keys, right.keys, Hunk(old.start, old.end, new.start, new.end))
        span = Hunk(old.top, old.end, new.top, new.end)
        return cls(base, right, span, [*above, *inside], lambda i, j: True, to, new)

    @cached_property
    def _refined(self) -> dict[Hunk, list[Hunk]]:
        return {}

    def steps(self, start: int, end: int) -> list[Hunk]:
        """List the right side's hunks that touch a stretch, with each edited statement apart."""
        found = []
        for hunk in self.theirs:
            if hunk.start <= end and start <= hunk.end:
                if hunk not in self._refined:
                    sides = self.base.statements, self.right.statements
                    self._refined[hunk] = refined(*sides, hunk, self.may_pair)
                found += self._refined[hunk]
        return found

    def position(self, index: int) -> int:
        """Find where the right side is, once past all that it made of the base before `index`."""
        passed = [h for h in (*self.theirs, *self.steps(index, index)) if h.end <= index]
        last = max(passed, key=lambda hunk: (hunk.end, hunk.new_end), default=None)
        if last is None:
            return self.span.new_start + index - self.span.start
        return last.new_end + index - last.end

    def counterpart(self, index: int) -> int | None:
        """Find the statement on the right that one of the base's became."""
        for step in self.steps(index, index):
            if step.start <= index < step.end:
                return step.new_start if isinstance(step, Pair) else None
        return self.position(index)

    def replaces_definitions(self, step: Hunk) -> bool:
        """Say whether a step takes out whole definitions, and puts in nothing but others."""
        sides = (self.base, *step[:2]), (self.right, *step[2:])
        return bool(self.base.within(step.start, step.end)) and all(
            side.owners[at] or side.statements[at].kind == "comment"
            for side, start, end in sides
            for at in range(start, end)
        )

    def moved_within(self, index: int) -> int | None:
        """Find where a statement that lost its place seems to stand in the same definition."""
        if self.definition is None or self.counterpart(index) is not None:
            return None
        steps = (s for s in self.steps(self.span.start, self.span.end) if not isinstance(s, Pair))
        added = [at for step in steps for at in range(step.new_start, step.new_end)]
        old = self.base.statements[index]
        alike = [at for at in added if similarity(old, self.right.statements[at]) >= _MUCH_ALIKE]
        return alike[0] if len(alike) == 1 else None

    def anchors(self, hunk: Hunk) -> list[int]:
        """List the statements that place a change: those that it edits, or lies between."""
        body = range(self.span.start, self.span.end)
        telling = [at for at in body if is_telling(self.base.statements[at])]
        if edited := [at for at in telling if hunk.start <= at < hunk.end]:
            return edited
        # The head of a function stays behind when its body is taken out.
        inside = telling[1:] if self.definition and len(telling) > 1 else telling
        before = [at for at in inside if at < hunk.start]
        return before[-1:] + [at for at in inside if at >= hunk.end][:1]

    def holds(self, hunk: Hunk) -> int:
        """Count the change's anchors that the right side still has here."""
        return sum(self.counterpart(at) is not None for at in self.anchors(hunk))
