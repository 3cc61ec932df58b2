"""Describe an update on the terminal, and as JSON."""

from collections import Counter
from dataclasses import asdict

from freeze_tool.support.text import count
from freeze_tool.update import message
from freeze_tool.update.result import Update
from freeze_tool.upstream.snapshot import Signature
from freeze_tool.vendored.base import Base
from freeze_tool.vendored.changes import Status

_HOW = {
    "provenance": "as the tree's history records",
    "version": "the closest state of upstream",
    "content": "the closest state of upstream",
    "given": "as given",
}
_READ_DRIVERS = (
    "The new library also behaves differently in ways that no finding shows. If the tree has "
    "callers of its own, read them against the list at the end of docs/old-kernels.md."
)


def _base_line(base: Base) -> str:
    differ = f"{count(base.unexplained, 'line')} unexplained"
    return f"Base:      {base.described}, {_HOW[base.how]}; {differ}"


def as_text(update: Update, signature: Signature) -> str:
    release, base = update.release, update.base
    lines = [
        f"Release:   {release.name}" + (f" ({release.commit[:12]})" if release.commit else ""),
        f"Signature: {signature.description}",
        _base_line(base) if base else message.NO_BASE,
        *(f"  {line}" for line in update.history),
        *(f"Shape:     {note}" for note in update.vendored.shape.notes),
        *update.judgement.lines(),
    ]
    if update.abi:
        lines.append(f"Exports:   {update.abi}")
    if base:
        tally = Counter(change.status for change in update.local)
        totals = ", ".join(f"{tally[status]} {status}" for status in Status if tally[status])
        lines += ["", f"The kernel's own changes: {totals or 'none'}"]
    elif message.noticed(update).items:
        lines += ["", message.noticed(update).text]
    elif not update.recipe.port:
        lines += ["", _READ_DRIVERS]
    for change in sorted(update.local, key=lambda change: list(Status).index(change.status)):
        notes = ", ".join(filter(None, ["a comment" * change.comment_only, change.reason]))
        lines.append(f"  {change.status:<17}{change.place}" + (f": {notes}" if notes else ""))
    if own := update.wired.own_wrappers:
        lines.append(f"  {'kept':<17}{count(len(own), 'wrapper')} that upstream does not ship")
    if update.borrowing:
        lines += ["", *update.borrowing.summary()]
    if update.adaptations:
        lines += ["", "The kernel's own files:"]
        lines += [f"  {note.path}: {note.what}" for note in update.adaptations]
    if update.options.cleanups and update.recipe.lib.cleanups:
        made, left = update.cleanup.rewrites, count(len(update.cleanup.left), "mapping")
        lines += ["", f"kmap cleanups: {len(made)} made, {left} left (`freeze cleanup` says why)"]
        lines += [f"  {rewrite}" for rewrite in made]
    return "\n".join(lines)


def as_json(update: Update, signature: Signature) -> dict[str, object]:
    base = update.base
    return {
        "release": update.release.name,
        "commit": update.release.commit,
        "kernel_tag": update.vendored.upstream.kernel_tag(update.release) or None,
        "signature": asdict(signature),
        "base": base and base.as_json(),
        "shape": update.vendored.shape.notes,
        "judged": update.judgement.as_json(),
        "files": sorted(update.changes),
        "kernel_changes": [change.as_json() for change in update.local],
        "kernel_wrappers": update.wired.own_wrappers,
        "adaptations": [asdict(note) for note in update.adaptations],
        "from_kernel": update.borrowing and update.borrowing.as_json(),
        "interface": [finding.as_json() for finding in update.abi.types] if update.abi else [],
        "abi": update.abi and update.abi.as_json(),
        "history": update.history,
        "cleanups": update.cleanup.as_json(),
    }
