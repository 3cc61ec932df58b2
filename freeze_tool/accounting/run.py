"""The whole accounting of an import."""

from collections.abc import Iterator

from freeze_tool.accounting import balance, dropped, kept, owned
from freeze_tool.accounting.books import Allowed, Books, Fate, disagreement
from freeze_tool.accounting.heirs import Heirs
from freeze_tool.accounting.located import locate
from freeze_tool.accounting.makefile import makefile
from freeze_tool.support.errors import Finding


def _own_files(books: Books) -> Iterator[Finding]:
    upstreams = books.base.keys() | books.target.keys()
    for path in sorted((books.before.keys() | books.result.keys()) - upstreams):
        allowed = books.allowed.get(path, Allowed())
        if allowed.is_new or books.before.get(path) == books.result.get(path):
            continue
        if path not in books.before or path not in books.result:
            verb = "loses" if path in books.before else "gains"
            message = f"the library {verb} this file, and the report does not say so"
            yield disagreement(message, path, 0)
        elif path.endswith((".c", ".h")):
            yield from owned.source(books, path, allowed)
        else:
            yield from makefile(books, path, allowed)


def account(books: Books) -> list[Finding]:
    """Every way in which the files contradict the report."""
    upstreams = books.base.keys() | books.target.keys()
    changes = [
        locate(claim, books)
        for claim in books.claims
        if claim.path in upstreams and claim.fate not in (Fate.STRIPPED, Fate.GENERATED)
    ]
    changes = [change for change in changes if change.places]
    heirs = Heirs(books)
    return [
        *dropped.stripped(books),
        *balance.unlisted(books, changes),
        *balance.unbalanced(books, changes, heirs),
        *kept.misplaced(books, changes, heirs),
        *kept.unheeded(books, changes),
        *kept.unguarded(books, changes, heirs),
        *dropped.unfounded(books, changes, heirs),
        *_own_files(books),
        *owned.exports(books),
    ]
