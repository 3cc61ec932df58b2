"""Hand an update to the accounting, which knows nothing of the merge's types."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

from freeze_tool.accounting.claims import Allowed, Claim, Fate, Inputs
from freeze_tool.accounting.own_files import absent
from freeze_tool.accounting.run import account
from freeze_tool.from_kernel import report
from freeze_tool.glue.editing import Adaptation, AdaptationKind
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.merge.verdicts import RIGHT, Took, Verdict, Why
from freeze_tool.passes.document import Document
from freeze_tool.passes.run import run_passes
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support.errors import Finding, Refusal
from freeze_tool.support.text import Tree, count, tidy
from freeze_tool.update.options import Options
from freeze_tool.update.result import Update
from freeze_tool.vendored.changes import LocalChange

_BY_GROUND = {
    Why.SAME_TEST: Fate.REWORDED,
    Why.STRIPPED: Fate.STRIPPED,
    Why.GENERATED: Fate.GENERATED,
}
_DROPPED_BY_MERGE = (Why.SAME_EDIT, Why.SAME_TEST, Why.DEFINITION_GONE, Why.STATEMENT_GONE)
_BY_SIDE = {"upstream": Fate.CHOSE_TARGET, "kernel": Fate.CHOSE_AUTHOR}
_BY_VERDICT = {
    Verdict.MERGES: Fate.KEPT,
    Verdict.SAME: Fate.IN_TARGET,
    Verdict.NO_PLACE: Fate.SUPERSEDED,
    Verdict.DISCARDED: Fate.CHOSE_TARGET,
}


def claim_of(change: LocalChange, options: Options) -> Claim:
    if change.verdict is Verdict.RESOLVED:
        fate = _BY_SIDE.get(change.choice, Fate.REWRITTEN)
    elif options.discard_local and change.why in _DROPPED_BY_MERGE:
        # The user gives up all of these, so the ground for one makes no difference.
        fate = Fate.CHOSE_TARGET
    else:
        fate = _BY_GROUND.get(change.why) or _BY_VERDICT[change.verdict]
    went_to = tuple((place.path, place.name) for place in change.went_to)
    ref = "" if change.ref == RIGHT else change.ref
    place = change.path, change.line, change.where
    return Claim(*place, change.old, change.new, fate, went_to, ref, change.base_line)


def _allowed(notes: Sequence[Adaptation]) -> Allowed:
    def names(*kinds: AdaptationKind) -> frozenset[str]:
        return frozenset(name for note in notes if note.kind in kinds for name in note.names)

    gains = (
        AdaptationKind.SHIM_GAINS,
        AdaptationKind.SHIM_OVERRIDES,
        AdaptationKind.INCLUDE_ADDED,
        AdaptationKind.WRAPPER_ADDED,
    )
    return Allowed(
        added=names(*gains, AdaptationKind.EXPORT_ADDED, AdaptationKind.SOURCES_LISTED),
        removed=names(
            AdaptationKind.WRAPPER_DROPPED,
            AdaptationKind.EXPORT_DROPPED,
            AdaptationKind.SOURCES_LISTED,
        ),
        updated=names(AdaptationKind.WRAPPER_CHANGED),
        migrated=names(AdaptationKind.CALL_MIGRATED),
        includes=names(AdaptationKind.INCLUDE_MOVED),
        is_new=any(note.kind in (AdaptationKind.NEW_FILE, AdaptationKind.STAMP) for note in notes),
    )


def _allowed_by_path(notes: Sequence[Adaptation]) -> dict[str, Allowed]:
    return {n.path: _allowed([m for m in notes if m.path == n.path]) for n in notes}


def _answered(update: Update) -> dict[str, Allowed]:
    """Allow the answers to conflicts in the sources that are the kernel's alone."""
    answers = [c for c in update.local if c.path in update.merged.extra and c.took is Took.OTHER]
    return {
        path: Allowed(updated=frozenset(c.where for c in answers if c.path == path))
        for path in {change.path for change in answers}
    }


def _replacements(recipe: Recipe) -> dict[str, str]:
    return {rule.function: rule.replacement for rule in recipe.deprecated}


def of_wiring(
    before: Tree, result: Tree, notes: Sequence[Adaptation], recipe: Recipe
) -> list[Finding]:
    """Check that the kernel's own files change just as the notes say, where nothing is merged."""
    allowed, replacements = _allowed_by_path(notes), _replacements(recipe)
    return account(Inputs({}, {}, {}, before, result, (), allowed, replacements=replacements))


def _library(tree: KernelTree, update: Update) -> Tree:
    """Read afresh, so that a file which the import overlooked is counted too."""
    sources = [
        p for p in tree.below(update.recipe.lib.folder) if re.search(r"(?<!\.mod)\.[ch]$", p)
    ]
    paths = {*sources, *update.formatted, *update.merged.normalised.files}
    texts = {path: tree.read(path) for path in paths}
    return {path: tidy(text) for path, text in texts.items() if text is not None}


def _shipped(update: Update) -> Tree:
    if not (update.base and update.merged.base):
        return {}
    release = update.base.snapshot.files
    own = {r.path: tidy(release[r.shipped]) for r in update.recipe.owned if r.shipped in release}
    # The other kernel's edit to a wrapper may take away what that started from.
    for change in update.borrowing.changes if update.borrowing else ():
        if change.path in update.wired.files:
            own[change.path] = own.get(change.path, "") + change.old
    return own | {path: doc.original for path, doc in update.merged.base.documents.items()}


def _borrowed(update: Update, result: Tree, at_ref: Callable[[str, str], str]) -> list[Finding]:
    """Check the other kernel's merge too. Its result is the target of this tree's merge."""
    if update.borrowing is None:
        return []
    merged, changes = update.borrowing.merged, update.borrowing.changes
    assert merged.base and merged.target
    paths = merged.files.keys() | merged.target.files.keys()
    options = replace(update.options, discard_local=False)
    inputs = Inputs(
        base=merged.base.files,
        tree=merged.normalised.files,
        target=merged.target.files,
        before=merged.normalised.files,
        result={path: text for path, text in update.transformed.files.items() if path in paths},
        claims=[claim_of(change, options) for change in merged.changes],
        shipped={path: doc.original for path, doc in merged.base.documents.items()},
        at_ref=at_ref,
    )
    taken = [
        c for c in changes if c.status == report.BorrowedAs.TAKEN and c.path in update.wired.files
    ]
    found = [*account(inputs), *absent(((c.path, c.where, c.old, c.new) for c in taken), result)]
    name = update.borrowing.record.name
    return [replace(each, message=f"in {name}, {each.message}") for each in found]


def disagreements(update: Update) -> list[Finding]:
    """Where the files that the update would write contradict its report."""
    tree, recipe, merged = update.tree, update.recipe, update.merged
    sources = update.vendored.sources

    @cache
    def at_ref(ref: str, path: str) -> str:
        snapshot = next(filter(None, (source.find(ref) for source in sources)), None)
        name = recipe.upstream_path(path) or path
        if snapshot is None or name not in snapshot.files:
            return ""
        documents = {path: Document.of(f"{ref}:{name}", snapshot.files[name])}
        undefined = update.transformed.inferred | (merged.base or merged.normalised).inferred
        return run_passes(documents, update.vendored.recipe, undefined, infer=False).files[path]

    def tree_line(path: str, line: int) -> int:
        document = merged.normalised.documents.get(path)
        return document.source_line(line) if document else line

    result = _library(tree.overlaid(update.library), update)
    before = _library(tree, update)
    if update.base is None:
        # An old copy is replaced whole. Nothing of it is claimed, and none of it is ours to judge.
        result = {path: text for path, text in result.items() if path in update.formatted}
        new = {note.path for note in update.adaptations if note.kind is AdaptationKind.NEW_FILE}
        kept = update.wired.files.keys() - new
        before = {path: text for path, text in before.items() if path in kept}
    return _borrowed(update, result, at_ref) + account(
        Inputs(
            base=merged.base.files if merged.base else {},
            tree=merged.normalised.files if update.base else {},
            target=update.transformed.files,
            before=before,
            result=result,
            claims=[claim_of(change, update.options) for change in update.local],
            allowed=_allowed_by_path(update.adaptations) | _answered(update),
            shipped=_shipped(update),
            replacements=_replacements(recipe),
            at_ref=at_ref,
            tree_line=tree_line,
        )
    )


def refuse(findings: Sequence[Finding], what: str, way_out: str) -> None:
    """Stop unless the accounting agrees with all that the report says."""
    if findings:
        raise Refusal(
            f"{what} does not match the report, in {count(len(findings), 'place')}",
            findings,
            "Nothing was written. This is a bug in freeze: please report it. "
            f"Meanwhile, {way_out}.",
        )
