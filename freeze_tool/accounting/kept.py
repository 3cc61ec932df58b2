"""Whether a kept change is in the right place. That it is there at all, the sums show."""

from collections.abc import Iterator, Sequence

from freeze_tool.accounting.balance import destinations
from freeze_tool.accounting.books import Books, Fate, Place
from freeze_tool.accounting.heirs import Heirs
from freeze_tool.accounting.located import Located
from freeze_tool.accounting.reading import conditions, entries, keys, part, without
from freeze_tool.support.errors import Finding


def _is_displaced(books: Books, change: Located, home: Place, place: Place) -> bool:
    """Say whether the change has moved to another statement of its definition."""
    base, tree = keys(part(books.base, home)), keys(part(books.tree, home))
    target, result = keys(part(books.target, place)), keys(part(books.result, place))
    for key in keys(change.removed):
        if tree.count(key) < base.count(key) == target.count(key) <= result.count(key):
            return True

    def unique(key: str) -> bool:
        return tree.count(key) == result.count(key) == 1

    # Of the change and its neighbours, those that can be told apart must keep their order.
    ours = [key for key in keys(change.added) if unique(key)]
    near = [entry.key for entry in change.around if entry.is_telling and unique(entry.key)]
    if sorted(near, key=tree.index) != sorted(near, key=result.index):
        return False  # upstream swapped them
    return sorted(ours + near, key=tree.index) != sorted(ours + near, key=result.index)


def _problem(books: Books, change: Located, heirs: Heirs, all_kept: bool) -> str:
    """Say what is wrong with the place of a kept change, or return "" if nothing is."""
    (home,) = change.places
    places = destinations(change)
    for place in places:
        if not heirs.may_be(home, place):
            return f"went to {place[1]}, which is not what became of that definition"
        for twin in heirs.twins(home, place):
            theirs = part(books.target, twin)
            has_code = set(keys(change.footing)) & set(keys(theirs))
            has_change = change.added and not without(change.added, theirs)
            if has_code and not has_change and twin not in places:
                return f"went to {place[1]} alone, but {twin[1]} has that code too"
        untouched = keys(part(books.base, home)) == keys(part(books.target, place)) != []
        as_it_was = keys(part(books.tree, home)) == keys(part(books.result, place))
        if (untouched and all_kept and not as_it_was) or _is_displaced(books, change, home, place):
            return f"is not at its place in the result's {place[1]}"
    return ""


def misplaced(books: Books, changes: Sequence[Located], heirs: Heirs) -> Iterator[Finding]:
    """Find the kept changes that are in the wrong definition, or at the wrong place in it."""

    def is_plain(change: Located) -> bool:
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
        if problem := _problem(books, change, heirs, home not in mixed and not shared):
            yield change.doubt(problem)


def unheeded(books: Books, changes: Sequence[Located]) -> Iterator[Finding]:
    """Find the conflicts where the user chose the kernel's side, and the result lacks it."""
    for change in changes:
        claim = change.claim
        if claim.fate is Fate.INSISTED:
            (path,) = {path for path, _ in claim.went_to} or {claim.path}
            if without(change.added, entries(books.result.get(path, ""))):
                yield change.doubt("was chosen in a conflict, but the result does not have it")


def _guarded(text: str, test: str) -> dict[tuple[str, str], bool]:
    """Say, for each definition and statement, whether it stands only under this `#if`."""
    found: dict[tuple[str, str], bool] = {}
    for entry, around in conditions(text):
        if entry.owner and entry.is_telling:
            is_under = any(branch.startswith(test) for branch in around)
            found[entry.owner, entry.code] = is_under and found.get((entry.owner, entry.code), True)
    return found


def unguarded(books: Books, changes: Sequence[Located], heirs: Heirs) -> Iterator[Finding]:
    """Find code that the kernel put under an `#if`, and that is no longer under it."""
    for change in changes:
        path = change.claim.path
        # A condition that was only edited may have been edited by upstream too.
        if change.claim.fate is not Fate.KEPT or any(e.is_test for e in change.removed):
            continue
        for test in (entry.code.strip() for entry in change.added if entry.is_test):
            under = [key for key, is_under in _guarded(books.tree[path], test).items() if is_under]
            for name in sorted({name for name, _ in under}):
                for new_path, new_name in heirs.of((path, name))[:1]:
                    now = _guarded(books.result.get(new_path, ""), test)
                    codes = (code for owner, code in under if owner == name)
                    if not all(now.get((new_name, code), True) for code in codes):
                        yield change.doubt(f"no longer covers the code of {new_name}")
