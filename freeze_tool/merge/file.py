"""The three-way merge of one file."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from freeze_tool.csource import items
from freeze_tool.csource.statements import join, keys, statements
from freeze_tool.merge.changes import STATUS_OF, TARGET, Destination, LocalChange, Status, Why
from freeze_tool.merge.judge import Arrivals, code, differences, has_same_function, is_contained
from freeze_tool.merge.origins import Piece
from freeze_tool.merge.regions import Region, patched, regions
from freeze_tool.merge.resolutions import Conflict, Resolution, Resolutions
from freeze_tool.merge.tokens import Statements, merge_tokens
from freeze_tool.support import linediff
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

    def settle(self, conflict: Conflict) -> tuple[str, Why, str]:
        """The text to use, with the status and the reason to report."""
        saved = self.resolutions.get(conflict.key)
        if saved and saved.take:
            self.used.append(saved)
            side = "the text given" if saved.take == "text" else f"the {saved.take} side"
            return saved.apply(conflict), Why.RESOLUTION, f"conflict {saved.key}: took {side}"
        if self.prefer:
            text = conflict.kernel if self.prefer == "kernel" else conflict.upstream
            return text, Why.PREFERRED, f"conflict {conflict.key}: --prefer {self.prefer}"
        self.conflicts.append(conflict)
        return conflict.upstream, Why.UNSETTLED, conflict.why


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
        self.verdicts: dict[Hunk, LocalChange] = {}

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

    def _record(
        self, hunks: Iterable[Hunk], why: Why, reason: str = "", ref: str = "", conflict: str = ""
    ) -> None:
        b, k, _ = self.sides
        for hunk in hunks:
            old, new = _text(b[hunk.start : hunk.end]), _text(k[hunk.new_start : hunk.new_end])
            line, where = self._locate(hunk)
            last = line - 1
            if new:
                last = self.tree_line(
                    line_at(self.kernel, k[hunk.new_start].start + len(new.rstrip()))
                )
            lands = STATUS_OF[why] in (Status.KEPT, Status.RESOLVED)
            self.verdicts[hunk] = LocalChange(
                self.path,
                line,
                where,
                old,
                new,
                STATUS_OF[why],
                reason,
                self._comment_only(hunk),
                why=why,
                last_line=last,
                base_line=line_at(
                    self.base, b[hunk.start].start if hunk.start < len(b) else len(self.base)
                ),
                went_to=(Destination(self.path, where),) if lands else (),
                ref=ref,
                conflict=conflict,
            )
            self.arbiter.changes.append(self.verdicts[hunk])

    def _is_upstream(self, hunk: Hunk) -> bool:
        for has in (is_contained, has_same_function):
            for name, text in self.between():
                if has(self.base, self.kernel, hunk, text):
                    self._record([hunk], Why.SAME_EDIT, f"{name} has it", ref=name)
                    return True
        return False

    def _is_superseded(self, hunk: Hunk, region: Region) -> bool:
        if self._comment_only(hunk):
            self._record(
                [hunk], Why.COMMENT_REWRITTEN, "upstream rewrote the lines of this comment"
            )
        elif self.arrivals.is_gone(self.path, hunk, region.theirs):
            lives = any(i.name == self._locate(hunk)[1] for i in items.items(self.target))
            self._record(
                [hunk],
                Why.STATEMENT_GONE if lives else Why.DEFINITION_GONE,
                "what it edited is gone",
            )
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
        text, ground, reason = self.arbiter.settle(conflict)
        self._record(pending, ground, reason, conflict=conflict.key)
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
            self._record(pending, Why.SAME_EDIT, "the target has it", ref=TARGET)
            pending = []
        if self.arbiter.discard:
            self._record(pending, Why.DISCARD_LOCAL, "--discard-local")
        if self.arbiter.discard or not pending:
            return [statement.text for statement in theirs]
        if merged is None:
            return [self._conflict(region, pending)]
        if any(self.arrivals.repeats(self.path, self.kernel, hunk) for hunk in pending):
            why = "upstream adds the same lines at another place in this function"
            return [self._conflict(region, pending, why)]
        if not region.theirs:
            self._record(pending, Why.APPLIES)
            return [statement.text for statement in patched(b, k, pending, *span)]
        self._record(pending, Why.MERGED_BY_TOKENS, "merged by tokens")
        return merged

    def run(self) -> str:
        return join(piece.text for piece in self.pieces())

    def pieces(self) -> list[Piece]:
        b, k, t = self.sides
        pieces: list[Piece] = []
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
                pieces.append(Piece(ours.text if old.text == theirs.text else theirs.text, theirs))
            j += (
                region.end - i + sum(h.new_end - h.new_start - h.end + h.start for h in region.ours)
            )
            n += (
                region.end
                - i
                + sum(h.new_end - h.new_start - h.end + h.start for h in region.theirs)
            )
            i = region.end
            pieces += self._pieces(
                region, t[n - len(patched(b, t, region.theirs, region.start, region.end)) : n]
            )
        return pieces

    def _pieces(self, region: Region, theirs: Statements) -> list[Piece]:
        texts = self._region(region)
        live = [self.verdicts[h] for h in region.ours if self.verdicts[h].went_to]
        if not live:
            return [Piece(statement.text, statement) for statement in theirs]
        merged = statements(join(texts))
        same = linediff.matches([s.key for s in theirs], [s.key for s in merged])
        return [
            Piece(s.text, theirs[same[at]]) if at in same else Piece(s.text, None, live[0])
            for at, s in enumerate(merged)
        ]

    def tree_pieces(self) -> list[Piece]:
        b, k, _ = self.sides
        pieces: list[Piece] = []
        done = 0
        for hunk in [*sorted(self.verdicts), Hunk(len(b), len(b), len(k), len(k))]:
            same = zip(k[len(pieces) : hunk.new_start], b[done : hunk.start], strict=True)
            pieces += [Piece(ours.text, old) for ours, old in same]
            pieces += [
                Piece(s.text, None, self.verdicts[hunk]) for s in k[hunk.new_start : hunk.new_end]
            ]
            done = hunk.end
        return pieces
