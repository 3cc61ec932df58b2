"""Trim a base that is not an ancestor of the target to what the target's history has.

    ---F---a'---o---o   target
        \\
         a---b          base, a tag made for the kernel

Upstream took `a` over, as `a'`. It never took `b`. A merge from the base would see the target
"remove" `b`, and follow it. So `b` is taken out of the base first. The tree still has it, which
makes it a change of the kernel's like any other: kept, found upstream after all, or a conflict.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from freeze_tool.csource import lexer
from freeze_tool.git import command
from freeze_tool.git.commit import Commit
from freeze_tool.recipe.schema import Library
from freeze_tool.support import files
from freeze_tool.support.text import is_c
from freeze_tool.upstream.repository import GitSource
from freeze_tool.upstream.snapshot import LazyFiles, Snapshot

_MOST_CONFLICTS = 127  # `git merge-file` exits with their number, up to this
_SILENCER = re.compile(r"\(void\) ?\w+;")


@dataclass(frozen=True)
class SideBranch:
    fork: str
    """The commit where the base's history leaves the target's."""
    target: str
    commits: Sequence[Commit]
    """The base's commits to the library for which the target has no equal patch, newest first."""


def side_branch(source: GitSource, base: str, target: str) -> SideBranch | None:
    """Find the base's own commits, or give None if the history does not join the two."""
    forks = source.merge_bases(base, target)
    if not forks or source.is_cut(source.hashes(f"{target}..{base}")):
        return None
    if base in forks:
        return SideBranch(base, target, ())
    unmatched = ("--right-only", "--cherry-pick", "--full-history", "--topo-order")
    commits = source.log(*unmatched, f"{target}...{base}", paths=source.library.roots)
    return SideBranch(forks[0], target, commits)


def _originals(source: GitSource, branch: SideBranch) -> dict[str, str]:
    """Find the target's commit for each backport on the branch. Both have one author and title."""

    def about(commit: Commit) -> tuple[str, str]:
        # A pull request that was squashed has its number after the title.
        return commit.author.email, re.sub(r" \(#\d+\)$", "", commit.subject)

    in_target = source.log("--no-merges", f"{branch.fork}..{branch.target}")
    theirs = {about(commit): commit.hash for commit in in_target}
    return {ours.hash: theirs[about(ours)] for ours in branch.commits if about(ours) in theirs}


def _edit(source: GitSource, commit: str, path: str) -> tuple[set[str], set[str]]:
    """Find the tokens of code that a commit's file has more of, and fewer of, than its parent's."""
    before, after = (
        Counter(re.findall(r"\w+|\S", lexer.mask(source.files_at(state).get(path, ""))))
        for state in (f"{commit}^", commit)
    )
    return set(after - before), set(before - after)


def _is_adapted(source: GitSource, backport: str, original: str, path: str) -> bool:
    """Tell whether a backport only fits its original to older code, and adds nothing to it."""
    (added, removed), (may_add, may_remove) = (_edit(source, c, path) for c in (backport, original))
    return bool(added or removed) and added <= may_add and removed <= may_remove


def _silences_the_same(
    source: GitSource, branch: SideBranch, path: str, before: str, after: str
) -> bool:
    """Tell whether a change only adds `(void)name;` lines that the target added somewhere too."""
    old, new = (Counter(map(str.strip, text.split("\n"))) for text in (before, after))
    added = new - old
    if old - new or not added or not all(map(_SILENCER.fullmatch, added)):
        return False
    span = f"{branch.fork}..{branch.target}"
    return all(source.log("-1", span, paths=[path], changing=line) for line in added)


def _reverted(text: str, after: str, before: str) -> str | None:
    """Undo the change from `before` to `after`, or give None if later edits are in the way."""
    if text == after:
        return before
    if "\0" in text + after + before:
        return None  # git merges only text
    with files.scratch() as folder:
        files.write_tree(folder, {"text": text, "after": after, "before": before})
        merge = ("merge-file", "--stdout", "text", "after", "before")
        result = command.pristine(folder, *merge, answers=range(_MOST_CONFLICTS + 1))
    return None if result.status else result.out


def _with_version_of(base: Snapshot, header: str, library: Library) -> str:
    """Put the base's version number back, since it is no change of the kernel's."""
    for macro, number in zip(library.version_macros, base.version, strict=True):
        header = re.sub(rf"(#\s*define\s+{macro}\s+)[0-9]+", rf"\g<1>{number}", header)
    return header


def without(source: GitSource, base: Snapshot, branch: SideBranch) -> Snapshot:
    """Undo the branch's commits in the base, which keeps its name and its digest."""
    undone: dict[str, str] = {}

    def read(path: str) -> str:
        return undone[path] if path in undone else base.files.get(path, "")

    tangled: set[str] = set()
    originals = _originals(source, branch)
    for commit in branch.commits:
        paths = source.changed_files(commit.hash, source.library.roots)
        # Linux's rules are for libraries of C alone. A plain copy may hold any file.
        paths = [path for path in paths if is_c(path) or not source.library.linux_rules]
        if len(commit.parents) != 1:
            tangled.update(paths)
            continue
        after, before = source.files_at(commit.hash), source.files_at(commit.parents[0])
        for path in paths:
            old, new = before.get(path, ""), after.get(path, "")
            original = originals.get(commit.hash)
            if original and _is_adapted(source, commit.hash, original, path):
                continue
            if _silences_the_same(source, branch, path, old, new):
                continue
            text = _reverted(read(path), new, old)
            if text is None:
                tangled.add(path)
            else:
                undone[path] = text
    # Where one commit cannot be taken out alone, all go. The merge finds the others upstream.
    fork = source.files_at(branch.fork)
    undone |= {path: fork.get(path, "") for path in tangled}
    if (header := source.library.version_header) in undone and base.version:
        undone[header] = _with_version_of(base, undone[header], source.library)
    names = sorted(path for path in {*base.files, *undone} if undone.get(path) != "")
    return replace(base, files=LazyFiles(names, read), published=base.files)
