"""One pick, from a commit and a tree to the changes that its patch will make."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property

from freeze_tool.git.commit import Commit
from freeze_tool.judge.judge import Judgement
from freeze_tool.kernel.callers import find_callers
from freeze_tool.kernel.probe import Facts, probe
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.merge import switches
from freeze_tool.merge.base import find_base, header_path
from freeze_tool.merge.normalise import read_copy
from freeze_tool.merge.resolutions import Conflicts
from freeze_tool.passes.run import transform
from freeze_tool.pick import judge
from freeze_tool.pick.commit import Change
from freeze_tool.pick.fit import fit
from freeze_tool.pick.obstacles import Obstacle, from_compiler, obstacles
from freeze_tool.pick.place import Placed, applied, place
from freeze_tool.pipeline import abi, inspection, layout
from freeze_tool.pipeline.abi import Abi
from freeze_tool.pipeline.options import Options
from freeze_tool.pipeline.update import as_the_tree_has_them
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support.errors import Finding, FreezeError, Refusal
from freeze_tool.support.progress import Progress, silent
from freeze_tool.support.text import Changes, Tree, count
from freeze_tool.upstream.repository import GitSource
from freeze_tool.upstream.snapshot import Snapshot, Source
from freeze_tool.wiring import frozen
from freeze_tool.wiring.adapt import templates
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

    def __init__(
        self,
        tree: KernelTree,
        source: GitSource,
        rules: Recipe,
        base: str | None = None,
        progress: Progress = silent,
        base_source: Source | None = None,
    ) -> None:
        if not tree.exists(header_path(rules)):
            source.snapshot()  # another library's upstream is the likelier mistake, and says so
            raise FreezeError(
                f"{tree.root} has no {header_path(rules)}, so no copy of {rules.name} that "
                "upstream's commits fit",
                "Bring it to a release with `freeze import` first.",
            )
        self.tree, self.source, self.progress = tree, source, progress
        self.facts: Facts = probe(tree, rules)
        self.rules = self.facts.tailor(rules)
        self.copy = read_copy(tree, self.rules)
        sources = [*filter(None, [base_source]), source]
        found = find_base(tree, self.copy, sources, self.rules, base).snapshot
        # Only a commit of this history says which commits came after it.
        self.base: Snapshot = found if source.has(found) else source.snapshot(found.name)
        self._changes: dict[str, Change] = {}

    def change(self, commit: Commit) -> Change:
        if commit.hash not in self._changes:
            self._changes[commit.hash] = Change.of(commit, self.source, self.rules)
        return self._changes[commit.hash]

    @cached_property
    def _generated(self) -> Tree:
        return {**templates(self.rules, self.facts), **transform(self.base.files, self.rules).files}

    @cached_property
    def _callers(self) -> Sequence[str]:
        return find_callers(self.tree, self.rules)

    def _came_with_the_base(self, change: Change, placed: Placed) -> bool:
        """Then upstream may have reworked or reverted it. Only the kernel's revert counts."""
        commit = change.commit.hash
        if commit not in self.source.merge_bases(commit, self.base.commit):
            return False
        in_base = place(change, transform(self.base.files, self.rules).files, Options())
        return bool(placed.conflicts) or not in_base.tree_has_it

    def _refuse_switches(self, change: Change, tree: KernelTree, copy: Tree) -> None:
        """Stop if the passes would hide an edit to code that this tree turns on."""
        base = transform(self.base.files, self.rules)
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
        rules, copy = self.rules, read_copy(tree, self.rules)
        self._refuse_switches(self.change(commit), tree, copy)
        trial = self.merge(commit, copy, options)
        change, placed = trial.change, trial.placed
        merged = applied(copy, placed.files)
        if trial.outcome != Outcome.PICKED:
            if placed.tree_has_it or trial.outcome == Outcome.NO_CHANGE:
                judge.confirm(change, placed, copy, None, merged)
            return trial
        if broken := list(inspection.unbalanced({p: t for p, t in placed.files.items() if t})):
            raise Refusal(f"{commit} does not apply", broken)

        wired = fit(change, copy, merged, rules, self.facts, keep_exports=options.keep_exports)
        own = layout.lay_out(wired.files, merged, {}, "touched", tree.style, rules)
        result = {**merged, **own}
        judge.confirm(change, placed, copy, wired, result)
        changes = as_the_tree_has_them(tree, {**placed.files, **own})
        last_look = judge.Result(
            change, tree, tree.overlaid(changes), copy, result, wired, rules, self._generated
        )
        judgement, found = inspection.inspect(last_look, options.compiles, self.progress)
        found = inspection.after_resolutions(found, placed.parts)
        if errors := [finding for finding in found if finding.severity == "error"]:
            raise Blocked(commit, [from_compiler(error, change, result) for error in errors])
        if not judgement.real_headers and any(path.startswith("include/") for path in changes):
            found += inspection.stranded_callers(tree, self._callers, copy, result, rules)
        compared = None
        if options.keep_exports:
            if lost := list(frozen.lost(copy, result, wired.symbols)):
                raise Refusal(f"{commit} cannot keep every export", lost, "Nothing was written.")
            after = tree.overlaid(changes)
            compared = abi.confirm(tree, after, rules, options.compiles, self.progress)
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
