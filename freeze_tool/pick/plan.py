"""One pick, from a commit and a tree to the changes that its patch will make."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property, partial
from typing import NamedTuple

from freeze_tool.accounting.claims import Claim, Fate, Inputs, Names
from freeze_tool.accounting.run import of_the_merge
from freeze_tool.git.commit import Commit
from freeze_tool.glue import frozen, objects
from freeze_tool.glue.adapt import Existing, Wired, check, wire
from freeze_tool.glue.editing import Adaptation
from freeze_tool.glue.flags import without_unknown
from freeze_tool.judge.judge import Judgement
from freeze_tool.kernel.probe import Facts
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.merge.verdicts import Took, Verdict, Why
from freeze_tool.pick.commits import CommitChange, CommitReader, with_history
from freeze_tool.pick.indent import indented
from freeze_tool.pick.obstacles import Obstacle, from_compiler, obstacles
from freeze_tool.pick.place import Part, Placed, applied, place, with_older_comments
from freeze_tool.pick.port import PortedCopy
from freeze_tool.pick.portion import Portion, cut_down
from freeze_tool.pick.reworded import has_in_other_words
from freeze_tool.recipe.schema import Owned, Recipe
from freeze_tool.support import linediff
from freeze_tool.support.errors import Finding, FreezeError, Refusal
from freeze_tool.support.progress import Progress, silent
from freeze_tool.support.text import Changes, Tree, count, split_lines
from freeze_tool.update import accounts, ending, layout
from freeze_tool.update.abi import Abi
from freeze_tool.update.options import Options
from freeze_tool.upstream.snapshot import Snapshot
from freeze_tool.vendored import switches
from freeze_tool.vendored.base import header_path
from freeze_tool.vendored.library import Vendored
from freeze_tool.vendored.ported import could_be_a_port, has_lost_its_header
from freeze_tool.vendored.resolutions import Conflicts

# Shims, exports and object lists, as far as one commit needs them.
#
# Left to itself, the wiring of an import also tidies: it drops an idle export, or moves a wrapper
# off a deprecated call. So it runs on the tree as it is, and on the tree with the commit. What both
# runs do has nothing to do with the commit, and only the difference between them is made.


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


def _own_sources(copy: Tree, recipe: Recipe) -> Collection[str]:
    """C files that no object list names. The kernel builds those in its own way, or not at all."""
    listed = objects.module_sources(copy, (), recipe)
    linked = {path for paths in listed.values() for path in paths}
    return {path for path in _sources(copy, recipe.owned) if path.endswith(".c")} - linked


def fit(
    change: CommitChange,
    copy: Tree,
    merged: Tree,
    recipe: Recipe,
    facts: Facts,
    *,
    keep_exports: bool,
) -> Wired:
    """`merged` is `copy` with the commit. The result's `files` are only those that must follow."""
    # The wrappers that upstream ships were merged like any other file.
    wrappers = {rule.shipped for rule in recipe.owned if not rule.replaces}
    shims = {name for rule in recipe.owned for name in (rule.replaces, rule.shipped)} - wrappers
    release = {name: change.release[name] for name in shims if name in change.release}
    own = set(_own_sources(copy, recipe)) - change.old.keys()

    amendments = [partial(frozen.out_of_line, copy, recipe)] if keep_exports else []

    def wired(files: Tree) -> Wired:
        sources = {
            path: text for path, text in _sources(files, recipe.owned).items() if path not in own
        }
        extra = {path: copy[path] for path in own}
        # The commit's new files are not among those that the tree had, so they get listed.
        before = {path: files.get(path, text) for path, text in copy.items()}
        # A symbol that lives on stays exported, whoever uses it.
        existing = Existing(
            before, extra, facts=facts, used_by_callers=lambda _: True, amendments=amendments
        )
        return wire(sources, release, recipe, existing)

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
    symbols, problems = check(result, modules, recipe)
    return Wired(files, modules, symbols, notes, problems, ())


# Hand a pick to the accounting, with the commit as the side whose changes must be kept.


_FATES = {
    Verdict.MERGES: Fate.KEPT,
    Verdict.SAME: Fate.IN_TARGET,
    Verdict.NO_PLACE: Fate.CHOSE_TARGET,  # only a comment, and the patch says that it is left out
    Took.RIGHT: Fate.CHOSE_TARGET,
    Took.LEFT: Fate.CHOSE_AUTHOR,
    Took.OTHER: Fate.REWRITTEN,
}


def _claim(part: Part) -> Claim:
    fate = _FATES[part.took if part.took and part.verdict == Verdict.RESOLVED else part.verdict]
    if part.why == Why.SAME_TEST:
        fate = Fate.REWORDED
    went_to = tuple((to.path, to.name) for to in part.went_to)
    place = part.path, part.line, part.where
    return Claim(*place, part.old, part.new, fate, went_to, base_line=part.base_line)


def confirm(
    change: CommitChange,
    placed: Placed,
    copy: Tree,
    wired: Wired | None,
    result: Tree,
    recipe: Recipe,
) -> None:
    """Stop unless the files bear out each verdict."""
    merged = applied(copy, placed.files)
    whole = {part.path for part in placed.parts if not part.line}

    def edited(files: Tree) -> Tree:
        return {path: text for path, text in change.counterpart(files).items() if path not in whole}

    claims = [_claim(part) for part in placed.parts if part.line]
    old, new = edited(change.old), edited(change.new)
    names = Names(author="the commit", target="the tree")
    findings = of_the_merge(
        Inputs(old, new, edited(copy), new, edited(merged), claims, names=names)
    )
    if wired:
        findings += accounts.of_wiring(merged, result, wired.adaptations, recipe)
    accounts.refuse(findings, f"the pick of {change.commit}", "backport this commit by hand")


class PickOutcome(StrEnum):
    PICKED = "picked"
    IN_TREE = "in-tree"
    NO_CHANGE = "no-change"
    NOT_AFFECTED = "not-affected"
    """It fixes only code that the tree lacks."""


class LeftOut(NamedTuple):
    """A commit that a pick needs, and that --alone does without."""

    commit: Commit
    is_earlier: bool
    """The pick rests on it. Otherwise it is a later fix."""


@dataclass(frozen=True)
class Pick:
    """What came of one commit. After a trial merge, only the first four fields are filled."""

    portion: Portion
    change: CommitChange
    outcome: PickOutcome
    placed: Placed
    changes: Changes = field(default_factory=dict)
    adaptations: Sequence[Adaptation] = ()
    judgement: Judgement | None = None
    warnings: Sequence[Finding] = ()
    abi: Abi | None = None
    """With --keep-exports, what changes for modules that were built before."""
    base: Snapshot | None = None
    left_out: Sequence[LeftOut] = ()
    evidence: str = ""
    """Why the tree is not affected, if that is the outcome."""

    @property
    def commit(self) -> Commit:
        return self.change.commit


class Blocked(Refusal):
    """A commit does not go into the tree as it stands. Earlier commits may cure that."""

    def __init__(self, change: CommitChange, placed: Placed, found: Sequence[Obstacle]) -> None:
        self.change, self.commit, self.placed, self.obstacles = change, change.commit, placed, found
        what = count(len(found), "conflict" if placed.conflicts else "finding")
        super().__init__(f"{self.commit} does not apply: {what}", (each.finding for each in found))

    @property
    def merges_as_text(self) -> bool:
        """Whether all that stops it is that its edits depend on differences of the tree's."""
        return all(each.is_dependence for each in self.obstacles)

    @cached_property
    def conflicts(self) -> Conflicts | None:
        placed = self.placed
        return Conflicts(placed.conflicts, applied({}, placed.files)) if placed.conflicts else None


class Picker:
    """Picks from one upstream into one kernel. Nothing is written."""

    def __init__(self, vendored: Vendored, progress: Progress = silent) -> None:
        self.vendored, self.progress = vendored, progress
        self.tree, self.recipe = vendored.tree, vendored.recipe
        self.source = with_history(vendored.upstream)
        self.copy = vendored.copy
        if not vendored.has_base and (
            has_lost_its_header(self.copy, self.recipe)
            or not could_be_a_port(self.copy, self.recipe)
        ):
            self.source.snapshot()  # another library's upstream is the likelier mistake
            raise FreezeError(
                f"{self.tree.root} has no {header_path(self.recipe) or self.recipe.lib.folder}, "
                f"so no copy of {self.recipe.name} that upstream's commits fit",
                "Bring it to a release with `freeze import` first.",
            )
        self.port = None if vendored.has_base else PortedCopy(vendored)
        found = self.port.base if self.port else vendored.base.snapshot
        # Only a commit of this history says which commits came after it.
        self.base: Snapshot = found if self.source.has(found) else self.source.snapshot(found.name)
        self.reader = CommitReader(self.source, self.recipe)

    def change(self, commit: Commit) -> CommitChange:
        change = self.reader.change(commit)
        return self.port.in_its_words(change) if self.port else change

    @cached_property
    def _before_the_base(self) -> Collection[str]:
        return set(self.source.hashes(self.base.commit))

    def came_before(self, commit: Commit) -> bool:
        """Say whether the base descends from a commit. A port's base is too much of a guess."""
        return not self.port and commit.hash in self._before_the_base

    def _came_with_the_base(self, change: CommitChange, placed: Placed) -> bool:
        """Then upstream may have reworked or reverted it. Only the kernel's revert counts."""
        if not self.came_before(change.commit):
            return False
        in_base = place(change, self.vendored.transformed_base.files, Options())
        return bool(placed.conflicts) or not in_base.tree_has_it

    def _refuse_switches(self, change: CommitChange, tree: KernelTree, copy: Tree) -> None:
        """Stop if the passes would hide an edit to code that this tree turns on."""
        base = self.vendored.transformed_base
        found = switches.find_switches(tree, copy, base, change.after, self.recipe)
        hidden = switches.changed_between(found, change.before, change.after, self.recipe)
        switches.refuse(hidden, "the commit", self.recipe)

    def merge(self, portion: Portion, copy: Tree, options: Options) -> Pick:
        """The text alone, in `placed`. Raises `Blocked`."""
        change = cut_down(self.change(portion.commit), portion)
        placed = place(change, copy, options, alone=portion.alone)
        in_base = self.port.form if self.port else self.vendored.transformed_base.files
        older = with_older_comments(change, placed, in_base)
        if older is not change:
            change, placed = older, place(older, copy, options, alone=portion.alone)
        if placed.tree_has_it or has_in_other_words(change, placed, copy):
            if self.port and (doubt := self.port.may_have_it_reworded(placed)):
                raise Blocked(change, placed, [Obstacle(doubt, frozenset())])
            return Pick(portion, change, PickOutcome.IN_TREE, placed)
        if placed.parts and self._came_with_the_base(change, placed):
            return Pick(portion, change, PickOutcome.IN_TREE, placed)
        if found := obstacles(change, placed, copy):
            raise Blocked(change, placed, found)
        return Pick(
            portion, change, PickOutcome.PICKED if placed.files else PickOutcome.NO_CHANGE, placed
        )

    def pick(self, portion: Portion, tree: KernelTree, options: Options) -> Pick:
        """`tree` has the picks before this one. Raises `Blocked`, or another `Refusal`."""
        commit = portion.commit
        self.progress(f"picking {commit}")
        vendored = self.vendored.after(tree.changes)
        recipe, copy = self.recipe, vendored.copy
        if not self.port:
            self._refuse_switches(self.change(commit), tree, copy)
        trial = self.merge(portion, copy, options)
        change, placed = trial.change, trial.placed
        if options.indents:
            placed = indented(change, placed, copy)
        merged = applied(copy, placed.files)
        if trial.outcome != PickOutcome.PICKED:
            if placed.tree_has_it or trial.outcome == PickOutcome.NO_CHANGE:
                confirm(change, placed, copy, None, merged, self.recipe)
            return trial
        if broken := list(ending.unbalanced({p: t for p, t in placed.files.items() if t})):
            raise Refusal(f"{commit} does not apply", broken)

        if self.port:
            placed = self.port.laid_out(placed, copy)
            merged = applied(copy, placed.files)
            wired = self.port.wired(merged)
        else:
            facts = vendored.facts
            wired = fit(change, copy, merged, recipe, facts, keep_exports=options.keep_exports)
        own = layout.lay_out(wired.files, merged, {}, "touched", tree.style, recipe)
        result = {**merged, **own}
        confirm(change, placed, copy, wired, result, self.recipe)
        makefiles, notes = without_unknown(tree, tree.overlaid(placed.files), recipe)
        changes = ending.keep_line_endings(tree, {**placed.files, **own, **makefiles})
        draft = ending.Draft(
            vendored=vendored,
            after=tree.overlaid(changes),
            existing=Existing(copy),
            files=result,
            wired=wired,
            upstream=change.after,
            generated=copy if self.port else self.vendored.transformed_base.files,
            merges=placed.parts,
            parent=change.before,
        )
        judgement, found = ending.examine(draft, options, self.progress)
        if errors := [finding for finding in found if finding.severity == "error"]:
            raise Blocked(change, placed, [from_compiler(e, change, result) for e in errors])
        if compared := ending.compare_abi(vendored, draft.after, options, self.progress):
            found += compared.warnings
        made = replace(trial, changes=changes, adaptations=(*wired.adaptations, *notes))
        base = None if self.port else self.base
        return replace(made, judgement=judgement, warnings=found, abi=compared, base=base)

    def series(self, portions: Sequence[Portion], options: Options) -> list[Pick]:
        """In the order given, each on top of those before it."""
        tree, picks = self.tree, []
        for portion in portions:
            picks.append(self.pick(portion, tree, options))
            tree = tree.overlaid(picks[-1].changes)
        return picks
