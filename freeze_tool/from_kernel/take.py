"""Make another kernel's changes in the release, and in the files that this kernel owns.

The other kernel's copy is on the merge's left and the release on its right. The result is this
tree's target, with a tag on each line that the other kernel wrote.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, groupby

from freeze_tool.csource import includes, lexer
from freeze_tool.csource.definitions import DEFINING, Key, definitions_in
from freeze_tool.csource.items import items
from freeze_tool.csource.statements import cut, join
from freeze_tool.from_kernel.record import KernelRecord, RecordedEdit, RecordedItem, damaged
from freeze_tool.from_kernel.report import TAG, Borrowed, BorrowedAs, Borrowing
from freeze_tool.glue import editing
from freeze_tool.glue.editing import Adaptation, AdaptationKind, Amendment
from freeze_tool.glue.frozen import exported
from freeze_tool.glue.wrappers import migrate_calls
from freeze_tool.kernel.probe import Facts
from freeze_tool.merge.outline import differences_in
from freeze_tool.merge.verdicts import Verdict
from freeze_tool.passes.document import Document, TextChange
from freeze_tool.passes.run import Transformed, transform
from freeze_tool.recipe.schema import Probe, Recipe
from freeze_tool.support import linediff
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.text import Tree, line_at, splice, split_lines, tidy
from freeze_tool.upstream.snapshot import Snapshot, Source, Version
from freeze_tool.vendored.base import Base, refs_between, shared_with
from freeze_tool.vendored.library import Vendored
from freeze_tool.vendored.merging import Merged, WrapperMerges, merge_with_history, merge_wrapper
from freeze_tool.vendored.resolutions import Choices, Conflicts, how_settled

Places = Mapping[str, Sequence[tuple[int, RecordedEdit]]]
"""For each file of the rebuilt copy, the line on which each edit starts."""


def fitted(code: str, facts: Facts, probes: Sequence[Probe]) -> str:
    """Spell another kernel's code with the headers and names that this tree has.

    Only moved headers and the probes' replacements change. The compiler judges all else.
    """
    lacking = (probe for probe in probes if probe.macro in facts.lacking)
    names = {name: other for probe in lacking for name, other in probe.otherwise.items()}
    words = lexer.IDENTIFIER.finditer(lexer.mask(code))
    code = splice(code, [(*word.span(), names[word[0]]) for word in words if word[0] in names])
    moved = [
        includes.respelt(code, directive, f"<{facts.headers[directive.argument[1:-1]]}>")
        for directive in includes.directives(code)
        if directive.argument[1:-1] in facts.headers
    ]
    return splice(code, moved)


def _base(
    record: KernelRecord, release: Snapshot, sources: Sequence[Source], recipe: Recipe
) -> Snapshot:
    ref = record.base
    names = filter(None, (ref.commit, ref.name, str(Version.of_name(ref.name) or "")))
    for found in (source.find(name) for name in names for source in sources):
        if found and found.digest(recipe) == ref.digest:
            return shared_with(Base(found, "given", found.version), release, sources).snapshot
    raise FreezeError(
        f"{record.name[:100]} came from {ref.name[:100]}, which {sources[0].label} does not have",
        sources[0].how_to_get(ref.name[:100]),
    )


def _rebuilt(base: Tree, edits: Sequence[RecordedEdit]) -> tuple[Tree, Places]:
    """Make the other kernel's copy again from the record, in the base's layout."""
    copy = dict(base)
    places: dict[str, list[tuple[int, RecordedEdit]]] = {}
    for path, some in groupby(edits, lambda edit: edit.path):
        old = [statement.text for statement in cut(path, base.get(path, ""))]
        text, done = "", 0
        for edit in some:
            if not done <= edit.start <= edit.end <= len(old):
                raise damaged()
            text = join([text, *old[done : edit.start]])
            places.setdefault(path, []).append((text.count("\n") + 1, edit))
            text, done = join([text, edit.new]), edit.end
        copy[path] = join([text, *old[done:]])
    return copy, places


def _edit_at(places: Places, path: str, line: int) -> RecordedEdit:
    some = places.get(path) or [(0, RecordedEdit(path, 0, 0, 0, ""))]
    return next((edit for start, edit in reversed(some) if start <= line), some[0][1])


def _tagged_changes(merged: Merged, path: str, old: str) -> Iterator[TextChange]:
    """List the edits from the release's file to the merged one, each tagged with its change."""
    before, after = split_lines(old), split_lines(merged.files[path])
    starts = [0, *accumulate(map(len, before))]
    causes = [origin.cause for origin in merged.origins(path)]
    for hunk in linediff.hunks(before, after):
        behind = [
            cause for cause in causes[hunk.new_start : hunk.new_end] if cause in merged.changes
        ]
        tags = tuple(dict.fromkeys(f"{TAG}{merged.changes.index(change)}" for change in behind))
        new = "".join(after[hunk.new_start : hunk.new_end])
        yield TextChange(starts[hunk.start], starts[hunk.end], new, tags)


def _as_target(borrowing: Borrowing, target: Transformed, own_files: Tree) -> Transformed:
    documents = dict(target.documents)
    for path, text in borrowing.merged.files.items():
        document = documents.get(path) or Document.of(path, "")
        if differences_in(path, document.text, text):
            documents[path] = document.changed(
                _tagged_changes(borrowing.merged, path, document.text)
            )
    for item in (item for item in borrowing.record.items if item.path in own_files):
        text = own_files[item.path]
        tag = borrowing.add(Borrowed(item.path, 0, "", BorrowedAs.TAKEN, "", item.commit, "", text))
        documents[item.path] = Document.of(item.path, "").changed([TextChange(0, 0, text, (tag,))])
    return replace(target, documents=documents)


def onto_release(
    record: KernelRecord,
    release: Snapshot,
    ours: Vendored,
    choices: Choices,
) -> tuple[Transformed, Borrowing]:
    """Merge the other kernel's changes into the release, or raise `Conflicts`."""
    recipe, tailored, facts, sources = ours.shape.recipe, ours.recipe, ours.facts, ours.sources
    base, target = _base(record, release, sources, recipe), transform(release.files, tailored)
    old = transform(base.files, Facts(frozenset(record.lacking)).tailor(recipe))
    if any(edit.path not in {*old.files, *target.files} for edit in record.edits):
        raise damaged()
    edits = [replace(edit, new=fitted(edit.new, facts, recipe.probe)) for edit in record.edits]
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
    taken = {*target.files, *(rule.path for rule in recipe.owned)}
    if any(p in taken or not (recipe.owns(p) and p.endswith((".c", ".h"))) for p in files):
        raise damaged()
    own_files = {path: fitted(text, facts, recipe.probe) for path, text in files.items()}
    return _as_target(borrowing, target, own_files), borrowing


def _key(item: RecordedItem) -> Key:
    return Key(item.kind, item.name)


def _bare(text: str, item: RecordedItem) -> str:
    """Cut out a definition, without its comment, its export and its conditions."""
    found = definitions_in(text).named.get(_key(item))
    if not found:
        raise damaged()
    return tidy(text[found[0].code_start : found[0].end].rstrip("\n"))


def _added(text: str, item: RecordedItem, previous: str) -> str:
    """Insert a definition below the one that it follows in the other tree."""
    names = (previous, item.after)
    above = [i for name in names for i in items(text) if i.kind in DEFINING and i.name == name]
    at = above[0].end if above else 0
    model = tidy(text[:at]) + item.new + text[at:]
    return editing.insert_like(text, model, definitions_in(model)[_key(item)][-1], item.new)


def _included(text: str, item: RecordedItem) -> str:
    header = includes.directives(item.new)[0].argument
    if any(directive.argument == header for directive in includes.directives(text)):
        return text
    return editing.add_include(text, header).replace(f"#include {header}\n", item.new, 1)


@dataclass
class OwnedFiles:
    """Makes the other kernel's changes in this tree's wrappers, shims and Makefile."""

    borrowing: Borrowing
    recipe: Recipe
    facts: Facts
    wrappers: WrapperMerges

    def _changed(self, text: str, item: RecordedItem, change: Borrowed) -> str:
        """Merge the other kernel's form of a definition into this tree's."""
        start = definitions_in(text)[_key(item)][0].code_start
        ours, theirs = _bare(text, item), _bare(item.new, item)
        if lexer.words(ours) in (lexer.words(item.old), lexer.words(theirs)):
            result = ours if lexer.words(ours) == lexer.words(theirs) else theirs
        else:
            line = line_at(text, start)
            merged = merge_wrapper(item.path, line, item.old, ours, theirs, self.wrappers.choices)
            result = merged.text
            self.wrappers.conflicts += merged.conflicts
            for each in merged.changes:
                # This tree's edits to a wrapper are reported only if they do not simply stay.
                if each.verdict not in (Verdict.MERGES, Verdict.SAME):
                    self.wrappers.changes.append(each)
                if each.verdict == Verdict.RESOLVED:
                    change.status, change.reason = BorrowedAs.RESOLVED, how_settled(each)
        if lexer.words(result) == lexer.words(ours):
            return text
        return splice(text, [(start, start + len(ours), tidy(result.rstrip("\n")))])

    def _adapted(self, item: RecordedItem, tree: Tree) -> RecordedItem:
        def adapted(code: str) -> str:
            code = fitted(tidy(code), self.facts, self.recipe.probe)
            return migrate_calls("", code, tree, self.recipe.deprecated)[0]

        if item.kind == "flags":
            return item
        return replace(item, old=adapted(item.old), new=adapted(item.new))

    def _made(
        self, text: str, item: RecordedItem, change: Borrowed, previous: str
    ) -> tuple[str, AdaptationKind]:
        if item.kind == "flags":
            return text + f"\n{item.new}", AdaptationKind.SOURCES_LISTED
        if item.kind == "include" and includes.directives(item.new):
            return _included(text, item), AdaptationKind.INCLUDE_ADDED
        change.new = _bare(item.new, item)
        if _key(item) in definitions_in(text):
            return self._changed(text, item, change), AdaptationKind.WRAPPER_CHANGED
        if item.old:
            change.status, change.reason = BorrowedAs.LEFT, "this tree does without that definition"
            return text, AdaptationKind.WRAPPER_CHANGED
        return _added(text, item, previous), AdaptationKind.WRAPPER_ADDED

    def amend(self, tree: Tree) -> Iterator[Amendment]:
        """Yield each edit to `tree`, which is the new library with upstream's wrappers in place."""
        tree, record = dict(tree), self.borrowing.record
        owned = {rule.path for rule in self.recipe.owned}
        last_added: dict[tuple[str, str], str] = {}
        for item in record.items:
            # A new file came with the sources, and a new wrapper brought its export.
            if item.kind == "file" and item.new:
                continue
            if item.kind == "export" and item.name in exported(tree):
                continue
            where = "" if item.kind == "file" else item.name
            change = Borrowed(
                item.path, item.line, where, BorrowedAs.BOTH, item.obstacle, item.commit
            )
            tag = self.borrowing.add(change)
            if not item.new:
                change.status = BorrowedAs.LEFT if item.obstacle else BorrowedAs.BOTH
                continue
            if item.path not in owned:
                raise damaged()
            item = self._adapted(item, tree)
            change.old, change.new = item.old, item.new
            # Of several that follow the same definition, each follows the one before it.
            previous = last_added.get((item.path, item.after), "")
            text, kind = self._made(tree[item.path], item, change, previous)
            if kind == AdaptationKind.WRAPPER_ADDED:
                last_added[item.path, item.after] = item.name
            if text != tree[item.path]:
                tree[item.path] = text
                if change.status == BorrowedAs.BOTH:
                    change.status = BorrowedAs.TAKEN
                what = f"takes {item.name} from {record.name}"
                yield item.path, text, Adaptation(item.path, tag, what, kind, (*item.name.split(),))
