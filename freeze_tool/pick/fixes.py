"""Tell which of upstream's commits are fixes, and which earlier commit each one mends.

    A   if (n == 0) return end - start;
    B   if (n == 0) { CHECK(at == end); return end - start; }     "Detect trailing bytes"

B looks like a fix, and adds to what A wrote. So a tree that takes A should take B too. Upstream
need not say so, as few projects write `Fixes:` tags.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from enum import StrEnum
from functools import lru_cache

from freeze_tool.git.commit import Commit
from freeze_tool.pick.edits import Edits, Line, StatementEdit, names_in
from freeze_tool.pick.index import Index, IndexedCommit
from freeze_tool.pick.portion import Portion

_FIX = re.compile(r"(?i)\b(?:bug|hot)?-?fix(?:e[sd]|ing)?\b|\bbugs?\b")
_FAULT = re.compile(
    r"(?i:corrupt|(?:over|under)-?(?:flow|run|read)|out.of.bound|\boob\b|use.after.free|segfault"
    r"|crash|\bleak|uninitiali|undefined behavio|off.by.one|infinite loop|\b(?:a|m|ub)san\b"
    r"|\bnull.?(?:ptr|pointer)|\breported.by\b)|\bUB\b|\bCVE-"
)
# Subjects of commits that mend no behaviour, and of those that are about something else.
_COSMETIC = re.compile(
    r"(?i)typo|spelling|comment|\bdoc|warning|formatting|\bstyle|\bnits?\b|\bbuild|compil|indent"
    r"|\blint|\bc[89][09]\b|\bCI\b|msvc|false.positive|static.analy|cosmetic|assert|attribute"
    r"|\bminor\b"
)
_DEVELOPMENT = re.compile(
    r"(?i)speed|faster|optimi[sz]|improve|refactor|renam|deprecat|moderni[sz]|implement|introduc|refine"
    r"|readab|\bAPI\b|\b(?:new|more|update|allow|remove[ds]?|modify|helpers?)\b"
)
_SQUASHED_LOG = re.compile(r"(?m)^\* .*")
_FUZZER = re.compile(r"(?i)fuzz")
_TEST = re.compile(r"(?i)(?:^|/)(?:tests?|\w*fuzz)/")
_CHECK = re.compile(r"if \(.*\) (?:return|goto)\b|\w*(?:ERROR|CHECK|FAIL)\w* \(")
_TINY, SMALL, _LARGE = 4, 25, 100
"""In statements. A larger change is taken for a fix only if its subject says so."""
_ON_32_BITS = re.compile(
    r"(?i)\b32[- ]?bits? (?:mode|decod|build|platform|system|target|arch|cpu|machine)"
    r"|\b(?:on|in) 32[- ]?bits?\b(?! of)|\bi[36]86\b"
)
_ON_64_BITS = re.compile(r"(?i)\b64[- ]?bits?\b|x86.64|aarch64|arm64")
_CITED = re.compile(r"(?im)(?:\breverts commit|^fixes:)\s+([0-9a-f]{7,64})\b")

SIGNS = {
    "message": "its message",
    "fuzzer": "a fuzzer's report",
    "test": "a regression test",
    "check": "a new or changed check",
}


def _changes_a_check(made: Edits) -> bool:
    added = [line.code for edit in made.edits if edit.beside for line in edit.added]
    return bool(added) and all(map(_CHECK.match, added))


@lru_cache(maxsize=1 << 12)
def signs(entry: IndexedCommit) -> list[str]:
    """List what makes a commit look like a fix, by the keys of `SIGNS`."""
    subject, body, size = entry.commit.subject, entry.commit.body, entry.made.size
    if _COSMETIC.search(subject) and not _FAULT.search(f"{subject}\n{body}"):
        return []
    if re.search(r"\(#\d+\)$", subject):
        # A squashed pull request lists its own commits, and those often fix one another.
        body = _SQUASHED_LOG.sub("", body)
    is_named = bool(_FIX.search(subject) or (size <= _LARGE and _FAULT.search(subject)))
    is_small = size <= SMALL
    is_modest = is_small and not _DEVELOPMENT.search(subject)
    found = {
        "message": is_named
        or (is_small and _FAULT.search(body))
        or (is_modest and _FIX.search(body)),
        "fuzzer": (is_named or is_modest) and _FUZZER.search(entry.commit.message),
        "test": (is_modest or (is_named and is_small)) and any(map(_TEST.search, entry.files)),
        "check": is_modest and size <= _TINY and _changes_a_check(entry.made),
    }
    return [sign for sign, is_there in found.items() if is_there]


def corrected_checks(entry: IndexedCommit, replaced: Collection[str]) -> list[Line]:
    """List what a fix makes of these statements, where it only changes a check's operators."""
    edits = (edit for edit in entry.made.edits if len(edit.added) == len(edit.removed) == 1)
    pairs = ((edit.removed[0], edit.added[0]) for edit in edits) if signs(entry) else ()
    return [
        new
        for old, new in pairs
        if old.code in replaced
        and _CHECK.match(old.code)
        and names_in(old.code) == names_in(new.code)
    ]


def is_for_32_bits(commit: Commit) -> bool:
    """Say whether a commit's message speaks of 32-bit machines, and of no others."""
    return bool(_ON_32_BITS.search(commit.message)) and not _ON_64_BITS.search(commit.message)


class LaterAs(StrEnum):
    """What a later commit is to an earlier one."""

    REVERTS = "reverts"
    MENDS = "mends"
    NEAR = "near"
    """It fixes something else in one of the same functions."""


@lru_cache(maxsize=1 << 12)
def _cited_by(commit: Commit) -> tuple[str, ...]:
    return tuple(_CITED.findall(commit.message.lower()))


@lru_cache(maxsize=1 << 12)
def _mended(index: Index, entry: IndexedCommit) -> dict[Commit, list[Line]]:
    """List the statements that a commit mends, by their authors and as those wrote them."""
    found = defaultdict(list)
    for line in (line for edit in entry.made.edits for line in edit.mended):
        form = index.as_written(line, entry.commit)
        if form.added_by:
            found[form.added_by].append(form.line)
    return found


def _undoes(later: Edits, made: Edits) -> bool:
    """Say whether a small commit deletes all that another wrote, and brings back the rest."""
    if (later.added, later.removed) == (made.removed, made.added):
        return True
    if not made.added or made.added - later.removed or made.removed - later.added:
        return False
    heirs = (each.line for each in later.earlier.values())
    return not later.added - made.removed and made.added.isdisjoint(heirs) and later.size <= SMALL


def _link(
    index: Index, first: IndexedCommit, later: IndexedCommit, own: Sequence[StatementEdit]
) -> LaterAs | None:
    made, undone = first.made, later.made
    is_cited = first.commit.hash.startswith(_cited_by(later.commit))
    if _undoes(undone, made) or (is_cited and "revert" in later.commit.message.lower()):
        return LaterAs.REVERTS
    if is_cited:
        return LaterAs.MENDS
    if not (signs(later) or later.commit.subject.lower().startswith("revert")):
        return None
    written = {line for edit in own for line in edit.added}
    deleted = {line for edit in own for line in edit.removed} - made.added
    restores = any(not deleted.isdisjoint(edit.added) for edit in undone.edits)
    if restores or not written.isdisjoint(_mended(index, later).get(first.commit, ())):
        return LaterAs.MENDS
    return LaterAs.NEAR if any(edit.where in undone.definitions for edit in own) else None


def later_fixes(index: Index, portion: Portion) -> Iterator[tuple[Commit, LaterAs]]:
    """Find the fixes that follow a commit, as far as it is taken."""
    first = index.entry(portion.commit)
    taken = portion.edits_of(first.made)
    for later in index.after(portion.commit) if taken else ():
        if later.made.edits and (link := _link(index, first, later, taken)):
            yield later.commit, link


def finishes(index: Index, entry: IndexedCommit, *, in_doubt: bool) -> list[Commit]:
    """List the commits of its own pull request that a fix mends.

    Upstream never had those without it, so it most likely mends only them. For a fix that is
    `in_doubt` anyway, as the tree has none of its statements, it is enough to share a function.
    """
    commit, places = entry.commit, {edit.where for edit in entry.made.edits}
    found = set(_mended(index, entry))
    for other in index.entries.values() if in_doubt else ():
        if index.precedes(other.commit, commit) and places & {e.where for e in other.made.edits}:
            found.add(other.commit)
    own = (each for each in found if each.author.email == commit.author.email)
    return sorted((each for each in own if index.came_together(each, commit)), key=index.position)
