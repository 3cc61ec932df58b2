"""The missing commits for the terminal, and as JSON."""

from collections.abc import Iterator

from freeze_tool.audit.missing import Missing, Row
from freeze_tool.patch.mail import wrap
from freeze_tool.support.text import count

_SIGNS = {"message": "its message", "fuzzer": "a fuzzer's report", "test": "a regression test"}
_REACH = {True: "callers reach it", False: "no caller reaches it", None: "reach unknown"}
_MOST_NAMES = 6
_GUESS = (
    "Which commits are fixes is a guess, from the signs named. Read the others too. "
    '"Picks cleanly" is for the commit alone, and only `freeze pick` compiles it.'
)


def _row(row: Row) -> Iterator[str]:
    yield wrap(row.commit.subject, f"{row.commit.hash[:12]} ")
    names = ", ".join(row.functions[:_MOST_NAMES])
    if len(row.functions) > _MOST_NAMES:
        names += f" and {len(row.functions) - _MOST_NAMES} more"
    facts = [_REACH[row.reachable], "picks cleanly" if row.clean else "does not pick alone"]
    if row.signs:
        facts.append(f"marked by {' and '.join(_SIGNS[sign] for sign in row.signs)}")
    yield from (wrap(text, " " * 13) for text in (names, "; ".join(facts)) if text)


def as_text(missing: Missing) -> str:
    lacked = count(len(missing.rows), "commit") if missing.rows else "no commit"
    blocks = [
        wrap(
            f"From {missing.base.name} to {missing.newest.name}, the tree lacks {lacked} to what "
            f"it compiles. Not listed: {missing.in_tree} that it has, and {missing.not_compiled} "
            "that touch only comments or stripped code."
        )
    ]
    fixes = [row for row in missing.rows if row.signs]
    others = [row for row in missing.rows if not row.signs]
    for heading, rows in (("Likely fixes", fixes), ("Other commits", others)):
        if rows:
            title = f"{heading} ({len(rows)})"
            blocks.append("\n".join([title, "=" * len(title), *(s for r in rows for s in _row(r))]))
    return "\n\n".join([*blocks, wrap(_GUESS)] if missing.rows else blocks)


def as_json(missing: Missing) -> dict[str, object]:
    return {
        "base": {"name": missing.base.name, "commit": missing.base.commit},
        "compared_with": missing.newest.name,
        "missing": [
            {
                **row.commit.as_json(),
                "functions": row.functions,
                "reachable": row.reachable,
                "picks_cleanly": row.clean,
                "likely_fix": bool(row.signs),
                "signs": row.signs,
            }
            for row in missing.rows
        ],
        "not_listed": {"in_tree": missing.in_tree, "comments_or_stripped": missing.not_compiled},
    }
