"""C as the accounting sees it: statements, each in a definition, and bags of their tokens."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from freeze_tool.accounting.books import Place
from freeze_tool.csource import lexer
from freeze_tool.csource.items import items
from freeze_tool.csource.statements import code_of, statements
from freeze_tool.support.text import Tree

COMMENT = "\0"
"""What starts a comment in a statement's key, and a word of a comment among tokens."""
_DEFINITIONS = ("function", "prototype", "declaration", "macro")


class Entry(NamedTuple):
    """A statement, a directive or a comment."""

    key: str
    """The same for any layout."""
    text: str
    line: int
    owner: str
    code: str
    """The key without any comment."""

    @property
    def is_telling(self) -> bool:
        """Whether finding it somewhere means anything, as finding `}` or `return 0;` does not."""
        return self.code.count(" ") > 2

    @property
    def is_test(self) -> bool:
        return self.code.startswith("# if")

    @property
    def quoted(self) -> str:
        text = " ".join(self.text.split())
        return f"`{text}`" if len(text) <= 120 else f"`{text[:117]}...`"


Entries = Sequence[Entry]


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
        found.append(Entry(statement.key, statement.text, line, owner, code_of(statement)))
        line += statement.text.count("\n")
    return found


@lru_cache(maxsize=512)
def parts(text: str) -> Mapping[str, Entries]:
    """By definition. Those of one name, as in the branches of an `#if`, count as one."""
    found: dict[str, list[Entry]] = {}
    for entry in entries(text):
        found.setdefault(entry.owner, []).append(entry)
    return found


def part(tree: Tree, place: Place) -> Entries:
    return parts(tree.get(place[0], "")).get(place[1], ())


def keys(some: Entries) -> list[str]:
    return [entry.key for entry in some]


def without(some: Entries, others: Entries) -> list[Entry]:
    """What is left of `some` when each of `others` cancels one of its like."""
    spare = Counter(keys(others))
    left = []
    for entry in some:
        spare[entry.key] -= 1
        if spare[entry.key] < 0:
            left.append(entry)
    return left


def tokens(some: Iterable[Entry]) -> Counter[str]:
    bag: Counter[str] = Counter()
    for entry in some:
        bag.update(entry.code.split(" ") if entry.code else ())
        for comment in lexer.comments(entry.text) if COMMENT in entry.key else ():
            bag.update(COMMENT + word for word in re.findall(r"\w+|[^\w\s*/\\]", comment.text))
    return bag


def difference(old: Entries, new: Entries) -> Counter[str]:
    """How many more of each token `new` has. Fewer is negative."""
    bag = tokens(without(new, old))
    bag.subtract(tokens(without(old, new)))
    return bag


def showing(wanted: Iterable[str], some: Entries) -> Entry | None:
    """The entry that has the most of these tokens, to quote in a message."""
    wanted = set(wanted)
    best = max(some, key=lambda entry: len(wanted & tokens([entry]).keys()), default=None)
    return best if best and wanted & tokens([best]).keys() else None


def resembles(one: Entry, other: Entry) -> bool:
    mine, theirs = (Counter(entry.code.split(" ")) for entry in (one, other))
    return 2 * (mine & theirs).total() >= 0.85 * (mine.total() + theirs.total())


def conditions(text: str) -> Iterable[tuple[Entry, tuple[str, ...]]]:
    """Each entry, with the directives of the conditional branches that it stands in."""
    stack: list[str] = []
    for entry in entries(text):
        keyword = entry.code.split(" ")[1] if entry.code.startswith("# ") else ""
        if keyword == "endif" and stack:
            stack.pop()
        yield entry, tuple(stack)
        if keyword.startswith("if"):
            stack.append(entry.code.strip())
        elif keyword.startswith("el") and stack:
            stack[-1] += f" {entry.code.strip()}"
