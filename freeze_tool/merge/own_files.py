"""Check the files that only the left side has against the signatures that the right side changed.

    base     void put(int size, int id);
    left     void put(int size, int id);      and a file of its own calls put(n, 7)
    right    void put(int id, int size);

Nothing is merged into such a file, so no hazard would be sought in it. Each outdated use is a
clash, and the file stays as it is unless an answer rewrites the use.
"""

from collections.abc import Iterator

from freeze_tool.csource.statements import statements
from freeze_tool.merge.outline import outline
from freeze_tool.merge.signatures import outdated_uses
from freeze_tool.merge.successors import Lineage
from freeze_tool.merge.three_way import Answers, Merge, Piece, answered
from freeze_tool.merge.verdicts import Change, Clash, Meeting, Problem, Why
from freeze_tool.support.text import Tree, only_c


def _stretches(lineage: Lineage, path: str, text: str) -> Iterator[tuple[int, int, list[Meeting]]]:
    """Group the outdated uses by their statements, since one may hold several."""
    start = end = 0
    meetings: list[Meeting] = []
    for use, meeting in sorted(outdated_uses(lineage, path, text), key=lambda each: each[0].start):
        if meetings and use.start >= end:
            yield start, end, meetings
            meetings = []
        start, end = start if meetings else use.start, max(end, use.end)
        meetings.append(meeting)
    if meetings:
        yield start, end, meetings


def check_uses(own: Tree, base: Tree, left: Tree, right: Tree, answers: Answers) -> Merge:
    """Ask about each outdated use in `own`. The result has only the files that have one."""
    lineage = Lineage(only_c(base), only_c(left), only_c(right))
    changes, clashes, files = [], [], {}
    for path, text in only_c(own).items():
        side, done = outline(text), 0
        pieces: list[Piece[Change]] = []
        for start, end, meetings in _stretches(lineage, path, text):
            lines, use, owner = (
                side.lines(path, start, end),
                side.text_of(start, end),
                side.owners[start],
            )
            where, problem = owner.name if owner else "", Problem.of(meetings) or Problem()
            clash = Clash(path, lines.first, where, "", use, use, problem, (path, lines.first))
            answer = answers(clash)
            change = Change(path, lines.first, where, "", use, Why.UNSETTLED, last_line=lines.last)
            clashes.append(clash)
            changes.append(answered(change, clash, answer))
            pieces += [Piece(each.text, each) for each in side.statements[done:start]]
            pieces += [Piece(each.text, None, changes[-1]) for each in statements(answer.text)]
            done = end
        if done:
            files[path] = [*pieces, *(Piece(each.text, each) for each in side.statements[done:])]
    return Merge(changes, clashes, files)
