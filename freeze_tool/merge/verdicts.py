"""One verdict for each kernel change, from what each of its sites made of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from freeze_tool.csource import items
from freeze_tool.merge.changes import (
    STATUS_OF,
    TARGET,
    Destination,
    LocalChange,
    Relation,
    Status,
    Why,
)
from freeze_tool.merge.evidence import Evidence
from freeze_tool.merge.inside import Outcome
from freeze_tool.merge.outline import outline
from freeze_tool.merge.resolutions import Conflict
from freeze_tool.support.linediff import Hunk
from freeze_tool.support.text import line_at

# What most needs a person's attention speaks for a change that went to several places.
_ORDER = (
    Why.UNSETTLED,
    Why.RESOLUTION,
    Why.PREFERRED,
    Why.DISCARD_LOCAL,
    Why.MERGED_BY_TOKENS,
    Why.APPLIES,
    Why.SAME_TEST,
    Why.SAME_EDIT,
    Why.STATEMENT_GONE,
    Why.DEFINITION_GONE,
    Why.COMMENT_REWRITTEN,
)
_FOLLOWED = {
    Relation.MOVED: "moved to {path}",
    Relation.RENAMED: "renamed to {name}",
    Relation.EXTRACTED: "extracted into {name}",
    Relation.SPLIT: "copied into {name}",
}


@dataclass(frozen=True)
class Settled:
    """An outcome, once the user has had a say."""

    outcome: Outcome
    why: Why
    reason: str = ""
    conflict: str = ""


def _followed(path: str, went_to: Sequence[Destination]) -> list[str]:
    found = []
    for to in went_to:
        if to.relation != Relation.SAME:
            words = _FOLLOWED[to.relation].format(path=to.path, name=to.name)
            is_away = to.path != path and to.relation != Relation.MOVED
            found.append(f"{words} in {to.path}" if is_away else words)
    return [f"follows its code, which upstream {' and '.join(found)}"] if found else []


def _reason(chief: Settled, path: str, went_to: Sequence[Destination]) -> str:
    outcome = chief.outcome
    if STATUS_OF[chief.why] == Status.KEPT:
        notes = ["merged by tokens"] if chief.why == Why.MERGED_BY_TOKENS else []
        return ", ".join([*notes, *_followed(path, went_to)])
    return {
        Why.SAME_EDIT: f"{outcome.ref or TARGET} has it",
        Why.SAME_TEST: f"{TARGET} makes the same test there, with the same outcome",
        Why.DEFINITION_GONE: "what it edited is gone, and has no successor",
        Why.STATEMENT_GONE: f"what it edited is gone, and with it {', '.join(outcome.vanished)}",
        Why.COMMENT_REWRITTEN: "upstream rewrote the lines of this comment",
        Why.DISCARD_LOCAL: "--discard-local",
    }.get(chief.why, chief.reason)


@dataclass
class Reporter:
    """Speaks of one file's changes as the tree has them."""

    evidence: Evidence
    tree_line: Callable[[int], int]

    def _locate(self, hunk: Hunk) -> tuple[int, str]:
        evidence = self.evidence
        line = self.tree_line(evidence.kernel.line(hunk.new_start))
        if home := evidence.home(hunk):
            return line, home.name
        side, some = evidence.kernel, evidence.new(hunk)
        if not some:
            side, some = evidence.base, evidence.old(hunk)
        first = next((statement for statement in some if statement.kind != "comment"), some[0])
        return line, items.name_at(side.text, first.start)

    def conflict(self, outcome: Outcome) -> Conflict:
        of_code = (hunk for hunk in outcome.hunks if not self.evidence.is_comment_only(hunk))
        place = self._locate(next(of_code, outcome.hunks[0]))
        conflict = Conflict(
            self.evidence.path, *place, *outcome.sides, outcome.problem or Conflict.why
        )
        to, target = outcome.destination, self.evidence.lineage.target
        if to is None or to.path not in target:
            return conflict
        return replace(
            conflict, in_target=(to.path, outline(target[to.path]).line(outcome.span[0]))
        )

    def verdict(self, hunk: Hunk, results: Sequence[Settled]) -> LocalChange:
        path, base, kernel = self.evidence.path, self.evidence.base, self.evidence.kernel
        chief = min(results, key=lambda result: _ORDER.index(result.why))
        line, where = self._locate(hunk)
        new = kernel.text_of(hunk.new_start, hunk.new_end)
        last = line - 1
        if new:
            end = kernel.statements[hunk.new_start].start + len(new.rstrip())
            last = self.tree_line(line_at(kernel.text, end))
        landed = (r for r in results if STATUS_OF[r.why] in (Status.KEPT, Status.RESOLVED))
        places = filter(None, (result.outcome.destination for result in landed))
        went_to = tuple(dict.fromkeys(replace(to, name=to.name or where) for to in places))
        status = STATUS_OF[chief.why]
        return LocalChange(
            path,
            line,
            where,
            base.text_of(hunk.start, hunk.end),
            new,
            status,
            _reason(chief, path, went_to),
            self.evidence.is_comment_only(hunk),
            why=chief.why,
            last_line=last,
            base_line=base.line(hunk.start),
            hunk=hunk,
            went_to=went_to,
            ref=(chief.outcome.ref or TARGET) if status == Status.ALREADY_UPSTREAM else "",
            vanished=chief.outcome.vanished,
            conflict=chief.conflict,
        )
