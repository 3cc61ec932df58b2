"""Audit a tree: find its base, list its changes, and name the commit behind each."""

from collections.abc import Sequence
from dataclasses import replace

from freeze_tool.audit import identify
from freeze_tool.audit.history import KernelHistory
from freeze_tool.audit.library import Sides, gathered, library_changes
from freeze_tool.audit.owned import owned_changes
from freeze_tool.audit.report import Audit, AuditedChange, AuditedEdit, Upstream
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.progress import Progress, silent
from freeze_tool.support.text import Tree
from freeze_tool.upstream.snapshot import Snapshot, Source, Version, is_release
from freeze_tool.vendored.base import refs_between, releases, shared_with
from freeze_tool.vendored.library import Vendored
from freeze_tool.vendored.ported import could_be_a_port

_NO_BASE = (
    "With no true base, the changes cannot be told from the rework by comparing. "
    "Only the tree's history can name them"
)


def _behind(sources: Sequence[Source], base: Snapshot, version: Version) -> list[str]:
    """Name the releases after the tree's. With no version in the files, history orders them."""
    if not version:
        later = (each for each in releases(sources) if each.commit != base.commit)
        return [each.name for each in later if sources[-1].is_ancestor(base, each)]
    tags = (tag for source in sources for tag in source.tags() if is_release(tag))
    return [str(v) for v in sorted(set(filter(None, map(Version.of_name, tags)))) if v > version]


def line_of_descent(
    sources: Sequence[Source], base: Snapshot, newest: Snapshot
) -> tuple[list[Snapshot], list[Snapshot]]:
    """Give the releases before the base, and the refs after it up to `newest`."""
    older = [each for each in releases(sources) if each.version < base.version]
    between = {ref.name: ref for s in sources for ref in refs_between(s, base, newest)}
    between.pop(newest.name, None)
    # A release says more to people than a branch's tag that holds the same change.
    later = sorted(
        (ref for ref in between.values() if is_release(ref.name)), key=lambda r: r.version
    )
    return older, [*later, newest]


def _reworked(
    tree: KernelTree, copy: Tree, recipe: Recipe
) -> tuple[list[AuditedChange], list[str]]:
    """List the tree's commits to a copy that was reworked by hand, as no diff can show them."""
    header = min(copy, key=lambda path: path.startswith(recipe.lib.folder))
    changes = [
        AuditedChange(
            "", [AuditedEdit(path, 0, "", "") for path in paths], Upstream.UNKNOWN, commits=[commit]
        )
        for commit, paths in KernelHistory(tree, copy, recipe).since_arrival(header)
        if paths
    ]
    return changes, [f"{_NO_BASE}{'.' if tree.under_git else ', and this tree has none.'}"]


def audit(
    vendored: Vendored, newest: Snapshot, progress: Progress = silent
) -> tuple[Audit, Sides | None]:
    """A tree with no base gives no `Sides`, so nothing can be exported from it."""
    tree, copy, recipe, sources = vendored.tree, vendored.copy, vendored.recipe, vendored.sources
    sides = None
    if vendored.has_base:
        progress("finding the base")
        base = identify.choose_base(vendored)
        if newest.version < base.snapshot.version:
            raise FreezeError(
                f"{newest.name} is older than the tree's {base.tree_version}",
                "Give --tag a release that is at least as new, or leave it out.",
            )
        progress(f"comparing with {base.snapshot.name}, and with each release up to {newest.name}")
        older, later = line_of_descent(sources, base.snapshot, newest)
        shared = shared_with(base, newest, sources).snapshot
        changes, sides = library_changes(tree, copy, shared, later, recipe)
        if base.doubtful:
            # Most likely upstream's own, from after the base, and changed again since.
            changes = [replace(c, upstream=Upstream.UNKNOWN) if c.clashes else c for c in changes]
        refs = [*older, base.snapshot, *later]
        owned, notes = owned_changes(copy, refs, base.snapshot, recipe, vendored.facts)
        changes = list(gathered(KernelHistory(tree, copy, recipe).attribute([*changes, *owned])))
        identity = identify.judge(base)
        version = base.tree_version
    elif could_be_a_port(copy, recipe):
        progress("comparing with each release")
        given = sources[0].snapshot(vendored.base_ref) if vendored.base_ref else None
        identity = identify.resemblance(copy, releases(sources) or [newest], recipe, given)
        changes, notes = _reworked(tree, copy, recipe)
        version = identity.base.version
    else:
        raise FreezeError(
            f"{tree.root} has no {recipe.name} to audit",
            f"Give a tree with {recipe.lib.folder} and its header.",
        )
    behind = _behind(sources, identity.base, version)
    if beside := vendored.upstream.kernel_tag(newest):
        notes = [*notes, f"Beside {newest.name}, upstream has {beside}, which it made for Linux."]
    return Audit(tree.version, identity, newest, behind, changes, notes, tree.under_git), sides
