"""Read C as the accounting needs it: as statements by definition, and as counts of tokens."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from freeze_tool.csource import lexer
from freeze_tool.csource.items import items
from freeze_tool.csource.statements import code_of, statements
from freeze_tool.support.text import Tree

Place = tuple[str, str]
"""A path, and the name of a definition there. The name "" is all that is outside definitions."""
COMMENT = "\0"
"""This character marks a comment in a statement's key, and a comment's word among tokens."""
_DEFINITIONS = ("function", "prototype", "declaration", "macro")


class CountedEntry(NamedTuple):
    """An entry is one statement, directive or comment of a file."""

    key: str
    """Its tokens and comments, in a form that is the same for any layout."""
    text: str
    line: int
    owner: str
    """The name of the definition that it is in, or "" between definitions."""
    code: str
    """The key without any comment."""

    @property
    def tokens(self) -> list[str]:
        """The tokens of its code, of which a string is one."""
        return lexer.program(self.text) if self.code.startswith("# ") else lexer.words(self.text)

    @property
    def is_distinctive(self) -> bool:
        """Say whether finding this somewhere proves anything. `}` and `return 0;` do not."""
        return self.code.count(" ") > 2

    @property
    def is_test(self) -> bool:
        return self.code.startswith("# if")

    @property
    def quoted(self) -> str:
        text = " ".join(self.text.split())
        return f"`{text}`" if len(text) <= 120 else f"`{text[:117]}...`"


Entries = Sequence[CountedEntry]


@lru_cache(maxsize=512)
def entries(text: str) -> Entries:
    definitions = [item for item in reversed(items(text)) if item.kind in _DEFINITIONS]
    found = []
    line = 1
    for statement in statements(text):
        while definitions and definitions[-1].end <= statement.start:
            definitions.pop()
        inside = definitions and definitions[-1].code_start <= statement.start
        owner = definitions[-1].name if inside else ""
        found.append(CountedEntry(statement.key, statement.text, line, owner, code_of(statement)))
        line += statement.text.count("\n")
    return found


@lru_cache(maxsize=512)
def by_definition(text: str) -> Mapping[str, Entries]:
    """Group a file's entries by definition. Two branches of an `#if` may define one name."""
    found: dict[str, list[CountedEntry]] = {}
    for entry in entries(text):
        found.setdefault(entry.owner, []).append(entry)
    return found


def definition(tree: Tree, place: Place) -> Entries:
    return by_definition(tree.get(place[0], "")).get(place[1], ())


def keys(some: Entries) -> list[str]:
    return [entry.key for entry in some]


def without(some: Entries, others: Entries) -> list[CountedEntry]:
    """Take from `some` one equal entry for each of `others`, and return the rest."""
    spare = Counter(keys(others))
    left = []
    for entry in some:
        spare[entry.key] -= 1
        if spare[entry.key] < 0:
            left.append(entry)
    return left


def tokens(some: Iterable[CountedEntry]) -> Counter[str]:
    """Count the tokens of some entries, and the words of their comments."""
    bag: Counter[str] = Counter()
    for entry in some:
        bag.update(entry.tokens)
        for comment in lexer.comments(entry.text) if COMMENT in entry.key else ():
            bag.update(COMMENT + word for word in re.findall(r"\w+|[^\w\s*/\\]", comment.text))
    return bag


def difference(old: Entries, new: Entries) -> Counter[str]:
    """Count how many more of each token `new` has. The count is negative if it has fewer."""
    bag = tokens(without(new, old))
    bag.subtract(tokens(without(old, new)))
    return bag


def best_example(wanted: Iterable[str], some: Entries) -> CountedEntry | None:
    """Pick the entry that has the most of these tokens, to quote it in a message."""
    wanted = set(wanted)
    best = max(some, key=lambda entry: len(wanted & tokens([entry]).keys()), default=None)
    return best if best and wanted & tokens([best]).keys() else None


def resembles(one: CountedEntry, other: CountedEntry) -> bool:
    """Say whether two statements have nearly the same tokens."""
    mine, theirs = (Counter(entry.tokens) for entry in (one, other))
    return 2 * (mine & theirs).total() >= 0.85 * (mine.total() + theirs.total())


def conditions(text: str) -> Iterable[tuple[CountedEntry, tuple[str, ...]]]:
    """Give each entry with the directives of the conditional branches around it."""
    stack: list[str] = []
    for entry in entries(text):
        keyword = "".join(entry.tokens[1:2]) if entry.code.startswith("# ") else ""
        if keyword == "endif" and stack:
            stack.pop()
        yield entry, tuple(stack)
        if keyword.startswith("if"):
            stack.append(entry.code.strip())
        elif keyword.startswith("el") and stack:
            stack[-1] += f" {entry.code.strip()}"
