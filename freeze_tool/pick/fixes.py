"""Tell which of upstream's commits are fixes, and which earlier commit each one mends.

    A   if (n == 0) return end - start;
    B   if (n == 0) { CHECK(at == end); return end - start; }     "Detect trailing bytes"

B looks like a fix, and adds to what A wrote. So a tree that takes A should take B too. Upstream
need not say so, as few projects write `Fixes:` tags.
"""

import re
from collections.abc import Iterator
from enum import StrEnum

from freeze_tool.git.commit import Commit
from freeze_tool.pick.index import Entry, Index

_FIX = re.compile(r"(?i)\b(?:bug|hot)?-?fix(?:e[sd]|ing)?\b|\bbugs?\b")
_COSMETIC = re.compile(
    r"(?i)typo|spelling|comment|\bdoc|warning|formatting|\bstyle|\bnits?\b|\bbuild|compil|indent"
    r"|\blint|\bc[89][09]\b|\bCI\b|msvc|false.positive|static.analy|cosmetic"
)
_FAULT = re.compile(
    r"(?i:corrupt|(?:over|under)-?(?:flow|run|read)|out.of.bound|\boob\b|use.after.free|segfault"
    r"|crash|\bleak|uninitiali|undefined behavio|off.by.one|infinite loop|\b(?:a|m|ub)san\b"
    r"|\bnull.?(?:ptr|pointer)|\breported.by\b)|\bUB\b|\bCVE-"
)
_FUZZER = re.compile(r"(?i)fuzz")
_TEST = re.compile(r"(?i)(?:^|/)(?:tests?|\w*fuzz)/")
_CHECK = re.compile(r"if \(.*\) (?:return|goto)\b|\w*(?:ERROR|CHECK|FAIL)\w* \(")
_SMALL = 20
"""In statements. A larger change that comes with a test is more often a feature."""
_TINY = 4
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
    "check": "a new check",
}


def signs(entry: Entry) -> list[str]:
    """List what makes a commit look like a fix, by the keys of `SIGNS`."""
    commit, made = entry.commit, entry.made
    is_cosmetic = bool(_COSMETIC.search(commit.subject))
    says_so = _FAULT.search(commit.message) or (_FIX.search(commit.message) and not is_cosmetic)
    checks = (
        line
        for edit in made.edits
        if edit.beside and not edit.removed
        for line in edit.added
        if _CHECK.match(line.code)
    )
    found = {
        "message": says_so,
        "fuzzer": _FUZZER.search(commit.message),
        "test": made.size <= _SMALL and any(map(_TEST.search, entry.files)) and not is_cosmetic,
        "check": made.size <= _TINY and any(checks),
    }
    return [sign for sign, is_there in found.items() if is_there]


def is_for_32_bits(commit: Commit) -> bool:
    """Say whether a commit's message speaks of 32-bit machines, and of no others."""
    return bool(_ON_32_BITS.search(commit.message)) and not _ON_64_BITS.search(commit.message)


class Link(StrEnum):
    """What a later commit is to an earlier one."""

    REVERTS = "reverts"
    MENDS = "mends"
    NEAR = "near"
    """It fixes something else in one of the same functions."""


def _cites(later: Commit, commit: Commit) -> bool:
    return any(commit.hash.startswith(name.lower()) for name in _CITED.findall(later.message))


def _link(index: Index, first: Entry, later: Entry, taken: set[str]) -> Link | None:
    made, undone = first.made, later.made
    is_cited = _cites(later.commit, first.commit)
    is_opposite = (undone.added, undone.removed) == (made.removed, made.added)
    if is_opposite or (is_cited and "revert" in later.commit.message.lower()):
        return Link.REVERTS
    if is_cited:
        return Link.MENDS
    if not signs(later) and not later.commit.subject.lower().startswith("revert"):
        return None
    own = [edit for edit in made.edits if edit.where in taken]
    written = {line for edit in own for line in edit.added}
    deleted = {line for edit in own for line in edit.removed} - made.added
    for edit in undone.edits:
        if deleted.intersection(edit.added):
            return Link.MENDS
        for line in edit.mended:
            written_as = [form for form in index.forms(line, later.commit) if form.is_same][-1]
            if written_as.added_by == first.commit and written_as.line in written:
                return Link.MENDS
    return None if taken.isdisjoint(undone.definitions) else Link.NEAR


def later_fixes(
    index: Index, commit: Commit, taken: set[str] | None = None
) -> Iterator[tuple[Commit, Link]]:
    """Find the fixes that follow a commit, or its edits to the `taken` definitions alone."""
    first = index.entry(commit)
    if taken is None:
        taken = {edit.where for edit in first.made.edits}
    for later in index.after(commit) if taken else ():
        if later.made.edits and (link := _link(index, first, later, taken)):
            yield later.commit, link
