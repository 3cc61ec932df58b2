"""Putting the two reports right, once this tree's changes have met the other kernel's.

This tree's merge takes the other kernel's changes for upstream's. So it calls a change that both
have "already upstream", and says nothing of one of theirs that lost a conflict.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from freeze_tool.borrow.report import TAG, Borrowing, Fate
from freeze_tool.csource import lexer
from freeze_tool.csource.statements import keys
from freeze_tool.merge.changes import TARGET, LocalChange, Status
from freeze_tool.merge.library import Merged
from freeze_tool.passes.run import Transformed
from freeze_tool.support.errors import Finding


def _effect(change: LocalChange) -> tuple[Counter[str], Counter[str]]:
    """The tokens that it adds and removes, which do not depend on the base."""
    read = keys if change.comment_only else lexer.words
    old, new = Counter(read(change.old)), Counter(read(change.new))
    return new - old, old - new


def _are_alike(ours: LocalChange, theirs: LocalChange) -> bool:
    names = {(theirs.path, theirs.where), *((to.path, to.name) for to in theirs.went_to)}
    (added, removed), (also_added, also_removed) = _effect(ours), _effect(theirs)
    if (added, removed) == (also_added, also_removed) and (ours.path, ours.where) in names:
        return True
    # One tree may have made in two steps what the other made in one.
    new = set(keys(ours.new)) - set(keys(ours.old))
    return (ours.path, ours.where) in names and bool(new) and new <= set(keys(theirs.new))


def _is_whole(tag: str, target: Transformed, merged: Merged) -> bool:
    """Whether the result has every line that one of the other kernel's changes wrote."""
    written = Counter(
        (path, line)
        for path, document in target.documents.items()
        for line, rules in zip(document.source_lines, document.line_rules, strict=True)
        if tag in rules
    )
    paths = {path for path, _ in written}
    held = Counter((p, each.line) for p in paths for each in merged.origins(p) if tag in each.rules)
    return bool(written) and written <= held


def reconciled(
    borrowing: Borrowing, local: Sequence[LocalChange], target: Transformed, merged: Merged
) -> list[LocalChange]:
    """This tree's changes, as they are to be reported. `borrowing` is put right in place."""
    result = list(local)
    for number, theirs in enumerate(borrowing.verdicts):
        borrowed = borrowing.changes[number]
        if borrowed.status not in (Fate.TAKEN, Fate.RESOLVED):
            continue
        for at, ours in enumerate(local):
            if ours.ref == TARGET and _are_alike(ours, theirs):
                reason = f"{borrowing.record.name} has it too"
                result[at] = replace(ours, status=Status.KEPT, reason=reason)
                if borrowed.status == Fate.TAKEN and _effect(ours) == _effect(theirs):
                    borrowed.status, borrowed.reason = Fate.BOTH, ""
            elif ours.status == Status.RESOLVED:
                names = {(to.path, to.name) for to in ours.went_to}
                meets = any((to.path, to.name) in names for to in theirs.went_to)
                if meets and not _is_whole(f"{TAG}{number}", target, merged):
                    borrowed.status = Fate.RESOLVED
                    borrowed.reason = f"against this tree's own change, {ours.reason}"
    return result


def blamed(
    borrowing: Borrowing, findings: Sequence[Finding], target: Transformed
) -> Iterator[Finding]:
    """A finding on a line of the other kernel's names that, and not upstream's line beside it."""
    theirs = {
        (document.source, line): change
        for document in target.documents.values()
        for line, rules in zip(document.source_lines, document.line_rules, strict=True)
        for change in filter(None, map(borrowing.tagged, rules))
    }
    name = borrowing.record.name
    for finding in findings:
        if change := theirs.get((finding.path, finding.line)):
            hint = f"This is at a change of {name}'s. Backport what it needs first."
            yield replace(finding, path=change.path, line=change.line, hint=hint)
        else:
            yield finding
