"""The earlier commits that a blocked commit may be waiting for.

    parent   n = head(t, mode);       A wrote this line, and removed the tree's
    commit   n = head(t, mode) + 1;
    tree     n = head(t);

So A is put in front, and the series is tried again. A may be blocked in its turn, and brings in
its own, or is given up for the next best. Small commits are tried first. Once all apply, each is
left out once more, to see whether it is needed after all.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from freeze_tool.git.commit import Commit
from freeze_tool.pick.obstacles import Obstacle
from freeze_tool.pick.place import applied
from freeze_tool.pick.plan import Blocked, Outcome, Picker
from freeze_tool.support.errors import Refusal, SourceError
from freeze_tool.support.text import Tree
from freeze_tool.update.options import Options

MOST_COMMITS = 12
"""Beyond this many, a backport by hand is the smaller risk."""
_MOST_SUSPECTS = 10
_MOST_TRIALS = 30


@dataclass(frozen=True)
class Earlier:
    touching: Sequence[Commit]
    """The commits after the base that made those lines differ from the tree's, oldest first."""
    series: Sequence[Commit]
    """The commits that were asked for, with those that make them apply. Empty if none do."""
    why_not: str = ""


def _lines(lines: Sequence[str]) -> set[str]:
    """Without white space, and without those that say nothing, such as a brace."""
    return {"".join(line.split()) for line in lines if re.search(r"\w", line)}


@dataclass
class Search:
    picker: Picker
    blocked: Blocked
    options: Options

    def __post_init__(self) -> None:
        source, commit = self.picker.source, self.blocked.commit
        span = f"{self.picker.base.commit}..{commit.hash}"
        self._span = ("--no-merges", "--full-history", "--topo-order", span)
        self._newest_first = source.log(*self._span, paths=source.library.roots)
        self._age = {each.hash: at for at, each in enumerate(self._newest_first)}
        self._states: dict[tuple[Commit, ...], Tree] = {(): self.picker.copy}

    @cached_property
    def _diffs(self) -> dict[str, tuple[set[str], set[str]]]:
        """The lines that each commit adds and removes. One walk of the log gives them all."""
        source = self.picker.source
        found = {}
        for commit, text in source.log_with_diffs(
            *self._span, paths=source.library.roots, context=0
        ):
            diffs = text.split("\ndiff --git ")[1:]
            gained, lost = found[commit.hash] = set[str](), set[str]()
            for diff in diffs:
                added, removed = (_lines(re.findall(rf"(?m)^\{sign}(.*)", diff)) for sign in "+-")
                # A line that one file both loses and gains was only moved or indented.
                gained |= added - removed
                lost |= removed - added
        return found

    def _behind(self, obstacle: Obstacle, commit: Commit) -> Iterator[Commit]:
        """Those before `commit` that made upstream's lines of the tree's, newest first."""
        theirs, ours = _lines(obstacle.upstream.split("\n")), _lines(obstacle.tree.split("\n"))
        suspects = []
        for each in self._newest_first[self._age.get(commit.hash, -1) + 1 :]:
            added, removed = self._diffs.get(each.hash, (set(), set()))
            if (theirs - ours) & added or (ours - theirs) & removed:
                suspects.append(each)
        for each in suspects[:_MOST_SUSPECTS]:
            try:
                change = self.picker.change(each)
            except SourceError:
                continue  # not every commit is well-formed
            # The same line may stand in another function, or in a file that the kernel lacks.
            is_there = obstacle.where & set(change.definitions) or not obstacle.where
            if change.paths and (is_there or not change.size):
                yield each

    def _merged(self, series: Sequence[Commit]) -> Tree:
        """The tree's copy after a series. Raises `Blocked`."""
        key = tuple(series)
        if key not in self._states:
            copy = self._merged(series[:-1])
            pick = self.picker.merge(series[-1], copy, self.options)
            is_picked = pick.outcome == Outcome.PICKED
            self._states[key] = applied(copy, pick.placed.files) if is_picked else copy
        return self._states[key]

    def _stop(self, series: Sequence[Commit], *, compiled: bool) -> Blocked | None:
        try:
            self._merged(series)
            if compiled:
                self.picker.series(series, self.options)
        except Blocked as stop:
            return stop
        return None

    def _next_best(self, stop: Blocked, tried: set[Commit]) -> set[Commit]:
        """One more commit for each obstacle."""
        found: set[Commit] = set()
        for obstacle in stop.obstacles:
            untried = [each for each in self._behind(obstacle, stop.commit) if each not in tried]
            if untried and found.isdisjoint(untried):
                found.add(min(untried, key=lambda each: self.picker.change(each).size))
        return found

    def _pruned(
        self, before: Sequence[Commit], needed: list[Commit], firm: set[Commit]
    ) -> list[Commit]:
        for each in [commit for commit in reversed(needed) if commit not in firm]:
            rest = [commit for commit in needed if commit != each]
            if self._stop([*before, *rest, self.blocked.commit], compiled=False) is None:
                needed = rest
        return needed

    def _cure(self, before: Sequence[Commit]) -> tuple[list[Commit], str]:
        """The earlier commits that it takes, or why none were found."""
        goal, stop = self.blocked.commit, self.blocked
        needed: list[Commit] = []
        tried, why_not = {*before}, ""
        # What only the compiler asked for cannot be shown needless by merging.
        firm: set[Commit] = set()
        by_compiler = self._stop([*before, goal], compiled=False) is None
        for _ in range(_MOST_TRIALS):
            fresh = self._next_best(stop, tried)
            if fresh and len(needed) + len(fresh) <= MOST_COMMITS:
                tried |= fresh
                firm |= fresh if by_compiler else set()
                needed = sorted({*needed, *fresh}, key=lambda each: -self._age[each.hash])
            else:
                problem = f"needs more than {MOST_COMMITS} others" if fresh else "does not apply"
                why_not = why_not or f"{stop.commit} {problem}"
                if stop.commit not in needed:
                    break
                needed.remove(stop.commit)
            self.picker.progress(f"trying it after {len(needed)} of the earlier commits")
            again = self._stop([*before, *needed, goal], compiled=False)
            if by_compiler := again is None:
                needed = self._pruned(before, needed, firm)
                again = self._stop([*before, *needed, goal], compiled=True)
            if again is None:
                return needed, ""
            stop = again
        return [], why_not or f"{_MOST_TRIALS} trials found no series"

    def run(self, asked: Sequence[Commit]) -> Earlier:
        goal = self.blocked.commit
        before, after = asked[: asked.index(goal)], asked[asked.index(goal) :]
        found = {each for it in self.blocked.obstacles for each in self._behind(it, goal)}
        touching = sorted(found - set(before), key=lambda each: -self._age[each.hash])
        try:
            needed, why_not = self._cure(before)
        except Refusal as refusal:
            needed, why_not = [], refusal.message
        series = list(dict.fromkeys([*before, *needed, *after])) if needed else []
        return Earlier(touching, series, why_not)
