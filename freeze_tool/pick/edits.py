"""Read what one commit does to each definition, and where each statement that it writes came from.

    parent   n = head(t);   step(n);       assert(n);
    commit   len = head(t); step(len, 1);  check(len);

`len = head(t);` is the old statement under a new name, and `step(len, 1);` is an edited form of
`step(n);`. Only `check(len);` is born here. The rename and the assertion change nothing that is
compiled, so they are not among the commit's edits. In a file that is not C, each line counts
as a statement.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from freeze_tool.csource import lexer
from freeze_tool.csource.statements import code_of, pieces
from freeze_tool.merge.outline import outline
from freeze_tool.support import linediff
from freeze_tool.support.text import Tree, is_c

ALIKE = 0.5
"""A statement that shares this much of its names with another may be an edited form of it."""

_KEYWORDS = frozenset(("if", "else", "do", "return", "const", "static"))
_FOR_DEBUGGING = r"(?:assert|[A-Z0-9_]*(?:ASSERT|DEBUG|TRACE|LOG)[A-Z0-9_]*)"
_NOTHING = r"(?:\{ *\}|\(\(void\) *0\)|do *\{ *\} *while *\(0\))?"
_EMPTY_MACRO = re.compile(rf"(?m)define[ \t]+({_FOR_DEBUGGING})\([^)\n]*\) *{_NOTHING} *$")
_LONE_CALL = re.compile(r"(\w+) \(.*\) ;")
_NO_OPERATION = re.compile(r"(?:\( void \) \w+ )?;")
_TYPE = r"(?!(?:return|else|goto|case) )[A-Za-z_]\w* (?:[A-Za-z_]\w* |\* )*"
_VARIABLE = re.compile(rf"{_TYPE}(\w+) [=;\[]")
_PARAMETER = re.compile(rf"[(,] {_TYPE}(\w+)(?= [,)\[])")


class Line(NamedTuple):
    """A statement, known by its tokens and its definition, and so in any layout and any file."""

    where: str
    """The function, type or macro. Between definitions, it is the file's path."""
    code: str


class Earlier(NamedTuple):
    """What a statement was before a commit."""

    line: Line
    is_same: bool
    """It was only moved, or a name in it was changed everywhere."""


@dataclass(frozen=True)
class StatementEdit:
    """A run of statements that a commit changes, to some effect."""

    path: str
    where: str
    added: Sequence[Line]
    removed: Sequence[Line]
    beside: Sequence[Line]
    """The parent's nearest statement above and below. A new definition has none."""

    @property
    def mended(self) -> Sequence[Line]:
        """Where a fix's fault was: in what it removes, or else next to what it adds."""
        return self.removed or self.beside


@dataclass
class Edits:
    """All that the index keeps of one commit."""

    edits: list[StatementEdit] = field(default_factory=list)
    added: set[Line] = field(default_factory=set)
    removed: set[Line] = field(default_factory=set)
    """These two also hold what is no edit: renamed statements, assertions and traces."""
    earlier: dict[Line, Earlier] = field(default_factory=dict)
    """An added statement that is not here was born in this commit."""

    @property
    def changes_code(self) -> bool:
        """Whether it changes more than comments and layout."""
        return bool(self.added or self.removed)

    @property
    def size(self) -> int:
        return sum(len(edit.added) + len(edit.removed) for edit in self.edits)

    @property
    def definitions(self) -> list[str]:
        return list(dict.fromkeys(edit.where for edit in self.edits if edit.where != edit.path))


@lru_cache(maxsize=512)
def _empty_macros(text: str) -> list[str]:
    return _EMPTY_MACRO.findall(lexer.mask(text)) if "define" in text else []


def idle_macros(files: Tree) -> frozenset[str]:
    """Name the assertions and traces that the library itself defines to be nothing.

    The name alone shows nothing: in a host program, `assert` is libc's and is compiled.
    """
    return frozenset(name for path in filter(is_c, files) for name in _empty_macros(files[path]))


def is_idle(code: str, macros: Collection[str]) -> bool:
    """Say whether a statement gives no object code. `macros` are those of `idle_macros`."""
    if call := _LONE_CALL.fullmatch(code):
        return call[1] in macros or call[1].upper().endswith("STATIC_ASSERT")
    return bool(_NO_OPERATION.fullmatch(code))


@lru_cache(maxsize=1 << 16)
def names_in(code: str) -> frozenset[str]:
    """Give the names and numbers of a statement."""
    return frozenset(re.findall(r"\w+", code)) - _KEYWORDS


def likeness(one: str, other: str) -> float:
    """Measure how many of their names and numbers two statements share, from 0 to 1."""
    ours, theirs = names_in(one), names_in(other)
    return 2 * len(ours & theirs) / max(1, len(ours) + len(theirs))


Bodies = Mapping[str, Sequence[str]]
"""The code of each statement, by its `Line.where`."""


def _bodies(path: str, text: str, placed: Collection[str] = ()) -> Bodies:
    """Each definition in `placed` also leaves its name among the file's own statements."""
    if not is_c(path):
        return {path: [line for line in text.split("\n") if line]} if text else {}
    side = outline(text)
    found: dict[str, list[str]] = defaultdict(list)
    for at, (statement, owner) in enumerate(zip(side.statements, side.owners, strict=True)):
        if statement.kind != "comment":
            found[owner.name if owner else path].append(code_of(statement))
        if owner and owner.start == at and owner.name in placed:
            found[path].append(owner.name)
    return dict(found)


def lines_of(files: Tree) -> set[Line]:
    return {
        Line(where, code)
        for path, text in files.items()
        for where, body in _bodies(path, text).items()
        for code in body
    }


def _differing(path: str, old: str, new: str) -> tuple[Bodies, Bodies]:
    """Read the parts of a file that differ."""
    if not is_c(path):
        return _bodies(path, old), _bodies(path, new)
    was, now = pieces(old), pieces(new)
    hunks = linediff.hunks(was, now)
    old = "".join(piece for hunk in hunks for piece in was[hunk.start : hunk.end])
    new = "".join(piece for hunk in hunks for piece in now[hunk.new_start : hunk.new_end])
    # With these in place, an `#endif` that moves past a function shows as a change.
    before, after = ({each.name for each in outline(text).definitions} for text in (old, new))
    lasting = before & after
    return _bodies(path, old, lasting), _bodies(path, new, lasting)


def _declared(body: Sequence[str]) -> set[str]:
    """Name a definition's parameters, and its variables or members."""
    variables = (match[1] for code in body if (match := _VARIABLE.match(code)))
    is_macro = not body or body[0].startswith("#")
    return {*variables, *(() if is_macro else _PARAMETER.findall(body[0].partition("=")[0]))}


def _unknown_to(files: Tree, sides: Iterable[Bodies]) -> set[str]:
    """Of the names that `sides` define or declare, give those which `files` never spell."""
    names = {n for side in sides for where, body in side.items() for n in (where, *_declared(body))}
    for text in files.values():
        names -= lexer.names(text)
    return set(filter(str.isidentifier, names))


def _blanked(body: Sequence[str], names: Collection[str]) -> list[str]:
    return [" ".join("@" if word in names else word for word in code.split(" ")) for code in body]


class _EditReader:
    """Compares the definitions of a commit with those of its parent."""

    def __init__(self, old: Tree, new: Tree, paths: Sequence[str]) -> None:
        self.sides = {
            path: _differing(path, old.get(path, ""), new.get(path, "")) for path in paths
        }
        in_c = [sides for path, sides in self.sides.items() if is_c(path)]
        self.gone = _unknown_to(new, (was for was, _ in in_c))
        self.fresh = _unknown_to(old, (now for _, now in in_c))
        self.macros = idle_macros(old) & idle_macros(new)
        self.renames: set[tuple[str, str]] = set()
        self.found = Edits()

    def _pairs(self, was: Bodies, now: Bodies) -> Iterator[tuple[str, str]]:
        """Give each definition's name before and after. A renamed one has kept its signature."""
        unpaired = [name for name in now if name not in was]
        for name, body in was.items():
            partner = name
            if name in self.gone:
                head = _blanked(body[:1], self.gone)
                alike = (n for n in unpaired if _blanked(now[n][:1], self.fresh) == head)
                if (partner := next(alike, name)) != name:
                    unpaired.remove(partner)
            yield name, partner
        yield from ((name, name) for name in unpaired)

    def _comparable(self, was: Sequence[str], now: Sequence[str]) -> tuple[list[str], list[str]]:
        """Blank out the names that were replaced, provided that each was replaced by one other."""
        gone = self.gone | (_declared(was) - names_in(" ".join(now)))
        fresh = self.fresh | (_declared(now) - names_in(" ".join(was)))
        old, new = _blanked(was, gone), _blanked(now, fresh)
        renames = {
            (one, other)
            for j, i in linediff.matches(old, new).items()
            for one, other in zip(was[i].split(" "), now[j].split(" "), strict=True)
            if one != other
        }
        every = renames | self.renames
        if not len(every) == len(dict(every)) == len({other for _, other in every}):
            return list(was), list(now)
        # A local name may become one thing here, and another in the next function.
        shared = {where for side, _ in self.sides.values() for where in side}
        self.renames |= {(one, other) for one, other in renames if one in shared}
        return old, new

    def _is_idle(self, path: str, line: Line) -> bool:
        return is_c(path) and is_idle(line.code, self.macros)

    def _telling(self, path: str, lines: Sequence[Line]) -> list[Line]:
        """Keep the statements that can be told from others, as a brace or an `#endif` cannot."""
        named = (line for line in lines if names_in(line.code) - {"endif"})
        return [line for line in named if not self._is_idle(path, line)]

    def _compare(self, path: str, was: Sequence[Line], now: Sequence[Line]) -> None:
        old, new = [line.code for line in was], [line.code for line in now]
        if is_c(path):
            old, new = self._comparable(old, new)
        found = self.found
        for j, i in linediff.matches(old, new).items():
            if was[i] != now[j]:
                found.removed.add(was[i])
                found.added.add(now[j])
                found.earlier[now[j]] = Earlier(was[i], True)
        for hunk in linediff.hunks(old, new):
            removed, added = was[hunk.start : hunk.end], now[hunk.new_start : hunk.new_end]
            found.removed.update(removed)
            found.added.update(added)
            if all(self._is_idle(path, line) for line in (*removed, *added)):
                continue
            above, below = (self._telling(path, s) for s in (was[: hunk.start], was[hunk.end :]))
            changed = self._telling(path, added), self._telling(path, removed)
            found.edits.append(
                StatementEdit(path, (now or was)[0].where, *changed, above[-1:] + below[:1])
            )

    def _link(self) -> None:
        """Find what each added statement was, in any definition: code moves into helpers."""
        removed = [line for edit in self.found.edits for line in edit.removed]
        by_code = {line.code: line for line in removed}
        for line in (line for edit in self.found.edits for line in edit.added):
            if line.code in by_code:
                self.found.earlier[line] = Earlier(
                    line if line in removed else by_code[line.code], True
                )
                continue
            names = names_in(line.code)
            related = (old for old in removed if not names.isdisjoint(names_in(old.code)))
            scores = (
                (likeness(old.code, line.code), old.where == line.where, old) for old in related
            )
            score, _, old = max(scores, default=(0.0, False, line))
            if score >= ALIKE:
                self.found.earlier[line] = Earlier(old, False)

    def read(self) -> Edits:
        for path, (was, now) in self.sides.items():
            for old, new in self._pairs(was, now):
                if was.get(old) != now.get(new):
                    before = [Line(old, code) for code in was.get(old, ())]
                    self._compare(path, before, [Line(new, code) for code in now.get(new, ())])
        self._link()
        return self.found


def read_edits(old: Tree, new: Tree, paths: Sequence[str]) -> Edits:
    """Compare two states of a library, which differ in `paths`."""
    return _EditReader(old, new, paths).read()
