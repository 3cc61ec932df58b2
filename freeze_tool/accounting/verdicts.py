"""Check the verdict on each change: a kept one is in its place, and a dropped one had to go.

That a kept change is in the result at all is shown by the sums, in sums.py.
"""

from collections.abc import Iterator, Sequence

from freeze_tool.accounting.claims import Claim, Fate, Inputs, LocatedClaim, disagreement
from freeze_tool.accounting.reading import (
    COMMENT,
    CountedEntry,
    Entries,
    Place,
    best_example,
    conditions,
    definition,
    difference,
    entries,
    keys,
    resembles,
    tokens,
    without,
)
from freeze_tool.accounting.renames import Successors
from freeze_tool.accounting.sums import destinations
from freeze_tool.csource import lexer
from freeze_tool.support.errors import Finding
from freeze_tool.support.text import Tree


def _is_displaced(inputs: Inputs, change: LocatedClaim, home: Place, place: Place) -> bool:
    """Say whether the change has moved to another statement of its definition."""
    base, tree = keys(definition(inputs.base, home)), keys(definition(inputs.tree, home))
    target, result = keys(definition(inputs.target, place)), keys(definition(inputs.result, place))
    for key in keys(change.removed):
        if tree.count(key) < base.count(key) == target.count(key) <= result.count(key):
            return True

    def unique(key: str) -> bool:
        return tree.count(key) == result.count(key) == 1

    # Of the change and its neighbours, those that can be told apart must keep their order.
    ours = [key for key in keys(change.added) if unique(key)]
    near = [entry.key for entry in change.around if entry.is_distinctive and unique(entry.key)]
    if sorted(near, key=tree.index) != sorted(near, key=result.index):
        return False  # upstream swapped them
    return sorted(ours + near, key=tree.index) != sorted(ours + near, key=result.index)


def _problem(inputs: Inputs, change: LocatedClaim, successors: Successors, all_kept: bool) -> str:
    """Say what is wrong with the place of a kept change, or return "" if nothing is."""
    (home,) = change.places
    places = destinations(change)
    for place in places:
        if not successors.may_be(home, place):
            return f"went to {place[1]}, which is not what became of that definition"
        for twin in successors.twins(home, place):
            theirs = definition(inputs.target, twin)
            has_code = set(keys(change.anchors)) & set(keys(theirs))
            has_change = change.added and not without(change.added, theirs)
            if has_code and not has_change and twin not in places:
                return f"went to {place[1]} alone, but {twin[1]} has that code too"
        untouched = (
            keys(definition(inputs.base, home)) == keys(definition(inputs.target, place)) != []
        )
        as_it_was = keys(definition(inputs.tree, home)) == keys(definition(inputs.result, place))
        if (untouched and all_kept and not as_it_was) or _is_displaced(inputs, change, home, place):
            return f"is not at its place in the result's {place[1]}"
    return ""


def misplaced(
    inputs: Inputs, changes: Sequence[LocatedClaim], successors: Successors
) -> Iterator[Finding]:
    """Find the kept changes that are in the wrong definition, or at the wrong place in it."""

    def is_plain(change: LocatedClaim) -> bool:
        return change.claim.fate is Fate.KEPT and len(change.places) == 1

    mixed = {place for change in changes if not is_plain(change) for place in change.places}
    rewritten = {p for c in changes if c.claim.is_settled_freely for p in c.places}
    for change in filter(is_plain, changes):
        (home,) = change.places
        if not home[1] or home in rewritten:
            continue
        # Two definitions that upstream made into one bring their changes together.
        shared = any(
            other.places != change.places and set(destinations(other)) & set(destinations(change))
            for other in changes
            if other.claim.fate is Fate.KEPT
        )
        if problem := _problem(inputs, change, successors, home not in mixed and not shared):
            yield change.finding(problem)


def ignored_choices(inputs: Inputs, changes: Sequence[LocatedClaim]) -> Iterator[Finding]:
    """Find the conflicts where the user chose the kernel's side, and the result lacks it."""
    for change in changes:
        claim = change.claim
        if claim.fate is Fate.CHOSE_AUTHOR:
            (path,) = {path for path, _ in claim.went_to} or {claim.path}
            if without(change.added, entries(inputs.result.get(path, ""))):
                yield change.finding("was chosen in a conflict, but the result does not have it")


def _guarded(text: str, test: str) -> dict[tuple[str, str], bool]:
    """Say, for each definition and statement, whether it stands only under this `#if`."""
    found: dict[tuple[str, str], bool] = {}
    for entry, around in conditions(text):
        if entry.owner and entry.is_distinctive:
            is_under = any(branch.startswith(test) for branch in around)
            found[entry.owner, entry.code] = is_under and found.get((entry.owner, entry.code), True)
    return found


def unguarded(
    inputs: Inputs, changes: Sequence[LocatedClaim], successors: Successors
) -> Iterator[Finding]:
    """Find code that the kernel put under an `#if`, and that is no longer under it."""
    for change in changes:
        path = change.claim.path
        # A condition that was only edited may have been edited by upstream too.
        if change.claim.fate is not Fate.KEPT or any(e.is_test for e in change.removed):
            continue
        for test in (entry.code.strip() for entry in change.added if entry.is_test):
            under = [key for key, is_under in _guarded(inputs.tree[path], test).items() if is_under]
            for name in sorted({name for name, _ in under}):
                for new_path, new_name in successors.of((path, name))[:1]:
                    now = _guarded(inputs.result.get(new_path, ""), test)
                    codes = (code for owner, code in under if owner == name)
                    if not all(now.get((new_name, code), True) for code in codes):
                        yield change.finding(f"no longer covers the code of {new_name}")


def _in_target(inputs: Inputs, change: LocatedClaim, successors: Successors) -> Entries:
    """Give the target's version of the definitions that a change touches."""
    pairs = {successor: place for place in change.places for successor in successors.of(place)}
    found: list[CountedEntry] = []
    for successor, place in pairs.items():
        # With a backport, the kernel may have moved code to the same helper as upstream did.
        moved_too = () if successor in change.places else definition(inputs.tree, successor)
        found += without(successors.taken_over(place, successor), moved_too)
    return found


def _has_effect(change: LocatedClaim, base: Entries, tree: Entries, other: Entries) -> bool:
    """Say whether `other`, a later version of `base`, makes the change's additions and cuts.

    Upstream may have made more edits to the same statements, so it is enough that the added
    tokens are in statements which are new there.
    """
    arrived = without(other, base)
    if change.is_comment:
        # Only the words of a comment are sought, and a cut one must be gone.
        wanted = +difference(change.old, change.new)
        stays = set(keys(without(change.removed, tree))) & set(keys(other))
        return wanted.keys() <= tokens(other).keys() and not stays
    if change.claim.fate is Fate.REWORDED:
        names = {token for token in tokens(change.added) if token.isidentifier()}
        return bool(names & tokens(arrived).keys() - {"if", "return"})
    # A statement that the kernel only moved within its definition has not been added.
    added, cut = without(tree, base), without(base, tree)
    new = [entry for entry in change.added if entry.key in keys(added)]
    old = [entry for entry in change.removed if entry.key in keys(cut) and entry.is_distinctive]
    wanted_code = {token for token in +difference(change.old, new) if token[0] != COMMENT}
    # One `#endif` is like another, and upstream may have removed some. Its `#if` speaks for it.
    if any(entry.is_test for entry in new):
        wanted_code.discard("endif")
    if not wanted_code <= tokens(arrived).keys():
        return False
    if any(keys(other).count(entry.key) >= keys(base).count(entry.key) for entry in old):
        return False
    # A deleted statement that upstream only reworded is still there.
    foreign = without(arrived, tree)
    return bool(change.added) or not any(resembles(a, b) for a in old for b in foreign)


def _is_folded_alike(inputs: Inputs, place: Place, successors: Successors) -> bool:
    """Say whether the tree, like the target, put a definition's code under another name.

    The two may word that code differently, which is then a change with a verdict of its own.
    """
    heirs = successors.of(place)[:1]
    if not heirs or heirs[0][1] == place[1]:
        return False
    ours = definition(inputs.tree, heirs[0])
    gained = without(ours, definition(inputs.base, heirs[0]))
    old = [entry for entry in definition(inputs.base, place) if entry.is_distinctive]
    return 2 * len(without(old, gained)) <= len(old)


def _is_upstream(inputs: Inputs, change: LocatedClaim, successors: Successors) -> bool:
    path = change.claim.path
    base, tree = (
        [entry for place in change.places for entry in definition(side, place)]
        for side in (inputs.base, inputs.tree)
    )

    def has_it(version: Tree) -> bool:
        """Say whether a version shows the change in the very definitions that it edits."""
        then = [entry for place in change.places for entry in definition(version, place)]
        # That a definition has left its file does not delete a statement of it.
        is_in_sight = change.added or then or not tree
        return bool(is_in_sight) and _has_effect(change, base, tree, then)

    if change.added and has_it(inputs.target):
        return True
    # Upstream may have made the change and then gone on.
    if change.claim.ref and has_it({path: inputs.at_ref(change.claim.ref, path)}):
        return True
    if not tree and all(_is_folded_alike(inputs, place, successors) for place in change.places):
        return True
    # What is added may be in any successor. What is cut is only missed in those that surely are.
    places = {successor for place in change.places for successor in successors.of(place)}
    anywhere = [entry for place in places for entry in definition(inputs.target, place)]
    views = anywhere, _in_target(inputs, change, successors)
    return any(_has_effect(change, base, tree, view) for view in views)


def _still_in_target(inputs: Inputs, change: LocatedClaim, successors: Successors) -> str:
    """Quote a statement that a superseded change rests on, if the target still has one."""
    now = _in_target(inputs, change, successors)
    base = [entry for place in change.places for entry in definition(inputs.base, place)]
    if base and keys(base) == keys(now):
        return "all of its definition"
    if change.is_comment:
        # Upstream's rewriting of the comment, or of a line beside it, is reason enough.
        edited = change.removed or change.around
        return edited[0].quoted if edited and not without(edited, now) else ""
    arrived = without(now, base)
    for entry in change.anchors:
        is_there = keys(now).count(entry.key) >= max(1, keys(base).count(entry.key))
        if is_there or (change.removed and any(resembles(entry, other) for other in arrived)):
            return entry.quoted
    return ""


def wrongly_dropped(
    inputs: Inputs, changes: Sequence[LocatedClaim], successors: Successors
) -> Iterator[Finding]:
    """Find the changes that were dropped for a reason which does not hold."""
    for change in changes:
        fate = change.claim.fate
        if fate in (Fate.IN_TARGET, Fate.REWORDED) and not _is_upstream(inputs, change, successors):
            target = inputs.names.target
            yield change.finding(f"is called present already, but {target}'s code lacks its effect")
        if fate is Fate.SUPERSEDED and (survivor := _still_in_target(inputs, change, successors)):
            yield change.finding(f"is called superseded, but the target still has {survivor}")


def _is_dead(claim: Claim, before: str, known: frozenset[str]) -> bool:
    """Say whether stripped code is in a branch that no macro of the kernel's own decides."""
    cut = [entry for entry in entries(claim.new) if entry.code]
    if cut and cut[0].code.startswith(("# if", "# el")):
        return {word for word in cut[0].tokens if word.isidentifier()} <= known
    lines = range(claim.line, claim.line + claim.new.count("\n") + 1)
    return any(around for entry, around in conditions(before) if entry.line in lines)


def stripped(inputs: Inputs) -> Iterator[Finding]:
    """Check what the passes took out of the tree's files before the merge could see it."""
    known = frozenset().union(*map(lexer.names, (*inputs.shipped.values(), *inputs.base.values())))
    for path, text in inputs.tree.items():
        before = inputs.before.get(path, text)
        claims = [claim for claim in inputs.claims if claim.path == path]
        for claim in claims:
            if claim.fate is Fate.STRIPPED and not _is_dead(claim, before, known):
                what = entries(claim.new)[0].quoted
                message = f"the kernel's {what} is called stripped, but may be live in this tree"
                yield disagreement(message, path, claim.line)
        # A name or a number that upstream never had is the kernel's own for certain.
        own = lexer.names(before) - known - lexer.names(text)
        own = own.difference(*(lexer.names(claim.new) for claim in claims))
        if own and (entry := best_example(own, entries(before))):
            message = f"the kernel's {entry.quoted} is taken out before the merge"
            yield disagreement(f"{message}, and the report does not list that", path, entry.line)
