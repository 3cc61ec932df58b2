"""Check that two sums come out even, token for token, with comments included.

    tree   - base   = all the changes in the report      in each file
    result - target = the changes that it calls kept     in each definition

If the kernel made `n < max` into `n <= max`, the change is worth one `<=` more and one `<` less.
Whatever upstream did to the rest of the function, the result must differ from the target by just
that. A sum needs no alignment, and so cannot repeat a mistake in the merge's.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import takewhile

from freeze_tool.accounting.claims import Fate, Inputs, LocatedClaim, disagreement
from freeze_tool.accounting.reading import (
    Entries,
    Place,
    best_example,
    by_definition,
    definition,
    difference,
    entries,
    keys,
    tokens,
    without,
)
from freeze_tool.accounting.renames import Successors
from freeze_tool.support.errors import Finding


def _differing(old: str, new: str) -> list[str]:
    """Name the definitions that differ between two versions of a file."""
    if old == new:
        return []
    one, other = by_definition(old), by_definition(new)
    names = sorted(one.keys() | other.keys())
    return [name for name in names if keys(one.get(name, ())) != keys(other.get(name, ()))]


def _uneven(old: Entries, new: Entries, changes: Sequence[LocatedClaim]) -> Counter[str]:
    """Count the tokens by which `old` and `new` differ, beyond what the changes explain."""
    rest = difference(old, new)
    for change in changes:
        rest.subtract(difference(change.old, change.new))
    return Counter({token: number for token, number in rest.items() if number})


def _describe(rest: Counter[str], old: Entries, new: Entries) -> tuple[str, int]:
    """Name the statement that best shows an uneven sum, and a line of `new` for it."""
    if entry := best_example(+rest, without(new, old)):
        return f"has {entry.quoted}", entry.line
    line = new[0].line if new else 0
    if entry := best_example(-rest, without(old, new)):
        return f"lacks {entry.quoted}", line
    return "differs", line


def _not_listed(inputs: Inputs, place: Place, what: str, line: int) -> Finding:
    message = f"{inputs.names.author}'s {place[1] or 'file'} {what}, unlike the base's"
    message += ", and the report does not list that"
    return disagreement(message, place[0], inputs.tree_line(place[0], line))


def unlisted(inputs: Inputs, changes: Sequence[LocatedClaim]) -> Iterator[Finding]:
    """Check the first sum: the report lists every difference between the base and the tree."""
    for path in sorted(inputs.base.keys() | inputs.tree.keys()):
        base, tree = inputs.base.get(path, ""), inputs.tree.get(path, "")
        listed = [change for change in changes if change.claim.path == path]
        touched = {place for change in listed for place in change.places}
        silent = sorted({(path, name) for name in _differing(base, tree)} - touched)
        for place in silent:
            old, new = definition(inputs.base, place), definition(inputs.tree, place)
            yield _not_listed(inputs, place, *_describe(_uneven(old, new, []), old, new))
        if listed and not silent:
            old, new = entries(base), entries(tree)
            if rest := _uneven(old, new, listed):
                old = without(old, [entry for change in listed for entry in change.removed])
                new = without(new, [entry for change in listed for entry in change.added])
                yield _not_listed(inputs, (path, ""), *_describe(rest, old, new))


def destinations(change: LocatedClaim) -> list[Place]:
    """List the definitions to which the report says that a change went."""
    claim = change.claim
    if len(change.places) == 1 and change.places[0][1]:
        return [place for place in claim.went_to if place[1]] or change.places
    return [(path, "") for path in sorted({path for path, _ in claim.went_to} or {claim.path})]


def _pooled(changes: Sequence[LocatedClaim]) -> set[Place]:
    """Find the definitions that are summed with their file, as one change spans several."""
    pooled: set[Place] = set()
    for change in (change for change in changes if len(change.places) > 1):
        pooled.update(change.claim.went_to)
        pooled.update((p, name) for p, _ in destinations(change) for _, name in change.places)
    return pooled


def _rewritten(
    inputs: Inputs, changes: Sequence[LocatedClaim], successors: Successors
) -> set[Place]:
    """Find the places that hold a user's own text, which no sum can predict."""
    free: set[Place] = set()
    for change in (change for change in changes if change.claim.is_settled_freely):
        free.update(change.claim.went_to)
        free.update(
            successor for place in change.places for successor in (place, *successors.of(place))
        )
    # A conflict may span more definitions than its change, so only those with a kept one count.
    kept = {to for c in changes if c.claim.fate is Fate.KEPT for to in destinations(c) if to[1]}
    for path in {path for path, _ in free}:
        names = {
            "",
            *by_definition(inputs.target.get(path, "")),
            *by_definition(inputs.result.get(path, "")),
        }
        free.update({(path, name) for name in names} - kept)
    return free


def _is_verbatim(inputs: Inputs, change: LocatedClaim, result: Entries) -> bool:
    """Say whether the result has each statement of a change as often as the tree has."""
    tree = keys([entry for place in change.places for entry in definition(inputs.tree, place)])
    edited = keys([*change.added, *change.removed])
    return all(keys(result).count(key) == tree.count(key) for key in edited)


def _was_made_in_part(rest: Counter[str], changes: Sequence[LocatedClaim]) -> bool:
    """Say whether the sum falls short only because upstream made part of the change too."""
    added = tokens(entry for change in changes for entry in change.added)
    removed = tokens(entry for change in changes for entry in change.removed)
    return -rest <= added and +rest <= removed


def _above(text: str, name: str) -> set[str]:
    """Name the definitions and directives that stand above a definition."""
    earlier = takewhile(lambda entry: entry.owner != name, entries(text))
    return {entry.owner or entry.code for entry in earlier}


def _is_moved(inputs: Inputs, place: Place) -> bool:
    """Say whether the tree only moved a definition within its file, and the result does too.

    The removal and the addition cancel out, so the order is all that shows such a change.
    """
    path, name = place
    if not name or keys(definition(inputs.base, place)) != keys(definition(inputs.tree, place)):
        return False
    return _above(inputs.target.get(path, ""), name) != _above(inputs.result.get(path, ""), name)


def unbalanced(
    inputs: Inputs, changes: Sequence[LocatedClaim], successors: Successors
) -> Iterator[Finding]:
    """Check the second sum: the result differs from the target by just the kept changes."""
    kept = [change for change in changes if change.claim.fate is Fate.KEPT]
    pooled, free = _pooled(kept), _rewritten(inputs, changes, successors)

    def account(place: Place) -> Place:
        return (place[0], "") if place in pooled else place

    due: dict[Place, list[LocatedClaim]] = defaultdict(list)
    for change in kept:
        for place in destinations(change):
            due[account(place)].append(change)
    members: dict[Place, list[Place]] = defaultdict(list)
    for path in inputs.base.keys() | inputs.target.keys():
        for name in _differing(inputs.target.get(path, ""), inputs.result.get(path, "")):
            members[account((path, name))].append((path, name))
    for place in sorted((due.keys() | members.keys()) - set(map(account, free))):
        target, result = (
            [entry for member in members[place] for entry in definition(side, member)]
            for side in (inputs.target, inputs.result)
        )
        rest = _uneven(target, result, due[place])
        plain = [change for change in due[place] if _is_verbatim(inputs, change, result)]
        if due[place] and members[place] and _was_made_in_part(rest, plain):
            continue
        if not rest and _is_moved(inputs, place):
            continue
        name = place[1] or place[0]
        if due[place]:
            change = max(due[place], key=lambda c: _missing_share(c, rest))
            if _missing_share(change, rest) > 0.5 or not members[place]:
                yield change.finding(f"is called kept, but the result's {name} does not have it so")
                continue
        what, line = _describe(rest, target, result)
        message = f"the result's {place[1] or 'file'} {what}, unlike {inputs.names.target}'s"
        yield disagreement(f"{message}, and no kept change says so", place[0], line)


def _missing_share(change: LocatedClaim, rest: Counter[str]) -> float:
    """Measure the share of a change's tokens that the sum is short of, from 0 to 1."""
    worth = {token: n for token, n in difference(change.old, change.new).items() if n}
    return sum(n * rest[token] < 0 for token, n in worth.items()) / max(1, len(worth))
