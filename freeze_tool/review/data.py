"""Write a review as JSON."""

from collections import Counter
from dataclasses import asdict
from itertools import groupby
from typing import Any

from freeze_tool.review import text
from freeze_tool.review.model import FileDiff, Label, Review
from freeze_tool.support.errors import Finding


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
    lines, share = text.eyes_size(review)
    sizes = Counter(row.patch for file in review.files for row in file.changed)
    return {
        "ok": review.ok,
        "explained": review.explained,
        "verdict": text.verdict(review),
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
