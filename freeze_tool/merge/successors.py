"""Find what became of a definition of the base: which of the right side's have its code now.

    base     void fill(T *t) { clear(t); hash(t, 4); }
    right    void fill_small(T *t) { clear(t); hash(t, 4); }
             void fill_large(T *t) { clear(t); hash(t, 8); }
             void fill(T *t) { if (t->large) fill_large(t); else fill_small(t); }

`fill` has three successors, and a change to its body belongs in the two twins. Looking alike is
never enough: a successor is certain only if a name ties it to the old definition. It has that
name, or the old name calls it, or callers of the old name now call it. Any other likeness is a
doubt, and a change that meets a doubt is a conflict.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from freeze_tool.csource import groups, lexer
from freeze_tool.csource.statements import Statement, code_of
from freeze_tool.merge.outline import (
    Definition,
    Tokens,
    aligned,
    likeness,
    outline,
    similarity,
    words,
)
from freeze_tool.merge.verdicts import Cause, Relation
from freeze_tool.support import linediff
from freeze_tool.support.text import Tree

# How much code two definitions must share. With a tie by name, little is needed.
_TIED = 0.5
_WHOLE_BODY = 0.6
_UNTIED = 0.75
_FEWEST_WORDS = 12
"""Shorter definitions all look alike."""
_NAMES_IN_FILE = 0.6
_MOST_USERS = 12
_LONGEST_SUBSTITUTE = 4

Found = tuple[str, Definition]
"""With the path of its file."""
_MUCH_ALIKE = 0.8
_FEWEST_TO_RECOGNISE = 4
"""`int n;` and `return p;` stand everywhere."""


@dataclass(frozen=True)
class Successor:
    path: str
    definition: Definition
    relation: Relation
    doubt: Cause | None = None
    """Why a change cannot simply follow."""

    @property
    def place(self) -> str:
        return f"{self.definition.name} in {self.path}"


_SAME_ON_EVERY_MACHINE = {"uint32_t": "unsigned", "u32": "unsigned", "int32_t": "int", "s32": "int"}


def _defined(files: Tree, name: str) -> list[Found]:
    having = (path for path, text in files.items() if name in lexer.names(text))
    return [(p, d) for p in having for d in outline(files[p]).definitions if d.name == name]


@lru_cache(maxsize=512)
def _macro_names(text: str) -> frozenset[str]:
    return frozenset(macro.name for macro in groups.definitions(text))


def _macros(files: Tree, name: str) -> list[Definition]:
    having = (text for text in files.values() if name in _macro_names(text))
    found = (each for text in having for each in outline(text).definitions)
    return [each for each in found if each.kind == "macro" and each.name == name]


def _sharing_names(files: Tree, like: Definition) -> Iterator[Found]:
    """Find the definitions with half of `like`'s names. Most files are ruled out unparsed."""
    for path, text in files.items():
        if len(like.names & lexer.names(text)) >= _NAMES_IN_FILE * len(like.names):
            for each in outline(text).definitions:
                if each.kind == like.kind and 2 * len(like.names & each.names) >= len(like.names):
                    yield path, each


def _substitutes(name: str, was: Definition, now: Definition) -> Iterator[str]:
    """Yield the words that stand where a definition had `name`."""
    for hunk in linediff.hunks(was.words, now.words):
        old, new = was.words[hunk.start : hunk.end], now.words[hunk.new_start : hunk.new_end]
        if name in old and max(len(old), len(new)) <= _LONGEST_SUBSTITUTE:
            yield from new


class Lineage:
    """Matches the base's definitions with the right side's, but only those that are asked for."""

    def __init__(self, base: Tree, edited: Tree, right: Tree) -> None:
        """`edited` has those of the left side's files that differ from the base's."""
        self.base, self.edited, self.right = base, edited, right
        self.left: Tree = {**base, **edited}
        self.sides = base, self.left, right
        self._aliases: dict[str, Tokens] = {}
        self._successors: dict[Found, list[Successor]] = {}

    @cached_property
    def _old_names(self) -> frozenset[str]:
        return frozenset[str]().union(*map(lexer.names, self.base.values()))

    def is_new(self, name: str) -> bool:
        return name not in self._old_names

    def mentions(self, name: str) -> bool:
        return any(name in lexer.names(text) for text in self.right.values())

    def defining(self, name: str) -> list[Found]:
        return _defined(self.right, name)

    def is_renamed(self, old: str, new: str, side: Tree) -> bool:
        """Say whether a side has dropped a name that the base declares, and brings this one in."""
        if not self.is_new(new) or any(old in lexer.names(text) for text in side.values()):
            return False
        having = (outline(text) for text in self.base.values() if old in lexer.names(text))
        return any(
            each.name == old or (each.kind == "declaration" and old in each.names)
            for version in having
            for each in version.definitions
        )

    def spelt_out(self, kind: Tokens) -> Tokens:
        """Replace each name in a type that the right side defines as just another type's name."""
        return tuple(word for name in kind for word in self._stands_for(name))

    def _stands_for(self, name: str) -> Tokens:
        if name not in self._aliases:
            self._aliases[name] = (_SAME_ON_EVERY_MACHINE.get(name.lower(), name),)
            found = [each.tokens for _, each in self.defining(name)] if name != "*" else []
            # This is `typedef OTHER NAME;` or `#define NAME OTHER`.
            if len(found) == 1 and len(found[0]) == 4 and found[0][0] in ("typedef", "#"):
                self._aliases[name] = self._stands_for(found[0][1 if found[0][3] == ";" else 3])
        return self._aliases[name]

    def macros(self, name: str) -> list[Definition]:
        return _macros(self.right, name)

    def macros_of_any_side(self, name: str) -> list[Definition]:
        return [each for files in (self.right, self.left) for each in _macros(files, name)]

    def functions(self, name: str) -> list[Definition]:
        return [each for _, each in self.defining(name) if each.kind == "function"]

    def bodies(self, name: str) -> list[Tokens]:
        return [each.tokens for _, each in self.defining(name) if each.kind != "prototype"]

    def successors(self, path: str, old: Definition) -> Sequence[Successor]:
        if (path, old) not in self._successors:
            found = self._namesakes(path, old)
            if found and old.kind == "function":
                found += self._helpers(old, found[0].definition)
            if not found:
                found = self._renamed(old)
            taken = {successor.definition for successor in found}
            if not found or old.kind == "function":
                found += [
                    s for s in self._lookalikes(old, bool(found)) if s.definition not in taken
                ]
            self._successors[path, old] = found
        return self._successors[path, old]

    def _namesakes(self, path: str, old: Definition) -> list[Successor]:
        """Find the definitions that have the old name, in its own file or in another."""
        before = outline(self.base[path])
        partners = aligned(before, outline(self.right.get(path, ""))).partners
        is_variant = len(before.named(old)) > 1
        if is_variant and old in partners and partners[old].name == old.name:
            return [Successor(path, partners[old], Relation.SAME)]
        # Another branch's definition of the name is taken, and so is another file's.
        taken = {partners.get(other) for other in before.named(old) if other is not old}
        free = [
            (where, new)
            for where, new in _defined(self.right, old.name)
            if new.kind == old.kind and new not in taken
            if where == path or not outline(self.base.get(where, "")).named(old)
        ]
        free = [found for found in free if found[0] == path] or free
        same = [new for _, new in free if new.code == old.code]
        found = []
        for where, new in free:
            is_plain = not is_variant and (len(free) == 1 or new in same)
            doubt = None if is_plain or same == [new] else Cause.SEVERAL_DEFINITIONS
            found.append(
                Successor(where, new, Relation.SAME if where == path else Relation.MOVED, doubt)
            )
        return [s for s in found if not s.doubt] if is_variant and len(same) == 1 else found

    def _helpers(self, old: Definition, namesake: Definition) -> list[Successor]:
        """Find the new functions that the old name calls, directly or through one another."""
        reached: list[Found] = []
        callers, seen = [namesake], set[str]()
        while callers:
            names = sorted(filter(self.is_new, callers.pop().names - seen))
            seen.update(names)
            for path, new in (found for name in names for found in self.defining(name)):
                if new.kind in ("function", "macro"):
                    reached.append((path, new))
                    callers.append(new)
        # A `return` in a helper that has only part of the body does not leave the old function.
        least = max(_WHOLE_BODY, likeness(old, namesake))
        whole = [new for _, new in reached if likeness(old, new) > least]
        relation = Relation.SPLIT if len(whole) > 1 else Relation.EXTRACTED
        return [
            Successor(path, new, relation)
            if new in whole
            else Successor(path, new, Relation.EXTRACTED, Cause.HAS_A_PART)
            for path, new in reached
        ]

    def _users(self, name: str) -> list[tuple[Definition, Definition]]:
        """Find some of the base's definitions that use a name, each with its form on the right."""
        found = []
        for path in (path for path, text in self.base.items() if name in lexer.names(text)):
            before = outline(self.base[path])
            # A user may have been renamed too, which its place in the file shows.
            partners = aligned(before, outline(self.right.get(path, ""))).partners
            for user in (d for d in before.definitions if name in d.names and d.name != name):
                forms = [partners[user]] if user in partners else self.functions(user.name)
                found += [(user, now) for now in forms]
            if len(found) >= _MOST_USERS:
                break
        return found[:_MOST_USERS]

    def _takes_over(self, old: Definition, new: Definition) -> bool:
        """Say whether a name that the base had too now has `old`'s code, and not its own."""
        own = (likeness(was, new) for _, was in _defined(self.base, new.name))
        return likeness(old, new) > max([_UNTIED, *own])

    def _renamed(self, old: Definition) -> list[Successor]:
        """Find the definitions that the users of the old name use in its place."""
        # The old name may live on as another kind of thing, such as a macro for the new name.
        leftovers = [f for f in _defined(self.right, old.name) if f[1].kind != "prototype"]
        aliases = [new.words[-1] for _, new in leftovers if new.kind == "macro"]
        users = self._users(old.name)
        substitutes = {name for pair in users for name in _substitutes(old.name, *pair)}
        names = sorted(filter(str.isidentifier, {*substitutes, *aliases}))
        found = []
        for path, new in (each for name in names for each in _defined(self.right, name)):
            if (new.kind == "prototype") != (old.kind == "prototype"):
                continue
            is_renamed = self.is_new(new.name) and likeness(old, new) >= _TIED
            doubt = None if is_renamed or self._takes_over(old, new) else Cause.USED_INSTEAD
            found.append(Successor(path, new, Relation.RENAMED, doubt))
        # A thin wrapper may have swallowed the function that it called.
        for name in sorted({now.name for _, now in users} - set(names)):
            takers = (each for each in self.defining(name) if self._takes_over(old, each[1]))
            found += [Successor(*each, Relation.RENAMED) for each in takers]
        # A user that was rewritten shows no place for the name, but calls the new one somewhere.
        called = {name for _, now in users for name in now.names} - set(names)
        alike = self._lookalikes(old, has_successor=False)
        found += [replace(each, doubt=None) for each in alike if each.definition.name in called]
        certain = [successor for successor in found if not successor.doubt]
        if len(certain) > 1:
            return [replace(successor, relation=Relation.SPLIT) for successor in certain]
        if old.kind != "prototype" and not found:
            return [Successor(*each, Relation.SAME, Cause.REWRITTEN) for each in leftovers]
        return certain or found

    def _lookalikes(self, old: Definition, has_successor: bool) -> Iterator[Successor]:
        """Find new definitions that may be a copy of `old`, or `old` under another name."""
        least = _UNTIED if has_successor or len(old.words) < _FEWEST_WORDS else _WHOLE_BODY
        if has_successor and len(old.words) < _FEWEST_WORDS:
            return
        for path, new in _sharing_names(self.right, old):
            if not self.is_new(new.name) or (score := likeness(old, new)) < least:
                continue
            # It may just as well descend from another of the base's.
            if not any(likeness(other, new) > score for _, other in _sharing_names(self.base, new)):
                relation = Relation.SPLIT if has_successor else Relation.RENAMED
                yield Successor(path, new, relation, Cause.LOOKS_ALIKE)


def _copies(files: Tree, statement: Statement) -> list[str]:
    """List the path of each copy of a statement."""
    word = max(statement.text.split(), key=len)
    having = (path for path, text in files.items() if word in text)
    return [path for path in having for key in outline(files[path]).keys if key == statement.key]


def still_has(lineage: Lineage, statement: Statement) -> str:
    """Name a file on the right with this very statement, unless one like it was removed."""
    was, now = _copies(lineage.base, statement), _copies(lineage.right, statement)
    return now[0] if len(now) >= len(was) else ""


def _places(
    lineage: Lineage, path: str
) -> Iterator[tuple[str, Sequence[Statement], Sequence[Statement]]]:
    """Yield each definition of a file, and then the rest, with its statements then and now."""
    before, after = outline(lineage.base.get(path, "")), outline(lineage.right[path])
    for new in after.definitions:
        was = [statement for old in before.named(new) for statement in before.body(old)]
        yield f"{new.name} in {path}", was, after.body(new)
    between = [s for s, owner in zip(after.statements, after.owners, strict=True) if not owner]
    yield path, before.statements, between


def elsewhere(lineage: Lineage, statement: Statement) -> str:
    """Say where on the right something much like this statement has arrived, if anywhere.

        base     void drop(T *t) { unlink(t->node, t->list); }    void end(T *t) { drop(t); }
        right    void end(T *t) { unlink(t->node, t->list); }

    `drop` has no successor, but its code is not gone. A find here never carries a change anywhere.
    It only turns "has no place" into a conflict, and tells the user where to look.
    """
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
