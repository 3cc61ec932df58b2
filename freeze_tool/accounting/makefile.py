"""A Makefile keeps every line, and links every object whose source is still there."""

import posixpath
import re
from collections.abc import Iterator

from freeze_tool.accounting.books import Allowed, Books, disagreement
from freeze_tool.support.errors import Finding

_LIST = re.compile(r"([\w-]+-(?:y|objs))\s*[:+]?=")


def _facts(text: str) -> dict[str, int]:
    """Each comment, each word of a list of objects and each other line, with its line number."""
    found = {}
    for match in re.finditer(r"(?:.*\\\n)*.*\n?", text):
        line = text.count("\n", 0, match.start()) + 1
        code, sign, comment = match[0].replace("\\\n", " ").partition("#")
        listing = _LIST.match(code.strip())
        # The lists of a module's objects are rewritten; the lines that build the modules are not.
        if listing and not listing[0].startswith("obj-"):
            words = code.strip()[listing.end() :].split()
            facts = [word if word.endswith(".o") else f"{listing[1]} += {word}" for word in words]
        else:
            facts = [" ".join(code.split())]
        for fact in filter(None, [*facts, " ".join((sign + comment).split())]):
            found[fact] = line
    return found


def makefile(books: Books, path: str, allowed: Allowed) -> Iterator[Finding]:
    before, after = _facts(books.before[path]), _facts(books.result[path])

    def has_source(word: str) -> bool:
        name = posixpath.join(posixpath.dirname(path), word.removesuffix(".o") + ".c")
        return word.endswith(".o") and name in books.result

    for fact in sorted(before.keys() - after.keys()):
        if fact not in allowed.removed or has_source(fact):
            message = f"the kernel's `{fact}` is not in the result's Makefile as it was"
            yield disagreement(message, path, before[fact])
    for fact in sorted(after.keys() - before.keys()):
        # An object that the Makefile only named may be new to the lists.
        if fact.split()[-1] not in allowed.added and not (allowed.added and has_source(fact)):
            message = f"the result's Makefile gains `{fact}`, and the report does not say so"
            yield disagreement(message, path, after[fact])
