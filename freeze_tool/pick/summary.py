"""Picks for the terminal, and as JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict

from freeze_tool.pick.earlier import Earlier
from freeze_tool.pick.message import remarks
from freeze_tool.pick.plan import Blocked, Outcome, Pick
from freeze_tool.support.text import count


def _lines(pick: Pick) -> Iterator[str]:
    if pick.outcome == Outcome.IN_TREE:
        yield f"The tree already has {pick.commit}."
        return
    if pick.outcome == Outcome.NO_CHANGE:
        yield f"Nothing in the kernel's copy is changed by {pick.commit}."
    else:
        yield f"Picked {pick.commit}: {', '.join(pick.changes)}"
    yield from (f"  {remark}" for remark in remarks(pick))
    if pick.abi:
        yield f"  exports: {pick.abi}"


def as_text(picks: Sequence[Pick]) -> str:
    lines = [line for pick in picks for line in _lines(pick)]
    judged = (line for pick in picks if pick.judgement for line in pick.judgement.lines())
    lines += dict.fromkeys(judged)
    return "\n".join(lines)


def as_json(pick: Pick) -> dict[str, object]:
    return {
        **pick.commit.as_json(),
        "outcome": pick.outcome,
        "files": sorted(pick.changes),
        "remarks": [] if pick.outcome == Outcome.IN_TREE else remarks(pick),
        "adaptations": [asdict(note) for note in pick.adaptations],
        "judged": pick.judgement and pick.judgement.as_json(),
        "interface": [finding.as_json() for finding in pick.abi.types] if pick.abi else [],
        "abi": pick.abi and pick.abi.as_json(),
    }


def way_out(blocked: Blocked, earlier: Earlier, base: str) -> str:
    """What the search for earlier commits found."""
    if not earlier.touching:
        return f"No upstream commit since {base} explains that. See the kernel's own changes."
    lines = [f"These lines were changed by {count(len(earlier.touching), 'earlier commit')}:"]
    lines += [f"  {commit}" for commit in earlier.touching]
    if earlier.series:
        before = earlier.series[: earlier.series.index(blocked.commit)]
        lines += ["It applies after:", *(f"  {commit}" for commit in before)]
        lines.append(f"Pick these: {' '.join(commit.hash[:12] for commit in earlier.series)}")
    else:
        lines.append(f"They do not make it apply: {earlier.why_not}.")
    return "\n  ".join(lines)
