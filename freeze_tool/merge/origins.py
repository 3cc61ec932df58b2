"""Work out the origin of each line that the merge writes or removes.

The merge emits a file as pieces, one for each statement, and each piece says whose it is. Lines
are only a view of that: a line is a kernel change's if any piece on it is.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate

from freeze_tool.csource import lexer
from freeze_tool.csource.align import align
from freeze_tool.csource.statements import needs_newline, statements
from freeze_tool.merge.changes import LocalChange, Status
from freeze_tool.merge.three_way import Piece
from freeze_tool.origins import Origin
from freeze_tool.passes.document import Document
from freeze_tool.support import linediff
from freeze_tool.support.text import split_lines


def as_they_stand(text: str) -> list[Piece[LocalChange]]:
    """Cut one of upstream's files into pieces."""
    return [Piece(statement.text, statement) for statement in statements(text)]


def relaid(pieces: Sequence[Piece[LocalChange]], text: str) -> list[Piece[LocalChange]]:
    """Give the pieces the layout that `text` has for the same statements."""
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


def _rows(piece: Piece[LocalChange]) -> Sequence[int | None]:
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


def _fragments(
    pieces: Sequence[Piece[LocalChange]], upstream: Document | None
) -> Iterator[tuple[str, Origin]]:
    """Cut the text wherever a piece or a line ends."""
    line_ends = list(accumulate(map(len, split_lines(upstream.text if upstream else ""))))
    before = ""
    for piece in pieces:
        if needs_newline(before, piece.text):
            yield "\n", Origin()
        before = piece.text or before
        first = bisect_right(line_ends, piece.source.start) + 1 if piece.source else 0
        is_edited = piece.source is not None and piece.text != piece.source.text
        for text, row in zip(split_lines(piece.text), _rows(piece), strict=True):
            if row is None:
                yield text, Origin(cause=piece.change)
                continue
            origin = upstream.origin(first + row) if upstream else Origin()
            # The other lines of a long statement are upstream's, whatever one line gained.
            yield text, origin if is_edited else origin._replace(cause=piece.change)


def _line_origins(pieces: Sequence[Piece[LocalChange]], upstream: Document | None) -> list[Origin]:
    """Give each line of the joined pieces an origin. Their sources are statements of `upstream`."""
    found: list[Origin] = []
    on_line: list[Origin] = []
    for text, origin in _fragments(pieces, upstream):
        if text.strip() or not on_line:
            on_line.append(origin)
        if text.endswith("\n"):
            found.append(_strongest(on_line))
            on_line = []
    return [*found, _strongest(on_line)] if on_line else found


def _strongest(origins: Sequence[Origin]) -> Origin:
    return min(origins, key=lambda origin: (origin.cause is None, origin.line != 0))


def result_origins(
    pieces: Sequence[Piece[LocalChange]] | None, target: Document | None
) -> list[Origin]:
    """Give each line of a merged file an origin. With no pieces, the file is the target's."""
    if pieces is None:
        return [target.origin(row + 1) for row in range(target.text.count("\n"))] if target else []
    found: list[Origin] = []
    for origin in _line_origins(pieces, target):
        # A line that no statement owns goes with the one above.
        found.append(found[-1] if found and origin == Origin() else origin)
    return found


def tree_origins(
    pieces: Sequence[Piece[LocalChange]],
    base: Document | None,
    ours: Document,
    dropped: Sequence[LocalChange],
) -> list[Origin]:
    """Give each line of the tree's file an origin. `pieces` make up that file after the passes."""
    found = [Origin()] * ours.original.count("\n")
    for edit in ours.edits:
        for row in range(edit.line - 1, min(len(found), edit.line - 1 + edit.old.count("\n"))):
            found[row] = Origin(rules=edit.rules)
    for row, origin in enumerate(_line_origins(pieces, base)):
        if (line := ours.source_lines[row]) <= len(found):
            found[line - 1] = origin._replace(rules=ours.line_rules[row])
    for change in dropped:
        for row in range(change.line - 1, min(len(found), change.last_line)):
            found[row] = Origin(rules=change.rules, cause=change)
    return found


def _has_line(text: str, line: str) -> bool:
    return line.split() in map(str.split, split_lines(text))


def removed_origins(origins: Sequence[Origin], ours: Document, result: str) -> dict[int, Origin]:
    """Of the tree's lines, which have `origins`, say why `result` lacks each one that it does."""
    lines = split_lines(ours.original)
    staying = {ours.source_line(line) for line in align(result, ours.text).source}
    found = {}
    for line, origin in enumerate(origins, 1):
        change = origin.cause if isinstance(origin.cause, LocalChange) else None
        # A change holds whole statements, and the kernel may have edited one line of a long one.
        if change and not origin.rules and _has_line(change.old, lines[line - 1]):
            change = None
        if change and not (line in staying and change.status == Status.ALREADY_UPSTREAM):
            found[line] = Origin(cause=change)
        elif origin.rules and (line in staying or not origin.line):
            found[line] = Origin(rules=origin.rules)
        elif origin.line and line not in staying:
            found[line] = Origin(origin.path, origin.line)
    return found
