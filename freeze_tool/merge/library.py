"""The merge of all of upstream's files."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from freeze_tool.csource.statements import keys
from freeze_tool.merge.changes import LocalChange, Status
from freeze_tool.merge.file import Arbiter, FileMerge
from freeze_tool.merge.judge import Arrivals
from freeze_tool.merge.normalise import normalise
from freeze_tool.merge.resolutions import Conflict
from freeze_tool.passes.document import Document
from freeze_tool.passes.run import Transformed, run_passes
from freeze_tool.passes.select import select
from freeze_tool.recipe.schema import Ruleset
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


class _Waypoints:
    """Files of the refs between the base and the target, transformed only when asked for."""

    def __init__(self, refs: Sequence[Snapshot], rules: Ruleset, undefined: frozenset[str]) -> None:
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

    def of(self, path: str, target: str) -> Iterator[tuple[str, str]]:
        yield "the target", target
        for ref in self.refs:
            with suppress(SourceError):  # not every commit is well-formed
                if text := self.text(ref, path):
                    yield ref.name, text


def _deleted_here(path: str, base: str, target: str | None, arbiter: Arbiter) -> str | None:
    """A file of the base that the tree lacks."""
    if target is None:
        text, status, reason = "", Status.ALREADY_UPSTREAM, "the target removes the file too"
    elif arbiter.discard:
        text, status, reason = target, Status.DISCARDED, "--discard-local brings the file back"
    elif keys(base) == keys(target):
        text, status, reason = "", Status.KEPT, "the kernel removed the file"
    else:
        why = "the kernel removed this file, and upstream changed it"
        text, status, reason = arbiter.settle(Conflict(path, 0, "", base, "", target, why))
    arbiter.changes.append(LocalChange(path, 0, "", base, "", status, reason))
    return text or None


def merge_library(
    copy: Tree,
    base: Transformed,
    target: Transformed,
    between: Sequence[Snapshot],
    rules: Ruleset,
    arbiter: Arbiter,
) -> Merged:
    """Merge the tree's `copy`. What became of each change is recorded in `arbiter`."""
    paths = sorted(base.files.keys() | target.files.keys())
    ours = normalise(copy, paths, base, rules)
    arbiter.changes += ours.dropped
    arrivals = Arrivals(base.files, target.files)
    waypoints = _Waypoints(between, rules, base.inferred | target.inferred)
    merged = {}
    for path in paths:
        old, new = base.files.get(path, ""), target.files.get(path)
        if document := ours.transformed.documents.get(path):
            text: str | None = FileMerge(
                path,
                old,
                document.text,
                new or "",
                arbiter,
                arrivals,
                partial(waypoints.of, path, new or ""),
                document.source_line,
            ).run()
        else:
            text = _deleted_here(path, old, new, arbiter) if old else new
        if text and (new is not None or any(key[0] != "\0" for key in keys(text))):
            # A layout of the tree's own stays if no token changes. Upstream's follows upstream.
            idle = copy.get(path, old) != old and keys(copy[path]) == keys(text)
            merged[path] = copy[path] if idle else text
    owned = {rule.path for rule in rules.owned}
    extra = {path: text for path, text in copy.items() if path not in {*paths, *owned}}
    arbiter.changes += [
        LocalChange(path, 0, "", "", text, Status.KEPT, "a file of the kernel's own")
        for path, text in extra.items()
    ]
    return Merged(merged, extra, ours.transformed)


def _telling_lines(change: LocalChange) -> list[str]:
    old, new = ({line.strip() for line in text.split("\n")} for text in (change.old, change.new))
    return sorted((new - old or old - new) - {""}, key=lambda line: (-len(line), line))[:2]


def merge_with_history(
    copy: Tree,
    base: Transformed,
    target: Transformed,
    between: Sequence[Snapshot],
    rules: Ruleset,
    arbiter: Arbiter,
    history: History,
) -> Merged:
    """As `merge_library`, but a backport counts as upstream's even if no tag has it as it was.

    A commit that explains one change is then tried for all, so that none is half kept.
    """
    trial = replace(arbiter, changes=[], conflicts=[], used=[])
    merged = merge_library(copy, base, target, between, rules, trial)
    unexplained = (c for c in trial.changes if c.line and c.status not in _EXPLAINED)
    searches = sorted({(c.path, line) for c in unexplained for line in _telling_lines(c)})
    found = (
        ref
        for path, line in searches[:_MOST_SEARCHES]
        for ref in history(rules.upstream_path(path) or path, line)
    )
    tagged = {ref.commit for ref in between}
    if picks := [ref for ref in dict.fromkeys(found) if ref.commit not in tagged]:
        return merge_library(copy, base, target, [*between, *picks], rules, arbiter)
    arbiter.changes += trial.changes
    arbiter.conflicts += trial.conflicts
    arbiter.used += trial.used
    return merged


def merge_piece(arbiter: Arbiter, path: str, line: int, base: str, kernel: str, target: str) -> str:
    """Merge one wrapper, which starts on `line` of a file that the kernel owns."""
    # --discard-local is about upstream's files. The record is shared with the copy.
    own = replace(arbiter, discard=False)
    arrivals = Arrivals({path: base}, {path: target})
    return FileMerge(
        path,
        base,
        kernel,
        target,
        own,
        arrivals,
        lambda: [("the target", target)],
        lambda n: n + line - 1,
    ).run()
