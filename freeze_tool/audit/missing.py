"""Find the upstream commits after a tree's base that the tree lacks, and what each means for it.

Each commit is merged into the tree's copy as `freeze pick` would, but nothing is compiled.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import partial

from freeze_tool.audit.decisions import Decisions
from freeze_tool.audit.reach import Reach, find_reach
from freeze_tool.git.commit import Commit
from freeze_tool.pick.advice import AdvisedMember
from freeze_tool.pick.affects import Affects, Assessment, by_definition
from freeze_tool.pick.edits import StatementEdit
from freeze_tool.pick.fixes import LaterAs, finishes, is_for_32_bits, later_fixes, signs
from freeze_tool.pick.index import IndexedCommit, newest_commits
from freeze_tool.pick.plan import Picker
from freeze_tool.pick.portion import Portion
from freeze_tool.pick.series import MOST_COMMITS, find_series
from freeze_tool.pick.survey import FEW, HAS_IT, Survey, switches_of
from freeze_tool.support import cache
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.processes import in_processes
from freeze_tool.support.text import one_line
from freeze_tool.upstream.snapshot import Snapshot


@dataclass(frozen=True)
class MissingCommit:
    """A commit that the tree lacks."""

    commit: str
    subject: str
    assessment: Assessment
    signs: Sequence[str]
    only_32_bits: bool
    functions: Sequence[str]
    """Or the types and macros."""
    places: Sequence[tuple[str, str]] = ()
    """The path and definition of each edit that may concern this tree."""
    finishes: str = ""
    """The hash of a commit that the tree lacks, which this one mends within one pull request."""
    is_reverted: bool = False
    clean: bool = False
    series: Sequence[AdvisedMember] = ()
    why_no_series: str = ""
    # These three do not come from history, and so are filled in afresh by each run.
    reachable: bool = True
    in_decoder: bool = False
    not_for_us: str = ""


@dataclass(frozen=True)
class Rows:
    rows: Sequence[MissingCommit]
    """In the order to apply them."""
    in_tree: int
    not_compiled: int
    """Commits that touch only comments, layout, or code that the kernel does without."""


@dataclass(frozen=True)
class Missing:
    base: Snapshot
    newest: Snapshot
    found: Rows


def _with_series(row: MissingCommit, survey: Survey, commit: Commit) -> MissingCommit:
    most = MOST_COMMITS if row.signs and not row.finishes else FEW
    series = find_series(survey, [Portion(commit)], most=most)
    if series.why_not:
        stop = series.first_stop
        only_rests = stop and stop.merges_as_text
        way_out = "; the text merges with --alone" if only_rests or not stop else ""
        return replace(row, why_no_series=series.why_not + (way_out if series.members else ""))
    return replace(row, series=[AdvisedMember.about(member) for member in series.members])


def _names_an_error(edit: StatementEdit) -> bool:
    """An error's text stands in a table that every caller reaches, and mends nothing there."""
    codes = [line.code for line in (*edit.added, *edit.removed)]
    return bool(codes) and all(re.fullmatch(r'case .* : return ".*" ;', code) for code in codes)


def _row(survey: Survey, entry: IndexedCommit, assessment: Assessment) -> MissingCommit:
    commit, made = entry.commit, entry.made
    about = signs(entry), is_for_32_bits(commit), made.definitions
    row = MissingCommit(commit.hash, one_line(commit.subject), assessment, *about)
    if not entry.is_readable or survey.meets_a_switch(commit):
        # A pick stops at such a commit, and what the index has of it is not all that it changes.
        return replace(row, why_no_series=assessment.evidence)
    assessed = by_definition(survey.index, commit, survey.holdings)
    concerning = {where for where, each in assessed.items() if each.affects != Affects.NO}
    edits = [
        e for e in made.edits if e.where in concerning and not _names_an_error(e)
    ] or made.edits
    places = [(edit.path, edit.where) for edit in edits]
    in_doubt = assessment.affects == Affects.UNKNOWN
    mended = finishes(survey.index, entry, in_doubt=in_doubt) if row.signs else []
    lacked = (each.hash for each in mended if survey.estimate(each) != HAS_IT)
    row = replace(row, places=list(dict.fromkeys(places)), finishes=next(lacked, ""))
    links = (link for _, link in later_fixes(survey.index, Portion(commit)))
    row = replace(row, is_reverted=bool(row.signs) and LaterAs.REVERTS in links)
    if survey.is_far_off(commit):
        return replace(
            row, why_no_series="it is no fix and rests on much, so only `freeze pick` tries it"
        )
    if not survey.may_fit_the_port(commit):
        return replace(row, why_no_series="only `freeze pick` tries it on a port")
    step = survey.step((), Portion(commit))
    if survey.picker.port and step.stop:
        # In a port, a search for earlier commits is long and seldom finds any.
        only_rests = step.stop.merges_as_text
        why = "it merges only with --alone" if only_rests else "it does not merge into the port"
        return replace(row, why_no_series=why)
    row = replace(row, clean=not (step.stop or step.stop_of_whole or step.is_needless))
    return row if assessment.affects == Affects.NO else _with_series(row, survey, commit)


class _Unlisted(Enum):
    IN_TREE = auto()
    NOT_COMPILED = auto()


def _look_at(survey: Survey, entry: IndexedCommit) -> MissingCommit | _Unlisted:
    assessment = survey.estimate(entry.commit)
    if assessment == HAS_IT:
        return _Unlisted.IN_TREE
    if assessment.affects == Affects.NO and not entry.made.changes_code:
        return _Unlisted.NOT_COMPILED
    return _row(survey, entry, assessment)


def _rows(picker: Picker, newest: Snapshot) -> Rows:
    survey = Survey(picker, [newest.commit])
    survey.index.require_whole()
    asked = set(picker.source.hashes(f"{picker.base.commit}..{newest.commit}"))
    entries = [entry for commit, entry in survey.index.entries.items() if commit.hash in asked]
    found = []
    picker.source.stop_reading()
    for number, each in enumerate(in_processes(partial(_look_at, survey), entries)):
        if number % 50 == 0:
            picker.progress(f"trying upstream's commits: {number} of {len(entries)}")
        found.append(each)
    rows = [each for each in found if isinstance(each, MissingCommit)]
    return Rows(rows, found.count(_Unlisted.IN_TREE), found.count(_Unlisted.NOT_COMPILED))


def _placed(row: MissingCommit, reach: Reach, decisions: Decisions) -> MissingCommit:
    reached = [(path, name) for path, name in row.places if reach.reaches(name)]
    return replace(
        row,
        reachable=bool(reached or not row.places),
        in_decoder=any(reach.is_decoders(*place) for place in reached),
        not_for_us=decisions.reason(row.commit),
    )


def find_missing(picker: Picker, newest: Snapshot, decisions: Decisions) -> Missing:
    base, source, copy = picker.base, picker.source, picker.copy
    if newest.commit != base.commit and source.is_ancestor(newest, base):
        raise FreezeError(
            f"{newest.name} is older than the tree's {base.name}",
            "Give --tag a release that is at least as new, or leave it out.",
        )
    history = source.hashes(*newest_commits(source), newest.commit, f"^{base.commit}")
    inputs = picker.recipe.digest, base.commit, newest.commit, repr(switches_of(picker))
    key = cache.digest(*inputs, *history, *copy, *copy.values())
    found = cache.remember("missing", key, lambda: _rows(picker, newest))
    reach = find_reach(picker.vendored)
    rows = [_placed(row, reach, decisions) for row in found.rows]
    return Missing(base, newest, replace(found, rows=rows))
