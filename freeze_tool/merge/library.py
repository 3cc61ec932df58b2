"""The merge of all of upstream's files."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from freeze_tool.csource import lexer
from freeze_tool.csource.statements import join, keys, statements
from freeze_tool.merge.arbiter import Arbiter
from freeze_tool.merge.changes import STATUS_OF, LocalChange, Status, Why
from freeze_tool.merge.judge import code
from freeze_tool.merge.normalise import normalise
from freeze_tool.merge.origins import (
    Piece,
    as_they_stand,
    relaid,
    removed_origins,
    result_origins,
    tree_origins,
)
from freeze_tool.merge.resolutions import Conflict
from freeze_tool.merge.trees import Sides, merge_trees
from freeze_tool.origins import Origin
from freeze_tool.passes.document import Document
from freeze_tool.passes.run import Transformed, run_passes
from freeze_tool.passes.select import select
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support.errors import SourceError
from freeze_tool.support.text import Tree
from freeze_tool.upstream.snapshot import Snapshot

_MOST_SEARCHES = 400
_EXPLAINED = (Status.ALREADY_UPSTREAM, Status.SUPERSEDED)
History = Callable[[str, str], Sequence[Snapshot]]
"""The commits from the base to the target that add or remove a line of an upstream file."""


@dataclass(frozen=True)
class Merged:
    files: Tree
    """Upstream's files, with the kernel's changes."""
    extra: Tree
    """Sources that are the kernel's alone, untouched."""
    normalised: Transformed
    """The kernel's copy after the passes."""
    base: Transformed | None = None
    target: Transformed | None = None
    pieces: Mapping[str, Sequence[Piece]] = field(default_factory=dict)
    """What each of `files` was joined from. A file with none is the target's as it stands."""
    tree_pieces: Mapping[str, Sequence[Piece]] = field(default_factory=dict)
    """The same for each file of `normalised`, in terms of the base."""
    dropped: Sequence[LocalChange] = ()
    """The kernel's own lines that normalising took away."""

    def origins(self, path: str) -> list[Origin]:
        """Give the origin of each line of one of `files`. Line 1 is at index 0."""
        if path not in self.files:
            return []
        # A copy that is replaced whole is not merged, and `normalised` is then the target.
        target = self.target or self.normalised
        return result_origins(self.pieces.get(path), target.documents.get(path))

    def removed(self, path: str) -> dict[int, Origin]:
        """Say what each line was that the tree's file has and the merged one lacks."""
        ours = self.normalised.documents[path]
        origins = tree_origins(
            self.tree_pieces.get(path) or as_they_stand(ours.text),
            self.base.documents.get(path) if self.base else None,
            ours,
            [change for change in self.dropped if change.path == path],
        )
        return removed_origins(origins, ours, self.files.get(path, ""))


class _Waypoints:
    """Files of the refs between the base and the target, transformed only when asked for."""

    def __init__(self, refs: Sequence[Snapshot], rules: Recipe, undefined: frozenset[str]) -> None:
        self.refs, self.rules, self.undefined = refs, rules, undefined
        self._texts: dict[tuple[str, str], str] = {}
        self._sources: dict[str, dict[str, str]] = {}

    def text(self, ref: Snapshot, path: str) -> str:
        if ref.name not in self._sources:
            self._sources[ref.name] = select(ref.files, self.rules).sources
        if (source := self._sources[ref.name].get(path)) is None:
            return ""
        if (ref.name, path) not in self._texts:
            documents = {path: Document.of(f"{ref.name}:{source}", ref.files[source])}
            done = run_passes(documents, self.rules, self.undefined, infer=False)
            self._texts[ref.name, path] = done.files[path]
        return self._texts[ref.name, path]

    def of(self, path: str) -> Iterator[tuple[str, str]]:
        for ref in self.refs:
            with suppress(SourceError):  # not every commit is well-formed
                if text := self.text(ref, path):
                    yield ref.name, text


def _deleted_here(
    path: str, base: str, target: str | None, pieces: Sequence[Piece], arbiter: Arbiter
) -> list[Piece]:
    """A file of the base that the tree lacks. `pieces` are what it would otherwise become."""
    key = ""
    if target is None:
        text, why, reason = "", Why.FILE_REMOVED_UPSTREAM, "the target removes the file too"
    elif arbiter.discard:
        text, why, reason = target, Why.DISCARD_LOCAL, "--discard-local brings the file back"
    elif keys(base) == keys(target):
        text, why, reason = "", Why.FILE_REMOVED, "the kernel removed the file"
    else:
        problem = "the kernel removed this file, and upstream changed it"
        conflict = Conflict(path, 0, "", base, "", target, problem)
        text, why, reason = arbiter.settle(conflict)
        key = conflict.key
    change = LocalChange(path, 0, "", base, "", STATUS_OF[why], reason, why=why, conflict=key)
    arbiter.changes.append(change)
    if text == target:
        return [piece._replace(change=piece.change or change) for piece in pieces]
    return [Piece(statement.text, None, change) for statement in statements(text)]


def _same_tokens(one: str, other: str) -> bool:
    # The names tell most files apart, at a fraction of the cost.
    return lexer.names(one) == lexer.names(other) and keys(one) == keys(other)


def merge_library(
    copy: Tree,
    base: Transformed,
    target: Transformed,
    between: Sequence[Snapshot],
    rules: Recipe,
    arbiter: Arbiter,
    switches: Collection[str] = (),
) -> Merged:
    """Merge the tree's `copy`. What became of each change is recorded in `arbiter`."""
    paths = sorted(base.files.keys() | target.files.keys())
    ours = normalise(copy, paths, base, rules, switches)
    arbiter.changes += ours.dropped
    documents = ours.transformed.documents
    waypoints = _Waypoints(between, rules, base.inferred | target.inferred)
    sides = Sides(
        base.files,
        ours.transformed.files,
        target.files,
        waypoints.of,
        lambda path, line: documents[path].source_line(line),
    )
    result = merge_trees(sides, arbiter)
    merged, emitted = {}, {}
    for path in paths:
        old, new = base.files.get(path, ""), target.files.get(path)
        pieces = result.pieces.get(path)
        if old and path not in documents:
            pieces = _deleted_here(path, old, new, pieces or as_they_stand(new or ""), arbiter)
        text = new if pieces is None else join(piece.text for piece in pieces)
        # Comments alone do not keep alive a file that upstream removed.
        if not text or (new is None and not code(statements(text))):
            continue
        # A layout of the tree's own stays if no token changes. Upstream's follows upstream.
        if copy.get(path, old) != old and _same_tokens(copy[path], text):
            pieces = relaid(pieces or as_they_stand(text), copy[path])
            text = copy[path]
        merged[path] = text
        if pieces is not None:
            emitted[path] = pieces
    owned = {rule.path for rule in rules.owned}
    extra = {path: text for path, text in copy.items() if path not in {*paths, *owned}}
    arbiter.changes += [
        LocalChange(
            path, 0, "", "", text, Status.KEPT, "a file of the kernel's own", why=Why.OWN_FILE
        )
        for path, text in extra.items()
    ]
    return Merged(
        merged, extra, ours.transformed, base, target, emitted, result.tree_pieces, ours.dropped
    )


def _telling_lines(change: LocalChange) -> list[str]:
    old, new = ({line.strip() for line in text.split("\n")} for text in (change.old, change.new))
    return sorted((new - old or old - new) - {""}, key=lambda line: (-len(line), line))[:2]


def merge_with_history(
    copy: Tree,
    base: Transformed,
    target: Transformed,
    between: Sequence[Snapshot],
    rules: Recipe,
    arbiter: Arbiter,
    history: History,
    switches: Collection[str] = (),
) -> Merged:
    """As `merge_library`, but a backport counts as upstream's even if no tag has it as it was.

    A commit that explains one change is then tried for all, so that none is half kept.
    """
    trial = replace(arbiter, changes=[], conflicts=[], used=[])
    merged = merge_library(copy, base, target, between, rules, trial, switches)
    unexplained = (c for c in trial.changes if c.line and c.status not in _EXPLAINED)
    searches = sorted({(c.path, line) for c in unexplained for line in _telling_lines(c)})
    found = (
        ref
        for path, line in searches[:_MOST_SEARCHES]
        for ref in history(rules.upstream_path(path) or path, line)
    )
    tagged = {ref.commit for ref in between}
    if picks := [ref for ref in dict.fromkeys(found) if ref.commit not in tagged]:
        return merge_library(copy, base, target, [*between, *picks], rules, arbiter, switches)
    arbiter.changes += trial.changes
    arbiter.conflicts += trial.conflicts
    arbiter.used += trial.used
    return merged


def merge_piece(arbiter: Arbiter, path: str, line: int, base: str, kernel: str, target: str) -> str:
    """Merge one wrapper, which starts on `line` of a file that the kernel owns."""
    # --discard-local is about upstream's files. The record is shared with the copy.
    own = replace(arbiter, discard=False)
    sides = Sides({path: base}, {path: kernel}, {path: target}, tree_line=lambda _, n: n + line - 1)
    pieces = merge_trees(sides, own).pieces.get(path)
    return target if pieces is None else join(piece.text for piece in pieces)
