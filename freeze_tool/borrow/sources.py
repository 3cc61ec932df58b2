"""Merging another kernel's changes into the release, which then is this tree's target."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, groupby

from freeze_tool.borrow.fit import fitted
from freeze_tool.borrow.record import Edit, Record, damaged
from freeze_tool.borrow.report import TAG, Borrowed, Borrowing, Fate
from freeze_tool.csource.statements import join, keys, statements
from freeze_tool.kernel.probe import Facts
from freeze_tool.merge.base import Base, refs_between
from freeze_tool.merge.base_branch import shared_with
from freeze_tool.merge.library import Merged, merge_with_history
from freeze_tool.merge.resolutions import Choices, Conflicts
from freeze_tool.passes.document import Change, Document
from freeze_tool.passes.run import Transformed, transform
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support import linediff
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.text import Tree, split_lines
from freeze_tool.upstream.snapshot import Snapshot, Source, Version

Places = Mapping[str, Sequence[tuple[int, Edit]]]
"""For each file of the rebuilt copy, the line on which each edit starts."""


def _base(record: Record, release: Snapshot, sources: Sequence[Source], rules: Recipe) -> Snapshot:
    ref = record.base
    names = filter(None, (ref.commit, ref.name, str(Version.of_name(ref.name) or "")))
    for found in (source.find(name) for name in names for source in sources):
        if found and found.digest(rules) == ref.digest:
            return shared_with(Base(found, "given", found.version), release, sources).snapshot
    raise FreezeError(
        f"{record.name[:100]} came from {ref.name[:100]}, which {sources[0].label} does not have",
        sources[0].how_to_get(ref.name[:100]),
    )


def _rebuilt(base: Tree, edits: Sequence[Edit]) -> tuple[Tree, Places]:
    """The other kernel's copy, in the base's layout."""
    copy = dict(base)
    places: dict[str, list[tuple[int, Edit]]] = {}
    for path, some in groupby(edits, lambda edit: edit.path):
        old = [statement.text for statement in statements(base.get(path, ""))]
        text, done = "", 0
        for edit in some:
            if not done <= edit.start <= edit.end <= len(old):
                raise damaged()
            text = join([text, *old[done : edit.start]])
            places.setdefault(path, []).append((text.count("\n") + 1, edit))
            text, done = join([text, edit.new]), edit.end
        copy[path] = join([text, *old[done:]])
    return copy, places


def _edit_at(places: Places, path: str, line: int) -> Edit:
    some = places.get(path) or [(0, Edit(path, 0, 0, 0, ""))]
    return next((edit for start, edit in reversed(some) if start <= line), some[0][1])


def _tagged_changes(merged: Merged, path: str, old: str) -> Iterator[Change]:
    """From the release's file to the merged one, with the tag of the change behind each part."""
    before, after = split_lines(old), split_lines(merged.files[path])
    starts = [0, *accumulate(map(len, before))]
    causes = [origin.cause for origin in merged.origins(path)]
    for hunk in linediff.hunks(before, after):
        behind = [
            cause for cause in causes[hunk.new_start : hunk.new_end] if cause in merged.changes
        ]
        tags = tuple(dict.fromkeys(f"{TAG}{merged.changes.index(change)}" for change in behind))
        new = "".join(after[hunk.new_start : hunk.new_end])
        yield Change(starts[hunk.start], starts[hunk.end], new, tags)


def _as_target(borrowing: Borrowing, target: Transformed, own_files: Tree) -> Transformed:
    documents = dict(target.documents)
    for path, text in borrowing.merged.files.items():
        document = documents.get(path) or Document.of(path, "")
        if text != document.text and keys(text) != keys(document.text):
            documents[path] = document.changed(
                _tagged_changes(borrowing.merged, path, document.text)
            )
    for item in (item for item in borrowing.record.items if item.path in own_files):
        text = own_files[item.path]
        tag = borrowing.add(Borrowed(item.path, 0, "", Fate.TAKEN, "", item.commit, "", text))
        documents[item.path] = Document.of(item.path, "").changed([Change(0, 0, text, (tag,))])
    return replace(target, documents=documents)


def onto_release(
    record: Record,
    release: Snapshot,
    sources: Sequence[Source],
    rules: Recipe,
    facts: Facts,
    choices: Choices,
) -> tuple[Transformed, Borrowing]:
    """`facts` are this tree's, and `rules` are not yet tailored to it. Raises `Conflicts`."""
    tailored = facts.tailor(rules)
    base, target = _base(record, release, sources, rules), transform(release.files, tailored)
    old = transform(base.files, Facts(frozenset(record.lacking)).tailor(rules))
    if any(edit.path not in {*old.files, *target.files} for edit in record.edits):
        raise damaged()
    edits = [replace(edit, new=fitted(edit.new, facts, rules.probe)) for edit in record.edits]
    copy, places = _rebuilt(old.files, edits)

    # --discard-local is about this tree's changes.
    own = replace(choices, discard=False)
    between = {ref.name: ref for s in sources for ref in refs_between(s, base, release)}
    history = partial(sources[-1].commits_changing, base, release)
    merged = merge_with_history(copy, old, target, [*between.values()], tailored, own, history)
    if unsettled := own.still_open(merged.conflicts):
        conflicts = (
            replace(c, line=_edit_at(places, c.path, c.line).line, why=f"in {record.name}, {c.why}")
            for c in unsettled
        )
        raise Conflicts(conflicts, merged.files)

    behind = [_edit_at(places, change.path, change.line) for change in merged.changes]
    borrowing = Borrowing(record, merged, behind)
    files = {i.path: i.new for i in record.items if i.kind == "file" and i.new}
    taken = {*target.files, *(rule.path for rule in rules.owned)}
    if any(p in taken or not (rules.owns(p) and p.endswith((".c", ".h"))) for p in files):
        raise damaged()
    own_files = {path: fitted(text, facts, rules.probe) for path, text in files.items()}
    return _as_target(borrowing, target, own_files), borrowing
