"""Work out which release a tree's copy came from, and how sure that is."""

from collections.abc import Iterable, Sequence

from freeze_tool.audit.report import Identity
from freeze_tool.csource import lexer
from freeze_tool.csource.statements import keys
from freeze_tool.git.command import GitError
from freeze_tool.merge.outline import differences
from freeze_tool.passes.select import select
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.progress import Progress
from freeze_tool.support.text import Tree
from freeze_tool.upstream.snapshot import Snapshot, Source, Version, is_release
from freeze_tool.vendored.base import Base, tree_version
from freeze_tool.vendored.library import Vendored

# Linux 6.1 and 6.12 share 99.7% or more with their bases; 6.1 shares 98.8% with the one before.
_CLOSE = 99.0


def releases(sources: Sequence[Source]) -> list[Snapshot]:
    """List upstream's releases, oldest first.

    One whose layout the rules do not know is left out.
    """
    found: dict[Version, Snapshot] = {}
    for source in sources:
        for tag in filter(is_release, source.tags()):
            try:
                release = source.find(tag)
            except GitError:
                raise
            except FreezeError:
                continue
            if release:
                found.setdefault(release.version, release)
    return [found[version] for version in sorted(found)]


def choose_base(vendored: Vendored) -> Base:
    """Find the base as an import does, or else take the nearest older release.

    An audit changes nothing, so a base that is only close can do no harm.
    """
    version = tree_version(vendored.tree, vendored.recipe)
    try:
        return vendored.base
    except GitError:
        raise
    except FreezeError:
        older = [release for release in releases(vendored.sources) if release.version <= version]
        if vendored.base_ref is not None or not older:
            raise
        return Base(older[-1], "nearest", version)


def judge(base: Base, theirs: Tree, ours: Tree) -> Identity:
    """Rate a base by how much of it the tree shares.

    `theirs` and `ours` are the base and the tree's copy, after the passes.
    """
    total = differing = 0
    for path, text in theirs.items():
        total += len(keys(text)) + len(keys(ours.get(path, "")))
        hunks = differences(text, ours.get(path, ""))
        differing += sum(h.end - h.start + h.new_end - h.new_start for h in hunks)
    # Rounded down, so that 100% means no difference at all.
    match = 1000 * (total - differing) // max(1, total) / 10
    shared = f"{match:g}% of its statements are {base.snapshot.name}'s"
    header = f"The tree's header says {base.tree_version}"
    if base.how == "provenance" and match >= _CLOSE:
        confidence, why = "certain", f"The tree's history records the import, and {shared}."
    elif base.doubtful:
        cause = ", for which upstream has no tag" if base.how == "nearest" else ""
        confidence = "low"
        why = f"{header}{cause}; {shared}. What looks like a kernel change is possibly upstream's."
    elif match >= _CLOSE and base.how != "nearest":
        confidence, why = "high", f"{header}, and {shared}."
    else:
        confidence, why = "medium", f"{header}, but it may be from between two tags: {shared}."
    return Identity(base.snapshot, str(base.tree_version), confidence, why, match)


def _names(texts: Iterable[str]) -> set[str]:
    return {name for text in texts for name in lexer.IDENTIFIER.findall(lexer.mask(text))}


def resemblance(
    copy: Tree, candidates: Sequence[Snapshot], recipe: Recipe, progress: Progress
) -> Identity:
    """Guess the base of a copy that was reworked by hand, by the identifiers in it."""
    ours = _names(copy.values())
    scored = []
    for release in candidates:
        progress(f"comparing with {release.name}")
        theirs = _names(
            release.files[name] for name in select(release.files, recipe).sources.values()
        )
        scored.append(
            (len(ours & theirs) / max(1, len(ours | theirs)), len(ours & theirs), release)
        )
    _, shared, best = max(scored, key=lambda entry: entry[0])
    match = round(100 * shared / max(1, len(ours)), 1)
    why = (
        "The copy has no version and was reworked by hand. Its names are most like those of "
        f"{best.name}, which has {match:g}% of them."
    )
    if best is candidates[0]:
        why += " That is the oldest release at hand, so the true base may be older."
    return Identity(best, "", "low", why, match)
