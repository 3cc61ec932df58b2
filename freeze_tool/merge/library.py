"""Merge a kernel's copy of a library into a new release, with the kernel on the left."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from freeze_tool.csource import lexer
from freeze_tool.csource.statements import join, keys, statements
from freeze_tool.merge.changes import LocalChange, TreeLine, conflict_of
from freeze_tool.merge.normalise import normalise
from freeze_tool.merge.origins import (
    as_they_stand,
    relaid,
    removed_origins,
    result_origins,
    tree_origins,
)
from freeze_tool.merge.outline import code
from freeze_tool.merge.resolutions import Choices, Conflict
from freeze_tool.merge.three_way import Merge, Piece, merge, merge_whole_file
from freeze_tool.merge.verdicts import Answer, Change, Clash, Verdict, Why
from freeze_tool.origins import Origin
from freeze_tool.passes.document import Document
from freeze_tool.passes.run import Transformed, run_passes
from freeze_tool.passes.select import select
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support.errors import SourceError
from freeze_tool.support.text import Tree
from freeze_tool.upstream.snapshot import Snapshot

_MOST_SEARCHES = 400
_EXPLAINED = (Verdict.SAME, Verdict.NO_PLACE)
Pieces = Sequence[Piece[LocalChange]]
History = Callable[[str, str], Sequence[Snapshot]]
"""The commits from the base to the target that add or remove a line of an upstream file."""


@dataclass(frozen=True)
class Merged:
    """The result of merging a kernel's copy into a release."""

    files: Tree
    """Upstream's files, with the kernel's changes."""
    extra: Tree
    """Sources that are the kernel's alone, untouched."""
    normalised: Transformed
    """The kernel's copy after the passes."""
    base: Transformed | None = None
    target: Transformed | None = None
    pieces: Mapping[str, Pieces] = field(default_factory=dict)
    """What each of `files` was joined from. A file with none is the target's as it stands."""
    tree_pieces: Mapping[str, Pieces] = field(default_factory=dict)
    """The same for each file of `normalised`, in terms of the base."""
    dropped: Sequence[LocalChange] = ()
    """The kernel's own lines that normalising took away."""
    changes: Sequence[LocalChange] = ()
    """All of the kernel's changes, `dropped` among them."""
    conflicts: Sequence[Conflict] = ()
    """All that came up, settled or not."""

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


class _Transformed(Tree):
    """The files of a ref after the passes. Few are needed, so each is made when it is asked for."""

    def __init__(self, ref: Snapshot, rules: Recipe, undefined: frozenset[str]) -> None:
        self.ref, self.rules, self.undefined = ref, rules, undefined
        self._texts: dict[str, str] = {}

    @cached_property
    def _sources(self) -> Mapping[str, str]:
        # Not every commit is well-formed. What cannot be read is no evidence of a change.
        with suppress(SourceError):
            return select(self.ref.files, self.rules).sources
        return {}

    def __getitem__(self, path: str) -> str:
        source = self._sources[path]
        if path not in self._texts:
            self._texts[path] = ""
            with suppress(SourceError):
                documents = {path: Document.of(f"{self.ref.name}:{source}", self.ref.files[source])}
                done = run_passes(documents, self.rules, self.undefined, infer=False)
                self._texts[path] = done.files[path]
        return self._texts[path]

    def __iter__(self) -> Iterator[str]:
        return iter(self._sources)

    def __len__(self) -> int:
        return len(self._sources)


@dataclass(frozen=True)
class _KernelOnTheLeft:
    """Puts a merge's clashes to the user's choices, and reads its result as an import does."""

    choices: Choices
    tree_line: TreeLine

    def answer(self, clash: Clash) -> Answer:
        return self.choices.answer(conflict_of(clash, self.tree_line))

    def conflicts(self, result: Merge) -> list[Conflict]:
        return [conflict_of(clash, self.tree_line) for clash in result.clashes]

    def changes(self, result: Merge) -> list[LocalChange]:
        return [LocalChange.of(change, self.tree_line) for change in result.changes]

    def pieces(self, files: Mapping[str, Sequence[Piece[Change]]]) -> dict[str, Pieces]:
        return {
            path: [
                Piece(text, source, LocalChange.of(change, self.tree_line) if change else None)
                for text, source, change in pieces
            ]
            for path, pieces in files.items()
        }


def _same_tokens(one: str, other: str) -> bool:
    # The names tell most files apart, at a fraction of the cost.
    return lexer.names(one) == lexer.names(other) and keys(one) == keys(other)


def merge_library(
    copy: Tree,
    base: Transformed,
    target: Transformed,
    between: Sequence[Snapshot],
    rules: Recipe,
    choices: Choices,
    switches: Collection[str] = (),
) -> Merged:
    """Merge the tree's `copy` into `target`. `between` are refs on the way there from `base`."""
    paths = sorted(base.files.keys() | target.files.keys())
    ours = normalise(copy, paths, base, rules, switches)
    documents = ours.transformed.documents
    undefined = base.inferred | target.inferred
    roles = _KernelOnTheLeft(choices, lambda path, line: documents[path].source_line(line))
    result = merge(
        base.files,
        ours.transformed.files,
        target.files,
        roles.answer,
        history={ref.name: _Transformed(ref, rules, undefined) for ref in between},
        discard=choices.discard,
    )
    changes, conflicts = [*ours.dropped, *roles.changes(result)], roles.conflicts(result)

    edited = roles.pieces(result.pieces)
    merged, emitted = {}, {}
    for path in paths:
        old, new = base.files.get(path, ""), target.files.get(path)
        pieces = edited.get(path)
        if old and path not in documents:
            chosen, removal = merge_whole_file(
                path, old, "", new or "", roles.answer, discard=choices.discard
            )
            (change,) = roles.changes(removal)
            changes.append(change)
            conflicts += roles.conflicts(removal)
            if chosen == new:
                # Changes to other files may have followed their code into this one.
                standing = pieces or as_they_stand(chosen)
                pieces = [piece._replace(change=piece.change or change) for piece in standing]
            else:
                pieces = [Piece(statement.text, None, change) for statement in statements(chosen)]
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
    changes += [LocalChange(path, 0, "", "", text, Why.OWN_FILE) for path, text in extra.items()]
    return Merged(
        merged,
        extra,
        ours.transformed,
        base,
        target,
        emitted,
        roles.pieces(result.left_pieces),
        ours.dropped,
        changes,
        conflicts,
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
    choices: Choices,
    history: History,
    switches: Collection[str] = (),
) -> Merged:
    """Merge as `merge_library` does, and again with the commits that may explain what is left.

    So a backport counts as upstream's even if no tag has it as it was. A commit that explains one
    change is then tried for all, so that none is half kept.
    """
    merged = merge_library(copy, base, target, between, rules, choices, switches)
    unexplained = (c for c in merged.changes if c.line and c.verdict not in _EXPLAINED)
    searches = sorted({(c.path, line) for c in unexplained for line in _telling_lines(c)})
    found = (
        ref
        for path, line in searches[:_MOST_SEARCHES]
        for ref in history(rules.upstream_path(path) or path, line)
    )
    tagged = {ref.commit for ref in between}
    if picks := [ref for ref in dict.fromkeys(found) if ref.commit not in tagged]:
        return merge_library(copy, base, target, [*between, *picks], rules, choices, switches)
    return merged


@dataclass(frozen=True)
class MergedWrapper:
    text: str
    changes: Sequence[LocalChange]
    conflicts: Sequence[Conflict]


def merge_wrapper(
    path: str, line: int, base: str, kernel: str, target: str, choices: Choices
) -> MergedWrapper:
    """Merge one wrapper, which starts on `line` of a file that the kernel owns.

    Nothing is discarded here, since --discard-local is about upstream's files.
    """
    roles = _KernelOnTheLeft(choices, lambda _path, row: row + line - 1)
    result = merge({path: base}, {path: kernel}, {path: target}, roles.answer)
    text = result.files.get(path, target)
    return MergedWrapper(text, roles.changes(result), roles.conflicts(result))


@dataclass
class WrapperMerges:
    """Merges each wrapper that an import comes to, and keeps the results for its report."""

    choices: Choices
    changes: list[LocalChange] = field(default_factory=list)
    conflicts: list[Conflict] = field(default_factory=list)

    def merge(self, path: str, line: int, base: str, kernel: str, target: str) -> str:
        merged = merge_wrapper(path, line, base, kernel, target, self.choices)
        self.changes += merged.changes
        self.conflicts += merged.conflicts
        return merged.text
