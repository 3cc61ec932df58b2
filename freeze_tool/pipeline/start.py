"""What an import starts from: a copy that can be merged, or an old one that is replaced."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from freeze_tool import libraries
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.merge.arbiter import Arbiter
from freeze_tool.merge.base import Base, find_base, header_path, refs_between
from freeze_tool.merge.base_branch import credited, shared_with
from freeze_tool.merge.library import Merged, merge_with_history
from freeze_tool.merge.normalise import read_copy
from freeze_tool.passes.run import Transformed, transform
from freeze_tool.patch.step import Step
from freeze_tool.pipeline.options import Options
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support.errors import Finding, FreezeError
from freeze_tool.support.progress import Progress
from freeze_tool.support.text import Tree
from freeze_tool.upstream.snapshot import Snapshot, Source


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


@dataclass(frozen=True)
class Incoming:
    release: Snapshot
    target: Transformed
    rules: Recipe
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


def by_merging(
    tree: KernelTree, new: Incoming, sources: Sequence[Source], arbiter: Arbiter
) -> Start:
    """The last of `sources` is the release's. The base is looked for in each."""
    release, rules = new.release, new.rules
    copy = read_copy(tree, rules)
    base = find_base(tree, copy, sources, rules, new.options.base)
    if not new.options.allow_downgrade:
        _refuse_downgrade(base, release, sources[-1])
    base = shared_with(base, release, sources)
    new.progress(f"merging the kernel's changes to {base.snapshot.name}")
    found = (ref for source in sources for ref in refs_between(source, base.snapshot, release))
    between = list({ref.name: ref for ref in found}.values())
    old = transform(base.snapshot.files, rules)
    commits = partial(sources[-1].commits_changing, base.snapshot, release)
    merged = merge_with_history(copy, old, new.target, between, rules, arbiter, commits)
    arbiter.changes[:] = credited(arbiter.changes, base.snapshot, old, rules)
    return Start(merged, tuple(copy), copy, base, warnings=base.warnings)


def by_replacing(tree: KernelTree, new: Incoming) -> Start:
    formatting = new.options.format != "none"
    prepared = libraries.replace_old_copy(
        tree, new.rules, new.release.files, new.progress, formatting=formatting
    )
    if prepared is None:
        name = new.rules.name
        raise FreezeError(
            f"{tree.root} has no {header_path(new.rules)}, nor an older {name} to replace",
            f"Restore it. If the tree never had {name}, copy in what `freeze generate` writes.",
        )
    return Start(
        Merged(new.target.files, {}, new.target),
        prepared.obsolete,
        preparation=prepared.steps,
        history=prepared.history,
        warnings=prepared.warnings,
    )
