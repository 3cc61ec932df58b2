"""An audit for the terminal, and as JSON."""

from collections import Counter
from collections.abc import Iterator

from freeze_tool.audit.excerpt import quoted
from freeze_tool.audit.model import Audit, Change, Upstream
from freeze_tool.patch.mail import wrap
from freeze_tool.support.text import count

_HEADINGS = {
    Upstream.LACKS: "Upstream lacks these",
    Upstream.SIMILAR: "Upstream has something like these; compare them",
    Upstream.UNKNOWN: "Not known whether upstream has these",
    Upstream.KERNEL_ONLY: "These have no place upstream",
    Upstream.SUPERSEDED: "Upstream has moved on from these",
    Upstream.HAS: "Upstream has these",
}
_EXCERPT_LINES = 6


def _change(change: Change, *, whole: bool) -> Iterator[str]:
    name = ", ".join(filter(None, [change.name, "a comment" * change.comment_only]))
    others = sorted({edit.path for edit in change.edits} - {change.edits[0].path})
    facts = [
        change.since and f"in {change.since}",
        change.note,
        others and f"also {', '.join(others)}",
    ]
    text = "; ".join(str(fact) for fact in facts if fact)
    yield wrap(": ".join(filter(None, [change.place, name])) + f" ({text})" * bool(text), "* ")
    for commit in change.commits:
        yield wrap(
            f'commit {commit.hash[:12]} ("{commit.subject}")' if commit.hash else commit.subject,
            "  ",
            "    ",
        )
    if whole or not (change.comment_only and change.upstream == Upstream.HAS):
        yield from quoted(change.lines, None if whole else _EXCERPT_LINES)


def as_text(audit: Audit, *, whole: bool = False) -> str:
    identity, behind = audit.identity, audit.behind
    base = identity.base
    least = "" if identity.version else "about "
    lines = [
        *[f"Tree:        Linux {audit.kernel}"] * bool(audit.kernel),
        f"Base:        {base.name}" + (f" ({base.commit[:12]})" if base.commit else ""),
        wrap(f"{identity.confidence}. {identity.why}", "Confidence:  "),
        wrap(
            f"{least}{count(len(behind), 'release')}" + f": {', '.join(behind)}" * bool(behind),
            "Behind:      ",
        ),
    ]
    tally = Counter(change.upstream for change in audit.changes)
    if identity.version:
        lacked = f"{audit.newest.name} lacks {tally[Upstream.LACKS]}"
        lines.append(
            f"Changes:     {len(audit.changes) or 'none'}" + f", of which {lacked}" * bool(tally)
        )
    notes = [*audit.notes]
    if identity.version and audit.changes and not audit.has_history:
        notes.append("The tree is not under git, so no kernel commit can be named.")
    blocks = ["\n".join(lines), *map(wrap, notes)]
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
            "tree_version": identity.version or None,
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
