"""Decide whether a tree has the code that an upstream commit mends.

    base   n = head(t);
    A      n = head(t);       skip(t, n);
    fix 1  n = head(t) + 1;   skip(t, n);        yes: the tree has the statement that it changes
    fix 2  n = head(t) + 1;   skip(t, n - 1);    no: that came with A, which the tree lacks
    fix 3  n = head(t) + 2;   skip(t, n - 1);    unknown: the tree has an older form of it

"No" takes evidence for each of the commit's edits. Whatever may be the tree's code in other words
makes the answer "unknown".
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from freeze_tool.csource import lexer
from freeze_tool.git.commit import Commit
from freeze_tool.merge import guards
from freeze_tool.pick.edits import Line, StatementEdit, likeness, lines_of, names_in
from freeze_tool.pick.index import Form, Index, IndexedCommit
from freeze_tool.support.text import Tree, is_c

_CLOSE = 0.7
"""Two statements of one function that are this much alike may do the same job."""
_KIN = 0.3
"""So may two whole functions that are this much alike."""
_DISTINCT = 4
"""A statement with this many names does not stand in two functions by chance."""


class Affects(StrEnum):
    YES = "yes"
    UNKNOWN = "unknown"
    NO = "no"


@dataclass(frozen=True)
class Assessment:
    affects: Affects
    evidence: str
    """A clause that can follow "since"."""
    origin: str = ""
    """For code that the tree lacks, the hash of the commit that brought it."""


class Holdings:
    """The statements of a tree's copy, arranged to be looked up."""

    def __init__(self, copy: Tree, *, is_port: bool = False) -> None:
        self.lines, self.is_port = lines_of(copy), is_port
        self.bodies: dict[str, list[str]] = defaultdict(list)
        self.places: dict[str, list[str]] = defaultdict(list)
        self.names: set[str] = set()
        for where, code in sorted(self.lines):
            self.bodies[where].append(code)
            self.places[code].append(where)
            self.names |= names_in(code)

    def lacks_a_name_of(self, lines: Iterable[Line]) -> bool:
        names = (name for line in lines for name in names_in(line.code) if name.isidentifier())
        return not self.names.issuperset(names)


def _joined(lines: Iterable[Line]) -> str:
    return " ".join(line.code for line in lines)


def strongest(found: Iterable[Assessment]) -> Assessment:
    """One edit that affects a tree is enough, and so is one doubt against "no"."""
    return min(found, key=lambda each: list(Affects).index(each.affects))


def _tests(code: str) -> list[str]:
    """List the operands of an `if`'s `||`, or none for any other statement."""
    tests, _ = guards.split_if(tuple(lexer.words(code)))
    return [" ".join(test) for test in tests]


def _only_adds(edit: StatementEdit) -> bool:
    """A test that joins an `if` is an addition too, however young that `if` is."""
    return all(
        old.code.startswith("if (")
        and any(names_in(old.code) < names_in(new.code) for new in edit.added)
        for old in edit.removed
    )


class _Assessor:
    def __init__(self, index: Index, entry: IndexedCommit, tree: Holdings) -> None:
        self.index, self.entry, self.tree = index, entry, tree
        self.mended = {line for edit in entry.made.edits for line in edit.mended}

    def _twin(self, line: Line) -> str:
        """Find a definition of the tree's that may hold this statement in another guise."""
        if any(
            likeness(line.code, code) >= _CLOSE for code in self.tree.bodies.get(line.where, ())
        ):
            return line.where
        # A new function may be a copy of an old one. That is no matter if the commit mends both.
        places = (
            self.tree.places.get(line.code, ()) if len(names_in(line.code)) >= _DISTINCT else ()
        )
        return next((where for where in places if Line(where, line.code) not in self.mended), "")

    def _replaced(self, line: Line, birth: Commit) -> str:
        """Find code of the tree's that a statement may have been written in place of."""
        edits = self.index.entries[birth].made.edits
        own = [edit for edit in edits if line in edit.added]
        if line.where not in self.tree.bodies:
            # A function that goes as this one comes may be the same, rewritten under a new name.
            written = _joined(new for edit in own for new in edit.added)
            gone = (e for e in edits if not (e.added or e.beside) and e.where in self.tree.bodies)
            return next(
                (e.where for e in gone if likeness(_joined(e.removed), written) >= _KIN), ""
            )
        took_a_place = any(old in self.tree.lines for edit in own for old in edit.removed)
        return line.where if took_a_place and not self.tree.lacks_a_name_of([line]) else ""

    def _of_birth(self, line: Line, forms: list[Form]) -> Assessment:
        """Assess a statement of which the tree has no form."""
        first, birth, _ = forms[-1]
        if birth is None:
            why = f"the code that it changes in {line.where} is old, but the tree's differs"
            return Assessment(Affects.UNKNOWN, why)
        ported = [form.line.where for form in forms if form.line.where in self.tree.bodies]
        if self.tree.is_port and ported:
            why = f"the port's {ported[0]} lacks the code that it changes, at least in those words"
            return Assessment(Affects.UNKNOWN, why)
        if place := self._twin(line) or self._twin(first) or self._replaced(first, birth):
            why = f"the code that it changes in {line.where} may be a rewrite of the tree's {place}"
            return Assessment(Affects.UNKNOWN, why)
        why = f"the code that it changes in {line.where} came with {birth}, which the tree lacks"
        return Assessment(Affects.NO, why, birth.hash)

    def _of_line(self, line: Line) -> Assessment:
        forms = list(self.index.forms(line, self.entry.commit))
        held = next((form for form in forms if form.line in self.tree.lines), None)
        if held is None:
            return self._of_birth(line, forms)
        if held.is_same:
            return Assessment(
                Affects.YES, f"the tree has the code that it changes in {held.line.where}"
            )
        why = f"the tree has an older form of the code that it changes in {held.line.where}"
        return Assessment(Affects.UNKNOWN, why)

    def _unchecked(self, edit: StatementEdit) -> str:
        """Find a test of a function's parameters that an edit adds, and the tree's never makes."""
        body = self.tree.bodies.get(edit.where, ())
        heads = [code for code in body if f" {edit.where} (" in code and not _tests(code)]
        parameters = {name for head in heads for name in re.findall(r"(\w+) [,)]", head)}
        old = {test for line in edit.removed for test in _tests(line.code)}
        for test in (test for line in edit.added for test in _tests(line.code) if test not in old):
            names = set(filter(str.isidentifier, names_in(test)))
            if names and names <= parameters and not any(test in code for code in body):
                return test
        return ""

    def of_edit(self, edit: StatementEdit) -> Assessment:
        found = [self._of_line(line) for line in edit.mended]
        answers = {each.affects for each in found}
        if answers != {Affects.YES} and _only_adds(edit) and (test := self._unchecked(edit)):
            why = f"it makes {edit.where} test `{test}`, and the tree's does not"
            return Assessment(Affects.YES, why)
        if len(answers) != 1:
            doubts = (each for each in found if each.affects == Affects.UNKNOWN)
            why = f"the tree has only some of the code that it changes in {edit.where}"
            return next(doubts, Assessment(Affects.UNKNOWN, why))
        if answers == {Affects.NO} and not is_c(edit.path) and edit.where in self.tree.bodies:
            why = f"{edit.path} is not C, so its lines cannot be followed with certainty"
            return Assessment(Affects.UNKNOWN, why)
        # A missing check can be older than the statements that it now stands between.
        fits = edit.where in self.tree.bodies and not self.tree.lacks_a_name_of(edit.added)
        if answers == {Affects.NO} and _only_adds(edit) and fits:
            why = f"it adds to {edit.where}, which the tree has in an older form"
            return Assessment(Affects.UNKNOWN, why)
        return found[0]


def by_definition(index: Index, commit: Commit, tree: Holdings) -> dict[str, Assessment]:
    """Assess each function, type or macro that a commit changes. A new one mends nothing."""
    entry = index.entry(commit)
    assessor = _Assessor(index, entry, tree)
    found: dict[str, list[Assessment]] = defaultdict(list)
    for edit in entry.made.edits:
        if edit.mended:
            found[edit.where].append(assessor.of_edit(edit))
    return {where: strongest(some) for where, some in found.items()}


def affects(index: Index, commit: Commit, tree: Holdings) -> Assessment:
    """Assess a commit that the tree lacks. `Survey.assess` first asks whether it does."""
    entry = index.entry(commit)
    if not entry.is_readable:
        return Assessment(Affects.UNKNOWN, "its files are not well-formed C")
    if not entry.made.edits:
        why = "it changes nothing that is compiled, only comments, names, assertions or the like"
        return Assessment(Affects.NO, why)
    if found := by_definition(index, commit, tree):
        # Of equal answers, the one for the definition that it changes most is the best evidence.
        size = Counter(e.where for e in entry.made.edits for _ in (*e.added, *e.removed))
        return strongest(found[where] for where in sorted(found, key=lambda where: -size[where]))
    return Assessment(Affects.UNKNOWN, "it only adds code")
