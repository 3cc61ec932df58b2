"""Put a label on each changed line of the patch, which words the line's origin.

Regeneration knows the origins of its own files. The patch may differ from those, so each of its
lines is first found in them. One that is not there is unexplained.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from freeze_tool.csource.align import align, identical_lines
from freeze_tool.git.commit import Commit
from freeze_tool.glue import editing
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.origins import Origin, Trail, because
from freeze_tool.passes.select import select
from freeze_tool.patch.diff import PatchHunk, make_diff, parse
from freeze_tool.patch.mail import Step
from freeze_tool.pick.plan import Pick
from freeze_tool.recipe.schema import Owned, Recipe
from freeze_tool.review.borrowed import behind
from freeze_tool.review.model import FileDiff, Label, LabelKind, Review, Row
from freeze_tool.review.submission import Part
from freeze_tool.support import linediff, tools
from freeze_tool.support.text import Changes, split_lines, tidy
from freeze_tool.update.origins import CleanedUp, Replaced, kernel_change
from freeze_tool.update.result import Update
from freeze_tool.upstream.repository import GitSource
from freeze_tool.upstream.snapshot import Source
from freeze_tool.vendored.changes import LocalChange, Status
from freeze_tool.vendored.resolutions import Resolution

# The upstream commits behind added and removed lines. With no history, the release's name.


def _origin(commit: Commit) -> Label:
    return Label(LabelKind.UPSTREAM, commit.hash[:12], commit.subject)


class _Removal(NamedTuple):
    """A commit that removed a line, and the lines that stood next to it."""

    commit: Commit
    above: str
    below: str


_Removals = dict[tuple[str, str], list[_Removal]]
"""By the path in the kernel and the line's text, oldest first."""


def _removed_lines(commit: Commit, diff: str) -> Iterator[tuple[str, str, _Removal]]:
    """Each with its path upstream and its text."""
    for file in re.split(r"(?m)^diff --git .*\n", diff)[1:]:
        head, *hunks = re.split(r"(?m)^@@ .*\n", file)
        name = re.search(r"(?m)^--- ([^\t\n]*)", head)
        if not name:
            continue
        for hunk in hunks:
            old = [" ", *(row for row in hunk.split("\n") if row[:1] in (" ", "-")), " "]
            for above, row, below in zip(old, old[1:], old[2:], strict=False):
                if row[0] == "-":
                    removal = _Removal(commit, above[1:].strip(), below[1:].strip())
                    yield name[1], row[1:].strip(), removal


class History:
    def __init__(self, source: Source, update: Update) -> None:
        self.source, self.recipe = source, update.recipe
        release, base = update.release, update.base.snapshot if update.base else None
        since = f"changed since {base.name}" if base else "the release that is imported"
        self.release = Label(LabelKind.UPSTREAM, release.name, since)
        self._blames: dict[str, dict[int, Label]] = {}
        self._range, self._paths = "", []
        if isinstance(source, GitSource) and base and release.commit:
            start = source.find(base.commit or base.name)
            # A shallow clone would give all that it has cut off to its oldest commit.
            if start and (not source.shallow or source.is_ancestor(start, release)):
                self._range = f"{start.commit}..{release.commit}"
                chosen = (select(each.files, self.recipe).sources for each in (base, release))
                self._paths = sorted({name for sources in chosen for name in sources.values()})

    def _blame(self, name: str) -> dict[int, Label]:
        assert isinstance(self.source, GitSource)
        written = self.source.blame(name, self._range)
        commits = self.source.log(among=sorted(set(written.values())))
        origins = {commit.hash: _origin(commit) for commit in commits}
        return {line: origins[commit] for line, commit in written.items()}

    def load(self, names: Iterable[str]) -> None:
        """Blame these files of the release, several at a time."""
        if self._range:
            wrappers = (rule.shipped for rule in self.recipe.owned if rule.shipped)
            names = sorted(set(names) & {*self._paths, *wrappers} - self._blames.keys())
            self._blames.update(zip(names, tools.in_parallel(self._blame, names), strict=True))

    def added(self, name: str, line: int) -> Label | None:
        """The commit that wrote a line of the release, if that was after the base."""
        if name not in self._blames:
            self.load([name])
        return self._blames.get(name, {}).get(line)

    @cached_property
    def _changes(self) -> list[tuple[Commit, str]]:
        """Each commit with its diff, newest first."""
        if not self._range:
            return []
        assert isinstance(self.source, GitSource)
        selection = ("--no-merges", "--topo-order", self._range)
        return self.source.log_with_diffs(*selection, paths=self._paths, context=1, renames=True)

    @cached_property
    def log(self) -> Sequence[Commit] | None:
        return [commit for commit, _ in self._changes] if self._range else None

    @cached_property
    def _removals(self) -> _Removals:
        found: _Removals = {}
        for commit, diff in reversed(self._changes):
            for name, text, removal in _removed_lines(commit, diff):
                if selected := self.recipe.selection(name):
                    found.setdefault((selected[1], text), []).append(removal)
        return found

    def removers(self, path: str, text: str) -> "Removers":
        return Removers(self._removals, path, [line.strip() for line in split_lines(text)])


class Removers:
    """For one file as it was, the commit that removed each line.

    `git blame --reverse` stops at the merge that brought a removal, so the log is searched for
    the oldest commit that removed the same text between the same neighbours.
    """

    def __init__(self, removals: _Removals, path: str, lines: list[str]) -> None:
        self._removals, self._path, self._lines = removals, path, ["", *lines, ""]
        self._times = Counter(lines)

    def of(self, line: int) -> Label | None:
        above, text, below = self._lines[line - 1 : line + 2]
        found = self._removals.get((self._path, text), [])
        scores = [(each.above == above) + (each.below == below) for each in found]
        # A line that the file has several times needs a neighbour to tell which one went. So
        # does one with no word in it, such as a brace.
        needed = sum([self._times[text] > 1, not re.search(r"\w", text)])
        if not found or max(scores) < needed:
            return None
        return _origin(found[scores.index(max(scores))].commit)


UNEXPLAINED = Label(
    LabelKind.UNEXPLAINED, "unexplained", "Regenerating the patch does not give this"
)
FORMATTING = Label(LabelKind.FORMATTING, "layout")
_REPLACED = Label(
    LabelKind.MIGRATION, "old copy", "It has no base to merge against, and is replaced whole"
)
_KINDS = {Status.KEPT: LabelKind.KEPT, Status.RESOLVED: LabelKind.RESOLUTION}
_COPIED = (editing.AdaptationKind.WRAPPER_ADDED, editing.AdaptationKind.WRAPPER_CHANGED)


def _of_change(change: LocalChange) -> Label:
    detail = ": ".join(filter(None, [change.status, change.reason]))
    return Label(_KINDS.get(change.status, LabelKind.DROPPED), change.where or change.place, detail)


def _of_rule(recipe: Recipe, name: str, what: str = "") -> Label:
    rule = recipe.by_id.get(name)
    return Label(LabelKind.RULE, name, ". ".join(filter(None, [what, rule.reason if rule else ""])))


def _label(origin: Origin, recipe: Recipe) -> Label | None:
    """Word an origin. A plain line of upstream's gets None, since only history can say more."""
    match origin.cause:
        case LocalChange() as change:
            return _of_change(change)
        case editing.Adaptation(rule=rule, what=what):
            return _of_rule(recipe, rule, what)
        case Owned() as owned:
            return Label(LabelKind.TEMPLATE, f"templates/{owned.template}", owned.reason)
        case CleanedUp(rewrites=rewrites):
            helpers = ", ".join(f"{each.helper}() in {each.function}()" for each in rewrites)
            return Label(LabelKind.CLEANUP, "kmap", helpers)
        case Step(subject=subject):
            return Label(LabelKind.MIGRATION, "migration", subject)
        case Replaced():
            return _REPLACED
        case Pick(commit=commit):
            return Label(LabelKind.UPSTREAM, commit.hash[:12], commit.subject)
        case Resolution(key=key):
            return Label(LabelKind.RESOLUTION, key, "The text that the author gave")
    return _of_rule(recipe, origin.rules[0]) if origin.rules else None


class _ImportLabels:
    """The labels of one file of an import. Lines count from 1, in the regenerated file or the tree.

    None means that a line has no story of its own, as with a brace that the diff happened to pair
    otherwise. It then goes with its neighbours.
    """

    def __init__(self, path: str, update: Update, history: History) -> None:
        self._path, self._update, self._history = path, update, history
        self._after, self._removed = update.origins.after(path), update.origins.removed(path)

    def _of(self, origin: Origin) -> Label | None:
        if self._update.borrowing and (theirs := behind(origin, self._update)):
            detail = ": ".join(filter(None, [theirs.place, theirs.note]))
            return Label(LabelKind.BORROWED, self._update.borrowing.record.name, detail)
        if isinstance(origin.cause, editing.Adaptation) and origin.cause.kind in _COPIED:
            return self._history.release
        return _label(origin, self._update.recipe)

    def added(self, line: int) -> Label | None:
        origin = self._after[line - 1] if line <= len(self._after) else Origin()
        if label := self._of(origin):
            return label
        if not origin.path:
            return None
        return self._history.added(origin.path, origin.line) or self._unnamed

    def removed(self, line: int) -> Label | None:
        origin = self._removed.get(line, Origin())
        if origin.path:
            return self._from_base.of(origin.line) or self._unnamed
        # A backport is upstream's code, so it is upstream that has since changed it.
        change = kernel_change(origin)
        if change and change.status == Status.ALREADY_UPSTREAM:
            return self._from_tree.of(line)
        return self._of(origin)

    @property
    def _unnamed(self) -> Label | None:
        """Label upstream's line that no commit is found for. With a log, a neighbour says more."""
        return self._history.release if self._history.log is None else None

    @cached_property
    def fallback(self) -> Label:
        """Label a line that has no neighbour to go with."""
        update, path = self._update, self._path
        if path in update.transformed.documents or path in update.merged.normalised.documents:
            return self._history.release
        labels = map(self._of, (*self._after, *self._removed.values()))
        if label := next(filter(None, labels), None):
            return label
        return FORMATTING if path in update.formatted else UNEXPLAINED

    @cached_property
    def kernels_own(self) -> Mapping[int, Label]:
        changes = enumerate(map(kernel_change, self._after), 1)
        return {line: _of_change(change) for line, change in changes if change}

    @cached_property
    def _from_tree(self) -> Removers:
        return self._history.removers(self._path, tidy(self._update.tree.read(self._path) or ""))

    @cached_property
    def _from_base(self) -> Removers:
        base = self._update.merged.base
        return self._history.removers(
            self._path, base.documents[self._path].original if base else ""
        )


def _rows_of(hunk: PatchHunk) -> list[Row]:
    old, new = hunk.old_start, hunk.new_start
    rows = []
    for line in hunk.lines:
        sign, text = line[0], line[1:].removesuffix("\n")
        rows.append(Row(sign, 0 if sign == "+" else old, 0 if sign == "-" else new, text))
        if sign != "+":
            old += 1
        if sign != "-":
            new += 1
    return rows


def _with_neighbours(run: list[Row], fallback: Label) -> list[Row]:
    """In one run of changed lines, give each line that has no origin that of the nearest.

    A blank line goes with any neighbour. Code takes only a closer name for the file's `fallback`,
    or one line that a rule touched would take all of upstream's around it.
    """
    named = [at for at, row in enumerate(run) if row.origin not in (None, UNEXPLAINED, FORMATTING)]
    alike = [at for at, row in enumerate(run) if row.origin and row.origin.kind == fallback.kind]

    def nearest(at: int) -> Label | None:
        is_blank = not run[at].text.strip()
        known = named if is_blank else alike
        place = bisect_left(known, at)
        near = known[max(0, place - 1) : place + 1]
        if not near:
            return FORMATTING if is_blank else fallback
        best = min(near, key=lambda other: (run[other].sign != run[at].sign, abs(other - at)))
        return run[best].origin

    return [row if row.origin else row._replace(origin=nearest(at)) for at, row in enumerate(run)]


def _relaid(before: str, after: str, hunk: Sequence[Row]) -> set[Row]:
    """Find the lines whose statement this hunk both removes and adds, in another layout."""
    minus = {row.old: row for row in hunk if row.sign == "-"}
    plus = {row.new: row for row in hunk if row.sign == "+"}
    sides = (plus, align(before, after), minus), (minus, align(after, before), plus)
    found = set()
    for rows, aligned, others in sides:
        for line, row in rows.items():
            if line in aligned.relaid and aligned.source[line] in others:
                found.add(row)
    return found


def _imported_file(
    path: str,
    text: str | None,
    hunks: Sequence[PatchHunk],
    update: Update,
    labels: _ImportLabels,
) -> FileDiff:
    old, expected = update.tree.read(path), update.tree.overlaid(update.changes).read(path)
    before, after, wanted = (split_lines(each or "") for each in (old, text, expected))
    regenerated = {line + 1: at + 1 for line, at in linediff.matches(wanted, after).items()}
    lost = set(range(1, len(wanted) + 1)) - set(regenerated.values())
    # The tree's lines that regeneration leaves in place, and the patch does not.
    kept = linediff.matches(before, wanted) if lost else {}
    wrongly_removed = {at + 1 for line, at in kept.items() if line + 1 in lost}

    def origin(row: Row, relaid: Collection[Row]) -> Label | None:
        if row.old in wrongly_removed or (row.new and row.new not in regenerated):
            return UNEXPLAINED
        if row in relaid:
            return FORMATTING
        if not row.text.strip():
            return None
        return labels.added(regenerated[row.new]) if row.new else labels.removed(row.old)

    texts = tidy(old or ""), tidy(text or "")
    traced = []
    for hunk in map(_rows_of, hunks):
        rows: list[Row] = []
        relaid = _relaid(*texts, hunk) if path.endswith((".c", ".h")) else set()
        for changed, run in groupby(hunk, lambda row: row.sign != " "):
            if changed:
                labelled = [row._replace(origin=origin(row, relaid)) for row in run]
                rows += _with_neighbours(labelled, labels.fallback)
            else:
                rows += run
        traced.append(rows)
    own = labels.kernels_own
    kernels_own = {line: own[at] for line, at in regenerated.items() if at in own}
    return FileDiff(path, old, text, traced, kernels_own)


def _hunks(tree: KernelTree, changes: Changes) -> dict[str, Sequence[PatchHunk]]:
    return {file.path: file.hunks for file in parse(make_diff(tree.read, changes).text)}


def label_import(changes: Changes, update: Update, history: History) -> list[FileDiff]:
    """Label the diff of an import's patch. A file that `changes` leave as it is has no hunk."""
    documents = update.transformed.documents
    hunks = _hunks(update.tree, changes)
    history.load(documents[path].source for path in hunks if path in documents)
    labels = {path: _ImportLabels(path, update, history) for path in changes}
    return [
        _imported_file(path, text, hunks.get(path, ()), update, labels[path])
        for path, text in sorted(changes.items())
    ]


def _picked(pick: Pick | None, path: str, line: str | None = None) -> Origin:
    """Say why a pick writes this line, or with no line, why it removes one."""
    if pick is None or path not in pick.changes:
        return Origin()
    if path not in pick.placed.files:
        notes = [each for each in pick.adaptations if each.path == path]
        return Origin(cause=replace(notes[0], what="; ".join(each.what for each in notes)))
    for answer in pick.placed.resolutions:
        if answer.take == "text" and line in [each.strip() for each in answer.text.splitlines()]:
            return Origin(cause=answer)
    return Origin(cause=pick)


class PickedLines:
    """The origins of the lines that a series of picks changes. An unexplained line has no cause."""

    def __init__(self, tree: KernelTree, recipe: Recipe) -> None:
        self._tree, self._recipe = tree, recipe
        self._trails: dict[str, Trail] = {}
        self._latest: dict[str, Origin] = {}

    def enter(self, changes: Changes, pick: Pick | None) -> None:
        """Follow the next patch. `changes` are what it does, and `pick` is what it should do."""
        for path, text in changes.items():
            if path not in self._trails:
                self._trails[path] = Trail(path, self._tree.read(path) or "")
            self._enter_file(self._trails[path], text or "", pick)

    def _enter_file(self, trail: Trail, text: str, pick: Pick | None) -> None:
        path, lines = trail.path, split_lines(text)
        wanted = (pick.changes.get(path, trail.text) or "") if pick else trail.text
        is_faithful = text == wanted
        regenerated = identical_lines(wanted, text)
        should_stay = set() if is_faithful else set(identical_lines(trail.text, wanted).values())

        def writer(line: int) -> Origin:
            return _picked(pick, path, lines[line - 1].strip()) if line in regenerated else Origin()

        def remover(line: int) -> Origin:
            return Origin() if line in should_stay else _picked(pick, path)

        trail.patch(text, writer, remover)
        self._latest[path] = _picked(pick, path) if is_faithful else Origin()

    def first_written_by(self, answer: Resolution) -> tuple[str, int]:
        """Find a resolution's first new line in the result, if the later picks leave it one."""
        for path, trail in self._trails.items():
            for line, origin in enumerate(trail.origins, 1):
                if origin.cause == answer:
                    return path, line
        return "", 0

    def _labelled(self, path: str, row: Row) -> Row:
        if row.sign == " ":
            return row
        origin = _origin_of(row, self._trails[path]) or self._latest[path]
        return row._replace(origin=_label(origin, self._recipe) or UNEXPLAINED)

    def files(self, changes: Changes) -> list[FileDiff]:
        """Label the diff of the whole series. A file that `changes` leave as it is has no hunk."""
        hunks = _hunks(self._tree, changes)
        return [
            FileDiff(
                path,
                self._tree.read(path),
                text,
                [[self._labelled(path, r) for r in _rows_of(hunk)] for hunk in hunks.get(path, ())],
            )
            for path, text in sorted(changes.items())
        ]


def _origin_of(row: Row, trail: Trail) -> Origin | None:
    """Look up a changed row. It has no origin if git's diff pairs equal lines in another way."""
    if not row.new:
        return trail.removed.get(row.old)
    origin = trail.origins[row.new - 1]
    return None if origin.tree_line else origin


def _numbered(file: FileDiff, parts: Sequence[Part]) -> FileDiff:
    numbers = [number for number, part in enumerate(parts, 1) if file.path in part.changes]
    trail = Trail(file.path, file.before or "")
    for number in numbers if len(numbers) > 1 else ():
        trail.patch(parts[number - 1].changes[file.path] or "", because(number), because(number))

    def patch_of(row: Row) -> int | None:
        cause = (_origin_of(row, trail) or Origin()).cause if len(numbers) > 1 else numbers[0]
        return cause if isinstance(cause, int) else None

    hunks = []
    for hunk in file.hunks:
        known = {at: n for at, row in enumerate(hunk) if row.sign != " " and (n := patch_of(row))}
        rows = list(hunk)
        for at, row in enumerate(hunk):
            if row.sign != " ":
                # A line that git's diff only paired in another way goes with the nearest.
                near = at if at in known else min(known, key=lambda n: abs(n - at), default=at)
                rows[at] = row._replace(patch=known.get(near, numbers[-1]))
        hunks.append(rows)
    return replace(file, hunks=hunks)


def with_patches(review: Review, parts: Sequence[Part]) -> Review:
    """Say which patch each changed line is in: the last to write it, or the first to remove it."""
    return replace(
        review,
        files=[_numbered(file, parts) for file in review.files],
        patches=[(part.subject, sorted(part.changes)) for part in parts],
    )


def line_in(final: KernelTree, earlier: KernelTree, path: str, line: int) -> int:
    """Find where a line of an earlier state of a file, or the nearest above it, ends up."""
    same = identical_lines(earlier.read(path) or "", final.read(path) or "")
    return max((new for new, old in same.items() if old <= line), default=0)
