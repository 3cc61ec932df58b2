"""Say which state of upstream a tree's copy came from, and how sure that is."""

from collections.abc import Sequence
from dataclasses import replace

from freeze_tool.audit.report import Identity
from freeze_tool.git.command import GitError
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support.errors import Finding, FreezeError
from freeze_tool.support.text import Tree, count
from freeze_tool.upstream.snapshot import Snapshot
from freeze_tool.vendored.base import CLOSE, Base, nearest_release, tree_version
from freeze_tool.vendored.library import Vendored
from freeze_tool.vendored.ported import most_like


def choose_base(vendored: Vendored) -> Base:
    """Find the base as an import does, or else take the nearest release and say why.

    An audit changes nothing, so a base that is only close can do no harm.
    """
    try:
        return vendored.base
    except GitError:
        raise
    except FreezeError as error:
        if vendored.base_ref is not None:
            raise
        version = tree_version(vendored.tree, vendored.recipe)
        base = nearest_release(vendored.copy, version, vendored.sources, vendored.recipe)
        if base is None or not version:
            raise
        return replace(base, warnings=[Finding("base", error.message, severity="warning")])


def judge(base: Base) -> Identity:
    """Rate a base by how it was found, and by how much of it the tree shares."""
    assert base.match
    share = base.match.share
    shared = (
        f"{share:g}% of its statements are {base.described}'s, "
        f"with {count(base.unexplained, 'line')} unexplained"
    )
    said = f"The tree's header says {base.tree_version}" if base.tree_version else "It is closest"
    if base.how == "provenance" and share >= CLOSE:
        confidence, why = "certain", f"The tree's history records the import, and {shared}."
    elif base.doubtful:
        cause = ", for which upstream has no tag" if base.how == "nearest" else ""
        confidence = "low"
        why = f"{said}{cause}; {shared}. What looks like a kernel change is possibly upstream's."
    elif base.how == "nearest":
        confidence, why = "medium", f"{said}, but {base.warnings[0].message}; {shared}."
    elif share >= CLOSE:
        confidence, why = "high", f"{said}, and {shared}."
    else:
        confidence, why = "medium", f"{said}, but only {shared}."
    version = str(base.tree_version) or base.described
    return Identity(base.snapshot, version, confidence, why, share, base)


def resemblance(
    copy: Tree, candidates: Sequence[Snapshot], recipe: Recipe, given: Snapshot | None = None
) -> Identity:
    """Guess the base of a copy that was ported by hand.

    A base that is `given` stands, and is only compared with the guess.
    """
    closest = most_like(copy, candidates, recipe)
    best = closest.release
    why = (
        "The copy has no version and was reworked by hand. Of the releases at hand, its names are "
        f"most like those of {best.name}: the two share {closest.share:g}%."
    )
    if best is candidates[0]:
        why += " That is the oldest one, so the true base may be older."
    if given is None:
        return Identity(best, "", "low", why, closest.share)
    share = most_like(copy, [given], recipe).share
    return Identity(given, "", "low", f"It is as given, and shares {share:g}%. {why}", share)
