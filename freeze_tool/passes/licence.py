"""Add the SPDX line to each file, and check that the file's own notice allows it."""

import re
from collections.abc import Iterator, Sequence

from freeze_tool.csource import lexer
from freeze_tool.passes.document import Change, Document
from freeze_tool.recipe.schema import Licence
from freeze_tool.support.errors import Finding

_TAG = "SPDX-License-Identifier:"
_GRANT = re.compile(r"(?i)licen[sc]|permission|redistribut|public domain|rights reserved")
_EXPRESSION = re.compile(rf"{_TAG}\s*(.*?)\s*(?:\*/)?$", re.MULTILINE)


def _notice(text: str) -> str:
    """Give the comments before the first token."""
    masked = lexer.mask(text)
    return text[: len(masked) - len(masked.lstrip())]


def _choices(expression: str) -> set[str]:
    return set(expression.strip("()").replace("-or-later", "+").split(" OR "))


def add_spdx(path: str, text: str, rules: Sequence[Licence]) -> Iterator[Change]:
    for rule in rules[:1]:
        first = text[: text.find("\n") + 1]
        tagged = re.fullmatch(rf"(?://|/\*)\s*{_TAG}\s*(.*?)\s*(?:\*/)?\s*", first)
        if tagged and first.startswith("/*") and "*/" not in first:
            continue
        tag = f"{_TAG} {tagged[1] if tagged else rule.spdx}"
        line = f"// {tag}\n" if path.endswith(".c") else f"/* {tag} */\n"
        if line != first:
            yield Change(0, len(first) if tagged else 0, line, (rule.id,))


def check_licence(document: Document, rules: Sequence[Licence]) -> Iterator[Finding]:
    notice = _notice(document.original)
    for rule in rules[:1]:
        if tagged := _EXPRESSION.search(notice):
            allowed = _choices(tagged[1]) >= _choices(rule.spdx)
        else:
            allowed = all(re.search(pattern, notice) for pattern in rule.notice)
        if not allowed and (tagged or _GRANT.search(notice)):
            message = f"this file's notice does not offer {rule.spdx}"
            hint = "Have its authors offer that licence, or add a [[drop]] rule for the file."
            yield document.finding("licence", 0, message, hint)
        elif not allowed:
            message = f"this file has no licence notice, so it is taken as {rule.spdx}"
            yield document.finding("licence", 0, message, "Add upstream's notice.", "warning")
