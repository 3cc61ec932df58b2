"""Check that the kernel's own files, such as wrappers, change only as the report says."""

import re
from collections.abc import Iterable, Iterator

from freeze_tool.accounting.claims import Allowed, Claim, Fate, Inputs, disagreement
from freeze_tool.accounting.reading import (
    COMMENT,
    CountedEntry,
    Place,
    best_example,
    by_definition,
    conditions,
    definition,
    difference,
    entries,
    keys,
    tokens,
    without,
)
from freeze_tool.csource import lexer
from freeze_tool.support.errors import Finding
from freeze_tool.support.text import Tree

_EXPORT = re.compile(r"EXPORT_SYMBOL\w* \( (\w+)")


def _lost(entry: CountedEntry, place: Place) -> Finding:
    where = f" in {place[1]}" if place[1] else ""
    message = f"the kernel's {entry.quoted}{where} is not in the result"
    return disagreement(f"{message}, and the report does not say so", place[0], entry.line)


def _gained(entry: CountedEntry, place: Place) -> Finding:
    message = f"the result's {place[1] or 'file'} gains {entry.quoted}"
    return disagreement(f"{message}, and the report does not say so", place[0], entry.line)


def _lost_in_rewrite(inputs: Inputs, place: Place, allowed: Allowed) -> CountedEntry | None:
    """Find code of the kernel's own that a rewritten wrapper lost, with no verdict for it."""
    old, new = definition(inputs.before, place), definition(inputs.result, place)
    theirs = set(inputs.replacements)
    if place[1] in allowed.updated:
        theirs.update(tokens(definition(inputs.shipped, place)))
        theirs.update(*map(lexer.words, inputs.replacements.values()))
    for claim in inputs.claims:
        if claim.path == place[0] and claim.fate is not Fate.KEPT:
            theirs.update(tokens(entries(claim.new)))
    gone = without(old, new)
    if place[1] not in allowed.updated:
        for entry in gone:
            if not _is_deprecated(inputs, entry):
                return entry
    return best_example(tokens(gone).keys() - tokens(new).keys() - theirs, gone)


def _revived(inputs: Inputs, place: Place) -> CountedEntry | None:
    """Find a statement of upstream's wrapper that the kernel deleted, and that is back."""
    old = definition(inputs.before, place)
    deleted = set(keys(without(definition(inputs.shipped, place), old)))
    for claim in inputs.claims:
        if claim.path == place[0] and claim.fate is not Fate.KEPT:
            deleted -= set(keys(entries(claim.old)))
    # An earlier import's move off a deprecated call is no deletion of the kernel's.
    back = (e for e in without(definition(inputs.result, place), old) if e.key in deleted)
    return next((e for e in back if e.is_distinctive and not _is_deprecated(inputs, e)), None)


def _is_deprecated(inputs: Inputs, entry: CountedEntry) -> bool:
    return not inputs.replacements.keys().isdisjoint(entry.tokens)


def _check_definition(inputs: Inputs, place: Place, allowed: Allowed) -> Iterator[Finding]:
    name = place[1]
    old, new = definition(inputs.before, place), definition(inputs.result, place)
    if (not old and name in allowed.added) or (not new and name in allowed.removed):
        return
    if name in allowed.updated | allowed.migrated:
        if entry := _lost_in_rewrite(inputs, place, allowed):
            yield _lost(entry, place)
        elif entry := _revived(inputs, place):
            yield _gained(entry, place)
    elif lost := without(old, new):
        yield _lost(lost[0], place)
    elif keys(old) != keys(new):
        yield _gained((without(new, old) or new)[0], place)


def _between_definitions(inputs: Inputs, path: str, allowed: Allowed) -> Iterator[Finding]:
    """Check the comments, includes and other directives. `exports` checks the exports."""
    place = path, ""
    old, new = definition(inputs.before, place), definition(inputs.result, place)
    whole = entries(inputs.before[path])
    for entry in without(old, new):
        below = next((e for e in whole[whole.index(entry) :] if e.code), entry)
        if entry.code.startswith("# include"):
            name = "".join(entry.tokens[2:]).strip('"\n')
            excused = bool(allowed.includes) or name in allowed.removed
        elif entry.code:
            excused = bool(_EXPORT.match(entry.code))
            excused |= bool(allowed.removed) and entry.code.startswith(("# if", "# el", "# endif"))
        else:
            excused = below.owner in allowed.removed
        if not excused:
            yield _lost(entry, place)
    for entry in without(new, old):
        # What is added may bring its comment, its headers and its conditions.
        brought = entry.key.startswith((COMMENT, "# ")) and (allowed.added or allowed.includes)
        if not brought and not _EXPORT.match(entry.code):
            yield _gained(entry, place)


def source(inputs: Inputs, path: str, allowed: Allowed) -> Iterator[Finding]:
    names = by_definition(inputs.before[path]).keys() | by_definition(inputs.result[path]).keys()
    for name in sorted(names - {""}):
        yield from _check_definition(inputs, (path, name), allowed)
    yield from _between_definitions(inputs, path, allowed)


def absent(taken: Iterable[tuple[str, str, str, str]], result: Tree) -> Iterator[Finding]:
    """Check that each change taken from another kernel (path, name, old, new) is there."""
    for path, name, old, new in taken:
        now = definition(result, (path, name))
        if name not in by_definition(new):
            now = entries(result.get(path, ""))  # an include, or a line of a Makefile
        if not +difference(entries(old), entries(new)) <= tokens(now):
            message = f"the change to {name} is called taken, but the result does not have it"
            yield disagreement(message, path, 0)


Exports = dict[str, list[tuple[str, CountedEntry, tuple[str, ...]]]]
"""For each symbol, the file, the statement and the conditions of each export."""


def _exports(files: Tree) -> Exports:
    found: Exports = {}
    for path, text in files.items():
        for entry, around in conditions(text) if "EXPORT_SYMBOL" in text else ():
            if match := _EXPORT.match(entry.code):
                found.setdefault(match[1], []).append((path, entry, around))
    return found


def _may_go(inputs: Inputs, claim: Claim) -> bool:
    """Say whether an export in upstream's file may go, with its function or with its users."""
    symbol = claim.where
    naming = [path for path, text in inputs.before.items() if symbol in lexer.names(text)]
    if any(path != claim.path and not path.startswith("include/") for path in naming):
        return True
    sources = (p for p, text in inputs.result.items() if p.endswith(".c") and symbol in text)
    heads = [
        entry.tokens for path in sources for entry in definition(inputs.result, (path, symbol))[:1]
    ]
    return not any(head[-1:] == ["{"] and "static" not in head for head in heads)


def _upstreams_exports(inputs: Inputs, old: Exports, new: Exports) -> set[str]:
    """Find the exports that stand in upstream's own files, and only follow upstream's change."""
    found = [_exports(inputs.base), old, new, _exports(inputs.target), _exports(inputs.tree)]
    followed = set()
    for symbol in old.keys() | new.keys():
        base, before, result, *sides = (
            [(path, entry.code, around) for path, entry, around in each.get(symbol, ())]
            for each in found
        )
        if before == base and result in sides:
            followed.add(symbol)
    return followed


def exports(inputs: Inputs) -> Iterator[Finding]:
    """Check that each export stays, of its kind and under its conditions, in whichever file."""
    before, after = _exports(inputs.before), _exports(inputs.result)
    for symbol in _upstreams_exports(inputs, before, after):
        before.pop(symbol, None)
        after.pop(symbol, None)
    dropped = {name for allowed in inputs.allowed.values() for name in allowed.removed}
    moved = [claim for claim in inputs.claims if claim.fate is Fate.GENERATED]
    dropped |= {c.where for c in moved if c.where in before.keys() - after and _may_go(inputs, c)}
    # One under a condition is merged like other code, and has a verdict of its own.
    for claim in inputs.claims:
        if claim.fate not in (Fate.KEPT, Fate.GENERATED):
            dropped.update(_exports({claim.path: claim.new}))
    added = {name for allowed in inputs.allowed.values() for name in allowed.added}
    for symbol, places in before.items():
        now = [(entry.code, around) for _, entry, around in after.get(symbol, ())]
        for path, entry, around in places:
            if not now and symbol not in dropped:
                yield _lost(entry, (path, ""))
            elif now and (entry.code, around) not in now:
                message = f"the kernel's {entry.quoted} changes its kind or its condition"
                yield disagreement(message, path, entry.line)
    for symbol in sorted(after.keys() - before.keys() - added):
        path, entry, _ = after[symbol][0]
        if not inputs.allowed.get(path, Allowed()).is_new:
            yield _gained(entry, (path, ""))
