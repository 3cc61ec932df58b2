"""Write out the commits that a tree lacks: a list to act on for the terminal, and all as JSON."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from enum import Enum

from freeze_tool.audit.missing import Missing, MissingCommit
from freeze_tool.patch.mail import wrap
from freeze_tool.pick.advice import AdvisedMember
from freeze_tool.pick.affects import Affects
from freeze_tool.pick.fixes import SIGNS
from freeze_tool.pick.series import Role
from freeze_tool.support.text import count

_MOST_NAMES = 4
_INDENT = " " * 13
_GUESS = (
    "Which commits are fixes is a guess, from their messages, tests and checks. Only "
    "`freeze pick --complete COMMIT`, which takes a series, compiles it."
)


class Heading(Enum):
    """Each has a heading, and the words by which it is counted when it is not shown."""

    DECODER = "Fixes to the decoder", ""
    FIX = "Other fixes", ""
    UNREACHED = "Fixes to code that no caller reaches", "fix code that no caller reaches"
    UNAFFECTED = "Fixes that do not affect this tree", "fix nothing that this tree compiles"
    FOLLOW_UP = (
        "Follow-ups to commits that the tree lacks",
        "follow up a commit that the tree lacks",
    )
    REVERTED = "Fixes that upstream reverted", "were reverted upstream"
    NOT_FOR_US = "Not for us", 'are marked "not for us"'
    OTHER = "Other commits", "do not look like fixes"

    def __init__(self, heading: str, counted: str) -> None:
        self.heading, self.counted = heading, counted


def _own_heading(row: MissingCommit) -> Heading:
    if row.not_for_us:
        return Heading.NOT_FOR_US
    if not row.signs:
        return Heading.OTHER
    if row.assessment.affects == Affects.NO:
        return Heading.UNAFFECTED
    if not row.reachable:
        return Heading.UNREACHED
    if row.finishes:
        return Heading.FOLLOW_UP
    if row.is_reverted:
        return Heading.REVERTED
    return Heading.DECODER if row.in_decoder else Heading.FIX


def _headings(rows: Sequence[MissingCommit]) -> dict[str, Heading]:
    """A fix that mends a listed one and rests on it needs no row, as it is in that one's series."""
    found = {row.commit: _own_heading(row) for row in rows}
    listed = [row for row in rows if not found[row.commit].counted]
    needs = {row.commit: {each.commit for each in row.series} for row in listed}
    for row in listed:
        for each in row.series:
            if each.role == Role.MENDS and row.commit in needs.get(each.commit, ()):
                found[each.commit] = Heading.FOLLOW_UP
    return found


def _grouped(missing: Missing) -> dict[Heading, list[MissingCommit]]:
    found, headings = defaultdict(list), _headings(missing.found.rows)
    for row in missing.found.rows:
        found[headings[row.commit]].append(row)
    return {group: found[group] for group in Heading if group in found}


def _short(member: AdvisedMember) -> str:
    return f"{member.commit[:12]} (in part)" if member.only else member.commit[:12]


def _series(row: MissingCommit) -> str:
    if not row.series:
        return f"no series: {row.why_no_series}" if row.why_no_series else ""
    left_out = sorted({name for member in row.series for name in member.without})
    less = f", less the edits to {', '.join(left_out)}" if left_out else ""
    if len(row.series) == 1:
        return f"picks alone{less}"
    return f"series: {' '.join(map(_short, row.series))}{less}"


def _lines(row: MissingCommit, *, whole: bool) -> Iterator[str]:
    yield wrap(row.subject + (" [32-bit]" if row.only_32_bits else ""), f"{row.commit[:12]} ")
    facts = [f"affects: {row.assessment.affects}, since {row.assessment.evidence}", _series(row)]
    if row.finishes:
        facts.append(f"mends {row.finishes[:12]}, of the same pull request")
    if row.not_for_us:
        facts.append(f"not for us: {row.not_for_us}")
    if whole and row.functions:
        rest = row.functions[_MOST_NAMES:]
        more = f" and {len(rest)} more" if rest else ""
        facts.append(f"changes {', '.join(row.functions[:_MOST_NAMES])}{more}")
    if whole and row.signs:
        facts.append(f"marked by {' and '.join(SIGNS[sign] for sign in row.signs)}")
    yield from (wrap(fact, _INDENT) for fact in facts if fact)


def _section(group: Heading, rows: Sequence[MissingCommit], *, whole: bool) -> str:
    title = f"{group.heading} ({len(rows)})"
    lines = (line for row in rows for line in _lines(row, whole=whole))
    return "\n".join([title, "=" * len(title), *lines])


def as_text(missing: Missing, *, whole: bool) -> str:
    found, groups = missing.found, _grouped(missing)
    wanted = sum(len(rows) for group, rows in groups.items() if not group.counted)
    lacked = count(len(found.rows), "commit") if found.rows else "no commit"
    summary = f"From {missing.base.name} to {missing.newest.name}, the tree lacks {lacked}."
    if found.rows:
        summary += f" Fixes among them that affect it, or may: {wanted or 'none'}."
    blocks = [wrap(summary)]
    shown = {group: rows for group, rows in groups.items() if whole or not group.counted}
    blocks += [_section(group, rows, whole=whole) for group, rows in shown.items()]
    if hidden := [f"{len(groups[g]):5} {g.counted}" for g in groups if g not in shown]:
        blocks.append("\n".join(["Shown only with --all:", *hidden]))
    blocks.append(
        wrap(
            f"Not listed: {found.in_tree} that the tree has, and {found.not_compiled} that touch "
            f"only comments or stripped code. {_GUESS if found.rows else ''}".strip()
        )
    )
    return "\n\n".join(blocks)


def _as_json(row: MissingCommit, heading: Heading) -> dict[str, object]:
    return {
        "commit": row.commit,
        "subject": row.subject,
        "functions": row.functions,
        "reachable": row.reachable,
        "affects": row.assessment.affects,
        "evidence": row.assessment.evidence,
        "series": [member.commit for member in row.series],
        "members": [asdict(member) for member in row.series],
        "picks_cleanly": row.clean,
        "likely_fix": bool(row.signs),
        "signs": row.signs,
        "decoder": row.in_decoder,
        "only_32_bit": row.only_32_bits,
        "not_for_us": row.not_for_us or None,
        "follows_up": row.finishes or None,
        "shown": not heading.counted,
    }


def as_json(missing: Missing) -> dict[str, object]:
    found, headings = missing.found, _headings(missing.found.rows)
    fixes_first = sorted(found.rows, key=lambda row: not row.signs)
    return {
        "base": {"name": missing.base.name, "commit": missing.base.commit},
        "compared_with": missing.newest.name,
        "missing": [_as_json(row, headings[row.commit]) for row in fixes_first],
        "not_listed": {"in_tree": found.in_tree, "comments_or_stripped": found.not_compiled},
    }
