"""Check the files that are not C, line for line and byte for byte.

    base   + all the changes in the report    = tree      exactly
    target + the changes that it calls kept   = result    as a count of lines

A kept change must also stand in the result between the same two lines as in the tree. A change that
is called upstream's must stand so in the target, or at the ref that the report names.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

from freeze_tool.accounting.claims import Claim, Fate, Inputs, disagreement
from freeze_tool.support.errors import Finding
from freeze_tool.support.text import split_lines


def _with_changes(base: str, claims: Sequence[Claim]) -> str | None:
    """Make every change in the base. Give None if one is not where the report says."""
    lines = split_lines(base)
    for claim in sorted(claims, key=lambda claim: claim.base_line, reverse=True):
        start, old = max(0, claim.base_line - 1), split_lines(claim.old)
        if lines[start : start + len(old)] != old:
            return None
        lines[start : start + len(old)] = split_lines(claim.new)
    return "".join(lines)


def _stands_in(text: str, claim: Claim, tree: str) -> bool:
    """Say whether a text has a change with the tree's line above it and the one below."""
    if not claim.line:
        return text == claim.new
    # An empty string stands for each end of the file.
    lines, ours = ["", *split_lines(text), ""], ["", *split_lines(tree), ""]
    wanted = ours[claim.line - 1 : claim.line + claim.new.count("\n") + 1]
    return any(lines[at : at + len(wanted)] == wanted for at in range(len(lines)))


def _is_even(target: str, result: str, kept: Sequence[Claim]) -> bool:
    if not kept:
        return result == target
    given = Counter(split_lines(target + "".join(claim.new for claim in kept)))
    return given == Counter(split_lines(result + "".join(claim.old for claim in kept)))


def _problem(claim: Claim, inputs: Inputs) -> str:
    path = claim.path
    tree, result = inputs.tree.get(path, ""), inputs.result.get(path, "")
    if claim.fate is Fate.CHOSE_TARGET or claim.fate is Fate.REWRITTEN:
        return ""
    if claim.fate is Fate.IN_TARGET:
        version = inputs.at_ref(claim.ref, path) if claim.ref else inputs.target.get(path, "")
        if _stands_in(version, claim, tree):
            return ""
        return f"is called present already, but {inputs.names.target}'s file lacks it"
    if claim.fate is Fate.KEPT or claim.fate is Fate.CHOSE_AUTHOR:
        return "" if _stands_in(result, claim, tree) else "is not at its place in the result"
    return "is dropped, and no choice of the user's says so"


def by_lines(inputs: Inputs, path: str) -> Iterator[Finding]:
    """Find where one file contradicts the report."""
    base, tree = inputs.base.get(path, ""), inputs.tree.get(path, "")
    target, result = inputs.target.get(path, ""), inputs.result.get(path, "")
    claims = [claim for claim in inputs.claims if claim.path == path]
    author = inputs.names.author
    if _with_changes(base, claims) != tree:
        message = f"{author}'s file differs from the base's by other lines than the report lists"
        yield disagreement(message, path, 0)
        return
    for claim in claims:
        if problem := _problem(claim, inputs):
            yield disagreement(f"{author}'s change {problem}", path, claim.line)
    # No sum can predict a file that holds a user's own text.
    is_free = any(claim.is_settled_freely for claim in claims)
    if not is_free and not _is_even(target, result, [c for c in claims if c.fate is Fate.KEPT]):
        message = f"the result differs from {inputs.names.target}'s file by more than kept changes"
        yield disagreement(message, path, 0)
