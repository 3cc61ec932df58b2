"""Looking all over the right side for a statement that has left its definition.

    base     void drop(T *t) { unlink(t->node, t->list); }    void end(T *t) { drop(t); }
    right    void end(T *t) { unlink(t->node, t->list); }

`drop` has no successor, but its code is not gone. A find here never carries a change anywhere.
It only turns "superseded" into a conflict, and tells the user where to look.
"""

from collections.abc import Iterator, Sequence

from freeze_tool.csource import lexer
from freeze_tool.csource.statements import Statement, code_of
from freeze_tool.merge.outline import outline, words
from freeze_tool.merge.successors import Lineage
from freeze_tool.merge.tokens import similarity
from freeze_tool.support.text import Tree

_MUCH_ALIKE = 0.8
_FEWEST_TO_RECOGNISE = 4
"""`int n;` and `return p;` stand everywhere."""


def _copies(files: Tree, statement: Statement) -> list[str]:
    """The path of each copy of a statement."""
    word = max(statement.text.split(), key=len)
    having = (path for path, text in files.items() if word in text)
    return [path for path in having for key in outline(files[path]).keys if key == statement.key]


def still_has(lineage: Lineage, statement: Statement) -> str:
    """A file of the right side with this very statement, unless the right side removed one like it."""
    was, now = _copies(lineage.base, statement), _copies(lineage.right, statement)
    return now[0] if len(now) >= len(was) else ""


def _places(
    lineage: Lineage, path: str
) -> Iterator[tuple[str, Sequence[Statement], Sequence[Statement]]]:
    """Each definition of a file, and then the rest: its label, and its statements then and now."""
    before, after = outline(lineage.base.get(path, "")), outline(lineage.right[path])
    for new in after.definitions:
        was = [statement for old in before.named(new) for statement in before.body(old)]
        yield f"{new.name} in {path}", was, after.body(new)
    between = [s for s, owner in zip(after.statements, after.owners, strict=True) if not owner]
    yield path, before.statements, between


def elsewhere(lineage: Lineage, statement: Statement) -> str:
    """Where in the right side something much like this statement has arrived, if anywhere."""
    if len(words(statement)) < _FEWEST_TO_RECOGNISE:
        return ""
    names = set(lexer.IDENTIFIER.findall(code_of(statement)))

    def shares_most(text: str) -> bool:
        return sum(name in text for name in names) * 2 > len(names)

    for path in (path for path, text in lineage.right.items() if shares_most(text)):
        for place, was, now in _places(lineage, path):
            for other in (each for each in now if shares_most(each.key)):
                score = similarity(statement, other)
                # It has not arrived if it is as much like one that stood there before.
                rivals = (similarity(old, other) for old in was if old != statement)
                if score >= _MUCH_ALIKE and all(rival < score for rival in rivals):
                    return place
    return ""
