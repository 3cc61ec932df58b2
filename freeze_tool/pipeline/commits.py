"""An update as one commit, or as a series."""

from collections.abc import Collection
from dataclasses import replace

from freeze_tool.cleanup.outcome import Cleanup
from freeze_tool.kernel import subsystems
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.patch.diff import make_diff
from freeze_tool.patch.mail import Mail, paragraphs
from freeze_tool.patch.provenance import Provenance
from freeze_tool.patch.step import Step
from freeze_tool.patch.words import OwnWords
from freeze_tool.pipeline import message
from freeze_tool.pipeline.message import Unrepeatable
from freeze_tool.pipeline.update import Update
from freeze_tool.support.text import Changes

CLEANUP_SUMMARY = "Use highmem helpers for single copies and fills"


def cleanup_step(cleanup: Cleanup, paths: Collection[str]) -> Step:
    """The cleanups in some files. The subject still lacks its prefix."""
    changes = {path: text for path, text in cleanup.changes.items() if path in paths}
    rewrites = [rewrite for rewrite in cleanup.rewrites if rewrite.path in paths]
    return Step(CLEANUP_SUMMARY, Cleanup(changes, rewrites).describe(), changes)


def _by_subsystem(cleanup: Cleanup) -> list[Step]:
    """Each subsystem has its own maintainers, who take or leave their patch."""
    paths: dict[str, list[str]] = {}
    for path in sorted(cleanup.changes):
        paths.setdefault(subsystems.subsystem(path), []).append(path)
    return [cleanup_step(cleanup, some) for some in paths.values()]


def changes_by_patch(update: Update, *, series: bool) -> list[Changes]:
    if not series:
        return [update.changes]
    before = [step.changes for step in update.preparation]
    after = [step.changes for step in _by_subsystem(update.cleanup)]
    return [changes for changes in (*before, update.library, *after) if changes]


def steps(update: Update, record: Provenance, given: Unrepeatable) -> tuple[list[Step], int]:
    """The patches, none of them empty, and the index of the one that carries the provenance."""
    before = [step for step in update.preparation if step.changes]
    if not (update.library or before):
        # Nothing is imported, so nothing is said of an import.
        cleanup = update.cleanup
        whole = cleanup_step(cleanup, cleanup.changes)
        *others, last = _by_subsystem(cleanup) if record.series and cleanup.changes else [whole]
        body = paragraphs(last.body, given.tested)
        return [*others, replace(last, body=body)], len(others)
    if record.series:
        body, notes = message.describe(update, record, given)
        main = Step(message.subject(update), body, update.library, notes)
        return [*before, main, *_by_subsystem(update.cleanup)], len(before)
    more = [*(step.body for step in before), update.cleanup.describe()]
    body, notes = message.describe(update, record, given, more)
    return [Step(message.subject(update), body, update.changes, notes)], 0


def commits(
    tree: KernelTree, update: Update, given: Unrepeatable, own: OwnWords, *, series: bool
) -> list[Mail]:
    """The import's own commit carries the provenance, the results and the sender's words."""
    record = message.provenance(update, series=series, tested=given.tested)
    parts, main = steps(update, record, given)
    result, state = [], tree
    for index, step in enumerate(parts):
        subject = step.subject
        if subject == CLEANUP_SUMMARY:
            subject = f"{subsystems.usual_prefix(tree, sorted(step.changes))}: {subject}"
        commit = Mail(subject, step.body, make_diff(state.read, step.changes), notes=step.notes)
        if index == main:
            result.append(own.onto(replace(commit, trailers=record.trailers())))
        else:
            result.append(own.signed(commit))
        state = state.overlaid(step.changes)
    return result
