"""Where each line came from.

The merge emits a file as pieces, one for each statement, and each piece says whose it is. Lines
are only a view of that: a line is a kernel change's if any piece on it is.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from freeze_tool.csource import lexer
from freeze_tool.csource.statements import Statement, needs_newline, statements
from freeze_tool.merge.changes import LocalChange
from freeze_tool.passes.document import Document
from freeze_tool.support import linediff
from freeze_tool.support.text import split_lines


class Piece(NamedTuple):
    text: str
    source: Statement | None = None
    """Upstream's statement that it is, or that it was made from."""
    change: LocalChange | None = None


class Origin(NamedTuple):
    """Of one line of the result."""

    line: int = 0
    """Its line in the text of the target's document, or 0 if the target has no such line.

    The document's ledger turns that into upstream's own line, and the rules that touched it.
    """
    change: LocalChange | None = None
    """The kernel change that wrote it. A resolution's lines have a change that is `RESOLVED`.

    With a `line` too, it is upstream's line, taken in place of this change.
    """


class TreeOrigin(NamedTuple):
    """Of one line of the tree's copy, as it was before the import."""

    line: int = 0
    """Its line in the text of the base's document, or 0 if the base has no such line."""
    change: LocalChange | None = None
    """The kernel change that it is part of."""
    rules: tuple[str, ...] = ()
    """The rules that strip or rewrite it."""


def as_they_stand(text: str) -> list[Piece]:
    """The pieces of one of upstream's files."""
    return [Piece(statement.text, statement) for statement in statements(text)]


def relaid(pieces: Sequence[Piece], text: str) -> list[Piece]:
    """The same statements, as `text` lays them out."""
    own = statements(text)
    if len(own) == len(pieces):
        return [piece._replace(text=s.text) for piece, s in zip(pieces, own, strict=True)]
    # A resolution may end in the middle of a statement, which then takes the next piece too.
    keys = [statements(piece.text)[0].key for piece in pieces]
    same = linediff.matches(keys, [statement.key for statement in own])
    last = len(pieces) - 1
    return [pieces[same.get(at, min(at, last))]._replace(text=s.text) for at, s in enumerate(own)]


def _same_tokens(text: str, source: str) -> list[int | None]:
    """For each line of a statement laid out anew, the line of `source` with its first token."""
    rows = [row for row, line in enumerate(split_lines(source)) for _ in lexer.words(line)]
    found: list[int | None] = []
    seen = 0
    for line in split_lines(text):
        found.append(rows[min(seen, len(rows) - 1)] if rows else 0)
        seen += len(lexer.words(line))
    return found


def _rows(piece: Piece) -> Sequence[int | None]:
    """For each line of a piece, which line of its source it is, counting from 0."""
    lines = split_lines(piece.text)
    if piece.source is None:
        return [None] * len(lines)
    if piece.text == piece.source.text:
        return range(len(lines))
    if piece.change is None:
        return _same_tokens(piece.text, piece.source.text)
    theirs = [line.split() for line in split_lines(piece.source.text)]
    same = linediff.matches([tuple(line) for line in theirs], [tuple(x.split()) for x in lines])
    return [same.get(row) for row in range(len(lines))]


def _fragments(pieces: Sequence[Piece], upstream: str) -> Iterator[tuple[str, Origin]]:
    """The text, cut wherever a piece or a line ends."""
    line_ends = list(accumulate(map(len, split_lines(upstream))))
    before = ""
    for piece in pieces:
        if needs_newline(before, piece.text):
            yield "\n", Origin()
        before = piece.text or before
        first = bisect_right(line_ends, piece.source.start) + 1 if piece.source else 0
        is_edited = piece.source is not None and piece.text != piece.source.text
        for text, row in zip(split_lines(piece.text), _rows(piece), strict=True):
            if row is None:
                yield text, Origin(0, piece.change)
            else:
                # The other lines of a long statement are upstream's, whatever one line gained.
                yield text, Origin(first + row, None if is_edited else piece.change)


def line_origins(pieces: Sequence[Piece], upstream: str) -> tuple[Origin, ...]:
    """One for each line of the joined pieces. Their sources are statements of `upstream`."""
    found: list[Origin] = []
    on_line: list[Origin] = []
    for text, origin in _fragments(pieces, upstream):
        if text.strip() or not on_line:
            on_line.append(origin)
        if text.endswith("\n"):
            found.append(_strongest(on_line))
            on_line = []
    return (*found, _strongest(on_line)) if on_line else tuple(found)


def _strongest(origins: Sequence[Origin]) -> Origin:
    return min(origins, key=lambda origin: (origin.change is None, origin.line != 0))


def tree_origins(
    pieces: Sequence[Piece], base: str, document: Document, dropped: Sequence[LocalChange]
) -> tuple[TreeOrigin, ...]:
    """One for each line of the tree's file. `pieces` make up that file after the passes."""
    found = [TreeOrigin()] * document.original.count("\n")
    for edit in document.edits:
        for row in range(edit.line - 1, min(len(found), edit.line - 1 + edit.old.count("\n"))):
            found[row] = TreeOrigin(rules=edit.rules)
    for row, origin in enumerate(line_origins(pieces, base)):
        if (line := document.source_lines[row]) <= len(found):
            found[line - 1] = TreeOrigin(*origin, document.line_rules[row])
    for change in dropped:
        for row in range(change.line - 1, min(len(found), change.last_line)):
            found[row] = TreeOrigin(0, change, change.rules)
    return tuple(found)
