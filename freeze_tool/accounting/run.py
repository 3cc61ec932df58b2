"""Run every check of the accounting."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from freeze_tool.accounting import own_files, sums, verdicts
from freeze_tool.accounting.claims import Allowed, Books, Claim, Fate, disagreement, locate
from freeze_tool.accounting.makefile import makefile
from freeze_tool.accounting.renames import Heirs
from freeze_tool.support.errors import Finding


def _own_files(books: Books) -> Iterator[Finding]:
    """Check each changed file that is in neither of upstream's releases."""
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
            yield from own_files.source(books, path, allowed)
        else:
            yield from makefile(books, path, allowed)


def _as_settled(claims: Sequence[Claim]) -> Iterator[Claim]:
    """Treat a chosen side as free text, unless it takes one definition to one definition.

    If a change went to two copies of a function, the user may give up one and keep the other. If
    upstream made one function of two, both sides of a conflict may be the kernel's. In neither
    case does the choice say what the result must have.
    """
    chosen = [claim for claim in claims if claim.fate in (Fate.GIVEN_UP, Fate.INSISTED)]
    for claim in claims:
        sources = {(c.path, c.where) for c in chosen if c.went_to == claim.went_to != ()}
        is_tangled = claim in chosen and (len(claim.went_to) > 1 or len(sources) > 1)
        yield replace(claim, fate=Fate.REWRITTEN) if is_tangled else claim


def of_the_merge(books: Books) -> list[Finding]:
    """Find where upstream's files, after the passes, contradict the report."""
    upstreams = books.base.keys() | books.target.keys()
    changes = [
        locate(claim, books)
        for claim in _as_settled(books.claims)
        if claim.path in upstreams and claim.fate not in (Fate.STRIPPED, Fate.GENERATED)
    ]
    changes = [change for change in changes if change.places]
    heirs = Heirs(books)
    return [
        *sums.unlisted(books, changes),
        *sums.unbalanced(books, changes, heirs),
        *verdicts.misplaced(books, changes, heirs),
        *verdicts.unheeded(books, changes),
        *verdicts.unguarded(books, changes, heirs),
        *verdicts.unfounded(books, changes, heirs),
    ]


def account(books: Books) -> list[Finding]:
    """Find every place where the files contradict the report."""
    merge = [*verdicts.stripped(books), *of_the_merge(books)]
    return [*merge, *_own_files(books), *own_files.exports(books)]
