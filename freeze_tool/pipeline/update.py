"""The whole import, from a release and a tree to the changes that the patch will make."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from freeze_tool import tools
from freeze_tool.cleanup.outcome import Cleanup
from freeze_tool.cleanup.run import clean
from freeze_tool.errors import Finding, FreezeError
from freeze_tool.kernel.callers import zstd_callers
from freeze_tool.kernel.probe import probe
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.merge.base import Base, find_base, header_path, refs_between
from freeze_tool.merge.changes import LocalChange, Status
from freeze_tool.merge.file import Arbiter
from freeze_tool.merge.library import Merged, merge_piece, merge_with_history
from freeze_tool.merge.normalise import read_copy
from freeze_tool.merge.resolutions import Conflicts, Resolution
from freeze_tool.passes.run import Transformed, transform
from freeze_tool.patch.diff import effective
from freeze_tool.patch.step import Step
from freeze_tool.pipeline import inspection, layout
from freeze_tool.pipeline.generate import refuse_errors
from freeze_tool.pipeline.options import Options
from freeze_tool.progress import Progress, silent
from freeze_tool.ruleset.schema import Ruleset
from freeze_tool.text import Changes, Tree, tidy
from freeze_tool.upstream.snapshot import Snapshot, Source
from freeze_tool.wiring import kconfig
from freeze_tool.wiring.adapt import Existing, Wired, wire
from freeze_tool.wiring.note import Adaptation

__all__ = ["Options", "Update", "plan_update"]


@dataclass(frozen=True)
class Update:
    release: Snapshot
    base: Base | None
    """None for a tree from before the wrapper API."""
    options: Options
    rules: Ruleset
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

    @property
    def changes(self) -> Changes:
        steps = (*(step.changes for step in self.preparation), self.library, self.cleanup.changes)
        return {path: text for changes in steps for path, text in changes.items()}


def _refuse_downgrade(base: Base, release: Snapshot, source: Source) -> None:
    old = base.snapshot
    behind = old.commit != release.commit and source.is_ancestor(release, old)
    if release.version < base.tree_version or (behind and release.version == base.tree_version):
        have = base.tree_version if base.doubtful else old.name
        raise FreezeError(
            f"{release.name} is older than the tree's {have}",
            "Give a newer --tag, or pass --allow-downgrade if you mean it.",
        )


def _as_the_tree_has_them(tree: KernelTree, files: Changes) -> Changes:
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


def _used_by_callers(tree: KernelTree, symbol: str) -> bool:
    return any(symbol in (tree.read(path) or "") for path in zstd_callers(tree))


def _labelled(changes: Sequence[LocalChange], base: Base | None) -> tuple[LocalChange, ...]:
    def label(change: LocalChange) -> LocalChange:
        if not (base and base.doubtful and change.status in (Status.KEPT, Status.DISCARDED)):
            return change
        return replace(
            change, reason=", ".join(filter(None, [change.reason, "possibly upstream's"]))
        )

    return tuple(sorted(map(label, changes), key=lambda change: (change.path, change.line)))


def plan_update(
    tree: KernelTree,
    source: Source,
    release: Snapshot,
    rules: Ruleset,
    options: Options,
    base_source: Source | None = None,
    progress: Progress = silent,
) -> Update:
    """Work out the import; nothing is written. Raises `Conflicts`, or `Refusal` for leftovers."""
    if options.cleanups:
        tools.require("spatch", otherwise="pass --no-cleanups")
    facts = probe(tree, rules)
    tailored = facts.tailor(rules)
    arbiter = Arbiter(options.resolutions, options.prefer, options.discard_local)
    base = None
    warnings: list[Finding] = []
    preparation: tuple[Step, ...] = ()
    history: tuple[str, ...] = ()
    progress(f"transforming {release.name}")
    target = transform(release.files, tailored)
    if tree.exists(header_path(rules)):
        copy = read_copy(tree, rules)
        sources = [base_source, source] if base_source else [source]
        base = find_base(tree, copy, sources, tailored, options.base)
        if not options.allow_downgrade:
            _refuse_downgrade(base, release, source)
        progress(f"merging the kernel's changes to {base.snapshot.name}")
        found = (ref for each in sources for ref in refs_between(each, base.snapshot, release))
        between = list({ref.name: ref for ref in found}.values())
        old = transform(base.snapshot.files, tailored)
        commits = partial(source.commits_changing, base.snapshot, release)
        merged = merge_with_history(copy, old, target, between, tailored, arbiter, commits)
        obsolete = tuple(copy)
    else:
        from freeze_tool.legacy import upgrade

        if not upgrade.is_legacy(tree, rules):
            raise FreezeError(
                f"{tree.root} has no {header_path(rules)}, nor an older zstd to replace",
                "Restore it. If the tree never had zstd, copy in what `freeze generate` writes.",
            )
        prepared = upgrade.prepare(
            tree,
            rules,
            progress,
            incoming=release.files[rules.lib.version_header],
            formatting=options.format != "none",
        )
        warnings += prepared.warnings
        preparation, obsolete, history = prepared.steps, prepared.obsolete, prepared.history
        for step in preparation:
            tree = tree.overlaid(step.changes)
        copy, merged = {}, Merged(target.files, {}, target)
    if arbiter.conflicts:
        raise Conflicts(arbiter.conflicts)
    refuse_errors(inspection.unbalanced(merged.files), release)

    progress("fitting the wrappers, exports and object lists")
    existing = Existing(
        copy,
        merged.extra,
        base.snapshot.files if base else {},
        facts,
        partial(merge_piece, arbiter),
        partial(_used_by_callers, tree),
    )
    wired = wire(merged.files, release.files, tailored, existing)
    if arbiter.conflicts:
        raise Conflicts(arbiter.conflicts)
    findings = inspection.inspect(tree, existing, target, merged, wired, tailored)
    refuse_errors(findings, release)

    files = {**merged.files, **wired.files}
    formatted = layout.lay_out(files, copy, options.format, tree.style, rules)
    old_kconfig = tidy(tree.read(kconfig.PATH) or "")
    new_kconfig = kconfig.update_kconfig(old_kconfig, rules)
    notes = [Adaptation(kconfig.PATH, "kconfig", "gains a symbol for the common module")]
    removed = dict.fromkeys(path for path in obsolete if path not in merged.extra)
    library = _as_the_tree_has_them(tree, {**removed, **formatted, kconfig.PATH: new_kconfig})
    cleanup = clean(tree.overlaid(library), None, progress) if options.cleanups else Cleanup()
    return Update(
        release,
        base,
        options,
        rules,
        target,
        merged,
        wired,
        formatted,
        preparation,
        library,
        cleanup,
        _labelled(arbiter.changes, base),
        tuple(dict.fromkeys(arbiter.used)),
        (*wired.adaptations, *notes * (new_kconfig != old_kconfig)),
        history,
        (*warnings, *findings),
    )
