"""Cut C into statements, directives and comments, which no formatter can change."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from freeze_tool.csource import lexer
from freeze_tool.support.text import is_c, split_lines

_END = re.compile(r"[;{}()]")
_TRAILING = re.compile(r"\s*\n")
_FUNCTION_END = re.compile(r"\n\}(?=\n)")
_PAIRS = (("{", "}"), ("(", ")"))
_SOLID = re.compile(r"\S")


class Statement(NamedTuple):
    kind: str
    """One of code, directive and comment."""
    text: str
    """With its indentation, and the blank lines below it."""
    start: int
    key: str
    """Equal for two statements that differ in white space alone."""


class Atom(NamedTuple):
    """A token, or one word of a comment."""

    key: str
    lead: str
    text: str


def atoms(text: str) -> list[Atom]:
    """Give the tokens of `text`, and a newline at the end of each directive or `//` comment."""
    ends = {directive.end for directive in lexer.directives(text)}
    result, lead = [], ""
    for token in lexer.lex(text):
        pieces = [token.text]
        if token.kind == "comment":
            pieces = re.findall(r"\s+|/\*|\*/|\w+|.", token.text)
            if token.text.startswith("//"):
                ends.add(token.end + 1)
        elif token.kind == "space":
            pieces = re.findall(r"[^\n]+|\n", token.text)
        at = token.start
        for piece in pieces:
            at += len(piece)
            if (token.kind == "space" or piece.isspace()) and not (at in ends and piece == "\n"):
                lead += piece
            else:
                result.append(Atom("\0" * (token.kind == "comment") + piece, lead, piece))
                lead = ""
    return result


@lru_cache(maxsize=1 << 17)
def _key(kind: str, text: str) -> str:
    if kind == "comment":
        return "\0" + "".join(text.split())
    notes = "".join("".join(comment.text.split()) for comment in lexer.comments(text))
    tokens = lexer.program(text) if kind == "directive" else lexer.words(text)
    # Importers differ in which `#endif` of a nest they keep, and in renaming inside comments.
    is_label = kind == "directive" and tokens[1:2] in (["else"], ["endif"], ["include"])
    return " ".join(tokens) + (f"\0{notes}" if notes and not is_label else "")


def code_of(statement: Statement) -> str:
    """Give a statement's key without its comments."""
    return statement.key.partition("\0")[0]


def _code_ends(masked: str, start: int, end: int) -> Iterable[int]:
    depth = 0
    for match in _END.finditer(masked, start, end):
        depth = max(0, depth + {"(": 1, ")": -1}.get(match[0], 0))
        if not depth and match[0] != ")":
            yield match.end()
    yield start + len(masked[start:end].rstrip())


def _spans(text: str) -> Iterable[tuple[str, int]]:
    """Give each statement's kind, and where its last token ends."""
    masked = lexer.mask(text)
    comments = lexer.comments(text)[::-1]
    done = 0
    for directive in (*lexer.directives(text), None):
        stop = directive.start if directive else len(text)
        for end in (*_code_ends(masked, done, stop), stop):
            code = _SOLID.search(masked, done, end)
            while comments and comments[-1].start < (code.start() if code else end):
                if (comment := comments.pop()).start >= done:
                    yield "comment", comment.end
            if code:
                yield "code", end
            done = max(done, end)
        if directive:
            done = directive.end
            yield "directive", done - text.endswith("\n", 0, done)


@lru_cache(maxsize=256)
def pieces(text: str) -> list[str]:
    """Cut a file after each function. Two versions of a file have most of these in common."""
    masked, found, start = lexer.mask(text), [], 0
    last = len(text.rstrip())
    for match in _FUNCTION_END.finditer(masked):
        blank = _TRAILING.match(text, match.end())
        end = blank.end() if blank else last
        is_closed = all(
            masked.count(a, start, end) == masked.count(b, start, end) for a, b in _PAIRS
        )
        if is_closed and end < last:
            found.append(text[start:end])
            start = end
    return [*found, text[start:]]


@lru_cache(maxsize=256)
def statements(text: str) -> tuple[Statement, ...]:
    """Cut `text` into statements. Joined, they are `text` again, unless it is all white space."""
    found: list[Statement] = []
    offset = 0
    for piece in pieces(text):
        found += [Statement(kind, own, offset + at, key) for kind, own, at, key in _cut(piece)]
        offset += len(piece)
    return tuple(found)


@lru_cache(maxsize=1 << 13)
def _cut(text: str) -> tuple[Statement, ...]:
    found: list[Statement] = []
    start = 0
    for kind, end in _spans(text):
        key = _key(kind, text[start:end].lstrip(" \t\n"))
        if blank := _TRAILING.match(text, end):
            end = blank.end()
        found.append(Statement(kind, text[start:end], start, key))
        start = end
    if found and start < len(text):
        found[-1] = found[-1]._replace(text=found[-1].text + text[start:])
    return tuple(found)


def cut(path: str, text: str) -> tuple[Statement, ...]:
    """Cut a C file into statements. In any other file each line is one, white space and all."""
    if is_c(path):
        return statements(text)
    lines = split_lines(text)
    starts = accumulate(map(len, lines), initial=0)
    return tuple(Statement("code", line, at, line) for line, at in zip(lines, starts, strict=False))


def keys(text: str) -> list[str]:
    return [statement.key for statement in statements(text)]


def needs_newline(before: str, piece: str) -> bool:
    """Say whether `piece` is a directive that would start in the middle of a line."""
    if not before or before.endswith("\n"):
        return False
    return piece.lstrip(" \t").startswith(("#", "/*")) and bool(lexer.directives(piece))


def join(pieces: Iterable[str]) -> str:
    """Join statements from different files, keeping each directive on a line of its own."""
    result: list[str] = []
    for piece in filter(None, pieces):
        if result and needs_newline(result[-1], piece):
            result.append("\n")
        result.append(piece)
    return "".join(result)
