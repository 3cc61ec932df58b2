"""Run every check of the accounting."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from freeze_tool.accounting import own_files, sums, verdicts
from freeze_tool.accounting.claims import Allowed, Claim, Fate, Inputs, disagreement, locate
from freeze_tool.accounting.lines import by_lines
from freeze_tool.accounting.makefile import makefile
from freeze_tool.accounting.renames import Successors
from freeze_tool.support.errors import Finding
from freeze_tool.support.text import is_c, only_c


def _of_own_files(inputs: Inputs) -> Iterator[Finding]:
    """Check each changed file that is in neither of upstream's releases."""
    upstreams = inputs.base.keys() | inputs.target.keys()
    for path in sorted((inputs.before.keys() | inputs.result.keys()) - upstreams):
        allowed = inputs.allowed.get(path, Allowed())
        if allowed.is_new or inputs.before.get(path) == inputs.result.get(path):
            continue
        if path not in inputs.before or path not in inputs.result:
            verb = "loses" if path in inputs.before else "gains"
            message = f"the library {verb} this file, and the report does not say so"
            yield disagreement(message, path, 0)
        elif is_c(path):
            yield from own_files.source(inputs, path, allowed)
        else:
            yield from makefile(inputs, path, allowed)


def _as_settled(claims: Sequence[Claim]) -> Iterator[Claim]:
    """Treat a chosen side as free text, unless it takes one definition to one definition.

    If a change went to two copies of a function, the user may give up one and keep the other. If
    upstream made one function of two, both sides of a conflict may be the kernel's. In neither
    case does the choice say what the result must have.
    """
    chosen = [claim for claim in claims if claim.fate in (Fate.CHOSE_TARGET, Fate.CHOSE_AUTHOR)]
    for claim in claims:
        sources = {(c.path, c.where) for c in chosen if set(c.went_to) & set(claim.went_to)}
        is_tangled = claim in chosen and (len(claim.went_to) > 1 or len(sources) > 1)
        yield replace(claim, fate=Fate.REWRITTEN) if is_tangled else claim


def _without_removed_files(inputs: Inputs) -> Inputs:
    """Set aside upstream's edits to each file that the tree lacks, and that is to stay away."""
    kept = {claim.path for claim in inputs.claims if claim.fate is Fate.KEPT and not claim.line}
    removed = (kept & inputs.base.keys()) - inputs.tree.keys()
    return replace(inputs, target={**inputs.target, **{p: inputs.base[p] for p in removed}})


def _only_c(inputs: Inputs) -> Inputs:
    base, tree, target = map(only_c, (inputs.base, inputs.tree, inputs.target))
    return replace(inputs, base=base, tree=tree, target=target)


def of_the_merge(inputs: Inputs) -> list[Finding]:
    """Find where upstream's files, after the passes, contradict the report."""
    inputs = _without_removed_files(inputs)
    others = sorted(path for path in {*inputs.base, *inputs.target} if not is_c(path))
    in_others = [finding for path in others for finding in by_lines(inputs, path)]
    inputs = _only_c(inputs)
    upstreams = inputs.base.keys() | inputs.target.keys()
    changes = [
        locate(claim, inputs)
        for claim in _as_settled(inputs.claims)
        if claim.path in upstreams and claim.fate not in (Fate.STRIPPED, Fate.GENERATED)
    ]
    changes = [change for change in changes if change.places]
    successors = Successors(inputs)
    return [
        *sums.unlisted(inputs, changes),
        *sums.unbalanced(inputs, changes, successors),
        *verdicts.misplaced(inputs, changes, successors),
        *verdicts.ignored_choices(inputs, changes),
        *verdicts.unguarded(inputs, changes, successors),
        *verdicts.wrongly_dropped(inputs, changes, successors),
        *in_others,
    ]


def account(inputs: Inputs) -> list[Finding]:
    """Find every place where the files contradict the report."""
    merge = [*verdicts.stripped(_only_c(inputs)), *of_the_merge(inputs)]
    return [*merge, *_of_own_files(inputs), *own_files.exports(inputs)]
