"""Take only some files or functions of a commit.

    parent   f(a);   g(a);
    commit   f(b);   g(b);          only f is wanted
    base     f(a);   g(b);

The edits that are not taken count as if the parent already had them. To the merge they are then
differences of the tree's, so it notices if the part that is taken depends on one.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from freeze_tool.csource import items
from freeze_tool.csource.statements import join
from freeze_tool.git.commit import Commit
from freeze_tool.merge.outline import code, differences, outline, patched
from freeze_tool.pick.commits import CommitChange
from freeze_tool.pick.edits import Edits, StatementEdit
from freeze_tool.support import cache
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.linediff import Hunk
from freeze_tool.support.text import is_c

_FLAG = re.compile(r"--(only|without)=([\w./+@-]+)|--alone")
_MOST_NAMES = 12


def statement_name(where: str, code: str) -> str:
    return f"{where}@{cache.digest(code)[:8]}"


@dataclass(frozen=True)
class Portion:
    """A commit, and how much of it a pick takes."""

    commit: Commit
    only: tuple[str, ...] = ()
    """Paths in the kernel, and names of definitions. With none, the whole commit is taken.

    The edit that writes one statement is named as `statement_name` gives it.
    """
    without: tuple[str, ...] = ()
    """Definitions in which a fix mends only code that the tree lacks."""
    alone: bool = False
    """Its edits are made even though they depend on an earlier commit that the tree lacks."""

    def takes(self, path: str, name: str, added: Iterable[str] = ()) -> bool:
        """Say whether an edit is taken, given its place and the code that it adds."""
        names = {path, name, *(statement_name(name, each) for each in added)}
        return (not self.only or not names.isdisjoint(self.only)) and name not in self.without

    def edits_of(self, made: Edits) -> list[StatementEdit]:
        return [
            e for e in made.edits if self.takes(e.path, e.where, (each.code for each in e.added))
        ]

    @property
    def described(self) -> str:
        return ", ".join(re.sub(r"(.*)@\w+", r"one check in \1", name) for name in self.only)

    def flags(self) -> list[str]:
        """Spell the portion for a patch's trailers."""
        only, without = (f"--only={n}" for n in self.only), (f"--without={n}" for n in self.without)
        return [*only, *without, *(["--alone"] if self.alone else [])]

    @classmethod
    def read(cls, commit: Commit, flags: Sequence[str]) -> "Portion":
        """Undo `flags`. Any other flag is passed over."""
        found = list(filter(None, map(_FLAG.fullmatch, flags)))
        only, without = (tuple(m[2] for m in found if m[1] == key) for key in ("only", "without"))
        return cls(commit, only, without, "--alone" in flags)


def _hunks(change: CommitChange, path: str) -> Iterator[tuple[Hunk, set[str]]]:
    """Give each edit to a C file with the definitions that it lies in, or lies just above."""
    old, new = outline(change.old.get(path, "")), outline(change.new.get(path, ""))
    for hunk in differences(old.text, new.text):
        spans = (old, old.statements[slice(*hunk[:2])]), (new, new.statements[slice(*hunk[2:])])
        around = (items.enclosing(side.text, each.start) for side, some in spans for each in some)
        yield hunk, {item.name for item in around if item and item.kind != "directive"}


def _base_of(change: CommitChange, path: str, portion: Portion) -> str:
    """Give a file of the parent with the edits that are not taken."""
    hunks = list(_hunks(change, path)) if is_c(path) else []
    if not hunks:
        return (change.old if portion.takes(path, "") else change.new).get(path, "")
    old, new = (outline(side.get(path, "")).statements for side in (change.old, change.new))
    others = [
        hunk
        for hunk, names in hunks
        if not any(portion.takes(path, name, code(new[slice(*hunk[2:])])) for name in names or [""])
    ]
    if len(others) in (0, len(hunks)):
        return (change.new if others else change.old).get(path, "")
    return join(each.text for each in patched(old, new, others, 0, len(old)))


def cut_down(change: CommitChange, portion: Portion) -> CommitChange:
    if not (portion.only or portion.without):
        return change
    old = {**change.old, **{path: _base_of(change, path, portion) for path in change.paths}}
    kept = {path: text for path, text in old.items() if text or path not in change.paths}
    return replace(change, old=kept)


def _definitions(change: CommitChange) -> list[str]:
    paths = filter(is_c, change.paths)
    return sorted({name for path in paths for _, names in _hunks(change, path) for name in names})


def _meant_by(word: str, change: CommitChange) -> list[str]:
    """A path may be the kernel's or upstream's, a folder of either, or a file's name alone."""
    if word in _definitions(change):
        return [word]
    wanted, documents = (
        posixpath.normpath(word),
        {**change.before.documents, **change.after.documents},
    )

    def is_meant(path: str) -> bool:
        spellings = [path, documents[path].source] if path in documents else [path]
        return any(
            wanted in (each, posixpath.basename(each)) or each.startswith(f"{wanted}/")
            for each in spellings
        )

    return list(filter(is_meant, change.paths))


def portions_named(changes: Sequence[CommitChange], words: Sequence[str]) -> list[Portion]:
    """Apply --only to some commits. One that has nothing which it names is left out."""
    meant = [{word: _meant_by(word, change) for word in words} for change in changes]
    if unmatched := [word for word in words if not any(each[word] for each in meant)]:
        offered = (name for change in changes for name in (*change.paths, *_definitions(change)))
        names = list(dict.fromkeys(filter(None, offered)))
        listed = ", ".join(names[:_MOST_NAMES]) + (", and more" if names[_MOST_NAMES:] else "")
        what = changes[0].commit if len(changes) == 1 else "these commits"
        raise FreezeError(
            f"--only {unmatched[0]!r} matches nothing that is changed by {what}",
            f"Name some of: {listed}." if names else "Nothing in the kernel's copy is changed.",
        )
    chosen = (sorted({name for names in each.values() for name in names}) for each in meant)
    pairs = zip(changes, chosen, strict=True)
    return [Portion(change.commit, tuple(only)) for change, only in pairs if only]
