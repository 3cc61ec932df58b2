"""One pick, from a commit and a tree to the changes that its patch will make."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from freeze_tool.git.commit import Commit
from freeze_tool.judge.judge import Judgement
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.merge import switches
from freeze_tool.merge.resolutions import Conflicts
from freeze_tool.pick import accounts
from freeze_tool.pick.commit import Change, with_history
from freeze_tool.pick.fit import fit
from freeze_tool.pick.obstacles import Obstacle, from_compiler, obstacles
from freeze_tool.pick.place import Placed, applied, place
from freeze_tool.pipeline import ending, layout
from freeze_tool.pipeline.abi import Abi
from freeze_tool.pipeline.options import Options
from freeze_tool.support.errors import Finding, FreezeError, Refusal
from freeze_tool.support.progress import Progress, silent
from freeze_tool.support.text import Changes, Tree, count
from freeze_tool.upstream.snapshot import Snapshot
from freeze_tool.vendored.base import header_path
from freeze_tool.vendored.library import Vendored
from freeze_tool.wiring.adapt import Existing
from freeze_tool.wiring.note import Adaptation


class Outcome(StrEnum):
    PICKED = "picked"
    IN_TREE = "in-tree"
    NO_CHANGE = "no-change"


@dataclass(frozen=True)
class Pick:
    change: Change
    outcome: Outcome
    placed: Placed
    changes: Changes = field(default_factory=dict)
    adaptations: Sequence[Adaptation] = ()
    judgement: Judgement | None = None
    warnings: Sequence[Finding] = ()
    abi: Abi | None = None
    """With --keep-exports, what changes for modules that were built before."""

    @property
    def commit(self) -> Commit:
        return self.change.commit


class Blocked(Refusal):
    """A commit does not go into the tree as it stands. Earlier commits may cure that."""

    def __init__(
        self, commit: Commit, found: Sequence[Obstacle], conflicts: Conflicts | None = None
    ) -> None:
        self.commit, self.obstacles, self.conflicts = commit, found, conflicts
        what = count(len(found), "conflict" if conflicts else "finding")
        super().__init__(f"{commit} does not apply: {what}", (each.finding for each in found))


class Picker:
    """Picks from one upstream into one kernel. Nothing is written."""

    def __init__(self, vendored: Vendored, progress: Progress = silent) -> None:
        self.vendored, self.progress = vendored, progress
        self.tree, self.rules = vendored.tree, vendored.recipe
        self.source = with_history(vendored.upstream)
        if not vendored.has_base:
            self.source.snapshot()  # another library's upstream is the likelier mistake
            raise FreezeError(
                f"{self.tree.root} has no {header_path(self.rules)}, so no copy of "
                f"{self.rules.name} that upstream's commits fit",
                "Bring it to a release with `freeze import` first.",
            )
        self.copy, found = vendored.copy, vendored.base.snapshot
        # Only a commit of this history says which commits came after it.
        self.base: Snapshot = found if self.source.has(found) else self.source.snapshot(found.name)
        self._changes: dict[str, Change] = {}

    def change(self, commit: Commit) -> Change:
        if commit.hash not in self._changes:
            self._changes[commit.hash] = Change.of(commit, self.source, self.rules)
        return self._changes[commit.hash]

    def _came_with_the_base(self, change: Change, placed: Placed) -> bool:
        """Then upstream may have reworked or reverted it. Only the kernel's revert counts."""
        commit = change.commit.hash
        if commit not in self.source.merge_bases(commit, self.base.commit):
            return False
        in_base = place(change, self.vendored.transformed_base.files, Options())
        return bool(placed.conflicts) or not in_base.tree_has_it

    def _refuse_switches(self, change: Change, tree: KernelTree, copy: Tree) -> None:
        """Stop if the passes would hide an edit to code that this tree turns on."""
        base = self.vendored.transformed_base
        found = switches.find_switches(tree, copy, base, change.after, self.rules)
        hidden = switches.changed_between(found, change.before, change.after, self.rules)
        switches.refuse(hidden, "the commit", self.rules)

    def merge(self, commit: Commit, copy: Tree, options: Options) -> Pick:
        """The text alone, in `placed`. Raises `Blocked`."""
        change = self.change(commit)
        placed = place(change, copy, options)
        if placed.tree_has_it or (placed.parts and self._came_with_the_base(change, placed)):
            return Pick(change, Outcome.IN_TREE, placed)
        if found := obstacles(change, placed, copy):
            marked = Conflicts(placed.conflicts, applied({}, placed.files))
            raise Blocked(commit, found, marked if placed.conflicts else None)
        return Pick(change, Outcome.PICKED if placed.files else Outcome.NO_CHANGE, placed)

    def pick(self, commit: Commit, tree: KernelTree, options: Options) -> Pick:
        """`tree` has the picks before this one. Raises `Blocked`, or another `Refusal`."""
        self.progress(f"picking {commit}")
        vendored = self.vendored.after(tree.changes)
        rules, copy = self.rules, vendored.copy
        self._refuse_switches(self.change(commit), tree, copy)
        trial = self.merge(commit, copy, options)
        change, placed = trial.change, trial.placed
        merged = applied(copy, placed.files)
        if trial.outcome != Outcome.PICKED:
            if placed.tree_has_it or trial.outcome == Outcome.NO_CHANGE:
                accounts.confirm(change, placed, copy, None, merged)
            return trial
        if broken := list(ending.unbalanced({p: t for p, t in placed.files.items() if t})):
            raise Refusal(f"{commit} does not apply", broken)

        wired = fit(change, copy, merged, rules, vendored.facts, keep_exports=options.keep_exports)
        own = layout.lay_out(wired.files, merged, {}, "touched", tree.style, rules)
        result = {**merged, **own}
        accounts.confirm(change, placed, copy, wired, result)
        changes = ending.keep_line_endings(tree, {**placed.files, **own})
        draft = ending.Draft(
            vendored=vendored,
            after=tree.overlaid(changes),
            existing=Existing(copy),
            files=result,
            wired=wired,
            upstream=change.after,
            generated=self.vendored.transformed_base.files,
            merges=placed.parts,
            parent=change.before,
        )
        judgement, found = ending.examine(draft, options, self.progress)
        if errors := [finding for finding in found if finding.severity == "error"]:
            raise Blocked(commit, [from_compiler(error, change, result) for error in errors])
        if compared := ending.compare_abi(vendored, draft.after, options, self.progress):
            found += compared.warnings
        return Pick(
            change, Outcome.PICKED, placed, changes, wired.adaptations, judgement, found, compared
        )

    def series(self, commits: Sequence[Commit], options: Options) -> list[Pick]:
        """In the order given, each on top of those before it."""
        tree, picks = self.tree, []
        for commit in commits:
            picks.append(self.pick(commit, tree, options))
            tree = tree.overlaid(picks[-1].changes)
        return picks
