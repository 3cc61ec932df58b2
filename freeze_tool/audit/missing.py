"""List the upstream commits after a tree's base that the tree lacks, judged by content.

Each commit is merged into the tree's copy as `freeze pick` would, but nothing is compiled. Only
the files that a commit changes go through the passes anew, since the passes remember the rest.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from freeze_tool.csource import definitions, lexer
from freeze_tool.csource.statements import statements
from freeze_tool.git.commit import Commit
from freeze_tool.kernel.callers import find_callers
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.merge.outline import code, outline
from freeze_tool.merge.verdicts import Verdict
from freeze_tool.passes.run import transform
from freeze_tool.patch.mail import wrap
from freeze_tool.pick.obstacles import obstacles
from freeze_tool.pick.place import Change, Part, Placed, place
from freeze_tool.pick.plan import Picker
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support.errors import FreezeError, SourceError
from freeze_tool.support.text import Tree, count
from freeze_tool.update.options import Options
from freeze_tool.upstream.snapshot import Snapshot
from freeze_tool.vendored.switches import changed_between, find_switches

_FIX = re.compile(r"(?i)\b(?:bug)?fix(?:e[sd]|ing)?\b|\bbugs?\b")
_COSMETIC = re.compile(
    r"(?i)typo|spelling|comment|\bdoc|warning|formatting|\bstyle|\bnits?\b|\bbuild|compil"
)
_FAULT = re.compile(
    r"(?i:corrupt|(?:over|under)(?:flow|run|read)|out.of.bound|\boob\b|use.after.free|segfault"
    r"|crash|\bleak|uninitiali|undefined behavio|off.by.one|infinite loop|\b(?:a|m|ub)san\b)"
    r"|\bUB\b|\bCVE-"
)
_FUZZER = re.compile(r"(?i)fuzz")
_TEST = re.compile(r"(?i)(?:^|/)(?:tests?|\w*fuzz)/")
_SMALL = 20
"""In statements. A larger change that comes with a test is more often a feature."""
_SIGNS = {"message": "its message", "fuzzer": "a fuzzer's report", "test": "a regression test"}
_REACH = {True: "callers reach it", False: "no caller reaches it", None: "reach unknown"}
_MOST_NAMES = 6
_GUESS = (
    "Which commits are fixes is a guess, from the signs named. Read the others too. "
    '"Picks cleanly" is for the commit alone, and only `freeze pick` compiles it.'
)


@dataclass(frozen=True)
class MissingCommit:
    commit: Commit
    functions: Sequence[str]
    """Or the types and macros."""
    reachable: bool | None
    """None if the tree has none of them, under those names."""
    clean: bool
    signs: Sequence[str]
    """Of a fix: message, fuzzer, test."""


@dataclass(frozen=True)
class Missing:
    base: Snapshot
    newest: Snapshot
    rows: Sequence[MissingCommit]
    """Likely fixes first, and then in the order to apply them."""
    in_tree: int
    not_compiled: int
    """Commits that touch only comments, layout, or code that the kernel does without."""


def _signs(commit: Commit, paths: Sequence[str], size: int) -> Iterator[str]:
    message = f"{commit.subject}\n{commit.body}"
    if _FAULT.search(message) or (_FIX.search(message) and not _COSMETIC.search(commit.subject)):
        yield "message"
    if _FUZZER.search(message):
        yield "fuzzer"
    if size <= _SMALL and any(map(_TEST.search, paths)):
        yield "test"


def _statements(part: Part, text: str) -> set[tuple[str, str]]:
    return {(part.where, key) for key in code(statements(text))}


def _reachable(tree: KernelTree, copy: Tree, recipe: Recipe) -> set[str]:
    """Name the library's definitions that the tree's callers can reach.

    This errs towards "can": a branch that no caller's parameters would take still counts.
    """
    callers = (tree.read(path) or "" for path in find_callers(tree, recipe))
    named = (name for text in callers for name in lexer.names(text))
    return definitions.reached_from(named, definitions.uses(copy))


class _Survey:
    """Goes from the newest commit back, so that it knows what came of a commit's lines."""

    def __init__(self, picker: Picker, newest: Snapshot) -> None:
        self.picker = picker
        old = picker.vendored.transformed_base
        try:
            new = transform(newest.files, picker.recipe)
        except SourceError:
            # The commit at fault gets a row of its own. The rules and the base still show switches.
            new = old
        self.switches = find_switches(picker.tree, picker.copy, old, new, picker.recipe)
        self.reached = _reachable(picker.tree, picker.copy, picker.recipe)
        self.defined = {d.name for text in picker.copy.values() for d in outline(text).definitions}
        self.rewritten: set[tuple[str, str]] = set()
        """Statements that gave way, in a later commit, to others which the tree has."""

    def meets_a_switch(self, change: Change) -> bool:
        return bool(changed_between(self.switches, change.before, change.after, self.picker.recipe))

    def _was_overtaken(self, part: Part) -> bool:
        """Say whether the tree took this change, and then a later one to the same lines."""
        added = _statements(part, part.new) - _statements(part, part.old)
        side = outline(self.picker.copy.get(part.path, ""))
        bodies = (side.body(each) for each in side.definitions if each.name == part.where)
        there = {(part.where, key) for body in bodies for key in code(body)}
        is_explained = bool(added & self.rewritten) and added <= self.rewritten | there
        return part.verdict == Verdict.CONFLICT and is_explained

    def tree_has(self, placed: Placed) -> bool:
        parts = [part for part in placed.parts if not part.comment_only]
        if not all(p.verdict == Verdict.SAME or self._was_overtaken(p) for p in parts):
            return False
        for part in parts:
            # Any tree "has" the deletion of what it never had, which shows nothing.
            if code(statements(part.new)):
                self.rewritten |= _statements(part, part.old)
        return True

    def row(self, change: Change, placed: Placed, paths: Sequence[str]) -> MissingCommit:
        landed = (to.name for part in placed.parts if not part.comment_only for to in part.went_to)
        known = {*change.definitions, *landed} & self.defined
        return MissingCommit(
            change.commit,
            change.definitions,
            bool(known & self.reached) if known else None,
            not obstacles(change, placed, self.picker.copy),
            list(_signs(change.commit, paths, change.size)),
        )


def _history(picker: Picker, newest: Snapshot) -> list[tuple[Commit, list[str]]]:
    """List the commits to the library, newest first, each with all the paths that it changes."""
    source, span = picker.source, f"{picker.base.commit}..{newest.commit}"
    if newest.version < picker.base.version:
        raise FreezeError(
            f"{newest.name} is older than the tree's {picker.base.name}",
            "Give --tag a release that is at least as new, or leave it out.",
        )
    if source.shallow and source.is_cut(source.hashes(span)):
        raise FreezeError(
            f"{source.label} lacks part of the history since {picker.base.name}",
            source.fetch_hint(),
        )
    selection = ("--no-merges", "--full-history", "--topo-order", span)
    found = source.log_with_files(*selection, paths=source.library.roots)
    return [(commit, paths) for commit, paths in found if commit.parents]


def find_missing(picker: Picker, newest: Snapshot) -> Missing:
    recipe, history = picker.recipe, _history(picker, newest)
    shipped = {rule.shipped for rule in recipe.owned}
    survey = _Survey(picker, newest)
    rows, unlisted = [], Counter[str]()
    for number, (commit, paths) in enumerate(history):
        if number % 50 == 0:
            picker.progress(f"trying upstream's commits: {number} of {len(history)}")
        if not any(recipe.selection(path) or path in shipped for path in paths):
            unlisted["not compiled"] += 1
            continue
        try:
            change = Change.of(commit, picker.source, recipe)
        except SourceError:
            # Not every commit is well-formed, and such a one must not go unseen.
            rows.append(MissingCommit(commit, (), None, False, list(_signs(commit, paths, 0))))
            continue
        if survey.meets_a_switch(change):
            # The passes hide some of this change, so the tree may lack it, and a pick stops.
            rows.append(
                MissingCommit(
                    commit, change.definitions, None, False, list(_signs(commit, paths, 0))
                )
            )
        elif not change.size:
            unlisted["not compiled"] += 1
        elif survey.tree_has(placed := place(change, picker.copy, Options())):
            unlisted["in tree"] += 1
        else:
            rows.append(survey.row(change, placed, paths))
    rows.reverse()
    ordered = sorted(rows, key=lambda row: not row.signs)
    return Missing(picker.base, newest, ordered, unlisted["in tree"], unlisted["not compiled"])


def _row(row: MissingCommit) -> Iterator[str]:
    yield wrap(row.commit.subject, f"{row.commit.hash[:12]} ")
    names = ", ".join(row.functions[:_MOST_NAMES])
    if len(row.functions) > _MOST_NAMES:
        names += f" and {len(row.functions) - _MOST_NAMES} more"
    facts = [_REACH[row.reachable], "picks cleanly" if row.clean else "does not pick alone"]
    if row.signs:
        facts.append(f"marked by {' and '.join(_SIGNS[sign] for sign in row.signs)}")
    yield from (wrap(text, " " * 13) for text in (names, "; ".join(facts)) if text)


def as_text(missing: Missing) -> str:
    lacked = count(len(missing.rows), "commit") if missing.rows else "no commit"
    blocks = [
        wrap(
            f"From {missing.base.name} to {missing.newest.name}, the tree lacks {lacked} to what "
            f"it compiles. Not listed: {missing.in_tree} that it has, and {missing.not_compiled} "
            "that touch only comments or stripped code."
        )
    ]
    fixes = [row for row in missing.rows if row.signs]
    others = [row for row in missing.rows if not row.signs]
    for heading, rows in (("Likely fixes", fixes), ("Other commits", others)):
        if rows:
            title = f"{heading} ({len(rows)})"
            blocks.append("\n".join([title, "=" * len(title), *(s for r in rows for s in _row(r))]))
    return "\n\n".join([*blocks, wrap(_GUESS)] if missing.rows else blocks)


def as_json(missing: Missing) -> dict[str, object]:
    return {
        "base": {"name": missing.base.name, "commit": missing.base.commit},
        "compared_with": missing.newest.name,
        "missing": [
            {
                **row.commit.as_json(),
                "functions": row.functions,
                "reachable": row.reachable,
                "picks_cleanly": row.clean,
                "likely_fix": bool(row.signs),
                "signs": row.signs,
            }
            for row in missing.rows
        ],
        "not_listed": {"in_tree": missing.in_tree, "comments_or_stripped": missing.not_compiled},
    }
