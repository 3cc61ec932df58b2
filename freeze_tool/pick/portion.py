"""Take only some files or functions of a commit.

The commit is cut down before it is merged. To the merge and the accounting, what is left is a
smaller commit with the same parent.
"""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from freeze_tool.csource import items
from freeze_tool.csource.statements import join
from freeze_tool.git.commit import Commit
from freeze_tool.merge.outline import differences, outline, patched
from freeze_tool.pick.place import Change
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.linediff import Hunk
from freeze_tool.support.text import is_c

_FLAG = re.compile(r"--(only|without)=([\w./+-]+)|--alone")
_MOST_NAMES = 12


@dataclass(frozen=True)
class Portion:
    """A commit, and how much of it a pick takes."""

    commit: Commit
    only: tuple[str, ...] = ()
    """Paths in the kernel, and names of definitions. With none, the whole commit is taken."""
    without: tuple[str, ...] = ()
    """Definitions in which a fix mends only code that the tree lacks."""
    alone: bool = False
    """Its edits are made even though they depend on an earlier commit that the tree lacks."""

    def takes(self, path: str, name: str) -> bool:
        is_named = not self.only or path in self.only or name in self.only
        return is_named and name not in self.without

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


def _hunks(change: Change, path: str) -> Iterator[tuple[Hunk, set[str]]]:
    """Give each edit to a C file with the definitions that it lies in, or lies just above."""
    old, new = outline(change.old.get(path, "")), outline(change.new.get(path, ""))
    for hunk in differences(old.text, new.text):
        spans = (old, old.statements[slice(*hunk[:2])]), (new, new.statements[slice(*hunk[2:])])
        around = (items.enclosing(side.text, each.start) for side, some in spans for each in some)
        yield hunk, {item.name for item in around if item and item.kind != "directive"}


def _with_some_edits(change: Change, path: str, takes: Callable[[str, str], bool]) -> str:
    hunks = list(_hunks(change, path)) if is_c(path) else []
    taken = [hunk for hunk, names in hunks if any(takes(path, name) for name in names or [""])]
    if len(taken) in (0, len(hunks)):
        is_whole = bool(taken) if hunks else takes(path, "")
        return (change.new if is_whole else change.old).get(path, "")
    old, new = (outline(side.get(path, "")).statements for side in (change.old, change.new))
    return join(each.text for each in patched(old, new, taken, 0, len(old)))


def cut_down(change: Change, portion: Portion) -> Change:
    if not (portion.only or portion.without):
        return change
    new = {**change.new, **{p: _with_some_edits(change, p, portion.takes) for p in change.paths}}
    kept = {path: text for path, text in new.items() if text or path not in change.paths}
    return replace(change, new=kept)


def _definitions(change: Change) -> list[str]:
    paths = filter(is_c, change.paths)
    return sorted({name for path in paths for _, names in _hunks(change, path) for name in names})


def _meant_by(word: str, change: Change) -> list[str]:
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


def portions_named(changes: Sequence[Change], words: Sequence[str]) -> list[Portion]:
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
