"""Write an audit out for the terminal, and as JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from freeze_tool.audit.excerpt import excerpt, quoted
from freeze_tool.csource.definitions import Key
from freeze_tool.git.commit import Commit
from freeze_tool.patch.mail import wrap
from freeze_tool.support.linediff import Hunk
from freeze_tool.support.text import count
from freeze_tool.upstream.snapshot import Snapshot
from freeze_tool.vendored.base import Base

# These are the results of an audit: the base, and each change on top of it.


class Upstream(StrEnum):
    LACKS = "lacks"
    SIMILAR = "similar"
    HAS = "has"
    SUPERSEDED = "superseded"
    KERNEL_ONLY = "kernel only"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class AuditedEdit:
    path: str
    line: int
    """In the tree's file; 0 for a whole file, or for something that the tree lacks."""
    old: str
    new: str
    hunk: Hunk | None = None
    """In one of upstream's files, the statements of the base and of the normalised copy."""
    key: Key | None = None
    """In a file that the kernel owns, the item's kind and name."""


@dataclass(frozen=True)
class AuditedChange:
    name: str
    edits: Sequence[AuditedEdit]
    upstream: Upstream
    since: str = ""
    """The first release that has it."""
    note: str = ""
    comment_only: bool = False
    commits: Sequence[Commit] = ()
    clashes: bool = False
    """Upstream has since changed the same lines."""

    @property
    def place(self) -> str:
        first = self.edits[0]
        return f"{first.path}:{first.line}" if first.line else first.path

    @property
    def lines(self) -> list[str]:
        return [line for edit in self.edits for line in excerpt(edit.old, edit.new)]


@dataclass(frozen=True)
class Identity:
    base: Snapshot
    version: str
    """What the tree's header says, if it says."""
    confidence: str
    """One of certain, high, medium and low."""
    why: str
    match: float
    """The percentage of the code that the tree and the base share."""
    found: Base | None = None
    """How the base was found. A copy that was reworked by hand has none."""

    @property
    def described(self) -> str:
        return self.found.described if self.found else self.base.name


@dataclass(frozen=True)
class Audit:
    kernel: str
    identity: Identity
    newest: Snapshot
    behind: Sequence[str]
    """The releases after the tree's."""
    changes: Sequence[AuditedChange]
    notes: Sequence[str]
    """What could not be told, and what was compared with what."""
    has_history: bool


_HEADINGS = {
    Upstream.LACKS: "Upstream lacks these",
    Upstream.SIMILAR: "Upstream has something like these; compare them",
    Upstream.UNKNOWN: "Not known whether upstream has these",
    Upstream.KERNEL_ONLY: "These have no place upstream",
    Upstream.SUPERSEDED: "Upstream has moved on from these",
    Upstream.HAS: "Upstream has these",
}
_EXCERPT_LINES = 6


def _headline(change: AuditedChange) -> str:
    name = ", ".join(filter(None, [change.name, "a comment" if change.comment_only else ""]))
    headline = f"{change.place}: {name}" if name else change.place
    facts = []
    if change.since:
        facts.append(f"in {change.since}")
    if change.note:
        facts.append(change.note)
    if others := {edit.path for edit in change.edits} - {change.edits[0].path}:
        facts.append(f"also {', '.join(sorted(others))}")
    return f"{headline} ({'; '.join(facts)})" if facts else headline


def _change(change: AuditedChange, *, whole: bool) -> Iterator[str]:
    yield wrap(_headline(change), "* ")
    for commit in change.commits:
        yield wrap(
            f'commit {commit.hash[:12]} ("{commit.subject}")' if commit.hash else commit.subject,
            "  ",
            "    ",
        )
    if whole or not (change.comment_only and change.upstream == Upstream.HAS):
        yield from quoted(change.lines, None if whole else _EXCERPT_LINES)


def _facts(audit: Audit) -> Iterator[str]:
    identity, base = audit.identity, audit.identity.base
    if audit.kernel:
        yield f"Tree:        Linux {audit.kernel}"
    yield f"Base:        {identity.described}" + (f" ({base.commit[:12]})" if base.tag else "")
    yield wrap(f"{identity.confidence}. {identity.why}", "Confidence:  ")
    behind = count(len(audit.behind), "release")
    if audit.behind:
        behind += f": {', '.join(audit.behind)}"
    if not identity.version:
        behind = f"unknown. After {base.name}, upstream has {behind}"
    yield wrap(behind, "Behind:      ")
    if identity.version and audit.changes:
        lacked = sum(change.upstream == Upstream.LACKS for change in audit.changes)
        yield f"Changes:     {len(audit.changes)}, of which {audit.newest.name} lacks {lacked}"
    elif identity.version:
        yield "Changes:     none"


def as_text(audit: Audit, *, whole: bool = False) -> str:
    notes = [*audit.notes]
    if audit.identity.version and audit.changes and not audit.has_history:
        notes.append("The tree is not under git, so no kernel commit can be named.")
    blocks = ["\n".join(_facts(audit)), *map(wrap, notes)]
    for status, heading in _HEADINGS.items():
        if some := [change for change in audit.changes if change.upstream == status]:
            title = f"{heading} ({len(some)})"
            body = [line for change in some for line in _change(change, whole=whole)]
            blocks.append("\n".join([title, "=" * len(title), *body]))
    return "\n\n".join(blocks)


def as_json(audit: Audit) -> dict[str, object]:
    identity = audit.identity
    return {
        "kernel": audit.kernel,
        "base": {
            "name": identity.base.name,
            "commit": identity.base.commit,
            "describe": identity.described,
            "unexplained_lines": identity.found.unexplained if identity.found else None,
            "tree_version": (identity.version if identity.base.version else "") or None,
            "confidence": identity.confidence,
            "why": identity.why,
            "match": identity.match,
        },
        "compared_with": audit.newest.name,
        "releases_behind": len(audit.behind),
        "newer_releases": audit.behind,
        "notes": audit.notes,
        "changes": [
            {
                "name": change.name,
                "path": change.edits[0].path,
                "line": change.edits[0].line,
                "upstream": change.upstream,
                "since": change.since or None,
                "note": change.note,
                "comment_only": change.comment_only,
                "commits": [{"hash": c.hash or None, "subject": c.subject} for c in change.commits],
                "edits": [
                    {"path": e.path, "line": e.line, "old": e.old, "new": e.new}
                    for e in change.edits
                ],
            }
            for change in audit.changes
        ],
    }
