"""Plan an import, from a release and a tree to the changes that the patch will make."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from freeze_tool import libraries
from freeze_tool.cleanup.outcome import Cleanup
from freeze_tool.cleanup.run import clean
from freeze_tool.from_kernel.record import KernelRecord
from freeze_tool.from_kernel.report import Borrowing
from freeze_tool.from_kernel.take import OwnedFiles, onto_release
from freeze_tool.glue import frozen, objects
from freeze_tool.glue.adapt import Existing, wire
from freeze_tool.glue.editing import Adaptation, AdaptationKind
from freeze_tool.glue.flags import without_unknown
from freeze_tool.glue.wrappers import lost_exports
from freeze_tool.kernel.callers import find_callers, with_module_siblings
from freeze_tool.kernel.history import own_commits, uncommitted
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.origins import to_upstream
from freeze_tool.passes.leftovers import stale_rules
from freeze_tool.passes.run import Transformed, transform
from freeze_tool.patch.mail import Step
from freeze_tool.recipe.schema import Port
from freeze_tool.support import tools
from freeze_tool.support.errors import Finding, FreezeError, Refusal
from freeze_tool.support.progress import Progress, silent
from freeze_tool.support.text import Tree, count, tidy
from freeze_tool.update import accounts, ending, layout
from freeze_tool.update.generate import refuse_errors
from freeze_tool.update.options import Options
from freeze_tool.update.result import Update
from freeze_tool.upstream.snapshot import Snapshot, Source
from freeze_tool.vendored import stamps, switches
from freeze_tool.vendored.base import Base, credited, header_path, refs_between, shared_with
from freeze_tool.vendored.changes import LocalChange
from freeze_tool.vendored.library import Vendored
from freeze_tool.vendored.merging import Merged, WrapperMerges, merge_with_history, with_own_uses
from freeze_tool.vendored.resolutions import Choices, Conflict

# What an import starts from: a copy that can be merged, or an old one that is replaced.


@dataclass(frozen=True)
class Start:
    merged: Merged
    obsolete: Sequence[str]
    """The tree's files that go, unless the import writes them again."""
    copy: Tree = field(default_factory=dict)
    base: Base | None = None
    preparation: tuple[Step, ...] = ()
    history: tuple[str, ...] = ()
    warnings: Sequence[Finding] = ()
    port: Tree = field(default_factory=dict)
    """The hand port that is replaced, if the recipe knows one."""


@dataclass(frozen=True)
class Incoming:
    release: Snapshot
    target: Transformed
    options: Options
    progress: Progress


def _refuse_downgrade(base: Base, release: Snapshot, source: Source) -> None:
    old = base.snapshot
    behind = old.commit != release.commit and source.is_ancestor(release, old)
    if release.version < base.tree_version or (behind and release.version == base.tree_version):
        have = base.tree_version if base.doubtful else old.name
        raise FreezeError(
            f"{release.name} is older than the tree's {have}",
            "Give a newer --tag, or pass --allow-downgrade if you mean it.",
        )


def by_merging(vendored: Vendored, new: Incoming, choices: Choices) -> Start:
    tree, copy, recipe, sources = vendored.tree, vendored.copy, vendored.recipe, vendored.sources
    release, base = new.release, vendored.base
    if not new.options.allow_downgrade:
        _refuse_downgrade(base, release, sources[-1])
    base = shared_with(base, release, sources)
    new.progress(f"merging the kernel's changes to {base.snapshot.name}")
    found = (ref for source in sources for ref in refs_between(source, base.snapshot, release))
    between = list({ref.name: ref for ref in found}.values())
    old = transform(base.snapshot.files, recipe)
    found_switches = switches.find_switches(tree, copy, old, new.target, recipe)
    # --discard-local gives up a switch in one of upstream's files, as it does any change there.
    staying = [
        each
        for each in found_switches
        if not (new.options.discard_local and each.path in old.files)
    ]
    switches.refuse(
        switches.changed_between(staying, old, new.target, recipe), release.name, recipe
    )
    names = [each.name for each in found_switches]
    commits = partial(sources[-1].commits_changing, base.snapshot, release)
    merged = merge_with_history(copy, old, new.target, between, recipe, choices, commits, names)
    merged = replace(merged, changes=credited(merged.changes, base.snapshot, old, recipe))
    return Start(merged, tuple(copy), copy, base, warnings=base.warnings)


def _over_port(vendored: Vendored, new: Incoming, rule: Port) -> Start:
    """The tree keeps its Makefile, which may hold flags of its own."""
    tree, copy, recipe = vendored.tree, vendored.copy, vendored.recipe
    folder = recipe.lib.folder
    assembly = [path for path in tree.below(folder) if path.endswith(".S")]
    sources = [path for path in (*copy, *assembly) if path.endswith((".c", ".h", ".S"))]
    if own := [path for path in sources if path not in rule.files]:
        hint = "Take it out for the import, and fit it to the new sources afterwards."
        message = "this file is the tree's own, and rests on a copy that the import replaces"
        findings = [Finding("no-equivalent", message, path, hint=hint) for path in own]
        raise Refusal(f"{folder} holds code of the tree's own", findings, "Nothing was written.")
    kept = {path: text for path, text in copy.items() if path not in rule.files}
    flags = switches.find_switches(tree, kept, new.target, new.target, recipe)
    lost = switches.changed_between(flags, None, new.target, recipe)
    switches.refuse(lost, new.release.name, recipe)
    return Start(
        Merged(new.target.files, {}, new.target),
        rule.files,
        kept,
        history=own_commits(tree, rule.files[0], rule.files),
        warnings=tuple(uncommitted(tree, rule.files)),
        port={path: copy[path] for path in rule.files if path in copy},
    )


def by_replacing(vendored: Vendored, new: Incoming) -> Start:
    tree, recipe = vendored.tree, vendored.recipe
    vendored.refuse_bare_port()
    for rule in recipe.port:
        if all(map(tree.exists, rule.files)):
            return _over_port(vendored, new, rule)
    formatting = new.options.format != "none"
    prepared = libraries.replace_old_copy(
        tree, recipe, new.release.files, new.progress, formatting=formatting
    )
    if prepared is None:
        name, missing = recipe.name, header_path(recipe) or recipe.lib.folder
        raise FreezeError(
            f"{tree.root} has no {missing}, nor an older {name} to replace",
            f"Restore it. If the tree never had {name}, copy in what `freeze generate` writes.",
        )
    return Start(
        Merged(new.target.files, {}, new.target),
        prepared.obsolete,
        preparation=prepared.steps,
        history=prepared.history,
        warnings=prepared.warnings,
    )


# Where --from-kernel and --keep-exports step into an import. Without them, it changes nothing.


@dataclass
class Extras:
    vendored: Vendored
    options: Options
    wrappers: WrapperMerges
    borrowing: Borrowing | None = None

    def target(self, release: Snapshot) -> Transformed:
        if not self.options.from_kernel:
            return transform(release.files, self.vendored.recipe)
        record = KernelRecord.unpacked(self.options.from_kernel)
        target, self.borrowing = onto_release(record, release, self.vendored, self.wrappers.choices)
        return target

    def amending(self, existing: Existing) -> Existing:
        recipe, facts = self.vendored.shape.recipe, self.vendored.facts
        steps = list(existing.amendments)
        if self.borrowing:
            steps.append(OwnedFiles(self.borrowing, recipe, facts, self.wrappers).amend)
        if not self.options.keep_exports:
            return replace(existing, amendments=steps)
        steps.append(partial(frozen.out_of_line, self.vendored.copy, recipe))
        exported = frozen.exported(self.vendored.copy)

        def is_used(name: str) -> bool:
            # A module that is not in the tree may call any export.
            return name in exported or existing.used_by_callers(name)

        return replace(existing, amendments=steps, used_by_callers=is_used, adds_wrappers=False)

    def findings(self, found: Sequence[Finding], target: Transformed) -> list[Finding]:
        """Say which findings are in the other kernel's lines, and add its warnings."""
        if not self.borrowing:
            return list(found)
        return [*self.borrowing.blamed(found, target), *self.borrowing.warnings()]

    @property
    def borrowed_text(self) -> str:
        return "".join(item.new for item in self.borrowing.record.items) if self.borrowing else ""

    def local(self, merged: Merged) -> Sequence[LocalChange]:
        """List this tree's own changes."""
        changes = [*merged.changes, *self.wrappers.changes]
        return list(map(self.borrowing.credited, changes)) if self.borrowing else changes

    def conflicts(self, merged: Merged) -> Sequence[Conflict]:
        """List the conflicts of all the import's merges, in the order in which they came up."""
        theirs = self.borrowing.merged.conflicts if self.borrowing else ()
        return [*theirs, *merged.conflicts, *self.wrappers.conflicts]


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


def _stamps(
    tree: KernelTree, release: Snapshot, vendored: Vendored
) -> tuple[Tree, list[Adaptation]]:
    written = stamps.written(tree.read, release, vendored.upstream, vendored.recipe)
    notes = [
        Adaptation(rule.path, rule.id, "names the target", AdaptationKind.STAMP)
        for rule in vendored.recipe.stamp
        if written[rule.path] != tidy(tree.read(rule.path) or "")
    ]
    return written, notes


def _merge(vendored: Vendored, incoming: Incoming, choices: Choices) -> Start:
    if vendored.has_base:
        start = by_merging(vendored, incoming, choices)
    else:
        start = by_replacing(vendored, incoming)
    start = replace(start, merged=with_own_uses(start.merged, choices))
    choices.require_settled(start.merged.conflicts, {**start.merged.extra, **start.merged.files})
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


def _refuse_trees_own(findings: Sequence[Finding], release: Snapshot, tree: KernelTree) -> None:
    """Stop without blaming the release or the rules, if every error is in the tree's own lines."""
    paths = [finding.path for finding in findings if finding.severity == "error"]
    if paths and all(path not in release.files and tree.exists(path) for path in paths):
        raise Refusal(
            f"the tree's own code does not fit {release.name}: {count(len(paths), 'finding')}",
            findings,
            "Nothing was written. Mend that and run this again, which may then find more.",
        )


def _plan(vendored: Vendored, release: Snapshot, options: Options, progress: Progress) -> Update:
    recipe = vendored.recipe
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
    wired = wire(merged.files, release.files, recipe, extras.amending(existing))
    choices.require_settled(wrappers.conflicts, wired.files)
    files = {**merged.files, **wired.files}
    removed = dict.fromkeys(path for path in start.obsolete if path not in merged.extra)
    symbols, notes = objects.add_symbols(tidy(tree.read(objects.PATH) or ""), recipe.module)
    stamped, stamp_notes = _stamps(tree, release, vendored)
    after = tree.overlaid({**removed, **files, **symbols, **stamped})
    makefiles, flag_notes = without_unknown(tree, after, recipe)
    after = after.overlaid(makefiles)
    cleanup = _cleanups(after, vendored.callers, options.cleanups and recipe.lib.cleanups, progress)

    # Formatting comes after this, so that a finding can be traced to upstream's line.
    draft = ending.Draft(
        vendored=vendored,
        after=after.overlaid(cleanup.changes),
        existing=existing,
        files={**merged.extra, **files},
        wired=wired,
        upstream=target,
        generated={**target.files, **stamped},
        merges=[*merged.changes, *wrappers.changes],
        traced=partial(_traced, merged),
    )
    judgement, findings = ending.examine(draft, options, progress)
    findings += [*stale_rules(target, recipe), *lost_exports(start.port, files)]
    findings = extras.findings(findings, target)
    _refuse_trees_own(findings, release, tree)
    refuse_errors(findings, release)

    formatted = layout.lay_out(
        files, start.copy, release.files, options.format, tree.style, recipe, extras.borrowed_text
    )
    adapted = {path: text for path, text in merged.extra.items() if text != start.copy.get(path)}
    library = ending.keep_line_endings(
        tree, {**removed, **adapted, **formatted, **symbols, **stamped, **makefiles}
    )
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
        adaptations=(*wired.adaptations, *notes, *stamp_notes, *flag_notes),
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
