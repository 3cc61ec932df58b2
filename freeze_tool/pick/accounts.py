"""Hand a pick to the accounting, with the commit as the side whose changes must be kept."""

from freeze_tool.accounting.claims import Claim, Fate, Inputs, Names
from freeze_tool.accounting.run import account, of_the_merge
from freeze_tool.merge.verdicts import Took, Verdict, Why
from freeze_tool.pick.commit import Change
from freeze_tool.pick.place import Part, Placed, applied
from freeze_tool.pipeline import accounts
from freeze_tool.support.text import Tree
from freeze_tool.wiring.adapt import Wired

_FATES = {
    Verdict.MERGES: Fate.KEPT,
    Verdict.SAME: Fate.UPSTREAM,
    Verdict.NO_PLACE: Fate.CHOSE_UPSTREAM,  # only a comment, and the patch says that it is left out
    Took.RIGHT: Fate.CHOSE_UPSTREAM,
    Took.LEFT: Fate.CHOSE_KERNEL,
    Took.OTHER: Fate.REWRITTEN,
}


def _claim(part: Part) -> Claim:
    fate = _FATES[part.took if part.took and part.verdict == Verdict.RESOLVED else part.verdict]
    if part.why == Why.SAME_TEST:
        fate = Fate.REWORDED
    went_to = tuple((to.path, to.name) for to in part.went_to)
    place = part.path, part.line, part.where
    return Claim(*place, part.old, part.new, fate, went_to, base_line=part.base_line)


def confirm(change: Change, placed: Placed, copy: Tree, wired: Wired | None, result: Tree) -> None:
    """Stop unless the files bear out each verdict."""
    merged = applied(copy, placed.files)
    whole = {part.path for part in placed.parts if not part.line}

    def edited(files: Tree) -> Tree:
        return {path: text for path, text in change.counterpart(files).items() if path not in whole}

    claims = [_claim(part) for part in placed.parts if part.line]
    old, new = edited(change.old), edited(change.new)
    names = Names(author="the commit", target="the tree")
    findings = of_the_merge(
        Inputs(old, new, edited(copy), new, edited(merged), claims, names=names)
    )
    if wired:
        allowed = accounts.allowed_by_path(wired.adaptations)
        findings += account(Inputs({}, {}, {}, merged, result, (), allowed))
    accounts.refuse(findings, f"the pick of {change.commit}", "backport this commit by hand")
