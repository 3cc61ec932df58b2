"""A review as one HTML page. Its content is data that the script turns into text nodes."""

import base64
import hashlib
import json
from collections.abc import Sequence
from string import Template
from typing import TYPE_CHECKING, Any

from freeze_tool.audit.excerpt import visible
from freeze_tool.csource import lexer
from freeze_tool.csource.items import name_at
from freeze_tool.review import data
from freeze_tool.review.model import MEANINGS, FileDiff, Origin, Review, Row
from freeze_tool.support.resources import shipped
from freeze_tool.support.text import split_lines

if TYPE_CHECKING:
    from freeze_tool.verify.attach import Result

_SCRIPTS = ("dom.js", "highlight.js", "results.js", "overview.js", "diff.js", "app.js")


def _inside_comments(path: str, text: str) -> set[int]:
    """The lines that begin inside a comment, which a hunk alone cannot tell."""
    found: set[int] = set()
    line, counted = 1, 0
    for comment in lexer.comments(text) if path.endswith((".c", ".h")) else ():
        line += text.count("\n", counted, comment.start)
        counted = comment.start
        found.update(range(line + 1, line + comment.text.count("\n") + 1))
    return found


def _heading(file: FileDiff, hunk: Sequence[Row]) -> str:
    first = next(row for row in hunk if row.sign != " ")
    text = (file.after if first.new else file.before) or ""
    offset = sum(map(len, split_lines(text)[: (first.new or first.old) - 1]))
    return name_at(text, offset) if file.path.endswith((".c", ".h")) else ""


def _file(file: FileDiff, numbers: dict[Origin, int]) -> dict[str, Any]:
    old, new = (_inside_comments(file.path, text or "") for text in (file.before, file.after))

    def row(each: Row) -> list[object]:
        inside = each.new in new if each.new else each.old in old
        origin = numbers[each.origin] if each.origin else -1
        return [each.sign, each.old, each.new, each.text, origin, int(inside)]

    hunks = [{"name": _heading(file, hunk), "rows": list(map(row, hunk))} for hunk in file.hunks]
    return {"path": file.path, "status": file.status, "hunks": hunks}


def _shown(value: Any) -> Any:
    if isinstance(value, str):
        return "\n".join(map(visible, value.split("\n")))
    if isinstance(value, dict):
        return {key: _shown(each) for key, each in value.items()}
    return [_shown(each) for each in value] if isinstance(value, list | tuple) else value


def _without_logs(value: Any) -> Any:
    """They are paths on the machine that measured, and the page travels."""
    if isinstance(value, dict):
        return {k: _without_logs(each) for k, each in value.items() if k not in ("log", "logs")}
    return list(map(_without_logs, value)) if isinstance(value, list | tuple) else value


def _allowed(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def render(review: Review, results: Sequence["Result"] = ()) -> str:
    numbers = data.origin_numbers(review)
    content = {
        **data.summary(review),
        "meanings": MEANINGS,
        "files": [_file(file, numbers) for file in review.files],
        "results": [_without_logs(result.as_json()) for result in results],
    }
    # With no `<` in it, no text can end the element that holds it.
    encoded = json.dumps(_shown(content), separators=(",", ":")).replace("<", "\\u003c")
    folder = shipped("templates", "review")
    style = (folder / "page.css").read_text("utf-8")
    script = "".join((folder / name).read_text("utf-8") for name in _SCRIPTS)
    script = f'"use strict";\n{script}'
    return Template((folder / "page.html").read_text("utf-8")).substitute(
        style=style,
        script=script,
        data=encoded,
        style_hash=_allowed(style),
        script_hash=_allowed(script),
    )
