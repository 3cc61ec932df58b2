"""Write a review as one HTML page. Its content is data that the script turns into text nodes."""

import base64
import hashlib
import json
from collections.abc import Mapping, Sequence
from string import Template
from typing import TYPE_CHECKING, Any

from freeze_tool.audit.excerpt import visible
from freeze_tool.csource import lexer
from freeze_tool.csource.items import items
from freeze_tool.review import report
from freeze_tool.review.model import MEANINGS, FileDiff, Label, Review, Row
from freeze_tool.review.places import definitions
from freeze_tool.support.files import shipped
from freeze_tool.support.text import split_lines

if TYPE_CHECKING:
    from freeze_tool.verify.result import Result

_SCRIPTS = "dom model address position highlight results map overview search diff sidebar keys app"


def _inside_comments(path: str, text: str) -> set[int]:
    """Find the lines that begin inside a comment, which a hunk alone cannot tell."""
    found: set[int] = set()
    line, counted = 1, 0
    for comment in lexer.comments(text) if path.endswith((".c", ".h")) else ():
        line += text.count("\n", counted, comment.start)
        counted = comment.start
        found.update(range(line + 1, line + comment.text.count("\n") + 1))
    return found


def _names(path: str, text: str) -> dict[int, str]:
    """Name the function, type or macro that each line is in."""
    found: dict[int, str] = {}
    line, counted = 1, 0
    for item in items(text) if path.endswith((".c", ".h")) else ():
        line += text.count("\n", counted, item.start)
        counted = item.start
        if item.kind != "directive":
            below = text[item.start : item.end].rstrip().count("\n")
            found |= dict.fromkeys(range(line, line + below + 1), item.name)
    return found


def _all_rows(file: FileDiff) -> tuple[list[Row], list[tuple[int, int]]]:
    """Make a row for every line, in the diff or not, and say where each hunk is among them."""
    before = split_lines(file.before or "")
    rows: list[Row] = []
    spans = []
    old = new = 0

    def unchanged_up_to(last: int) -> None:
        for step, text in enumerate(before[old:last], 1):
            rows.append(Row(" ", old + step, new + step, text.removesuffix("\n")))

    for hunk in file.hunks:
        first = next((row.old for row in hunk if row.old), 1)
        unchanged_up_to(first - 1)
        spans.append((len(rows), len(rows) + len(hunk)))
        rows += hunk
        old, new = max(row.old for row in hunk), max(row.new for row in hunk)
    unchanged_up_to(len(before))
    return rows, spans


def _where_they_change(values: Sequence[object]) -> list[tuple[int, object]]:
    return [(at, value) for at, value in enumerate(values) if at == 0 or value != values[at - 1]]


def _among(rows: Sequence[Row], old: set[int], new: set[int]) -> list[int]:
    """Find the rows of these lines. Only a removed row goes by its line before the patch."""
    return [at for at, row in enumerate(rows) if (row.new in new if row.new else row.old in old)]


def _file(file: FileDiff, numbers: Mapping[Label, int]) -> dict[str, Any]:
    rows, hunks = _all_rows(file)
    texts = file.before or "", file.after or ""
    old_comments, new_comments = (_inside_comments(file.path, text) for text in texts)
    old_names, new_names = (_names(file.path, text) for text in texts)
    old_heads, new_heads = ({line for _, line in definitions(file.path, text)} for text in texts)
    origins = [row.origin or file.kernels_own.get(row.new) for row in rows]
    names = [new_names.get(row.new) if row.new else old_names.get(row.old) for row in rows]
    return {
        "path": file.path,
        "status": file.status,
        "patched": file.before != file.after,
        "lines": [row.sign + row.text for row in rows],
        "hunks": hunks,
        "origins": _where_they_change([numbers[each] if each else -1 for each in origins]),
        "patches": _where_they_change([row.patch for row in rows]),
        "names": _where_they_change(names),
        "comments": _among(rows, old_comments, new_comments),
        "definitions": _among(rows, old_heads, new_heads),
    }


def _shown(value: Any) -> Any:
    if isinstance(value, str):
        return "\n".join(map(visible, value.split("\n")))
    if isinstance(value, dict):
        return {key: _shown(each) for key, each in value.items()}
    return [_shown(each) for each in value] if isinstance(value, list | tuple) else value


def _without_logs(value: Any) -> Any:
    """Drop the paths of logs, which are on the machine that measured, since the page travels."""
    if isinstance(value, dict):
        return {k: _without_logs(each) for k, each in value.items() if k not in ("log", "logs")}
    return list(map(_without_logs, value)) if isinstance(value, list | tuple) else value


def _allowed(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def render(review: Review, results: Sequence["Result"] = ()) -> str:
    files = [*review.files, *review.untouched]
    # A kernel change that the diff leaves alone is an origin too, of no changed line.
    lines = dict(review.origins().most_common())
    for file in files:
        lines |= {origin: lines.get(origin, 0) for origin in file.kernels_own.values()}
    numbers = {origin: at for at, origin in enumerate(lines)}
    content = {
        **report.summary(review),
        "origins": [{**origin._asdict(), "lines": size} for origin, size in lines.items()],
        "meanings": MEANINGS,
        "files": [_file(file, numbers) for file in files],
        "results": [_without_logs(result.as_json()) for result in results],
    }
    content["digest"] = hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]
    # With no `<` in it, no text can end the element that holds it.
    encoded = json.dumps(_shown(content), separators=(",", ":")).replace("<", "\\u003c")
    folder = shipped("templates", "review")
    style = (folder / "page.css").read_text("utf-8")
    script = "".join((folder / f"{name}.js").read_text("utf-8") for name in _SCRIPTS.split())
    script = f'"use strict";\n{script}'
    return Template((folder / "page.html").read_text("utf-8")).substitute(
        style=style,
        script=script,
        data=encoded,
        style_hash=_allowed(style),
        script_hash=_allowed(script),
    )
