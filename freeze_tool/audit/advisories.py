"""Say of each advisory whether it affects a tree, from its fixing commits and the tree's content.

Each commit is judged as `audit --missing` would judge it. One that affects the tree is enough for
"yes". It takes evidence about every one for "no", and anything less is "unknown".
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from freeze_tool.csource.statements import statements
from freeze_tool.git.commit import Commit
from freeze_tool.merge.outline import code
from freeze_tool.passes.select import select
from freeze_tool.patch.mail import wrap
from freeze_tool.pick.advised import Fixing, fixing
from freeze_tool.pick.affects import Affects, Assessment, strongest
from freeze_tool.pick.edits import read_edits
from freeze_tool.pick.plan import Blocked, Picker, PickOutcome
from freeze_tool.pick.port import PortedCopy
from freeze_tool.pick.portion import Portion
from freeze_tool.pick.survey import HAS_IT, Survey
from freeze_tool.recipe.load import shipped_libraries
from freeze_tool.support import cache
from freeze_tool.support.errors import SourceError
from freeze_tool.support.text import is_c
from freeze_tool.update.options import Options
from freeze_tool.upstream.advisories import Advisory

_TEST = re.compile(r"(?i)(?:^|/)(?:tests?|\w*fuzz|docs?)/")
_MOST_PATHS = 3
_INDENT = " " * 4


@dataclass(frozen=True)
class FixEvidence:
    commit: str
    """A full hash, or as much of one as the record gives. It is empty if it names none."""
    cited: str
    assessment: Assessment
    is_fixed: bool = False
    """The answer is "no" because the tree has the fix."""

    def __str__(self) -> str:
        return ": ".join(filter(None, [self.cited, self.assessment.evidence]))


@dataclass(frozen=True)
class AdvisoryAnswer:
    advisory: Advisory
    evidence: Sequence[FixEvidence]

    @property
    def affects(self) -> Affects:
        return strongest(each.assessment for each in self.evidence).affects

    @property
    def status(self) -> str:
        """Give the answer in the words of VEX."""
        if self.affects == Affects.NO:
            return "fixed" if any(each.is_fixed for each in self.evidence) else "not_affected"
        return "affected" if self.affects == Affects.YES else "under_investigation"

    @property
    def reasons(self) -> str:
        return " ".join(f"{each}." for each in self.evidence)

    def as_json(self) -> dict[str, object]:
        advisory = self.advisory
        return {
            "id": advisory.id,
            "aliases": advisory.aliases,
            "summary": advisory.summary,
            "link": advisory.link or None,
            "withdrawn": advisory.withdrawn,
            "affects": self.affects,
            "status": self.status,
            "evidence": self.reasons,
            "commits": [
                {
                    "commit": each.commit,
                    "affects": each.assessment.affects,
                    "evidence": each.assessment.evidence,
                }
                for each in self.evidence
                if each.commit
            ],
        }


def _unknown(why: str) -> Assessment:
    return Assessment(Affects.UNKNOWN, why)


def _some(paths: Sequence[str]) -> str:
    rest = paths[_MOST_PATHS:]
    return ", ".join(paths[:_MOST_PATHS]) + (f" and {len(rest)} more" if rest else "")


class _Judge:
    def __init__(self, picker: Picker, also: Sequence[str]) -> None:
        self.picker, self.source, self.also = picker, picker.source, also

    @cached_property
    def survey(self) -> Survey:
        survey = Survey(self.picker, self.also)
        survey.index.require_whole()
        return survey

    def _is_taken(self, path: str) -> bool:
        recipe = self.picker.recipe
        is_wrapper = any(rule.shipped == path for rule in recipe.owned)
        return is_wrapper or bool(select({path: ""}, recipe).sources)

    def _by_history(self, commit: Commit, otherwise: str) -> FixEvidence:
        """Judge a commit by the base alone, as its content says nothing."""
        picker = self.picker
        if not picker.came_before(commit):
            return FixEvidence(commit.hash, str(commit), _unknown(otherwise))
        found = Assessment(Affects.NO, f"the tree's base, {picker.base.name}, descends from it")
        return FixEvidence(commit.hash, str(commit), found, is_fixed=True)

    def _in_port(self, port: PortedCopy, commit: Commit, paths: Sequence[str]) -> str:
        old, new = (
            {file.path: self.source.read(file) for file in self.source.entries(state, paths)}
            for state in (commit.parents[0], commit.hash)
        )
        return port.where_to_look(read_edits(old, new, paths).definitions)

    def _outside(self, commit: Commit, paths: Sequence[str]) -> FixEvidence:
        """Judge a commit that changes no file of the copy, by the paths that it had then."""
        taken = select(self.picker.base.files, self.picker.recipe).sources.values()
        names = set(map(posixpath.basename, taken))
        if moved := [path for path in paths if posixpath.basename(path) in names]:
            why = f"it changes {_some(moved)}, which may be a file of the copy under an older path"
            if self.picker.port and (place := self._in_port(self.picker.port, commit, moved)):
                why += f"; look at {place}"
            return self._by_history(commit, why)
        sources = [path for path in paths if is_c(path) and not _TEST.search(path)]
        if not sources:
            return self._by_history(commit, "it changes no source but tests, so it is not the fix")
        why = f"it changes {_some(sources)}, and nothing that the tree takes from upstream"
        return FixEvidence(commit.hash, str(commit), Assessment(Affects.NO, why))

    def _changes_code(self, commit: Commit, path: str) -> bool:
        states = commit.parents[0], commit.hash
        old, new = (self.source.files_at(state).get(path, "") for state in states)
        return code(statements(old)) != code(statements(new)) if is_c(path) else old != new

    def _is_in_tree(self, commit: Commit) -> bool:
        """Spare the survey for an old fix, since it reads all of upstream's later commits."""
        picker = self.picker
        if not picker.came_before(commit):
            return False

        def merges_as_there() -> bool:
            try:
                pick = picker.merge(Portion(commit), picker.copy, Options())
            except (Blocked, SourceError):
                return False
            return pick.outcome == PickOutcome.IN_TREE

        inputs = picker.recipe.digest, picker.base.commit, commit.hash
        key = cache.digest(*inputs, *picker.copy, *picker.copy.values())
        return cache.remember("in-tree", key, merges_as_there)

    def _of_commit(self, commit: Commit) -> FixEvidence:
        paths = self.source.changed_files(commit.hash, ())
        if not any(self._changes_code(commit, path) for path in filter(self._is_taken, paths)):
            return self._outside(commit, [path for path in paths if not self._is_taken(path)])
        if self._is_in_tree(commit):
            why = f"the tree's base, {self.picker.base.name}, has it, and the tree does not undo it"
            return FixEvidence(commit.hash, str(commit), Assessment(Affects.NO, why), is_fixed=True)
        found = self.survey.assess(commit)
        return FixEvidence(commit.hash, str(commit), found, is_fixed=found == HAS_IT)

    def _evidence(self, found: Fixing) -> Iterator[FixEvidence]:
        yield from map(self._of_commit, found.commits)
        why = "this is the first release with the fix, and the record does not name the fix itself"
        releases = [self._by_history(commit, why) for commit in found.releases]
        # Each branch of upstream's has a release of its own, and the tree is on one of them.
        yield from [each for each in releases if each.is_fixed] or releases
        for name in found.absent:
            why = f"{self.source.label} does not have this commit, so fetch it there"
            yield FixEvidence(name, name[:12], _unknown(why))

    def answer(self, advisory: Advisory, found: Fixing) -> AdvisoryAnswer:
        nothing = FixEvidence("", "", _unknown("The record names no commit that fixes it"))
        return AdvisoryAnswer(advisory, list(self._evidence(found)) or [nothing])


def judge_advisories(picker: Picker, advisories: Sequence[Advisory]) -> list[AdvisoryAnswer]:
    """Answer each one. Those that affect the tree come first, and then those that may."""
    fixes = [fixing(picker.source, advisory) for advisory in advisories]
    judge = _Judge(picker, [commit.hash for found in fixes for commit in found.commits])
    answers = map(judge.answer, advisories, fixes)
    return sorted(answers, key=lambda answer: list(Affects).index(answer.affects))


def _lines(answer: AdvisoryAnswer) -> Iterator[str]:
    advisory = answer.advisory
    notes = ", as it is fixed" if answer.status == "fixed" else ""
    notes += " (the record is withdrawn)" if advisory.withdrawn else ""
    yield f"{advisory.id}  affects: {answer.affects}{notes}"
    facts = [advisory.summary, *map(str, answer.evidence)]
    yield from (wrap(fact, _INDENT, _INDENT + "  ") for fact in facts if fact)
    if advisory.link:
        yield _INDENT + advisory.link


def how_to_fix(advisory: Advisory, picker: Picker) -> str:
    name = picker.recipe.name
    is_shipped = name in (library.name for library in shipped_libraries())
    recipe = f"--library {name}" if is_shipped else "--rules RULES"
    command = f"freeze pick {recipe} {advisory.id}"
    if picker.port:
        return f"`{command} --alone` backports the fix if it fits the port, or says where it goes."
    return f"`{command}` backports the fix."


def as_text(answers: Sequence[AdvisoryAnswer], picker: Picker) -> str:
    title = f"Advisories ({len(answers)})"
    lines = [title, "=" * len(title), *(line for answer in answers for line in _lines(answer))]
    if affecting := [answer for answer in answers if answer.affects == Affects.YES]:
        lines += ["", how_to_fix(affecting[0].advisory, picker)]
    return "\n".join(lines)
