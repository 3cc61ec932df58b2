"""A file's top-level declarations, definitions and directives, each with its comment."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from freeze_tool.csource import groups, lexer
from freeze_tool.csource.statements import Statement, code_of, statements

_NOT_A_NAME = ("__attribute__", "__declspec", "sizeof", "typeof", "__typeof__")


class Item(NamedTuple):
    kind: str
    """One of function, prototype, declaration, invocation, macro and directive."""
    name: str
    """For an invocation such as `EXPORT_SYMBOL(f);`, the macro's name."""
    start: int
    """Where the comment directly above it starts, if it has one."""
    code_start: int
    end: int
    code: str
    """Its tokens, with a space between each two."""


def _outer(tokens: Sequence[str]) -> list[str]:
    """The tokens outside all brackets, with the outermost brackets themselves."""
    result, depth = [], 0
    for token in tokens:
        depth -= token in (")", "]", "}")
        if depth <= 0:
            result.append(token)
        depth += token in ("(", "[", "{")
    return result


def _describe(code: str) -> tuple[str, str]:
    outer = _outer(code.split(" "))
    outer = outer[: outer.index("=")] if "=" in outer else outer
    names = [at for at, word in enumerate(outer) if word.isidentifier() and word not in _NOT_A_NAME]
    calls = [at for at in names if outer[at + 1 : at + 2] == ["("]]
    if pointer := re.match(r"[^(){}=]*\( \* (?:const )?(\w+)", code):
        return "declaration", pointer[1]
    if not calls or "typedef" in outer:
        return "declaration", outer[names[-1]] if names else ""
    if code.endswith("}"):
        return "function", outer[calls[-1]]
    return "prototype" if calls[-1] else "invocation", outer[calls[-1]]


def _directive(statement: Statement) -> tuple[str, str]:
    found = lexer.directives(statement.text)
    macro = groups.definition(found[0]) if found else None
    return ("macro", macro.name) if macro else ("directive", found[0].keyword if found else "")


@lru_cache(maxsize=256)
def items(text: str) -> tuple[Item, ...]:
    found: list[Item] = []
    parts: list[Statement] = []
    comment: int | None = None
    depth = 0
    depths: list[int] = []
    for statement in statements(text):
        end = statement.start + len(statement.text)
        code = code_of(statement)
        if statement.kind == "comment" and not parts:
            if found and found[-1].end == statement.start and text[statement.start - 1] != "\n":
                found[-1] = found[-1]._replace(end=end)
            elif statement.text.endswith("\n\n"):
                comment = None
            elif comment is None:
                comment = statement.start
        elif statement.kind == "directive":
            kind, name = _directive(statement)
            # Each branch may open the same brace, which is still one brace.
            if kind == "directive" and name in groups.OPENERS:
                depths.append(depth)
            elif kind == "directive" and depths and name.startswith("el"):
                depth = depths[-1]
            elif kind == "directive" and depths and name == "endif":
                depths.pop()
            if not parts:
                start = statement.start if comment is None else comment
                found.append(Item(kind, name, start, statement.start, end, code))
                comment = None
        elif statement.kind == "code":
            parts.append(statement)
            depth = max(0, depth + code.endswith("{") - code.endswith("}"))
            opening = next((code_of(part) for part in parts if code_of(part).endswith("{")), "")
            if not depth and (code.endswith(";") or (code.endswith("}") and opening[-3:] == ") {")):
                whole = " ".join(map(code_of, parts))
                start = parts[0].start if comment is None else comment
                found.append(Item(*_describe(whole), start, parts[0].start, end, whole))
                parts, comment = [], None
    return tuple(found)


def enclosing(text: str, offset: int) -> Item | None:
    """The item that holds a character."""
    every = items(text)
    at = bisect_right(every, offset, key=lambda item: item.start) - 1
    return every[at] if at >= 0 and offset < every[at].end else None


def name_at(text: str, offset: int) -> str:
    """What a person would call the place: its function, type or macro."""
    item = enclosing(text, offset)
    if item and item.kind == "directive" and item.name in groups.TESTS:
        guarded = next((i for i in items(text) if i.start > offset and i.kind != "directive"), None)
        return guarded.name if guarded else ""
    return item.name if item and item.kind != "directive" else ""
