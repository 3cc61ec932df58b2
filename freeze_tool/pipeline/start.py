"""What an import starts from: a copy that can be merged, or an old one that is replaced."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from freeze_tool import libraries
from freeze_tool.kernel import history
from freeze_tool.merge import switches
from freeze_tool.merge.library import Merged, merge_with_history
from freeze_tool.merge.resolutions import Choices
from freeze_tool.passes.run import Transformed, transform
from freeze_tool.patch.step import Step
from freeze_tool.pipeline.options import Options
from freeze_tool.recipe.schema import Port
from freeze_tool.support.errors import Finding, FreezeError, Refusal
from freeze_tool.support.progress import Progress
from freeze_tool.support.text import Tree
from freeze_tool.upstream.snapshot import Snapshot, Source
from freeze_tool.vendored.base import Base, header_path, refs_between
from freeze_tool.vendored.base_branch import credited, shared_with
from freeze_tool.vendored.library import Vendored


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
    tree, copy, rules, sources = vendored.tree, vendored.copy, vendored.recipe, vendored.sources
    release, base = new.release, vendored.base
    if not new.options.allow_downgrade:
        _refuse_downgrade(base, release, sources[-1])
    base = shared_with(base, release, sources)
    new.progress(f"merging the kernel's changes to {base.snapshot.name}")
    found = (ref for source in sources for ref in refs_between(source, base.snapshot, release))
    between = list({ref.name: ref for ref in found}.values())
    old = transform(base.snapshot.files, rules)
    found_switches = switches.find_switches(tree, copy, old, new.target, rules)
    # --discard-local gives up a switch in one of upstream's files, as it does any change there.
    staying = [
        each
        for each in found_switches
        if not (new.options.discard_local and each.path in old.files)
    ]
    switches.refuse(switches.changed_between(staying, old, new.target, rules), release.name, rules)
    names = [each.name for each in found_switches]
    commits = partial(sources[-1].commits_changing, base.snapshot, release)
    merged = merge_with_history(copy, old, new.target, between, rules, choices, commits, names)
    merged = replace(merged, changes=credited(merged.changes, base.snapshot, old, rules))
    return Start(merged, tuple(copy), copy, base, warnings=base.warnings)


def _over_port(vendored: Vendored, new: Incoming, rule: Port) -> Start:
    """The tree keeps its Makefile, which may hold flags of its own."""
    tree, copy, rules = vendored.tree, vendored.copy, vendored.recipe
    folder = rules.lib.folder
    assembly = [path for path in tree.below(folder) if path.endswith(".S")]
    sources = [path for path in (*copy, *assembly) if path.endswith((".c", ".h", ".S"))]
    if own := [path for path in sources if path not in rule.files]:
        hint = "Take it out for the import, and fit it to the new sources afterwards."
        message = "this file is the tree's own, and rests on a copy that the import replaces"
        findings = [Finding("no-equivalent", message, path, hint=hint) for path in own]
        raise Refusal(f"{folder} holds code of the tree's own", findings, "Nothing was written.")
    kept = {path: text for path, text in copy.items() if path not in rule.files}
    flags = switches.find_switches(tree, kept, new.target, new.target, rules)
    lost = switches.changed_between(flags, None, new.target, rules)
    switches.refuse(lost, new.release.name, rules)
    return Start(
        Merged(new.target.files, {}, new.target),
        rule.files,
        kept,
        history=history.own_commits(tree, rule.files[0], rule.files),
        warnings=tuple(history.uncommitted(tree, rule.files)),
        port={path: copy[path] for path in rule.files if path in copy},
    )


def by_replacing(vendored: Vendored, new: Incoming) -> Start:
    tree, rules = vendored.tree, vendored.recipe
    for rule in rules.port:
        if all(map(tree.exists, rule.files)):
            return _over_port(vendored, new, rule)
    formatting = new.options.format != "none"
    prepared = libraries.replace_old_copy(
        tree, rules, new.release.files, new.progress, formatting=formatting
    )
    if prepared is None:
        name = rules.name
        raise FreezeError(
            f"{tree.root} has no {header_path(rules)}, nor an older {name} to replace",
            f"Restore it. If the tree never had {name}, copy in what `freeze generate` writes.",
        )
    return Start(
        Merged(new.target.files, {}, new.target),
        prepared.obsolete,
        preparation=prepared.steps,
        history=prepared.history,
        warnings=prepared.warnings,
    )
