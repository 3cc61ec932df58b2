"""Take new wrappers, and changes to old ones, from an upstream that ships them.

    base's file      a()  b()
    tree's file      a()       vendor()       the kernel removed b() and added its own
    target's file    a'() b()  c()
    result           a'() c()  vendor()

It goes by definition and not by line, as the two files have drifted apart in layout.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from difflib import SequenceMatcher

from freeze_tool.csource import includes, lexer
from freeze_tool.csource.definitions import DEFINING, definitions_in, diff, source_of
from freeze_tool.csource.items import Item, items
from freeze_tool.glue import editing
from freeze_tool.glue.editing import Adaptation, AdaptationKind
from freeze_tool.glue.exports import exports_in
from freeze_tool.recipe.schema import Deprecated, Owned
from freeze_tool.support.errors import Finding
from freeze_tool.support.text import Tree, line_at, splice

Reconcile = Callable[[str, int, str, str, str], str]
"""Merges one item: (path, line in the kernel's file, base, kernel, upstream) to the result."""


def _named(text: str) -> list[Item]:
    """List a file's definitions. Several branches of an `#if` may each define one name."""
    return [item for found in definitions_in(text).named.values() for item in found]


def _counterpart(at: int, ours: Sequence[Item], theirs: Sequence[Item]) -> Item:
    """Find another file's form of one of a name's definitions, each in a branch of its own."""

    def closeness(index: int) -> tuple[bool, float]:
        # The place tells, unless one file has more branches, or has them in another order.
        is_in_place = index == at and len(ours) == len(theirs) and not is_reordered
        return is_in_place, SequenceMatcher(None, ours[at].tokens, theirs[index].tokens).ratio()

    is_reordered = any(
        mine.code == other.code != theirs[index].code
        for index, mine in enumerate(ours[: len(theirs)])
        for other in theirs
    )
    return theirs[max(range(len(theirs)), key=closeness)]


def _changed_upstream(ours: str, base: str, target: str) -> list[tuple[Item, Item, Item]]:
    """Find the tree's definitions that upstream changed, as the base, tree and target have them."""
    changes = diff(definitions_in(base), definitions_in(target))
    found = []
    for key, mine in definitions_in(ours).named.items():
        olds, news = changes.get(key, ((), ()))
        for at, item in enumerate(mine) if olds and news else ():
            old = _counterpart(at, mine, olds)
            new = _counterpart(olds.index(old), olds, news)
            if old.code != new.code:
                found.append((old, item, new))
    return found


def merge_changed(
    rule: Owned,
    text: str,
    base: str,
    target: str,
    reconcile: Reconcile,
    migrated: Callable[[str], str],
) -> tuple[str, list[Adaptation]]:
    """Carry over what upstream changed in the wrappers that all three have."""
    edits, notes = [], []
    for old, item, new in _changed_upstream(text, base, target):
        if new.code == item.code:
            continue
        was, have, want = source_of(base, old), source_of(text, item), source_of(target, new)
        # An earlier import may have moved it off a deprecated call, which is no kernel change.
        if lexer.words(have) in (lexer.words(was), lexer.words(migrated(was))):
            result = want
        else:
            line = text.count("\n", 0, item.code_start) + 1
            result = reconcile(rule.path, line, was, have, want)
        if lexer.words(result) != lexer.words(have):
            edits.append((item.code_start, item.code_start + len(have), result))
            what = f"takes upstream's change to {item.name}"
            notes.append(
                Adaptation(rule.path, rule.id, what, AdaptationKind.WRAPPER_CHANGED, (item.name,))
            )
    return splice(text, edits), notes


def missing_functions(
    ours: Mapping[str, str], base: Mapping[str, str], target: Mapping[str, str]
) -> set[str]:
    """Name the exported wrappers that are new upstream.

    One that the base had too is not new: the kernel has removed it.
    """

    def names(texts: Mapping[str, str]) -> set[str]:
        return {item.name for text in texts.values() for item in _named(text)}

    exported = {export.symbol for text in target.values() for export in exports_in(text)}
    return exported - names(ours) - names(base)


def with_dependencies(
    wanted: Collection[str], ours: Mapping[str, str], target: Mapping[str, str]
) -> set[str]:
    """Add to `wanted` the helpers and types that they use and the kernel lacks."""
    theirs = [item for text in target.values() for item in _named(text)]
    lacking = {i.name for i in theirs} - {i.name for text in ours.values() for i in _named(text)}
    names = set(wanted)
    while True:
        used = {word for item in theirs if item.name in names for word in item.tokens}
        if used & lacking <= names:
            return names
        names |= used & lacking


def needed_by_changes(
    ours: Mapping[str, str], base: Mapping[str, str], target: Mapping[str, str]
) -> set[str]:
    """Name what upstream's changes to the tree's wrappers use, and the kernel lacks."""
    changed = {
        item.name
        for path in base.keys() & target.keys()
        for _, item, _ in _changed_upstream(ours[path], base[path], target[path])
    }
    return with_dependencies(changed, ours, target) - changed


def add_missing(
    rule: Owned, text: str, target: str, names: Collection[str], present: Collection[str]
) -> tuple[str, list[Adaptation]]:
    """Copy these definitions from upstream's file `target`, each to the place that it has there."""
    exports = {export.symbol: export.statement for export in exports_in(target)}
    new = [item for item in items(target) if item.kind in DEFINING and item.name in names]
    wrappers = [item.name for item in new if item.kind == "function" and item.name in exports]
    if not new:
        return text, []
    for item in new:
        code = target[item.start : item.end].strip("\n") + "\n"
        if item.kind == "function" and item.name in exports:
            code += f"{exports[item.name]};\n"
        text = editing.insert_like(text, target, item, code)
    above = ""
    for directive in includes.directives(target):
        header = directive.argument
        if header.startswith("<") or includes.target(rule.path, header) in present:
            text = editing.add_include(text, header, after=above)
            above = header

    def note(what: str, *added: str) -> Adaptation:
        return Adaptation(rule.path, rule.id, what, AdaptationKind.WRAPPER_ADDED, added)

    notes = [note(f"adds upstream's wrapper {name}", name) for name in wrappers]
    if others := [item.name for item in new if item.name not in wrappers]:
        what = f"adds {', '.join(others)}, for the new wrappers"
        notes.append(
            note(what if wrappers else "declares the new wrappers and their types", *others)
        )
    return text, notes


def withdrawn(
    ours: Mapping[str, str], base: Mapping[str, str], is_missing: Callable[[str], bool]
) -> set[str]:
    """Name the wrappers that came from upstream unchanged, and use a name that the sources lack."""
    shipped = {(item.name, item.code) for text in base.values() for item in _named(text)}
    mine = [i for text in ours.values() for i in _named(text) if (i.name, i.code) in shipped]
    uses = [(item.name, set(item.tokens) - {item.name}) for item in mine]
    lacking = {word for word in set().union(*(words for _, words in uses)) if is_missing(word)}
    names: set[str] = set()
    while more := {name for name, words in uses if words & (lacking | names)} - names:
        names |= more
    # A static helper goes with its last user, or it would draw a warning.
    rest = [i for text in ours.values() for i in items(text) if i.name not in names]
    for item in mine if names else ():
        used = any(item.name in other.tokens for other in rest if other != item)
        if item.tokens[0] == "static" and not used:
            names.add(item.name)
    return names


def remove(rule: Owned, text: str, names: Collection[str]) -> tuple[str, list[Adaptation]]:
    edits, notes = [], []
    for item in items(text):
        exported = [export.symbol for export in exports_in(text[item.start : item.end])]
        if item.name in names or (item.kind == "invocation" and set(exported) & set(names)):
            edits.append((item.start, item.end, ""))
        if item.name in names:
            what = f"drops {item.name}, which came from upstream and this release cannot support"
            notes.append(
                Adaptation(rule.path, rule.id, what, AdaptationKind.WRAPPER_DROPPED, (item.name,))
            )
    return splice(text, edits), notes


# Move the wrappers off calls that the new sources deprecate or no longer have.
#
# rule      reset(stream)  ->  reset_part(stream, SESSION)
# before    return reset(s);
# after     return reset_part(s, SESSION);


def _is_deprecated(function: str, sources: Tree) -> bool:
    for path, text in sources.items():
        masked = lexer.mask(text) if path.startswith("include/") else ""
        if match := re.search(rf"\b{function}\s*\(", masked):
            return "deprecated" in masked[: match.start()].rpartition(";")[2].lower()
    return True


def _migrate(text: str, rule: Deprecated) -> str:
    """Rewrite the calls whose arguments are plain variables, as one may now be used twice."""
    arguments = r"\s*,\s*".join([r"(\w+)"] * len(rule.parameters))
    masked = lexer.mask(text)
    edits = []
    for call in re.finditer(rf"\b{rule.function}\s*\(\s*{arguments}\s*\)", masked):
        given = dict(zip(rule.parameters, call.groups(), strict=True))
        new = "".join(given.get(token.text, token.text) for token in lexer.lex(rule.replacement))
        # A replacement with `?:` needs brackets, unless it is all of a return or an assignment.
        alone = re.search(r"(?:\breturn|[^=!<>]=)\s*\Z", masked[: call.start()][-40:])
        bare = "?" not in new or (alone and masked[call.end() :].lstrip().startswith(";"))
        # The arguments may move or repeat, so comments among them go in front of the call.
        said = [comment.text for comment in lexer.comments(text[call.start() : call.end()])]
        kept = "".join(each + ("\n" if each.startswith("//") else " ") for each in said)
        edits.append((*call.span(), kept + (new if bare else f"({new})")))
    return splice(text, edits)


def migrate_calls(
    path: str, text: str, sources: Tree, rules: Sequence[Deprecated]
) -> tuple[str, list[Adaptation]]:
    notes = []
    for rule in rules:
        if rule.function in text and _is_deprecated(rule.function, sources):
            users = [item.name for item in items(text) if rule.function in item.tokens]
            if (new := _migrate(text, rule)) != text:
                what = f"moves {', '.join(users)} off the deprecated {rule.function}"
                notes.append(
                    Adaptation(path, rule.id, what, AdaptationKind.CALL_MIGRATED, tuple(users))
                )
                text = new
    return text, notes


# Keep the exports of a hand port, by name and kind, in the files that replace it.


def with_kinds_of(port: Tree, text: str) -> str:
    """Spell each export in `text` as the port spells it."""
    old = {each.symbol: each.statement for code in port.values() for each in exports_in(code)}
    edits = [
        (each.start, each.start + len(each.statement), old[each.symbol])
        for each in exports_in(text)
        if each.symbol in old
    ]
    return splice(text, edits)


def lost_exports(port: Tree, files: Tree) -> Iterator[Finding]:
    kept = {each.symbol for text in files.values() for each in exports_in(text)}
    for path, text in port.items():
        for each in exports_in(text):
            if each.symbol not in kept:
                yield Finding(
                    "no-equivalent",
                    f"{each.symbol} is exported by the old copy, and the new one would lack it",
                    path,
                    line_at(text, each.start),
                    "Take it out for the import, and add it to the new file afterwards.",
                )
