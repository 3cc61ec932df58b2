"""Write a review as text for a reply, and as JSON."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import groupby
from typing import Any

from freeze_tool.audit.excerpt import quoted, visible
from freeze_tool.patch.mail import wrap
from freeze_tool.review.model import MEANINGS, FileDiff, Label, LabelKind, Point, Review, Section
from freeze_tool.support.errors import Finding
from freeze_tool.support.text import count, one_line

# A review as plain text, fit for a reply on a mailing list.


_EXCERPT_LINES = 24
_MINOR_POINTS = 10
_TOP_ORIGINS = 12
# The author wrote these lines or chose to lose them, so nothing of them is ever folded away.
_ALWAYS_WHOLE = ("resolutions", "choices")


def _heading(title: str, rule: str) -> str:
    return f"{title}\n{rule * len(title)}"


def _point(point: Point, limit: int | None) -> Iterator[str]:
    yield wrap(": ".join(filter(None, [point.place, point.text])), "* ")
    yield from quoted(point.lines, limit)


def _places(points: Sequence[Point]) -> Iterator[str]:
    lines: dict[str, list[str]] = {}
    for point in points:
        lines.setdefault(point.path, []).append(str(point.line))
    return (wrap(f"{path}: {', '.join(some)}", "* ") for path, some in lines.items())


def needs_eyes(sections: Sequence[Section], *, whole: bool = False) -> str:
    blocks = []
    for section in sections:
        limit = None if whole or section.id in _ALWAYS_WHOLE else _EXCERPT_LINES
        if section.minor and not whole and len(section.points) > _MINOR_POINTS:
            body = ["At these lines; --all quotes them.", *_places(section.points)]
        else:
            body = [line for point in section.points for line in _point(point, limit)]
        blocks.append("\n".join([_heading(section.title, "~"), *body]))
    return "\n\n".join(blocks)


def eyes_size(review: Review) -> tuple[int, float]:
    """Count the lines that need eyes, unfolded and without headings, and their share."""
    points = (point for section in review.sections for point in section.points)
    lines = sum(len(text.splitlines()) for point in points for text in _point(point, None))
    return lines, 100 * lines / max(1, sum(review.totals()))


def verdict(review: Review) -> str:
    sizes = {section.id: len(section.points) for section in review.sections}
    failed = (
        f" The attached results have {count(sizes['results'], 'finding')}."
        if "results" in sizes
        else ""
    )
    if review.explained:
        text = f"Every line is explained: regenerating the {review.what} gives the same files."
        if "choices" in sizes or "resolutions" in sizes:
            text += " That rests on choices of the author's, listed below."
        return text + failed
    parts = []
    if "erased" in sizes:
        parts.append(f"It erases {count(sizes['erased'], 'kernel change')}.")
    if review.unexplained:
        lines = count(review.unexplained, "line")
        parts.append(f"It differs from the regenerated {review.what} in {lines}.")
    if others := sum(sizes.get(name, 0) for name in ("form", "claims", "accounting")):
        parts.append(f"It has {count(others, 'finding')} beyond its lines.")
    return " ".join(["This patch is NOT fully explained.", *parts]) + failed


def _origins(review: Review, *, whole: bool) -> Iterator[str]:
    origins = review.origins()
    for kind, lines in review.kinds().items():
        yield f"{lines:>7,}  {MEANINGS[kind]}"
        some = [(n, o) for o, n in origins.most_common() if o.kind == kind and o.detail]
        listed = some if whole or kind == LabelKind.RULE else some[:_TOP_ORIGINS]
        for number, origin in listed if kind != LabelKind.UNEXPLAINED else ():
            yield wrap(f"{origin.label}: {origin.detail}", f"{number:>14,}  ")
        if rest := [number for number, _ in some[len(listed) :]]:
            yield f"{sum(rest):>14,}  from {len(rest)} more"


def _functions(review: Review) -> Iterator[str]:
    tally = Counter(function.change for function in review.functions)
    yield (", ".join(f"{n} {change}" for change, n in sorted(tally.items())) or "None") + "."
    for path in sorted({function.path for function in review.functions}):
        yield f"\n{visible(path)}"
        for change in ("added", "removed", "changed", "moved"):
            if names := [f.name for f in review.functions if (f.path, f.change) == (path, change)]:
                verb = "moved here" if change == "moved" else change
                yield wrap(f"{verb}: {', '.join(names)}", "  ", "    ")


def _log(review: Review) -> Iterator[str]:
    if review.log is None:
        yield wrap("There is none to show: that takes a git repository with both releases.")
        return
    yield f"{count(len(review.log), 'commit')}, newest first."
    yield from (wrap(f"{c.hash[:12]} {c.subject}", "  ", " " * 15) for c in review.log)


def render(review: Review, *, whole: bool = False) -> str:
    added, removed = review.totals()
    lines, share = eyes_size(review)
    facts = [
        f"Patch:     {one_line(review.subject) or '(no subject)'}",
        *(f"           {one_line(subject)}" for subject, _ in review.patches[1:]),
        f"Size:      {count(len(review.files), 'file')}, +{added:,} -{removed:,}",
        f"Tree:      Linux {review.kernel}" if review.kernel else "",
        f"Upstream:  {review.base or 'no base'} to {review.release}"
        + (f" ({review.commit[:12]})" if review.commit else ""),
        wrap(review.signature, "Signature: "),
    ]
    # A small fix takes longer to describe than to read.
    of_patch = f", {share:.1f}% of the patch" if share <= 100 else ""
    blocks = [
        *map(wrap, review.caveats),
        wrap(verdict(review)),
        "\n".join(filter(None, facts)),
        _heading(f"Needs eyes: {count(lines, 'line')}{of_patch}", "="),
        needs_eyes(review.sections, whole=whole),
        f"{_heading('Tested', '=')}\n{review.tested}" if review.tested else "",
        "\n".join([_heading("Where the lines come from", "="), *_origins(review, whole=whole)]),
        "\n".join([_heading("Functions", "="), *_functions(review)]),
        "\n".join([_heading("Upstream's log for the imported files", "="), *_log(review)]),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def findings(review: Review) -> list[Finding]:
    return [
        Finding(
            section.id,
            "\n".join([point.text or section.title, *point.lines]),
            point.path,
            point.line,
        )
        for section in review.sections
        if section.fails
        for point in section.points
    ]


def _runs(file: FileDiff, numbers: dict[Label, int]) -> list[dict[str, Any]]:
    """Describe each stretch of lines with one sign, one origin and one patch."""
    runs = []
    for hunk in file.hunks:
        for (sign, origin, patch), group in groupby(hunk, lambda r: (r.sign, r.origin, r.patch)):
            if origin:
                first, *rest = group
                line = first.new if sign == "+" else first.old
                run = {"sign": sign, "line": line, "lines": 1 + len(rest)}
                runs.append({**run, "origin": numbers[origin], "patch": patch})
    return runs


def summary(review: Review) -> dict[str, Any]:
    """Describe all but the diff."""
    added, removed = review.totals()
    lines, share = eyes_size(review)
    sizes = Counter(row.patch for file in review.files for row in file.changed)
    return {
        "ok": review.ok,
        "explained": review.explained,
        "verdict": verdict(review),
        "caveats": review.caveats,
        "subject": review.subject,
        "patches": [
            {"subject": subject, "files": paths, "lines": sizes[number]}
            for number, (subject, paths) in enumerate(review.patches, 1)
        ],
        "kernel": review.kernel,
        "base": review.base or None,
        "release": review.release,
        "commit": review.commit or None,
        "signature": review.signature,
        "added": added,
        "removed": removed,
        "unexplained": review.unexplained,
        "needs_eyes": {
            "lines": lines,
            "percent": round(share, 2),
            "sections": [asdict(section) for section in review.sections],
        },
        "kinds": review.kinds(),
        "origins": [{**o._asdict(), "lines": n} for o, n in review.origins().most_common()],
        "functions": [function._asdict() for function in review.functions],
        "log": None
        if review.log is None
        else [{"hash": c.hash, "subject": c.subject} for c in review.log],
        "tested": review.tested,
    }


def origin_numbers(review: Review) -> dict[Label, int]:
    return {origin: at for at, (origin, _) in enumerate(review.origins().most_common())}


def as_json(review: Review) -> dict[str, Any]:
    numbers = origin_numbers(review)
    return {
        **summary(review),
        "files": [
            {"path": f.path, "status": f.status, "runs": _runs(f, numbers)} for f in review.files
        ],
        "findings": [finding.as_json() for finding in findings(review)],
    }
