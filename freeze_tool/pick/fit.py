"""Shims, exports and object lists, as far as one commit needs them.

Left to itself, the wiring of an import also tidies: it drops an idle export, or moves a wrapper off
a deprecated call. So it runs on the tree as it is, and on the tree with the commit. What both runs
do has nothing to do with the commit, and only the difference between them is made.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

from freeze_tool.kernel.probe import Facts
from freeze_tool.pick.commit import Change
from freeze_tool.recipe.schema import Owned, Recipe
from freeze_tool.support import linediff
from freeze_tool.support.errors import Finding, Refusal
from freeze_tool.support.text import Tree, split_lines
from freeze_tool.wiring import frozen, objects
from freeze_tool.wiring.adapt import Existing, Wired, check, wire


def _sources(copy: Tree, owned_files: Sequence[Owned]) -> Tree:
    owned = {rule.path for rule in owned_files}
    return {path: text for path, text in copy.items() if path not in owned}


def _same_edits(old: str, new: str, ours: str) -> str | None:
    """`ours` with the edits from `old` to `new`, or None if it lacks the lines that they change."""
    was, now, lines = split_lines(old), split_lines(new), split_lines(ours)
    position = {index: at for at, index in linediff.matches(was, lines).items()}
    made = [(h.start, h.end, lines[h.new_start : h.new_end]) for h in linediff.hunks(was, lines)]
    for hunk in reversed(linediff.hunks(was, now)):
        added = now[hunk.new_start : hunk.new_end]
        if (hunk.start, hunk.end, added) in made:
            continue
        above = (position[index] + 1 for index in reversed(range(hunk.start)) if index in position)
        at = position.get(hunk.start, -1) if hunk.start < hunk.end else next(above, 0)
        end = at + hunk.end - hunk.start
        if at < 0 or lines[at:end] != was[hunk.start : hunk.end]:
            return None
        lines[at:end] = added
    return "".join(lines)


def _own_sources(copy: Tree, rules: Recipe) -> Collection[str]:
    """C files that no object list names. The kernel builds those in its own way, or not at all."""
    listed = objects.module_sources(copy, (), rules)
    linked = {path for paths in listed.values() for path in paths}
    return {path for path in _sources(copy, rules.owned) if path.endswith(".c")} - linked


def fit(
    change: Change, copy: Tree, merged: Tree, rules: Recipe, facts: Facts, *, keep_exports: bool
) -> Wired:
    """`merged` is `copy` with the commit. The result's `files` are only those that must follow."""
    # The wrappers that upstream ships were merged like any other file.
    wrappers = {rule.shipped for rule in rules.owned if not rule.replaces}
    shims = {name for rule in rules.owned for name in (rule.replaces, rule.shipped)} - wrappers
    release = {name: change.release[name] for name in shims if name in change.release}
    own = set(_own_sources(copy, rules)) - change.old.keys()

    amendments = [partial(frozen.out_of_line, copy, rules)] if keep_exports else []

    def wired(files: Tree) -> Wired:
        sources = {
            path: text for path, text in _sources(files, rules.owned).items() if path not in own
        }
        extra = {path: copy[path] for path in own}
        # The commit's new files are not among those that the tree had, so they get listed.
        before = {path: files.get(path, text) for path, text in copy.items()}
        # A symbol that lives on stays exported, whoever uses it.
        existing = Existing(
            before, extra, facts=facts, used_by_callers=lambda _: True, amendments=amendments
        )
        return wire(sources, release, rules, existing)

    with_it = wired(merged)
    if not with_it.adaptations:
        return replace(with_it, files={})
    without = wired(copy)
    notes = tuple(note for note in with_it.adaptations if note not in without.adaptations)
    files = {}
    for path in sorted({note.path for note in notes}):
        old = without.files.get(path) or copy[path]
        text = _same_edits(old, with_it.files[path], merged.get(path, ""))
        if text is None or path not in merged:
            needs = (Finding("wiring", f"it must be so that it {n.what}", n.path) for n in notes)
            raise Refusal(
                f"{change.commit} needs a change to {path}, which freeze cannot make in this tree",
                (finding for finding in needs if finding.path == path),
                "Import a release first, or backport this commit by hand.",
            )
        files[path] = text
    result = {**merged, **files}
    modules = {name: [p for p in paths if p in result] for name, paths in with_it.modules.items()}
    symbols, problems = check(result, modules, rules)
    return Wired(files, modules, symbols, notes, problems, ())
