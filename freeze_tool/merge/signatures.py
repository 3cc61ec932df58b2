"""Find a use that one side adds, of something whose parameters or members the other side changed.

    base     void put(int size, int id);
    left     void put(int id, int size);      and each call is changed to match
    right    void put(int size, int id);      and there is one more call, put(n, 7)

The merged code compiles, and the new call has its arguments the wrong way round. The same goes for
a macro's parameters, and for a structure that is initialised by position, as in `T t = { 1, 2 };`.
A parameter that only has a new name or a `const` is as it was.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from freeze_tool.csource import lexer
from freeze_tool.csource.items import tokens_of
from freeze_tool.merge.effects import Declared, arguments, calls, declarations, declared, parameters
from freeze_tool.merge.evidence import Evidence
from freeze_tool.merge.guards import closer, return_type, split
from freeze_tool.merge.outline import Definition, Outline, Tokens, edit_at, outline
from freeze_tool.merge.site import Site
from freeze_tool.merge.successors import Found, Lineage
from freeze_tool.merge.verdicts import Cause, Edit, Meeting, Problem, Side
from freeze_tool.support.linediff import Hunk
from freeze_tool.support.text import Tree


class Use(NamedTuple):
    """A call, or a list of values in braces."""

    name: str
    values: tuple[Tokens, ...]
    start: int
    end: int
    """The statements of its file that it stands in."""


def _by_position(tokens: Tokens, opening: int) -> Iterator[tuple[int, int]]:
    """Find the braces of an initialiser that go by position, and those of each row in it."""
    end = closer(tokens, opening)
    for at in (at for at in range(opening, end) if tokens[at] == "{"):
        values = tokens[at + 1 : closer(tokens, at)]
        if values[:1] not in ((".",), ("[",), ("{",)) and values not in ((), ("0",)):
            yield at, closer(tokens, at)


def _initialised(tokens: Tokens, opening: int) -> str:
    """Name the type of `T t = {` or `(T){`, if this brace is one of those."""
    if tokens[opening - 1] == ")":
        is_literal = tokens[opening - 3] in ("(", "struct") and tokens[opening - 4] in (
            "=",
            "(",
            ",",
            "return",
        )
        return tokens[opening - 2] if is_literal else ""
    if tokens[opening - 1] != "=":
        return ""
    start = max((at + 1 for at in range(opening) if tokens[at] in (";", "{", "}")), default=0)
    found = declared(tokens[start:opening])
    return found.type[-1] if found else ""


@lru_cache(maxsize=4096)
def _uses(side: Outline, definition: Definition) -> Sequence[Use]:
    body = range(definition.start, definition.end)
    parts = [at for at in body if side.statements[at] in definition.parts]
    places = [at for at in parts for _ in tokens_of([side.statements[at]])]
    tokens, found = definition.tokens, []

    def add(name: str, values: list[Tokens], first: int, last: int) -> None:
        found.append(
            Use(name, tuple(values), places[first], places[min(last, len(places) - 1)] + 1)
        )

    for at in calls(tokens):
        if tokens[at] != definition.name or places[at] != definition.start:
            add(tokens[at], arguments(tokens, at), at, closer(tokens, at + 1))
    for at in range(4, len(tokens)):
        if tokens[at] == "{" and (name := _initialised(tokens, at)):
            for first, last in _by_position(tokens, at):
                add(name, split(tokens[first + 1 : last], ","), first, last)
    return found


def _uses_within(side: Outline, start: int, end: int) -> list[Use]:
    owners = dict.fromkeys(filter(None, side.owners[start:end]))
    every = (use for owner in owners for use in _uses(side, owner))
    return [use for use in every if use.start < end and start < use.end]


def _users(files: Tree, name: str) -> Iterator[tuple[str, Definition, list[Use]]]:
    for path, text in files.items():
        for user in outline(text).definitions if name in lexer.names(text) else ():
            if name in user.names:
                yield path, user, [use for use in _uses(outline(text), user) if use.name == name]


def _spellings(files: Tree, name: str) -> set[tuple[Tokens, ...]]:
    return {use.values for _, _, uses in _users(files, name) for use in uses}


def _shape(definition: Definition, lineage: Lineage) -> list[Declared] | None:
    """List what a use must agree with, in order: the result and the parameters, or the members."""
    if definition.kind == "declaration":
        if "struct" not in tokens_of(definition.parts[:1]) or len(definition.parts) < 2:
            return None
        members = (tuple(tokens_of([part])) for part in definition.parts[1:-1])
        return [Declared(each.name, ()) for member in members for each in declarations(member)]
    if (listed := parameters(definition)) is None:
        return None
    if definition.kind == "macro":
        return [Declared("".join(each), ()) for each in listed]
    result = Declared("", tuple(return_type(definition, lineage)))
    return [result, *(declared(each) or Declared("", each) for each in listed)]


@lru_cache(maxsize=512)
def _by_name(side: Outline) -> dict[str, list[Definition]]:
    """Look up a file's definitions by their names, and its structures by their tags too."""
    found: dict[str, list[Definition]] = {}
    for each in side.definitions:
        heads = (each.tokens[:3], each.tokens[1:4]) if each.kind == "declaration" else ()
        tags = {head[1] for head in heads if head[::2] == ("struct", "{")}
        for name in {each.name, *tags}:
            found.setdefault(name, []).append(each)
    return found


def _meaning(files: Tree, name: str, path: str) -> Found | None:
    """Find the definition that a name has in one file. Another source's may be a `static` one."""
    found = [
        (where, each)
        for where, text in files.items()
        if name in lexer.names(text)
        for each in _by_name(outline(text)).get(name, ())
    ]

    def distance(each: Found) -> tuple[bool, bool, bool]:
        # `typedef struct s T;` and a prototype say less than the definition that they stand for.
        is_brief = each[1].kind != "macro" and len(each[1].parts) == 1
        return is_brief, each[0] != path, not each[0].endswith(".h")

    best = min(found, key=distance, default=None)
    if best and best[1].tokens[:2] == ("typedef", "struct") and len(best[1].tokens) == 5:
        tag = best[1].tokens[2]
        return best if tag == name else _meaning(files, tag, path)
    return best


def _differ(lineage: Lineage, old: Found | None, new: Found | None, files: Tree) -> bool:
    """Say whether a use that was written for `old` may be wrong for `new`, which `files` has."""
    if old is None or new is None or old[1].code == new[1].code:
        return False
    was, now = _shape(old[1], lineage), _shape(new[1], lineage)
    if was is None or now is None:
        return False
    if new[1].kind == "declaration":
        # Members at the end are left zero, as their own side leaves them.
        now = now[: len(was)]
    if len(was) != len(now):
        return True
    old_names, new_names = {each.name for each in was}, {each.name for each in now}
    for one, other in zip(was, now, strict=True):
        if one.name != other.name and (one.name in new_names or other.name in old_names):
            return True
        if not one.type or lineage.spelt_out(one.type) == lineage.spelt_out(other.type):
            continue
        if len(one.type) != len(other.type) or not all(
            a == b or lineage.is_renamed(a, b, files)
            for a, b in zip(one.type, other.type, strict=True)
        ):
            return True
    return False


def _head_edit(lineage: Lineage, old: Found, new: Found, files: Tree) -> Edit:
    """Give the lines of a changed signature. For a structure, that is all of it."""
    spans = [
        (each.start, each.end if each.kind == "declaration" else each.start + 1)
        for _, each in (old, new)
    ]
    sides = outline(lineage.base[old[0]]), outline(files[new[0]])
    return edit_at((old[0], new[0]), *sides, Hunk(*spans[0], *spans[1]))


def _changed_on_the_right(lineage: Lineage, name: str, path: str) -> Edit | None:
    """Find the right side's change to a signature, if the left side was not written for it."""
    old, ours, theirs = (_meaning(files, name, path) for files in lineage.sides)
    if not (old and theirs and _differ(lineage, old, theirs, lineage.right)):
        return None
    # The left side may have the new signature too, from a backport.
    if ours and ours[1].code != old[1].code and not _differ(lineage, ours, theirs, lineage.right):
        return None
    return _head_edit(lineage, old, theirs, lineage.right)


def _left_adds_a_use(evidence: Evidence, hunk: Hunk) -> Iterator[Meeting]:
    path = evidence.path
    was, now = _uses_within(evidence.base, *hunk[:2]), _uses_within(evidence.left, *hunk[2:])
    for name in Counter(use.name for use in now) - Counter(use.name for use in was):
        if changed := _changed_on_the_right(evidence.lineage, name, path):
            added = edit_at((path, path), evidence.base, evidence.left, hunk)
            yield Meeting(Cause.SIGNATURE_CHANGED, name, Side.RIGHT, added, changed)


def outdated_uses(lineage: Lineage, path: str, text: str) -> Iterator[tuple[Use, Meeting]]:
    """Find the uses of changed signatures in a file that only the left side has."""
    side = outline(text)
    own = {each.name for each in side.definitions if each.kind != "prototype"}
    for use in _uses_within(side, 0, len(side.statements)):
        if use.name not in own and (changed := _changed_on_the_right(lineage, use.name, path)):
            added = edit_at((path, path), outline(""), side, Hunk(0, 0, use.start, use.end))
            yield use, Meeting(Cause.SIGNATURE_CHANGED, use.name, Side.RIGHT, added, changed)


def new_uses(lineage: Lineage, name: str) -> Iterator[tuple[str, Use]]:
    """Find the right side's uses of a name that the left side has had no chance to adapt."""
    inherited: dict[Definition, list[Use]] = {}
    for path, user, uses in _users(lineage.base, name):
        for successor in lineage.successors(path, user) if uses else ():
            if not successor.doubt:
                inherited.setdefault(successor.definition, []).extend(uses)
    on_the_left = _spellings(lineage.left, name)
    for path, user, uses in _users(lineage.right, name):
        old = [use.values for use in inherited.get(user, ())]
        if len(uses) > len(old):
            fresh = [use for use in uses if use.values not in old] or uses
            yield from ((path, use) for use in fresh if use.values not in on_the_left)


def _right_adds_a_use(evidence: Evidence, hunk: Hunk) -> Iterator[Meeting]:
    """Find new uses of a signature that a change alters, or that it adapts an old use to.

    The adapted uses conflict too, so that taking one side throughout leaves them all in step.
    """
    lineage, path = evidence.lineage, evidence.path
    names = [use.name for use in _uses_within(evidence.left, *hunk[2:])]
    own = ""
    for owner in filter(
        None, evidence.left.owners[hunk.new_start : max(hunk.new_end, hunk.new_start + 1)]
    ):
        if owner.kind != "function" or hunk.new_start <= owner.start:
            own = owner.name
            names += [own, *_aliases(lineage.left, owner)]
    for name in dict.fromkeys(names):
        if not any(name in lexer.names(text) for text in lineage.edited.values()):
            continue
        old, ours = (_meaning(files, name, path) for files in lineage.sides[:2])
        if not (old and ours and _differ(lineage, old, ours, lineage.left)):
            continue
        theirs = _meaning(lineage.right, name, path)
        is_shared = _differ(lineage, old, theirs, lineage.right)
        if is_shared and (name != own or not _differ(lineage, theirs, ours, lineage.left)):
            continue
        changed = _head_edit(lineage, old, ours, lineage.left)
        for where, use in new_uses(lineage, name):
            right = outline(lineage.right[where])
            added = edit_at((where, where), outline(""), right, Hunk(0, 0, use.start, use.end))
            yield Meeting(Cause.SIGNATURE_CHANGED, name, Side.LEFT, changed, added)


def _aliases(files: Tree, structure: Definition) -> list[str]:
    """List the other names of a structure: its tag, and each `typedef` of that."""
    tokens = structure.tokens
    if structure.kind != "declaration" or "struct" not in tokens[:2]:
        return []
    tag = tokens[tokens.index("struct") + 1]
    having = (outline(text) for text in files.values() if tag in lexer.names(text))
    every = (each for side in having for each in side.definitions)
    typedefs = [each.name for each in every if each.tokens[:3] == ("typedef", "struct", tag)]
    return [tag, *typedefs] if tag.isidentifier() else []


def changed_signature(_site: Site, evidence: Evidence, hunk: Hunk) -> Problem | None:
    """Find a use that one side adds, of a signature that the other side changes."""
    return Problem.of([*_left_adds_a_use(evidence, hunk), *_right_adds_a_use(evidence, hunk)])
