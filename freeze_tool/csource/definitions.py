"""Compare C files definition by definition, and follow which definitions use which.

Upstream and each kernel keep their wrappers in an order and a layout of their own, so a diff of
lines says little. This diff goes by name:

    old file              new file
    int a(void) { 1 }     int c(void) { 3 }        c is added
    int b(void) { 2 }     int a(void) { 0 }        a is changed, and b is removed

Comments, layout and order are no difference. Neither is the `#if` around a definition, which is an
entry of its own.
"""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from freeze_tool.csource.items import Item, items
from freeze_tool.support.text import Tree, line_at

DEFINING = ("function", "prototype", "declaration", "macro")
"""The kinds of item that give a name a meaning."""


class Key(NamedTuple):
    """What an item is known by, in any version of its file."""

    kind: str
    """One of `DEFINING`, or export, tag, include or directive."""
    name: str


def key_of(item: Item) -> Key:
    if item.kind == "invocation":
        is_export = item.name.startswith("EXPORT_SYMBOL")
        return Key("export", item.tokens[2]) if is_export else Key("tag", item.name)
    if item.kind == "directive" and item.name == "include":
        # One of the kernel's headers may move to another folder and still be the same.
        header = "".join(item.tokens[2:])
        return Key("include", posixpath.basename(header[1:-1]) if header[:1] == "<" else header)
    if item.kind == "directive" or not item.name:
        return Key(item.kind, item.code.strip())
    return Key(item.kind, item.name)


class Definitions(Mapping[Key, Sequence[Item]]):
    """The items of one file, by key. A name has several if each branch of an `#if` defines it."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._items: dict[Key, list[Item]] = {}
        for item in items(text):
            # `#else` and `#endif` say nothing alone.
            if not (item.kind == "directive" and item.name in ("else", "endif")):
                self._items.setdefault(key_of(item), []).append(item)

    def __getitem__(self, key: Key) -> Sequence[Item]:
        return self._items[key]

    def __iter__(self) -> Iterator[Key]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    @property
    def named(self) -> dict[Key, Sequence[Item]]:
        """The functions, types, variables and macros, without the exports and directives."""
        return {key: found for key, found in self.items() if key.kind in DEFINING and found[0].name}

    def codes(self, key: Key) -> list[str]:
        return [item.code for item in self.get(key, ())]

    def line(self, key: Key) -> int:
        """Give the line of the first definition, or 0 if the file has none."""
        return line_at(self.text, self[key][0].code_start) if key in self else 0

    def source(self, key: Key) -> str:
        """Give the definitions as they are written, without the comments above them."""
        return "".join(source_of(self.text, item) for item in self.get(key, ()))

    def is_empty_macro(self, key: Key) -> bool:
        """Say whether this is a bare `#define NAME`, which guards a part of a file or picks one."""
        return key.kind == "macro" and all(len(item.tokens) == 3 for item in self.get(key, ()))


@lru_cache(maxsize=128)
def definitions_in(text: str) -> Definitions:
    return Definitions(text)


def source_of(text: str, item: Item) -> str:
    return text[item.code_start : item.end].rstrip("\n") + "\n"


class Difference(NamedTuple):
    """A definition that two files do not agree on. The side that lacks it is empty."""

    old: Sequence[Item]
    new: Sequence[Item]


def diff(
    old: Mapping[Key, Sequence[Item]], new: Mapping[Key, Sequence[Item]]
) -> dict[Key, Difference]:
    """Find what was added or changed, in the new file's order, and then what was removed."""
    found = {}
    for key in dict.fromkeys([*new, *old]):
        was, now = old.get(key, ()), new.get(key, ())
        if [item.code for item in was] != [item.code for item in now]:
            found[key] = Difference(was, now)
    return found


def uses(tree: Tree) -> dict[str, set[str]]:
    """Map each name to the names that its definition uses.

    This follows names, not calls, so it sees through macros and tables of function pointers.
    """
    used: dict[str, set[str]] = defaultdict(set)
    for text in tree.values():
        found = [item for item in items(text) if item.kind != "directive"]
        # A macro at the top level may define functions, under names that the text does not show.
        generated = {
            word
            for item in found
            if item.kind == "invocation" and not item.name.startswith("EXPORT_SYMBOL")
            for word in item.tokens
        }
        for item in (item for item in found if item.kind != "invocation"):
            words = set(filter(str.isidentifier, item.tokens))
            used[item.name] |= words | generated
            if "enum" in words and item.kind == "declaration":
                for constant in words - {"enum", "typedef"}:
                    used[constant].add(item.name)
    return used


def reached_from(names: Iterable[str], used: Mapping[str, Collection[str]]) -> set[str]:
    """Give these names and all that they use, directly or through others."""
    reached = set(names)
    pending = list(reached)
    while pending:
        fresh = set(used.get(pending.pop(), ())) - reached
        reached |= fresh
        pending += fresh
    return reached
