"""Ask what upstream's commits mean for one tree: whether it has each, and whether it needs it.

    survey = Survey(picker, also=[commit.hash])
    survey.assess(commit)               yes, no or unknown, with the evidence
    survey.step([first], second)        what comes of `second`, once `first` is picked

Commits are merged as text, and nothing is compiled. The answers are kept, since a search for a
series tries the same first few commits again and again.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from freeze_tool.csource.statements import statements
from freeze_tool.git.commit import Commit
from freeze_tool.merge.outline import code
from freeze_tool.merge.verdicts import Verdict
from freeze_tool.passes.run import transform
from freeze_tool.pick import reworded
from freeze_tool.pick.affects import Affects, Assessment, Holdings, affects, by_definition
from freeze_tool.pick.edits import Line
from freeze_tool.pick.fixes import SMALL, signs
from freeze_tool.pick.index import Index, newest_commits
from freeze_tool.pick.place import Part, applied
from freeze_tool.pick.plan import Blocked, Pick, Picker, PickOutcome
from freeze_tool.pick.port import PortedCopy
from freeze_tool.pick.portion import Portion
from freeze_tool.support.errors import SourceError
from freeze_tool.support.text import Tree
from freeze_tool.update.options import Options
from freeze_tool.vendored.switches import Switch, changed_between, find_switches

FEW = 2
"""How many commits an audit adds to one that it does not list. `freeze pick` looks further."""
HAS_IT = Assessment(Affects.NO, "the tree has this change")


@dataclass(frozen=True)
class Attempt:
    """What came of one commit, on top of those before it."""

    portion: Portion
    """As it was merged, so less any part that mends code which the tree lacks."""
    copy: Tree
    pick: Pick | None = None
    stop: Blocked | None = None
    """Either this is set or `pick` is, which is then only merged and not yet compiled."""
    is_needless: bool = False
    """The merge stopped, but history shows that the tree does not need the commit."""
    unneeded: Sequence[Assessment] = ()
    """The evidence for each part that was left out."""
    stop_of_whole: Blocked | None = None
    """What came of the commit with those parts."""

    @property
    def outcome(self) -> PickOutcome | None:
        return self.pick.outcome if self.pick else None

    def needless(self, outcome: PickOutcome, why: str = "") -> "Attempt":
        assert self.stop
        pick = Pick(self.portion, self.stop.change, outcome, self.stop.placed, evidence=why)
        return Attempt(self.portion, self.copy, pick, is_needless=True)


def switches_of(picker: Picker) -> Sequence[Switch]:
    """Find the macros that the tree sets otherwise than the rules do, up to upstream's newest."""
    if picker.port:
        return ()  # no rule was ever applied to it
    old = new = picker.vendored.transformed_base
    # If that commit is malformed, the rules and the base still show most switches.
    with suppress(SourceError):
        for newest in newest_commits(picker.source)[:1]:
            new = transform(picker.source.files_at(newest), picker.recipe)
    return find_switches(picker.tree, picker.copy, old, new, picker.recipe)


class Survey:
    def __init__(
        self, picker: Picker, also: Sequence[str] = (), options: Options | None = None
    ) -> None:
        """`also` are the hashes of commits that may not be on upstream's main line."""
        self.picker, self.options = picker, options or Options()
        self.index = Index(picker.reader, picker.base, also, picker.progress)
        port = picker.port
        held = port.in_upstreams_words() if port else picker.copy
        self.holdings = Holdings(held, is_port=bool(port))
        self._steps: dict[tuple[Portion, ...], Attempt] = {}
        self._footings: dict[Commit, frozenset[Commit]] = {}

    def choose(self, options: Options) -> None:
        """Go on with other answers to conflicts."""
        if options != self.options:
            self.options, self._steps = options, {}

    @cached_property
    def switches(self) -> Sequence[Switch]:
        return switches_of(self.picker)

    def meets_a_switch(self, commit: Commit) -> bool:
        """Say whether the passes hide an edit to code that this tree turns on."""
        if not self.switches or not self.index.entry(commit).is_in_copy:
            return False
        change = self.picker.change(commit)
        return bool(changed_between(self.switches, change.before, change.after, self.picker.recipe))

    def _gave_way(self, line: Line, commit: Commit) -> bool:
        """Say whether the tree has what a later commit made of a statement."""
        undone = self.index.entry(commit).made.removed
        for later in self.index.removing(line):
            edits = self.index.entries[later].made.edits
            heirs = [new for edit in edits if line in edit.removed for new in edit.added]
            if not heirs or not self.index.precedes(commit, later) or undone.intersection(heirs):
                continue
            if all(new in self.holdings.lines or self._gave_way(new, later) for new in heirs):
                return True
        return False

    def _was_overtaken(self, part: Part, commit: Commit) -> bool:
        """Say whether the tree took this edit, and then a later one to the same statements."""
        codes = set(code(statements(part.new))) - set(code(statements(part.old)))
        gone = {Line(part.where, each) for each in codes} - self.holdings.lines
        is_explained = bool(gone) and all(self._gave_way(line, commit) for line in gone)
        return part.verdict == Verdict.CONFLICT and is_explained

    def merge(self, portion: Portion, copy: Tree) -> Attempt:
        """Merge exactly this portion."""
        try:
            pick = self.picker.merge(portion, copy, self.options)
        except Blocked as stop:
            step, rest = (
                Attempt(portion, copy, stop=stop),
                reworded.lacking(stop.change, stop.placed),
            )
            is_overtaken = all(self._was_overtaken(part, portion.commit) for part in rest)
            return step.needless(PickOutcome.IN_TREE) if rest and is_overtaken else step
        is_picked = pick.outcome == PickOutcome.PICKED
        return Attempt(portion, applied(copy, pick.placed.files) if is_picked else copy, pick)

    def _without_foreign_code(
        self, step: Attempt, stop: Blocked, before: Sequence[Portion]
    ) -> Attempt:
        """Try a fix without its edits to code that neither the tree nor the series has."""
        portion, entry = step.portion, self.index.entry(step.portion.commit)
        if not signs(entry):
            return step
        taken = {edit.where for edit in portion.edits_of(entry.made)}
        brought = {each.commit.hash for each in before}
        assessed = by_definition(self.index, portion.commit, self.holdings)
        assessed = {where: each for where, each in assessed.items() if where in taken}
        foreign = {
            where: each
            for where, each in assessed.items()
            if each.affects == Affects.NO and each.origin not in brought
        }
        if foreign and len(foreign) == len(assessed):
            return step.needless(PickOutcome.NOT_AFFECTED, next(iter(foreign.values())).evidence)
        in_the_way = sorted(foreign.keys() & {c.where for c in stop.placed.conflicts})
        if not in_the_way:
            return step
        less = self.merge(replace(portion, without=tuple(in_the_way)), step.copy)
        return replace(less, unneeded=[foreign[where] for where in in_the_way], stop_of_whole=stop)

    def copy_after(self, portions: Sequence[Portion]) -> Tree:
        return self.step(portions[:-1], portions[-1]).copy if portions else self.picker.copy

    def step(self, before: Sequence[Portion], portion: Portion) -> Attempt:
        """Merge a commit into the tree's copy as the commits `before` it leave that."""
        key = (*before, portion)
        if key not in self._steps:
            step = self.merge(portion, self.copy_after(before))
            if step.stop:
                step = self._without_foreign_code(step, step.stop, before)
            self._steps[key] = step
        return self._steps[key]

    def _rewriters(self, line: Line, before: Commit) -> Iterator[Commit]:
        """Give the commits that made a statement of the tree's into this one, renames aside."""
        for form in self.index.forms(line, before):
            if form.line in self.holdings.lines or form.added_by is None:
                return
            earlier = self.index.entries[form.added_by].made.earlier.get(form.line)
            if not (earlier and earlier.is_same):
                yield form.added_by

    def footing(self, commit: Commit) -> frozenset[Commit]:
        """Estimate, with no merge, the earlier commits that this one cannot do without."""
        if commit not in self._footings:
            lines = (line for edit in self.index.entry(commit).made.edits for line in edit.removed)
            direct = {each for line in lines for each in self._rewriters(line, commit)}
            self._footings[commit] = frozenset(direct).union(*map(self.footing, direct))
        return self._footings[commit]

    def is_far_off(self, commit: Commit) -> bool:
        """Say whether a commit is no fix, and rests on much that the tree lacks.

        Such a one hardly ever merges, and trying them all would take most of an audit's time.
        """
        entry = self.index.entry(commit)
        size, footing = len(entry.made.added | entry.made.removed), self.footing(commit)
        if signs(entry) or not footing or (size <= SMALL and len(footing) <= FEW):
            return False
        written = {line for edit in entry.made.edits for line in edit.added}
        held = (line in self.holdings.lines or self._gave_way(line, commit) for line in written)
        return not all(held)

    def assess(self, commit: Commit) -> Assessment:
        """Say whether the tree needs a commit. If it has it already, the answer is `HAS_IT`."""
        entry = self.index.entry(commit)
        if entry.is_readable and self.meets_a_switch(commit):
            why = "it changes code that this tree turns on, and that the rules strip"
            return Assessment(Affects.UNKNOWN, why)
        may_have_it = entry.made.changes_code and not self.is_far_off(commit)
        if may_have_it and self.step((), Portion(commit)).outcome == PickOutcome.IN_TREE:
            return HAS_IT
        found = affects(self.index, commit, self.holdings)
        return self._in_port(self.picker.port, commit, found) if self.picker.port else found

    def may_fit_the_port(self, commit: Commit) -> bool:
        """Say whether a commit is a fix to a definition that the port has, if the tree is one."""
        port, entry = self.picker.port, self.index.entry(commit)
        return not port or bool(signs(entry) and port.where_to_look(entry.made.definitions))

    def estimate(self, commit: Commit) -> Assessment:
        """Assess as `assess` does, but spare a port the merge of its thousands of other commits."""
        if not self.picker.port or self.may_fit_the_port(commit):
            return self.assess(commit)
        made, held = self.index.entry(commit).made, self.holdings.lines
        written = {line for edit in made.edits for line in edit.added}
        if written and written <= held:
            return self.assess(commit)
        found = affects(self.index, commit, self.holdings)
        return self._in_port(self.picker.port, commit, found, merges=False)

    def _in_port(
        self, port: PortedCopy, commit: Commit, found: Assessment, *, merges: bool = True
    ) -> Assessment:
        """Few of a port's statements are exactly upstream's, so the merge can say more."""
        entry = self.index.entry(commit)
        mended = [edit.where for edit in entry.made.edits if edit.mended]
        if found.affects == Affects.NO or not mended:
            return found
        step = self.step((), Portion(commit)) if merges else Attempt(Portion(commit), {})
        placed = step.stop.placed if step.stop else step.pick and step.pick.placed
        landed = [to.name for part in placed.parts for to in part.went_to] if placed else []
        lines = (line for edit in entry.made.edits for line in edit.mended)
        formerly = (form.line.where for line in lines for form in self.index.forms(line, commit))
        place = port.where_to_look([*mended, *landed]) or port.where_to_look(formerly)
        if step.outcome == PickOutcome.PICKED:
            return Assessment(Affects.YES, f"it fits the port's {place}")
        if step.stop and step.stop.merges_as_text:
            why = f"the port has the code that it changes, in {place}, among lines that differ"
            return Assessment(Affects.YES, why)
        if place:
            return replace(found, evidence=f"{found.evidence}; look at {place}")
        why = f"the port has no {mended[0]}, but may have that code elsewhere"
        files = port.files_like(sorted({edit.path for edit in entry.made.edits}))
        return Assessment(Affects.UNKNOWN, f"{why}; look in {files}")
