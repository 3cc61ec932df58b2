"""The whole import, from a release and a tree to the changes that the patch will make."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from freeze_tool.cleanup.outcome import Cleanup
from freeze_tool.cleanup.run import clean
from freeze_tool.kernel.callers import find_callers, with_module_siblings
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.merge.changes import LocalChange
from freeze_tool.merge.library import Merged, WrapperMerges
from freeze_tool.merge.resolutions import Choices
from freeze_tool.origins import to_upstream
from freeze_tool.passes.leftovers import stale_rules
from freeze_tool.pipeline import accounts, ending, layout
from freeze_tool.pipeline.extras import Extras
from freeze_tool.pipeline.generate import refuse_errors
from freeze_tool.pipeline.options import Options
from freeze_tool.pipeline.result import Update
from freeze_tool.pipeline.start import Incoming, Start, by_merging, by_replacing
from freeze_tool.support import tools
from freeze_tool.support.errors import Finding
from freeze_tool.support.progress import Progress, silent
from freeze_tool.support.text import tidy
from freeze_tool.upstream.snapshot import Snapshot
from freeze_tool.vendored.base import Base
from freeze_tool.vendored.library import Vendored
from freeze_tool.wiring import kconfig, ported
from freeze_tool.wiring.adapt import Existing, wire

__all__ = ["Options", "Update", "plan_update"]


def _labelled(changes: Sequence[LocalChange], base: Base | None) -> tuple[LocalChange, ...]:
    if base and base.doubtful:
        changes = [replace(change, base_is_doubtful=True) for change in changes]
    return tuple(sorted(changes, key=lambda change: (change.path, change.line)))


def _cleanups(
    tree: KernelTree, callers: Sequence[str], is_wanted: bool, progress: Progress
) -> Cleanup:
    if not is_wanted:
        return Cleanup()
    return clean(tree, with_module_siblings(tree, callers), progress)


def _merge(vendored: Vendored, incoming: Incoming, choices: Choices) -> Start:
    if vendored.has_base:
        start = by_merging(vendored, incoming, choices)
    else:
        start = by_replacing(vendored, incoming)
    choices.require_settled(start.merged.conflicts, start.merged.files)
    refuse_errors(ending.unbalanced(start.merged.files), incoming.release)
    return start


def _traced(merged: Merged, finding: Finding) -> Finding:
    """Name upstream's line where the line is upstream's, and else say whose it is."""
    if finding.kind in ("not-compiled", "caller", "make"):
        return finding
    if traced := to_upstream(finding, merged.origins(finding.path)):
        return traced
    hint = "This line is the kernel's own and does not fit the new sources. Change it in the tree."
    return finding if finding.kind in ("division", "link") else replace(finding, hint=hint)


def _plan(vendored: Vendored, release: Snapshot, options: Options, progress: Progress) -> Update:
    rules = vendored.recipe
    choices = Choices(options.resolutions, options.prefer, options.discard_local)
    wrappers = WrapperMerges(choices)
    extras = Extras(vendored, options, wrappers)

    progress(f"transforming {release.name}")
    target = extras.target(release)
    start = _merge(vendored, Incoming(release, target, options, progress), choices)
    merged = start.merged
    prepared = {path: text for step in start.preparation for path, text in step.changes.items()}
    tree = vendored.tree.overlaid(prepared)

    progress("fitting the wrappers, exports and object lists")
    existing = Existing(
        files=start.copy,
        extra=merged.extra,
        base=start.base.snapshot.files if start.base else {},
        facts=vendored.facts,
        reconcile=wrappers.merge,
        used_by_callers=vendored.after(prepared).is_used_by_callers,
        port=start.port,
    )
    wired = wire(merged.files, release.files, rules, extras.amending(existing))
    choices.require_settled(wrappers.conflicts, wired.files)
    files = {**merged.files, **wired.files}
    removed = dict.fromkeys(path for path in start.obsolete if path not in merged.extra)
    symbols, notes = kconfig.add_symbols(tidy(tree.read(kconfig.PATH) or ""), rules.module)
    after = tree.overlaid({**removed, **files, **symbols})
    cleanup = _cleanups(after, vendored.callers, options.cleanups and rules.lib.cleanups, progress)

    # Formatting comes after this, so that a finding can be traced to upstream's line.
    draft = ending.Draft(
        vendored=vendored,
        after=after.overlaid(cleanup.changes),
        existing=existing,
        files={**merged.extra, **files},
        wired=wired,
        upstream=target,
        generated=target.files,
        merges=[*merged.changes, *wrappers.changes],
        traced=partial(_traced, merged),
    )
    judgement, findings = ending.examine(draft, options, progress)
    findings += [*stale_rules(target, rules), *ported.lost_exports(start.port, files)]
    findings = extras.findings(findings, target)
    refuse_errors(findings, release)

    formatted = layout.lay_out(
        files, start.copy, release.files, options.format, tree.style, rules, extras.borrowed_text
    )
    library = ending.keep_line_endings(tree, {**removed, **formatted, **symbols})
    compared = ending.compare_abi(vendored, tree.overlaid(library), options, progress)
    return Update(
        vendored=vendored,
        release=release,
        base=start.base,
        options=options,
        transformed=target,
        merged=merged,
        wired=wired,
        formatted=formatted,
        preparation=start.preparation,
        library=library,
        cleanup=cleanup,
        local=_labelled(extras.local(merged), start.base),
        resolutions=choices.used(extras.conflicts(merged)),
        adaptations=(*wired.adaptations, *notes),
        history=start.history,
        warnings=(*start.warnings, *findings, *(compared.warnings if compared else ())),
        judgement=judgement,
        borrowing=extras.borrowing and replace(extras.borrowing, ours=merged),
        abi=compared,
    )


def plan_update(
    vendored: Vendored,
    release: Snapshot,
    options: Options,
    progress: Progress = silent,
    *,
    confirm: bool = True,
) -> Update:
    """Work out the import; nothing is written. Raises `Conflicts`, or `Refusal` for findings.

    Without `confirm`, it is for the caller to ask the accounting.
    """
    vendored = vendored.on_base(options.base)
    if options.cleanups and vendored.recipe.lib.cleanups:
        tools.require("spatch", otherwise="pass --no-cleanups")
    with tools.workers(1) as pool:
        # This reads the whole tree, so it runs beside the merge. The tree keeps the answer.
        pool.submit(find_callers, vendored.tree, vendored.recipe)
        update = _plan(vendored, release, options, progress)
    if confirm:
        way_out = "take the change at that place out of the tree, import, and make it again by hand"
        accounts.refuse(accounts.disagreements(update), "the result", way_out)
    return update
