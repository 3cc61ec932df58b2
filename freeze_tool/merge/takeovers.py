"""Find a function that lives on under another name, with other names for its variables too.

    base     int fill(T *t, int n) { return put(t->rows, n + 4); }    and setup() only calls it
    right    int setup(T *table, int count) { return put(table->rows, count + 4); }

So few of their tokens match that `fill` seems to have no successor, and a change to it would be
dropped. Here the two are compared with each variable blanked out. That is weaker evidence, so it
is sought last, and it only ever makes a conflict.
"""

from collections.abc import Iterator
from dataclasses import replace

from freeze_tool.csource import lexer
from freeze_tool.merge.effects import Callees, FunctionVersion, calls
from freeze_tool.merge.outline import Definition, Outline, likeness, outline, words
from freeze_tool.merge.successors import Lineage, Successor
from freeze_tool.merge.verdicts import Cause, Relation

_MUCH_ALIKE = 0.75


def _blanked(side: Outline, function: Definition, lineage: Lineage) -> Definition:
    own = FunctionVersion(side, function, Callees(lineage)).locals
    keys = (" ".join("_" if w in own else w for w in words(part)) for part in function.parts)
    parts = [part._replace(key=key) for part, key in zip(function.parts, keys, strict=True)]
    return replace(function, parts=parts)


def takers(lineage: Lineage, path: str, old: Definition) -> Iterator[Successor]:
    """Find the right side's functions that have `old`'s code but for the names of its variables."""
    if old.kind != "function":
        return
    blank = _blanked(outline(lineage.base[path]), old, lineage)
    # With the variables gone, all thin wrappers look alike. What they call tells them apart.
    callees = {old.tokens[at] for at in calls(old.tokens)} - {old.name}
    for where, text in lineage.right.items():
        now, before = outline(text), outline(lineage.base.get(where, ""))
        for new in now.definitions if callees <= lexer.names(text) else ():
            if new.kind != "function" or not callees <= new.names:
                continue
            versions = before.named(new)
            if not (lineage.is_new(new.name) or any(old.name in was.names for was in versions)):
                continue
            taker = _blanked(now, new, lineage)
            own = (likeness(_blanked(before, was, lineage), taker) for was in versions)
            score = likeness(blank, taker)
            if score > _MUCH_ALIKE and all(score > each for each in own):
                yield Successor(where, new, Relation.RENAMED, Cause.TAKEN_OVER)
