"""The whole import, from a release and a tree to the changes that the patch will make."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from freeze_tool.borrow.report import Borrowing
from freeze_tool.cleanup.outcome import Cleanup
from freeze_tool.cleanup.run import clean
from freeze_tool.csource import lexer
from freeze_tool.judge.judge import Judgement
from freeze_tool.kernel.callers import find_callers, with_module_siblings
from freeze_tool.kernel.probe import probe
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.merge.base import Base, header_path
from freeze_tool.merge.changes import LocalChange
from freeze_tool.merge.library import Merged, WrapperMerges
from freeze_tool.merge.resolutions import Choices, Resolution
from freeze_tool.passes.run import Transformed
from freeze_tool.patch.diff import effective
from freeze_tool.patch.step import Step
from freeze_tool.pipeline import abi, accounts, inspection, layout
from freeze_tool.pipeline.abi import Abi
from freeze_tool.pipeline.extras import Extras
from freeze_tool.pipeline.generate import refuse_errors
from freeze_tool.pipeline.options import Options
from freeze_tool.pipeline.origins import Origins
from freeze_tool.pipeline.start import Incoming, by_merging, by_replacing
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support import tools
from freeze_tool.support.errors import Finding
from freeze_tool.support.progress import Progress, silent
from freeze_tool.support.text import Changes, Tree, tidy
from freeze_tool.upstream.snapshot import Snapshot, Source
from freeze_tool.wiring import kconfig, ported
from freeze_tool.wiring.adapt import Existing, Wired, wire
from freeze_tool.wiring.note import Adaptation

__all__ = ["Options", "Update", "plan_update"]


@dataclass(frozen=True)
class Update:
    tree: KernelTree
    """As it is before the update."""
    release: Snapshot
    base: Base | None
    """None if the tree's copy was made by hand, and is replaced."""
    options: Options
    rules: Recipe
    # The stages, each in the kernel's paths.
    transformed: Transformed
    merged: Merged
    wired: Wired
    formatted: Tree
    # What the patch does, in this order.
    preparation: tuple[Step, ...]
    library: Changes
    cleanup: Cleanup
    # What to tell people.
    local: tuple[LocalChange, ...]
    resolutions: tuple[Resolution, ...]
    adaptations: tuple[Adaptation, ...]
    history: tuple[str, ...]
    """With no base, the tree's own commits to the files that are replaced."""
    warnings: tuple[Finding, ...]
    judgement: Judgement
    borrowing: Borrowing | None = None
    """With --from-kernel. `transformed` then holds the other kernel's changes too."""
    abi: Abi | None = None
    """With --keep-exports, what changes for modules that were built before."""

    @property
    def interface(self) -> Sequence[Finding]:
        return self.abi.described if self.abi else ()

    @property
    def changes(self) -> Changes:
        steps = (*(step.changes for step in self.preparation), self.library, self.cleanup.changes)
        return {path: text for changes in steps for path, text in changes.items()}

    @cached_property
    def origins(self) -> Origins:
        return Origins(
            tree=self.tree,
            recipe=self.rules,
            release=self.release.files,
            preparation=self.preparation,
            merged=self.merged,
            wired=self.wired.files,
            library=self.library,
            formatted=self.formatted,
            cleanup=self.cleanup,
            local=self.local,
            adaptations=self.adaptations,
        )

    @cached_property
    def is_reimport(self) -> bool:
        """Whether the tree has this release already, in the form that other rules gave it."""
        if self.base is None or self.base.doubtful:
            return False
        return self.base.snapshot.digest(self.rules) == self.release.digest(self.rules)


def as_the_tree_has_them(tree: KernelTree, files: Changes) -> Changes:
    """Leave alone a file that differs only in line ends, and keep a file's CRLF."""
    result = {}
    for path, text in files.items():
        old = tree.read(path)
        if old is None or text is None:
            result[path] = text
        elif tidy(old) != text:
            result[path] = (
                text.replace("\n", "\r\n") if old.count("\r\n") * 2 > old.count("\n") else text
            )
    return effective(tree.read, result)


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


def _plan(
    tree: KernelTree,
    sources: Sequence[Source],
    release: Snapshot,
    rules: Recipe,
    options: Options,
    progress: Progress,
    callers: Callable[[], Sequence[str]],
) -> Update:
    given = tree
    facts = probe(tree, rules)
    tailored = facts.tailor(rules)
    choices = Choices(options.resolutions, options.prefer, options.discard_local)
    wrappers = WrapperMerges(choices)
    progress(f"transforming {release.name}")
    extras = Extras(tree, rules, facts, options, wrappers)
    target = extras.target(release, sources)
    incoming = Incoming(release, target, tailored, options, progress)
    if tree.exists(header_path(rules)):
        start = by_merging(tree, incoming, sources, choices)
    else:
        start = by_replacing(tree, incoming)
    for step in start.preparation:
        tree = tree.overlaid(step.changes)
    merged = start.merged
    choices.require_settled(merged.conflicts, merged.files)
    refuse_errors(inspection.unbalanced(merged.files), release)

    progress("fitting the wrappers, exports and object lists")
    existing = Existing(
        start.copy,
        merged.extra,
        start.base.snapshot.files if start.base else {},
        facts,
        wrappers.merge,
        lambda name: any(name in lexer.names(tree.read(path) or "") for path in callers()),
        start.port,
    )
    wired = wire(merged.files, release.files, tailored, extras.amending(existing))
    choices.require_settled(wrappers.conflicts, wired.files)
    files = {**merged.files, **wired.files}
    removed = dict.fromkeys(path for path in start.obsolete if path not in merged.extra)
    symbols, notes = kconfig.add_symbols(tidy(tree.read(kconfig.PATH) or ""), rules.module)
    after = tree.overlaid({**removed, **files, **symbols})
    cleanup = _cleanups(after, callers(), options.cleanups and rules.lib.cleanups, progress)
    after = after.overlaid(cleanup.changes)
    result = inspection.Result(given, after, existing, target, merged, wired, tailored)
    judgement, findings = inspection.inspect(result, options.compiles, progress)
    findings = inspection.after_resolutions(findings, [*merged.changes, *wrappers.changes])
    findings += ported.lost_exports(start.port, files)
    findings = extras.findings(findings, target, {**merged.extra, **files}, wired)
    refuse_errors(findings, release)

    formatted = layout.lay_out(
        files, start.copy, release.files, options.format, tree.style, rules, extras.borrowed_text
    )
    if not judgement.real_headers:
        old = start.port or start.copy
        findings += inspection.stranded_callers(tree, callers(), old, files, rules)
    library = as_the_tree_has_them(tree, {**removed, **formatted, **symbols})
    compared = None
    if options.keep_exports:
        compared = abi.confirm(given, tree.overlaid(library), rules, options.compiles, progress)
        findings += compared.warnings
    return Update(
        given,
        release,
        start.base,
        options,
        rules,
        target,
        merged,
        wired,
        formatted,
        start.preparation,
        library,
        cleanup,
        _labelled(extras.local(merged), start.base),
        choices.used(extras.conflicts(merged)),
        (*wired.adaptations, *notes),
        start.history,
        (*start.warnings, *findings),
        judgement,
        extras.borrowing and replace(extras.borrowing, ours=merged),
        compared,
    )


def plan_update(
    tree: KernelTree,
    source: Source,
    release: Snapshot,
    rules: Recipe,
    options: Options,
    base_source: Source | None = None,
    progress: Progress = silent,
    *,
    confirm: bool = True,
) -> Update:
    """Work out the import; nothing is written. Raises `Conflicts`, or `Refusal` for leftovers.

    Without `confirm`, it is for the caller to ask the accounting.
    """
    if options.cleanups and rules.lib.cleanups:
        tools.require("spatch", otherwise="pass --no-cleanups")
    sources = [base_source, source] if base_source else [source]
    with tools.workers(1) as pool:
        # The search reads the whole tree, so it runs while the merge does.
        callers = pool.submit(find_callers, tree, rules).result
        update = _plan(tree, sources, release, rules, options, progress, callers)
    if confirm:
        accounts.confirm(tree, update, sources)
    return update
