"""The three-way merge of one file."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from freeze_tool.csource import items
from freeze_tool.csource.statements import join, keys, statements
from freeze_tool.merge.changes import LocalChange, Status
from freeze_tool.merge.judge import Arrivals, code, differences, has_same_function, is_contained
from freeze_tool.merge.regions import Region, patched, regions
from freeze_tool.merge.resolutions import Conflict, Resolution, Resolutions
from freeze_tool.merge.tokens import Statements, merge_tokens
from freeze_tool.support.linediff import Hunk
from freeze_tool.support.text import line_at


@dataclass
class Arbiter:
    """Settles conflicts as the user asked, and keeps the record of the whole merge."""

    resolutions: Resolutions = field(default_factory=dict)
    prefer: str | None = None
    discard: bool = False
    changes: list[LocalChange] = field(default_factory=list)
    conflicts: list[Conflict] = field(default_factory=list)
    used: list[Resolution] = field(default_factory=list)

    def settle(self, conflict: Conflict) -> tuple[str, Status, str]:
        """The text to use, with the status and the reason to report."""
        saved = self.resolutions.get(conflict.key)
        if saved and saved.take:
            self.used.append(saved)
            side = "the text given" if saved.take == "text" else f"the {saved.take} side"
            return saved.apply(conflict), Status.RESOLVED, f"conflict {saved.key}: took {side}"
        if self.prefer:
            text = conflict.kernel if self.prefer == "kernel" else conflict.upstream
            return text, Status.RESOLVED, f"conflict {conflict.key}: --prefer {self.prefer}"
        self.conflicts.append(conflict)
        return conflict.upstream, Status.CONFLICT, conflict.why


def _text(some: Statements) -> str:
    return join(statement.text for statement in some)


@dataclass
class FileMerge:
    path: str
    base: str
    kernel: str
    target: str
    arbiter: Arbiter
    arrivals: Arrivals
    between: Callable[[], Iterable[tuple[str, str]]]
    """The name and text of this file in the target and in each ref on the way there."""
    tree_line: Callable[[int], int]
    """Turns a line of `kernel` into the line of the tree's own file."""

    def __post_init__(self) -> None:
        self.sides = statements(self.base), statements(self.kernel), statements(self.target)

    def _locate(self, hunk: Hunk) -> tuple[int, str]:
        b, k, _ = self.sides
        added = k[hunk.new_start : hunk.new_end]
        offset = k[hunk.new_start].start if hunk.new_start < len(k) else len(self.kernel)
        text, some = (self.kernel, added) if added else (self.base, b[hunk.start : hunk.end])
        first = next((s for s in some if s.kind != "comment"), some[0])
        return self.tree_line(line_at(self.kernel, offset)), items.name_at(text, first.start)

    def _comment_only(self, hunk: Hunk) -> bool:
        b, k, _ = self.sides
        return code(b[hunk.start : hunk.end]) == code(k[hunk.new_start : hunk.new_end])

    def _record(self, hunks: Iterable[Hunk], status: Status, reason: str = "") -> None:
        b, k, _ = self.sides
        for hunk in hunks:
            old, new = _text(b[hunk.start : hunk.end]), _text(k[hunk.new_start : hunk.new_end])
            self.arbiter.changes.append(
                LocalChange(
                    self.path,
                    *self._locate(hunk),
                    old,
                    new,
                    status,
                    reason,
                    self._comment_only(hunk),
                )
            )

    def _is_upstream(self, hunk: Hunk) -> bool:
        for has in (is_contained, has_same_function):
            for name, text in self.between():
                if has(self.base, self.kernel, hunk, text):
                    self._record([hunk], Status.ALREADY_UPSTREAM, f"{name} has it")
                    return True
        return False

    def _is_superseded(self, hunk: Hunk, region: Region) -> bool:
        if self._comment_only(hunk):
            self._record([hunk], Status.SUPERSEDED, "upstream rewrote the lines of this comment")
        elif self.arrivals.is_gone(self.path, hunk, region.theirs):
            self._record([hunk], Status.SUPERSEDED, "what it edited is gone")
        else:
            return False
        return True

    def _conflict(self, region: Region, pending: Sequence[Hunk], why: str = "") -> str:
        b, k, t = self.sides
        span = region.start, region.end
        edited = [s for h in pending for s in b[h.start : h.end] if s.kind != "comment"]
        if not why and not code(patched(b, t, region.theirs, *span)):
            moved = self.arrivals.elsewhere(edited)
            why = f"upstream seems to have moved this to {moved}" if moved else ""
        conflict = Conflict(
            self.path,
            *self._locate(pending[0]),
            _text(b[region.start : region.end]),
            _text(patched(b, k, region.ours, *span)),
            _text(patched(b, t, region.theirs, *span)),
            why or Conflict.why,
        )
        text, status, reason = self.arbiter.settle(conflict)
        self._record(pending, status, reason)
        return text

    def _region(self, region: Region) -> list[str]:
        b, k, t = self.sides
        span = region.start, region.end
        pending = [hunk for hunk in region.ours if not self._is_upstream(hunk)]
        merged = merge_tokens(self.sides, *span, pending, region.theirs) if pending else None
        if pending and merged is None:
            pending = [hunk for hunk in pending if not self._is_superseded(hunk, region)]
            merged = merge_tokens(self.sides, *span, pending, region.theirs)
        theirs = patched(b, t, region.theirs, *span)
        if pending and merged is not None and keys(join(merged)) == [s.key for s in theirs]:
            self._record(pending, Status.ALREADY_UPSTREAM, "the target has it")
            pending = []
        if self.arbiter.discard:
            self._record(pending, Status.DISCARDED, "--discard-local")
        if self.arbiter.discard or not pending:
            return [statement.text for statement in theirs]
        if merged is None:
            return [self._conflict(region, pending)]
        if any(self.arrivals.repeats(self.path, self.kernel, hunk) for hunk in pending):
            why = "upstream adds the same lines at another place in this function"
            return [self._conflict(region, pending, why)]
        if not region.theirs:
            self._record(pending, Status.KEPT)
            return [statement.text for statement in patched(b, k, pending, *span)]
        self._record(pending, Status.KEPT, "merged by tokens")
        return merged

    def run(self) -> str:
        b, k, t = self.sides
        pieces: list[str] = []
        i = j = n = 0
        every = regions(differences(self.base, self.kernel), differences(self.base, self.target))
        for region in [*every, Region(len(b), len(b))]:
            # Layout merges three ways too: the tree's bytes stay unless upstream moved them.
            for old, ours, theirs in zip(
                b[i : region.start],
                k[j : j + region.start - i],
                t[n : n + region.start - i],
                strict=True,
            ):
                pieces.append(ours.text if old.text == theirs.text else theirs.text)
            j += (
                region.end - i + sum(h.new_end - h.new_start - h.end + h.start for h in region.ours)
            )
            n += (
                region.end
                - i
                + sum(h.new_end - h.new_start - h.end + h.start for h in region.theirs)
            )
            i = region.end
            pieces += self._region(region)
        return join(pieces)
